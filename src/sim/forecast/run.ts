/** One run of a forecast: a fork of the core goes ahead, with the run times of one scenario, until the wanted Workloads start. */
import { checkNamesOf, type Snapshot, WORK_PER_MS } from '../../admission/index.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { conditionOf, holdsQuota, is, isActive } from '../../api/workload-state.ts';
import { Simulation, type SimulationOptions, type Transition } from '../simulation.ts';
import type { Arrivals } from './arrivals.ts';
import { type Basis, type Estimate, weakest } from './estimate.ts';
import { Rivals } from './rivals.ts';
import { type RunTime, type RunTimes, runningSince } from './run-times.ts';
import { SOONEST, shareIn } from './scenarios.ts';

/** What the core does not count: taking in one object of a snapshot, and one step of the simulation. */
const OBJECT_WORK = 0.03 * WORK_PER_MS;
const STEP_WORK = 0.04 * WORK_PER_MS;
/** A verdict that a Workload can never start may be out of date, so it gets this share of the budget to be refuted. */
const HOPELESS_SHARE = 0.1;
/** After this share of the budget, and again at each doubling, a run looks whether there is still an end to wait for. */
const STUCK_SHARE = 0.02;
const NAMED = 5;
/** How many of the last ends are looked at for those that a start rests on. */
const RECENT_ENDS = 200;
/** The least that a job runs, since conditions tell time in whole seconds. */
const MOMENT_MS = 1000;

export interface Question {
  readonly snapshot: Snapshot;
  readonly runTimes: RunTimes;
  readonly arrivals: Arrivals;
  readonly now: number;
  readonly until: number;
  readonly timing: Pick<SimulationOptions, 'raceTimeoutMs' | 'roomGraceMs' | 'scaleUpGraceMs'>;
}

/** A Workload that holds quota, or did. Without a basis, nothing says when it ends. */
interface Holder {
  readonly key: string;
  readonly queue: string;
  readonly basis: Basis | undefined;
  readonly awaitsChecks?: boolean;
  readonly isArrival?: boolean;
}

export class Run {
  /** For each wanted Workload, what this scenario alone gives. */
  readonly estimates = new Map<string, Estimate>();
  /** Whether a run time that it used is drawn from a distribution, and whether one is only a limit or is lacking. */
  isSampled = false;
  isBounded = false;
  readonly #question: Question;
  readonly #scenario: number;
  /** The wanted Workloads that have yet to start, and whether the nodes have been seen to refuse each. */
  readonly #waiting = new Map<string, boolean>();
  readonly #hopeless = new Set<string>();
  /** Those that were admitted at this moment. It is no start if they are preempted before time goes on. */
  readonly #starting = new Map<string, Estimate>();
  readonly #drawn = new Map<string, { admittedAt: number | undefined; ms: number; basis: Basis | undefined }>();
  /** The run times of the jobs that have arrived in it. No estimate names those. */
  readonly #arrived = new Map<string, number>();
  readonly #ends: (Holder & { readonly at: number })[] = [];
  #simulation!: Simulation;
  #rivals!: Rivals;
  #ownWork = 0;

  constructor(question: Question, scenario: number) {
    this.#question = question;
    this.#scenario = scenario;
  }

  get work(): number {
    return this.#ownWork + this.#simulation.core.work;
  }

