import type { Dirty } from '../../admission/index.ts';
import { withCondition } from '../../api/conditions.ts';
import { sameJson } from '../../api/json.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { publishedEstimate, START_ESTIMATED, type StartEstimate, timeOf } from '../../api/outlook.ts';
import { conditionOf, is, isEligible } from '../../api/workload-state.ts';
import { pause } from '../../kube/pacing.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import { estimateMovesAt } from '../../lifecycle/steps/outlook.ts';
import { frontOf } from '../../reports/view/front.ts';
import { type Estimate, forecast } from '../../sim/forecast/forecast.ts';
import { RunTimes } from '../../sim/forecast/run-times.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { SpareTime } from './spare-time.ts';

/** How many Workloads get an estimate, in each ClusterQueue and in the cluster. */
const PER_QUEUE = 10;
const IN_ALL = 1000;
/** Changes come in bursts, and one forecast serves for all of a burst. */
const SETTLE_MS = 1000;
/** The least time until a forecast is redone for no other reason than that it has been outlived. */
const OUTLIVED_MS = 30_000;
const AFTER_FAILURE_MS = 60_000;

/**
 * Keeps one forecast for the first Workloads of every queue. It writes nothing: the Workload reconciler asks it. A
 * forecast under way is finished whatever changes, or a busy cluster would never get one.
 */
export class Forecaster {
  readonly #context: Context;
  readonly #revisit: (keys: string[]) => void;
  readonly #signal: AbortSignal;
  readonly #spareTime: SpareTime;
  readonly #runTimes = new RunTimes();
  /** The Workloads that have the condition. */
  readonly #showing = new Set<string>();
  /** Those that the forecast under way is for, less any that have left their queues since. */
  #wanted = new Set<string>();
  /** Absent until the first forecast, so that a new leader lets its predecessor's estimates stand. */
  #estimates: Map<string, StartEstimate> | undefined;
  #state: 'off' | 'resting' | 'working' = 'off';
  #isDue = false;
  #version = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `isIdle` is asked of the scheduler. `revisit` is given the Workloads that may have something new to show. */
  constructor(context: Context, isIdle: () => boolean, revisit: (keys: string[]) => void, signal: AbortSignal) {
    this.#context = context;
    this.#revisit = revisit;
    this.#signal = signal;
    this.#spareTime = new SpareTime(isIdle, signal);
  }

  async start(): Promise<void> {
    const { caches, settings, log } = this.#context;
    if (!settings.publishesEstimates) return;
    this.#signal.addEventListener('abort', () => clearTimeout(this.#timer));
    await follow(caches.workloads, log, (key, next, old) => this.#workloadChanged(key, next, old));
    this.#state = 'resting';
    this.#redo();
  }

  estimateOf(key: string): StartEstimate | 'none' | undefined {
    if (!this.#context.settings.publishesEstimates) return 'none';
    return this.#estimates && (this.#estimates.get(key) ?? 'none');
  }

  /** The scheduling loop calls it after each slice. */
  coreChanged({ decided, changed, explained }: Dirty): void {
    const { version } = this.#context.core;
    if (decided.size > 0) this.#spareTime.interrupt();
    if (version !== this.#version || decided.size + changed.size + explained.size > 0) this.#redo();
    this.#version = version;
  }

  /** A job that is deleted as it ends may take its Workload along before that shows `Finished`. */
  letGo(workload: Workload, { end }: JobReport): void {
    const { settings, now } = this.#context;
    if (!settings.publishesEstimates || !end || end.reason === 'OwnerNotFound' || is(workload, 'Finished')) return;
    const conditions = withCondition(workload.status?.conditions, { type: 'Finished', status: 'True', ...end }, now());
    this.#runTimes.learn({ ...workload, status: { ...workload.status, conditions } });
  }

  #workloadChanged(key: string, next: Workload | undefined, old: Workload | undefined): void {
    if (next) this.#runTimes.learn(next);
    if (next && conditionOf(next, START_ESTIMATED)) this.#showing.add(key);
    else this.#showing.delete(key);
    if (!next || !isEligible(next) || next.metadata.uid !== old?.metadata.uid) {
      this.#wanted.delete(key);
      this.#estimates?.delete(key);
    }
    if (!next || !old || !sameJson(inputsOf(next), inputsOf(old))) this.#redo();
  }

  #redo(): void {
    this.#isDue = true;
    if (this.#state === 'resting') void this.#work();
  }

  async #work(): Promise<void> {
    const signal = this.#signal;
    this.#state = 'working';
    clearTimeout(this.#timer);
    while (this.#isDue && !signal.aborted) {
      await pause(SETTLE_MS, signal);
      this.#isDue = false;
      await this.#round();
    }
    this.#state = 'resting';
    const outlivedAt = Math.min(...(this.#estimates?.values().map(timeOf) ?? []));
    if (outlivedAt < Infinity && !signal.aborted)
      this.#timer = setTimeout(() => this.#redo(), Math.max(OUTLIVED_MS, outlivedAt - this.#context.now()));
  }

  async #round(): Promise<void> {
    const { metrics, log } = this.#context;
    try {
      const estimates = await this.#spareTime.run(this.#forecast());
      if (this.#signal.aborted) return;
      if (estimates) metrics.forecasted('success', this.#spareTime.spentMs / 1000);
      this.#publish(estimates ?? new Map());
    } catch (err) {
      log.error({ err }, 'cannot forecast; going on without estimates');
      metrics.forecasted('error', this.#spareTime.spentMs / 1000);
      this.#publish(new Map());
      await pause(AFTER_FAILURE_MS, this.#signal);
    }
    await this.#spareTime.rest();
  }

  /** It forks nothing, and returns nothing, unless some Workload waits and some running one has an end to expect. */
  *#forecast(): Generator<undefined, Map<string, Estimate> | undefined> {
    const { core, settings, now } = this.#context;
    const wanted = (yield* frontOf(core, PER_QUEUE)).slice(0, IN_ALL);
    this.#wanted = new Set(wanted);
    if (wanted.length === 0 || !(yield* this.#expectsAnEnd())) return undefined;
    return yield* forecast(core.snapshot(), this.#runTimes, { now: now(), wanted, timing: settings });
  }

  *#expectsAnEnd(): Generator<undefined, boolean> {
    const { caches, now } = this.#context;
    for (const workload of caches.workloads.values()) {
      if (this.#runTimes.expectedEnd(workload, now())) return true;
      yield;
    }
    return false;
  }

  #publish(all: ReadonlyMap<string, Estimate>): void {
    const { caches, now } = this.#context;
    const estimates = new Map<string, StartEstimate>();
    for (const key of this.#wanted) {
      const estimate = all.get(key);
      if (estimate && estimate.kind !== 'unknown' && estimate.basis !== 'now')
        estimates.set(key, { ...estimate, basis: estimate.basis });
    }
    this.#estimates = estimates;
    const mayMove = ([key, estimate]: [string, StartEstimate]): boolean => {
      const workload = caches.workloads.get(key);
      return workload !== undefined && estimateMovesAt(publishedEstimate(workload), estimate, now()) < Infinity;
    };
    const moved = [...estimates].filter(mayMove).map(([key]) => key);
    this.#revisit([...moved, ...this.#showing.difference(estimates)]);
  }
}

/** What a forecast reads of a Workload, and the core may take no notice of. */
function inputsOf(workload: Workload): unknown[] {
  const { generation, labels, annotations } = workload.metadata;
  const states = ['Admitted', 'Evicted', 'Finished'].map((type) => is(workload, type) !== undefined);
  return [generation, labels, annotations, isEligible(workload), states];
}
