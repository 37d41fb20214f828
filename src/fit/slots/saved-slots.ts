/** A Workload's slots as plain data, so that another Occupancy can be given the same. */
import type { Allotment, TopologyRequest } from '../../api/topology.ts';
import type { PodShape } from '../model/shape.ts';
import { DomainAssignment, selectorFor } from './domain-assignment.ts';
import type { Occupancy } from './occupancy.ts';
import type { Gang, Run, SlotSet } from './slot-set.ts';

type Own = 'name' | 'expected' | 'shape' | 'count' | 'steered' | 'sample' | 'order';

/** Each pod set repeats what is known of its gang. */
export interface SavedSet extends Pick<SlotSet, Own>, Pick<Gang, 'since' | 'credit' | 'isGivenUp' | 'isOwed'> {
  readonly topology: { levels: readonly string[]; allotments: Allotment[]; request: TopologyRequest } | undefined;
  readonly runs: readonly SavedRun[];
  /** By node, how many running pods have no slot. The others fill one each. */
  readonly surplus: ReadonlyMap<string, number> | undefined;
}

interface SavedRun extends Omit<Run, 'set' | 'room' | 'taker'> {
  /** `shape` is absent if it is the pod set's. */
  readonly room:
    | { readonly node: string; readonly shape: PodShape | undefined; readonly isChecked: boolean }
    | undefined;
  /** The key of the pod that has taken it. */
  readonly pod: string | undefined;
}

export function saveSlots(occupancy: Occupancy, workload: string): SavedSet[] {
  const { disturbances } = occupancy.slots;
  const saveRun = (run: Run): SavedRun => {
    const { set, domain, count, used, room, taker, isLeaving, isPinned, ownShape } = run;
    const shape = room?.shape === set.shape ? undefined : room?.shape;
    const savedRoom = room && { node: room.node, shape, isChecked: disturbances.spares(room) };
    return { domain, count, used, room: savedRoom, pod: taker?.key, isLeaving, isPinned, ownShape };
  };
  return occupancy.setsOf(workload).map((set) => {
    const { name, expected, shape, count, steered, sample, order, gang, domainAssignment: it } = set;
    const runs: SavedRun[] = [];
    for (const run of set.runs) runs.push(saveRun(run));
    let surplus: Map<string, number> | undefined;
    for (const { node, count, filled } of set.running.values())
      if (count > filled) surplus = (surplus ?? new Map<string, number>()).set(node, count - filled);
    return {
      name,
      expected,
      shape,
      count,
      steered,
      since: gang.since,
      credit: gang.credit,
      isGivenUp: gang.isGivenUp,
      isOwed: gang.isOwed,
      sample: copyOf(sample),
      order: order && { ...order },
      topology: it && { levels: it.levels, allotments: it.allotments, request: it.request },
      runs,
      surplus,
    };
  });
}

/** The Workload's pods must be known already. */
export function restoreSlots(occupancy: Occupancy, workload: string, saved: readonly SavedSet[]): void {
  const { slots, reservations } = occupancy;
  const specs = saved.map(({ topology: it, ...spec }) => ({
    ...spec,
    domainAssignment: it && new DomainAssignment(it.levels, it.allotments, it.request),
  }));
  const gang = reservations.begin(workload, specs, saved[0]?.since ?? 0);
  for (const [index, { sample, order, runs, surplus }] of saved.entries()) {
    const set = gang.sets[index] as SlotSet;
    set.sample = copyOf(sample);
    set.order = order && { ...order };
    for (const pods of set.running.values()) set.countRunning(pods, 0, pods.count - (surplus?.get(pods.node) ?? 0));
    for (const { domain, room, pod, ...fields } of runs) {
      slots.add({
        ...fields,
        set,
        domain: domain && set.domainAssignment?.find(selectorFor(domain)),
        room: room && slots.roomOn(set, room.node, room.isChecked, room.shape),
        taker: pod === undefined ? undefined : occupancy.pod(pod),
      });
    }
  }
  gang.credit = saved[0]?.credit ?? gang.credit;
  gang.isOwed = saved[0]?.isOwed ?? false;
  gang.isGivenUp = saved[0]?.isGivenUp ?? false;
}

function copyOf(sample: SlotSet['sample']): SlotSet['sample'] {
  return typeof sample === 'object' ? { ...sample, pods: new Set(sample.pods) } : sample;
}
