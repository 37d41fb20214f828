/** Objects are cut down as they arrive, to what decisions need. */
import type { ContainerStatus, Node, Pod } from '../api/core.ts';
import { STEERED_TO, WORKLOAD } from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject, ObjectMeta } from '../api/meta.ts';
import { schedulingView } from '../api/scheduling-view.ts';
import { type StorageKind, storageView } from '../api/storage.ts';
import { MIRROR_ANNOTATION } from '../fit/occupant.ts';
import { filtered } from '../jobs/workload.ts';

const POD_ANNOTATIONS = [WORKLOAD, STEERED_TO, MIRROR_ANNOTATION];
const POD_CONDITIONS = ['PodScheduled', 'PodResizePending'];

function identity({ name, namespace, uid, resourceVersion, labels, deletionTimestamp }: ObjectMeta): ObjectMeta {
  return { name, namespace, uid, resourceVersion, labels, deletionTimestamp };
}

export function metadataOnly<T extends KubeObject>({ metadata }: T): T {
  return { metadata: identity(metadata) } as T;
}

export function projectNode({ metadata, spec, status }: Node): Node {
  return {
    metadata: identity(metadata),
    spec: { unschedulable: spec?.unschedulable, taints: spec?.taints },
    status: { allocatable: status?.allocatable },
  };
}

export function projectPod({ metadata, spec, status }: Pod): Pod {
  const conditions = status?.conditions?.filter(
    ({ type, status, reason }) => POD_CONDITIONS.includes(type) && (status !== 'True' || reason),
  );
  // What a container holds differs from its spec only after a resize, which makes a new generation.
  const sizes = (statuses: ContainerStatus[] | undefined): ContainerStatus[] | undefined =>
    metadata.generation === 1
      ? undefined
      : statuses?.map(({ name, resources, allocatedResources }) => ({ name, resources, allocatedResources }));
  return {
    metadata: {
      ...identity(metadata),
      annotations: filtered(metadata.annotations, (key) => POD_ANNOTATIONS.includes(key)),
      ownerReferences: metadata.ownerReferences?.filter(({ kind }) => kind === 'DaemonSet'),
    },
    spec: schedulingView(spec),
    status: {
      phase: status?.phase,
      nominatedNodeName: status?.nominatedNodeName,
      conditions: conditions?.length ? conditions : undefined,
      containerStatuses: sizes(status?.containerStatuses),
      initContainerStatuses: sizes(status?.initContainerStatuses),
    },
  };
}

export function projectStorage(kind: StorageKind, object: KubeObject): KubeObject {
  const view = storageView(kind, object);
  return { ...view, metadata: { ...view.metadata, resourceVersion: object.metadata.resourceVersion } };
}

/** The CRD lets a Workload be stored without a spec. */
export function projectWorkload(workload: Workload): Workload {
  return workload.spec ? workload : { ...workload, spec: {} };
}
