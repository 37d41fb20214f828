/** A job as it should be once started, and once stopped. */
import { type Injection, inject } from '../api/injection.ts';
import { CLUSTER_QUEUE_NAME, LOCAL_QUEUE_NAME, POD_SET, STEER, STOPPING, WORKLOAD } from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { podSetsOf } from '../api/workload-state.ts';
import type { JobKind } from './kind.ts';
import { filtered } from './workload.ts';

const INJECTED = [POD_SET, LOCAL_QUEUE_NAME, CLUSTER_QUEUE_NAME, STEER, WORKLOAD];

/** What one pod set was granted. */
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
  for (const { name, count, minCount, template } of kind.roles(draft)) {
    const launch = launches.get(name);
    const injected = inject(template, launch?.injections ?? []);
    if ('conflict' in injected) return { conflict: `pod set ${name}: ${injected.conflict}` };
    Object.assign(template, injected);
    if (minCount !== undefined && (launch?.count ?? count) !== count)
      kind.setCount?.(draft, name, launch?.count ?? count);
  }
  kind.setSuspended(draft, false);
  return { job: draft };
}

/** The first step of stopping. The annotation says that the templates have yet to be restored. */
export function suspended<J extends KubeObject>(kind: JobKind<J>, job: J): J {
  const draft = structuredClone(job);
  kind.setSuspended(draft, true);
  draft.metadata.annotations = { ...draft.metadata.annotations, [STOPPING]: 'true' };
  return draft;
}

/** The suspended job with its templates as the Workload has them. Without one, only Berth's own keys can be removed. */
export function restored<J extends KubeObject>(kind: JobKind<J>, job: J, workload: Workload | undefined): J {
  const draft = structuredClone(job);
  draft.metadata.annotations = filtered(draft.metadata.annotations, (key) => key !== STOPPING);
  for (const { name, count, minCount, template } of kind.roles(draft)) {
    const stored = workload && podSetsOf(workload).find((podSet) => podSet.name === name);
    const source = stored?.template.spec ? stored.template : template;
    const own = filtered(template.metadata?.labels, (key) => kind.ownLabels?.includes(key) === true);
    const isUsers = (key: string): boolean => !INJECTED.includes(key) || (key === STEER && source !== template);
    const labels = { ...filtered(source.metadata?.labels, isUsers), ...own };
    const { nodeSelector, tolerations, schedulingGates } = source.spec;
    template.metadata = { ...template.metadata, labels, annotations: filtered(source.metadata?.annotations, isUsers) };
    Object.assign(template.spec, { nodeSelector, tolerations, schedulingGates });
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
