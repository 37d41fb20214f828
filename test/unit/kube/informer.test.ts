import pino from 'pino';
import { expect, test } from 'vitest';
import { Informer } from '../../../src/kube/informers/informer.ts';
import { lifetime, log, mockServer, THINGS, thing, until } from './mock-server.ts';

const list = (version, items, next) => (call) =>
  call.reply({ items, metadata: { resourceVersion: String(version), continue: next } });
const label = (object) => object && `${object.metadata.uid}@${object.metadata.resourceVersion}`;

/** Answers list calls from `lists`, in order, and leaves watches open for the test to drive. */
async function informerOver(lists, options = {}) {
  const { client, calls } = await mockServer((call) => call.query.watch || lists.shift()(call));
  const informer = new Informer(client, THINGS, { log, ...options });
  const changes = [];
  informer.onChange((next, old) => changes.push(`${label(old) ?? ''}>${label(next) ?? ''}`));
  const stop = lifetime();
  const watch = (n) => until(() => calls.filter((call) => call.query.watch)[n] ?? expect.unreachable());
  return { informer, changes, calls, watch, stop, start: () => informer.start(stop.signal) };
}

test('lists in pages, then follows the watch and keeps indexes current', async () => {
  const a = { metadata: { ...thing('a', 1).metadata, managedFields: [{}] }, colour: 'red' };
  const { informer, calls, changes, watch, start } = await informerOver([
    list(5, [a], 'more'),
    list(5, [thing('b', 2)]),
  ]);
  const byColour = informer.index((object) => (object.colour ? [object.colour] : []));
  await start();
  expect(calls[1].query.continue).toBe('more');
  expect(byColour('red')).toEqual([{ ...thing('a', 1), apiVersion: 'example.com/v1', kind: 'Thing', colour: 'red' }]);
  const stream = await watch(0);
  expect(stream.query).toMatchObject({ resourceVersion: '5', allowWatchBookmarks: 'true' });
  const line = Buffer.from(`${JSON.stringify({ type: 'MODIFIED', object: { ...thing('a', 6), colour: '青' } })}\n`);
  for (const byte of line) stream.response.write(Buffer.of(byte));
  stream.emit('DELETED', thing('b', 7));
  await until(() => expect(changes).toEqual(['>a@1', '>b@2', 'a@1>a@6', 'b@2>']));
  expect([byColour('red'), byColour('青').map(label)]).toEqual([[], ['a@6']]);
});

test.each([
  ['ends', (call) => call.response.end()],
  ['is cut inside an event', (call) => call.response.write('{"type":"ADD', call.cut)],
  ['reports a 500', (call) => call.emit('ERROR', { code: 500 })],
  ['stalls', () => {}],
])('resumes from the last bookmark when the watch %s', async (_, fault) => {
  const { informer, watch, start } = await informerOver([list(5, [])], { watchSeconds: 1 });
  await start();
  const first = await watch(0);
  first.emit('ADDED', thing('a', 6));
  first.emit('BOOKMARK', { metadata: { resourceVersion: '9' } });
  await until(() => expect(informer.size).toBe(1));
  fault(first);
  expect((await watch(1)).query.resourceVersion).toBe('9');
});

test('outlasts 429, 5xx and an expired page token in the first list, and a 429 on the watch', async () => {
  const fail = (status) => (call) => call.reply({}, status, { 'retry-after': '0' });
  const lists = [fail(429), fail(503), list(3, [thing('a', 1)], 'more'), fail(410), list(5, [thing('b', 4)])];
  const { informer, watch, start } = await informerOver(lists);
  await start();
  expect([...informer.values()].map(label)).toEqual(['b@4']);
  fail(429)(await watch(0));
  expect((await watch(1)).query.resourceVersion).toBe('5');
});

test.each([
  ['a 410', (call) => call.reply({}, 410)],
  ['a 410 inside the stream', (call) => call.emit('ERROR', { code: 410 })],
  ['garbage', (call) => call.response.write('<html>\n')],
])('after %s, a relist is diffed into events', async (_, fault) => {
  const before = [thing('same', 1), thing('changed', 2), thing('gone', 3), thing('reborn', 4)];
  const after = [thing('same', 1), thing('changed', 6), thing('reborn', 7, 'other'), thing('new', 8)];
  const { changes, watch, start } = await informerOver([list(5, before), list(9, after)]);
  await start();
  changes.length = 0;
  fault(await watch(0));
  expect((await watch(1)).query.resourceVersion).toBe('9');
  expect(changes).toEqual(['changed@2>changed@6', 'reborn@4>', '>other@7', '>new@8', 'gone@3>']);
});

test('a burst far larger than the buffers arrives whole and in order on one watch', async () => {
  const { changes, watch, start } = await informerOver([list(1, [])]);
  await start();
  const stream = await watch(0);
  const burst = Array.from({ length: 20_000 }, (_, i) => ({ ...thing(`t${i}`, i + 2), filler: 'x'.repeat(500) }));
  for (const object of burst) stream.emit('ADDED', object);
  await until(() => expect(changes.length).toBe(burst.length));
  expect(changes).toEqual(burst.map((object) => `>${label(object)}`));
});

test('a list from a restored etcd replaces the cache', async () => {
  const { informer, watch, start } = await informerOver([
    list(50, [thing('a', 40), thing('b', 45)]),
    list(9, [thing('a', 8)]),
  ]);
  await start();
  (await watch(0)).reply({ message: 'Timeout: Too large resource version: 50, current: 9' }, 504);
  await watch(1);
  expect([...informer.values()].map(label)).toEqual(['a@8']);
});

