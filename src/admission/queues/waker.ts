import type { Changes } from '../../fit/engine/changes.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import type { ClusterQueueInfo } from './queue-info.ts';
import { preempts } from './queue-info.ts';
import type { Queues } from './queues.ts';
import { RefusalGroups } from './refusal-groups.ts';
import { isRefusedByPods, type Wait } from './wait.ts';

/** Groups whose chances have changed only remotely are looked at again in the background, this many at a time. */
const SWEEP_GROUPS = 64;
const SWEEP_GAP_MS = 100;

/** Wakes a parked group only after something that could help it. Events are collected, and acted on together. */
export class Waker {
  /** Groups whose last refusal came from the nodes. */
  readonly refusalGroups: RefusalGroups;
  /** Rises whenever something has happened that could change any verdict. Changes to the nodes count from `wake`. */
  version = 0;
  readonly #queues: Queues;
  readonly #isOrderFixed: boolean;
  readonly #quotaFreed = new Set<ClusterQueueInfo>();
  readonly #newVictims = new Set<ClusterQueueInfo>();
  readonly #resting = new Set<EquivalenceClass>();
  #sweep: EquivalenceClass[] = [];
  #sweepAt = 0;
  #isReshaped = false;

  constructor(queues: Queues, engine: Engine, hasFairSharing: boolean) {
    this.#queues = queues;
    this.refusalGroups = new RefusalGroups(engine);
    this.#isOrderFixed = !hasFairSharing;
  }

  get dueAt(): number {
    return Math.min(
      this.#sweep.length > 0 ? this.#sweepAt : Infinity,
      ...this.#resting.values().map(({ restsUntil }) => restsUntil),
    );
  }

  /** Wakes a group again when its rest is over. */
  postpone(eqClass: EquivalenceClass): void {
    this.#resting.add(eqClass);
  }

  quotaFreed(queue: ClusterQueueInfo): void {
    this.version++;
    this.#quotaFreed.add(queue);
  }

  /** A Workload of this queue may have come within a preemptor's reach. */
  victimsChanged(queue: ClusterQueueInfo): void {
    this.version++;
    this.#newVictims.add(queue);
  }

  wakeWhere(test: (eqClass: EquivalenceClass) => boolean): void {
    this.version++;
    for (const eqClass of this.#parked()) if (test(eqClass)) eqClass.pendingQueue.wake(eqClass);
  }

  /** A namespace's labels decide which queues admit its Workloads, and whose affinity terms cover its pods. */
  namespaceChanged(name: string): void {
    this.wakeWhere(({ head, wait }) => head.workload.metadata.namespace === name || isRefusedByPods(wait));
  }

  /** Returns the queues whose borrow level may have fallen. */
  wake(changes: Changes): readonly ClusterQueueInfo[] {
    if (!changes.isEmpty) this.version++;
    this.#isReshaped ||= changes.reshaped;
    const relieved = this.#inCohortTrees(this.#quotaFreed);
    for (const queue of relieved) {
      const mayPreempt = preempts(queue);
      for (const eqClass of queue.pendingQueue.parked) {
        if (mayHaveQuota(queue, eqClass.wait, mayPreempt) || borrowsLess(queue, eqClass.wait))
          queue.pendingQueue.wake(eqClass);
      }
    }
    this.refusalGroups.wake(changes, this.#isOrderFixed);
    return relieved;
  }

  /** Call when nothing else is left to decide, for what seldom helps. Returns whether there may be more to decide. */
  wakeIdly(now: number): boolean {
    const rested = [...this.#resting].filter((eqClass) => eqClass.restsUntil <= now && this.#resting.delete(eqClass));
    return (
      this.#wakeAll(rested) ||
      this.refusalGroups.resume() ||
      this.#wakeAll(this.#preemptors()) ||
      this.#wakeAll(this.#swept(now))
    );
  }

  #preemptors(): EquivalenceClass[] {
    return this.#inCohortTrees(this.#newVictims)
      .filter(preempts)
      .flatMap(({ pendingQueue }) =>
        [...pendingQueue.parked].filter(({ wait }) => wait?.lacksQuota || wait?.missingRoom),
      );
  }

  #swept(now: number): EquivalenceClass[] {
    if (this.#sweep.length === 0) {
      // After the nodes change, one that lacks quota may be unable to fit at all, and then must say so and stop blocking.
      const short = this.#isReshaped ? this.#parked().filter(({ wait }) => wait?.lacksQuota) : [];
      this.#sweep = [...this.refusalGroups.takeDoubtful(), ...short];
      this.#isReshaped = false;
    }
    if (now < this.#sweepAt) return [];
    if (this.#sweep.length > SWEEP_GROUPS) this.#sweepAt = now + SWEEP_GAP_MS;
    return this.#sweep.splice(-SWEEP_GROUPS);
  }

  #wakeAll(classes: readonly EquivalenceClass[]): boolean {
    for (const eqClass of classes) if (eqClass.pendingQueue.parked.has(eqClass)) eqClass.pendingQueue.wake(eqClass);
    return classes.length > 0;
  }

  #parked(): IteratorObject<EquivalenceClass> {
    return this.#queues.byName.values().flatMap(({ pendingQueue }) => pendingQueue.parked);
  }

  #inCohortTrees(queues: Set<ClusterQueueInfo>): readonly ClusterQueueInfo[] {
    if (queues.size === 0) return [];
    const trees = new Set<readonly ClusterQueueInfo[]>();
    for (const queue of queues) trees.add(this.#queues.inCohortTree(queue));
    queues.clear();
    return ([] as ClusterQueueInfo[]).concat(...trees);
  }
}

function mayHaveQuota({ node }: ClusterQueueInfo, wait: Wait | undefined, mayPreempt: boolean): boolean {
  if (!wait?.lacksQuota) return false;
  return (
    (mayPreempt && wait.preemptible !== undefined) ||
    !wait.shortOf ||
    wait.shortOf.some(({ flavorResource, amount }) => node.cell(flavorResource).available >= amount)
  );
}

/** Its place in a crowd goes by the level at which it was refused. */
function borrowsLess({ node }: ClusterQueueInfo, wait: Wait | undefined): boolean {
  const missingRoom = wait?.missingRoom;
  return (
    !!missingRoom?.level &&
    [...missingRoom.usage].every(
      ([flavorResource, amount]) => node.cell(flavorResource).borrowLevel(amount) < missingRoom.level,
    )
  );
}
