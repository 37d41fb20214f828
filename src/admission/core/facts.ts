/** What the core knows of one Workload or pod, to read. */
import type { Pod } from '../../api/core.ts';
import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import type { NodeHold } from '../../api/outlook.ts';
import { type Loss, lossOf } from '../../fit/slots/loss.ts';
import type { PendingReservation } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo } from '../queues/queue-info.ts';
import type { Wait } from '../queues/wait.ts';
import { type Eviction, type FitRecheck, isLeaving, type QuotaReservation } from '../queues/workload-info.ts';
import type { ScaleUpRefusal } from '../state/scale-ups.ts';
import type { State } from '../state/state.ts';

/** A queue that something names. It need not exist. */
export interface QueueRef<T> {
  readonly name: string;
  readonly object: T | undefined;
}

export interface WorkloadFacts {
  /** The queues that it is sent to. Absent if it neither waits for quota nor holds any. */
  readonly queues?:
    | { readonly localQueue: QueueRef<LocalQueue>; readonly clusterQueue: QueueRef<ClusterQueue> }
    | undefined;
  /** The quota that it holds. If that is `assumed`, the admission has yet to be written. */
  readonly reservation?:
    | (Pick<QuotaReservation, 'admission' | 'assumed' | 'isRevised'> & {
        readonly clusterQueue: QueueRef<ClusterQueue>;
      })
    | undefined;
  /** An eviction that has been decided, and has yet to be written. */
  readonly eviction?: Eviction | undefined;
  /** What the nodes said once its admission checks had passed. */
  readonly fitRecheck?: FitRecheck | undefined;
  /** Why it waits, once it has had a turn. */
  readonly wait?: Wait | undefined;
  /** The nodes that are kept for it as they drain. */
  readonly heldNodes?: NodeHold | undefined;
  /** Whether the scheduler considers it: it is eligible, and its queues are active. */
  readonly isQueued?: boolean;
  /** Whether it holds quota, but is being evicted or is about to finish. */
  readonly isLeaving?: boolean;
  readonly pods?: WorkloadPods | undefined;
}

/** A Workload's pods, whatever its job says of them. Each answer is worked out when it is asked for. */
export interface WorkloadPods {
  /** Those that have not ended. */
  all(): IteratorObject<Pod>;
  /** The names of those that run on, and stay charged, although the Workload has given up its quota. */
  leftovers(): string[];
  /** Whether a slot that a pod is to be steered to has no node. It is cheap, unlike `loss`. */
  lackNodes(): boolean;
  /** Room that they were promised and no longer have. */
  loss(): Loss | undefined;
  /** Whether some of them wait for an autoscaler's nodes, and why those will not come, if they will not. */
  awaitNodes(): boolean;
  scaleUpRefusal(): ScaleUpRefusal | undefined;
  /** Whether those of this pod set are sent to their slots. Undefined if it has none. */
  areSteered(podSet: string): boolean | undefined;
}

export function factsOf(state: State, key: string): WorkloadFacts & { readonly pods: WorkloadPods } {
  const wait = state.waitOf(key);
  const info = state.workloads.get(key);
  const { reservation } = info ?? {};
  return {
    queues: info && {
      localQueue: { name: info.workload.spec.queueName ?? '', object: info.localQueue.object },
      clusterQueue: refTo(info.localQueue.queue),
    },
    reservation: reservation && {
      clusterQueue: refTo(reservation.queue),
      admission: reservation.admission,
      assumed: reservation.assumed,
      isRevised: reservation.isRevised,
    },
    eviction: info?.eviction,
    fitRecheck: info?.fitRecheck,
    wait,
    heldNodes: heldNodesOf(info?.eqClass && state.pendingReservations.of(info.eqClass)),
    isQueued: info?.eqClass !== undefined,
    isLeaving: info?.reservation !== undefined && isLeaving(info),
    pods: podsOf(state, key),
  };
}

function heldNodesOf(pending: PendingReservation | undefined): NodeHold | undefined {
  if (pending?.kind !== 'hold') return undefined;
  const nodes = [...new Set(pending.room.map(({ node }) => node))];
  return { nodes, nodeCount: nodes.length, until: pending.expiresAt };
}

function refTo(queue: ClusterQueueInfo | undefined): QueueRef<ClusterQueue> {
  return { name: queue?.name ?? '', object: queue?.object };
}

function podsOf({ occupancy, leftovers, scaleUps }: State, key: string): WorkloadPods {
  return {
    all: () => occupancy.podsOf(key).map(({ pod }) => pod),
    leftovers: () => leftovers.podsOf(key),
    lackNodes: () => occupancy.lacksNodes(key),
    loss: () => lossOf(occupancy, key),
    awaitNodes: () => occupancy.setsOf(key).some(({ steered, all }) => !steered && all.unplaced.size > 0),
    scaleUpRefusal: () => scaleUps.refusalOf(key),
    areSteered: (podSet) => occupancy.setsOf(key).find(({ name }) => name === podSet)?.steered,
  };
}
