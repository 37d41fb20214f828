import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Core } from '../../../src/admission/index.ts';
import { is } from '../../../src/api/workload-state.ts';
import { Metrics, runControllers } from '../../../src/controllers/index.ts';
import { withRebuilds } from '../../../src/controllers/rebuilds.ts';
import * as build from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { MemoryApi } from './memory-api.ts';

const settings = { ...new World().policy, namespace: 'berth', raceTimeoutMs: 60_000, roomGraceMs: 60_000 };
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });
const { apply } = Core.prototype;

/** A leader of a cluster with quota for two Workloads. */
async function lead() {
  const api = new MemoryApi();
  const objects = [build.namespace('default'), build.flavor(), build.node(), build.clusterQueue({ cpu: 2 })];
  for (const object of [...objects, build.localQueue()]) api.put(object);
  const stopped = new AbortController();
  const errors = [];
  const log = pino({ level: 'error' }, { write: (line) => errors.push(JSON.parse(line)) });
  const lists = vi.spyOn(api, 'pages');
  const metrics = new Metrics(new Registry(), settings.config);
  const { promise: synced, resolve: onSynced } = Promise.withResolvers();
  const term = {
    client: api,
    settings,
    metrics,
    watchHealth: {},
    log,
    signal: stopped.signal,
    handover: '1',
    onSynced,
  };
  const led = runControllers(term);
  onTestFinished(async () => {
    stopped.abort();
    await led;
    vi.restoreAllMocks();
  });
  await synced;
  return {
    api,
    errors,
    submit: (name) => api.put(build.workload({ name, cpu: 1 })),
    admitted: () => api.all('Workload').flatMap((each) => (is(each, 'Admitted') ? [each.metadata.name] : [])),
    /** For each term, the version from which it would take the API server's cached list of Workloads. */
    terms: () =>
      lists.mock.calls.flatMap(([{ kind }, { notOlderThan }]) => (kind === 'Workload' ? [notOlderThan] : [])),
  };
}

function throwOn(isBad) {
  vi.spyOn(Core.prototype, 'apply').mockImplementation(function (event, now) {
    if (event.object && isBad(event.object)) throw new Error('a bug');
    apply.call(this, event, now);
  });
}

test.each([
  [
    'apply',
    () => {
      let throws = 1;
      throwOn(({ metadata }) => metadata.name === 'second' && throws-- > 0);
    },
  ],
  [
    'decide',
    () =>
      vi.spyOn(Core.prototype, 'decide').mockImplementationOnce(function* () {
        yield undefined;
        throw new Error('a bug');
      }),
  ],
])('a throw out of %s ends the term, and the next goes on from a consistent list', async (_, plantBug) => {
  const leader = await lead();
  leader.submit('first');
  await eventually(() => expect(leader.admitted()).toEqual(['first']));
  plantBug();
  leader.submit('second');
  leader.submit('third');
  await eventually(() => expect(leader.api.all('Workload').every(({ status }) => status?.conditions)).toBe(true));
  expect(leader.admitted()).toEqual(['first', 'second']);
  expect(leader.terms()).toEqual(['1', undefined]);
  expect(leader.errors.filter(({ err }) => err?.message === 'a bug')).toMatchObject([
    { msg: 'the core has failed; listing everything again to rebuild it' },
  ]);
});

test('an object that breaks a second core is left out until it is edited', async () => {
  const leader = await lead();
  throwOn(({ spec }) => spec?.priority === 13);
  const poison = leader.api.put(build.workload({ name: 'poison', cpu: 1, priority: 13 }));
  leader.submit('other');
  await eventually(() => expect(leader.admitted()).toEqual(['other']));
  expect(leader.errors.filter(({ kind }) => kind)).toMatchObject([{ kind: 'Workload', key: 'default/poison' }]);
  leader.api.edit(poison, { metadata: { labels: { touched: 'yes' } } });
  leader.api.edit(poison, { spec: { priority: 1 } });
  await eventually(() => expect(leader.admitted()).toEqual(['poison', 'other']));
  expect(leader.terms()).toHaveLength(3);
});

test('a core that has thrown gives no facts to write, and no version is handed over', async () => {
  onTestFinished(() => void vi.restoreAllMocks());
  throwOn(() => true);
  const stopped = new AbortController();
  const options = { settings, log: pino({ level: 'silent' }), signal: stopped.signal };
  const result = await withRebuilds(options, async (core, signal) => {
    core.apply({ kind: 'Node', key: 'node', object: build.node() }, 0);
    expect(signal.aborted).toBe(true);
    expect(() => core.factsOf('default/any')).toThrow('the core has failed');
    expect(() => core.steer('default/any', 0)).toThrow('the core has failed');
    stopped.abort();
    return '7';
  });
  expect(result).toBeUndefined();
});
