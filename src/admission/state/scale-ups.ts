/**
 * Follows the gangs that have started and wait for new nodes. Their pods that have no node are what is booked of the
 * headroom, so a new leader finds the same bookings. A gang whose nodes are refused is told so, and is then requeued by
 * lifecycle/steps/room.ts.
 */
import type { ScaleUpAnswer } from '../../api/autoscaler-events.ts';
import type { Node, Pod } from '../../api/core.ts';
import { noNodeComing } from '../../api/phrases.ts';
import { probeFor } from '../../fit/filters/probe.ts';
import { Budget, WORK_PER_MS } from '../../fit/model/budget.ts';
import type { Gang, SlotSet } from '../../fit/slots/slot-set.ts';
import { fitPolicy } from '../catalog/flavor-policy.ts';
import { Bookings } from '../headroom/bookings.ts';
import { CurrentBookings } from '../headroom/current-bookings.ts';
import { PodAnswers, type PodAnswersMemory } from '../headroom/pod-answers.ts';
import { Prospects } from '../headroom/prospects.ts';
import { shortfallsOf } from '../headroom/shortfall.ts';
import { createdAt } from '../headroom/siblings.ts';
import type { Demand, Offer } from '../headroom/source.ts';
import { type Answer, Sources, type SourcesMemory } from '../headroom/sources.ts';
import { type Avoidance, type StockOut, StockOuts, type StockOutsMemory } from '../headroom/stock-outs.ts';
import { isLeaving, type WorkloadInfo, waitingSince } from '../queues/workload-info.ts';
import { countsOnHeadroom, type PodSetFit, withShortfall } from '../requests/pod-set-fits.ts';
import { KeptRoom } from './kept-room.ts';
import type { State } from './state.ts';

/** One call of `refresh` does this much of each of its three kinds of work. */
const PART_WORK = 4 * WORK_PER_MS;
/** With more gangs times sources than this, bookings are not counted again for the sake of one decision. */
const MAX_RECOUNTED = 5000;

const MAX_CLOCK_SKEW_MS = 60_000;

/** For a preemptor: the gangs that it may evict, and those of them that it does. */
export interface Lifted {
  readonly among: readonly WorkloadInfo[];
  readonly victims: readonly WorkloadInfo[];
}

/** Why a pod that is pending will get no new node. */
export interface ScaleUpRefusal {
  readonly pod: Pod;
  readonly message: string;
}

export interface ScaleUpsMemory {
  readonly sources: SourcesMemory;
  readonly stockOuts: StockOutsMemory;
  readonly answers: PodAnswersMemory;
  readonly starting: readonly string[];
}

interface Awaiting {
  readonly gang: Gang;
  /** For each pod set, the pods that have no node. */
  readonly demands: readonly Demand[];
  readonly refusal: ScaleUpRefusal | undefined;
  /** The sources that are to blame for it. */
  readonly stockOuts: readonly StockOut[];
}

export class ScaleUps {
  readonly sources: Sources;
  readonly stockOuts: StockOuts;
  readonly keptRoom: KeptRoom;
  /** The stock-outs that have begun, and have yet to be reported. */
  readonly begun: { readonly workload: string; readonly stockOuts: readonly Avoidance[] }[] = [];
  readonly #state: State;
  readonly #awaiting = new Map<string, Awaiting>();
  /** The Workloads that have changed themselves, and those for which only the sources have. */
  readonly #toReview = new Set<string>();
  readonly #toReviewLater = new Set<string>();
  readonly #answers: PodAnswers;
  readonly #current: CurrentBookings;
  /** The last count that left some gangs out, until anything changes. */
  #without: { readonly keys: string; readonly bookings: Bookings } | undefined;

  constructor(state: State) {
    const { catalog, policy, occupancy } = state;
    this.#state = state;
    this.#answers = new PodAnswers(occupancy);
    this.sources = new Sources({
      catalog,
      policy,
      ledger: occupancy.engine.ledger,
      nodeNamed: (name) => this.#node(name),
    });
    this.stockOuts = new StockOuts(policy.stockOutBackoffMs);
    this.keptRoom = new KeptRoom(state);
    this.#current = new CurrentBookings(this.sources, () => this.booked());
  }

