/** A job that another job created runs on that one's quota, and gets no Workload of its own. */
import type { Configuration } from '../api/configuration/index.ts';
import {
  apiVersionOf,
  controllerOf,
  type KubeObject,
  type ObjectRef,
  type OwnerReference,
  type Resource,
} from '../api/meta.ts';
import { JOB_KINDS } from './index.ts';
import type { JobKind } from './kind.ts';
import { DEPLOYMENTS, LEADER_WORKER_SETS, PODS, REPLICA_SETS, STATEFUL_SETS } from './pods/resources.ts';
import { asksForQuota } from './settings.ts';

/** It also ends the walk round a cycle of owners. */
const MAX_ANCESTORS = 10;

interface Parent {
  /** Undefined for a kind that is only passed through. */
  readonly framework?: string;
  readonly resource: Resource;
  isExempt?(job: KubeObject): boolean;
}

const PARENTS: readonly Parent[] = [
  ...JOB_KINDS,
  { framework: 'pod', resource: PODS },
  { framework: 'deployment', resource: DEPLOYMENTS },
  { framework: 'statefulset', resource: STATEFUL_SETS },
  { framework: 'leaderworkerset.x-k8s.io/leaderworkerset', resource: LEADER_WORKER_SETS },
  { resource: REPLICA_SETS },
];

export type Ancestor =
  { type: 'external' } | { type: 'managed'; framework: string; resource: Resource; job: KubeObject };

export type JobLookup = (resource: Resource, ref: ObjectRef) => Promise<KubeObject | undefined>;

/** The kinds that `ancestorOf` may look up. Where Jobs alone are queued, no other kind can lead to an ancestor. */
export function parentResources(config: Configuration): Resource[] {
  return parentsUnder(config).map(({ resource }) => resource);
}

/** Whether the object's controller is itself of a kind that is queued. */
export function hasQueueableOwner(config: Configuration, { metadata }: KubeObject): boolean {
  const owner = controllerOf(metadata);
  return owner !== undefined && (isExternal(config, owner) || isEnabled(config, parentOf(config, owner)));
}

/** Whether `ancestorOf` can find anything: a ReplicaSet, or a kind that is not enabled, may lead to one that is. */
export function mayHaveAncestor(config: Configuration, { metadata }: KubeObject): boolean {
  const owner = controllerOf(metadata);
  return owner !== undefined && (isExternal(config, owner) || parentOf(config, owner) !== undefined);
}

/** The topmost ancestor that asks for quota. Berth does not read external kinds, so it takes those on trust. */
export async function ancestorOf(
  config: Configuration,
  object: KubeObject,
  lookUp: JobLookup,
): Promise<Ancestor | undefined> {
  const { namespace, uid } = object.metadata;
  let topmost: Ancestor | undefined;
  let owner = controllerOf(object.metadata);
  for (let depth = 0; owner && depth < MAX_ANCESTORS; depth++) {
    if (isExternal(config, owner)) return { type: 'external' };
    if (owner.uid === uid) return undefined;
    const parent = parentOf(config, owner);
    const job = parent && (await lookUp(parent.resource, { namespace, name: owner.name }));
    if (!job || job.metadata.uid !== owner.uid) break;
    if (isEnabled(config, parent) && asksForQuota(config, job) && !parent.isExempt?.(job))
      topmost = { type: 'managed', framework: parent.framework, resource: parent.resource, job };
    owner = controllerOf(job.metadata);
  }
  return topmost;
}

/** The kind of an ancestor that can be suspended. */
export function kindOfAncestor(ancestor: Ancestor): JobKind | undefined {
  return JOB_KINDS.find(({ resource }) => ancestor.type === 'managed' && resource === ancestor.resource);
}

export function isSuspendedAncestor(ancestor: Ancestor): boolean {
  return ancestor.type === 'managed' && kindOfAncestor(ancestor)?.isSuspended(ancestor.job) === true;
}

function parentsUnder({ integrations: { frameworks, externalFrameworks } }: Configuration): readonly Parent[] {
  const isJobsAlone = externalFrameworks.length === 0 && frameworks.every((name) => name === 'batch/job');
  return isJobsAlone ? PARENTS.filter(({ framework }) => framework === 'batch/job') : PARENTS;
}

function parentOf(config: Configuration, { kind, apiVersion }: OwnerReference): Parent | undefined {
  return parentsUnder(config).find(({ resource }) => resource.kind === kind && apiVersionOf(resource) === apiVersion);
}

function isEnabled(
  { integrations }: Configuration,
  parent: Parent | undefined,
): parent is Parent & { framework: string } {
  return parent?.framework !== undefined && integrations.frameworks.includes(parent.framework);
}

function isExternal({ integrations }: Configuration, { kind, apiVersion }: OwnerReference): boolean {
  const [group, version] = apiVersion.split('/');
  return integrations.externalFrameworks.includes(`${kind}.${version}.${group}`);
}
