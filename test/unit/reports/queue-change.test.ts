import { expect, test } from 'vitest';
import { Core } from '../../../src/admission/index.ts';
import { applyObjects } from '../../../src/cli/simulate/changes.ts';
import { clusterOf } from '../../../src/cli/simulate/cluster-files.ts';
import { objectsOf } from '../../../src/cli/simulate/objects.ts';
import { queueChangeOf } from '../../../src/reports/explain/queue-change.ts';
import { Simulation } from '../../../src/sim/simulation.ts';
import { clusterQueue, FLAVOR, flavor, job, localQueue } from '../../harness/builders.ts';
import type { Json } from '../../harness/index.ts';

const ALL: Json = { queues: true, workloads: true, nodes: true, namespaces: true, checks: true, assumesSettings: true };
const filed = (objects) => objects.map((document) => ({ file: 'test', document }));

/** The jobs of `settled` have had their turn. Those of `fresh` have only just come. */
async function changeOf(settled, changes, fresh: object[] = []) {
  const { core, now, tuning } = await clusterOf(
    filed([flavor({ name: FLAVOR }), localQueue(), ...settled]),
    {},
    'test',
  );
  const simulation = new Simulation(core.snapshot(), { ...tuning, now, runTimeOf: () => Infinity });
  for (const _ of simulation.run(now + 60_000));
  const apply = (to, objects) => applyObjects(to, objectsOf(filed(objects), new Set()), simulation.now);
  await apply(simulation.core, fresh);
  const before = simulation.core.snapshot();
  const changed = Core.from(before);
  await apply(changed, changes);
  const { change } = queueChangeOf(before, changed.snapshot(), ALL, { ...tuning, now: simulation.now });
  const lists = Object.entries(change).filter(([, list]) => list.length > 0);
  return Object.fromEntries(lists.map(([name, list]) => [name, list.map((it) => it.job?.name ?? it.clusterQueue)]));
}

const QUEUE = clusterQueue({ gpu: 8 });
const JOBS = [job({ name: 'runs', gpu: 6 }), job({ name: 'waits', gpu: 4 }), job({ name: 'huge', gpu: 12 })];

test.each([
  ['the same queue', QUEUE, {}],
  ['more quota', clusterQueue({ gpu: 12 }), { starts: ['waits'], possible: ['huge'] }],
  ['less quota', clusterQueue({ gpu: 2 }), { never: ['waits'] }],
  ['a LocalQueue that leads nowhere', localQueue({ clusterQueue: 'typo' }), { never: ['waits'] }],
  [
    'a queue that drains',
    clusterQueue({ gpu: 8, spec: { stopPolicy: 'HoldAndDrain' } }),
    { preempted: ['runs'], inactive: ['main'] },
  ],
])('what %s would do', async (_, change, effects) => {
  expect(await changeOf([QUEUE, ...JOBS], [change])).toEqual(effects);
});

test('a job that is about to start anyway is no effect of a change, unless that delays it', async () => {
  const [settled, fresh] = [[QUEUE, JOBS[0]], [job({ name: 'fresh', gpu: 2 })]];
  expect(await changeOf(settled, [clusterQueue({ gpu: 9 })], fresh)).toEqual({});
  expect(await changeOf(settled, [clusterQueue({ gpu: 7 })], fresh)).toEqual({ delayed: ['fresh'] });
});
