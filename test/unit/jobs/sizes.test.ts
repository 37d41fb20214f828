import { describe, expect, test } from 'vitest';
import { podRequests, rounded } from '../../../src/api/pod-requests.ts';
import { formatAmounts } from '../../../src/api/quantity.ts';
import { futurePod } from '../../../src/fit/model/future-pod.ts';
import { withoutEarlierStart } from '../../../src/jobs/child-job.ts';
import { JOB_KINDS } from '../../../src/jobs/index.ts';
import { flawsOf } from '../../../src/jobs/settings.ts';
import { started } from '../../../src/jobs/transitions.ts';
import { outgrows, podSetsFor, standsFor } from '../../../src/jobs/workload.ts';
import { needOf } from '../../../src/lifecycle/provisioning/order.ts';
import { GPU, job, merge } from '../../harness/builders.ts';
import { pods, RAY_CLUSTER, RUNTIME, SPECIMENS } from '../../harness/kinds/specimens.ts';

const metadata = { name: 'job', namespace: 'default' };
const sent = (value) => JSON.parse(JSON.stringify(value));
const kindOf = (name) => JOB_KINDS.find(({ resource }) => resource.kind === name);
const spark = kindOf('SparkApplication');
const RESERVED = { admission: {}, conditions: [{ type: 'QuotaReserved', status: 'True' }] };

const rayWith = (group) => ({ ...RAY_CLUSTER, workerGroupSpecs: [{ groupName: 'g', template: pods(), ...group }] });
const wrapped = (spec) => ({ components: [{ template: { apiVersion: 'ray.io/v1', kind: 'RayCluster', spec } }] });
const RAY_KINDS = {
  RayCluster: (cluster) => cluster,
  RayJob: (rayClusterSpec) => ({ rayClusterSpec }),
  RayService: (rayClusterConfig) => ({ rayClusterConfig }),
  AppWrapper: wrapped,
};

test.for([
  [{ minReplicas: 4 }, 4],
  [{ replicas: 0, minReplicas: 4, numOfHosts: 2 }, 8],
  [{ replicas: 9, maxReplicas: 3 }, 3],
  [{ replicas: 2, suspend: true }, 0],
  [{}, 0],
])('the Ray group %j has %i pods', ([group, count]) => {
  for (const [name, specOf] of Object.entries(RAY_KINDS))
    expect(podSetsFor(kindOf(name), { metadata, spec: specOf(rayWith(group)) })[1].count, name).toBe(count);
});

test.for([
  [{}, { requests: { cpu: '1', memory: '2Gi' }, limits: { [GPU]: 8 } }],
  [undefined, { requests: { cpu: '4', memory: '2Gi' }, limits: { [GPU]: 8 } }],
])("a TrainJob's resourcesPerNode is laid over those of a runtime with the policy %j", ([mlPolicy, expected]) => {
  const node = structuredClone(RUNTIME.spec.template.spec.replicatedJobs[0]);
  node.template.spec.template.spec.containers[0].resources = { requests: { cpu: '4' }, limits: { [GPU]: 8 } };
  const runtime = { spec: { mlPolicy, template: { spec: { replicatedJobs: [node] } } } };
  const spec = { trainer: { resourcesPerNode: { requests: { cpu: '1', memory: '2Gi' } } } };
  const [podSet] = podSetsFor(
    kindOf('TrainJob').blueprints.bind(() => runtime),
    { metadata, spec },
  );
  expect(sent(podSet.template.spec.containers[0].resources)).toEqual(expected);
});

