import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { JOB_KINDS } from '../../src/jobs/index.ts';
import { renderChart } from '../harness/helm.ts';
import { RUNTIME, SPECIMENS } from '../harness/kinds/specimens.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  cli,
  eventually,
  installCrds,
  job,
  localQueue,
  namespace,
  pod,
  priorityClass,
  queues,
  useCluster,
} from '../harness/vitest.ts';
import { LACKS_NODES, observe, QUEUE_LABEL } from './observations.ts';

const frameworks = [...JOB_KINDS.map(({ framework }) => framework), 'pod', 'deployment', 'statefulset'];
const resources = JOB_KINDS.flatMap(({ resource, blueprints }) => [resource, ...(blueprints?.resources ?? [])]);
const preemption = { withinClusterQueue: 'LowerPriority' };

// The tests share one scene: `train` leaves 3 GPUs free on each node, and the others wait.
const { cluster, api } = useCluster({
  berth: { config: { integrations: { frameworks } } },
  reset: false,
  async setup(it) {
    await Promise.all(['a', 'b'].map((name) => it.addNode({ name, cpu: 64, gpu: 8 })));
    await installCrds(
      it.api,
      resources.filter(({ kind }) => kind !== 'Job').map((each) => looseCrd(each)),
    );
    await queues(it, { gpu: 16, cpu: 64, memory: '64Gi', cohort: 'lab', preemption });
    await it.api.create(namespace('team'));
    for (const object of [priorityClass('high', 100), localQueue({ namespace: 'team' })]) await it.api.create(object);
  },
});
const { announced, runs, shows, waits } = observe(cluster);

const berth = (line, options?) => cli(options?.as ?? cluster.kubeconfig, line.split(' '), options);
const data = async (line, options?) => JSON.parse((await berth(`${line} -o json`, options)).stdout);
const yaml = (...objects) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
const trying = (objects, options?) => berth('explain -f -', { input: yaml(...objects), ...options });

test('explain says why jobs wait', async () => {
  await runs(await api.create(job({ name: 'train', pods: 2, gpu: 5 })), 2);
  await waits(await api.create(job({ name: 'sweep', gpu: 8 })));
  await waits(await api.create(job({ name: 'finetune', namespace: 'team', gpu: 6 })), LACKS_NODES);

  const [sweep, finetune, train] = await Promise.all(
    ['job/sweep', 'jobs.batch finetune -n team', 'job/train'].map((name) => berth(`explain ${name}`)),
  );
  expect(sweep).toMatchObject({ code: 0, stderr: '' });
  expect(sweep.stdout).toMatch(/^job\/sweep waits for quota and for room on the nodes\n {2}Queue +place . of 2/);
  expect(sweep.stdout).toContain('needs 8 example.com/gpu, with 6 of 16 free; held by job/train (10)');
  expect(finetune.stdout).toContain('0/2 nodes fit pod set "main": 2 NodeResourcesFit');
  expect(finetune.stdout).toMatch(
    /Nearest +. has 3 of the 6 example.com\/gpu that a pod needs; it runs job\/train in default/,
  );
  expect(finetune.stdout).toContain('ask for at most 3 example.com/gpu a pod');
  expect(train.stdout).toContain('2 pods of flavor default-flavor on a and b');
});

test('queues and nodes show the same scene', async () => {
  const [tree, room] = await Promise.all([berth('queues'), berth('nodes')]);
  expect(tree.stdout).toMatch(/^Cohort lab: 1 admitted, 2 waiting.*└─ ClusterQueue main.*10\/16.*job\/sweep/s);
  expect(room.stdout).toMatch(
    /6 of 16 free.*Largest pod now +3 example.com\/gpu, 64 cpu, 32Gi memory, on a or 1 other/s,
  );
});

