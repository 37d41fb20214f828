import { expect, test } from 'vitest';
import { shapeOfPod } from '../../../src/fit/ledger/occupant.ts';
import { batchJob } from '../../../src/jobs/batch-job.ts';
import { Interner } from '../../../src/watch/interner.ts';
import { projectJob, projectPod, projectWorkload } from '../../../src/watch/projections.ts';
import { job, workload } from '../../harness/builders.ts';

test('Workloads lose nothing, and share a template only if it is equal', () => {
  const shared = new Interner();
  const given = [workload({ cpu: 1 }), workload({ cpu: 1, pods: 3 }), workload({ cpu: 2 })];
  const cached = given.map((each) => projectWorkload(structuredClone(each), shared));
  expect(cached).toEqual(given);
  expect(new Set(cached.map(({ spec }) => spec.podSets[0].template.spec)).size).toBe(2);
});

test('a job is whole until it ends, and keeps its outcome then', () => {
  const live = job({ cpu: 1 });
  expect(projectJob(batchJob, live, new Interner())).toEqual(live);
  const ended = { ...live, status: { conditions: [{ type: 'Complete', status: 'True' }] } };
  const cached = projectJob(batchJob, ended, new Interner());
  expect(cached.spec.template.spec.containers).toEqual([]);
  expect(batchJob.outcome(cached)).toEqual(batchJob.outcome(ended));
});

test('a pod keeps its controller, its priority and the node that it is nominated to', () => {
  const controller = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1', controller: true };
  const { metadata, spec, status } = projectPod(
    {
      metadata: { name: 'web-0', ownerReferences: [{ kind: 'ConfigMap', name: 'other', uid: '2' }, controller] },
      spec: { containers: [], priority: 7 },
      status: { nominatedNodeName: 'n0' },
    },
    new Interner(),
  );
  expect([metadata.ownerReferences, spec.priority, status.nominatedNodeName]).toEqual([[controller], 7, 'n0']);
});

const cpu = (cpu) => ({ resources: { requests: { cpu } } });

test.each([
  [
    'container',
    { containers: [{ name: 'main', ...cpu('2') }] },
    { containerStatuses: [{ name: 'main', ...cpu('7') }] },
  ],
  ['pod', { containers: [], ...cpu('2') }, cpu('7')],
])('a %s that is resized from 7 CPUs to 2 holds 7 until its node has done so', (_, spec, status) => {
  const cached = projectPod({ metadata: { name: 'p', generation: 2 }, spec, status }, new Interner());
  expect(shapeOfPod(cached).requests.get('cpu')).toBe(7000);
});

test('the interner keeps what is in use and forgets the rest', () => {
  const shared = new Interner();
  const [used, unused] = [shared.intern(['used']), shared.intern(['unused'])];
  for (let i = 0; i < 50; i++) {
    shared.intern([i, 'x'.repeat(100_000)]);
    expect(shared.intern(['used'])).toBe(used);
  }
  expect(shared.intern(['unused'])).not.toBe(unused);
});
