import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { runElected } from '../../../src/kube/election/lease.ts';
import { lifetime, log, mockServer, THINGS, thing, until } from './mock-server.ts';

/** Serves one Lease. `state.fault` answers in its place while it is set. */
async function election(lead, { spec, metadata, fault, watchHealth, ...clientOptions } = {}) {
  const state = { lease: spec && { metadata: { ...metadata, ...thing('lock', 1).metadata }, spec }, fault };
  const { client, calls } = await mockServer((call, n) => {
    if (state.fault) return state.fault(call);
    if (call.method === 'GET') return call.reply(state.lease ?? {}, state.lease ? 200 : 404);
    if (call.body.metadata.resourceVersion !== state.lease?.metadata.resourceVersion) return call.reply({}, 409);
    state.lease = { metadata: { ...call.body.metadata, ...thing('lock', n + 1).metadata }, spec: call.body.spec };
    return call.reply(state.lease);
  }, clientOptions);
  const stop = lifetime();
  const terms = [];
  const timing = { leaseDurationMs: 3000, renewDeadlineMs: 2000, retryPeriodMs: 20 };
  const options = {
    client,
    namespace: 'ns',
    name: 'lock',
    identity: 'me',
    log,
    signal: stop.signal,
    watchHealth,
    ...timing,
  };
  const done = runElected(options, (term) => {
    terms.push(term);
    return lead ? lead(term) : once(term.signal, 'abort').then(() => undefined);
  });
  return { state, calls, terms, stop, done };
}

test('a silent holder is replaced whatever its clock says, and renewals ignore the rate limit', async () => {
  const spec = {
    holderIdentity: 'other',
    leaseDurationSeconds: 1,
    renewTime: '2999-01-01T00:00:00.000000Z',
    leaseTransitions: 4,
  };
  const { state, calls, terms, stop, done } = await election(undefined, { spec, qps: 0.001, burst: 1 });
  await until(() => expect(terms).toHaveLength(1));
  expect(calls[1].method).toBe('GET');
  expect(state.lease.spec).toMatchObject({ holderIdentity: 'me', leaseDurationSeconds: 3, leaseTransitions: 5 });
  stop.abort();
  await done;
  expect(state.lease.spec.holderIdentity).toBe('');
});

test('a leader that cannot renew steps down, and leads again when it can', async () => {
  const { state, terms } = await election();
  await until(() => expect(terms).toHaveLength(1));
  state.fault = () => {};
  await once(terms[0].signal, 'abort');
  state.fault = undefined;
  await until(() => expect(terms).toHaveLength(2));
});

test('a leader that was frozen past its deadline writes nothing, even before its timers run', async () => {
  const { calls, terms } = await election();
  await until(() => expect(terms).toHaveLength(1));
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now() + 2000);
  onTestFinished(() => clock.mockRestore());
  await expect(terms[0].client.create(THINGS, thing('a', 1))).rejects.toThrow('no longer the leader');
  expect(calls.filter((call) => call.path.includes('things'))).toEqual([]);
});

test('a leader whose Lease was taken steps down and leaves it alone', async () => {
  const { state, terms, stop, done } = await election();
  await until(() => expect(terms).toHaveLength(1));
  state.lease = { ...thing('lock', 1), spec: { holderIdentity: 'other', leaseDurationSeconds: 60 } };
  await once(terms[0].signal, 'abort');
  stop.abort();
  await done;
  expect(state.lease.spec.holderIdentity).toBe('other');
});

test('a leader that fails releases the Lease and rejects', async () => {
  const { state, done } = await election(() => Promise.reject(new Error('broken')));
  await expect(done).rejects.toThrow('broken');
  expect(state.lease.spec.holderIdentity).toBe('');
});

test('a missing permission rejects at once', async () => {
  const { done } = await election(undefined, { fault: (call) => call.reply({}, 403) });
  await expect(done).rejects.toMatchObject({ status: 403 });
});

test('a handover reaches the next leader, unless another program has led in between', async () => {
  const first = await election((term) => once(term.signal, 'abort').then(() => '42'));
  await until(() => expect(first.terms).toHaveLength(1));
  first.stop.abort();
  await first.done;
  const { metadata, spec } = first.state.lease;
  const next = await election(undefined, { metadata, spec });
  const later = await election(undefined, { metadata, spec: { ...spec, renewTime: '2999-01-01T00:00:00.000000Z' } });
  await until(() => expect([...next.terms, ...later.terms].map(({ handover }) => handover)).toEqual(['42', undefined]));
  expect(next.state.lease.metadata.annotations).toEqual({});
});

test('a leader whose watches fail passes the Lease to a volunteer, but not once they work again', async () => {
  let failingWatches = [];
  const { state, terms } = await election(undefined, { watchHealth: { failingWatches: () => failingWatches } });
  const notes = () => state.lease.metadata.annotations;
  const volunteer = () => {
    const annotations = { ...notes(), 'berth.dev/successor': 'other' };
    state.lease = { ...state.lease, metadata: { ...thing('lock', 1).metadata, annotations } };
  };
  await until(() => expect(terms).toHaveLength(1));
  volunteer();
  await until(() => expect(notes()).toEqual({}));
  failingWatches = ['pods', 'nodes'];
  await until(() => expect(notes()).toEqual({ 'berth.dev/blind': 'me pods,nodes' }));
  expect(terms[0].signal.aborted).toBe(false);

  volunteer();
  await until(() => expect(state.lease.spec).toMatchObject({ holderIdentity: 'other', leaseTransitions: 1 }));
  expect([terms[0].signal.aborted, notes()]).toEqual([true, {}]);
});

test.each([
  ['other pods', 'me'],
  ['earlier pods', undefined],
])('with the Lease marked blind by "%s", the volunteer is %s', async (mark, successor) => {
  const { state, calls } = await election(undefined, {
    spec: { holderIdentity: 'other', leaseDurationSeconds: 60 },
    metadata: { annotations: { 'berth.dev/blind': mark } },
    watchHealth: { canWatch: async () => true },
  });
  await until(() => expect(calls.length).toBeGreaterThan(10));
  expect(state.lease.metadata.annotations['berth.dev/successor']).toBe(successor);
  expect(state.lease.spec.holderIdentity).toBe('other');
});
