/** A job that another job created runs on that one's quota, and gets no Workload of its own. */
import type { Configuration } from '../api/configuration.ts';
import { apiVersionOf, controllerOf, type KubeObject, type ObjectRef, type OwnerReference } from '../api/meta.ts';
import { enabledKinds } from './index.ts';
import type { JobKind } from './kind.ts';
import { asksForQuota } from './settings.ts';

/** It also ends the walk round a cycle of owners. */
const MAX_ANCESTORS = 10;

export type Ancestor = { type: 'external' } | { type: 'managed'; kind: JobKind; job: KubeObject };

export type JobLookup = (kind: JobKind, ref: ObjectRef) => Promise<KubeObject | undefined>;

/** Whether the job's controller is of a kind that Berth, or an external framework, queues. */
export function hasQueueableOwner(config: Configuration, { metadata }: KubeObject): boolean {
  const owner = controllerOf(metadata);
  return owner !== undefined && (isExternal(config, owner) || kindOf(config, owner) !== undefined);
}

/** The topmost ancestor that asks for quota. Berth does not read external kinds, so it takes those on trust. */
export async function ancestorOf(
  config: Configuration,
  job: KubeObject,
  lookUp: JobLookup,
): Promise<Ancestor | undefined> {
  const { namespace, uid } = job.metadata;
  let topmost: Ancestor | undefined;
  let owner = controllerOf(job.metadata);
  for (let depth = 0; owner && depth < MAX_ANCESTORS; depth++) {
    if (isExternal(config, owner)) return { type: 'external' };
    if (owner.uid === uid) return undefined;
    const kind = kindOf(config, owner);
    const parent = kind && (await lookUp(kind, { namespace, name: owner.name }));
    if (!kind || !parent || parent.metadata.uid !== owner.uid) break;
    if (asksForQuota(config, parent)) topmost = { type: 'managed', kind, job: parent };
    owner = controllerOf(parent.metadata);
  }
  return topmost;
}

function kindOf(config: Configuration, { kind, apiVersion }: OwnerReference): JobKind | undefined {
  return enabledKinds(config).find(({ resource }) => resource.kind === kind && apiVersionOf(resource) === apiVersion);
}

function isExternal({ integrations }: Configuration, { kind, apiVersion }: OwnerReference): boolean {
  const [group, version] = apiVersion.split('/');
  return integrations.externalFrameworks.includes(`${kind}.${version}.${group}`);
}
