/** What the scheduler has found out about the Workloads that wait, so that a fork need not find it out again. */
import type { EquivalenceClass } from '../queues/pending-queue.ts';
import type { Wait } from '../queues/wait.ts';
import { refresh } from '../state/refresh.ts';
import type { State } from '../state/state.ts';
import { explain, park } from './commits.ts';

export interface SchedulerMemory {
  readonly nomineesDueAt: number;
  readonly waits: readonly SavedWait[];
}

interface SavedWait extends Pick<EquivalenceClass, 'toldAt' | 'told' | 'restsUntil'> {
  /** The head of the class. */
  readonly workload: string;
  readonly wait: Wait;
  /** False if the fork is to judge it again. */
  readonly isParked: boolean;
}

/** `staysParked` is asked about each parked class. */
export function saveWaits({ queues }: State, staysParked: (eqClass: EquivalenceClass) => boolean): SavedWait[] {
  const waits: SavedWait[] = [];
  for (const { pendingQueue } of queues.byName.values()) {
    for (const eqClass of pendingQueue.classes) {
      const { head, wait, toldAt, told, restsUntil } = eqClass;
      const isParked = pendingQueue.parked.has(eqClass) && staysParked(eqClass);
      if (wait) waits.push({ workload: head.key, wait, toldAt, told, restsUntil, isParked });
    }
  }
  return waits;
}

export function* restoreWaits(state: State, waits: readonly SavedWait[]): Generator<undefined> {
  // The replay of the objects is no news to these classes, so the waker hears of it before they are parked.
  do {
    refresh(state);
    yield;
  } while (state.scaleUps.hasWork || state.waker.wakeIdly(0));
  for (const { workload, wait, isParked, ...rest } of waits) {
    const { eqClass, localQueue } = state.workloads.get(workload) ?? {};
    if (!eqClass || !localQueue?.queue) continue;
    eqClass.wait = wait;
    if (isParked) park(state, localQueue.queue, eqClass, wait, rest.toldAt);
    else explain(state, eqClass, wait, rest.toldAt);
    Object.assign(eqClass, rest);
    yield;
  }
}
