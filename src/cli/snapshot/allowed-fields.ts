/** All that a snapshot may hold of each kind. A field that is not named here is never saved. */
import {
  ADMISSION_GATED_BY,
  ELASTIC,
  ELASTIC_JOB,
  EXPECTED_DURATION,
  FIT_MODE,
  POD_INDEX_OFFSET,
  STEERED_TO,
  TIME_LIMIT,
  USER,
  WORKLOAD,
} from '../../api/keys.ts';
import { isJsonObject, own } from '../../api/meta.ts';
import { ADDS_TO, CLAIM_TEMPLATES, ONLY_FLAVORS } from '../../api/pod-set-notes.ts';
import { BIND_COMPLETED, DEFAULT_CLASS, SELECTED_NODE } from '../../api/storage.ts';
import { LOST_ROOM, NO_NEW_NODES } from '../../api/workload-state.ts';
import { MIRROR_ANNOTATION } from '../../fit/ledger/occupant.ts';
import { GROUP_NAME, IS_GROUP_WORKLOAD, OWNER_GVK, OWNER_NAME } from '../../jobs/pods/keys.ts';

/** `true` keeps a value whole, and a function gives what is kept of it. The fields of a list are those of its items. */
export type Fields = true | ((value: never) => unknown) | { readonly [field: string]: Fields };

export function kept(value: unknown, fields: Fields): unknown {
  if (fields === true || value === undefined) return value;
  if (Array.isArray(value)) return value.map((item) => kept(item, fields));
  if (typeof fields === 'function') return fields(value as never);
  if (!isJsonObject(value)) return undefined;
  const entries = Object.entries(fields).map(([name, inner]) => [name, kept(own(value, name) ?? undefined, inner)]);
  return Object.fromEntries(entries.filter(([, inner]) => inner !== undefined));
}

function all(...names: string[]): Record<string, true> {
  return Object.fromEntries(names.map((name) => [name, true]));
}

const requirement = all('key', 'operator', 'values');
const selector = { matchLabels: true, matchExpressions: requirement } as const;
const nodeTerm = { matchExpressions: requirement, matchFields: requirement };
const resources = all('requests', 'limits');
const toleration = all('key', 'operator', 'value', 'effect', 'tolerationSeconds');

const podAffinity = {
  requiredDuringSchedulingIgnoredDuringExecution: {
    ...all('topologyKey', 'namespaces', 'matchLabelKeys', 'mismatchLabelKeys'),
    labelSelector: selector,
    namespaceSelector: selector,
  },
};

const claimSpec = {
  ...all('accessModes', 'storageClassName', 'volumeName', 'volumeMode', 'volumeAttributesClassName'),
  selector,
  resources,
};

const container = {
  ...all('name', 'restartPolicy'),
  resources,
  ports: all('containerPort', 'hostPort', 'hostIP', 'protocol'),
  restartPolicyRules: all('action'),
};

const podSpec = {
  ...all('overhead', 'runtimeClassName', 'nodeName', 'nodeSelector', 'hostNetwork', 'hostUsers', 'schedulerName'),
  ...all('priority', 'priorityClassName', 'preemptionPolicy', 'activeDeadlineSeconds', 'restartPolicy'),
  containers: container,
  initContainers: container,
  resources,
  tolerations: toleration,
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: nodeTerm },
      preferredDuringSchedulingIgnoredDuringExecution: { ...all('weight'), preference: nodeTerm },
    },
    podAffinity,
    podAntiAffinity: podAffinity,
  },
  topologySpreadConstraints: {
    ...all('topologyKey', 'maxSkew', 'whenUnsatisfiable', 'matchLabelKeys', 'minDomains'),
    ...all('nodeAffinityPolicy', 'nodeTaintsPolicy'),
    labelSelector: selector,
  },
  volumes: {
    ...all('name'),
    persistentVolumeClaim: all('claimName'),
    ephemeral: { volumeClaimTemplate: { spec: claimSpec } },
    gcePersistentDisk: all('pdName', 'readOnly'),
    awsElasticBlockStore: all('volumeID'),
    iscsi: all('iqn', 'readOnly'),
    rbd: all('monitors', 'image', 'pool', 'readOnly'),
  },
  resourceClaims: all('name'),
  schedulingGates: all('name'),
  workloadRef: {},
  schedulingGroup: {},
};

const claimTemplates = { templates: { ...all('name'), spec: claimSpec }, pods: all('set', 'first', 'count') };

/** A message may quote a job's own output, so only what the core reads of it is kept. */
function condition({
  type,
  status,
  reason,
  message,
  lastTransitionTime,
  observedGeneration,
}: Record<string, string>): object {
  const lead = type === 'NodesFit' && [LOST_ROOM, NO_NEW_NODES].find((each) => message?.startsWith(each));
  const isHold = type === 'NodesHeld';
  return { type, status, reason, message: isHold ? message : lead || '', lastTransitionTime, observedGeneration };
}

