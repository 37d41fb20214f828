/** How users write and edit a job of each kind. No job asks for more than 6 CPUs, which every queue has. */
import { type Json, merge, pod } from '../harness/index.ts';
import type { Dice } from '../oracle/dice.ts';
import { JOB_ID, K } from './world.ts';

export interface Order {
  id: string;
  name: string;
  /** From 1 to 3: the pods, workers or replicas. */
  size: number;
  dice: Dice;
}

export interface Kind {
  /** Names its jobs. */
  name: string;
  kind: string;
  apiVersion: string;
  framework: string;
  /** The objects to create, without their kind, queue and the name of the job. */
  write(order: Order): Json[];
  /** The JSON pointer of the count that users scale. */
  count?: string;
  hasScaleSubresource?: boolean;
  /** The JSON pointer of the pod template that `kubectl rollout restart` annotates. */
  rollsOut?: string;
  /** The JSON pointer of the field that suspends it. */
  suspend?: string;
  /** Its pods never end by themselves. */
  serves?: boolean;
}

function template({ id, dice }: Order, cpu: number, restartPolicy = 'Never', name = 'main'): Json {
  const terminateFor = dice.pick('0ms', '0ms', '300ms');
  const { metadata, spec } = pod({ cpu, terminateFor, container: { name }, spec: { restartPolicy } });
  return { metadata: { labels: { [JOB_ID]: id }, annotations: metadata.annotations }, spec };
}

function batchJob(name: string, more: (order: Order) => Json): Kind {
  const write = (order: Order): Json[] => {
    const spec = { parallelism: order.size, template: template(order, order.dice.pick(1, 2)) };
    return [merge({ spec }, more(order))];
  };
  const paths = { count: '/spec/parallelism', suspend: '/spec/suspend' };
  return { name, kind: 'Job', apiVersion: 'batch/v1', framework: 'batch/job', write, ...paths };
}

function podGroup(order: Order): Json[] {
  const metadata = {
    labels: { [`${K}/pod-group-name`]: order.name },
    annotations: { [`${K}/pod-group-total-count`]: `${order.size}` },
  };
  return Array.from({ length: order.size }, () => merge(template(order, order.dice.pick(1, 2)), { metadata }));
}

function app(name: string, kind: string, more: (order: Order) => Json = () => ({})): Kind {
  const write = (order: Order): Json[] => {
    const pods = template(order, order.dice.pick(1, 2), 'Always');
    const selector = { matchLabels: pods.metadata.labels };
    return [{ spec: { replicas: order.size, selector, template: pods, ...more(order) } }];
  };
  const paths = { count: '/spec/replicas', rollsOut: '/spec/template', hasScaleSubresource: true };
  return { name, kind, apiVersion: 'apps/v1', framework: kind.toLowerCase(), write, serves: true, ...paths };
}

function replicated(order: Order, name: string, replicas: number, pods: number): Json {
  const spec = { parallelism: pods, completions: pods, backoffLimit: 0, template: template(order, 1, 'Never', name) };
  return { name, replicas, template: { spec } };
}

function custom(name: string, kind: string, apiVersion: string, spec: (order: Order) => Json, more = {}): Kind {
  const framework = `${apiVersion.split('/')[0]}/${kind.toLowerCase()}`;
  const write = (order: Order): Json[] => [{ spec: spec(order) }];
  return { name, kind, apiVersion, framework, write, suspend: '/spec/suspend', ...more };
}

function jobSet(name: string, jobs: (order: Order) => Json[]): Kind {
  const spec = (order: Order): Json => ({ failurePolicy: { maxRestarts: 10 }, replicatedJobs: jobs(order) });
  return custom(name, 'JobSet', 'jobset.x-k8s.io/v1alpha2', spec);
}

function kubeflow(kind: string, field: string, container: string, leader?: string, version = 'v1'): Kind {
  const role = (order: Order, replicas: number): Json => ({
    replicas,
    restartPolicy: 'OnFailure',
    template: template(order, 1, 'OnFailure', container),
  });
  const spec = (order: Order): Json => ({
    runPolicy: { cleanPodPolicy: order.dice.pick('Running', 'None') },
    [field]: { ...(leader && { [leader]: role(order, 1) }), Worker: role(order, order.size) },
  });
  const paths = { count: `/spec/${field}/Worker/replicas`, suspend: '/spec/runPolicy/suspend' };
  return custom(kind.toLowerCase().replace('job', ''), kind, `kubeflow.org/${version}`, spec, paths);
}

function rayCluster(order: Order): Json {
  const workers = { groupName: 'workers', replicas: order.size, minReplicas: 0, maxReplicas: 3, rayStartParams: {} };
  return {
    headGroupSpec: { rayStartParams: {}, template: template(order, 1) },
    workerGroupSpecs: [{ ...workers, template: template(order, 1) }],
  };
}

