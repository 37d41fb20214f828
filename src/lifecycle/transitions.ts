/** What is new in one version of a Workload, compared with the one before. */
import type { Condition } from '../api/conditions.ts';
import type { Workload } from '../api/kueue/index.ts';
import { is, isReserved } from '../api/workload-state.ts';

/** The eviction of a holder of quota, if this version is the first to show it. One write may both reserve and evict. */
export function newEviction(next: Workload, old: Workload): Condition | undefined {
  const isNew = isReserved(old) ? !is(old, 'Evicted') : isReserved(next);
  return isNew ? is(next, 'Evicted') : undefined;
}
