import type { Decision, Dirty } from '../admission/index.ts';
import { AUTOSCALER_STATUS } from '../api/autoscaling.ts';
import { formatDuration } from '../api/duration.ts';
import { WORKLOADS, type Workload } from '../api/kueue/index.ts';
import { keyOf, timestamp } from '../api/meta.ts';
import { isReserved } from '../api/workload-state.ts';
import { type WorkQueue, WritePriority } from '../kube/workers/work-queue.ts';
import type { Context } from './context.ts';
import { Pace } from './pace.ts';
import { runSlice } from './slice.ts';

/**
 * Runs the scheduler whenever the state has changed, in slices, and never waits for a write. It decides nothing on a
 * stale cache.
 */
export class SchedulingLoop {
  readonly #context: Context;
  readonly #reconcile: (dirty: Dirty) => void;
  readonly #signal: AbortSignal;
  readonly #timer: WorkQueue;
  readonly #pace = new Pace();
  #isDue = false;
  #isPaused = false;

  /** `reconcile` is given the keys that events and decisions have made dirty. */
  constructor(context: Context, reconcile: (dirty: Dirty) => void, signal: AbortSignal) {
    this.#context = context;
    this.#reconcile = reconcile;
    this.#signal = signal;
    this.#timer = context.workers.queue('scheduling-timer', () => this.wake());
    context.caches.staleness.onChange(() => this.#isPaused && this.wake());
  }

  /** Runs the first pass, once the state has been rebuilt. */
  start(): void {
    this.#context.caches.workloads.onChange((next, old) => {
      if (next && !old && !isReserved(next)) this.#explainIfPaused(next);
    });
    this.wake();
  }

  /** Whether it has decided all that it can, on current caches. */
  get isIdle(): boolean {
    return !this.#isDue && !this.#context.caches.staleness.pausesAdmissions;
  }

  wake(): void {
    this.#runAfter(0);
  }

  #runAfter(ms: number): void {
    if (this.#isDue) return;
    this.#isDue = true;
    const run = (): void => {
      this.#isDue = false;
      if (this.#signal.aborted) return;
      if (this.#mayDecide()) this.#run();
      const dirty = this.#context.core.takeDirty();
      if (dirty.hasLostAutoscaler) this.#warnOfAutoscaler();
      this.#reconcile(dirty);
    };
    if (ms > 0) setTimeout(run, ms);
    else setImmediate(run);
  }

  #mayDecide(): boolean {
    const { caches, log } = this.#context;
    const { resources: stale, pausesAdmissions } = caches.staleness;
    if (pausesAdmissions && !this.#isPaused) log.warn({ stale }, 'admitting nothing until these caches are current');
    if (!pausesAdmissions && this.#isPaused) log.info('admitting again');
    this.#isPaused = pausesAdmissions;
    return !pausesAdmissions;
  }

  #explainIfPaused(workload: Workload): void {
    const { caches, recorder } = this.#context;
    const { staleness } = caches;
    if (staleness.pausesAdmissions) recorder.record(WORKLOADS, workload, 'Warning', 'CacheStale', staleness.message);
  }

  #run(): void {
    const { core, now } = this.#context;
    const began = performance.now();
    const onDecision = (decision: Decision, costMs: number): void => {
      this.#pace.decided(decision);
      this.#account(decision, costMs);
    };
    const isDone = runSlice(core.decide(now()), onDecision, () => this.#pace.endsSlice);
    const pauseMs = this.#pace.pauseAfter(performance.now() - began, isDone);
    const { dueAt } = core;
    if (!isDone) this.#runAfter(pauseMs);
    else if (dueAt < Infinity) this.#timer.addAfter('', WritePriority.decision, dueAt - now());
  }

  #account(decision: Decision, costMs: number): void {
    const { log, metrics } = this.#context;
    const { workload } = decision;
    metrics.attempted(decision, costMs / 1000);
    if (decision.kind === 'failed') log.error({ workload, err: decision.error }, 'cannot judge a Workload');
    else if (decision.kind === 'waits') log.debug({ workload, why: decision.wait.message }, 'waits');
    else if (decision.kind === 'preempts') log.info({ workload, victims: decision.victims.length }, 'preempts');
    else if (decision.kind === 'holds') log.info({ workload, nodes: decision.nodes.length }, 'holds nodes');
    else if (decision.kind === 'stockOut') this.#warnOfStockOuts(decision);
    else if (decision.kind === 'lapsed') this.#announceLapse(workload, decision.slots);
  }

  #warnOfAutoscaler(): void {
    const { log, settings } = this.#context;
    log.warn(
      { configMap: keyOf(AUTOSCALER_STATUS), timeout: formatDuration(settings.autoscalerTimeoutMs) },
      'Cluster Autoscaler has not written its status in time, so its node groups are taken to be fixed',
    );
  }

  #warnOfStockOuts({ workload, stockOuts }: Extract<Decision, { kind: 'stockOut' }>): void {
    for (const { source, flavors, message, until } of stockOuts)
      this.#context.log.warn(
        { workload, source, flavors, why: message, until: timestamp(until) },
        'avoiding a source that added no nodes',
      );
  }

  #announceLapse(key: string, slots: number): void {
    const { caches, recorder, settings } = this.#context;
    const workload = caches.workloads.get(key);
    const message = `Gave back the room for ${slots} pods that did not come within ${formatDuration(settings.slotLapseMs)}`;
    if (workload) recorder.record(WORKLOADS, workload, 'Warning', 'SlotsLapsed', message);
  }
}
