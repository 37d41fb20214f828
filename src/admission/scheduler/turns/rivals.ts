/**
 * A Workload that is judged out of turn may take only what no Workload ahead of it could use. Whether one could is
 * judged without a search, and doubt counts for the one that is ahead.
 *
 * A namespace whose own searches keep others waiting loses that benefit of the doubt. Its search that is under way is
 * then still protected as far as counting quota and free resources can show, for as long as one decision may take.
 */
import type { ResourceFlavor } from '../../../api/kueue/index.ts';
import type { Labels } from '../../../api/meta.ts';
import { podRequests, rounded } from '../../../api/pod-requests.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import { type Budget, OutOfWork, WORK_PER_MS } from '../../../fit/model/budget.ts';
import type { PodSetRequest, PodShape } from '../../../fit/model/shape.ts';
import { attemptFor, DECISION_WORK, type WayToRun } from '../../flavors/assessment.ts';
import { byPendingOrder, type EquivalenceClass } from '../../queues/pending-queue.ts';
import { roomOf } from '../../queues/pending-reservations.ts';
import { type ClusterQueueInfo, preempts } from '../../queues/queue-info.ts';
import { splitFlavorResource, type Usage } from '../../quota/quota-tree.ts';
import { totalsOf, usageOfChoices } from '../../requests/group-requests.ts';
import { gangOf } from '../../requests/pod-set-fits.ts';
import { podSpecsOf } from '../../requests/pod-set-requests.ts';
import type { State } from '../../state/state.ts';
import type { Searches } from '../searches.ts';
import type { Ranking } from './ranking.ts';
import type { TimeShares } from './time-shares.ts';

/** How long a namespace may delay others before it loses the benefit of the doubt. */
const PATIENCE = 25 * WORK_PER_MS;
/** Looking for a rival stops after this much work, and one is assumed. */
const MAX_WORK = 20 * WORK_PER_MS;
/** One look reads no more than this many Workloads for the first time. */
const MAX_FIRST_READINGS = 1000;
const GLANCE_WORK = 10;
/** What it takes to read a pod template. */
const READING_WORK = WORK_PER_MS / 200;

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

/** `unread` if there are more Workloads to read before it can be known, in which another look will get further. */
export type Rivals = 'none' | 'some' | 'unread';

/** Whether a Workload that is ahead could use the quota or the room that this way to run takes. */
export function rivalsFor(run: WayToRun, contention: Contention): Rivals {
  const { state, queue: own } = run.attempt;
  const { budget } = state;
  const stake = stakeOf(run);
  const limit = budget.spent + MAX_WORK;
  let firstReadings = 0;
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
      if (budget.spent > limit) return firstReadings > 0 ? 'unread' : 'some';
      if (!isAhead(eqClass)) continue;
      const delay = contention.shares.delayOf(queue, eqClass);
      const mayLose = (): boolean =>
        isExclusive ||
        (sharesQuota && mayNeedQuota(stake, queue, eqClass)) ||
        (flavors.length > 0 && mayUseNodes(stake, queue, eqClass));
      const isProtected = delay < DECISION_WORK && contention.searches.isUnfinished(eqClass);
      try {
        if (delay < PATIENCE && !eqClass.wait && !templates.has(eqClass)) {
          if (++firstReadings > MAX_FIRST_READINGS) return 'unread';
          templatesOf(eqClass, budget);
        }
        if (delay < PATIENCE ? mayLose() : isProtected && losesByCount(stake, queue, eqClass, flavors)) return 'some';
      } catch (error) {
        // A Workload that cannot be read is no rival, and is told so on its own turn.
        if (error instanceof OutOfWork) throw error;
      }
    }
  }
  return 'none';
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
    const index = nodes.findIndex((node) => hasLabels(node, flavor?.spec?.nodeLabels));
    budget.count(GLANCE_WORK * (index < 0 ? nodes.length : index + 1));
    return flavor && index >= 0 ? flavor : [];
  });
}

/** Whether the quota may not be enough for the Workload and all of the class, besides those looked at before. */
function mayNeedQuota({ run, left }: Stake, queue: ClusterQueueInfo, eqClass: EquivalenceClass): boolean {
  const { state, now } = run.attempt;
  state.budget.count(4 * GLANCE_WORK);
  const attempt = eqClass.wait?.isHopeless ? undefined : attemptFor(state, queue, eqClass, now);
  if (!attempt || !('info' in attempt)) return false;
  const totals = attempt.podSets.map((podSet) => totalsOf(podSet, queue));
  let isShort = false;
  for (const [flavorResource, amount] of left) {
    const [, resource] = splitFlavorResource(flavorResource);
    const needed = eqClass.members.items.length * totals.reduce((sum, each) => sum + (each.get(resource) ?? 0), 0);
    isShort ||= needed > 0 && needed > amount;
    left.set(flavorResource, amount - needed);
  }
  return isShort;
}

/** Whether a pod of the class could go on one of the nodes. */
function mayUseNodes({ run, nodes }: Stake, queue: ClusterQueueInfo, eqClass: EquivalenceClass): boolean {
  const { occupancy, budget } = run.attempt.state;
  const { ledger, now } = occupancy.engine;
  const { wait } = eqClass;
  // Any room may spare a preemptor a victim, and a preemptor's room is not free yet.
  const isAnyRoom = preempts(queue) || run.assignment.victims !== undefined || ledger.placeholders.size > 0;
  const hasRoom = (node: NodeInfo, requests: Amounts): boolean =>
    isAnyRoom || capacityOf(requests, (resource) => ledger.room.column(resource)?.[node.index]) > 0;
  const isOnEveryFlavor = wait?.refused?.length && !wait.lacksQuota;
  const pods = isOnEveryFlavor ? wait.refused.flatMap(({ shapes }) => shapes) : templatesOf(eqClass, budget);
  budget.count(GLANCE_WORK * pods.length * nodes.length);
  return pods.some(({ spec, requests }) =>
    nodes.some(
      (node) =>
        hasRoom(node, requests) &&
        (isOnEveryFlavor ? now.sites.of(spec).admits(node) : hasLabels(node, spec.nodeSelector)),
    ),
  );
}

type Template = Pick<PodShape, 'spec' | 'requests'>;
const templates = new WeakMap<EquivalenceClass, Template[]>();

/** For a class that the nodes have not been asked about. Its pods will ask for no less than their templates do. */
function templatesOf(eqClass: EquivalenceClass, budget: Budget): Template[] {
  const known = templates.get(eqClass);
  if (known) return known;
  const found: Template[] = [];
  templates.set(eqClass, found);
  for (const spec of podSpecsOf(eqClass.head.workload)) {
    budget.count(READING_WORK);
    found.push({ spec, requests: rounded(podRequests(spec)) });
  }
  return found;
}

function hasLabels({ labels }: NodeInfo, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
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
    const [, resource] = splitFlavorResource(flavorResource);
    const cell = queue.node.cells.get(flavorResource);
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
