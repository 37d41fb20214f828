/** Finding a node for a pod that has rules which its template lacks, and which its slot's node fails. */
import { own } from '../../api/meta.ts';
import type { Engine } from '../engine/engine.ts';
import { termsOf } from '../filters/predicates/pod-terms.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import type { Effort } from './effort.ts';
import type { Occupancy } from './occupancy.ts';
import type { ReservedRoom, Run, SlotSet } from './slot-set.ts';

/** The work of counting what one node would hold. */
const NODE_WORK = 15;

/**
 * The node label of the domain that the pod's group will have to share, if an operator has given it affinity to itself.
 * JobSet and LeaderWorkerSet do so for exclusive placement: the first pod settles the domain, and the rest follow it.
 */
export function sharedDomainKey(engine: Engine, { expected }: SlotSet, real: PodShape): string | undefined {
  if (termsOf(expected, 'podAffinity').length > 0) return undefined;
  return termsOf(real, 'podAffinity').find((term) => term.covers(real, engine.now))?.topologyKey;
}

/**
 * Moves a slot to a node that takes its pod, if need be in place of slots of its gang that no pod has taken yet. If there
 * is no such node, the slot is unplaced. Returns false if it ran out of work, and has changed nothing.
 */
export function relocate({ engine, slots, rechecks }: Occupancy, effort: Effort, slot: Run, real: PodShape): boolean {
  const { set, domain } = slot;
  const request: PodSetRequest = { name: set.name, shape: real, count: 1, within: domain };
  const key = domain ? undefined : sharedDomainKey(engine, set, real);
  const search = (yielding: readonly SlotSet[]): string | undefined =>
    slots.without(countsByRoom([slot, ...yielding.flatMap(({ all }) => [...all.placed])]), () =>
      key === undefined ? nodeFor(engine, request) : nodeForGroup(engine, slot, request, key),
    );
  const found = effort.try(set.gang, () => ({
    node: (key === undefined ? (search([]) ?? search([set])) : undefined) ?? search(set.gang.sets),
  }));
  if (!found) return false;
  slot.ownShape = real;
  if (found.node === undefined) slots.unplace(slot);
  else rechecks.clearWayFor(effort, slots.move(slot, slots.roomOn(set, found.node, true, real)));
  return true;
}

function countsByRoom(runs: readonly Run[]): Map<ReservedRoom, number> {
  const counts = new Map<ReservedRoom, number>();
  for (const { room, count } of runs) if (room) counts.set(room, (counts.get(room) ?? 0) + count);
  return counts;
}

function nodeFor(engine: Engine, request: PodSetRequest): string | undefined {
  return engine.place([request])?.[0]?.[0];
}

/**
 * Nothing tells how large the pod's group is. The planned domain will do if it has room for all the pods that are still
 * to come; otherwise the roomiest domain is the safest.
 */
function nodeForGroup(
  engine: Engine,
  { set, room: reserved }: Run,
  request: PodSetRequest,
  key: string,
): string | undefined {
  const largest = set.gang.sets.reduce((a, b) => (b.open > a.open ? b : a), set);
  const room = roomByDomain(engine, largest.shape, key);
  const toCome = set.gang.sets.reduce((sum, { open }) => sum + open, 1);
  const planned = reserved && own(engine.ledger.node(reserved.node)?.labels, key);
  const domains = [...room].sort(([a, x], [b, y]) => y - x || (a < b ? -1 : 1)).map(([value]) => value);
  if (planned !== undefined && (room.get(planned) ?? 0) >= toCome) domains.unshift(planned);
  for (const value of domains) {
    const node = nodeFor(engine, { ...request, within: { levels: [key], values: [value] } });
    if (node !== undefined) return node;
  }
  return nodeFor(engine, request);
}

/** For each value of a node label, how many pods of a shape the free resources of its nodes would hold. */
function roomByDomain({ ledger, now }: Engine, { spec, requests }: PodShape, key: string): Map<string, number> {
  const room = new Map<string, number>();
  const { eligible } = now.sites.of(spec);
  ledger.budget.spend(eligible.length * NODE_WORK);
  for (const index of eligible) {
    const value = own((ledger.nodes[index] as NodeInfo).labels, key);
    const pods = Math.floor(
      Math.min(...requests.entries().map(([name, amount]) => (ledger.room.column(name)?.[index] ?? 0) / amount)),
    );
    if (value !== undefined && pods > 0) room.set(value, (room.get(value) ?? 0) + pods);
  }
  return room;
}
