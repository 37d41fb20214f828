import type { Changes } from '../../fit/engine/changes.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { preempts } from '../preemption/candidates.ts';
import type { Group } from './pending-queue.ts';
import type { Queue } from './queue-info.ts';
import type { Queues } from './queues.ts';
import { Crowds } from './refusal-groups.ts';
import { isRefusedByPods, type Wait } from './workload-info.ts';

/** Groups whose chances have changed only remotely are looked at again in the background, this many at a time. */
const SWEEP_GROUPS = 64;
const SWEEP_GAP_MS = 100;

/** Wakes a parked group only after something that could help it. Events are collected, and acted on together. */
export class Waker {
  /** Groups whose last refusal came from the nodes. */
  readonly crowds: Crowds;
  readonly #queues: Queues;
  readonly #isOrderFixed: boolean;
  readonly #quotaFreed = new Set<Queue>();
  readonly #newVictims = new Set<Queue>();
  readonly #resting = new Set<Group>();
  #sweep: Group[] = [];
  #sweepAt = 0;
  #isReshaped = false;

  constructor(queues: Queues, engine: Engine, hasFairSharing: boolean) {
    this.#queues = queues;
    this.crowds = new Crowds(engine);
    this.#isOrderFixed = !hasFairSharing;
  }

  get dueAt(): number {
    return Math.min(
      this.#sweep.length > 0 ? this.#sweepAt : Infinity,
      ...this.#resting.values().map(({ restsUntil }) => restsUntil),
    );
  }

  /** Wakes a group again when its rest is over. */
  postpone(group: Group): void {
    this.#resting.add(group);
  }

  quotaFreed(queue: Queue): void {
    this.#quotaFreed.add(queue);
  }

  /** A Workload of this queue may have come within a preemptor's reach. */
  victimsChanged(queue: Queue): void {
    this.#newVictims.add(queue);
  }

  wakeWhere(test: (group: Group) => boolean): void {
    for (const group of this.#parked()) if (test(group)) group.line.wake(group);
  }

  /** A namespace's labels decide which queues admit its Workloads, and whose affinity terms cover its pods. */
  namespaceChanged(name: string): void {
    this.wakeWhere(({ head, wait }) => head.workload.metadata.namespace === name || isRefusedByPods(wait));
  }

  /** Returns the queues whose borrow level may have fallen. */
  wake(changes: Changes): readonly Queue[] {
    this.#isReshaped ||= changes.reshaped;
    const relieved = this.#kinOf(this.#quotaFreed);
    for (const queue of relieved) {
      const mayPreempt = preempts(queue);
      for (const group of queue.line.parked) {
        if (mayHaveQuota(queue, group.wait, mayPreempt) || borrowsLess(queue, group.wait)) queue.line.wake(group);
      }
    }
    this.crowds.wake(changes, this.#isOrderFixed);
    return relieved;
  }

  /** Call when nothing else is left to decide, for what seldom helps. Returns whether there may be more to decide. */
  wakeIdly(now: number): boolean {
    const rested = [...this.#resting].filter((group) => group.restsUntil <= now && this.#resting.delete(group));
    return (
      this.#wakeAll(rested) ||
      this.crowds.resume() ||
      this.#wakeAll(this.#preemptors()) ||
      this.#wakeAll(this.#swept(now))
    );
  }

  #preemptors(): Group[] {
    return this.#kinOf(this.#newVictims)
      .filter(preempts)
      .flatMap(({ line }) => [...line.parked].filter(({ wait }) => wait?.lacksQuota || wait?.lack));
  }

  #swept(now: number): Group[] {
    if (this.#sweep.length === 0) {
      // After the nodes change, one that lacks quota may be unable to fit at all, and then must say so and stop blocking.
      const short = this.#isReshaped ? this.#parked().filter(({ wait }) => wait?.lacksQuota) : [];
      this.#sweep = [...this.crowds.takeDoubtful(), ...short];
      this.#isReshaped = false;
    }
    if (now < this.#sweepAt) return [];
    if (this.#sweep.length > SWEEP_GROUPS) this.#sweepAt = now + SWEEP_GAP_MS;
    return this.#sweep.splice(-SWEEP_GROUPS);
  }

  #wakeAll(groups: readonly Group[]): boolean {
    for (const group of groups) if (group.line.parked.has(group)) group.line.wake(group);
    return groups.length > 0;
  }

  #parked(): IteratorObject<Group> {
    return this.#queues.byName.values().flatMap(({ line }) => line.parked);
  }

  #kinOf(queues: Set<Queue>): readonly Queue[] {
    if (queues.size === 0) return [];
    const trees = new Set<readonly Queue[]>();
    for (const queue of queues) trees.add(this.#queues.kin(queue));
    queues.clear();
    return ([] as Queue[]).concat(...trees);
  }
}

function mayHaveQuota({ node }: Queue, wait: Wait | undefined, mayPreempt: boolean): boolean {
  if (!wait?.lacksQuota) return false;
  return (
    (mayPreempt && wait.claimable !== undefined) ||
    !wait.shortOf ||
    wait.shortOf.some(({ pair, amount }) => node.cell(pair).available >= amount)
  );
}

/** Its place in a crowd goes by the level at which it was refused. */
function borrowsLess({ node }: Queue, wait: Wait | undefined): boolean {
  const lack = wait?.lack;
  return !!lack?.level && [...lack.usage].every(([pair, amount]) => node.cell(pair).borrowLevel(amount) < lack.level);
}