const held = { resources, allocatedResources: true } as const;
const identity = all('name', 'namespace', 'uid', 'creationTimestamp', 'deletionTimestamp');
const owners = { ownerReferences: all('apiVersion', 'kind', 'name', 'uid', 'controller') };
const storage = {
  ...identity,
  annotations: all(BIND_COMPLETED, SELECTED_NODE, 'volume.beta.kubernetes.io/storage-class', ...DEFAULT_CLASS),
};
/** The API server prunes these specs to their CRDs, which have no free text. */
const ofQueues = { metadata: identity, spec: true } as const;

/** By kind. `labels` gives what is kept of the labels of pods and Workloads, which users choose freely. */
export function allowedFields(labels: Fields): Record<string, Fields> {
  return {
    ClusterQueue: ofQueues,
    Cohort: ofQueues,
    Topology: ofQueues,
    LocalQueue: { ...ofQueues, status: all('fairSharing') },
    ResourceFlavor: { ...ofQueues, metadata: { ...identity, annotations: all(FIT_MODE, ELASTIC) } },
    WorkloadPriorityClass: { metadata: identity, value: true },
    PriorityClass: { metadata: identity, ...all('value', 'globalDefault', 'preemptionPolicy') },
    RuntimeClass: {
      metadata: identity,
      overhead: all('podFixed'),
      scheduling: { nodeSelector: true, tolerations: toleration },
    },
    LimitRange: {
      metadata: identity,
      spec: { limits: all('type', 'min', 'max', 'default', 'defaultRequest', 'maxLimitRequestRatio') },
    },
    ResourceQuota: { metadata: identity, spec: all('hard', 'scopes', 'scopeSelector') },
    Namespace: { metadata: { ...identity, labels: true } },
    Node: {
      metadata: { ...identity, labels: true },
      spec: { unschedulable: true, taints: all('key', 'value', 'effect') },
      status: { allocatable: true, conditions: all('type', 'status') },
    },
    Pod: {
      metadata: {
        ...identity,
        ...owners,
        labels,
        annotations: all(WORKLOAD, STEERED_TO, MIRROR_ANNOTATION, GROUP_NAME),
      },
      spec: podSpec,
      status: {
        ...all('phase', 'nominatedNodeName'),
        ...held,
        conditions: all('type', 'status', 'reason', 'lastTransitionTime'),
        containerStatuses: { name: true, ...held },
        initContainerStatuses: { name: true, ...held },
      },
    },
    Workload: {
      metadata: {
        ...identity,
        ...owners,
        ...all('generation', 'finalizers'),
        labels,
        annotations: all(
          TIME_LIMIT,
          EXPECTED_DURATION,
          USER,
          ADMISSION_GATED_BY,
          ELASTIC_JOB,
          ADDS_TO,
          IS_GROUP_WORKLOAD,
          OWNER_GVK,
          OWNER_NAME,
        ),
      },
      spec: {
        ...all('queueName', 'priority', 'priorityClassRef', 'active', 'maximumExecutionTimeSeconds', 'preemptionGates'),
        podSets: {
          ...all('name', 'count', 'minCount', 'topologyRequest'),
          template: {
            metadata: {
              labels,
              annotations: {
                ...all(ONLY_FLAVORS, POD_INDEX_OFFSET),
                [CLAIM_TEMPLATES]: (json: string) => JSON.stringify(kept(JSON.parse(json), claimTemplates)),
              },
            },
            spec: podSpec,
          },
        },
      },
      status: {
        ...all('admission', 'reclaimablePods', 'requeueState', 'accumulatedPastExecutionTimeSeconds'),
        ...all('schedulingStats', 'unhealthyNodes', 'preemptionGates'),
        conditions: condition,
      },
    },
    PersistentVolume: {
      metadata: { ...storage, labels: true },
      spec: {
        ...all('accessModes', 'capacity', 'storageClassName', 'volumeAttributesClassName', 'volumeMode'),
        claimRef: all('namespace', 'name', 'uid'),
        nodeAffinity: { required: { nodeSelectorTerms: nodeTerm } },
        csi: all('driver', 'volumeHandle'),
        awsElasticBlockStore: all('volumeID'),
        gcePersistentDisk: all('pdName'),
        azureDisk: all('diskURI'),
        cinder: all('volumeID'),
        portworxVolume: all('volumeID'),
      },
      status: all('phase'),
    },
    PersistentVolumeClaim: { metadata: { ...storage, ...owners }, spec: claimSpec, status: all('phase') },
    StorageClass: { metadata: storage, ...all('provisioner', 'volumeBindingMode', 'allowedTopologies') },
    CSINode: { metadata: identity, spec: { drivers: all('name', 'allocatable') } },
    CSIDriver: { metadata: identity, spec: all('storageCapacity') },
    CSIStorageCapacity: {
      metadata: identity,
      ...all('storageClassName', 'capacity', 'maximumVolumeSize'),
      nodeTopology: selector,
    },
    VolumeAttachment: {
      metadata: identity,
      spec: { ...all('attacher', 'nodeName'), source: all('persistentVolumeName') },
    },
  };
}
