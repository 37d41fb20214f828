/** A job as it should be once started, and once stopped. */
import type { PodTemplate } from '../api/core.ts';
import { type Injection, inject } from '../api/injection.ts';
import {
  CLUSTER_QUEUE_NAME,
  LOCAL_QUEUE_NAME,
  POD_SET,
  STEER,
  STOPPING,
  TOPOLOGY_GATE,
  WORKLOAD,
} from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { podSetsOf } from '../api/workload-state.ts';
import type { JobKind, Role } from './kind.ts';
import { nonEmpty, overlaid, overwrite } from './templates.ts';
import { filtered } from './workload.ts';

const INJECTED = [POD_SET, LOCAL_QUEUE_NAME, CLUSTER_QUEUE_NAME, STEER, WORKLOAD];

/** What one pod set starts with. */
export interface Launch {
  readonly count: number | undefined;
  readonly injections: readonly Injection[];
}

export function started<J extends KubeObject>(
  kind: JobKind<J>,
  job: J,
  launches: ReadonlyMap<string, Launch>,
): { job: J } | { conflict: string } {
  const draft = structuredClone(job);
  const done = kind.reclaimable?.(job) ?? [];
  for (const role of kind.roles(draft)) {
    const { name, count, minCount, template } = role;
    const launch = launches.get(name);
    const injected = inject(withoutDefaultSteering(template), launch?.injections ?? []);
    if ('conflict' in injected) return { conflict: `pod set ${name}: ${injected.conflict}` };
    write(role, kind.keepsChildJobs ? withSteeringSpeltOut(injected) : injected);
    // A job that has quota for all the pods that it still needs keeps its size.
    const needed = count - (done.find((each) => each.name === name)?.count ?? 0);
    if (minCount !== undefined && launch?.count !== undefined && launch.count < needed)
      kind.setCount?.(draft, name, launch.count);
  }
  kind.setSuspended(draft, false);
  return { job: draft };
}

/** An operator that merges labels into its Jobs would otherwise leave them the `"false"` of an earlier start. */
function withSteeringSpeltOut({ metadata, spec }: PodTemplate): PodTemplate {
  return { metadata: { ...metadata, labels: { [STEER]: 'true', ...metadata?.labels } }, spec };
}

function withoutDefaultSteering(template: PodTemplate): PodTemplate {
  const { metadata, spec } = template;
  if (metadata?.labels?.[STEER] !== 'true') return template;
  return { metadata: { ...metadata, labels: filtered(metadata.labels, (key) => key !== STEER) }, spec };
}

function write(role: Role, next: PodTemplate): void {
  if (role.write) role.write(next);
  else overwrite(role.template, next);
}

/** The job suspended, and otherwise as it is. */
export function switchedOff<J extends KubeObject>(kind: JobKind<J>, job: J): J {
  const draft = structuredClone(job);
  kind.setSuspended(draft, true);
  return draft;
}

/** The first step of stopping. The annotation says that the templates have yet to be restored. */
export function suspended<J extends KubeObject>(kind: JobKind<J>, job: J): J {
  const draft = switchedOff(kind, job);
  draft.metadata.annotations = { ...draft.metadata.annotations, [STOPPING]: 'true' };
  return draft;
}

/** The job as if it had been started and stopped. Writing it makes the API server refuse a start on its way. */
export function calledOff<J extends KubeObject>(kind: JobKind<J>, job: J, workload: Workload): J {
  const draft = suspended(kind, job);
  const annotations = { [WORKLOAD]: workload.metadata.name };
  for (const role of kind.roles(draft)) write(role, overlaid(role.template, { annotations }));
  return draft;
}

/** The suspended job with its templates as the Workload has them. Without one, only Berth's own keys can be removed. */
export function restored<J extends KubeObject>(kind: JobKind<J>, job: J, workload: Workload | undefined): J {
  const draft = structuredClone(job);
  draft.metadata.annotations = filtered(draft.metadata.annotations, (key) => key !== STOPPING);
  for (const role of kind.roles(draft)) {
    const { name, count, minCount, template } = role;
    const stored = workload && podSetsOf(workload).find((podSet) => podSet.name === name);
    const source = stored?.template.spec ? stored.template : template;
    const own = filtered(template.metadata?.labels, (key) => kind.ownLabels?.includes(key) === true);
    const isUsers = (key: string): boolean => !INJECTED.includes(key) || (key === STEER && source !== template);
    const users = filtered(source.metadata?.labels, isUsers);
    const schedulingGates = nonEmpty(source.spec.schedulingGates?.filter((gate) => gate.name !== TOPOLOGY_GATE));
    const original = {
      metadata: {
        labels: own ? { ...users, ...own } : users,
        annotations: filtered(source.metadata?.annotations, isUsers),
      },
      spec: { ...source.spec, schedulingGates },
    };
    if (role.restore) role.restore(original);
    else write(role, original);
    if (stored && minCount !== undefined && count !== stored.count) kind.setCount?.(draft, name, stored.count);
  }
  return draft;
}

/** Whether the job is suspended, with nothing of an earlier start left in it. */
export function isAtRest<J extends KubeObject>(kind: JobKind<J>, job: J): boolean {
  return (
    kind.isSuspended(job) &&
    !isStopping(job) &&
    kind.roles(job).every(({ template }) => template.metadata?.annotations?.[WORKLOAD] === undefined)
  );
}

export function isStopping({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[STOPPING] !== undefined;
}
