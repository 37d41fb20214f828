/** A Workload's slots as plain data, so that another Occupancy can be given the same. */
import { keyOf } from '../../api/meta.ts';
import type { Allotment, TopologyRequest } from '../../api/topology.ts';
import type { Address, PodShape } from '../model/shape.ts';
import { DomainAssignment, selectorFor } from './domain-assignment.ts';
import type { Occupancy, Resident } from './occupancy.ts';
import type { Slot, SlotSet } from './slots.ts';

export interface SavedSet extends Pick<SlotSet, 'name' | 'expected' | 'shape' | 'count' | 'steered' | 'sample'> {
  readonly topology: { levels: readonly string[]; allotments: Allotment[]; request: TopologyRequest } | undefined;
  readonly slots: readonly SavedSlot[];
}

interface SavedSlot extends Pick<Slot, 'since' | 'used' | 'ownShape' | 'isPinned' | 'domain'> {
  readonly hold: { readonly node: string; readonly shape: PodShape } | undefined;
  /** The key of the pod that has taken it. */
  readonly pod: string | undefined;
}

export function saveSlots(occupancy: Occupancy, workload: string): SavedSet[] {
  return occupancy
    .setsOf(workload)
    .map(({ name, expected, shape, count, steered, sample, domainAssignment: it, slots }) => ({
      ...{ name, expected, shape, count, steered, sample: copyOf(sample) },
      topology: it && { levels: it.levels, allotments: it.allotments, request: it.request },
      slots: Array.from(slots, ({ since, used, ownShape, isPinned, domain, hold, taker }) => ({
        ...{ since, used, ownShape, isPinned, domain, hold },
        pod: taker && keyOf((taker as Resident).pod.metadata),
      })),
    }));
}

/** The Workload's pods must be known already. */
export function restoreSlots(occupancy: Occupancy, workload: string, saved: readonly SavedSet[]): void {
  const { slots } = occupancy;
  occupancy.release(workload);
  const gang: SlotSet[] = [];
  for (const { topology, slots: savedSlots, sample, ...fields } of saved) {
    const domainAssignment = topology && new DomainAssignment(topology.levels, topology.allotments, topology.request);
    const places = { slots: new Set<Slot>(), open: new Set<Slot>(), domainAssignment, byDomain: new Map() };
    const set: SlotSet = { ...fields, ...places, sample: copyOf(sample), workload, gang };
    gang.push(set);
    const own = (domain: Address | undefined): Address | undefined =>
      domain && domainAssignment?.find(selectorFor(domain));
    for (const { since, used, ownShape, isPinned, domain, hold, pod } of savedSlots) {
      const slot = slots.add(set, since, used, own(domain));
      const taker = pod === undefined ? undefined : occupancy.pod(pod);
      if (taker) slots.take(slot, taker);
      if (hold) slots.hold(slot, hold.node, hold.shape);
      else if (taker?.occupant) slots.fill(slot, taker.occupant.node);
      Object.assign(slot, { ownShape, isPinned });
    }
  }
  occupancy.adopt(workload, gang);
}

function copyOf(sample: SlotSet['sample']): SlotSet['sample'] {
  return typeof sample === 'object' ? { ...sample, pods: new Set(sample.pods) } : sample;
}
