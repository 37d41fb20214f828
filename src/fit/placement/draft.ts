import type { Balance, Tracker, View } from '../filters/filter.ts';
import type { Filters } from '../filters/filters.ts';
import type { Probe } from '../filters/probe.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import { Pace, type Task } from '../model/task.ts';
import { type BoundedSet, bounded, type OpenSet, remaining } from './open-set.ts';
import type { Move, Plan } from './plan.ts';

/** The work of a move or of taking it back, besides telling the rules. */
const MOVE_WORK = 5;
/** More pods than this that spread themselves are dealt to the domains in turn. Sweeps would pass many nodes for each. */
const MAX_SWEPT = 128;

/**
 * A gang's placement in the making. Its pods are known only to the gang's filters, and never to the ledger, so a draft
 * can be kept from one slice to the next, or dropped at any point.
 */
export class Draft {
  readonly view: View;
  readonly #gang: readonly Probe[];
  readonly #nodesVersion: number;
  readonly #filters: readonly Filters[];
  /** By the filters of a pod, the rules that have to be told where it goes. */
  readonly #trackers = new Map<Filters, Tracker[]>();
  readonly #sets: OpenSet[] = [];
  readonly #moves: Move[] = [];

  constructor(view: View, gang: readonly Probe[]) {
    this.view = view;
    this.#gang = gang;
    // The first filters are the oldest.
    this.#nodesVersion = gang[0]?.filters.nodesVersion ?? view.ledger.nodesVersion;
    this.#filters = [...new Set(gang.map(({ filters }) => filters))];
  }

