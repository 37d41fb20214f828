/**
 * The parts of Kubernetes' own kinds that Berth reads, as they are on the wire. They are declared here, and loosely,
 * so that `berth/fit` takes plain objects and a client library's alike without depending on one.
 */
import {
  apiVersionOf,
  type KubeObject,
  type Labels,
  type ObjectMeta,
  type OwnerReference,
  type Resource,
} from './meta.ts';
import type { ResourceList } from './quantity.ts';
import type { LabelSelector, Requirement } from './selectors.ts';

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
  tolerationSeconds?: number;
}

export interface NodeSelectorTerm {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

export interface NodeSelector {
  nodeSelectorTerms: NodeSelectorTerm[];
}

export interface PodAffinityTerm {
  topologyKey: string;
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
  matchLabelKeys?: string[];
  mismatchLabelKeys?: string[];
}

export interface Affinity {
  nodeAffinity?: {
    requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector;
    preferredDuringSchedulingIgnoredDuringExecution?: { weight: number; preference: NodeSelectorTerm }[];
  };
  podAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
  podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[] };
}

export interface SpreadConstraint {
  topologyKey: string;
  maxSkew: number;
  whenUnsatisfiable: string;
  labelSelector?: LabelSelector;
  matchLabelKeys?: string[];
  minDomains?: number;
  nodeAffinityPolicy?: string;
  nodeTaintsPolicy?: string;
}

export interface ResourceRequirements {
  requests?: ResourceList;
  limits?: ResourceList;
}

export interface ContainerPort {
  containerPort: number;
  hostPort?: number;
  hostIP?: string;
  protocol?: string;
}

export interface Container {
  name: string;
  image?: string;
  env?: { name: string; value?: string }[];
  resources?: ResourceRequirements;
  ports?: ContainerPort[];
  restartPolicy?: string;
  restartPolicyRules?: { action: string }[];
}

/** The pods of a StatefulSet that have these ordinals. */
export interface OrdinalRange {
  set: string;
  first: number;
  count: number;
}

export interface Volume {
  name: string;
  persistentVolumeClaim?: { claimName: string };
  ephemeral?: { volumeClaimTemplate?: { spec: ClaimSpec } };
  gcePersistentDisk?: { pdName: string; readOnly?: boolean };
  awsElasticBlockStore?: { volumeID: string };
  iscsi?: { iqn: string; readOnly?: boolean };
  rbd?: { monitors: string[]; image: string; pool?: string; readOnly?: boolean };
  /** Never on the wire. It stands for a claim template of a StatefulSet, which gives each pod a claim of its own. */
  perPod?: { spec: ClaimSpec; pods: OrdinalRange[] };
}

export interface ClaimSpec {
  accessModes?: string[];
  storageClassName?: string;
  volumeName?: string;
  volumeMode?: string;
  selector?: LabelSelector;
  resources?: ResourceRequirements;
}

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  resources?: ResourceRequirements;
  overhead?: ResourceList;
  runtimeClassName?: string;
  nodeName?: string;
  nodeSelector?: Labels;
  affinity?: Affinity;
  tolerations?: Toleration[];
  topologySpreadConstraints?: SpreadConstraint[];
  hostNetwork?: boolean;
  hostUsers?: boolean;
  volumes?: Volume[];
  resourceClaims?: { name: string }[];
  priority?: number;
  priorityClassName?: string;
  preemptionPolicy?: string;
  schedulerName?: string;
  /** The group with which kube-scheduler places the pod: the first in Kubernetes 1.35, the second from 1.36. */
  workloadRef?: object;
  schedulingGroup?: object;
  schedulingGates?: { name: string }[];
  activeDeadlineSeconds?: number;
  restartPolicy?: string;
}

export interface PodTemplate {
  metadata?: { labels?: Labels; annotations?: Labels };
  spec: PodSpec;
}

export interface StatusCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface ContainerStatus {
  name: string;
  resources?: ResourceRequirements;
  allocatedResources?: ResourceList;
}

export interface PodStatus {
  phase?: string;
  reason?: string;
  conditions?: StatusCondition[];
  nominatedNodeName?: string;
  containerStatuses?: ContainerStatus[];
  initContainerStatuses?: ContainerStatus[];
  /** What the pod as a whole holds, from Kubernetes 1.35. */
  resources?: ResourceRequirements;
  allocatedResources?: ResourceList;
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: PodStatus;
}

export interface Node extends KubeObject {
  spec?: { unschedulable?: boolean; taints?: Taint[]; providerID?: string };
  status?: { capacity?: ResourceList; allocatable?: ResourceList; conditions?: StatusCondition[] };
}

export interface Job extends KubeObject {
  spec: {
    template: PodTemplate;
    suspend?: boolean;
    parallelism?: number;
    completions?: number;
    completionMode?: string;
    manualSelector?: boolean;
    activeDeadlineSeconds?: number;
  };
  status?: {
    conditions?: StatusCondition[];
    startTime?: string;
    active?: number;
    ready?: number;
    terminating?: number;
    succeeded?: number;
    failed?: number;
    completedIndexes?: string;
    failedIndexes?: string;
    uncountedTerminatedPods?: { succeeded?: string[] };
  };
}

export interface LimitRangeItem {
  type: string;
  min?: ResourceList;
  max?: ResourceList;
  default?: ResourceList;
  defaultRequest?: ResourceList;
  maxLimitRequestRatio?: ResourceList;
}

export interface LimitRange extends KubeObject {
  spec?: { limits?: LimitRangeItem[] };
}

export interface RuntimeClass extends KubeObject {
  overhead?: { podFixed?: ResourceList };
  scheduling?: { nodeSelector?: Labels; tolerations?: Toleration[] };
}

export interface PriorityClass extends KubeObject {
  value: number;
  globalDefault?: boolean;
  preemptionPolicy?: string;
}

export interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

export type Namespace = KubeObject;

export function isTerminal(pod: { status?: { phase?: string } }): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

export function ownerReferenceTo(resource: Resource, { name, uid = '' }: ObjectMeta): OwnerReference {
  return {
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    name,
    uid,
    controller: true,
    blockOwnerDeletion: true,
  };
}

function builtIn<T extends KubeObject>(group: string, kind: string, plural: string, namespaced: boolean): Resource<T> {
  return { group, version: 'v1', kind, plural, namespaced };
}

export const PODS = builtIn<Pod>('', 'Pod', 'pods', true);
export const NODES = builtIn<Node>('', 'Node', 'nodes', false);
export const NAMESPACES = builtIn<Namespace>('', 'Namespace', 'namespaces', false);
export const LIMIT_RANGES = builtIn<LimitRange>('', 'LimitRange', 'limitranges', true);
export const CONFIG_MAPS = builtIn<ConfigMap>('', 'ConfigMap', 'configmaps', true);
export const JOBS = builtIn<Job>('batch', 'Job', 'jobs', true);
export const RUNTIME_CLASSES = builtIn<RuntimeClass>('node.k8s.io', 'RuntimeClass', 'runtimeclasses', false);
export const PRIORITY_CLASSES = builtIn<PriorityClass>('scheduling.k8s.io', 'PriorityClass', 'priorityclasses', false);

/** Of several global defaults, the lowest applies. */
export function globalDefault(classes: Iterable<PriorityClass>): PriorityClass | undefined {
  return [...classes].filter((candidate) => candidate.globalDefault).sort((a, b) => a.value - b.value)[0];
}
