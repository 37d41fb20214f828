/**
 * Runs a fork of a core ahead in virtual time, with the real `decide` and the real `nextStatus`. Every write lands at
 * once, a job is ready when it is admitted and stops when it is evicted, and no admission check ever answers. It makes
 * no pods: a Workload's slots stand for them, unless it is admitted on quota alone and there is a binder.
 */
import { Core, type CoreEvent, type Snapshot, TERMINATION_SLACK_MS, Timers } from '../admission/index.ts';
import type { Pod } from '../api/core.ts';
import { sameJson } from '../api/json.ts';
import type { Workload } from '../api/kueue/index.ts';
import { keyOf } from '../api/meta.ts';
import { conditionOf, holdsQuota, is, since } from '../api/workload-state.ts';
import { workloadOf } from '../fit/ledger/occupant.ts';
import type { JobReport, StatusFacts } from '../lifecycle/facts.ts';
import { nextStatus } from '../lifecycle/status.ts';
import { newEviction } from '../lifecycle/transitions.ts';
import type { Binder } from './binder.ts';

export interface SimulationOptions
  extends Pick<StatusFacts, 'now' | 'raceTimeoutMs' | 'roomGraceMs' | 'scaleUpGraceMs'> {
  /** How long a Workload runs from its admission, in milliseconds. After an eviction it starts from the beginning. */
  runTimeOf(workload: Workload): number;
  /** With one, a job that is admitted on quota alone is ready, and its run time begins, once all its pods are bound. */
  readonly binder?: Binder | undefined;
}

export interface Transition {
  /** `Bound` says that the binder has found nodes for more of its pods. */
  readonly kind: 'Admitted' | 'Bound' | 'Evicted' | 'Finished';
  readonly workload: string;
  readonly at: number;
  /** The Workload as it is afterwards. */
  readonly object: Workload;
}

const SUCCEEDED = { reason: 'Succeeded', message: 'Its run time is over' };

export class Simulation {
  readonly core: Core;
  readonly #options: SimulationOptions;
  readonly #workloads = new Map<string, Workload>();
  /** When each Workload's status is next computed. */
  readonly #due = new Timers<string>();
  /** When each admitted job began to work, which a condition tells only to the second. Infinite while it lacks pods. */
  readonly #starts = new Map<string, number>();
  #now: number;

  /** As the constructor, but it yields while it forks, to offer a pause. */
  static *starting(snapshot: Snapshot, options: SimulationOptions): Generator<undefined, Simulation> {
    return new Simulation(snapshot, options, yield* Core.restoring(withoutLapses(snapshot)));
  }

