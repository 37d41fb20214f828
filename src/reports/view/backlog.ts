/** Sums over a ClusterQueue's waiting Workloads that take too long to do in one go when each has a shape of its own. */
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { addUsage } from '../../admission/quota/quota-tree.ts';
import { totalsOf } from '../../admission/requests/group-requests.ts';
import { type PodSetResources, RequestsCache, type SharedRequests } from '../../admission/requests/pod-set-requests.ts';
import type { State } from '../../admission/state/state.ts';
import type { Workload } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Predicate } from '../../fit/model/verdict.ts';
import { PENDING_IN_METRICS, phaseOf } from './phases.ts';

/** Work that yields after each Workload or shape. The core may change at any yield. */
export type Steps<T> = Generator<undefined, T>;

export interface NodeRefusals {
  readonly predicate: Predicate;
  readonly verdict: 'NotNow' | 'Never';
  /** Each counts once, however many of its flavors were refused in this way. */
  workloads: number;
}

/** What Workloads ask for that the scheduler has never queued. Putting that in its own cache would change its classes. */
interface Unqueued {
  readonly shapes: RequestsCache;
  readonly byWorkload: WeakMap<Workload, SharedRequests>;
}

const unqueuedIn = new WeakMap<State, Unqueued>();

/** Every resource that the queue covers is there, if only with 0. */
export function* requestsIn(state: State, clusterQueue: string): Steps<Amounts> {
  const queue = state.queues.byName.get(clusterQueue);
  const covered = queue?.spec.resourceGroups?.flatMap(({ coveredResources }) => coveredResources) ?? [];
  const total: Amounts = new Map(covered.map((resource) => [resource, 0]));
  const known = new Map<SharedRequests, Amounts>();
  for (const { waiting } of [...(queue?.localQueues ?? [])]) {
    for (const info of [...waiting]) {
      if (PENDING_IN_METRICS.includes(phaseOf(state, info))) addUsage(total, requestsOf(state, info, known));
      yield;
    }
  }
  return total;
}

function requestsOf(
  state: State,
  { workload, sharedRequests }: WorkloadInfo,
  known: Map<SharedRequests, Amounts>,
): Amounts {
  try {
    const shared = sharedRequests ?? unqueuedRequestsOf(state, workload);
    let amounts = known.get(shared);
    if (!amounts) {
      // The cache keeps its answer in the object that it is given, so the scheduler's is copied.
      const podSets = podSetsOf(state, sharedRequests ? { ...sharedRequests } : shared, workload);
      amounts = podSets.reduce<Amounts>((sum, podSet) => addUsage(sum, totalsOf(podSet)), new Map());
      known.set(shared, amounts);
    }
    return amounts;
  } catch {
    // The scheduler logs a Workload that cannot be judged. It must not cost the whole sum.
    return new Map();
  }
}

function podSetsOf(state: State, shared: SharedRequests, workload: Workload): readonly PodSetResources[] {
  const requests = state.requestsCache.of(shared, workload, state.catalog, state.policy);
  return requests.kind === 'valid' ? requests.podSets : [];
}

function unqueuedRequestsOf(state: State, workload: Workload): SharedRequests {
  const unqueued = unqueuedIn.get(state) ?? { shapes: new RequestsCache(), byWorkload: new WeakMap() };
  unqueuedIn.set(state, unqueued);
  const shared = unqueued.byWorkload.get(workload) ?? unqueued.shapes.sharedBy(workload);
  unqueued.byWorkload.set(workload, shared);
  return shared;
}

export function* nodeRefusalsIn({ queues }: State, clusterQueue: string): Steps<NodeRefusals[]> {
  const found = new Map<string, NodeRefusals>();
  for (const { wait, members } of [...(queues.byName.get(clusterQueue)?.pendingQueue.classes ?? [])]) {
    const named = new Set<NodeRefusals>();
    for (const { verdict } of wait?.refused ?? []) {
      for (const { predicate } of verdict.refusal.tallies) {
        const key = `${predicate} ${verdict.kind}`;
        const refusals = found.get(key) ?? { predicate, verdict: verdict.kind, workloads: 0 };
        found.set(key, refusals);
        named.add(refusals);
      }
    }
    for (const refusals of named) refusals.workloads += members.items.length;
    yield;
  }
  return [...found.values()];
}
