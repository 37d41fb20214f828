import { describe, expect, test } from 'vitest';
import { JOB_KINDS } from '../../../src/jobs/index.ts';
import { flawsOf } from '../../../src/jobs/settings.ts';
import { isAtRest, restored, started, suspended } from '../../../src/jobs/transitions.ts';
import { podSetsFor, standsFor, workloadFor } from '../../../src/jobs/workload.ts';
import { RUNTIME, SPECIMENS } from '../../harness/kinds/specimens.ts';

const GATE = { name: 'kueue.x-k8s.io/topology' };
const metadata = { name: 'job', namespace: 'default' };
const sent = (value) => JSON.parse(JSON.stringify(value));

function kindOf(name) {
  const kind = JOB_KINDS.find(({ resource }) => resource.kind === name);
  return kind.blueprints?.bind(() => RUNTIME) ?? kind;
}

test.for(SPECIMENS)('$kind carries a gate to every pod set, and loses it on stop', ({ kind: name, spec, podSets }) => {
  const kind = kindOf(name);
  const job = sent({ metadata, spec });
  kind.setSuspended(job, true);
  const injections = [{ schedulingGates: [GATE], annotations: { 'kueue.x-k8s.io/workload': 'w' } }];
  const launches = new Map(Object.keys(podSets).map((set) => [set, { injections }]));
  const running = sent(started(kind, job, launches).job);
  expect(kind.roles(running).map(({ template }) => template.spec.schedulingGates)).toEqual(
    [...launches].map(() => [GATE]),
  );
  for (const workload of [workloadFor(kind, job, {}, []), undefined]) {
    const stopped = sent(restored(kind, suspended(kind, running), workload));
    expect(stopped).toEqual(sent(job));
    expect(isAtRest(kind, stopped)).toBe(true);
  }
});

test.for(SPECIMENS)('$kind gives its Workload its user, and its expected duration if that is one', ({ kind, spec }) => {
  const told = (duration) => ({ 'berth.dev/expected-duration': duration, 'berth.dev/user': 'Ann B.' });
  const shown = (duration) =>
    workloadFor(kindOf(kind), { metadata: { ...metadata, annotations: told(duration) }, spec }, {}, []).metadata
      .annotations;
  expect(shown('1h30m')).toMatchObject(told('1h30m'));
  for (const bad of ['', '90', '-1h', '0', '2d', '9000h'])
    expect(shown(bad)).not.toHaveProperty(['berth.dev/expected-duration']);
});

test.for(SPECIMENS)('$kind without a spec is flawed, and can be suspended', ({ kind: name }) => {
  const kind = kindOf(name);
  const headless = 'needs a well-formed pod template with a container';
  const ofRay = { RayJob: 'is required without a clusterSelector', RayCluster: headless, RayService: headless };
  const message = ofRay[name] ?? 'must make from 1 to 18 pod sets, and makes 0';
  if (!kind.blueprints) expect(flawsOf(kind, { metadata })).toMatchObject([{ message }]);
  expect(isAtRest(kind, restored(kind, suspended(kind, { metadata }), undefined))).toBe(true);
});

test('MPI workers are numbered from 1 when the launcher works', () => {
  const { spec } = SPECIMENS.find(({ kind }) => kind === 'MPIJob');
  const podSets = podSetsFor(kindOf('MPIJob'), { metadata, spec: { ...spec, runLauncherAsWorker: true } });
  const offsets = podSets.map(({ template }) => template.metadata.annotations?.['kueue.x-k8s.io/pod-index-offset']);
  expect(offsets).toEqual([undefined, '1']);
});

test("an MPIJob's workers lose their rank offset on stop", () => {
  const kind = kindOf('MPIJob');
  const { spec, podSets } = SPECIMENS.find((each) => each.kind === 'MPIJob');
  const job = sent({ metadata, spec: { ...spec, runLauncherAsWorker: true } });
  kind.setSuspended(job, true);
  const running = sent(started(kind, job, new Map(Object.keys(podSets).map((set) => [set, { injections: [] }]))).job);
  expect(JSON.stringify(running)).toContain('pod-index-offset');
  expect(sent(restored(kind, suspended(kind, running), workloadFor(kind, job, {}, [])))).toEqual(sent(job));
});

test("Spark's dynamic allocation is refused in sparkConf too", () => {
  const spec = { sparkConf: { 'spark.dynamicAllocation.enabled': 'true' } };
  expect(kindOf('SparkApplication').validate({ metadata, spec })).toMatchObject([
    { path: 'spec.sparkConf[spark.dynamicAllocation.enabled]' },
  ]);
});