  get memory(): ScaleUpsMemory {
    return {
      sources: this.sources.memory,
      stockOuts: this.stockOuts.memory,
      answers: structuredClone(this.#answers.byWorkload),
      starting: this.keptRoom.starting,
    };
  }

  restore({ sources, stockOuts, answers, starting }: ScaleUpsMemory): void {
    this.sources.restore(sources);
    this.stockOuts.restore(stockOuts);
    this.#answers.byWorkload = structuredClone(answers);
    for (const key of [...stockOuts.suspected.keys(), ...starting]) this.#toReview.add(key);
  }

  /** Whether some gang's booking is missing. Nothing may be admitted meanwhile. */
  get isBusy(): boolean {
    return this.#toReview.size > 0;
  }

  /** Whether `refresh` has more to do, even if nothing happens. */
  get hasWork(): boolean {
    return this.isBusy || this.#toReviewLater.size > 0 || this.#current.hasWork;
  }

  awaitsNodes(workload: string): boolean {
    return this.#awaiting.has(workload);
  }

  /** The pods that are booked: those of one Workload, or of all, the oldest gang first. */
  booked(workload?: string): Demand[] {
    if (workload !== undefined) return [...bookedBy(this.#awaiting.get(workload))];
    return [...this.#awaiting.values()].sort((a, b) => a.gang.since - b.gang.since).flatMap(bookedBy);
  }

  refusalOf(workload: string): ScaleUpRefusal | undefined {
    return this.#awaiting.get(workload)?.refusal;
  }

  /** Call when a Workload has got, or no longer has, slots without a node. */
  slotsChanged(workload: string): void {
    if (this.sources.all.length > 0 || this.#awaiting.has(workload)) this.#toReview.add(workload);
  }

  /** Call when a Workload, or one of its pods, has changed. */
  changed(workload: string, pod?: string): void {
    if (pod !== undefined) this.#answers.podChanged(workload, pod);
    if (this.#awaiting.has(workload) || this.keptRoom.isStarting(workload)) this.#toReview.add(workload);
  }

  answered(answer: ScaleUpAnswer, now: number): void {
    // An Event from the future would outrank every later one.
    if (answer.at > now + MAX_CLOCK_SKEW_MS) return;
    if (answer.kind === 'outOfStock') this.sources.noteOutOfStock(answer);
    const workload = answer.kind === 'outOfStock' ? undefined : this.#answers.note(answer);
    if (workload !== undefined) this.changed(workload);
  }

  /** Takes up some of what has changed. Slots must have been given the nodes that there are. */
  refresh(now: number): void {
    const { waker, occupancy } = this.#state;
    if (this.sources.refresh()) {
      this.#current.outdated();
      this.#without = undefined;
      for (const key of this.#awaiting.keys()) this.#toReviewLater.add(key);
      for (const { workload } of occupancy.slots.incomplete)
        if (!this.#awaiting.has(workload)) this.#toReview.add(workload);
    }
    if (!this.hasWork) return;
    for (const keys of [this.#toReview, this.#toReviewLater]) {
      this.#inPart((mayGoOn) => {
        for (const key of keys) {
          if (!mayGoOn()) return;
          this.#review(key, now);
          keys.delete(key);
        }
      });
    }
    if (this.#inPart((mayGoOn) => this.#current.work(mayGoOn))) waker.headroomChanged();
  }

  /** The gang, with the part of each pod set that new nodes cannot take. */
  withShortfalls(info: WorkloadInfo, gang: readonly PodSetFit[], now: number, lifted?: Lifted): readonly PodSetFit[] {
    const sets = gang.filter(countsOnHeadroom);
    const isBooked = sets.length > 0 && this.#awaiting.has(info.key);
    if (sets.length === 0 || (isBooked && !this.#mayRecount)) return gang;
    const { pendingReservations, occupancy } = this.#state;
    const { sources, stockOuts } = this;
    const { among = isBooked ? [info] : [], victims = among } = lifted ?? {};
    const bookings = new Bookings(sources, among.length > 0 ? this.#bookingsWithout(among) : this.#current.bookings);
    const staying = among.filter((other) => !victims.includes(other)).flatMap(({ key }) => this.booked(key));
    for (const demand of [...staying, ...pendingReservations.awaited]) bookings.add(demand);
    // A long shot would cost a gang the nodes that it holds.
    const holds = info.eqClass && pendingReservations.of(info.eqClass)?.kind === 'hold';
    const terms = {
      workload: info.key,
      waitingSince: holds ? Infinity : waitingSince(info, now),
      countsComing: isBooked || lifted !== undefined,
    };
    const kept = this.keptRoom.against(info.key, now);
    const shortfalls = shortfallsOf(
      { engine: occupancy.engine, sources, bookings, stockOuts, kept, now, ...terms },
      sets,
    );
    // Pods that are not steered would go to the emptiest nodes, which are the very ones that are kept for others.
    const isContested =
      shortfalls.some(Boolean) ||
      kept.length + pendingReservations.holds.size + pendingReservations.nominations.size > 0;
    if (shortfalls.some((shortfall) => shortfall?.isKeptOff)) this.keptRoom.isInTheWay = true;
    return gang.map((set) =>
      sets.includes(set) ? withShortfall(set, shortfalls[sets.indexOf(set)], isContested) : set,
    );
  }

  /** Tests whether a Workload has booked a source that these pods could use. Undefined if none has, or too many have. */
  rivalsOf(gang: readonly PodSetFit[]): ((other: WorkloadInfo) => boolean) | undefined {
    if (this.#awaiting.size === 0 || !this.#mayRecount) return undefined;
    const offersTo = (demand: Demand): Answer<Offer>[] => this.sources.offersTo(demand);
    const usable = new Set(
      gang
        .filter(countsOnHeadroom)
        .flatMap(offersTo)
        .map(({ source }) => source),
    );
    return ({ key }) =>
      this.booked(key)
        .flatMap(offersTo)
        .some(({ source }) => usable.has(source));
  }

  get #mayRecount(): boolean {
    return this.#awaiting.size * this.sources.all.length <= MAX_RECOUNTED;
  }

  #bookingsWithout(workloads: readonly WorkloadInfo[]): Bookings {
    const keys = workloads.map(({ key }) => key).join();
    if (this.#without?.keys === keys) return this.#without.bookings;
    const bookings = new Bookings(this.sources);
    const left = new Set(workloads.flatMap(({ key }) => this.booked(key)));
    for (const demand of this.booked()) if (!left.has(demand)) bookings.add(demand);
    this.#without = { keys, bookings };
    return bookings;
  }

  #inPart<T>(work: (mayGoOn: () => boolean) => T): T {
    const budget = new Budget(Infinity);
    return this.#state.within(budget, () => work(() => budget.spent < PART_WORK));
  }

  #review(key: string, now: number): void {
    const { workloads, occupancy, dirty, waker, failures } = this.#state;
    const [old, info, gang] = [this.#awaiting.get(key), workloads.get(key), occupancy.reservations.of(key)];
    const isLive = info?.reservation !== undefined && gang !== undefined && !isLeaving(info);
    const hasGivenUp = !isLive || (old !== undefined && old.gang !== gang);
    const begun = hasGivenUp ? this.stockOuts.confirm(key, now) : [];
    if (begun.length > 0) this.begun.push({ workload: key, stockOuts: begun });
    let awaiting: Awaiting | undefined;
    try {
      awaiting = isLive ? this.#judge(info, gang, now) : undefined;
    } catch (error) {
      // It runs on without a booking, and is looked at again when it next changes.
      failures.push({ workload: key, error });
    }
    this.keptRoom.follow(key, isLive ? gang : undefined, now);
    const stockOuts = awaiting?.stockOuts ?? [];
    if (awaiting) this.#awaiting.set(key, awaiting);
    else this.#awaiting.delete(key);
    const wasSuspected = this.stockOuts.suspect(key, stockOuts, now);
    const isSupplied = old !== undefined && !hasGivenUp && this.#noteSupplied(old, awaiting);
    // However slow its nodes were, kube-scheduler has only now got the chance to bind its pods.
    if (old && !awaiting && !hasGivenUp && occupancy.unusedSince(key) !== undefined) occupancy.renew(key, now);
    if (old?.refusal?.message !== awaiting?.refusal?.message) dirty.changed.add(key);
    const [before, after] = [bookedBy(old), bookedBy(awaiting)];
    const isSame =
      before.length === after.length &&
      before.every(
        (each, i) =>
          each.shape === after[i]?.shape && each.count === after[i]?.count && each.isIdle === after[i]?.isIdle,
      );
    if (!isSame) this.#without = undefined;
    if (before.length === 0) for (const demand of after) this.#current.add(demand);
    else if (!isSame) this.#current.outdated();
    if (isSupplied || (wasSuspected && stockOuts.length === 0)) waker.headroomChanged();
  }

  /** Undefined if none of its pods depends on a new node. */
  #judge(info: WorkloadInfo, gang: Gang, now: number): Awaiting | undefined {
    const { occupancy, dirty } = this.#state;
    const { engine } = occupancy;
    const timing = { waitingSince: waitingSince(info, now), startedAt: gang.since, now };
    const demands: Demand[] = [];
    const stockOuts: StockOut[] = [];
    let refusal: ScaleUpRefusal | undefined;
    for (const set of gang.sets) {
      const unplaced = gang.unplaced.values().reduce((sum, run) => sum + (run.set === set ? run.count : 0), 0);
      const { flavors, canGrow } = (unplaced > 0 && this.#flavorsOf(info, set)) || {};
      if (!flavors) continue;
      const pending = this.#pendingPodOf(set);
      // It waits for its admission checks, or is a later step of a job that runs.
      const isIdle = !pending && (!info.reservation?.isAdmitted || occupancy.isOnNodes(info.key));
      const demand = { name: set.name, shape: set.shape, count: unplaced, flavors, isIdle };
      const prospects = new Prospects(demand, canGrow ? this.sources.offersTo(demand) : [], timing);
      if (set.steered && !prospects.areEnough) continue;
      // A steered gang has lost room that an autoscaler can make up for, once it sees the pods.
      if (set.steered) dirty.changed.add(info.key);
      dirty.hasNewRoom ||= set.steered;
      set.stopSteering();
      const answer = this.#answers.refusalOf(set, unplaced, prospects.arriving);
      demands.push(demand);
      const pod = answer?.pod ?? (prospects.areEnough ? undefined : pending);
      if (!pod) continue;
      const said = answer?.message;
      const causes = prospects.why(said);
      refusal ??= { pod, message: noNodeComing(set.name, causes) };
      stockOuts.push(...prospects.stockOuts(said, () => probeFor(engine.emptied, demand).scan().total(1) > 0));
    }
    return demands.length > 0 ? { gang, demands, refusal, stockOuts } : undefined;
  }

  /** The pod set's flavors, if what can be added to them is known. That includes nothing, if they have turned fixed under it. */
  #flavorsOf(
    { key, reservation }: WorkloadInfo,
    set: SlotSet,
  ): { flavors: Demand['flavors']; canGrow: boolean } | undefined {
    const { catalog, policy } = this.#state;
    const assignment = reservation?.admission.podSetAssignments?.find(({ name = 'main' }) => name === set.name);
    const flavors = [...new Set(Object.values(assignment?.flavors ?? {}))].flatMap(
      (name) => catalog.flavors.get(name) ?? [],
    );
    const { mode, elasticity } = fitPolicy(flavors, reservation?.queue.name ?? '', catalog, policy);
    const wasAwaited = this.#awaiting.get(key)?.demands.some(({ name }) => name === set.name);
    const canGrow = elasticity.kind === 'headroom';
    const isKnown = canGrow || (wasAwaited && elasticity.kind === 'fixed');
    return mode === 'enforce' && !set.domainAssignment && isKnown ? { flavors, canGrow } : undefined;
  }

  #pendingPodOf({ gang, name }: SlotSet): Pod | undefined {
    return this.#state.occupancy
      .podsOf(gang.workload)
      .find(({ podSet, shape, occupant }) => podSet === name && shape && !occupant)?.pod;
  }

  /** A pod set that has become whole with a node that is newer than its start ends the stock-outs for its kind. */
  #noteSupplied({ gang, demands }: Awaiting, next: Awaiting | undefined): boolean {
    const isNew = (name: string): boolean => {
      const node = this.#node(name);
      return node !== undefined && createdAt({ node }) + 1000 > gang.since;
    };
    let isNews = false;
    for (const demand of demands) {
      const set = gang.sets.find(({ name }) => name === demand.name);
      if (!set || next?.demands.some(({ name }) => name === set.name)) continue;
      if (![...set.rooms.keys(), ...set.running.keys()].some(isNew)) continue;
      const sources = this.sources
        .offersTo(demand)
        .flatMap(({ source, offer }) => (offer.isLikely ? source.title : []));
      if (this.stockOuts.supplied(sources, demand)) isNews = true;
    }
    return isNews;
  }

  #node(name: string): Node | undefined {
    return this.#state.otherObjects.get(`Node/${name}`)?.object;
  }
}

function bookedBy(awaiting: Awaiting | undefined): readonly Demand[] {
  return awaiting && !awaiting.refusal ? awaiting.demands : [];
}
