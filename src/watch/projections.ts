/** Objects are cut down as they arrive, to what decisions need. */
import { GROUP_ANNOTATIONS } from '../admission/index.ts';
import { findCondition } from '../api/conditions.ts';
import type { ContainerStatus, Node, Pod, PodTemplate } from '../api/core.ts';
import { STEERED_TO, WORKLOAD } from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import { controllerOf, type KubeObject, type ObjectMeta } from '../api/meta.ts';
import { isExtendedResource } from '../api/pod-requests.ts';
import { PROTECTION_ANNOTATIONS } from '../api/scale-down.ts';
import { schedulingView } from '../api/scheduling-view.ts';
import { type StorageKind, storageView } from '../api/storage.ts';
import { is } from '../api/workload-state.ts';
import { MIRROR_ANNOTATION } from '../fit/ledger/occupant.ts';
import { NODE_POOL_LABEL } from '../fit/pools/label-keys.ts';
import type { JobKind } from '../jobs/kind.ts';
import { GROUP_NAME } from '../jobs/pods/keys.ts';
import { filtered } from '../jobs/workload.ts';
import type { Interner } from './interner.ts';

const POD_ANNOTATIONS = [WORKLOAD, STEERED_TO, MIRROR_ANNOTATION, GROUP_NAME];
const NODE_ANNOTATIONS = [...PROTECTION_ANNOTATIONS, ...GROUP_ANNOTATIONS];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const POD_CONDITIONS = ['PodScheduled', 'PodResizePending'];

function identity({ name, namespace, uid, resourceVersion, labels, deletionTimestamp }: ObjectMeta): ObjectMeta {
  return { name, namespace, uid, resourceVersion, labels, deletionTimestamp };
}

export function metadataOnly<T extends KubeObject>({ metadata }: T): T {
  return { metadata: identity(metadata) } as T;
}

export function projectNode({ metadata, spec, status }: Node): Node {
  // A NodePool's limits count all of a node's capacity.
  const isCounted = (name: string): boolean =>
    isExtendedResource(name) || metadata.labels?.[NODE_POOL_LABEL] !== undefined;
  return {
    metadata: {
      ...identity(metadata),
      creationTimestamp: metadata.creationTimestamp,
      annotations: filtered(metadata.annotations, (key) => NODE_ANNOTATIONS.includes(key)),
    },
    spec: { unschedulable: spec?.unschedulable, taints: spec?.taints, providerID: spec?.providerID },
    status: {
      capacity: Object.fromEntries(Object.entries(status?.capacity ?? {}).filter(([name]) => isCounted(name))),
      allocatable: status?.allocatable,
      conditions: [{ type: 'Ready', status: findCondition(status?.conditions, 'Ready')?.status ?? 'Unknown' }],
    },
  };
}

export function projectPod({ metadata, spec, status }: Pod, shared: Interner): Pod {
  const view = schedulingView(spec);
  const conditions = status?.conditions?.filter(
    ({ type, status, reason }) => POD_CONDITIONS.includes(type) && (status !== 'True' || reason),
  );
  // What a pod holds differs from its spec only after a resize, which makes a new generation.
  const held = metadata.generation === 1 ? undefined : status;
  const sizes = (statuses: ContainerStatus[] | undefined): ContainerStatus[] | undefined =>
    shared.intern(
      statuses?.map(({ name, resources, allocatedResources }) => ({ name, resources, allocatedResources })),
    );
  const controller = controllerOf(metadata);
  return {
    metadata: {
      ...identity(metadata),
      labels: shared.intern(metadata.labels),
      annotations: shared.intern(filtered(metadata.annotations, (key) => POD_ANNOTATIONS.includes(key))),
      ownerReferences: shared.intern(controller && [controller]),
    },
    spec: {
      ...view,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      containers: shared.intern(view.containers),
      initContainers: shared.intern(view.initContainers),
      tolerations: shared.intern(view.tolerations),
    },
    status: {
      phase: status?.phase,
      nominatedNodeName: status?.nominatedNodeName,
      conditions: conditions?.length ? conditions : undefined,
      containerStatuses: sizes(held?.containerStatuses),
      initContainerStatuses: sizes(held?.initContainerStatuses),
      ...(spec.resources && { resources: held?.resources, allocatedResources: held?.allocatedResources }),
    },
  };
}

export function projectStorage(kind: StorageKind, object: KubeObject): KubeObject {
  const view = storageView(kind, object);
  return { ...view, metadata: { ...view.metadata, resourceVersion: object.metadata.resourceVersion } };
}

/** The CRD lets a Workload be stored without a spec. */
export function projectWorkload(workload: Workload, shared: Interner): Workload {
  const { spec = {}, status } = workload;
  const isFinished = is(workload, 'Finished') !== undefined;
  const own = spec.podSets?.map((podSet) => ({
    ...podSet,
    template: isFinished ? restorable(podSet.template) : podSet.template,
  }));
  const podSets = shared.intern(own);
  // Pod sets that are new may still differ from others in their counts or labels alone.
  for (const podSet of (podSets === own && own) || []) {
    if (podSet.template) podSet.template = { ...podSet.template, spec: shared.intern(podSet.template.spec) };
  }
  return {
    ...workload,
    spec: podSets ? { ...spec, podSets } : spec,
    ...(status?.conditions && { status: { ...status, conditions: shared.intern(status.conditions) } }),
  };
}

/** What it takes to put a stopped job's template back as it was. */
function restorable(template: PodTemplate): PodTemplate {
  if (!template?.spec) return template;
  const { nodeSelector, tolerations, schedulingGates } = template.spec;
  return { metadata: template.metadata, spec: { containers: [], nodeSelector, tolerations, schedulingGates } };
}

/** A live job is kept whole, managed or not, since patches are made against it. One that has ended gets none. */
export function projectJob(kind: JobKind, job: KubeObject, shared: Interner): KubeObject {
  const draft = structuredClone(job);
  const hasEnded = kind.outcome(job) !== undefined;
  if (hasEnded) draft.metadata.annotations = filtered(draft.metadata.annotations, (key) => key !== LAST_APPLIED);
  for (const { template } of kind.roles(draft)) {
    if (hasEnded) template.spec = { containers: [] };
    else template.spec.containers = shared.intern(template.spec.containers);
  }
  return draft;
}
