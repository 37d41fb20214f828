import type { Workload } from '../../api/kueue/index.ts';
import { is } from '../../api/workload-state.ts';
import { admit, explainWait, reserve } from './admission.ts';
import { endBackoff } from './backoff.ts';
import { Draft, type Facts } from './draft.ts';
import { evictAsDecided, evictIfInactive, release, requeue } from './eviction.ts';
import { finish, reclaim, trackReadiness } from './progress.ts';

const STEPS: readonly ((draft: Draft) => void)[] = [
  finish,
  reclaim,
  evictIfInactive,
  reserve,
  admit,
  evictAsDecided,
  release,
  requeue,
  endBackoff,
  explainWait,
  trackReadiness,
];

/** The status that a Workload should have. `Finished` is final, and leaves everything else as it was. */
export function nextStatus(workload: Workload, facts: Facts): Draft {
  const draft = new Draft(workload, facts);
  for (const step of STEPS) {
    if (!is(draft.workload, 'Finished')) step(draft);
  }
  return draft;
}
