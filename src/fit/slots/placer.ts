import { type Changes, followsOtherPods } from '../engine/changes.ts';
import type { Engine } from '../engine/engine.ts';
import type { Ledger, NodeInfo } from '../ledger/ledger.ts';
import { Budget, WORK_PER_MS } from '../model/budget.ts';
import type { Placement, PodSetRequest, PodShape } from '../model/shape.ts';
import { Effort, SEARCH_WORK } from './effort.ts';
import { type Gang, ROOMS_PER_CALL, type Run, SlotSet, shapeFor } from './slot-set.ts';
import { type Slots, tallied } from './slots.ts';

/** Placing gangs jointly takes a pass over the nodes for each, all at once. */
const MAX_JOINT_GANGS = 64;
/** Less than a call may spend, so that the first gang can still be placed by itself. */
const JOINT_WORK = 10 * WORK_PER_MS;
/** One gang's search goes on from call to call in slices, and is given up at the total. */
const SLICE_WORK = 5 * WORK_PER_MS;
const TOTAL_WORK = 4000 * WORK_PER_MS;
/** It keeps admissions waiting for this much work, and then carries on beside them. */
const URGENT_WORK = 50 * WORK_PER_MS;

/** With more freed nodes or unplaced runs than this, testing each against each is no cheaper than a search. */
const MAX_TESTED = 32;

/** Runs whose slots could stand in for each other, by what they have in common. */
type Groups = Map<unknown, Run[]>;

interface Search {
  readonly budget: Budget;
  /** What was unplaced when it began, by group. Every slice has to ask the same. */
  readonly requests: ReadonlyMap<unknown, PodSetRequest>;
  /** Whether room has come free since then, which it may not have seen. */
  isStale: boolean;
}

/** Finds nodes for unplaced slots. They were promised room before any waiting gang, so they have the first call on it. */
export class Placer {
  /** Searches that have thrown. Whoever reports one takes it out. */
  readonly failures: { readonly workload: string; readonly error: unknown }[] = [];
  readonly #engine: Engine;
  readonly #slots: Slots;
  /** The gangs that are owed a search, besides `Slots.displaced`, which go first. */
  readonly #toRetry = new Set<Gang>();
  readonly #unfinished = new Map<Gang, Search>();

  constructor(engine: Engine, slots: Slots) {
    this.#engine = engine;
    this.#slots = slots;
  }

  get isUrgent(): boolean {
    return this.#slots.displaced.size > 0;
  }

  get hasWork(): boolean {
    return this.isUrgent || this.#toRetry.size > 0;
  }

  isSearching(gang: Gang): boolean {
    return this.#unfinished.has(gang) || gang.plan.length > 0;
  }