  /** It stops at `maxInexactWork` if its run times call for other runs. */
  *ahead(wanted: readonly string[], maxWork: number, maxInexactWork: number): Generator<undefined, void> {
    const isSpent = (): boolean => {
      const isHopeless = this.#hopeless.size === this.#waiting.size;
      const allowed = this.isSampled || this.isBounded ? maxInexactWork : maxWork;
      return this.work > (isHopeless ? HOPELESS_SHARE * allowed : allowed);
    };
    const { snapshot, now, until, timing } = this.#question;
    const runTimeOf = (workload: Workload): number => this.#draw(workload).ms;
    const simulation = yield* Simulation.starting(snapshot, { ...timing, now, runTimeOf });
    this.#simulation = simulation;
    this.#rivals = new Rivals(simulation.core.catalog, snapshot);
    this.#ownWork = OBJECT_WORK * snapshot.events.length;
    for (const key of wanted) {
      const workload = simulation.workloads.get(key);
      if (workload && runningSince(workload) !== undefined) this.#settle(key, this.#startOf(key));
      else this.#waiting.set(key, false);
      yield;
    }
    if (yield* this.#advance(now, () => this.work > maxWork, Infinity)) {
      for (const key of this.#waiting.keys()) yield this.#look(key);
      // In the soonest scenario every job ends.
      const patience = this.#scenario === SOONEST ? Infinity : STUCK_SHARE * maxWork;
      if (yield* this.#advance(until, isSpent, patience)) return yield* this.#giveUp(true);
    }
    yield* this.#giveUp(false);
  }

  /** Returns whether it got as far as that time, or found after `patience` of work that going on would start nothing. */
  *#advance(until: number, isSpent: () => boolean, patience: number): Generator<undefined, boolean> {
    let looksAt = this.work + patience;
    const simulation = this.#simulation;
    const checked = [...this.#waiting.keys()].filter((key) => this.#hasChecks(key));
    let at = simulation.now;
    let { isSampled, isBounded } = this;
    const endMoment = (): void => {
      for (const [key, estimate] of this.#starting) this.#settle(key, estimate);
      this.#starting.clear();
      // No transition tells of quota alone.
      for (const key of checked) this.#lookForChecks(key, at);
      // The run times of those that start last play no part.
      if (this.#waiting.size === 0) Object.assign(this, { isSampled, isBounded });
      ({ isSampled, isBounded } = this);
      at = simulation.now;
    };
    for (const transition of this.#waiting.size > 0 ? this.#runWithArrivals(until) : []) {
      this.#ownWork += STEP_WORK;
      const isNewMoment = simulation.now > at;
      if (isNewMoment) endMoment();
      if (transition) this.#follow(transition);
      if (isNewMoment && this.work > looksAt) {
        if (yield* this.#isStuck()) break;
        looksAt = 2 * this.work;
      }
      if (this.#waiting.size === 0 || isSpent()) {
        endMoment();
        return false;
      }
      yield;
    }
    endMoment();
    return true;
  }

  *#runWithArrivals(until: number): Generator<Transition | undefined> {
    const simulation = this.#simulation;
    for (const { at, workload, runTimeMs } of this.#question.arrivals.in(this.#scenario)) {
      if (at > until) break;
      if (at > simulation.now) yield* simulation.run(at);
      const key = keyOf(workload.metadata);
      this.isSampled = true;
      this.#arrived.set(key, runTimeMs);
      simulation.apply({ kind: 'Workload', key, object: workload });
      yield;
    }
    yield* simulation.run(until);
  }

  /** A run time stands until the Workload is admitted again. */
  #draw(workload: Workload): { ms: number; basis: Basis | undefined } {
    const key = keyOf(workload.metadata);
    const ms = this.#arrived.get(key);
    if (ms !== undefined) return { ms, basis: 'history' };
    const admittedAt = runningSince(workload);
    const known = this.#drawn.get(key);
    if (known && known.admittedAt === admittedAt) return known;
    const { runTimes, now } = this.#question;
    const age = Math.max(0, now - (admittedAt ?? now));
    const runTime = runTimes.of(workload, age);
    const drawn = { admittedAt, ms: this.#lengthOf(key, runTime, age), basis: runTime?.basis };
    this.#drawn.set(key, drawn);
    return drawn;
  }

  /** A job with only a limit, or nothing, may end at any moment, and does so in the soonest scenario. */
  #lengthOf(key: string, runTime: RunTime | undefined, age: number): number {
    if (runTime?.isExact) return runTime.quantile(0.5);
    if (runTime && runTime.basis !== 'limit') {
      this.isSampled = true;
      return runTime.quantile(shareIn(this.#scenario, key));
    }
    this.isBounded = true;
    return Math.min(runTime?.quantile(0.5) ?? Infinity, this.#scenario === SOONEST ? age + MOMENT_MS : Infinity);
  }

  #follow({ kind, workload: key, at, object }: Transition): void {
    if (kind === 'Finished') {
      const queue = object.status?.admission?.clusterQueue ?? '';
      this.#ends.push({ key, queue, basis: this.#arrived.has(key) ? 'history' : this.#drawn.get(key)?.basis, at });
    } else if (kind === 'Admitted' && this.#waiting.has(key)) this.#starting.set(key, this.#startOf(key));
    else if (kind === 'Evicted') this.#starting.delete(key);
  }

  #startOf(key: string): Estimate {
    const { core, now } = this.#simulation;
    if (core.factsOf(key).pods.awaitNodes())
      return { ...unknown('it needs new nodes, and only the autoscaler can tell when they come'), reservedAt: now };
    const recent = now > this.#question.now ? this.#ends.slice(-RECENT_ENDS).reverse() : [];
    const rivals = this.#rivalsOf(key, recent);
    const ends = rivals.length > 0 ? rivals : recent.filter(({ at }) => at === now);
    const basis = weakest(ends.flatMap((end) => end.basis ?? []));
    const waitsFor = ends
      .map((end) => end.key)
      .filter((end) => !this.#arrived.has(end))
      .slice(0, NAMED);
    return { kind: 'starts', start: now, earliest: now, latest: now, basis, waitsFor };
  }

  /** Once the present is decided: settles a Workload that no job's end can help, so that the run does not wait for it. */
  #look(key: string): undefined {
    const { core, workloads } = this.#simulation;
    const workload = workloads.get(key);
    const { wait, isQueued } = core.factsOf(key);
    if (!workload || !isActive(workload)) this.#settle(key, unknown('it is deactivated, or does not wait'));
    else if (!isQueued && !holdsQuota(workload) && !workload.status?.requeueState?.requeueAt) {
      const message = conditionOf(workload, 'QuotaReserved')?.message;
      this.#settle(key, unknown(`it is not in an active queue${message ? `: ${message}` : ''}`));
    } else if (wait?.isHopeless) this.#hopeless.add(key);
    else this.#waiting.set(key, Boolean(wait?.refused?.length));
  }

  #hasChecks(key: string): boolean {
    const { queues, reservation } = this.#simulation.core.factsOf(key);
    return checkNamesOf((reservation ?? queues)?.clusterQueue.object?.spec ?? {}).length > 0;
  }

  #lookForChecks(key: string, at: number): void {
    const workload = this.#waiting.has(key) ? this.#simulation.workloads.get(key) : undefined;
    if (workload && awaitsChecks(workload))
      this.#settle(key, {
        ...unknown('it waits for admission checks, and only their controllers can tell how long'),
        reservedAt: at,
      });
  }

  /** Whether none that still waits has an end to expect. Submissions go on for ever, and would use up the budget. */
  *#isStuck(): Generator<undefined, boolean> {
    if (this.#hopeless.size === this.#waiting.size) return false;
    const { core, workloads, now } = this.#simulation;
    const ended = this.#ends.filter(({ at }) => at === now);
    const holders = [...ended, ...(yield* this.#holders())];
    const timed = holders.filter(({ key, basis }) => basis && !this.#arrived.has(key));
    // By ClusterQueue, whether more than its quota may keep one of its Workloads waiting.
    const queues = new Map<string, boolean>();
    for (const [key, lackedRoom] of this.#waiting) {
      const workload = workloads.get(key);
      if (this.#starting.has(key) || Date.parse(workload?.status?.requeueState?.requeueAt ?? '') >= now) return false;
      if (this.#rivals.sharesResourceQuota(key, timed)) return false;
      const { wait, queues: own } = core.factsOf(key);
      const { name = '', object } = own?.clusterQueue ?? {};
      const mayLackRoom =
        lackedRoom || Boolean(wait?.refused?.length) || object?.spec?.queueingStrategy === 'StrictFIFO';
      if (!wait?.isHopeless) queues.set(name, mayLackRoom || queues.get(name) === true);
      yield;
    }
    const isClear = (others: readonly { readonly queue: string }[]): boolean =>
      queues.entries().every(([queue, mayLackRoom]) => !this.#rivals.anyMayMatter(others, queue, mayLackRoom));
    if (!isClear(timed)) return false;
    for (const [queue, mayLackRoom] of queues) {
      if (unstarted(this.#rivals.among(holders, queue, mayLackRoom), now, true).kind !== 'unknown') return false;
      yield;
    }
    // Another's hold or nomination ends too.
    const pending = core.snapshot().pendingReservations.filter(({ workload }) => !this.#waiting.has(workload));
    return isClear(pending.map(({ workload }) => ({ queue: core.factsOf(workload).queues?.clusterQueue.name ?? '' })));
  }

  *#holders(): Generator<undefined, Holder[]> {
    const holders: Holder[] = [];
    for (const [key, workload] of this.#simulation.workloads) {
      const queue = workload.status?.admission?.clusterQueue;
      if (queue === undefined || !holdsQuota(workload)) continue;
      const isChecked = awaitsChecks(workload);
      holders.push({
        key,
        queue,
        basis: isChecked ? undefined : this.#draw(workload).basis,
        awaitsChecks: isChecked,
        isArrival: this.#arrived.has(key),
      });
      yield;
    }
    return holders;
  }

  /** Settles those that have not started. `isComplete` is false if the budget ended the run. */
  *#giveUp(isComplete: boolean): Generator<undefined, void> {
    if (this.#waiting.size === 0) return;
    const { core, workloads, now } = this.#simulation;
    // A run that is cut short may stop between an end and the start that follows it.
    const ended = isComplete ? [] : this.#ends.filter(({ key, at }) => at === now && !this.#arrived.has(key));
    const holders = [...ended, ...(yield* this.#holders())];
    const alike = new Map<string, Estimate>();
    for (const [key, lackedRoom] of this.#waiting) {
      const { wait, queues } = core.factsOf(key);
      if (wait?.isHopeless) {
        yield this.#settle(key, unknown('it cannot start until the job or the cluster is changed'));
        continue;
      }
      const lacksRoom = lackedRoom || Boolean(wait?.refused?.length);
      const queue = queues?.clusterQueue.name ?? '';
      const kind = `${queue} ${lacksRoom}`;
      const estimate = alike.get(kind) ?? unstarted(this.#rivals.among(holders, queue, lacksRoom), now, isComplete);
      alike.set(kind, estimate);
      const requeueAt = Date.parse(workloads.get(key)?.status?.requeueState?.requeueAt ?? '');
      yield this.#settle(key, requeueAt > now ? { kind: 'later', after: requeueAt, basis: 'now' } : estimate);
    }
  }

  #rivalsOf<T extends Holder>(key: string, holders: readonly T[]): T[] {
    const queue = this.#simulation.core.factsOf(key).queues?.clusterQueue.name ?? '';
    return this.#rivals.among(holders, queue, this.#waiting.get(key) === true);
  }

  #settle(key: string, estimate: Estimate): undefined {
    this.estimates.set(key, estimate);
    this.#waiting.delete(key);
    this.#hopeless.delete(key);
  }
}

function awaitsChecks(workload: Workload): boolean {
  const isPending = workload.status?.admissionChecks?.some(({ state }) => state !== 'Ready') === true;
  return isPending && holdsQuota(workload) && !is(workload, 'Admitted') && !is(workload, 'Evicted');
}

function unknown(why: string, lacking: readonly string[] = []): Extract<Estimate, { kind: 'unknown' }> {
  return { kind: 'unknown', lacking, why };
}

/** For a Workload that still waits when a run ends, behind these. */
function unstarted(rivals: readonly Holder[], after: number, isComplete: boolean): Estimate {
  const bases = rivals.flatMap(({ basis }) => basis ?? []);
  const lacking = rivals.filter(({ basis, awaitsChecks }) => !basis && !awaitsChecks).map(({ key }) => key);
  if (lacking.length > 0 && (isComplete || rivals.every(({ basis, isArrival }) => !basis || isArrival)))
    return unknown('it waits for jobs whose run times are unknown', lacking.slice(0, NAMED));
  if (bases.length > 0 || !isComplete) return { kind: 'later', after, basis: weakest(bases) };
  if (rivals.length === 0) return unknown("no job's end would let it start");
  return unknown('it waits for jobs that wait for admission checks');
}
