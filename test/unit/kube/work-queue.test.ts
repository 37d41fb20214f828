import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ApiError } from '../../../src/kube/errors.ts';
import { pause } from '../../../src/kube/pacing.ts';
import { Workers, WritePriority } from '../../../src/kube/workers/work-queue.ts';
import { lifetime, log } from './mock-server.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function queueOf(concurrency, reconcile = () => {}) {
  const stop = lifetime();
  const workers = new Workers({ concurrency, log, signal: stop.signal });
  const ran = [];
  const queue = workers.queue('test', (key) => reconcile(key, ran.push(key)));
  return { queue, ran, stop, workers };
}

test('keys run once each, by priority and then in order, and can be promoted', async () => {
  const { queue, ran } = queueOf(1);
  for (const key of ['event', 'status', 'start', 'decision']) queue.add(key, WritePriority[key]);
  queue.add('promoted', WritePriority.event);
  queue.add('promoted', WritePriority.decision);
  queue.add('decision', WritePriority.event);
  expect(ran).toEqual([]);
  await vi.runAllTimersAsync();
  expect(ran).toEqual(['decision', 'promoted', 'start', 'status', 'event']);
});

test('a key added while it runs waits, then runs once more', async () => {
  const { queue, ran } = queueOf(4, () => pause(100));
  queue.add('a', WritePriority.start);
  await vi.advanceTimersByTimeAsync(10);
  queue.add('a', WritePriority.start);
  queue.add('a', WritePriority.decision);
  await vi.advanceTimersByTimeAsync(10);
  expect(ran).toEqual(['a']);
  await vi.runAllTimersAsync();
  expect(ran).toEqual(['a', 'a']);
});

test('only the earliest timer is kept, and a very long one does not fire early', async () => {
  const { queue, ran } = queueOf(1);
  for (const delay of [500, 100, 900]) queue.addAfter('soon', WritePriority.status, delay);
  queue.addAfter('late', WritePriority.status, 2 ** 32);
  await vi.advanceTimersByTimeAsync(110);
  expect(ran).toEqual(['soon']);
  await vi.advanceTimersByTimeAsync(2 ** 32 - 200);
  expect(ran).toEqual(['soon']);
  await vi.advanceTimersByTimeAsync(200);
  expect(ran).toEqual(['soon', 'late']);
});

test('a conflict is retried sooner than another failure', async () => {
  const failures = { broken: new Error('broken'), stale: new ApiError(409, 'Conflict', '') };
  const { queue, ran } = queueOf(1, (key, n) => (n <= 2 ? Promise.reject(failures[key]) : undefined));
  for (const key of Object.keys(failures)) queue.add(key, WritePriority.start);
  await vi.runAllTimersAsync();
  expect(ran).toEqual(['broken', 'stale', 'stale', 'broken']);
});

test('background work holds one slot at most', async () => {
  const { queue, ran } = queueOf(8, () => pause(1000));
  for (let i = 0; i < 9; i++) queue.add(`s${i}`, i % 2 ? WritePriority.status : WritePriority.event);
  await vi.advanceTimersByTimeAsync(900);
  expect(ran).toHaveLength(1);
});

test.each([1, 2000])('beside %i urgent keys, background work gets a trickle', async (urgent) => {
  const { queue, ran } = queueOf(4, (key) => pause(key === 'd0' ? 5000 : 5));
  for (let i = 0; i < urgent; i++) queue.add(`d${i}`, WritePriority.decision);
  for (let i = 0; i < 100; i++) queue.add(`s${i}`, WritePriority.status);
  queue.add('event', WritePriority.event);
  await vi.advanceTimersByTimeAsync(1000);
  const background = ran.filter((key) => !key.startsWith('d'));
  expect(background).toContain('event');
  expect(background.length).toBeGreaterThanOrEqual(8);
  expect(background.length).toBeLessThanOrEqual(11);
});

test('a stop lets running work finish, starts nothing and leaves no timer', async () => {
  const { queue, ran, stop, workers } = queueOf(1, () => pause(100).then(() => ran.push('done')));
  queue.add('a', WritePriority.start);
  queue.add('b', WritePriority.start);
  queue.addAfter('c', WritePriority.start, 1e6);
  await vi.advanceTimersByTimeAsync(10);
  stop.abort();
  const idle = workers.idle().then(() => ran.push('idle'));
  await vi.advanceTimersByTimeAsync(200);
  await idle;
  expect([ran, vi.getTimerCount()]).toEqual([['a', 'done', 'idle'], 0]);
});