describe("Spark's executors", () => {
  const executors = (spec) => podSetsFor(spark, { metadata, spec })[1];
  const asks = ({ template }) => formatAmounts(rounded(podRequests(futurePod(template.spec))));
  const conf = (settings) => Object.fromEntries(Object.entries(settings).map(([key, it]) => [`spark.${key}`, it]));
  const asking = (requests, name = 'other') => ({ name, resources: { requests } });

  test.for([
    [{}, 1],
    [{ sparkConf: conf({ 'executor.instances': '5' }) }, 5],
    [{ sparkConf: conf({ 'executor.instances': '5' }), executor: { instances: 2 } }, 2],
  ])('of %j number %i', ([spec, count]) => {
    expect(executors(spec).count).toBe(count);
  });

  test.for([
    [{}, '1', '1408Mi'],
    [{ executor: { cores: 4, coreLimit: '6', memory: '10g' } }, '4', '11Gi'],
    [{ executor: { cores: 4, coreRequest: '500m', memory: '512m', memoryOverhead: '512' } }, '500m', '1Gi'],
    [{ type: 'Python', executor: { memory: '10g' } }, '1', '14Gi'],
    [{ memoryOverheadFactor: '0.5', executor: { memory: '2g' } }, '1', '3Gi'],
    [
      { sparkConf: conf({ 'executor.cores': '3', 'executor.memory': '4g', 'executor.memoryOverhead': '1g' }) },
      '3',
      '5Gi',
    ],
    [{ executor: { cores: 2 }, sparkConf: conf({ 'kubernetes.executor.request.cores': '0.1' }) }, '100m', '1408Mi'],
    [
      { type: 'Python', sparkConf: conf({ 'executor.memoryOverheadFactor': '1', 'executor.pyspark.memory': '1g' }) },
      '1',
      '3Gi',
    ],
    [{ sparkConf: conf({ 'memory.offHeap.enabled': 'true', 'memory.offHeap.size': '640m' }) }, '1', '2Gi'],
    [{ executor: { sidecars: [asking({ cpu: '1' })] } }, '2', '1408Mi'],
    [
      { executor: { template: { spec: { containers: [asking({ cpu: '9' }, 'main'), asking({ cpu: '2' })] } } } },
      '3',
      '1408Mi',
    ],
  ])('of %j ask for %s CPUs and %s', ([spec, cpu, memory]) => {
    expect(asks(executors(spec))).toEqual({ cpu, memory });
  });

  test.for([
    { executor: { gpu: { name: GPU, quantity: 2 } } },
    { sparkConf: conf({ 'executor.resource.gpu.amount': '2', 'executor.resource.gpu.vendor': 'example.com' }) },
    { executor: { template: { spec: { containers: [{ name: 'main', resources: { limits: { [GPU]: 2 } } }] } } } },
  ])('of %j ask for two GPUs', (spec) => {
    expect(asks(executors(spec))[GPU]).toBe('2');
  });

  test('are asked of an autoscaler with no container that requests more than its pod', () => {
    const podSet = sent(executors({ executor: { cores: 1, coreLimit: '1200m' } }));
    const around = { catalog: { flavors: new Map(), defaultsFor: () => ({}) }, policy: {} };
    const { spec } = needOf({ metadata, spec: { podSets: [podSet] } }, {}, around).items[0].template;
    expect([spec.resources.requests.cpu, spec.containers[0].resources.requests]).toEqual(['1', {}]);
  });

  test('have the containers that Kueue compares', () => {
    const executor = { cores: 4, coreLimit: '6', memory: '10g' };
    expect(sent(executors({ executor }).template.spec.containers)).toEqual([
      { name: 'spark-kubernetes-executor', resources: { requests: { memory: '10Gi' }, limits: { cpu: '6' } } },
    ]);
  });

  test.for([
    [{ executor: { memory: 'lots' } }, /memory/],
    [{ executor: { coreRequest: 'two', coreLimit: 'three' } }, /cpu/],
    [{ sparkConf: conf({ 'executor.instances': 'many' }) }, /whole number/],
  ])('of %j are refused', ([spec, message]) => {
    expect(executors(spec).name).toBe('executor');
    expect(flawsOf(spark, { metadata, spec })).toMatchObject([{ message: expect.stringMatching(message) }]);
  });
});

describe('a job that an earlier release or Kueue sized', () => {
  const bare = (name, resources = {}) => ({ spec: { containers: [{ name, resources }] } });
  const recounted = (name, spec, count) =>
    podSetsFor(kindOf(name), { metadata, spec }).map((set, index) => (index === 1 ? { ...set, count } : set));

  test.for([
    ...Object.entries(RAY_KINDS).map(([name, specOf]) => {
      const spec = specOf(rayWith({ replicas: 0, minReplicas: 4 }));
      return [name, spec, recounted(name, spec, 0)];
    }),
    [
      'SparkApplication',
      { driver: { cores: 2, memory: '2g' }, sparkConf: { 'spark.executor.instances': '3' } },
      [
        { name: 'driver', count: 1, template: bare('spark-kubernetes-driver', { requests: { memory: '2Gi' } }) },
        { name: 'executor', count: 0, template: bare('spark-kubernetes-executor') },
      ],
    ],
  ])('keeps its Workload while it runs, but does not start on it: %s', ([name, spec, podSets]) => {
    const kind = kindOf(name);
    const object = structuredClone({ metadata, spec });
    const workload = { metadata, spec: { podSets }, status: RESERVED };
    expect(standsFor(kind, object, workload, false)).toBe(true);
    kind.setSuspended(object, true);
    for (const atRest of [false, true]) expect(standsFor(kind, object, workload, atRest)).toBe(false);
  });

  test('keeps a reservation for the right number of pods until it starts, but is resized while it has none', () => {
    const object = { metadata, spec: { suspend: true, executor: { instances: 1, cores: 2 } } };
    const podSets = ['driver', 'executor'].map((name) => ({
      name,
      count: 1,
      template: bare(`spark-kubernetes-${name}`),
    }));
    const stands = (status) => standsFor(spark, object, { metadata, spec: { podSets }, status }, true);
    expect([stands(RESERVED), stands(undefined)]).toEqual([true, false]);
  });

  test('is told from one that has grown', () => {
    const sized = (cores) => ({ metadata, spec: { executor: { instances: 1, cores } } });
    const workload = { metadata, spec: { podSets: podSetsFor(spark, sized(1)) }, status: RESERVED };
    expect([1, 8].map((cores) => standsFor(spark, sized(cores), workload, false))).toEqual([true, false]);
  });

  test("matches a Workload with or without its name among the Job controller's labels", () => {
    const name = { 'batch.kubernetes.io/job-name': 'job' };
    const object = job({ podLabels: { ...name, 'job-name': 'job', 'controller-uid': '1' }, suspend: true });
    const [podSet] = podSetsFor(kindOf('Job'), object);
    expect(podSet.template.metadata.labels).toEqual(name);
    for (const template of [podSet.template, { spec: podSet.template.spec }])
      expect(standsFor(kindOf('Job'), object, { metadata, spec: { podSets: [{ ...podSet, template }] } }, true)).toBe(
        true,
      );
  });
});