function spark({ id, size }: Order): Json {
  const role = { cores: 1, labels: { [JOB_ID]: id } };
  const main = { type: 'Scala', mode: 'cluster', sparkVersion: '4.0.0', mainApplicationFile: 'local:///pi.jar' };
  return { ...main, image: 'spark', driver: role, executor: { ...role, instances: size } };
}

function trainJob({ id, size }: Order): Json {
  return { runtimeRef: { name: id }, trainer: { numNodes: size } };
}

/** A TrainJob's pods come from a runtime, so each has its own, which carries its label. */
export function runtimeFor(order: Order): Json {
  const step = (name: string, ancestor: string): Json =>
    merge(replicated(order, name, 1, 1), {
      template: { metadata: { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': ancestor } } },
    });
  const trainer = step('node', 'trainer');
  const staged = [
    step('dataset-initializer', 'dataset-initializer'),
    { ...trainer, dependsOn: [{ name: 'dataset-initializer', status: 'Complete' }] },
  ];
  return {
    apiVersion: 'trainer.kubeflow.org/v1alpha1',
    kind: 'ClusterTrainingRuntime',
    metadata: { name: order.id },
    spec: { mlPolicy: { numNodes: 1 }, template: { spec: { replicatedJobs: order.dice.pick([trainer], staged) } } },
  };
}

const POD = { kind: 'Pod', apiVersion: 'v1', framework: 'pod' };
const RAY = 'ray.io/v1';
const WORKERS = 'workerGroupSpecs/0/replicas';

export const KINDS: Kind[] = [
  batchJob('job', ({ size, dice }) => ({ spec: { completions: dice.pick(size, 3, 4) } })),
  batchJob('indexed', () => ({ spec: { completions: 3, completionMode: 'Indexed', backoffLimitPerIndex: 0 } })),
  {
    ...batchJob('partial', (order) => ({
      metadata: { annotations: { [`${K}/job-min-parallelism`]: `${order.size}` } },
      spec: { parallelism: 9, completions: 9, template: template(order, 1) },
    })),
    count: undefined,
  },
  { name: 'pod', ...POD, write: (order) => [template(order, order.size)] },
  { name: 'group', ...POD, write: podGroup },
  app('deployment', 'Deployment'),
  app('statefulset', 'StatefulSet', ({ dice }) => ({ podManagementPolicy: dice.pick('Parallel', 'OrderedReady') })),
  jobSet('jobset', (order) => [replicated(order, 'workers', order.size, order.dice.pick(1, 2))]),
  jobSet('staged', (order) => [
    replicated(order, 'fetch', 1, 1),
    { ...replicated(order, 'fit', order.size, 1), dependsOn: [{ name: 'fetch', status: 'Complete' }] },
  ]),
  custom(
    'lws',
    'LeaderWorkerSet',
    'leaderworkerset.x-k8s.io/v1',
    (order) => ({
      replicas: order.size,
      leaderWorkerTemplate: { size: 2, workerTemplate: template(order, 1, 'Always') },
    }),
    {
      suspend: undefined,
      count: '/spec/replicas',
      rollsOut: '/spec/leaderWorkerTemplate/workerTemplate',
      serves: true,
    },
  ),
  custom('train', 'TrainJob', 'trainer.kubeflow.org/v1alpha1', trainJob),
  custom('raycluster', 'RayCluster', RAY, rayCluster, { count: `/spec/${WORKERS}`, serves: true }),
  custom(
    'rayjob',
    'RayJob',
    RAY,
    (order) => ({
      entrypoint: 'python main.py',
      shutdownAfterJobFinishes: true,
      rayClusterSpec: rayCluster(order),
      submitterPodTemplate: template(order, 1),
    }),
    { count: `/spec/rayClusterSpec/${WORKERS}` },
  ),
  custom('rayservice', 'RayService', RAY, (order) => ({ rayClusterConfig: rayCluster(order) }), {
    count: `/spec/rayClusterConfig/${WORKERS}`,
    serves: true,
  }),
  kubeflow('PyTorchJob', 'pytorchReplicaSpecs', 'pytorch', 'Master'),
  kubeflow('TFJob', 'tfReplicaSpecs', 'tensorflow', 'Chief'),
  kubeflow('XGBoostJob', 'xgbReplicaSpecs', 'xgboost', 'Master'),
  kubeflow('PaddleJob', 'paddleReplicaSpecs', 'paddle', 'Master'),
  kubeflow('JAXJob', 'jaxReplicaSpecs', 'jax'),
  kubeflow('MPIJob', 'mpiReplicaSpecs', 'mpi', 'Launcher', 'v2beta1'),
  custom('wrapper', 'AppWrapper', 'workload.codeflare.dev/v1beta2', (order) => {
    const spec = { parallelism: order.size, completions: order.size, template: template(order, 1) };
    return { components: [{ template: { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: order.id }, spec } }] };
  }),
  custom('spark', 'SparkApplication', 'sparkoperator.k8s.io/v1beta2', spark, { count: '/spec/executor/instances' }),
];
