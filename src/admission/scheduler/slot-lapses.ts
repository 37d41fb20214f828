import { findCondition } from '../../api/conditions.ts';
import type { Pod } from '../../api/core.ts';
import { is } from '../../api/workload-state.ts';
import type { State } from '../state/state.ts';
import type { Decision } from './decision.ts';

/** Gives back the room of pods that have not come in time. */
export function* lapseSlots(
  { slotLapses, workloads, occupancy, policy, scaleUps }: State,
  now: number,
): Generator<Decision> {
  for (let key = slotLapses.take(now); key !== undefined; key = slotLapses.take(now)) {
    const info = workloads.get(key);
    if (!info?.reservation) continue;
    // No pod can come while checks run. Jobs with slow checks would otherwise take the room from each other for ever.
    const isChecked = !info.reservation.isAdmitted && !is(info.workload, 'Evicted');
    // Pods that wait for a slow autoscaler keep their first call on its nodes.
    if (isChecked || (scaleUps.awaitsNodes(key) && occupancy.podsOf(key).some(({ pod }) => isUnschedulable(pod)))) {
      slotLapses.set(key, now + Math.max(1, policy.slotLapseMs));
      continue;
    }
    const slots = occupancy.lapse(key, now - policy.slotLapseMs);
    const oldest = occupancy.unusedSince(key);
    if (oldest !== undefined) slotLapses.set(key, oldest + policy.slotLapseMs);
    if (slots > 0) yield { kind: 'lapsed', workload: key, slots };
  }
}

/** An autoscaler looks at no other pod. */
function isUnschedulable({ status }: Pod): boolean {
  return findCondition(status?.conditions, 'PodScheduled')?.reason === 'Unschedulable';
}
