import type { Admission, Workload } from '../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import { hasLostRoom, is, localQueueKey, wantsQuota } from '../../api/workload-state.ts';
import type { Budget } from '../../fit/model/budget.ts';
import type { Verdict } from '../../fit/model/verdict.ts';
import { Occupancy, type PodSetSlots } from '../../fit/slots/occupancy.ts';
import { CatalogStore, type Policy } from '../catalog/catalog.ts';
import { checksFor } from '../catalog/checks.ts';
import { ConsumptionMeter } from '../queues/consumption.ts';
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import { type PendingReservation, PendingReservations } from '../queues/pending-reservations.ts';
import type { ClusterQueueInfo, LocalQueueInfo } from '../queues/queue-info.ts';
import { Queues } from '../queues/queues.ts';
import { Timers } from '../queues/timers.ts';
import type { Wait } from '../queues/wait.ts';
import { Waker } from '../queues/waker.ts';
import {
  awaitsFitRecheck,
  checkStatesOf,
  type Eviction,
  isLeaving,
  type QuotaReservation,
  type WorkloadInfo,
} from '../queues/workload-info.ts';
import { addUsage, type Usage } from '../quota/quota-tree.ts';
import type { FitContext } from '../requests/pod-set-fits.ts';
import { RequestsCache } from '../requests/pod-set-requests.ts';
import { withDomainAssignments } from '../requests/topology.ts';
import { Dirty } from './dirty.ts';
import { Displacements } from './displacements.ts';
import { dequeue, enqueue } from './enqueue.ts';
import { FormerVictims } from './former-victims.ts';
import { type Account, Leftovers } from './leftovers.ts';
import { Overuse } from './overuse.ts';
import { isCharged, reservationFor } from './quota-reservation.ts';
import { configure, followEdit } from './refresh.ts';
import { ResourceQuotas } from './resource-quotas/ledger.ts';
import { ScaleUps } from './scale-ups.ts';

/** The key under which a core keeps its state. Only `admission/` and the read model import it. */
export const STATE = Symbol('state');