  /** Searches for as many gangs as one call may. The others keep their turn for the next. */
  settle(changes: Changes): void {
    const { incomplete, displaced } = this.#slots;
    const mayHelp = incomplete.size > 0 ? helpedBy(this.#engine.ledger, changes) : undefined;
    for (const gang of mayHelp ? incomplete : []) {
      if (!mayHelp?.(gang)) continue;
      this.#toRetry.add(gang);
      const search = this.#unfinished.get(gang);
      if (search) search.isStale = true;
    }
    if (!this.hasWork) return;
    const effort = new Effort(this.#engine.ledger);
    const gangs = [...new Set([...displaced, ...this.#toRetry])];
    if (this.isUrgent && gangs.length > 1 && gangs.length <= MAX_JOINT_GANGS) this.#placeJointly(effort, gangs);
    for (const gang of gangs) if (!effort.isSpent) this.place(effort, gang);
  }

  /** Gives one slice to the search for a gang's unplaced slots: all together, or else as many as there is room for. */
  place(effort: Effort, gang: Gang): void {
    const { displaced } = this.#slots;
    // Nothing else keeps a new leader from admitting other Workloads into the room that its predecessor promised.
    const isUrgent = (): boolean => gang.isOwed || (this.#unfinished.get(gang)?.budget.spent ?? 0) < URGENT_WORK;
    const mayGoOn = effort.allows(gang) || gang.isOwed || (this.isSearching(gang) && displaced.has(gang) && isUrgent());
    if (gang.unplaced.size === 0 || gang.isGivenUp) this.#end(gang);
    else if (!mayGoOn || effort.isSpent) this.#toRetry.add(gang);
    else if (gang.plan.length > 0) this.#followPlan(effort, gang);
    else this.#slice(effort, gang);
    // A gang that has had more than its share of work keeps its turn, but keeps nobody waiting.
    if (!mayGoOn || !isUrgent()) displaced.delete(gang);
  }

  #slice(effort: Effort, gang: Gang): void {
    const earlier = this.#unfinished.get(gang);
    const search = earlier ?? {
      budget: new Budget(TOTAL_WORK, SLICE_WORK),
      requests: requestsByGroup(groupsOf(gang.unplaced)),
      isStale: false,
    };
    const { budget, requests } = search;
    if (earlier) budget.resume();
    this.#toRetry.delete(gang);
    let placement: Placement | undefined;
    try {
      placement = effort.within(budget, gang, () => this.#engine.placeMost([...requests.values()]));
      gang.isGivenUp = !placement && budget.isExhausted;
    } catch (error) {
      this.failures.push({ workload: gang.workload, error });
      gang.isGivenUp = true;
    }
    if (!placement && !gang.isGivenUp) {
      this.#unfinished.set(gang, search);
      this.#toRetry.add(gang);
      return;
    }
    effort.within(new Budget(Infinity), gang, () => this.#commit(groupsOf(gang.unplaced), requests, placement ?? []));
    this.#unfinished.delete(gang);
    if (gang.plan.length > 0) return;
    this.#end(gang);
    if (gang.unplaced.size === 0) return;
    if (search.isStale || (earlier && !isAllRefused(gang, requests, placement ?? []))) this.#toRetry.add(gang);
  }

  /** Places the next pod set of a plan, if its nodes still take it. Otherwise what is left of the gang is sought anew. */
  #followPlan(effort: Effort, gang: Gang): void {
    const [{ set, nodes }, ...rest] = gang.plan as [Gang['plan'][number]];
    const { name, shape } = set;
    const room = Array.from(tallied(nodes), ([node, pods]) => ({ node, shape, pods }));
    gang.plan = [];
    this.#toRetry.add(gang);
    if (!effort.within(new Budget(SEARCH_WORK), gang, () => this.#engine.takesAll(room))) return;
    gang.plan = rest;
    const requests = new Map([[set, { name, shape, count: nodes.length }]]);
    effort.within(new Budget(Infinity), gang, () => this.#commit(groupsOf(gang.unplaced), requests, [[...nodes]]));
  }

  #end(gang: Gang): void {
    gang.isOwed = false;
    gang.plan = [];
    this.#unfinished.delete(gang);
    this.#toRetry.delete(gang);
    this.#slots.displaced.delete(gang);
  }

  /** An earlier leader found room for them all, which taking them one by one may not find again. */
  #placeJointly(effort: Effort, gangs: readonly Gang[]): void {
    const ready = gangs.filter((gang) => !gang.isGivenUp && !this.isSearching(gang) && effort.allows(gang));
    if (ready.length < 2) return;
    const groups = groupsOf(ready.values().flatMap(({ unplaced }) => unplaced));
    const requests = requestsByGroup(groups);
    let placement: Placement | undefined;
    try {
      placement = effort.within(new Budget(JOINT_WORK), undefined, () => this.#engine.place([...requests.values()]));
    } catch {
      // The gang that is the cause throws again in its own search, and is reported then.
    }
    this.#commit(groups, requests, placement ?? []);
  }

  /** Slots may have been filled, dropped or planned for another shape since the requests were made. */
  #commit(groups: Groups, requests: Search['requests'], placement: Placement): void {
    const full = this.#slots.roomsMade + ROOMS_PER_CALL;
    for (const [index, [key, { shape }]] of [...requests].entries()) {
      const nodes = placement[index] ?? [];
      if (key instanceof SlotSet && nodes.length > 0 && this.#slots.roomsMade >= full) {
        key.gang.plan.push({ set: key, nodes });
        key.gang.isOwed = true;
        this.#slots.displaced.add(key.gang);
        continue;
      }
      let first = 0;
      // A pod that waits for its slot comes first.
      for (const run of groups.get(key)?.toSorted((a, b) => Number(!a.taker) - Number(!b.taker)) ?? []) {
        if (first >= nodes.length || shapeFor(run) !== shape) break;
        const { count } = run;
        this.#slots.place(run, nodes.slice(first, first + count));
        first += count;
      }
    }
  }
}

/** What the engine has to be asked to find nodes for these slots. */
export function requestsFor(runs: Iterable<Run>): PodSetRequest[] {
  return [...requestsByGroup(groupsOf(runs)).values()];
}

/** The test is false only of gangs that the changes cannot have made room for. Undefined if nothing has changed. */
function helpedBy(ledger: Ledger, changes: Changes): ((gang: Gang) => boolean) | undefined {
  if (changes.isEmpty) return undefined;
  const { freed, left } = changes;
  // A pod that leaves one node can lift an anti-affinity or free a volume on others.
  const isWide =
    changes.reshaped ||
    changes.storage ||
    changes.namespaces ||
    changes.reopenedNodes.size > 0 ||
    freed.size > MAX_TESTED ||
    (freed.size > 0 && (changes.isPartial || ledger.placeholders.size > 0)) ||
    left.some(({ shape }) => followsOtherPods(shape) || shape.spec.volumes);
  if (isWide) return () => true;
  const nodes = [...freed].flatMap((name) => ledger.node(name) ?? []);
  const hasRoom = ({ requests }: PodShape, { index }: NodeInfo): boolean =>
    requests.entries().every(([resource, amount]) => (ledger.room.column(resource)?.[index] ?? 0) >= amount);
  const mayFit = (shape: PodShape): boolean => followsOtherPods(shape) || nodes.some((node) => hasRoom(shape, node));
  return ({ unplaced }) => unplaced.size > MAX_TESTED || unplaced.values().some((run) => mayFit(shapeFor(run)));
}

function groupsOf(runs: Iterable<Run>): Groups {
  return Map.groupBy(runs, ({ ownShape, domain, set }) => ownShape ?? domain ?? set);
}

function requestsByGroup(groups: Groups): Map<unknown, PodSetRequest> {
  const requests = new Map<unknown, PodSetRequest>();
  for (const [key, runs] of groups) {
    const run = runs[0] as Run;
    const count = runs.reduce((sum, each) => sum + each.count, 0);
    requests.set(key, { name: run.set.name, shape: shapeFor(run), count, within: run.domain });
  }
  return requests;
}

/** Whether the slots that are still unplaced are all of a kind for which the search has run out of room. */
function isAllRefused({ unplaced }: Gang, requests: Search['requests'], placement: Placement): boolean {
  const short = new Map([...requests].filter(([, { count }], index) => (placement[index]?.length ?? 0) < count));
  return groupsOf(unplaced)
    .entries()
    .every(([key, [run]]) => run && short.get(key)?.shape === shapeFor(run));
}
