import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import type { Json } from '../../harness/api.ts';

const [CLUSTER, TRACE, SHARING] = ['cluster.yaml', 'trace.csv', 'sharing.yaml'].map(
  (name) => `examples/simulator/${name}`,
);
const EXAMPLE = `-f ${CLUSTER} --trace ${TRACE}`;
const directory = mkdtempSync(join(tmpdir(), 'berth-simulate-'));
afterAll(() => rmSync(directory, { recursive: true }));

function file(name, ...lines) {
  writeFileSync(join(directory, name), lines.join('\n'));
  return join(directory, name);
}

/** There is no kubeconfig. */
function simulate(line, env = {}) {
  const options = { env: { KUBECONFIG: join(directory, 'absent'), HOME: directory, ...env } };
  return new Promise<Json>((resolve) => {
    execFile(process.execPath, ['src/cli/bin.ts', 'simulate', ...line.split(' ')], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function data(line) {
  const { code, stdout, stderr } = await simulate(`${line} -o json`);
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

describe('berth simulate', () => {
  test('prints what the guide shows', async () => {
    const guide = readFileSync('docs/simulator.md', 'utf8');
    const examples = [...guide.matchAll(/^```console\n\$ berth simulate (-f examples.*)\n([^`]*)```/gm)];
    expect(examples.length).toBeGreaterThan(1);
    for (const [, line, shown] of examples) {
      const { stdout } = await simulate(line);
      for (const part of shown.split('…\n')) expect(stdout).toContain(part);
    }
  });

  test("the guide's sample trace and changes run on the example", async () => {
    const guide = readFileSync('docs/simulator.md', 'utf8');
    const sample = (type) => file(`sample.${type}`, guide.split(`\`\`\`${type}\n`)[1].split('```')[0]);
    const { before, summary } = await data(`-f ${CLUSTER} --trace ${sample('csv')} --with ${sample('yaml')}`);
    expect(before.summary).toMatchObject({ jobs: 2, neverStarted: 0, capacity: 32 });
    expect(summary).toMatchObject({ neverStarted: 0, capacity: 24 });
  });

  test('answers a trace of Unix times in Unix times', async () => {
    const rows = ['vision/main,1741908600,100,2,8', 'vision/main,1741908610,50,2,8'];
    const trace = file('unix.csv', 'queue,submit,duration,pods,example.com/gpu', ...rows);
    const { summary, jobs } = await data(`-f ${CLUSTER} --trace ${trace} --estimates`);
    expect(jobs).toMatchObject([
      { submit: 1741908600, start: 1741908600, end: 1741908700, estimate: { start: 1741908600 } },
      { submit: 1741908610, start: 1741908700, end: 1741908750 },
    ]);
    expect(summary).toMatchObject({ from: 1741908600, to: 1741908750 });
  });

  test("gives each job's times in the trace's seconds and order, and names one that never starts", async () => {
    const rows = ['late,vision/main,1010,50,2,8', 'early,vision/main,1000,100,2,8', 'huge,speech/main,1020,5,3,8'];
    const trace = file('three.csv', 'name,queue,at,duration,pods,example.com/gpu', ...rows);
    const { summary, jobs } = await data(`-f ${CLUSTER} --trace ${trace} --column submit=at`);
    expect(jobs).toMatchObject([
      { name: 'late', submit: 1010, start: 1100, end: 1150, evictions: 0 },
      { name: 'early', submit: 1000, start: 1000, end: 1100, evictions: 0 },
      { name: 'huge', submit: 1020, start: null, end: null, evictions: 0 },
    ]);
    expect(summary).toMatchObject({ jobs: 3, neverStarted: 1, utilisation: 0.5, idleWhileWaiting: 16 * 90 });
    expect(summary.stuck).toEqual([{ reason: expect.stringContaining('quota'), jobs: ['huge'] }]);
  });

  test('--estimates go by what is known on submission', async () => {
    const rows = ['vision/main,0,100,600,2,8', 'vision/main,10,100,600,2,8'];
    const trace = file('limits.csv', 'queue,submit,duration,limit,pods,example.com/gpu', ...rows);
    const { stdout } = await simulate(`-f ${CLUSTER} --trace ${trace} --estimates -o yaml`);
    expect(parse(stdout).jobs).toMatchObject([
      { start: 0, estimate: { start: 0, basis: 'now' } },
      { start: 100, estimate: { start: 600, basis: 'limit' } },
    ]);
  });

  test('--with puts the changed cluster at the top, and the other under before', async () => {
    const [plain, both] = await Promise.all([data(EXAMPLE), data(`${EXAMPLE} --with ${SHARING}`)]);
    expect(both.before).toEqual({ summary: plain.summary, jobs: plain.jobs });
    expect(both.summary.waits.mean).toBeLessThan(plain.summary.waits.mean);
    const evicted = both.jobs.filter(({ evictions }) => evictions > 0).map(({ name }) => name);
    expect(evicted).not.toEqual([]);
    expect(both.changes.jobs.filter(({ evictions }) => evictions > 0).map(({ name }) => name)).toEqual(evicted);
  });

  test('--hold-after and --fit reach the scheduler', async () => {
    // Small jobs keep every node partly in use, in front of a gang that needs them all.
    const queue = readFileSync(SHARING, 'utf8').replaceAll('nominalQuota: 16', 'nominalQuota: 99');
    const small = Array.from({ length: 12 }, (_, i) => `small-${i},vision/main,${300 * i},700,1,1`);
    const trace = file(
      'gang.csv',
      'name,queue,submit,duration,pods,example.com/gpu',
      'gang,vision/main,1,60,4,8',
      ...small,
    );
    const line = `-f ${CLUSTER} ${file('roomy.yaml', queue)} --trace ${trace}`;
    const [soon, late, advise] = await Promise.all(
      ['--hold-after 1m', '--hold-after 24h', '--fit advise'].map((flag) => data(`${line} ${flag}`)),
    );
    expect([soon.jobs[0].start, late.jobs[0].start]).toEqual([700, 4000]);
    expect(soon.summary.heldNotWhole).toBe(0);
    expect(advise.summary.heldNotWhole).toBeGreaterThan(0);
  });

  test('a gang that is never whole does not lengthen the period', async () => {
    const queue = readFileSync(SHARING, 'utf8').replaceAll('nominalQuota: 16', 'nominalQuota: 99');
    const rows = ['fits,vision/main,0,100,1,8', 'huge,vision/main,50,100,5,8'];
    const trace = file('unwhole.csv', 'name,queue,submit,duration,pods,example.com/gpu', ...rows);
    const { summary } = await data(`-f ${CLUSTER} ${file('ample.yaml', queue)} --trace ${trace} --fit advise`);
    expect(summary).toMatchObject({ to: 100, utilisation: 0.25, neverStarted: 1, heldNotWhole: 24 * 50 });
  });

  test('without a trace, runs the jobs in the files', async () => {
    const job = (name) => `---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  namespace: vision
  labels: {kueue.x-k8s.io/queue-name: main}
spec:
  activeDeadlineSeconds: 3600
  parallelism: 2
  template: {spec: {containers: [{name: main, image: main, resources: {limits: {example.com/gpu: 8}}}]}}`;
    const defaults = `apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: vision}
spec: {limits: [{type: Container, defaultRequest: {cpu: 32}}]}`;
    const files = `-f ${CLUSTER} -f ${file('jobs.yaml', job('one'), job('two'))}`;
    const [{ jobs, summary }, defaulted] = await Promise.all([
      data(files),
      data(`${files} ${file('range.yaml', defaults)}`),
    ]);
    // The pods' requests are those that the API server would give them.
    expect(summary).toMatchObject({ measure: { unit: 'GPU' }, utilisation: 0.5, bySize: [{ size: '9-16', jobs: 2 }] });
    expect(defaulted.summary.byResource.map(({ resource }) => resource)).toEqual(['cpu', 'example.com/gpu']);
    expect(jobs).toMatchObject([
      { name: 'one', start: 0, end: 3600 },
      { name: 'two', start: 3600, end: 7200 },
    ]);
  });

  test('the page is the same to the byte in any locale, and loads nothing', async () => {
    const line = `${EXAMPLE} --with ${SHARING} -o html`;
    const [one, other] = await Promise.all([
      simulate(line),
      simulate(line, { LC_ALL: 'de_DE.UTF-8', TZ: 'Asia/Tokyo' }),
    ]);
    expect(one.stdout).toBe(other.stdout);
    expect(one.stdout.match(/<svg/g)).toHaveLength(4);
    expect(one.stdout).not.toMatch(/<script|src=|href=|url\(|NaN/);
  });

  test.each([
    [`-f ${CLUSTER}`, 'there is no job to run'],
    [`-f ${CLUSTER} --estimates`, 'give one with --trace'],
    ['-f - --trace -', 'standard input can be read only once'],
  ])('refuses %s', async (line, message) => {
    expect(await simulate(line)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});
