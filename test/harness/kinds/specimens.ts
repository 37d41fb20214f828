/** One job of each kind, with the status that its operator would write at each stage. */
import type { Json } from '../api.ts';

export interface Specimen {
  kind: string;
  apiVersion: string;
  spec: Json;
  /** Counts by name, in order. */
  podSets: Record<string, number>;
  /** What the operator makes each pod set's pods from: templates, or maps of the same fields. */
  carriers(spec: Json): Json[];
  isSuspended?(spec: Json): boolean;
  running: Json;
  stopped: Json;
  succeeded?: Json;
  partlyDone?: { status: Json; reclaimable: Json[] };
}

export const pods = (cpu = '1', name = 'main'): Json => ({
  metadata: { labels: { mine: 'yes' } },
  spec: {
    restartPolicy: 'Never',
    hostname: 'unknown-to-berth',
    tolerations: [{ key: 'mine', operator: 'Exists' }],
    containers: [{ name, image: 'busybox', resources: { requests: { cpu } } }],
  },
});

export const replicated = (name: string, replicas: number, count: number, template = pods()): Json => ({
  name,
  replicas,
  template: { spec: { parallelism: count, completions: count, template } },
});

const holding = (...types: string[]): Json => ({
  conditions: types.map((type) => ({
    type,
    status: 'True',
    reason: type,
    message: '',
    lastTransitionTime: '2030-01-01T00:00:00Z',
  })),
});

function jobCounts(
  field: string,
  success: string,
  name: string,
): Pick<Specimen, 'running' | 'stopped' | 'succeeded' | 'partlyDone'> {
  const counts = (active: number, succeeded = 0): Json => ({
    [field]: [{ name, active, ready: active, succeeded, failed: 0, suspended: 0 }],
  });
  const partlyDone = { status: counts(1, 1), reclaimable: [{ name, count: 2 }] };
  return { running: counts(2), stopped: counts(0), succeeded: holding(success), partlyDone };
}

function kubeflow(kind: string, field: string, types: string[], version = 'v1'): Specimen {
  const counts = types.map((type): [string, number] => [type, type === 'Worker' ? 2 : 1]);
  return {
    kind,
    apiVersion: `kubeflow.org/${version}`,
    spec: { [field]: Object.fromEntries(counts.map(([type, replicas]) => [type, { replicas, template: pods() }])) },
    podSets: Object.fromEntries(counts.map(([type, count]) => [type.toLowerCase(), count])),
    carriers: (spec) => types.map((type) => spec[field][type].template),
    isSuspended: (spec) => spec.runPolicy.suspend,
    running: { ...holding('Running'), replicaStatuses: { Worker: { active: 2 } } },
    stopped: { ...holding('Suspended'), replicaStatuses: { Worker: { active: 0 } } },
    succeeded: holding('Succeeded'),
  };
}

export const RAY_CLUSTER: Json = {
  headGroupSpec: { template: pods() },
  workerGroupSpecs: [{ groupName: 'Small', replicas: 2, numOfHosts: 2, template: pods() }],
};
const rayTemplates = (spec: Json): Json[] => [spec.headGroupSpec.template, spec.workerGroupSpecs[0].template];

