/** Which nodes to hold for a gang, and when they will have drained. */
import { since } from '../../../api/workload-state.ts';
import { probesFor } from '../../../fit/filters/probe.ts';
import type { NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../../../fit/model/shape.ts';
import { withRoom } from '../../../fit/placement/packing.ts';
import { isLeaving } from '../../queues/workload-info.ts';
import { timeLimitMs } from '../../requests/time-limit.ts';
import type { State } from '../../state/state.ts';

/** Besides two for each pod, this many of the emptiest nodes are compared by when they will drain. */
const SHORTLIST = 64;
/** And this many times as many are tried after them. Emptying the whole cluster on paper would take too long. */
const RESERVES = 4;
/** What it takes to see when one occupant ends. */
const END_WORK = 10;

/** Later than any time limit. A pod that Berth did not start is probably a service, so it ranks later still. */
export const UNLIMITED = 2 ** 52;
const FOREIGN = UNLIMITED + 1;

/** Where the gang would go if the nodes that drain soonest were empty, taking as few of them as will do. */
export function planHold(state: State, gang: readonly PodSetRequest[]): Placement | undefined {
  const { budget } = state;
  const { engine } = state.occupancy;
  const order = budget.step('order', () => bySoonestDrained(state, gang));
  const placeWith = (count: number): Placement | undefined =>
    budget.step(`empty ${count}`, () => engine.ledger.withEmptied(order.slice(0, count), () => engine.place(gang)));
  let [low, high] = [0, 1];
  let placement = placeWith(high);
  for (; !placement && high < order.length; placement = placeWith(high)) [low, high] = [high, 2 * high];
  while (placement && high - low > 1) {
    const middle = (low + high) >> 1;
    const fewer = placeWith(middle);
    if (fewer) [placement, high] = [fewer, middle];
    else low = middle;
  }
  return placement;
}

function bySoonestDrained(state: State, gang: readonly PodSetRequest[]): NodeInfo[] {
  const { emptied, ledger } = state.occupancy.engine;
  const { nodes, room } = ledger;
  const usable = new Set(
    probesFor(emptied, gang).flatMap((probe) => withRoom(emptied, probe).map(({ index }) => index)),
  );
  const emptiest = [...usable]
    .sort((a, b) => room.emptiness(b) - room.emptiness(a))
    .map((index) => nodes[index] as NodeInfo);
  const shortlist = emptiest.splice(0, SHORTLIST + 2 * gang.reduce((sum, { count }) => sum + count, 0));
  const endOf = endsIn(state);
  const ends = new Map(shortlist.map((node) => [node, Math.max(0, ...leaversOf(node).map(endOf))]));
  const reserves = emptiest.slice(0, RESERVES * shortlist.length);
  // A hold keeps a node from the autoscaler, so of nodes that drain alike, those that it means to remove come last.
  const rank = ({ index }: NodeInfo): number => Number(room.lastResorts.has(index));
  shortlist.sort((a, b) => (ends.get(a) as number) - (ends.get(b) as number) || rank(a) - rank(b));
  return [...shortlist, ...reserves];
}

/** When each pod ends that has to leave a held node, if those that end soonest leave until there is room. */
export function blockersOn(state: State, name: string): number[] {
  const { ledger } = state.occupancy.engine;
  const node = ledger.node(name);
  if (!node || !ledger.room.isOverdrawn(node.index)) return [];
  const endOf = endsIn(state);
  const leavers = leaversOf(node).map((occupant) => ({ occupant, end: endOf(occupant) }));
  const short = new Map<string, number>();
  for (const resource of new Set(leavers.flatMap(({ occupant }) => [...occupant.shape.requests.keys()]))) {
    const free = ledger.room.column(resource)?.[node.index] ?? 0;
    if (free < 0) short.set(resource, -free);
  }
  const ends: number[] = [];
  for (const { occupant, end } of leavers.sort((a, b) => a.end - b.end)) {
    for (let pods = occupant.pods ?? 1; pods > 0 && short.size > 0; pods--) {
      ends.push(end);
      for (const [resource, amount] of short) {
        const left = amount - (occupant.shape.requests.get(resource) ?? 0);
        if (left > 0) short.set(resource, left);
        else short.delete(resource);
      }
    }
  }
  return ends;
}

function leaversOf(node: NodeInfo): Occupant[] {
  return [...node.occupants].filter(({ permanent, isPending }) => !permanent && !isPending);
}

/** Tells when an occupant ends at the latest. */
function endsIn({ workloads, budget }: State): (occupant: Occupant) => number {
  const known = new Map<string, number>();
  return ({ workload, endsBy }) => {
    budget.count(END_WORK);
    const info = workload === undefined ? undefined : workloads.get(workload);
    // The pods of a Workload that has ended or is being evicted are about to go, even if they are not terminating yet.
    if (!info?.reservation || isLeaving(info)) return endsBy ?? (workload === undefined ? FOREIGN : 0);
    const end =
      known.get(info.key) ??
      Math.min(
        (since(info.workload, 'Admitted') ?? info.reservation.reservedAt) + timeLimitMs(info.workload),
        UNLIMITED,
      );
    known.set(info.key, end);
    return end;
  };
}
