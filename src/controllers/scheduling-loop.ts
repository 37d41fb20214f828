import { Scheduler } from '../admission/scheduler.ts';
import type { Context } from './context.ts';

/** How long decisions may keep the event loop from leases and webhooks. */
const SLICE_MS = 10;

/** Runs the scheduler whenever the state has changed, in slices, and never waits for a write. */
export class SchedulingLoop {
  readonly #context: Context;
  readonly #scheduler: Scheduler;
  readonly #signal: AbortSignal;
  #isDue = false;

  constructor(context: Context, signal: AbortSignal) {
    this.#context = context;
    this.#scheduler = new Scheduler(context.state);
    this.#signal = signal;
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
    const { log, metrics, now } = this.#context;
    const end = performance.now() + SLICE_MS;
    for (let began = performance.now(); began < end; began = performance.now()) {
      const decision = this.#scheduler.step(now());
      if (!decision) return;
      metrics.attempted(decision, (performance.now() - began) / 1000);
      const { workload } = decision;
      if (decision.kind === 'failed') log.error({ workload, err: decision.error }, 'cannot judge a Workload');
      else if (decision.kind === 'waits') log.debug({ workload, why: decision.wait.message }, 'waits');
    }
    this.wake();
  }
}
