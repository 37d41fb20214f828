/** What a way to run would take, and whether a class that waits could want the same. None of this makes a search. */
import type { ResourceFlavor } from '../../../api/kueue/index.ts';
import type { Labels } from '../../../api/meta.ts';
import { podRequests, rounded } from '../../../api/pod-requests.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { NodeInfo } from '../../../fit/ledger/ledger.ts';
import { WORK_PER_MS } from '../../../fit/model/budget.ts';
import type { PodSetRequest, PodShape } from '../../../fit/model/shape.ts';
import { attemptFor, type WayToRun } from '../../flavors/assessment.ts';
import type { EquivalenceClass } from '../../queues/pending-queue.ts';
import { type ClusterQueueInfo, preempts } from '../../queues/queue-info.ts';
import { splitFlavorResource, type Usage } from '../../quota/quota-tree.ts';
import { totalsOf, usageOfChoices } from '../../requests/group-requests.ts';
import { gangOf } from '../../requests/pod-set-fits.ts';
import { podSpecsOf } from '../../requests/pod-set-requests.ts';
import type { AdmissionAttempt } from '../../state/attempt.ts';
import type { State } from '../../state/state.ts';

/** What it takes to compare one thing with another, and to read one resource of a pod template. */
export const GLANCE_WORK = 10;
const READING_WORK = WORK_PER_MS / 250;
/** Of a class's flavors on these nodes, so many are counted. */
const MAX_FLAVORS = 4;
/** A load of 1, give or take rounding. */
const FULL = 1 + 1e-9;

type Template = Pick<PodShape, 'spec' | 'requests'>;
const templates = new WeakMap<EquivalenceClass, Template[]>();

export class Footprint {
  readonly #run: WayToRun;
  readonly #state: State;
  readonly #usage: Usage;
  /** What it takes of each node. */
  readonly #taken = new Map<NodeInfo, Amounts>();
  readonly #nodes: readonly NodeInfo[];
  /** The quota that is left after it, and after every class that `mayNeedQuota` has been asked about. */
  readonly #left: Usage = new Map();

