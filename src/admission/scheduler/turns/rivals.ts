/**
 * A Workload that is judged out of turn may take only what no Workload ahead of it could use. Whether one could is
 * judged without a search, and doubt counts for the one that is ahead.
 *
 * A namespace whose own searches keep others waiting loses that benefit of the doubt. Its search that is under way is
 * then still protected as far as counting quota and free resources can show, for as long as one decision may take.
 */
import type { ResourceFlavor } from '../../../api/kueue/index.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import { WORK_PER_MS } from '../../../fit/model/budget.ts';
import type { PodSetRequest, PodShape } from '../../../fit/model/shape.ts';
import { attemptFor, DECISION_WORK, type WayToRun } from '../../flavors/assessment.ts';
import { byPendingOrder, type EquivalenceClass } from '../../queues/pending-queue.ts';
import { roomOf } from '../../queues/pending-reservations.ts';
import { type ClusterQueueInfo, preempts } from '../../queues/queue-info.ts';
import { flavorResourceOf, splitFlavorResource, type Usage } from '../../quota/quota-tree.ts';
import { totalsOf, usageOfChoices } from '../../requests/group-requests.ts';
import { gangOf } from '../../requests/pod-set-fits.ts';
import type { State } from '../../state/state.ts';
import type { Searches } from '../searches.ts';
import type { Ranking } from './ranking.ts';
import type { TimeShares } from './time-shares.ts';

/** How long a namespace may delay others before it loses the benefit of the doubt. */
const PATIENCE = 50 * WORK_PER_MS;
/** Looking for a rival stops after this much work, and one is assumed. */
const MAX_WORK = 20 * WORK_PER_MS;
const GLANCE_WORK = 10;

export interface Contention {
  readonly ranking: Ranking;
  readonly shares: TimeShares;
  readonly searches: Searches;
}

/** What the Workload would take. */
interface Stake {
  readonly run: WayToRun;
  readonly usage: Usage;
  readonly room: readonly Occupant[];
  readonly nodes: readonly NodeInfo[];
  /** The quota that is left after it, and after every Workload ahead that has been looked at. */
  readonly left: Usage;
}

/** Whether a Workload that is ahead could use the quota or the room that this way to run takes. */
export function hasRival(run: WayToRun, contention: Contention): boolean {
  const { state, queue: own } = run.attempt;
  const { budget } = state;
  const stake = stakeOf(run);
  const limit = budget.spent + MAX_WORK;
  // With `blockAdmission`, whoever is admitted keeps all the others waiting.
  const isExclusive = state.policy.config.waitForPodsReady.blockAdmission;
  for (const queue of state.queues.byName.values()) {
    if (!queue.pendingQueue.next) continue;
    const flavors = flavorsOn(state, queue, stake.nodes);
    const sharesQuota = queue.node.root === own.node.root;
    if (flavors.length === 0 && !sharesQuota && !isExclusive) continue;
    const isAhead = aheadOf(run, queue, contention.ranking);
    for (const eqClass of contendersIn(state, queue)) {
      budget.count(GLANCE_WORK);
      if (budget.spent > limit) return true;
      if (!isAhead(eqClass)) continue;
      const delay = contention.shares.delayOf(queue, eqClass);
      const isRival =
        delay < PATIENCE
          ? isExclusive ||
            (sharesQuota && mayNeedQuota(stake, eqClass)) ||
            (flavors.length > 0 && mayUseNodes(stake, queue, eqClass))
          : delay < DECISION_WORK &&
            contention.searches.isUnfinished(eqClass) &&
            losesByCount(stake, queue, eqClass, flavors);
      if (isRival) return true;
    }
  }
  return false;
}

function* contendersIn({ waker }: State, queue: ClusterQueueInfo): Iterable<EquivalenceClass> {
  yield* queue.pendingQueue.awake;
  yield* waker.dueIn(queue);
}

function stakeOf(run: WayToRun): Stake {
  const { state, queue } = run.attempt;
  const usage = usageOfChoices(run.assignment.choices);
  const sets = run.assignment.nodes?.reservations ?? [];
  const room = roomOf(
    sets,
    sets.map(({ nodes = [] }) => nodes.filter((node) => node !== undefined)),
  );
  const nodes = [...new Set(room.flatMap(({ node }) => state.occupancy.engine.ledger.node(node) ?? []))];
  const left: Usage = new Map();
  for (const [flavorResource, amount] of usage)
    if (amount > 0) left.set(flavorResource, queue.node.cell(flavorResource).available - amount);
  return { run, usage, room, nodes, left };
}

/** Tells which classes of a queue may get their turn before the Workload would. */
function aheadOf(
  { attempt }: WayToRun,
  queue: ClusterQueueInfo,
  ranking: Ranking,
): (eqClass: EquivalenceClass) => boolean {
  const own = { queue: attempt.queue, eqClass: attempt.info.eqClass as EquivalenceClass };
  if (queue === own.queue) return (eqClass) => eqClass !== own.eqClass && byPendingOrder(eqClass, own.eqClass) < 0;
  return ranking.aheadOf(own, queue, attempt.now);
}