describe("kubectl's habits", () => {
  test('-n, -A and the namespace of the context', async () => {
    const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
    const [{ context }] = config.contexts;
    const extra = join(cluster.dir, 'extra.kubeconfig');
    writeFileSync(extra, stringify({ contexts: [{ name: 'team', context: { ...context, namespace: 'team' } }] }));
    const as = `${cluster.kubeconfig}:${extra}`;
    const lines = [
      'explain',
      '-n team explain',
      'explain -A',
      'explain --context team',
      'explain --context=team -ndefault',
    ];
    const answers = await Promise.all(lines.map((line) => data(line, { as })));
    expect(answers.map(({ items }) => items.map(({ job }) => job.name).sort())).toEqual([
      ['sweep'],
      ['finetune'],
      ['finetune', 'sweep'],
      ['finetune'],
      ['sweep'],
    ]);
  });

  test('-o yaml holds what -o json does', async () => {
    const [asJson, asYaml] = await Promise.all([data('explain job/sweep'), berth('explain job/sweep -o yaml')]);
    expect(parse(asYaml.stdout)).toEqual(asJson);
    expect(asJson).toMatchObject({ unseen: [], items: [{ outlook: 'Waits', quota: [{ needs: '8', free: '6' }] }] });
  });

  test("no colour in a pipe, and none of the cluster's control characters anywhere", async () => {
    const odd = job({ name: 'odd', container: { '\u001b[2Jboo': 1 } });
    const env = { NO_COLOR: undefined, FORCE_COLOR: undefined };
    const [plain, coloured] = await Promise.all([
      trying([odd, job({ queue: 'main', nodeSelector: { zone: 'b' } })], { env }),
      trying([odd], { env: { ...env, FORCE_COLOR: '1' } }),
    ]);
    expect(plain.stdout).toContain('boo');
    expect(plain.stdout).not.toContain('\u001b');
    expect(coloured.stdout).toContain('\u001b[31m');
    expect(coloured.stdout).not.toContain('\u001b[2J');
  });

  test.for([
    ['explain job/absent', 'there is no Job absent in namespace default'],
    ['explain sweep', 'such as job/sweep'],
    ['explain jobs', 'such as jobs/NAME'],
    ['explain lq/main', 'LocalQueue main is not a job'],
    ['explain job/sweep -A', 'use -n'],
    ['explain -f absent.yaml', 'cannot read absent.yaml'],
    ['queues --context absent', 'no context "absent"'],
    ['nodes absent', 'there is no flavor absent'],
  ])('%s fails with a message', async ([line, message]) => {
    expect(await berth(line)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('explain -f', () => {
  test('names the victims, and changes nothing', async () => {
    const versions = async () =>
      (await Promise.all(['Job', 'Workload', 'Pod'].map((kind) => api.list(kind))))
        .flat()
        .map(({ metadata: { uid, generation, deletionTimestamp }, status }) => [
          uid,
          generation,
          deletionTimestamp,
          status.admission,
        ]);
    const before = await versions();
    const { code, stdout } = await trying([job({ name: 'urgent', gpu: 8, priorityClass: 'high' })]);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(/would preempt 1 job.*Preempts +job\/train, in the same queue/s),
    ]);
    expect(await versions()).toEqual(before);
  });

  test('one bad job does not stop the others, and the exit code tells of it', async () => {
    const input = yaml(
      job({ name: 'typo', spec: { paralelism: 2 } }),
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } },
      job({ name: 'lost', queue: 'absent' }),
      job({ name: 'classy', priorityClass: 'absent' }),
      job({ name: 'free', queue: null }),
      job({ name: 'small', gpu: 3 }),
    );
    const { code, stdout } = await berth('explain -f - -o json', { input });
    const { items, notes } = JSON.parse(stdout);
    expect([code, ...items.map(({ outlook }) => outlook)]).toEqual([
      3,
      'Never',
      'Never',
      'Never',
      'Unqueued',
      'Starts',
    ]);
    expect([items[0].details[0], notes[0]]).toEqual([
      expect.stringContaining('paralelism'),
      expect.stringContaining('ConfigMap'),
    ]);
  });

  test('reads a file however it was saved, a List, a CronJob and a directory', async () => {
    const one = job({ name: 'one', gpu: 9 });
    const { apiVersion, metadata, spec } = one;
    const jobTemplate = { metadata: { labels: metadata.labels }, spec };
    const files = {
      'clean.yaml': yaml(one),
      'windows.yml': `\ufeff---\n# nothing\n---\n${yaml(one)}---\n`.replaceAll('\n', '\r\n'),
      'list.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [one] }, null, '\t'),
      'cron.yaml': yaml({
        apiVersion,
        kind: 'CronJob',
        metadata: { name: 'one' },
        spec: { schedule: '@daily', jobTemplate },
      }),
      'README.md': '# No manifest',
    };
    const dir = join(cluster.dir, 'jobs');
    mkdirSync(dir);
    for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
    const { items } = await data(`explain -f ${dir}`);
    expect(items.map(({ summary }) => summary)).toEqual(Array(4).fill('cannot start: it fits no node'));
  });

  test('refuses input past its limits', async () => {
    const [large, many] = await Promise.all([
      berth('explain -f -', { input: '#'.repeat(9 * 2 ** 20) }),
      trying(Array(1001).fill({ apiVersion: 'batch/v1', kind: 'Job' })),
    ]);
    expect([large.stderr, many.stderr]).toEqual([
      expect.stringContaining('8 MiB'),
      expect.stringContaining('limit of 1000'),
    ]);
  });
});

test('every kind is explained alike before and after it is submitted', async () => {
  await queues(cluster, { name: 'tiny', cpu: '100m', memory: '64Gi' });
  await api.create(RUNTIME);
  const meta = (name) => ({ name, namespace: 'default', labels: { [QUEUE_LABEL]: 'tiny' } });
  const template = { metadata: { labels: { app: 'web' } }, spec: { containers: pod({ cpu: 1 }).spec.containers } };
  const serving = ['Deployment', 'StatefulSet'].map((kind) => ({
    apiVersion: 'apps/v1',
    kind,
    spec: { replicas: 1, selector: { matchLabels: { app: 'web' } }, template },
  }));
  const objects = [...SPECIMENS, ...serving, pod({ cpu: 1 })].map(({ apiVersion, kind, spec }) => ({
    ...{ apiVersion, kind, spec },
    metadata: meta(kind.toLowerCase()),
  }));
  const gist = ({ items }) =>
    items.map(({ job, summary, details, quota }) => [job.kind, [summary, ...details].join(': '), quota?.[0]?.needs]);
  const before = gist(await data('explain -f -', { input: yaml(...objects) }));
  const hopeless = 'cannot start: it asks for more than ClusterQueue tiny could ever grant';
  expect(before).toEqual(objects.map(({ kind }) => [kind, hopeless, expect.stringMatching(/^([1-9]\d*|\d{3,}m)$/)]));

  for (const object of objects) await api.create(object);
  await eventually(async () => {
    const queued = (await api.list('Workload')).filter(({ spec }) => spec.queueName === 'tiny');
    expect(queued).toHaveLength(objects.length);
  });
  const after = await data(`explain ${objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`).join(' ')}`);
  expect(gist(after)).toEqual(before);
  expect(after.items.filter(({ workload }) => !workload)).toEqual([]);
});

describe("with Kueue's user role in one namespace", () => {
  let as: string;

  test("explain gives the controller's reason, and says what it could not see", async () => {
    const roles = (await renderChart()).filter(
      ({ kind, metadata }) => kind === 'ClusterRole' && /^kueue-/.test(metadata.name),
    );
    for (const role of roles) await api.create(role);
    await cluster.kubectl(
      'create',
      'rolebinding',
      'ada',
      '-n',
      'team',
      '--clusterrole=kueue-batch-user-role',
      '--user=ada',
    );
    as = await cluster.kubeconfigFor({ user: 'ada' });
    for (const right of ['list workloads', 'list localqueues', 'create jobs'])
      await eventually(() => cluster.kubectl('auth', 'can-i', ...right.split(' '), '-n', 'team', '--as=ada'));

    const { code, stdout } = await berth('explain job/finetune -n team', { as });
    expect(code).toBe(0);
    expect(stdout).toMatch(/waits for room on the nodes.*place 1 of 1 in LocalQueue main.*0\/2 nodes fit/s);
    expect(stdout).toMatch(/Not seen, for lack of permission: .*clusterqueues.*nodes.*workloads of other namespaces/);
    expect(stdout).not.toContain('train');
  });

  test('the other commands show what they may', async () => {
    const input = yaml(...[{ queue: 'absent' }, { gpu: 99 }].map((options) => job({ namespace: 'team', ...options })));
    const [tree, room, drafts, foreign] = await Promise.all([
      berth('queues -n team', { as }),
      berth('nodes -n team', { as }),
      data('explain -n team -f -', { as, input }),
      berth('explain job/sweep', { as }),
    ]);
    expect(tree.stdout).toMatch(
      /^LocalQueue main in team, of ClusterQueue main: 0 admitted, 1 waiting.*job\/finetune/s,
    );
    expect(room).toMatchObject({ code: 1, stdout: expect.stringMatching(/Not seen.*nodes/) });
    expect(drafts.items.map(({ outlook }) => outlook)).toEqual(['Never', 'Unknown']);
    expect(foreign).toMatchObject({ code: 1, stderr: expect.stringContaining('forbidden') });
  });

  test('wait still fails fast', async () => {
    const huge = await api.create(job({ name: 'huge', namespace: 'team', pods: 17, gpu: 1, cpu: 4 }));
    await shows(huge, 'QuotaReserved', 'False');
    expect(await berth('wait job/huge -n team --for admitted', { as })).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('cannot start'),
    });
  });

  test("a priority class that is missing is suspected, and known from the controller's Event", async () => {
    const classy = await api.create(job({ name: 'classy', namespace: 'team', priorityClass: 'typo' }));
    await announced(classy, 'Warning ErrWorkloadCompose');
    const line = 'wait job/classy -n=team --for admitted';
    expect(await berth(`${line} --timeout 0`, { as })).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('typo may not exist'),
    });
    await cluster.kubectl('create', 'rolebinding', 'view', '-n', 'team', '--clusterrole=view', '--user=ada');
    await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'events', '-n', 'team', '--as=ada'));
    expect(await berth(line, { as })).toMatchObject({ code: 3, stdout: expect.stringContaining("typo doesn't exist") });
  });

  test('wait names the right that it lacks', async () => {
    const nobody = await cluster.kubeconfigFor({ user: 'nobody' });
    expect(await berth('wait job/sweep --for admitted', { as: nobody })).toMatchObject({
      code: 1,
      stderr: 'berth: you may not watch workloads or jobs in namespace default\n',
    });
  });

  test('each further right adds to the answer', async () => {
    const grant = async (name, resources) => {
      await cluster.kubectl('create', 'clusterrole', name, '--verb=list', `--resource=${resources}`);
      await cluster.kubectl('create', 'clusterrolebinding', name, `--clusterrole=${name}`, '--user=ada');
      await eventually(() => cluster.kubectl('auth', 'can-i', 'list', resources.split(',')[0], '-A', '--as=ada'));
      return (await berth('explain job/wide job/finetune -n team', { as })).stdout;
    };
    await waits(await api.create(job({ name: 'wide', namespace: 'team', pods: 7, gpu: 1 })));
    expect(await grant('queues', 'clusterqueues,cohorts,resourceflavors')).toMatch(/with 6 of 16 free\n/);
    expect(await grant('jobs', 'workloads,localqueues')).toMatch(/in ClusterQueue main.*held by job\/train/s);
    expect(await grant('nodes', 'nodes,pods')).toMatch(/Nearest +. has 3 of the 6.*Not seen/s);
  });
});
