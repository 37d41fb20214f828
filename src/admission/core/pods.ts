/** What the core says about one pod of an admitted Workload. */
import type { Labels } from '../../api/meta.ts';
import { domainSelector, isStarting, isStranded, type Steering, steer } from '../../fit/slots/steering.ts';
import type { State } from '../state/state.ts';

/** With `domain`, the node selector of its place in a topology assignment. */
export type PodSteering = Steering & { readonly domain: Labels | undefined };

export interface PodFacts {
  /** Whether it belongs to a steered gang that has yet to get all its first pods onto nodes. */
  readonly isStarting: boolean;
  /** Whether it has no node, and is tied to a host that its Workload has given up. */
  readonly isStranded: boolean;
}

export function steerPod({ occupancy, slotLapses, policy }: State, pod: string, now: number): PodSteering {
  const steering = steer(occupancy, pod, now);
  // A slot that had lapsed may have been promised anew.
  const set = occupancy.pod(pod)?.slot?.set;
  if (set) slotLapses.set(set.gang.workload, now + policy.slotLapseMs);
  return { ...steering, domain: domainSelector(occupancy, pod) };
}

export function podFactsOf({ occupancy }: State, pod: string): PodFacts {
  return { isStarting: isStarting(occupancy, pod), isStranded: isStranded(occupancy, pod) };
}