/** The queue's flavors whose labels some of these nodes have. */
function flavorsOn({ catalog, budget }: State, queue: ClusterQueueInfo, nodes: readonly NodeInfo[]): ResourceFlavor[] {
  const flavors = (queue.spec.resourceGroups ?? []).flatMap((group) => group.flavors);
  return flavors.flatMap(({ name }) => {
    const flavor = catalog.flavors.get(name);
    const wanted = Object.entries(flavor?.spec?.nodeLabels ?? {});
    const index = nodes.findIndex(({ labels }) => wanted.every(([key, value]) => labels[key] === value));
    budget.count(GLANCE_WORK + (index < 0 ? nodes.length : index));
    return flavor && index >= 0 ? flavor : [];
  });
}

/** Whether the quota may not be enough for both, going by what the class asked for when it was last refused. */
function mayNeedQuota({ left }: Stake, { wait, members }: EquivalenceClass): boolean {
  if (!wait?.requests) return !wait?.isHopeless;
  let isShort = false;
  for (const [flavorResource, amount] of left) {
    const [, resource] = splitFlavorResource(flavorResource);
    // Quota for the number of pods is not among the requests.
    const each = wait.requests.reduce((sum, { amounts }) => sum + (amounts.get(resource) ?? 0), 0);
    if (resource === 'pods' || (each > 0 && each * members.items.length > amount)) isShort = true;
    left.set(flavorResource, amount - each * members.items.length);
  }
  return isShort;
}

/** Whether a pod of the class could go on one of the nodes, going by its pods when it was last refused. */
function mayUseNodes({ run, nodes }: Stake, queue: ClusterQueueInfo, { wait }: EquivalenceClass): boolean {
  if (wait?.lacksQuota || !wait?.refused?.length) return !wait?.isHopeless;
  const { occupancy, budget } = run.attempt.state;
  const { engine } = occupancy;
  // Any room may spare a preemptor a victim, and a preemptor's room is not free yet.
  const isAnyRoom = preempts(queue) || run.assignment.victims !== undefined || engine.ledger.placeholders.size > 0;
  const takes = (node: NodeInfo, { requests, spec }: PodShape): boolean =>
    (isAnyRoom || capacityOf(requests, (resource) => engine.ledger.room.column(resource)?.[node.index]) > 0) &&
    engine.now.sites.of(spec).admits(node);
  return wait.refused.some(({ shapes }) => {
    budget.count(GLANCE_WORK * shapes.length * nodes.length);
    return shapes.some((shape) => nodes.some((node) => takes(node, shape)));
  });
}

/** Whether the quota or the free resources add up for the class now, and no longer would. */
function losesByCount(
  stake: Stake,
  queue: ClusterQueueInfo,
  eqClass: EquivalenceClass,
  flavors: readonly ResourceFlavor[],
): boolean {
  const { state, queue: own, now } = stake.run.attempt;
  const attempt = attemptFor(state, queue, eqClass, now);
  if (!('info' in attempt)) return false;
  const totals = attempt.podSets.map((podSet) => totalsOf(podSet, queue));
  const losesQuota = stake.usage.keys().some((flavorResource) => {
    const [flavor, resource] = splitFlavorResource(flavorResource);
    const cell = queue.node.cells.get(flavorResourceOf(flavor, resource));
    const amount = totals.reduce((sum, each) => sum + (each.get(resource) ?? 0), 0);
    return cell && amount <= cell.available && own.node.charged(stake.usage, 1, () => amount > cell.available);
  });
  return (
    losesQuota ||
    flavors.some((flavor) => {
      const podSets = attempt.podSets.map((resources) => ({ resources, flavors: [flavor] }));
      const gang = gangOf(state, attempt.info.workload, queue.name, podSets);
      return !('conflict' in gang) && losesRoom(stake, gang);
    })
  );
}

/** A pod set's load is its pods over those that its nodes have resources for. Each load must be at most 1, and often their sum. */
function losesRoom({ run, room }: Stake, gang: readonly PodSetRequest[]): boolean {
  const { occupancy, budget } = run.attempt.state;
  const { ledger, now } = occupancy.engine;
  const takenOn = Map.groupBy(room, ({ node }) => ledger.node(node)?.index);
  const loads = gang.map(({ shape, count }) => {
    const { eligible } = now.sites.of(shape.spec);
    budget.count(GLANCE_WORK * eligible.length);
    let [before, after] = [0, 0];
    for (const index of eligible) {
      const free = (resource: string): number => ledger.room.column(resource)?.[index] ?? 0;
      const taken = (resource: string): number =>
        (takenOn.get(index) ?? []).reduce(
          (sum, each) => sum + (each.pods ?? 1) * (each.shape.requests.get(resource) ?? 0),
          0,
        );
      const capacity = capacityOf(shape.requests, free);
      before += capacity;
      after += takenOn.has(index)
        ? capacityOf(shape.requests, (resource) => free(resource) - taken(resource))
        : capacity;
    }
    return { before: count / before, after: count / after };
  });
  const sum = loads.reduce((a, b) => ({ before: a.before + b.before, after: a.after + b.after }), {
    before: 0,
    after: 0,
  });
  const full = 1 + 1e-9;
  return (
    loads.every(({ before }) => before <= full) &&
    [...loads, sum].some(({ before, after }) => before <= full && after > full)
  );
}

function capacityOf(requests: Amounts, free: (resource: string) => number | undefined): number {
  let pods = Infinity;
  for (const [resource, amount] of requests)
    if (amount > 0) pods = Math.min(pods, Math.floor((free(resource) ?? 0) / amount));
  return Math.max(0, pods);
}