  /** An empty draft, without sets. The probes stop following the ledger, and must be used for no other. */
  static *of(view: View, gang: readonly Probe[]): Task<Draft> {
    const draft = new Draft(view, gang);
    const pace = new Pace(view.ledger.budget);
    for (const filters of draft.#filters) {
      yield* filters.prepare();
      if (pace.after(1)) yield;
    }
    const copies = new Map<string, Float64Array>();
    for (const { resources } of draft.#filters) resources.detach(copies);
    view.ledger.budget.count(copies.size * (20 + (view.room.slack.length >> 5)));
    return draft;
  }

  get plan(): Plan {
    const positions = new Map(this.#gang.map((probe, set) => [probe, set]));
    const parts = this.#sets.map(({ probe: { whole, request, isOrdered, eligible } }) => ({
      set: positions.get(whole) as number,
      count: request.count,
      nodes: isOrdered ? eligible : undefined,
    }));
    return {
      parts,
      moves: this.#moves.slice(),
      nodesVersion: this.#nodesVersion,
      premise: this.premise,
      isComplete: this.#sets.every((set) => remaining(set) === 0),
    };
  }

  /** See `NodeFilter.premise`. */
  get premise(): string | undefined {
    const premises = this.#filters.flatMap(({ rules }) => rules.map((rule) => rule.premise?.()));
    return premises.includes(undefined) ? undefined : premises.join(';');
  }

  /** Adds sets that try their nodes as they come. */
  add(probes: readonly Probe[]): OpenSet[] {
    return probes.map((probe) => {
      const set = { probe, part: this.#sets.length, candidates: probe.eligible, placed: 0 };
      this.#sets.push(set);
      return set;
    });
  }

  /** Adds sets with the room that they have beside the pods placed so far. It stops after one that `isLast` names. */
  *addBounded(probes: readonly Probe[], isLast?: (set: BoundedSet) => boolean): Task<BoundedSet[]> {
    const pace = new Pace(this.view.ledger.budget);
    const sets: BoundedSet[] = [];
    for (const probe of probes) {
      const set = yield* bounded(this.view, probe, this.#sets.length);
      this.#sets.push(set);
      sets.push(set);
      if (isLast?.(set)) break;
      if (pace.after(50)) yield;
    }
    return sets;
  }

  /** Takes back the moves of the sets from this position on, which must be the latest. */
  *unplace(part = 0): Task<void> {
    const pace = new Pace(this.view.ledger.budget);
    while ((this.#moves.at(-1)?.part ?? -1) >= part) {
      this.undo();
      if (pace.after(0)) yield;
    }
  }

  /** Drops the sets from this position on, with their moves. */
  *drop(part = 0): Task<void> {
    yield* this.unplace(part);
    this.#sets.length = part;
  }

  /** Puts on the node as many of `most` pods as it is sure to take in a row, and returns how many. */
  put(set: OpenSet, node: NodeInfo, most: number): number {
    const { probe, part, allowance } = set;
    const allowed = allowance ? (allowance.get(node) ?? 0) : most;
    const pods = probe.filters.takes(node, Math.min(most, allowed));
    this.view.ledger.budget.count(probe.filters.work);
    if (pods === 0) return 0;
    allowance?.set(node, allowed - pods);
    this.#moves.push({ part, node, pods });
    this.#note(set, node, pods);
    return pods;
  }

  /** Takes back the last move. */
  undo(): void {
    const last = this.#moves.pop();
    if (last) this.#note(this.#sets[last.part] as OpenSet, last.node, -last.pods);
  }

  /** Places what it can without going back on any choice. Returns the first set left incomplete. */
  *fill<T extends OpenSet>(order: readonly T[]): Task<T | undefined> {
    // Where order matters, a pod that was refused may be accepted once others are in place.
    const repeats = order.some(({ probe: { filters } }) => filters.settled.length < filters.rules.length);
    const pace = new Pace(this.view.ledger.budget);
    let open = order;
    let before: number;
    do {
      before = this.#moves.length;
      for (const set of open) {
        const balance = repeats ? balanceOf(set) : undefined;
        yield* balance ? this.#deal(set, balance, pace) : this.#sweep(set, pace);
        if (pace.after(10)) yield;
      }
      open = open.filter((set) => remaining(set) > 0);
    } while (repeats && open.length > 0 && this.#moves.length > before);
    return open[0];
  }

  *#sweep(set: OpenSet, pace: Pace): Task<void> {
    const { nodes } = this.view.ledger;
    const { candidates } = set;
    for (let position = 0; position < candidates.length && remaining(set) > 0; ) {
      if (!this.put(set, nodes[candidates[position] as number] as NodeInfo, remaining(set))) position++;
      if (pace.after(0)) yield;
    }
  }

  /** Each domain takes pods until it is ahead. It stays with a node until that refuses, and then goes on to the next. */
  *#deal(set: OpenSet, balance: Balance, pace: Pace): Task<void> {
    const { nodes } = this.view.ledger;
    const byDomain = Map.groupBy(Array.from(set.candidates), (index) => balance.domainOf(index));
    const lanes = Array.from(byDomain, ([domain, candidates]) => ({ domain, candidates, position: 0 }));
    pace.after(3 * set.candidates.length);
    for (let before = -1; set.placed > before && remaining(set) > 0; ) {
      before = set.placed;
      for (const lane of lanes) {
        const { domain, candidates } = lane;
        for (let refusals = 0; refusals < candidates.length && remaining(set) > 0 && !balance.isAhead(domain); ) {
          const pods = this.put(set, nodes[candidates[lane.position] as number] as NodeInfo, remaining(set));
          refusals = pods > 0 ? 0 : refusals + 1;
          if (pods === 0) lane.position = (lane.position + 1) % candidates.length;
          if (pace.after(0)) yield;
        }
      }
      if (pace.after(lanes.length)) yield;
    }
  }

  #note(set: OpenSet, node: NodeInfo, change: number): void {
    const { filters } = set.probe;
    const trackers = this.#trackers.get(filters) ?? this.#trackersOf(filters);
    set.placed += change;
    filters.resources.take(node.index, change);
    for (const track of trackers) track(node, change);
    this.view.ledger.budget.count(MOVE_WORK + filters.resources.work + trackers.length);
  }

  #trackersOf(filters: Filters): Tracker[] {
    const rules = this.#filters.flatMap(({ rules }) => rules);
    const trackers = rules.map((rule) => rule.tracker?.(filters.shape)).filter((track) => track !== undefined);
    this.view.ledger.budget.count(20 * rules.length);
    this.#trackers.set(filters, trackers);
    return trackers;
  }
}

/** Where most nodes are domains of their own, a sweep is a turn for each already. */
function balanceOf(set: OpenSet): Balance | undefined {
  if (remaining(set) <= MAX_SWEPT) return undefined;
  const balance = set.probe.filters.rules.find((rule) => rule.balance)?.balance?.();
  return balance && 2 * balance.domains <= set.candidates.length ? balance : undefined;
}
