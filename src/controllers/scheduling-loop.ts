import { type Decision, Scheduler } from '../admission/scheduler.ts';
import { type WorkQueue, Worth } from '../kube/work-queue.ts';
import type { Context } from './context.ts';
import { runSlice } from './slice.ts';

/** Runs the scheduler whenever the state has changed, in slices, and never waits for a write. */
export class SchedulingLoop {
  readonly #context: Context;
  readonly #scheduler: Scheduler;
  readonly #signal: AbortSignal;
  readonly #timer: WorkQueue;
  #isDue = false;

  constructor(context: Context, signal: AbortSignal) {
    this.#context = context;
    this.#scheduler = new Scheduler(context.state);
    this.#signal = signal;
    this.#timer = context.workers.queue('scheduling-timer', () => this.wake());
  }

  wake(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      if (!this.#signal.aborted) this.#run();
    });
  }

  #run(): void {
    const { now } = this.#context;
    const isDone = runSlice(this.#scheduler.pass(now()), (decision, costMs) => this.#account(decision, costMs));
    const { dueAt } = this.#scheduler;
    if (!isDone) this.wake();
    else if (dueAt < Infinity) this.#timer.addAfter('', Worth.decision, dueAt - now());
  }

  #account(decision: Decision, costMs: number): void {
    const { log, metrics } = this.#context;
    const { workload } = decision;
    metrics.attempted(decision, costMs / 1000);
    if (decision.kind === 'waits') this.#scheduler.charge(workload, costMs);
    if (decision.kind === 'failed') log.error({ workload, err: decision.error }, 'cannot judge a Workload');
    else if (decision.kind === 'waits') log.debug({ workload, why: decision.wait.message }, 'waits');
    else if (decision.kind === 'preempts') log.info({ workload, victims: decision.victims.length }, 'preempts');
    else if (decision.kind === 'holds') log.info({ workload, nodes: decision.nodes.length }, 'holds nodes');
  }
}