describe('derived templates, which Kueue compares container by container', () => {
  const specOf = (name) => SPECIMENS.find(({ kind }) => kind === name).spec;
  const containersOf = (name, spec) => sent(podSetsFor(kindOf(name), { metadata, spec })[0].template.spec.containers);
  const wrapping = (spec) => ({ components: [{ template: { apiVersion: 'v1', kind: 'Pod', spec } }] });
  const env = [{ name: 'MODE', value: 'fast' }];

  test.for([
    ['busybox', 'Always'],
    ['example.com:5000/busybox', 'Always'],
    ['busybox:latest', 'Always'],
    ['busybox:1', 'IfNotPresent'],
    ['busybox@sha256:abc', 'IfNotPresent'],
  ])("an AppWrapper's container of %s has the defaults, and no variables", ([image, imagePullPolicy]) => {
    const containers = [{ name: 'main', image, command: ['run'], env, ports: [{ containerPort: 80 }] }];
    const defaults = { terminationMessagePath: '/dev/termination-log', terminationMessagePolicy: 'File' };
    expect(containersOf('AppWrapper', wrapping({ containers }))).toEqual([
      { name: 'main', image, command: ['run'], imagePullPolicy, ...defaults },
    ]);
  });

  test("a TrainJob's has the trainer's command and variables, and Spark's its mounts", () => {
    const trainer = { command: ['train'], args: ['--fast'], env };
    expect(containersOf('TrainJob', { ...specOf('TrainJob'), trainer })).toMatchObject([trainer]);
    const volumeMounts = ['data', 'spark-local-dir-1', 'absent'].map((name) => ({ name, mountPath: `/${name}` }));
    const volumes = [{ name: 'data' }, { name: 'spark-local-dir-1' }];
    const [driver] = containersOf('SparkApplication', { volumes, driver: { volumeMounts } });
    expect(driver.volumeMounts).toEqual([volumeMounts[0]]);
  });

  const trainContainers = (step, container, spec, mlPolicy = {}) => {
    const template = {
      metadata: { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': step } },
      spec: { template: { spec: { containers: [container] } } },
    };
    const runtime = { spec: { mlPolicy, template: { spec: { replicatedJobs: [{ name: 'job', template }] } } } };
    const kind = JOB_KINDS.find(({ resource }) => resource.kind === 'TrainJob').blueprints.bind(() => runtime);
    return sent(podSetsFor(kind, { metadata, spec })[0].template.spec.containers);
  };

  test.for(['dataset', 'model'])("a TrainJob's %s initializer has its location, variables and Secret", (what) => {
    const name = `${what}-initializer`;
    const initializer = { [what]: { storageUri: 's3://new', env, secretRef: { name: 'keys' } } };
    expect(trainContainers(name, { name, env: [{ name: 'STORAGE_URI', value: 's3://old' }] }, { initializer })).toEqual(
      [{ name, env: [{ name: 'STORAGE_URI', value: 's3://new' }, ...env], envFrom: [{ secretRef: { name: 'keys' } }] }],
    );
  });

  test("the port of a TrainJob's policy replaces the first without a name, and is not added", () => {
    const named = { name: 'http', containerPort: 80 };
    const portsOf = (ports, policy) =>
      trainContainers('trainer', { name: 'node', ports }, { trainer: {} }, policy)[0].ports;
    expect(portsOf([named, { containerPort: 81 }], { torch: {} })).toEqual([named, { containerPort: 29500 }]);
    expect(portsOf([named], { torch: {} })).toEqual([named]);
    expect(portsOf([{ containerPort: 81 }], {})).toEqual([{ containerPort: 81 }]);
  });

  test("a TrainJob's patches of a container are merged in Kubernetes' order", () => {
    const mounts = (name, ...paths) => paths.map((mountPath) => ({ name, mountPath }));
    const spec = { containers: [{ name: 'node', env, volumeMounts: mounts('new', '/x', '/b') }] };
    const replicatedJobs = [{ name: 'job', template: { spec: { template: { spec } } } }];
    const runtimePatches = [{ manager: 'me', trainingRuntimeSpec: { template: { spec: { replicatedJobs } } } }];
    const container = { name: 'node', image: 'torch', volumeMounts: mounts('old', '/a', '/b', '/c') };
    const volumeMounts = [mounts('new', '/x'), mounts('old', '/a'), mounts('new', '/b'), mounts('old', '/c')].flat();
    expect(trainContainers('trainer', container, { runtimePatches })).toEqual([{ ...container, env, volumeMounts }]);
  });

  test("a Workload that lacks what Kueue leaves out keeps its quota, unless the job's size has changed", () => {
    const kind = kindOf('AppWrapper');
    const container = (cpu) => ({ name: 'main', image: 'busybox', resources: { requests: { cpu } } });
    const jobOf = (cpu) => ({
      metadata,
      spec: wrapping({ containers: [{ ...container(cpu), ports: [{ hostPort: 80 }] }] }),
    });
    const template = { spec: { containers: [container('1')], preemptionPolicy: 'PreemptLowerPriority' } };
    const waiting = { metadata, spec: { podSets: [{ name: 'job-0', count: 1, template }] } };
    const status = { admission: {}, conditions: [{ type: 'QuotaReserved', status: 'True' }] };
    for (const atRest of [true, false]) {
      expect(standsFor(kind, jobOf('1'), { ...waiting, status }, atRest)).toBe(true);
      expect(standsFor(kind, jobOf('2'), { ...waiting, status }, atRest)).toBe(false);
    }
    expect(standsFor(kind, jobOf('1'), waiting, true)).toBe(false);
    expect(containersOf('AppWrapper', jobOf('1').spec)[0].ports).toEqual([{ hostPort: 80 }]);
  });
});
