import { TIME_LIMIT } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { podSetsOf } from '../../api/workload-state.ts';

/** The longest that a Workload can run from when it is next, or was last, admitted. Infinite if nothing ends it. */
export function timeLimitMs(workload: Workload): number {
  const { metadata, spec, status } = workload;
  const execution = (spec.maximumExecutionTimeSeconds ?? Infinity) - (status?.accumulatedPastExecutionTimeSeconds ?? 0);
  // A job's controller replaces a pod that has passed its deadline, so that bounds only a bare Workload.
  const deadlines = metadata.ownerReferences?.length
    ? [Infinity]
    : podSetsOf(workload).map(({ template }) => template.spec?.activeDeadlineSeconds ?? Infinity);
  const ofJob = Number(metadata.annotations?.[TIME_LIMIT]);
  return 1000 * Math.min(execution, Math.max(...deadlines), ofJob > 0 ? ofJob : Infinity);
}