test('an observed reply is never undone by older news, and never resurrects an object', async () => {
  const { informer, changes, watch, start } = await informerOver([
    list(5, [thing('a', 1), thing('b', 2)]),
    list(11, [thing('a', 9)]),
  ]);
  await start();
  informer.observe(thing('a', 100));
  informer.observe(thing('c', 101));
  const stream = await watch(0);
  stream.emit('MODIFIED', thing('a', 9));
  stream.emit('DELETED', thing('c', 10, 'earlier'));
  stream.emit('DELETED', thing('b', 11));
  await until(() => expect(informer.get('ns/b')).toBeUndefined());
  informer.observe(thing('b', 8));
  stream.emit('ERROR', { code: 410 });
  await watch(1);
  expect(changes).toEqual(['>a@1', '>b@2', 'a@1>a@100', '>c@101', 'b@2>']);
});

test('an object that left the selector is not kept by a later reply', async () => {
  const { informer, watch, start } = await informerOver([list(5, [thing('a', 1)])], { labelSelector: 'x=y' });
  await start();
  informer.observe(thing('a', 7));
  (await watch(0)).emit('DELETED', thing('a', 6));
  await until(() => expect(informer.size).toBe(0));
  informer.observe(thing('a', 8));
  expect(informer.size).toBe(0);
});

test('a projection, index or handler that throws affects nothing else', async () => {
  const project = (object) => (object.metadata.name === 'bad' ? object.missing.field : object);
  const { informer, start } = await informerOver([list(5, [thing('bad', 1), thing('good', 2)])], { project });
  const seen = [];
  informer.index((object) => object.missing.field);
  informer.onChange((object) => object.missing.field);
  informer.onChange((object) => seen.push(label(object)));
  await start();
  expect(seen).toEqual(['good@2']);
});

test.each([401, 403, 404])('a %i on the first list rejects', async (status) => {
  const refuse = (call) => call.reply({}, status);
  await expect((await informerOver([refuse, refuse])).start()).rejects.toMatchObject({ status });
});

test('an abort before the first list rejects', async () => {
  const { start, stop } = await informerOver([() => stop.abort(new Error('stopping'))]);
  await expect(start()).rejects.toThrow('stopping');
});

test("takes its first list from the server's cache if allowed, and the latest if that fails", async () => {
  const versions = (calls) => calls.filter(({ query }) => !query.watch).map(({ query }) => query.resourceVersion);
  const cached = await informerOver([list(9, [thing('a', 7)], 'more'), list(9, [thing('b', 3)])], {
    notOlderThan: '7',
  });
  await cached.start();
  expect(cached.calls[0].query.resourceVersionMatch).toBe('NotOlderThan');
  expect([versions(cached.calls), cached.informer.newest]).toEqual([['7', undefined], '7']);

  const behind = await informerOver([(call) => call.reply({}, 504), list(9, [])], { notOlderThan: '7' });
  await behind.start();
  expect(versions(behind.calls)).toEqual(['7', undefined]);
});

test('a kind that it can do without is empty while forbidden, with a warning', async () => {
  const warnings = [];
  const log = pino({ level: 'warn' }, { write: (line) => warnings.push(JSON.parse(line).msg) });
  const options = { log, ifForbidden: 'things are not checked' };
  const never = await informerOver([(call) => call.reply({}, 403)], options);
  await never.start();
  expect([never.informer.size, warnings]).toEqual([0, ['things are not checked']]);

  const revoked = await informerOver([list(5, [thing('a', 1)])], options);
  await revoked.start();
  (await revoked.watch(0)).reply({}, 403);
  await until(() => expect(revoked.changes).toEqual(['>a@1', 'a@1>']));
});

test.each([
  ['is refused', (call) => call.reply({}, 403)],
  ['reports a 500', (call) => call.emit('ERROR', { code: 500 })],
  ['ends at once', (call) => call.response.end()],
  ['stalls', () => {}],
])('a watch that %s leaves the cache stale until a short one has run to its end', async (_, fault) => {
  const { informer, watch, start } = await informerOver([list(5, [])], { watchSeconds: 2 });
  let recoveries = 0;
  informer.freshness.onChange(() => informer.freshness.isStale || recoveries++);
  await start();
  fault(await watch(0));
  const trial = await watch(1);
  trial.emit('ADDED', thing('a', 6));
  await until(() => expect(informer.size).toBe(1));
  expect([informer.freshness.isStale, trial.query.timeoutSeconds]).toEqual([true, '1']);
  trial.response.end();
  await watch(2);
  expect([informer.freshness.isStale, recoveries]).toEqual([false, 1]);
});

test('one cut does not make the cache stale, but two in a row do', async () => {
  const { informer, watch, start } = await informerOver([list(5, [])]);
  await start();
  (await watch(0)).cut();
  const second = await watch(1);
  expect(informer.freshness.isStale).toBe(false);
  second.cut();
  await watch(2);
  expect(informer.freshness.isStale).toBe(true);
});

test('the cache is stale during a relist, but that is not failing', async () => {
  const held = Promise.withResolvers();
  const { informer, watch, start } = await informerOver([list(5, []), held.resolve]);
  await start();
  (await watch(0)).reply({}, 410);
  const call = await held.promise;
  expect([informer.freshness.staleForMs > 0, informer.freshness.failingForMs]).toEqual([true, 0]);
  list(9, [])(call);
  await watch(1);
  expect(informer.freshness.staleForMs).toBe(0);
});