  constructor(snapshot: Snapshot, options: SimulationOptions, core = Core.from(withoutLapses(snapshot))) {
    this.core = core;
    this.#options = options;
    this.#now = options.now;
    for (const event of snapshot.events) this.#note(event);
    const nominated = snapshot.pendingReservations.flatMap((each) => ('victims' in each ? each.victims : []));
    const victims = new Set([...nominated, ...[...snapshot.formerVictims.values()].flat()]);
    for (const event of snapshot.events)
      if (event.kind === 'Pod' && event.object && this.#isStopping(event.object, victims))
        core.apply({ ...event, object: undefined }, this.#now);
    if (options.binder) for (const [key, workload] of this.#workloads) this.#adopt(key, workload);
  }

  get now(): number {
    return this.#now;
  }

  /** Those that have not finished, by key. */
  get workloads(): ReadonlyMap<string, Workload> {
    return this.#workloads;
  }

  /** How many pods an admitted Workload still waits for, before its job can work. */
  unboundOf(workload: string): number {
    return this.#starts.get(workload) === Infinity ? (this.#options.binder?.unboundOf(workload) ?? 0) : 0;
  }

  /** Makes something happen now, such as a submission. Call it only while `run` has been left. */
  apply(event: CoreEvent): void {
    this.core.apply(event, this.#now);
    this.#note(event);
  }

  /**
   * Goes on until that time, or until nothing more will happen. It also yields undefined, to offer a pause. The caller
   * may stop at any yield, and call again later.
   */
  *run(until = Infinity): Generator<Transition | undefined> {
    for (;;) {
      // All that ends at one time has ended before anything is decided.
      for (let key = this.#due.take(this.#now); key !== undefined; key = this.#due.take(this.#now))
        yield this.#reconcile(key);
      yield* this.#options.binder?.bind().map((key) => this.#bound(key)) ?? [];
      for (const _ of this.core.decide(this.#now)) yield undefined;
      const { decided, changed } = this.core.takeDirty();
      for (const key of [...decided, ...changed]) this.#due.set(key, this.#now);
      const next = Math.max(this.#now, Math.min(this.#due.dueAt, this.core.dueAt));
      if (next === Infinity && until === Infinity) return;
      this.#now = Math.max(this.#now, Math.min(next, until));
      if (next > until) return;
    }
  }

  #note(event: CoreEvent): void {
    if (event.kind !== 'Workload') return;
    if (event.object) this.#workloads.set(event.key, event.object);
    else {
      this.#workloads.delete(event.key);
      this.#stop(event.key);
    }
    this.#due.set(event.key, this.#now);
  }

  /**
   * Whether a pod of the snapshot is on its way out, and so goes at once. One that is stuck stays, as does one that a
   * finished job has left running, unless a preemptor counts on its room.
   */
  #isStopping(pod: Pod, victims: ReadonlySet<string>): boolean {
    const { deletionTimestamp } = pod.metadata;
    if (deletionTimestamp && this.#now < Date.parse(deletionTimestamp) + TERMINATION_SLACK_MS) return true;
    const key = workloadOf(pod);
    if (key === undefined || !pod.spec.nodeName) return false;
    const workload = this.#workloads.get(key);
    if (victims.has(key)) return Boolean(deletionTimestamp) || !workload || !holdsQuota(workload);
    return !deletionTimestamp && workload !== undefined && !holdsQuota(workload);
  }

  /** A job that was admitted before the snapshot is at work, unless its Workload says that it lacks pods. */
  #adopt(key: string, workload: Workload): void {
    const admittedAt = admittedSince(workload);
    if (admittedAt === undefined) return;
    this.#start(key, admittedAt);
    if (conditionOf(workload, 'PodsReady')?.status !== 'False') this.#starts.set(key, admittedAt);
  }

  #start(key: string, at: number): void {
    const { binder } = this.#options;
    binder?.add(key, this.core.advisedPodsOf(key));
    this.#starts.set(key, binder?.unboundOf(key) ? Infinity : at);
  }

  #stop(key: string): void {
    this.#starts.delete(key);
    this.#options.binder?.delete(key);
  }

  #bound(key: string): Transition | undefined {
    if (this.#starts.get(key) !== Infinity) return undefined;
    if (this.unboundOf(key) === 0) {
      this.#starts.set(key, this.#now);
      this.#due.set(key, this.#now);
    }
    return { kind: 'Bound', workload: key, at: this.#now, object: this.#workloads.get(key) as Workload };
  }

  /** Has a Workload's job follow its status, and writes the next status. */
  #reconcile(key: string): Transition | undefined {
    const seen = this.#workloads.get(key);
    if (!seen) return undefined;
    const { core } = this;
    const now = this.#now;
    const { raceTimeoutMs, roomGraceMs, scaleUpGraceMs, runTimeOf } = this.#options;
    const admittedAt = admittedSince(seen);
    const startedAt = admittedAt === undefined ? undefined : (this.#starts.get(key) ?? admittedAt);
    const endsAt = startedAt === undefined ? Infinity : startedAt + runTimeOf(seen);
    const isRunning = startedAt !== undefined && now < endsAt;
    if (!isRunning && is(seen, 'Admitted')) this.#deletePods(key);
    const job: JobReport = {
      end: now >= endsAt ? SUCCEEDED : undefined,
      isStopped: !isRunning,
      isReady: isRunning && startedAt < Infinity,
      reclaimable: seen.status?.reclaimablePods ?? [],
    };
    const { config } = core.policy;
    const facts = {
      now,
      config,
      raceTimeoutMs,
      roomGraceMs,
      scaleUpGraceMs,
      job,
      ...core.factsOf(key),
      pods: undefined,
    };
    const draft = nextStatus(seen, facts);
    this.#due.set(key, Math.min(draft.wakeAt, isRunning ? endsAt : Infinity));
    if (sameJson(draft.status, seen.status)) return undefined;
    const next = withSpecFollowing(draft.workload);
    this.apply({ kind: 'Workload', key, object: is(next, 'Finished') ? undefined : next });
    const kind = kindOf(next, seen);
    if (kind === 'Admitted') this.#start(key, now);
    return kind && { kind, workload: key, at: now, object: next };
  }

  /** The binder's, and those that the Workload had when the snapshot was taken. */
  #deletePods(workload: string): void {
    this.#stop(workload);
    for (const { metadata } of [...this.core.factsOf(workload).pods.all()])
      this.core.apply({ kind: 'Pod', key: keyOf(metadata), object: undefined }, this.#now);
  }
}

function admittedSince(workload: Workload): number | undefined {
  return holdsQuota(workload) && !is(workload, 'Evicted') ? since(workload, 'Admitted') : undefined;
}

/** One write may both admit and evict, and then the job has not started. */
function kindOf(next: Workload, seen: Workload): Transition['kind'] | undefined {
  const became = (type: string): boolean => is(next, type) !== undefined && !is(seen, type);
  if (became('Finished')) return 'Finished';
  if (newEviction(next, seen)) return 'Evicted';
  return became('Admitted') ? 'Admitted' : undefined;
}

/** The Workload reconciler deactivates a Workload whose status asks for that. */
function withSpecFollowing(workload: Workload): Workload {
  return is(workload, 'DeactivationTarget') ? { ...workload, spec: { ...workload.spec, active: false } } : workload;
}

/** No pod comes in a simulation, and no autoscaler writes its status. */
function withoutLapses(snapshot: Snapshot): Snapshot {
  return { ...snapshot, policy: { ...snapshot.policy, slotLapseMs: Infinity, autoscalerTimeoutMs: Infinity } };
}
