/**
 * A core as plain data. It refers to the objects, which never change, and copies only what no object shows. A core is
 * made from it as a new leader's is, by replaying the objects, and is then told the rest.
 */
import type { Admission } from '../../api/kueue/index.ts';
import type { Observation } from '../../fit/slots/observed-pods.ts';
import { restoreSlots, type SavedSet, saveSlots } from '../../fit/slots/saved-slots.ts';
import type { Policy } from '../catalog/catalog.ts';
import type { PendingReservation } from '../queues/pending-reservations.ts';
import type { Consumption } from '../queues/queue-info.ts';
import type { QuotaReservation, WorkloadInfo } from '../queues/workload-info.ts';
import type { SchedulerMemory } from '../scheduler/memory.ts';
import { configure, followAutoscaler } from '../state/refresh.ts';
import type { ScaleUpsMemory } from '../state/scale-ups.ts';
import type { State } from '../state/state.ts';
import { applyEvent, type CoreEvent } from './events.ts';

export interface Snapshot {
  readonly policy: Policy;
  /** Every object, in the order in which a new leader is given them. */
  readonly events: readonly CoreEvent[];
  /** Of each Workload about which there is more to know than its object shows. */
  readonly workloads: readonly WorkloadMemory[];
  /** Nominations and holds, oldest first. */
  readonly pendingReservations: readonly SavedReservation[];
  /** The pods that have outlived their Workloads, and where each is charged. */
  readonly leftovers: readonly { pod: string; admission: Admission; localQueue: string }[];
  /** By LocalQueue, its recent usage under admission fair sharing. */
  readonly consumption: ReadonlyMap<string, Consumption>;
  readonly formerVictims: ReadonlyMap<string, readonly string[]>;
  readonly endedWorkloads: number;
  readonly scaleUps: ScaleUpsMemory;
  readonly scheduler: SchedulerMemory;
}

const REMEMBERED = [
  'eviction',
  'isEnding',
  'fitRecheck',
  'setAside',
  'isIsolated',
  'holdBackoff',
  'displacement',
  'hasHadPods',
] as const;

interface WorkloadMemory {
  readonly key: string;
  readonly uid: string;
  readonly fields: Pick<WorkloadInfo, (typeof REMEMBERED)[number]>;
  readonly reservation: Omit<QuotaReservation, 'queue'> | undefined;
  readonly slots: readonly SavedSet[];
  readonly observedPods: ReadonlyMap<string, Observation> | undefined;
  readonly lapsesAt: number | undefined;
  readonly retriesAt: number | undefined;
}

type Saved<R> = R extends PendingReservation ? Omit<R, 'eqClass' | 'queue'> & { readonly workload: string } : never;
type SavedReservation = Saved<PendingReservation>;

export function snapshotOf(state: State, scheduler: SchedulerMemory): Snapshot {
  const { policy, workloads, pendingReservations, leftovers, queues, formerVictims, displacements } = state;
  const hasMemory = (info: WorkloadInfo): boolean =>
    info.reservation !== undefined ||
    REMEMBERED.some((field) => info[field]) ||
    state.occupancy.observedPods.has(info.key);
  return {
    policy,
    events: eventsOf(state),
    workloads: [
      ...workloads
        .values()
        .filter(hasMemory)
        .map((info) => memoryOf(state, info)),
    ],
    pendingReservations: Array.from(pendingReservations.all, ({ eqClass, queue: _, ...rest }) => ({
      ...rest,
      workload: eqClass.head.key,
    })),
    leftovers: [
      ...leftovers.accounts.map(([pod, { admission, localQueue }]) => ({ pod, admission, localQueue: localQueue.key })),
    ],
    consumption: new Map(
      queues.localQueues.values().flatMap(({ key, consumption }) => (consumption ? [[key, consumption] as const] : [])),
    ),
    formerVictims: structuredClone(formerVictims.byPreemptor),
    endedWorkloads: displacements.ends,
    scaleUps: state.scaleUps.memory,
    scheduler,
  };
}