describe('an edit needs new pods', () => {
  const group = { replicas: 2 };

  test.for([
    [{ replicas: 3 }, true],
    [{ minReplicas: 3 }, true],
    [{ numOfHosts: 2 }, true],
    [{ template: pods('2') }, true],
    [{ groupName: 'other' }, true],
    [{ replicas: 1 }, false],
    [{ maxReplicas: 9 }, false],
  ])('if it sets %j in a Ray group of two: %s', ([edit, expected]) => {
    for (const [name, specOf] of Object.entries(RAY_KINDS).slice(0, 3)) {
      const [next, old] = [{ ...group, ...edit }, group].map((each) => ({ metadata, spec: specOf(rayWith(each)) }));
      expect(outgrows(kindOf(name), next, old), name).toBe(expected);
    }
  });

  test("if it upgrades a RayService's cluster, unless upgrades are off", () => {
    const old = { metadata, spec: { rayClusterConfig: RAY_CLUSTER } };
    const edited = (spec) => outgrows(kindOf('RayService'), merge(old, { spec }), old);
    const rayClusterConfig = { rayVersion: '3' };
    expect(edited({ rayClusterConfig })).toBe(true);
    expect(edited({ rayClusterConfig, upgradeStrategy: { type: 'None' } })).toBe(false);
    expect(edited({ serveConfigV2: 'applications: []' })).toBe(false);
  });

  test('if it runs a SparkApplication again that has ended', () => {
    const old = { metadata, spec: {}, status: { applicationState: { state: 'COMPLETED' } } };
    expect(outgrows(spark, { ...old, spec: { arguments: ['again'] } }, old)).toBe(true);
    expect(outgrows(spark, { ...old, spec: { timeToLiveSeconds: 1 } }, old)).toBe(false);
  });
});

describe('an operator that merges templates into its Jobs', () => {
  const STEER = 'berth.dev/steer';

  test.for(['JobSet', 'MPIJob'])('is told outright that the pods of a %s are steered', (name) => {
    const { spec, podSets } = SPECIMENS.find(({ kind }) => kind === name);
    const start = (object, injections) =>
      started(kindOf(name), object, new Map(Object.keys(podSets).map((set) => [set, { injections }]))).job;
    const labelOf = (object) => kindOf(name).roles(object)[0].template.metadata.labels[STEER];
    const steered = start({ metadata, spec }, []);
    expect(labelOf(steered)).toBe('true');
    const unsteered = start(steered, [{ labels: { [STEER]: 'false' } }]);
    expect([labelOf(unsteered), labelOf(start(unsteered, []))]).toEqual(['false', 'false']);
  });

  test("takes no new size into an MPIJob's launcher, so that edit is refused", () => {
    const { spec } = SPECIMENS.find(({ kind }) => kind === 'MPIJob');
    const edited = (type) => ({
      metadata,
      spec: merge(spec, { mpiReplicaSpecs: { [type]: { template: pods('2') } } }),
    });
    const made = { metadata, spec, status: { replicaStatuses: { Launcher: {} } } };
    expect(flawsOf(kindOf('MPIJob'), edited('Launcher'), made)).toMatchObject([
      { path: 'spec.mpiReplicaSpecs.Launcher' },
    ]);
    expect(flawsOf(kindOf('MPIJob'), edited('Worker'), made)).toEqual([]);
    expect(flawsOf(kindOf('MPIJob'), edited('Launcher'), { metadata, spec })).toEqual([]);
  });

  test('finds in them nothing of the earlier start, and all that is its own', () => {
    const own = { key: 'alpha.jobset.sigs.k8s.io/no-schedule', operator: 'Exists' };
    const users = { key: 'mine', operator: 'Exists' };
    const child = job({
      podLabels: { [STEER]: 'false', app: 'x' },
      podAnnotations: { 'autoscaling.x-k8s.io/consume-provisioning-request': 'old' },
      nodeSelector: { disk: 'ssd', spot: 'true', 'alpha.jobset.sigs.k8s.io/namespaced-job': 'a' },
      tolerations: [users, { key: 'spot', operator: 'Exists' }, own],
      podSpec: { schedulingGates: [{ name: 'kueue.x-k8s.io/topology' }] },
    });
    const original = { spec: { containers: [], nodeSelector: { disk: 'ssd' }, tolerations: [users] } };
    const nodeSelector = { disk: 'ssd', 'alpha.jobset.sigs.k8s.io/namespaced-job': 'a' };
    expect(sent(withoutEarlierStart(child, original))).toEqual(
      job({ podLabels: { app: 'x' }, nodeSelector, tolerations: [users, own] }),
    );
  });
});
