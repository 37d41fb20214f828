import { setImmediate as nextTurn } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { isAlreadyExists, isConflict, messageOf } from '../errors.ts';
import { backOff, TimeSlice } from '../pacing.ts';
import { Congestion } from './congestion.ts';
import { FairLane, FifoLane, type Lane, type Linked } from './lane.ts';

/** Which writes go first when the API server is the limit. `status` and `event` are background work. */
export const WritePriority = { decision: 3, start: 2, status: 1, event: 0 } as const;
export type WritePriority = (typeof WritePriority)[keyof typeof WritePriority];

/** A key is `namespace/name`, or a name alone. At each priority the namespaces take turns, and each keeps its order. */
export interface WorkQueue {
  /** Queues `key` once, at the highest priority asked. A key that is running runs again afterwards. */
  add(key: string, priority: WritePriority): void;
  /** As `add`, or with a delay as `addAfter`, for any number of keys. They may be read later, a slice at a time. */
  addAll(keys: Iterable<string>, priority: WritePriority, delayMs?: number): void;
  /** Keeps one timer a key, the earliest: a reconcile that needs a later one sets it again. */
  addAfter(key: string, priority: WritePriority, delayMs: number): void;
}

/** `priority` is what this run was queued at, so that a reconciler can put off a write that is less urgent. */
type Reconcile = (key: string, priority: WritePriority) => Promise<void> | void;

export interface Failing {
  readonly reconciler: string;
  /** The longest that any of its keys has failed without a break, or 0. */
  readonly forMs: number;
}

interface Reconciler {
  readonly name: string;
  readonly reconcile: Reconcile;
  /** The keys that are queued or running. */
  readonly tasks: Map<string, Task>;
  readonly timers: Map<string, Timer>;
  /** Oldest first. */
  readonly failures: Map<string, { readonly count: number; readonly since: number }>;
}

interface Task extends Linked<Task> {
  readonly owner: Reconciler;
  readonly key: string;
  readonly namespace: string;
  /** The priority of the next run, if one is due. The task is in that lane unless it is running. */
  due: WritePriority | undefined;
  running: boolean;
}

interface Timer {
  readonly at: number;
  readonly handle: NodeJS.Timeout;
  priority: WritePriority;
}

