import { type Changes, mayCure } from '../fit/changes.ts';
import type { Engine } from '../fit/engine.ts';
import { isRefusedByPods, type Wait } from './entry.ts';
import type { Group } from './line.ts';
import { preempts } from './preemption/candidates.ts';
import type { Queue } from './queue.ts';
import type { Queues } from './queues.ts';

/** Wakes a parked group only after something that could help it. Events are collected, and acted on together. */
export class Waker {
  /** Groups whose last refusal came from the nodes. */
  readonly refusedByNodes = new Set<Group>();
  readonly #queues: Queues;
  readonly #engine: Engine;
  readonly #quotaFreed = new Set<Queue>();
  readonly #newVictims = new Set<Queue>();

  constructor(queues: Queues, engine: Engine) {
    this.#queues = queues;
    this.#engine = engine;
  }

  quotaFreed(queue: Queue): void {
    this.#quotaFreed.add(queue);
  }

  /** A Workload of this queue may have come within a preemptor's reach. */
  victimsChanged(queue: Queue): void {
    this.#newVictims.add(queue);
  }

  wakeWhere(test: (group: Group) => boolean): void {
    for (const { line } of this.#queues.byName.values()) {
      for (const group of line.parked) if (test(group)) line.wake(group);
    }
  }

  /** A namespace's labels decide which queues admit its Workloads, and whose affinity terms cover its pods. */
  namespaceChanged(name: string): void {
    this.wakeWhere(({ head, wait }) => head.workload.metadata.namespace === name || isRefusedByPods(wait));
  }

  /** Returns the queues whose borrow level may have fallen. */
  wake(changes: Changes): Queue[] {
    // One that lacks quota may now be unable to fit at all, and then must say so and stop blocking.
    if (changes.reshaped) this.wakeWhere(({ wait }) => wait?.lacksQuota === true && wait.blocks === true);
    const relieved = this.#kinOf(this.#quotaFreed);
    for (const queue of relieved) {
      const mayPreempt = preempts(queue);
      for (const group of queue.line.parked) if (mayHaveQuota(queue, group.wait, mayPreempt)) queue.line.wake(group);
    }
    for (const group of changes.isEmpty ? [] : this.refusedByNodes) {
      const { line, wait, head } = group;
      const mayPreempt = preempts(head.local.queue as Queue);
      const isCured =
        line.parked.has(group) && wait?.refused?.some((gang) => mayCure(this.#engine, changes, gang, mayPreempt));
      if (isCured) line.wake(group);
    }
    return relieved;
  }

  /** Call when nothing else is left to decide, since new victims seldom help. Returns whether it woke anyone. */
  wakePreemptors(): boolean {
    const parked = this.#kinOf(this.#newVictims)
      .filter(preempts)
      .flatMap(({ line }) => [...line.parked].filter(({ wait }) => wait?.lacksQuota || wait?.lack));
    for (const group of parked) group.line.wake(group);
    return parked.length > 0;
  }

  #kinOf(queues: Set<Queue>): Queue[] {
    if (queues.size === 0) return [];
    const trees = new Set(queues.values().map((queue) => this.#queues.kin(queue)));
    queues.clear();
    return [...trees].flat();
  }
}

function mayHaveQuota({ node }: Queue, wait: Wait | undefined, mayPreempt: boolean): boolean {
  if (!wait?.lacksQuota) return false;
  return mayPreempt || !wait.shortOf || wait.shortOf.some(({ pair, amount }) => node.cell(pair).available >= amount);
}
