/**
 * The pod sets of one component of an AppWrapper. What is injected is matched to them by position, so where none are
 * declared this finds exactly those that the operator finds, in its order.
 */
import { type Labels, own } from '../../api/meta.ts';
import { positiveInteger } from '../settings.ts';
import type { Ranks } from '../topology.ts';
import { COMPLETION_INDEX, jobSetRanks } from './jobset.ts';
import { REPLICA_INDEX } from './kubeflow.ts';
import { workerCount } from './ray-cluster.ts';

const RANK_PREFIX = 'workload.codeflare.dev.appwrapper/tas-';

export interface DeclaredPodSet {
  /** From the component, such as `template.spec.replicatedJobs[0].template.spec.template`. */
  path: string;
  replicas?: number;
  annotations?: Labels;
}

interface WrappedPodSet {
  readonly path: string;
  readonly count: number;
  readonly ranks?: Ranks;
  readonly nominal?: { count: number };
}

/** A component's template is any JSON at all. */
export function valueAt(root: unknown, path: string): unknown {
  const step = (value: unknown, key: string): unknown =>
    typeof value === 'object' && value !== null ? own(value as Record<string, unknown>, key) : undefined;
  return path
    .split(/[.[\]]/)
    .filter(Boolean)
    .reduce(step, root);
}

export function podSetsIn(component: { podSets?: DeclaredPodSet[] }): WrappedPodSet[] {
  return component.podSets?.length ? component.podSets.map(declared) : inferred(component);
}

function declared({ path, replicas = 1, annotations = {} }: DeclaredPodSet): WrappedPodSet {
  const ranks = {
    podIndexLabel: annotations[`${RANK_PREFIX}pod-index-label`],
    subGroupIndexLabel: annotations[`${RANK_PREFIX}sub-group-index-label`],
    subGroupCount: positiveInteger(annotations[`${RANK_PREFIX}sub-group-count`]),
  };
  return { path, count: replicas, ranks: Object.values(ranks).some(Boolean) ? ranks : undefined };
}

function inferred(component: object): WrappedPodSet[] {
  const number = (path: string, absent = 1): number => {
    const value = valueAt(component, path) ?? absent;
    return typeof value === 'number' ? value : Number.NaN;
  };
  const text = (path: string): string => [valueAt(component, path)].find((value) => typeof value === 'string') ?? '';
  const items = (path: string): string[] => {
    const list = valueAt(component, path);
    return Array.isArray(list) ? list.map((_, index) => `${path}[${index}]`) : [];
  };
  const replicated = (path: string, ranks?: Ranks): WrappedPodSet[] =>
    valueAt(component, `${path}.template`)
      ? [{ path: `${path}.template`, count: number(`${path}.replicas`), ranks }]
      : [];
  const job = (path: string, replicas: number, ranks: Ranks): WrappedPodSet => {
    const pods = Math.min(number(`${path}.parallelism`), number(`${path}.completions`, Infinity));
    return { path: `${path}.template`, count: replicas * pods, ranks };
  };
  const workers = (path: string): number =>
    workerCount({
      suspend: valueAt(component, `${path}.suspend`) === true,
      replicas: number(`${path}.replicas`, 0),
      minReplicas: number(`${path}.minReplicas`, 0),
      maxReplicas: number(`${path}.maxReplicas`, Infinity),
      numOfHosts: number(`${path}.numOfHosts`),
    });
  const ray = (path: string): WrappedPodSet[] => [
    { path: `${path}.headGroupSpec.template`, count: 1 },
    ...items(`${path}.workerGroupSpecs`).flatMap((group) =>
      replicated(group).map((podSet) => ({ ...podSet, count: workers(group), nominal: { count: podSet.count } })),
    ),
  ];

  switch (`${text('template.apiVersion')} ${text('template.kind')}`) {
    case 'v1 Pod':
      return [{ path: 'template', count: 1 }];
    case 'apps/v1 Deployment':
    case 'apps/v1 StatefulSet':
      return replicated('template.spec');
    case 'batch/v1 Job':
      return [job('template.spec', 1, { podIndexLabel: COMPLETION_INDEX })];
    case 'jobset.x-k8s.io/v1alpha2 JobSet':
      return items('template.spec.replicatedJobs').map((path) => {
        const replicas = number(`${path}.replicas`);
        return job(`${path}.template.spec`, replicas, jobSetRanks(replicas));
      });
    case 'kubeflow.org/v1 PyTorchJob':
      return ['Master', 'Worker'].flatMap((type) =>
        replicated(`template.spec.pytorchReplicaSpecs.${type}`, { podIndexLabel: REPLICA_INDEX }),
      );
    case 'ray.io/v1 RayCluster':
      return ray('template.spec');
    case 'ray.io/v1 RayJob':
      return ray('template.spec.rayClusterSpec');
    default:
      return [];
  }
}
