import type { Admission, Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { hasLostRoom, is, localQueueKey, wantsQuota } from '../../api/workload-state.ts';
import type { Changes } from '../../fit/engine/changes.ts';
import type { Verdict } from '../../fit/model/verdict.ts';
import { Occupancy, type SetReservation } from '../../fit/slots/occupancy.ts';
import { Catalog, type Policy } from '../catalog/catalog.ts';
import { checksFor } from '../catalog/checks.ts';
import { withSeatings } from '../catalog/topology.ts';
import { ConsumptionMeter } from '../queues/consumption.ts';
import type { Group } from '../queues/pending-queue.ts';
import { type Claim, Claims } from '../queues/pending-reservations.ts';
import type { Local, Queue } from '../queues/queue-info.ts';
import { Queues } from '../queues/queues.ts';
import { Waker } from '../queues/waker.ts';
import { type Entry, type Eviction, type Grant, isLeaving, type Wait } from '../queues/workload-info.ts';
import { addUsage, type Usage } from '../quota/quota-tree.ts';
import type { Surroundings } from '../requests/pod-set-fits.ts';
import { Demands } from '../requests/pod-set-requests.ts';
import { awaitsClearance, termsOf } from '../scheduler/fit-recheck.ts';
import { Holds } from '../scheduler/holds.ts';
import { Displacements } from './displacements.ts';
import { leaveLine, stand } from './enqueue.ts';
import { FormerVictims } from './former-victims.ts';
import { type Account, Leftovers } from './leftovers.ts';
import { Overuse } from './overuse.ts';
import { grantFor, isCharged } from './quota-reservation.ts';
import { ResourceQuotas } from './resource-quotas/ledger.ts';

const FEW_NOMINEES = 16;

/** Told what has to be written. It must not call back into the state. */
export interface Observer {
  /** An admission or an eviction was decided, or the Workload's queue changed under it. */
  decided(workload: string): void;
  /** The reason for which the Workload waits has changed. */
  explained(workload: string): void;
  queueChanged(queue: Queue): void;
  localChanged(local: Local): void;
  /** Room was given back on some node, or the nodes changed. */
  roomChanged(): void;
}

/** Everything that decisions are made from, kept current one event at a time. It does no I/O and reads no clock. */
export class State implements Surroundings {
  readonly policy: Policy;
  readonly observer: Observer;
  readonly occupancy = new Occupancy((workload, pod) => this.#podChanged(workload, pod));
  readonly catalog = new Catalog(this.occupancy.engine.namespaces);
  readonly entries = new Map<string, Entry>();
  /** Queues whose next group, or whose quota, has changed since the scheduler last looked. */
  readonly stirred = new Set<Queue>();
  readonly queues = new Queues(this.catalog, (queue) => this.stirred.add(queue));
  readonly waker: Waker;
  readonly demands = new Demands();
  readonly claims = new Claims(this.occupancy.engine.ledger, (claim, nodes) => this.#claimEnded(claim, nodes));
  readonly holds = new Holds(this);
  readonly displacements = new Displacements(this.queues, this.catalog);
  readonly formerVictims = new FormerVictims();
  readonly overuse = new Overuse(this);
  readonly resourceQuotas: ResourceQuotas = new ResourceQuotas(this);
  readonly leftovers = new Leftovers(this, (account, usage, sign) => this.#chargeLeftover(account, usage, sign));
  readonly meter: ConsumptionMeter;
  /** Workloads that are being evicted, and still hold quota. */
  readonly leaving = new Set<Entry>();
  /** Workloads whose checks have passed, and whose room is to be looked at again. */
  readonly uncleared = new Set<Entry>();
  /** Those of them that wait for provisioned nodes. */
  readonly expectant = new Set<Entry>();
  readonly #unready = new Set<Entry>();
  #isReconfigured = false;

  constructor(policy: Policy, observer: Observer) {
    this.policy = policy;
    this.observer = observer;
    this.waker = new Waker(
      this.queues,
      this.occupancy.engine,
      (policy.config.fairSharing ?? policy.config.admissionFairSharing) !== undefined,
    );
    this.meter = new ConsumptionMeter(this);
  }

  /** Call after changing the catalog. The work is done once, when the state is next used. */
  reconfigured(): void {
    this.#isReconfigured = true;
  }

  /** With `blockAdmission`, nothing is admitted while any Workload that holds quota lacks ready pods, and has room for them. */
  get isAwaitingReadiness(): boolean {
    return this.#unready.size > 0;
  }

  setWorkload(workload: Workload): void {
    this.configure();
    const key = keyOf(workload.metadata);
    const isLive = isCharged(this.occupancy, key, workload) || wantsQuota(workload);
    const old = this.entries.get(key);
    if (old && (!isLive || old.uid !== (workload.metadata.uid ?? ''))) this.deleteWorkload(key);
    if (!isLive) {
      const admission = is(workload, 'Finished') && is(workload, 'Admitted') && workload.status?.admission;
      if (admission) this.#keepLeftovers(key, workload, admission);
      return;
    }
    const entry = this.entries.get(key) ?? this.#newEntry(key, workload);
    const grant = grantFor(this, entry, workload);
    if (
      workload.metadata.generation !== entry.workload.metadata.generation ||
      workload.status?.reclaimablePods ||
      entry.workload.status?.reclaimablePods
    )
      entry.asks = undefined;
    entry.workload = workload;
    if (!grant || (is(workload, 'Evicted')?.status === 'True' && !grant.assumed)) entry.eviction = undefined;
    // A node may have failed while the admission was being written.
    if (grant?.isAdmitted && (!entry.grant?.isAdmitted || entry.grant.assumed)) this.occupancy.hosts.suspect(key);
    this.#update(entry, grant);
  }

  deleteWorkload(key: string): void {
    const entry = this.entries.get(key);
    if (!entry) return;
    this.configure();
    this.#hold(entry, undefined);
    leaveLine(this, entry);
    entry.local.waiting.delete(entry);
    this.#counted(entry.local);
    this.queues.prune(entry.local);
    this.occupancy.lessons.forget(key);
    this.displacements.workloadEnded();
    this.formerVictims.forget(entry);
    this.entries.delete(key);
  }

  /** Takes quota and room for a Workload at once. The write follows. */
  assume(
    entry: Entry,
    admission: Admission,
    usage: Usage,
    room: readonly SetReservation[],
    verdict: Verdict | undefined,
    now: number,
  ): void {
    this.meter.enter(entry.local, usage, now);
    this.occupancy.reserve(entry.key, room, now);
    entry.solitary = false;
    this.formerVictims.forget(entry);
    const queue = this.queues.queue(admission.clusterQueue ?? '');
    this.#update(entry, {
      queue,
      admission: withSeatings(admission, this.occupancy.seatingsOf(entry.key)),
      isRevised: false,
      usage,
      reservedAt: now,
      isAdmitted: checksFor(queue.spec, admission).length === 0,
      assumed: { generation: entry.workload.metadata.generation, verdict },
    });
    this.observer.decided(entry.key);
  }

  /** Changes where a Workload's pods go, once its room has been moved. The write follows. */
  revise(entry: Entry, admission: Admission): void {
    const grant = entry.grant as Grant;
    if (admission !== grant.admission) entry.grant = { ...grant, admission, isRevised: true };
    this.observer.decided(entry.key);
  }

  /** Forgets an assumed admission that the API server refused, and keeps the Workload out of line until told. */
  setAside(key: string, why: string | undefined): void {
    const entry = this.entries.get(key);
    if (!entry || (entry.grant && !entry.grant.assumed) || (entry.grant && why === undefined)) return;
    entry.setAside = why;
    this.#update(entry, undefined);
    this.observer.explained(key);
  }

  /** Quota stays held until the Workload shows that it has been released. */
  evict(key: string, eviction: Eviction): void {
    const entry = this.entries.get(key);
    if (!entry?.grant || isLeaving(entry)) return;
    entry.eviction = eviction;
    this.#track(entry);
    this.observer.decided(key);
  }

  /** Notes that a Workload's job is over and its pods are being deleted, so that preemptors count on its quota. */
  expectEnd(key: string): void {
    const entry = this.entries.get(key);
    if (!entry?.grant || entry.isEnding) return;
    entry.isEnding = true;
    this.#track(entry);
  }

  /** Gives a Workload a group of its own. */
  isolate(entry: Entry): Group {
    entry.solitary = true;
    stand(this, entry);
    return entry.group as Group;
  }

  /** Why a Workload without quota waits, if that is known yet. */
  waitOf(key: string): Wait | undefined {
    this.configure();
    const entry = this.entries.get(key);
    if (!entry || entry.grant) return undefined;
    const obstacle = entry.local.obstacle ?? entry.setAside;
    return obstacle ? { reason: 'Inadmissible', message: obstacle } : entry.group?.wait;
  }

  /** Brings the queues in line with the catalog. */
  configure(): void {
    if (!this.#isReconfigured) return;
    this.#isReconfigured = false;
    this.catalog.reindex();
    this.meter.reset();
    this.demands.clear();
    for (const local of this.queues.rebuild()) {
      for (const entry of local.waiting) {
        stand(this, entry);
        this.observer.explained(entry.key);
      }
      this.observer.localChanged(local);
    }
    for (const queue of this.queues.byName.values()) {
      for (const group of queue.line.groups) {
        group.toldAt = -Infinity;
        queue.line.wake(group);
      }
      this.stirred.add(queue);
      this.observer.queueChanged(queue);
    }
  }

  /** Wakes the parked groups that recent events may have helped, and returns what happened to the nodes. */
  refresh(): Changes {
    this.configure();
    const changes = this.occupancy.takeChanges();
    if (changes.reshaped || changes.freed.size > 0) {
      this.observer.roomChanged();
      for (const entry of this.expectant) this.uncleared.add(entry);
      this.expectant.clear();
    }
    const relieved = this.waker.wake(changes);
    for (const queue of relieved) if (queue.line.next) this.stirred.add(queue);
    if (relieved.length > 0 || changes.reshaped || changes.freed.size > 0) this.#wakeNominees(changes, relieved);
    return changes;
  }

  /** While they are few, whatever is released anywhere is worth a look. The rest wait for the periodic one. */
  #wakeNominees({ freed }: Changes, relieved: readonly Queue[]): void {
    const { nominations } = this.claims;
    const roots = new Set(relieved.map(({ node }) => node.root));
    for (const { group, queue, room } of nominations) {
      const isNear = roots.has(queue.node.root) || room.some(({ node }) => freed.has(node));
      if (isNear || nominations.size <= FEW_NOMINEES) group.line.wake(group);
    }
  }

  #podChanged(workload: string, pod: string): void {
    this.leftovers.update(pod);
    const entry = this.entries.get(workload);
    const grant = entry?.grant;
    if (!entry || !grant || grant.assumed) return;
    if (!isCharged(this.occupancy, workload, entry.workload)) {
      this.deleteWorkload(workload);
      this.observer.decided(workload);
      return;
    }
    const change = this.overuse.update(workload, pod, grant.admission);
    if (!change) return;
    this.configure();
    const usage = new Map(grant.usage);
    addUsage(usage, change, 1);
    this.#hold(entry, { ...grant, usage });
    this.#counted(entry.local);
  }

  #claimEnded({ kind, queue }: Claim, nodes: Iterable<string>): void {
    this.waker.quotaFreed(queue);
    this.occupancy.reopened(nodes);
    if (kind === 'nomination') this.waker.victimsChanged(queue);
    if (kind === 'hold') this.holds.searchBy(0);
  }

  #newEntry(key: string, workload: Workload): Entry {
    const entry: Entry = {
      key,
      uid: workload.metadata.uid ?? '',
      workload,
      local: this.queues.local(localQueueKey(workload)),
      priority: 0,
      queuedAt: 0,
      position: -1,
      group: undefined,
      grant: undefined,
      eviction: undefined,
      clearance: undefined,
      setAside: undefined,
      asks: undefined,
      solitary: false,
    };
    this.entries.set(key, entry);
    this.formerVictims.note(entry);
    return entry;
  }

  #update(entry: Entry, grant: Grant | undefined): void {
    const local = this.queues.local(localQueueKey(entry.workload));
    const old = entry.local;
    this.#hold(entry, grant, local);
    if (old !== local || grant) old.waiting.delete(entry);
    if (!grant) local.waiting.add(entry);
    stand(this, entry);
    this.#counted(local);
    if (old === local) return;
    this.#counted(old);
    this.queues.prune(old);
  }

  #hold(entry: Entry, grant: Grant | undefined, local = entry.local): void {
    const old = entry.grant;
    if (old) this.#charge(entry, old, -1);
    if (old?.assumed && !grant) this.meter.refund(entry.local, old.usage, old.reservedAt);
    entry.grant = grant;
    entry.local = local;
    if (grant) this.#charge(entry, grant, 1);
    this.#track(entry);
    if (!old) return;
    if (!grant) {
      entry.isEnding = false;
      this.occupancy.release(entry.key);
      this.overuse.forget(entry.key);
      if (!old.assumed && old.isAdmitted) this.#keepLeftovers(entry.key, entry.workload, old.admission);
    }
    const kept = grant?.queue === old.queue ? grant.usage : undefined;
    for (const [pair, amount] of old.usage) if (amount > (kept?.get(pair) ?? 0)) this.waker.quotaFreed(old.queue);
  }

  #track(entry: Entry): void {
    this.resourceQuotas.track(entry);
    const { grant, workload } = entry;
    if (grant && isLeaving(entry)) this.leaving.add(entry);
    else this.leaving.delete(entry);
    const isDue = awaitsClearance(entry);
    if (!isDue || entry.clearance?.terms !== termsOf(workload)) entry.clearance = undefined;
    if (!entry.clearance) this.expectant.delete(entry);
    if (!isDue) this.uncleared.delete(entry);
    else if (!entry.clearance) this.uncleared.add(entry);
    if (!this.policy.config.waitForPodsReady.blockAdmission) return;
    if (grant && (grant.assumed || !(is(workload, 'PodsReady') || hasLostRoom(workload)))) this.#unready.add(entry);
    else if (this.#unready.delete(entry) && this.#unready.size === 0)
      this.waker.wakeWhere(({ wait }) => wait?.reason === 'Waiting');
  }

  #charge(entry: Entry, grant: Grant, sign: 1 | -1): void {
    grant.queue.node.charge(grant.usage, sign);
    grant.queue.holdings.count(entry, grant, sign);
    entry.local.holdings.count(entry, grant, sign);
    this.stirred.add(grant.queue);
    this.observer.queueChanged(grant.queue);
  }

  #keepLeftovers(key: string, workload: Workload, admission: Admission): void {
    if (!this.occupancy.residentsOf(key).some(() => true)) return;
    const [queue, local] = [
      this.queues.queue(admission.clusterQueue ?? ''),
      this.queues.local(localQueueKey(workload)),
    ];
    this.leftovers.keep(key, { admission, queue, local });
  }

  #chargeLeftover({ queue, local }: Account, usage: Usage, sign: 1 | -1): void {
    queue.node.charge(usage, sign);
    for (const { holdings } of [queue, local]) {
      for (const total of [holdings.reserved, holdings.admitted]) addUsage(total, usage, sign);
    }
    // The queue may have been deleted since.
    if (this.queues.byName.get(queue.name) !== queue) return;
    this.stirred.add(queue);
    if (sign < 0) this.waker.quotaFreed(queue);
    this.observer.queueChanged(queue);
    this.observer.localChanged(local);
  }

  #counted(local: Local): void {
    this.observer.localChanged(local);
    if (local.queue) this.observer.queueChanged(local.queue);
  }
}
