/**
 * Builders of the frameworks' jobs, which the real operators accept too. `pods` and the pod's shape describe the
 * workers. The one pod that leads them (a head, master, launcher or driver) is shaped by `leader`, or else like them.
 */
import type { Json } from '../api.ts';
import { GPU, type JobOptions, job, merge, type PodShape } from '../builders.ts';
import { TRAINING_KINDS, type TrainingKind } from './training.ts';

export interface FrameworkOptions extends JobOptions {
  leader?: PodShape;
}

export interface RayOptions extends FrameworkOptions {
  /** Merged over the one worker group. */
  group?: Json;
}

export function rayCluster(options: RayOptions = {}): Json {
  return object('ray.io/v1', 'RayCluster', options, rayClusterSpec(options));
}

/** Its submitter asks for 500m of CPU and 200Mi of memory, and is not tried again. */
export function rayJob(options: RayOptions = {}): Json {
  return object('ray.io/v1', 'RayJob', options, {
    entrypoint: 'python train.py',
    shutdownAfterJobFinishes: true,
    submitterConfig: { backoffLimit: 0 },
    rayClusterSpec: rayClusterSpec(options),
  });
}

export function rayService(options: RayOptions = {}): Json {
  return object('ray.io/v1', 'RayService', options, {
    serveConfigV2: 'applications: [{name: model, import_path: model.app}]',
    rayClusterConfig: rayClusterSpec(options),
  });
}

/** A JAXJob has workers only. */
export function trainingJob(kind: TrainingKind, options: FrameworkOptions = {}): Json {
  const { field, container } = TRAINING_KINDS[kind];
  const { leader, worker } = templates(options, container);
  const lead = kind === 'JAXJob' ? {} : { [kind === 'TFJob' ? 'Chief' : 'Master']: { replicas: 1, template: leader } };
  return object('kubeflow.org/v1', kind, options, {
    [field]: { ...lead, Worker: { replicas: options.pods ?? 1, template: worker } },
  });
}

export function mpiJob(options: FrameworkOptions = {}): Json {
  const { leader, worker } = templates(options);
  return object('kubeflow.org/v2beta1', 'MPIJob', options, {
    mpiReplicaSpecs: {
      Launcher: { replicas: 1, template: leader },
      Worker: { replicas: options.pods ?? 1, template: worker },
    },
  });
}

/** Spark gives a pod one CPU unless it is told otherwise, and always 1408Mi of memory here. */
export function sparkApplication(options: FrameworkOptions = {}): Json {
  const side = ({ metadata, spec: { containers, nodeSelector, tolerations, affinity } }: Json): Json => {
    const { cpu, [GPU]: devices } = containers[0].resources.requests ?? {};
    const gpu = devices && { name: GPU, quantity: Number(devices) };
    return { ...metadata, coreRequest: cpu, gpu, nodeSelector, tolerations, affinity };
  };
  const { leader, worker } = templates(options);
  return object('sparkoperator.k8s.io/v1beta2', 'SparkApplication', options, {
    type: 'Scala',
    mode: 'cluster',
    sparkVersion: '4.0.0',
    image: 'spark',
    mainClass: 'Main',
    mainApplicationFile: 'local:///main.jar',
    driver: side(leader),
    executor: { ...side(worker), instances: options.pods },
  });
}

/** It wraps one Job of the same name, which has no leader and fails with its first pod. */
export function appWrapper(options: JobOptions = {}): Json {
  const { apiVersion, kind, metadata, spec } = job({ ...options, suspend: undefined, spec: { backoffLimit: 0 } });
  const template = { apiVersion, kind, metadata: { name: metadata.name }, spec };
  return object('workload.codeflare.dev/v1beta2', 'AppWrapper', options, { components: [{ template }] });
}

function rayClusterSpec(options: RayOptions): Json {
  const { leader, worker } = templates(options);
  const group = { groupName: 'workers', replicas: options.pods ?? 1, minReplicas: 0, maxReplicas: 100 };
  return {
    headGroupSpec: { rayStartParams: {}, template: leader },
    workerGroupSpecs: [{ ...group, rayStartParams: {}, template: worker, ...options.group }],
  };
}

function templates(options: FrameworkOptions, name = 'main'): { leader: Json; worker: Json } {
  const template = (shape: PodShape): Json =>
    job({ ...shape, spec: undefined, container: { name, ...shape.container } }).spec.template;
  return { leader: template(options.leader ?? options), worker: template(options) };
}

function object(apiVersion: string, kind: string, options: JobOptions, spec: Json): Json {
  const { metadata } = job(options);
  return JSON.parse(JSON.stringify({ apiVersion, kind, metadata, spec: merge(spec, options.spec) }));
}