const BACKGROUND_SLOTS = 1;
/** The gap between background starts while more urgent work is queued or running. */
const TRICKLE_MS = 100;
/** The steps of one admission follow each other more closely than this, so background work cannot slip in between. */
const LULL_MS = 5;
/** Events get one background start in this many, so that a backlog of statuses does not silence them. */
const EVENT_TURN = 8;
/** Adding so many takes a few milliseconds. */
const KEYS_PER_TURN = 1000;
/** `setTimeout` fires at once beyond this. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

function laneByNamespace(): Lane<Task> {
  return new FairLane<Task>(
    ({ namespace }) => namespace,
    () => new FifoLane(),
  );
}

/** Runs the reconcilers of all queues in one set of slots, by priority. p-queue is given only what can run now. */
export class Workers {
  readonly #slots: PQueue;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #reconcilers: Reconciler[] = [];
  readonly #lanes: Record<WritePriority, Lane<Task>> = {
    [WritePriority.decision]: laneByNamespace(),
    [WritePriority.start]: laneByNamespace(),
    [WritePriority.status]: new FairLane<Task>(({ owner }) => owner, laneByNamespace),
    [WritePriority.event]: new FifoLane(),
  };
  readonly #running = { urgent: 0, background: 0 };
  readonly #slice = new TimeSlice();
  readonly #congestion = new Congestion();
  #pausedUntil = 0;
  #backgroundStarts = 0;
  /** Counts turns of the event loop. A reconcile that ends in the turn it began in has sent nothing. */
  #turn = 0;
  #lullAt = 0;
  /** Since when background work has waited for urgent work. */
  #passedOverAt: number | undefined;
  #trickleTimer: NodeJS.Timeout | undefined;
  #waking = false;

  constructor(o: { concurrency: number; log: Logger; signal: AbortSignal }) {
    this.#slots = new PQueue({ concurrency: o.concurrency });
    this.#log = o.log;
    this.#signal = o.signal;
    this.#slots.addEventListener('next', () => (this.#slice.spent ? this.#wake() : this.#dispatch()));
    o.signal.addEventListener('abort', () => this.#cancelTimers(), { once: true });
  }

  queue(name: string, reconcile: Reconcile): WorkQueue {
    const owner: Reconciler = { name, reconcile, tasks: new Map(), timers: new Map(), failures: new Map() };
    this.#reconcilers.push(owner);
    return {
      add: (key, priority) => this.#add(owner, key, priority),
      addAll: (keys, priority, delayMs = 0) => void this.#addAll(owner, keys, priority, delayMs),
      addAfter: (key, priority, delayMs) => this.#addAfter(owner, key, priority, delayMs),
    };
  }

  failing(): Failing[] {
    return this.#reconcilers.map(({ name, failures }) => {
      const [oldest] = failures.values();
      return { reconciler: name, forMs: oldest ? performance.now() - oldest.since : 0 };
    });
  }

  /** Resolves when no reconcile is running. Once the signal is aborted, none starts. */
  idle(): Promise<void> {
    return this.#slots.onIdle();
  }

  #add(owner: Reconciler, key: string, priority: WritePriority): void {
    if (this.#signal.aborted) return;
    let task = owner.tasks.get(key);
    if (!task) {
      const namespace = key.slice(0, Math.max(0, key.indexOf('/')));
      task = { owner, key, namespace, due: undefined, running: false, previous: undefined, next: undefined };
      owner.tasks.set(key, task);
    }
    if (task.due !== undefined && task.due >= priority) return;
    if (!task.running) {
      if (task.due !== undefined) this.#lanes[task.due].remove(task);
      this.#lanes[priority].push(task);
      this.#wake();
    }
    task.due = priority;
  }

  async #addAll(owner: Reconciler, keys: Iterable<string>, priority: WritePriority, delayMs: number): Promise<void> {
    let count = 0;
    for (const key of keys) {
      this.#addAfter(owner, key, priority, delayMs);
      if (++count % KEYS_PER_TURN === 0) await nextTurn();
    }
  }

  #addAfter(owner: Reconciler, key: string, priority: WritePriority, delayMs: number): void {
    if (delayMs > 0) this.#addAt(owner, key, priority, performance.now() + delayMs);
    else this.#add(owner, key, priority);
  }

  #addAt(owner: Reconciler, key: string, priority: WritePriority, at: number): void {
    if (this.#signal.aborted) return;
    const old = owner.timers.get(key);
    const highest = old && old.priority > priority ? old.priority : priority;
    if (old && old.at <= at) {
      old.priority = highest;
      return;
    }
    clearTimeout(old?.handle);
    const fire = (): void => {
      owner.timers.delete(key);
      if (performance.now() < at) this.#addAt(owner, key, timer.priority, at);
      else this.#add(owner, key, timer.priority);
    };
    const delay = Math.min(Math.max(1, Math.ceil(at - performance.now())), MAX_TIMEOUT_MS);
    const timer: Timer = { at, priority: highest, handle: setTimeout(fire, delay) };
    owner.timers.set(key, timer);
  }

  #cancelTimers(): void {
    clearTimeout(this.#trickleTimer);
    for (const { timers } of this.#reconcilers) {
      for (const timer of timers.values()) clearTimeout(timer.handle);
      timers.clear();
    }
  }

  /** Dispatches on the next turn of the event loop, so a reconcile never runs inside the caller of `add`. */
  #wake(): void {
    if (this.#waking) return;
    this.#waking = true;
    setImmediate(() => {
      this.#waking = false;
      this.#turn++;
      this.#slice.restart();
      this.#dispatch();
    });
  }

  #dispatch(): void {
    while (!this.#signal.aborted && this.#slots.pending + this.#slots.size < this.#slots.concurrency) {
      const task = this.#nextTask();
      if (task?.due === undefined) return;
      this.#start(task, task.due);
      if (this.#slice.spent) {
        this.#wake();
        return;
      }
    }
  }

  #nextTask(): Task | undefined {
    const urgent = this.#lanes[WritePriority.decision].first ?? this.#lanes[WritePriority.start].first;
    const status = this.#lanes[WritePriority.status].first;
    const event = this.#lanes[WritePriority.event].first;
    const background = this.#backgroundStarts % EVENT_TURN === EVENT_TURN - 1 ? (event ?? status) : (status ?? event);
    if (!background) this.#passedOverAt = undefined;
    if (!background || this.#running.background >= BACKGROUND_SLOTS) return urgent;
    const now = performance.now();
    if (now < this.#pausedUntil) {
      this.#wakeIn(this.#pausedUntil - now);
      return urgent;
    }
    const isIdle = !urgent && this.#running.urgent === 0;
    if (isIdle && now >= this.#lullAt) return background;
    this.#passedOverAt ??= now;
    const trickleAt = this.#passedOverAt + TRICKLE_MS;
    if (now >= trickleAt) return background;
    if (!urgent) this.#wakeIn((isIdle ? Math.min(this.#lullAt, trickleAt) : trickleAt) - now);
    return urgent;
  }

  #wakeIn(delayMs: number): void {
    clearTimeout(this.#trickleTimer);
    this.#trickleTimer = setTimeout(() => this.#wake(), Math.ceil(delayMs));
  }

  #start(task: Task, priority: WritePriority): void {
    const kind = priority >= WritePriority.start ? 'urgent' : 'background';
    const [turn, passedOverAt] = [this.#turn, this.#passedOverAt];
    this.#wake();
    if (kind === 'background') {
      this.#backgroundStarts++;
      this.#passedOverAt = undefined;
    }
    this.#lanes[priority].remove(task);
    task.due = undefined;
    task.running = true;
    this.#running[kind]++;
    const run = async (): Promise<void> => {
      const began = performance.now();
      await this.#reconcile(task, priority);
      this.#running[kind]--;
      const hasWaited = turn !== this.#turn;
      const pause = hasWaited ? this.#congestion.pauseAfter(performance.now() - began, kind === 'background') : 0;
      if (kind === 'background' && pause > 0) this.#pausedUntil = performance.now() + pause;
      if (kind === 'urgent' && hasWaited) this.#lullAt = performance.now() + LULL_MS;
      // The trickle limits writes, so a reconcile that had nothing to write passes its place on.
      if (kind === 'background' && !hasWaited) this.#passedOverAt = passedOverAt;
      task.running = false;
      if (task.due === undefined) task.owner.tasks.delete(task.key);
      else this.#lanes[task.due as WritePriority].push(task);
    };
    void this.#slots.add(run);
  }

  async #reconcile({ owner, key }: Task, priority: WritePriority): Promise<void> {
    try {
      await owner.reconcile(key, priority);
      owner.failures.delete(key);
    } catch (err) {
      const { count = 0, since = performance.now() } = owner.failures.get(key) ?? {};
      const failures = count + 1;
      owner.failures.set(key, { count: failures, since });
      // A 409 means that the cache is behind, and the watch is about to cure that.
      const stale = isConflict(err) || isAlreadyExists(err);
      const fields = { queue: owner.name, key, failures };
      if (stale || this.#signal.aborted) this.#log.debug({ ...fields, error: messageOf(err) }, 'reconcile overtaken');
      else this.#log.warn({ ...fields, err }, 'reconcile failed; retrying');
      this.#addAfter(owner, key, priority, stale ? backOff(failures, 10, 1000) : backOff(failures, 100, 30_000));
    }
  }
}