test('a long run of synchronous reconciles lets the event loop turn', async () => {
  vi.useRealTimers();
  const total = 100_000;
  const all = Promise.withResolvers();
  let ranBeforeTurn = total;
  const { queue, ran } = queueOf(8, (_, n) => {
    if (n === 1) setImmediate(() => (ranBeforeTurn = ran.length));
    if (n === total) all.resolve();
  });
  for (const priority of [WritePriority.status, WritePriority.decision])
    for (let i = 0; i < total; i++) queue.add(`k${i}`, priority);
  await all.promise;
  expect(ranBeforeTurn).toBeLessThan(total);
  expect(new Set(ran).size).toBe(total);
});

test("one reconciler's backlog of statuses does not hold up another's", async () => {
  const { queue, ran, workers } = queueOf(4, () => pause(5));
  const other = workers.queue('other', (key) => void ran.push(key));
  for (let i = 0; i < 100; i++) queue.add(`s${i}`, WritePriority.status);
  other.add('queue', WritePriority.status);
  await vi.runAllTimersAsync();
  expect(ran.slice(0, 3)).toContain('queue');
});

test.each(['decision', 'start', 'status'])("one namespace's backlog at priority %s holds up no other", async (name) => {
  const { queue, ran } = queueOf(1, () => pause(5));
  for (let i = 0; i < 200; i++) queue.add(`heavy/${i}`, WritePriority[name]);
  for (const key of ['light/0', 'light/1', 'cluster-wide']) queue.add(key, WritePriority[name]);
  await vi.runAllTimersAsync();
  expect(ran.slice(0, 7)).toEqual(['heavy/0', 'light/0', 'cluster-wide', 'heavy/1', 'light/1', 'heavy/2', 'heavy/3']);
  expect(ran).toHaveLength(203);
});

test('a namespace keeps its turn when one of its later keys is promoted', async () => {
  const { queue, ran } = queueOf(1);
  for (const key of ['a/0', 'a/1', 'b/0', 'c/0']) queue.add(key, WritePriority.start);
  for (const key of ['a/1', 'b/0']) queue.add(key, WritePriority.decision);
  await vi.runAllTimersAsync();
  expect(ran).toEqual(['a/1', 'b/0', 'a/0', 'c/0']);
});

test("an admission and a start wait for none of another tenant's 5,000 reasons", async () => {
  const { queue, ran } = queueOf(16, () => pause(5));
  for (let i = 0; i < 5000; i++) queue.add(`heavy/${i}`, WritePriority.status);
  await vi.advanceTimersByTimeAsync(102);
  const before = ran.length;
  queue.add('light/start', WritePriority.start);
  queue.add('light/admission', WritePriority.decision);
  await vi.advanceTimersByTimeAsync(1);
  expect(ran.slice(before)).toEqual(['light/admission', 'light/start']);
});

test('50,000 keys are read a thousand in each turn of the event loop, and all run', async () => {
  vi.useRealTimers();
  const all = Promise.withResolvers();
  const { queue, ran } = queueOf(8, (_, n) => n === 50_000 && all.resolve());
  let read = 0;
  function* keys() {
    while (read < 50_000) yield `heavy/${read++}`;
  }
  queue.addAll(keys(), WritePriority.start);
  expect(read).toBe(1000);
  await new Promise(setImmediate);
  expect(read).toBe(2000);
  await all.promise;
  expect(new Set(ran).size).toBe(50_000);
});

test('reconciles with nothing to write do not use up the trickle', async () => {
  const { queue, ran } = queueOf(4, (key) => (key.startsWith('noop') ? undefined : pause(5000)));
  queue.add('urgent', WritePriority.decision);
  for (let i = 0; i < 50; i++) queue.add(`noop${i}`, WritePriority.status);
  queue.add('write', WritePriority.status);
  await vi.advanceTimersByTimeAsync(150);
  expect(ran.at(-1)).toBe('write');
});

test('background work does not start between the steps of an admission', async () => {
  const { queue, ran } = queueOf(4, async (key) => {
    await pause(10);
    if (key !== 'create') return;
    queue.add('event', WritePriority.event);
    queue.addAfter('admit', WritePriority.decision, 2);
  });
  queue.add('create', WritePriority.start);
  await vi.runAllTimersAsync();
  expect(ran).toEqual(['create', 'admit', 'event']);
});

test('tells how long its oldest failure has lasted', async () => {
  const broken = new Set(['a', 'b']);
  const { queue, workers } = queueOf(1, (key) => broken.has(key) && Promise.reject(new Error('broken')));
  const seconds = () => Math.round(workers.failing()[0].forMs / 1000);
  for (const key of broken) {
    queue.add(key, WritePriority.start);
    await vi.advanceTimersByTimeAsync(100_000);
  }
  expect(seconds()).toBe(200);
  broken.delete('a');
  await vi.advanceTimersByTimeAsync(40_000);
  expect(seconds()).toBe(140);
  broken.clear();
  await vi.advanceTimersByTimeAsync(40_000);
  expect(workers.failing()).toEqual([{ reconciler: 'test', forMs: 0 }]);
});