/** The state must be new. */
export function* restore(state: State, snapshot: Snapshot): Generator<undefined> {
  const { queues, formerVictims } = state;
  state.scaleUps.sources.autoscaler.memory = snapshot.scaleUps.sources.autoscaler;
  followAutoscaler(state);
  for (const event of snapshot.events) {
    applyEvent(state, event, 0);
    yield;
  }
  state.scaleUps.restore(snapshot.scaleUps);
  configure(state);
  for (const memory of snapshot.workloads) {
    restoreWorkload(state, memory);
    yield;
  }
  for (const saved of snapshot.pendingReservations) restorePendingReservation(state, saved);
  for (const { pod, admission, localQueue } of snapshot.leftovers) {
    state.leftovers.restore(pod, {
      admission,
      queue: queues.queue(admission.clusterQueue ?? ''),
      localQueue: queues.localQueue(localQueue),
    });
  }
  for (const [key, consumption] of snapshot.consumption) queues.localQueue(key).consumption = consumption;
  formerVictims.byPreemptor.clear();
  for (const [uid, victims] of snapshot.formerVictims) formerVictims.byPreemptor.set(uid, [...victims]);
  state.displacements.ends = snapshot.endedWorkloads;
  state.pendingReservations.needsHoldReview = true;
}

function eventsOf({ catalog, otherObjects, resourceQuotas, workloads }: State): CoreEvent[] {
  const { seesNodeClaims, servesProvisioningRequests } = catalog;
  const events: unknown[] = [{ kind: 'autoscaling', seesNodeClaims, servesProvisioningRequests }];
  for (const [kind, objects] of Object.entries(catalog.byKind))
    for (const [key, object] of objects) events.push({ kind, key, object });
  for (const event of otherObjects.values()) events.push(event);
  for (const [key, object] of resourceQuotas.pods) events.push({ kind: 'Pod', key, object });
  for (const { key, workload } of workloads.values()) events.push({ kind: 'Workload', key, object: workload });
  return events as CoreEvent[];
}

function memoryOf({ occupancy, slotLapses, retries }: State, info: WorkloadInfo): WorkloadMemory {
  const { key, uid, eviction, isEnding, fitRecheck, setAside, isIsolated, holdBackoff, displacement, hasHadPods } =
    info;
  const withoutQueue = ({ queue: _, ...rest }: QuotaReservation): WorkloadMemory['reservation'] => rest;
  return {
    key,
    uid,
    fields: { eviction, isEnding, fitRecheck, setAside, isIsolated, holdBackoff, displacement, hasHadPods },
    reservation: info.reservation && withoutQueue(info.reservation),
    slots: saveSlots(occupancy, key),
    observedPods: occupancy.observedPods.of(key),
    lapsesAt: slotLapses.get(key),
    retriesAt: retries.get(key),
  };
}

function restoreWorkload(state: State, memory: WorkloadMemory): void {
  const { key, uid, fields, reservation, slots, observedPods, lapsesAt, retriesAt } = memory;
  const { occupancy, queues, slotLapses, retries } = state;
  const info = state.workloads.get(key);
  if (info?.uid !== uid) return;
  Object.assign(info, fields);
  if (observedPods) occupancy.observedPods.restore(key, observedPods);
  state.restore(info, reservation && { ...reservation, queue: queues.queue(reservation.admission.clusterQueue ?? '') });
  if (reservation) restoreSlots(occupancy, key, slots);
  if (reservation?.isAdmitted) occupancy.hosts.suspect(key);
  if (info.fitRecheck?.awaitsNodes) state.awaitingNodes.add(info);
  slotLapses.delete(key);
  if (lapsesAt !== undefined) slotLapses.set(key, lapsesAt);
  if (retriesAt !== undefined) retries.set(key, retriesAt);
}

function restorePendingReservation(
  { workloads, pendingReservations }: State,
  { workload, ...saved }: SavedReservation,
): void {
  const { eqClass, localQueue } = workloads.get(workload) ?? {};
  if (!eqClass || !localQueue?.queue) return;
  pendingReservations.set({ ...saved, eqClass, queue: localQueue.queue });
}