/** Everything that decisions are made from, kept current one event at a time. It does no I/O and reads no clock. */
export class State implements FitContext {
  readonly policy: Policy;
  /** The nodes, and the pods and slots that take room on them. */
  readonly occupancy = new Occupancy({
    podChanged: (workload, pod) => this.#podChanged(workload, pod),
    unplacedChanged: (workload) => this.scaleUps.slotsChanged(workload),
    slotsUnused: (workload, since) => this.slotLapses.set(workload, since + this.policy.slotLapseMs),
  });
  /** Queues, flavors and other configuration, as the watch gave them. */
  readonly catalog = new CatalogStore(this.occupancy.engine.namespaces);
  readonly workloads = new Map<string, WorkloadInfo>();
  /** Nodes, NodeClaims, storage and ResourceQuotas as they were given. */
  readonly otherObjects = new Map<string, { kind: string; key: string; object: KubeObject }>();
  /** ClusterQueues whose next Workload, or whose quota, has changed since the scheduler last looked. */
  readonly toRank = new Set<ClusterQueueInfo>();
  readonly queues = new Queues(this.catalog, (queue) => this.toRank.add(queue));
  readonly waker: Waker;
  /** What the autoscalers can still add, and who counts on it. */
  readonly scaleUps: ScaleUps;
  readonly requestsCache = new RequestsCache();
  readonly pendingReservations = new PendingReservations(this.occupancy.engine.ledger, (pendingReservation, nodes) =>
    this.#pendingReservationEnded(pendingReservation, nodes),
  );
  /** Who has preempted whom, so that preemptions do not go in circles. */
  readonly displacements = new Displacements(this.queues, this.catalog);
  readonly formerVictims = new FormerVictims();
  /** What pods take beyond their Workload's admission. */
  readonly overuse = new Overuse(this);
  readonly resourceQuotas: ResourceQuotas = new ResourceQuotas(this);
  /** Pods that run on, and stay charged, after their Workload has given up its quota. */
  readonly leftovers = new Leftovers(this, (account, usage, sign) => this.#chargeLeftover(account, usage, sign));
  /** The LocalQueues' recent usage, for admission fair sharing. */
  readonly meter: ConsumptionMeter;
  /** Workloads that are being evicted or are about to finish, and still hold quota. */
  readonly leaving = new Set<WorkloadInfo>();
  /** Workloads whose checks have passed, and whose room is to be looked at again. */
  readonly toRecheck = new Set<WorkloadInfo>();
  /** Those of them that wait for provisioned nodes. */
  readonly awaitingNodes = new Set<WorkloadInfo>();
  /** By Workload, when its unused slots may next lapse, and when it is queued again after it was set aside. */
  readonly slotLapses = new Timers<string>();
  readonly retries = new Timers<string>();
  /** Throws that cost a running Workload nothing, and have yet to be reported. */
  readonly failures: { readonly workload: string; readonly error: unknown }[] = [];
  dirty = new Dirty();
  readonly #unready = new Set<WorkloadInfo>();

  constructor(policy: Policy) {
    this.policy = policy;
    this.waker = new Waker(this);
    this.scaleUps = new ScaleUps(this);
    this.meter = new ConsumptionMeter(policy.config.admissionFairSharing, this.queues, (localQueue) =>
      this.localQueueChanged(localQueue),
    );
  }

  /** What the present decision draws on. Outside one it has no limit. */
  get budget(): Budget {
    return this.occupancy.engine.ledger.budget;
  }

  /** Answers a question on this budget. If that runs out, it throws OutOfWork and leaves the state as it was. */
  within<T>(budget: Budget, ask: () => T): T {
    return this.occupancy.engine.ledger.within(budget, ask);
  }

  clusterQueueChanged(queue: ClusterQueueInfo): void {
    queue.version++;
    this.dirty.clusterQueues.add(queue.name);
  }

  localQueueChanged(localQueue: LocalQueueInfo): void {
    localQueue.version++;
    this.dirty.localQueues.add(localQueue.key);
  }

  /** With `blockAdmission`, nothing is admitted while a Workload holds quota and lacks ready pods, unless it has lost its room. */
  get isAwaitingReadiness(): boolean {
    return this.#unready.size > 0;
  }

  /** Queues a Workload that wants quota, charges one that holds some, and forgets any other. */
  setWorkload(workload: Workload): void {
    configure(this);
    const key = keyOf(workload.metadata);
    const isLive = isCharged(this.occupancy, key, workload) || wantsQuota(workload);
    const old = this.workloads.get(key);
    if (old && (!isLive || old.uid !== (workload.metadata.uid ?? ''))) this.deleteWorkload(key);
    if (!isLive) {
      const admission = is(workload, 'Finished') && is(workload, 'Admitted') && workload.status?.admission;
      if (admission) this.#keepLeftovers(key, workload, admission);
      return;
    }
    const info = this.workloads.get(key) ?? this.#newInfo(key, workload);
    const reservation = reservationFor(this, info, workload);
    followEdit(this, info, workload);
    info.workload = workload;
    if (!reservation || (is(workload, 'Evicted')?.status === 'True' && !reservation.assumed)) info.eviction = undefined;
    // A node may have failed while the admission was being written.
    if (reservation?.isAdmitted && (!info.reservation?.isAdmitted || info.reservation.assumed))
      this.occupancy.hosts.suspect(key);
    this.#reserveOrQueue(info, reservation);
  }

  deleteWorkload(key: string): void {
    const info = this.workloads.get(key);
    if (!info) return;
    configure(this);
    this.#setReservation(info, undefined);
    dequeue(this, info);
    info.localQueue.waiting.delete(info);
    this.#countsChanged(info.localQueue);
    this.queues.prune(info.localQueue);
    this.occupancy.observedPods.forget(key);
    this.displacements.workloadEnded();
    this.formerVictims.forget(info);
    this.retries.delete(key);
    this.workloads.delete(key);
  }

  /** Takes quota and room for a Workload at once. The write follows. */
  assume(
    info: WorkloadInfo,
    admission: Admission,
    usage: Usage,
    room: readonly PodSetSlots[],
    verdict: Verdict | undefined,
    now: number,
  ): void {
    this.meter.enter(info.localQueue, usage, now);
    this.occupancy.reserve(info.key, room, now);
    info.isIsolated = false;
    this.formerVictims.forget(info);
    const queue = this.queues.queue(admission.clusterQueue ?? '');
    this.#reserveOrQueue(info, {
      queue,
      admission: withDomainAssignments(admission, this.occupancy.domainAssignmentsOf(info.key)),
      isRevised: false,
      usage,
      reservedAt: now,
      isAdmitted: checksFor(queue.spec, admission).length === 0,
      assumed: { generation: info.workload.metadata.generation, verdict },
    });
    this.dirty.decided.add(info.key);
  }

  /** Gives a Workload the quota that it holds in another core. */
  restore(info: WorkloadInfo, reservation: QuotaReservation | undefined): void {
    this.#reserveOrQueue(info, reservation);
  }

  /** Changes where a Workload's pods go, once its room has been moved. The write follows. */
  revise(info: WorkloadInfo, admission: Admission): void {
    const reservation = info.reservation as QuotaReservation;
    if (admission !== reservation.admission) info.reservation = { ...reservation, admission, isRevised: true };
    this.dirty.decided.add(info.key);
  }

  /** Keeps a Workload out of its queue until that time, and forgets an admission that was only assumed. */
  setAside(key: string, why: string, until: number): void {
    const info = this.workloads.get(key);
    if (!info || (info.reservation && !info.reservation.assumed)) return;
    info.setAside = why;
    this.retries.set(key, until);
    this.#reserveOrQueue(info, undefined);
    this.dirty.explained.add(key);
  }

  /** Ends the time for which a Workload was set aside. */
  retry(key: string): void {
    const info = this.workloads.get(key);
    if (!info) return;
    info.setAside = undefined;
    enqueue(this, info);
    this.dirty.explained.add(key);
  }

  /** Quota stays held until the Workload shows that it has been released. */
  evict(key: string, eviction: Eviction): void {
    const info = this.workloads.get(key);
    if (!info?.reservation || isLeaving(info)) return;
    info.eviction = eviction;
    this.#updateIndexes(info);
    this.dirty.decided.add(key);
  }

  /** Notes that a Workload's job is over and its pods are being deleted, so that preemptors count on its quota. */
  expectEnd(key: string): void {
    const info = this.workloads.get(key);
    if (!info?.reservation || info.isEnding) return;
    info.isEnding = true;
    this.#updateIndexes(info);
  }

  /** Gives a Workload an equivalence class of its own. */
  isolate(info: WorkloadInfo): EquivalenceClass {
    info.isIsolated = true;
    enqueue(this, info);
    return info.eqClass as EquivalenceClass;
  }

  /** Why a Workload without quota waits, if that is known yet. */
  waitOf(key: string): Wait | undefined {
    configure(this);
    const info = this.workloads.get(key);
    if (!info || info.reservation) return undefined;
    const obstacle = info.localQueue.obstacle ?? info.setAside;
    return obstacle ? { reason: 'Inadmissible', message: obstacle } : info.eqClass?.wait;
  }

  #podChanged(workload: string, pod: string): void {
    this.leftovers.update(pod);
    const info = this.workloads.get(workload);
    const reservation = info?.reservation;
    if (!info || !reservation || reservation.assumed) return;
    if (!isCharged(this.occupancy, workload, info.workload)) {
      this.deleteWorkload(workload);
      this.dirty.decided.add(workload);
      return;
    }
    const change = this.overuse.update(workload, pod, reservation.admission);
    if (!change) return;
    configure(this);
    const usage = new Map(reservation.usage);
    addUsage(usage, change, 1);
    this.#setReservation(info, { ...reservation, usage });
    this.#countsChanged(info.localQueue);
  }

  #pendingReservationEnded(ended: PendingReservation, nodes: Iterable<string>): void {
    const { kind, eqClass, queue, room, awaited } = ended;
    const holder = kind === 'hold' && eqClass.members.first;
    if (holder) this.dirty.explained.add(holder.key);
    this.waker.quotaFreed(queue);
    this.occupancy.reopened(nodes);
    this.occupancy.changes.liftedRules(room);
    if (kind === 'nomination') this.waker.victimsChanged(queue);
    if (awaited?.length) this.waker.headroomChanged();
    else if (this.scaleUps.sources.all.length > 0) this.scaleUps.keptRoom.ended();
  }

  #newInfo(key: string, workload: Workload): WorkloadInfo {
    const info: WorkloadInfo = {
      key,
      uid: workload.metadata.uid ?? '',
      workload,
      localQueue: this.queues.localQueue(localQueueKey(workload)),
      priority: 0,
      queuedAt: 0,
      position: -1,
      eqClass: undefined,
      reservation: undefined,
      eviction: undefined,
      fitRecheck: undefined,
      setAside: undefined,
      sharedRequests: undefined,
      isIsolated: false,
    };
    this.workloads.set(key, info);
    this.formerVictims.note(info);
    return info;
  }

  /** With a reservation the Workload leaves its queue, and without one it joins it if it may. */
  #reserveOrQueue(info: WorkloadInfo, reservation: QuotaReservation | undefined): void {
    const localQueue = this.queues.localQueue(localQueueKey(info.workload));
    const old = info.localQueue;
    this.#setReservation(info, reservation, localQueue);
    if (old !== localQueue || reservation) old.waiting.delete(info);
    if (!reservation) localQueue.waiting.add(info);
    enqueue(this, info);
    this.#countsChanged(localQueue);
    if (old === localQueue) return;
    this.#countsChanged(old);
    this.queues.prune(old);
  }

  /** Charges the new reservation in place of the old, and tells the waker if that frees quota. */
  #setReservation(info: WorkloadInfo, reservation: QuotaReservation | undefined, localQueue = info.localQueue): void {
    const old = info.reservation;
    if (old) this.#charge(info, old, -1);
    if (old?.assumed && !reservation) this.meter.refund(info.localQueue, old.usage, old.reservedAt);
    info.reservation = reservation;
    info.localQueue = localQueue;
    if (reservation) this.#charge(info, reservation, 1);
    this.#updateIndexes(info);
    if (!old) return;
    if (!reservation) {
      info.isEnding = false;
      this.occupancy.release(info.key);
      this.slotLapses.delete(info.key);
      this.overuse.forget(info.key);
      if (!old.assumed && old.isAdmitted) this.#keepLeftovers(info.key, info.workload, old.admission);
    }
    const kept = reservation?.queue === old.queue ? reservation.usage : undefined;
    for (const [flavorResource, amount] of old.usage)
      if (amount > (kept?.get(flavorResource) ?? 0)) this.waker.quotaFreed(old.queue);
  }

  /** Keeps the Workload in those of the sets `leaving`, `toRecheck`, `awaitingNodes` and `#unready` that apply to it. */
  #updateIndexes(info: WorkloadInfo): void {
    this.resourceQuotas.track(info);
    this.scaleUps.changed(info.key);
    const { reservation, workload } = info;
    if (reservation && isLeaving(info)) this.leaving.add(info);
    else this.leaving.delete(info);
    const isDue = awaitsFitRecheck(info);
    if (!isDue || info.fitRecheck?.terms !== checkStatesOf(workload)) info.fitRecheck = undefined;
    if (!info.fitRecheck) this.awaitingNodes.delete(info);
    if (!isDue) this.toRecheck.delete(info);
    else if (!info.fitRecheck) this.toRecheck.add(info);
    if (!this.policy.config.waitForPodsReady.blockAdmission) return;
    if (reservation && (reservation.assumed || !(is(workload, 'PodsReady') || hasLostRoom(workload))))
      this.#unready.add(info);
    else if (this.#unready.delete(info) && this.#unready.size === 0) this.waker.podsReady();
  }

  #charge(info: WorkloadInfo, reservation: QuotaReservation, sign: 1 | -1): void {
    reservation.queue.quotaNode.charge(reservation.usage, sign);
    reservation.queue.usage.count(info, reservation, sign);
    info.localQueue.usage.count(info, reservation, sign);
    this.toRank.add(reservation.queue);
    this.clusterQueueChanged(reservation.queue);
  }

  #keepLeftovers(key: string, workload: Workload, admission: Admission): void {
    if (!this.occupancy.podsOf(key).some(() => true)) return;
    const [queue, localQueue] = [
      this.queues.queue(admission.clusterQueue ?? ''),
      this.queues.localQueue(localQueueKey(workload)),
    ];
    this.leftovers.keep(key, { admission, queue, localQueue });
  }

  #chargeLeftover({ queue, localQueue }: Account, usage: Usage, sign: 1 | -1): void {
    queue.quotaNode.charge(usage, sign);
    for (const { reserved, admitted } of [queue.usage, localQueue.usage]) {
      for (const total of [reserved, admitted]) addUsage(total, usage, sign);
    }
    // The queue may have been deleted since.
    if (this.queues.byName.get(queue.name) !== queue) return;
    this.toRank.add(queue);
    if (sign < 0) this.waker.quotaFreed(queue);
    this.clusterQueueChanged(queue);
    this.localQueueChanged(localQueue);
  }

  #countsChanged(localQueue: LocalQueueInfo): void {
    this.localQueueChanged(localQueue);
    if (localQueue.queue) this.clusterQueueChanged(localQueue.queue);
  }
}
