import { expect, test } from 'vitest';
import { Interner } from '../../../src/controllers/interner.ts';
import { projectJob, projectWorkload } from '../../../src/controllers/projections.ts';
import { batchJob } from '../../../src/jobs/batch-job.ts';
import { job, workload } from '../../harness/builders.ts';

test('Workloads lose nothing, and share a template only if it is equal', () => {
  const shared = new Interner();
  const given = [workload({ cpu: 1 }), workload({ cpu: 1, pods: 3 }), workload({ cpu: 2 })];
  const cached = given.map((each) => projectWorkload(structuredClone(each), shared));
  expect(cached).toEqual(given);
  expect(new Set(cached.map(({ spec }) => spec.podSets[0].template)).size).toBe(2);
});

test('a job is whole until it ends, and keeps its outcome then', () => {
  const live = job({ cpu: 1 });
  expect(projectJob(batchJob, live, new Interner())).toEqual(live);
  const ended = { ...live, status: { conditions: [{ type: 'Complete', status: 'True' }] } };
  const cached = projectJob(batchJob, ended, new Interner());
  expect(cached.spec.template.spec.containers).toEqual([]);
  expect(batchJob.outcome(cached)).toEqual(batchJob.outcome(ended));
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