const trainer = replicated('node', 1, 1, pods('1', 'node'));
trainer.template.metadata = { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': 'trainer' } };

export const RUNTIME: Json = {
  apiVersion: 'trainer.kubeflow.org/v1alpha1',
  kind: 'ClusterTrainingRuntime',
  metadata: { name: 'torch' },
  spec: { mlPolicy: { numNodes: 1 }, template: { spec: { replicatedJobs: [trainer, replicated('side', 1, 2)] } } },
};

export const SPECIMENS: Specimen[] = [
  {
    kind: 'JobSet',
    apiVersion: 'jobset.x-k8s.io/v1alpha2',
    spec: { replicatedJobs: [replicated('workers', 2, 2)] },
    podSets: { workers: 4 },
    carriers: (spec) => [spec.replicatedJobs[0].template.spec.template],
    ...jobCounts('replicatedJobsStatus', 'Completed', 'workers'),
  },
  {
    kind: 'RayJob',
    apiVersion: 'ray.io/v1',
    spec: { shutdownAfterJobFinishes: true, rayClusterSpec: RAY_CLUSTER },
    podSets: { head: 1, small: 4, submitter: 1 },
    carriers: (spec) => [...rayTemplates(spec.rayClusterSpec), spec.submitterPodTemplate],
    running: { jobDeploymentStatus: 'Running', rayClusterStatus: { state: 'ready' } },
    stopped: { jobDeploymentStatus: 'Suspended', rayClusterStatus: null },
    succeeded: { jobDeploymentStatus: 'Complete', jobStatus: 'SUCCEEDED' },
  },
  {
    kind: 'RayCluster',
    apiVersion: 'ray.io/v1',
    spec: RAY_CLUSTER,
    podSets: { head: 1, small: 4 },
    carriers: rayTemplates,
    running: { state: 'ready' },
    stopped: { state: 'suspended' },
  },
  {
    kind: 'RayService',
    apiVersion: 'ray.io/v1',
    spec: { rayClusterConfig: RAY_CLUSTER },
    podSets: { head: 1, small: 4 },
    carriers: (spec) => rayTemplates(spec.rayClusterConfig),
    isSuspended: (spec) => spec.rayClusterConfig.suspend,
    running: holding('Ready'),
    stopped: holding(),
  },
  kubeflow('PyTorchJob', 'pytorchReplicaSpecs', ['Master', 'Worker']),
  kubeflow('TFJob', 'tfReplicaSpecs', ['Chief', 'PS', 'Worker', 'Evaluator']),
  kubeflow('XGBoostJob', 'xgbReplicaSpecs', ['Master', 'Worker']),
  kubeflow('PaddleJob', 'paddleReplicaSpecs', ['Master', 'Worker']),
  kubeflow('JAXJob', 'jaxReplicaSpecs', ['Worker']),
  kubeflow('MPIJob', 'mpiReplicaSpecs', ['Launcher', 'Worker'], 'v2beta1'),
  {
    kind: 'TrainJob',
    apiVersion: RUNTIME.apiVersion,
    spec: { runtimeRef: { name: 'torch' }, trainer: { numNodes: 3 }, runtimePatches: [{ manager: 'example.com/me' }] },
    podSets: { node: 3, side: 2 },
    carriers: (spec) =>
      spec.runtimePatches[1].trainingRuntimeSpec.template.spec.replicatedJobs.map(
        (job: Json) => job.template.spec.template,
      ),
    ...jobCounts('jobsStatus', 'Complete', 'side'),
  },
  {
    kind: 'AppWrapper',
    apiVersion: 'workload.codeflare.dev/v1beta2',
    spec: {
      components: [
        { template: { apiVersion: 'batch/v1', kind: 'Job', spec: { parallelism: 2, template: pods() } } },
        { template: { apiVersion: 'v1', kind: 'ConfigMap' } },
        {
          podSets: [{ path: 'template.all[0]', replicas: 3 }],
          template: { apiVersion: 'example.com/v1', kind: 'Widget', all: [pods()] },
        },
      ],
    },
    podSets: { 'job-0': 2, 'job-1': 3 },
    carriers: (spec) => spec.components.flatMap(({ podSetInfos = [] }: Json) => podSetInfos),
    running: holding('QuotaReserved', 'PodsReady'),
    stopped: holding(),
    succeeded: { phase: 'Succeeded' },
  },
  {
    kind: 'SparkApplication',
    apiVersion: 'sparkoperator.k8s.io/v1beta2',
    spec: {
      type: 'Scala',
      sparkVersion: '4.0.0',
      mainApplicationFile: 'local:///pi.jar',
      driver: { coreRequest: '1', labels: { mine: 'yes' } },
      executor: { coreRequest: '1', instances: 1 },
    },
    podSets: { driver: 1, executor: 1 },
    carriers: (spec) => [spec.driver, spec.executor],
    running: { driverInfo: {}, applicationState: { state: 'RUNNING' }, executorState: { one: 'RUNNING' } },
    stopped: { applicationState: { state: 'SUSPENDED' } },
    succeeded: { applicationState: { state: 'COMPLETED' } },
  },
];
