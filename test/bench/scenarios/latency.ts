/** One Job at a time, each through its whole life, on an otherwise idle cluster. */
import { flavor, type Json, job, QUEUE } from '../../harness/index.ts';
import { holds } from '../observer.ts';
import { createAll, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { percentile } from '../statistics.ts';
import { names, nodes, POOL, queuePair, queuesReport } from './fleet.ts';

const JOBS = 21;
const WARM_UP_JOBS = 3;

interface Life {
  createdAt: number;
  startedAt?: number;
  boundAt?: number;
  complete?: boolean;
}

async function follow({ api }: Rig, lives: Map<string, Life>): Promise<void> {
  await api.watch('Job', (_, seen: Json) => {
    const life = lives.get(seen.metadata.name);
    if (life && !seen.spec.suspend) life.startedAt ??= performance.now();
    if (life) life.complete = holds(seen, 'Complete');
  });
  await api.watch('Pod', (_, { metadata, spec }: Json) => {
    const life = lives.get(metadata.labels['batch.kubernetes.io/job-name']);
    if (life && spec.nodeName) life.boundAt ??= performance.now();
  });
}

async function runJob({ api, observer }: Rig, lives: Map<string, Life>, name: string): Promise<Life> {
  const life: Life = { createdAt: performance.now() };
  lives.set(name, life);
  const created = await api.create(job({ name, cpu: 1, runFor: '10ms' }));
  if (!created.spec.suspend) throw new Error(`no webhook suspended Job ${name}`);
  await observer.until(`Job ${name} to finish`, () => life.complete && observer.counts.finished === lives.size);
  await observer.quiet(150);
  return life;
}

async function run(rig: Rig): Promise<Measurement> {
  await createAll(rig.api, [flavor({ nodeLabels: POOL }), ...nodes(10), ...queuePair(QUEUE, { cpu: 80 })]);
  const lives = new Map<string, Life>();
  await Promise.all([rig.observer.start(rig.api), follow(rig, lives)]);
  await rig.controller.start();
  await queuesReport(rig, 0);
  for (const name of names('warm-up', WARM_UP_JOBS)) await runJob(rig, lives, name);

  const stop = await rig.profile();
  const measured: Life[] = [];
  for (const name of names('job', rig.scaled(JOBS, 3))) measured.push(await runJob(rig, lives, name));
  const until = (state: 'startedAt' | 'boundAt', percent: number): number =>
    percentile(
      measured.map((life) => (life[state] ?? Number.NaN) - life.createdAt),
      percent,
    );
  const figures = { median: until('startedAt', 50), p90: until('startedAt', 90), bound: until('boundAt', 50) };
  return { figures, profile: await stop(measured.length) };
}

export const latency: Scenario = {
  title: 'Job created to started (unsuspended), on an idle cluster of 10 nodes',
  runsPods: true,
  figures: {
    median: { label: 'median, ms', targets: [{ against: 'kueue', is: '<=', bound: 0.7 }] },
    p90: { label: '90th percentile, ms' },
    bound: { label: 'median until its pod is bound, ms' },
  },
  run,
};