  constructor(run: WayToRun) {
    const { state, queue } = run.attempt;
    this.#run = run;
    this.#state = state;
    this.#usage = usageOfChoices(run.assignment.choices);
    for (const [flavorResource, amount] of this.#usage)
      if (amount > 0) this.#left.set(flavorResource, queue.quotaNode.cell(flavorResource).available - amount);
    for (const { shape, nodes = [] } of run.assignment.nodes?.slots ?? []) {
      for (const [name, pods] of Map.groupBy(nodes, (node) => node)) {
        const node = name === undefined ? undefined : state.occupancy.engine.ledger.node(name);
        const taken: Amounts = (node && this.#taken.get(node)) ?? new Map();
        for (const [resource, amount] of shape.requests)
          taken.set(resource, (taken.get(resource) ?? 0) + amount * pods.length);
        if (node) this.#taken.set(node, taken);
      }
    }
    this.#nodes = [...this.#taken.keys()];
  }

  /** The queue's flavors whose labels some of the nodes have. */
  flavorsOf({ spec }: ClusterQueueInfo): ResourceFlavor[] {
    const { catalog, budget } = this.#state;
    return (spec.resourceGroups ?? [])
      .flatMap((group) => group.flavors)
      .flatMap(({ name }) => {
        const flavor = catalog.flavors.get(name);
        const index = this.#nodes.findIndex((node) => hasLabels(node, flavor?.spec?.nodeLabels));
        budget.count(GLANCE_WORK * (index < 0 ? this.#nodes.length : index + 1));
        return flavor && index >= 0 ? flavor : [];
      });
  }

  /** Reads the templates of a class that has never been judged. Returns whether that had yet to be done. */
  read(eqClass: EquivalenceClass): boolean {
    const isNew = !eqClass.wait && !templates.has(eqClass);
    if (isNew) this.#templatesOf(eqClass);
    return isNew;
  }

  /** Whether the quota may not be enough for the way to run and all of the class, besides those asked about before. */
  mayNeedQuota(queue: ClusterQueueInfo, eqClass: EquivalenceClass): boolean {
    const attempt = eqClass.wait?.isHopeless ? undefined : this.#attemptOf(queue, eqClass);
    if (!attempt) return false;
    const needs = needsOf(attempt);
    let isShort = false;
    for (const [flavorResource, amount] of this.#left) {
      const needed = eqClass.members.items.length * (needs.get(splitFlavorResource(flavorResource)[1]) ?? 0);
      isShort ||= needed > 0 && needed > amount;
      this.#left.set(flavorResource, amount - needed);
    }
    return isShort;
  }

  /** Whether a pod of the class could go on one of the nodes. */
  mayUseNodes(queue: ClusterQueueInfo, eqClass: EquivalenceClass): boolean {
    const { occupancy, budget } = this.#state;
    const { ledger, now } = occupancy.engine;
    const { wait } = eqClass;
    // Any room may spare a preemptor a victim, and a preemptor's room is not free yet.
    const isAnyRoom = preempts(queue) || this.#run.assignment.victims !== undefined || ledger.placeholders.size > 0;
    const shapes = wait?.refused?.length && !wait.lacksQuota ? wait.refused.flatMap((gang) => gang.shapes) : undefined;
    const pods = shapes ?? this.#templatesOf(eqClass);
    budget.count(GLANCE_WORK * pods.length * this.#nodes.length);
    return pods.some(({ spec, requests }) => {
      const capacityOn = this.#capacityFor(requests);
      const admits = (node: NodeInfo): boolean =>
        shapes ? now.sites.of(spec).admits(node) : hasLabels(node, spec.nodeSelector);
      return this.#nodes.some((node) => (isAnyRoom || capacityOn(node.index) > 0) && admits(node));
    });
  }

  /** Whether the quota, or the free resources of a flavor's nodes, add up for the class now and no longer would. */
  deprives(queue: ClusterQueueInfo, eqClass: EquivalenceClass, flavors: readonly ResourceFlavor[]): boolean {
    const attempt = this.#attemptOf(queue, eqClass);
    if (!attempt) return false;
    const needs = needsOf(attempt);
    const isCovered = (flavorResource: string): boolean =>
      (needs.get(splitFlavorResource(flavorResource)[1]) ?? 0) <=
      (queue.quotaNode.cells.get(flavorResource)?.available ?? Infinity);
    // A preemptor counts on all that is free besides its victims, and would only have to evict this Workload too.
    const mayEvict = this.#mayBeVictimOf(attempt);
    const covered = [...this.#left.keys()].filter((flavorResource) => mayEvict || isCovered(flavorResource));
    if (!this.#run.attempt.queue.quotaNode.charged(this.#usage, 1, () => covered.every(isCovered))) return true;
    return flavors.slice(0, MAX_FLAVORS).some((flavor) => {
      const podSets = attempt.podSets.map((resources) => ({ resources, flavors: [flavor] }));
      const gang = gangOf(this.#state, attempt.info.workload, queue.name, podSets);
      return !('conflict' in gang) && (mayEvict ? this.#displaces(gang) : this.#overloads(gang));
    });
  }

  #mayBeVictimOf({ queue, info }: AdmissionAttempt): boolean {
    const { attempt, assignment } = this.#run;
    if (!preempts(queue) || queue.quotaNode.root !== attempt.queue.quotaNode.root) return false;
    return queue === attempt.queue ? attempt.info.priority < info.priority : assignment.level > 0;
  }

  /** Whether one of the nodes could take fewer of the gang's pods, either as it is or once it has been emptied. */
  #displaces(gang: readonly PodSetRequest[]): boolean {
    const { ledger, now } = this.#state.occupancy.engine;
    return gang.some(({ shape }) =>
      [ledger.room, ledger.floor].some((room) => {
        const [site, capacityOn] = [now.sites.of(shape.spec), this.#capacityFor(shape.requests, room)];
        return this.#taken
          .entries()
          .some(([node, taken]) => site.admits(node) && capacityOn(node.index, taken) < capacityOn(node.index));
      }),
    );
  }

  /** A pod set's load is its pods over those that its nodes have resources for. Each must be at most 1, and often their sum. */
  #overloads(gang: readonly PodSetRequest[]): boolean {
    const { occupancy, budget } = this.#state;
    const sets = gang.map(({ shape, count }) => {
      const [site, capacityOn] = [occupancy.engine.now.sites.of(shape.spec), this.#capacityFor(shape.requests)];
      let lost = 0;
      for (const [node, taken] of this.#taken)
        if (site.admits(node)) lost += capacityOn(node.index) - capacityOn(node.index, taken);
      return { count, site, capacityOn, lost, resources: shape.requests.size };
    });
    if (sets.every(({ lost }) => lost === 0)) return false;
    const loads = sets.map(({ count, site, capacityOn, lost, resources }) => {
      budget.count((resources * site.eligible.length) / 4);
      const capacity = site.eligible.reduce((sum, index) => sum + capacityOn(index), 0);
      return { before: count / capacity, after: count / (capacity - lost) };
    });
    const sum = loads.reduce((a, b) => ({ before: a.before + b.before, after: a.after + b.after }));
    return (
      loads.every(({ before }) => before <= FULL) &&
      [...loads, sum].some(({ before, after }) => before <= FULL && after > FULL)
    );
  }

  /** Tells how many such pods a node has the free resources for, once it has given up `taken`. */
  #capacityFor(
    requests: Amounts,
    room = this.#state.occupancy.engine.ledger.room,
  ): (index: number, taken?: Amounts) => number {
    const columns = [...requests]
      .filter(([, amount]) => amount > 0)
      .map(([resource, amount]) => ({ resource, amount, free: room.column(resource) }));
    return (index, taken) => {
      let pods = Infinity;
      for (const { resource, amount, free } of columns)
        pods = Math.min(pods, ((free?.[index] ?? 0) - (taken?.get(resource) ?? 0)) / amount);
      return Math.max(0, Math.floor(pods));
    };
  }

  #attemptOf(queue: ClusterQueueInfo, eqClass: EquivalenceClass): AdmissionAttempt | undefined {
    const attempt = attemptFor(this.#state, queue, eqClass, this.#run.attempt.now);
    this.#state.budget.count(4 * GLANCE_WORK);
    return 'info' in attempt ? attempt : undefined;
  }

  /** For a class that the nodes have not been asked about. Its pods will ask for no less than their templates do. */
  #templatesOf(eqClass: EquivalenceClass): Template[] {
    const known = templates.get(eqClass);
    if (known) return known;
    const found: Template[] = [];
    templates.set(eqClass, found);
    for (const spec of podSpecsOf(eqClass.head.workload)) {
      const requests = rounded(podRequests(spec));
      this.#state.budget.count(READING_WORK * (1 + requests.size));
      found.push({ spec, requests });
    }
    return found;
  }
}

/** The quota that a Workload needs, by resource. */
function needsOf({ podSets, queue }: AdmissionAttempt): Amounts {
  const needs: Amounts = new Map();
  for (const podSet of podSets)
    for (const [resource, amount] of totalsOf(podSet, queue)) needs.set(resource, (needs.get(resource) ?? 0) + amount);
  return needs;
}

function hasLabels({ labels }: NodeInfo, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}
