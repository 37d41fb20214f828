/** What the API server, the kubelet and Kubernetes' controllers would add to an object that was written by hand. */
import type { Catalog } from '../../admission/index.ts';
import type { LimitRange, Node, Pod } from '../../api/core.ts';
import { type KubeObject, timestamp } from '../../api/meta.ts';
import type { ResourceQuota } from '../../api/resource-quota.ts';
import { HOSTNAME } from '../../api/topology.ts';
import { futurePod } from '../../fit/model/future-pod.ts';
import { unreadable } from '../files.ts';
import type { FiledObject } from './objects.ts';

const NAMESPACE_NAME = 'kubernetes.io/metadata.name';
/** The kubelet's default. */
const MAX_PODS = 110;

/** `old` is the version that the cluster has, if any. */
export function completed(filed: FiledObject, old: KubeObject | undefined, catalog: Catalog, now: number): KubeObject {
  const { uid, creationTimestamp = timestamp(now), generation = 0 } = (old ?? filed.object).metadata;
  const metadata = { ...filed.object.metadata, uid, creationTimestamp, generation: generation + (old ? 1 : 0) || 1 };
  const object = { ...filed.object, metadata };
  switch (filed.resource.kind) {
    case 'Node':
      return completedNode({ ...filed, object }, old);
    case 'Namespace':
      return completedNamespace(object);
    case 'LimitRange':
      return completedLimitRange(object);
    case 'ResourceQuota':
      return completedQuota(object);
    case 'Pod':
      return filed.isStored ? object : completedPod(object as Pod, catalog);
    case 'LocalQueue':
      // Its past usage is in its status, which an apply leaves alone.
      return old ? Object.assign(object, { status: Object(old).status }) : object;
    default:
      return object;
  }
}

export function completedNamespace({ metadata }: KubeObject): KubeObject {
  return { metadata: { ...metadata, labels: { ...metadata.labels, [NAMESPACE_NAME]: metadata.name } } };
}

/** A node is made by its kubelet, so an apply leaves alone whatever it does not mention. */
function completedNode({ file, object, isStored }: FiledObject<Node>, old: Node | undefined): Node {
  const { metadata, spec, status = {} } = object;
  const fresh: Node = {
    metadata: { name: metadata.name, labels: { [HOSTNAME]: metadata.name, 'kubernetes.io/os': 'linux' } },
    status: { allocatable: { pods: MAX_PODS }, conditions: [{ type: 'Ready', status: 'True' }] },
  };
  const base = isStored && status.conditions ? undefined : (old ?? fresh);
  if (base === fresh && !status.capacity && !status.allocatable)
    throw unreadable(file, `Node ${metadata.name}: status.capacity or status.allocatable is required of a new node`);
  const said = status.conditions ?? [];
  const kept = base?.status?.conditions?.filter(({ type }) => !said.some((each) => each.type === type)) ?? [];
  return {
    metadata: { ...metadata, labels: { ...base?.metadata.labels, ...metadata.labels } },
    spec: { ...base?.spec, ...spec },
    status: {
      capacity: { ...base?.status?.capacity, ...status.capacity },
      allocatable: { ...base?.status?.allocatable, ...(status.allocatable ?? status.capacity) },
      conditions: [...kept, ...said],
    },
  };
}

function completedLimitRange({ metadata, spec }: LimitRange): LimitRange {
  const limits = spec?.limits?.map((item) => {
    if (item.type !== 'Container') return item;
    const limit = { ...item.max, ...item.default };
    return { ...item, default: limit, defaultRequest: { ...item.min, ...limit, ...item.defaultRequest } };
  });
  return { metadata, spec: { limits } };
}

/** `status.used` is dropped: it would go on counting the pods that end during a simulation. */
function completedQuota({ metadata, spec }: ResourceQuota): ResourceQuota {
  return { metadata, spec, status: { hard: spec?.hard } };
}

function completedPod(pod: Pod, catalog: Catalog): Pod {
  const spec = futurePod(pod.spec, catalog.defaultsFor(pod.metadata.namespace ?? '', pod.spec));
  return { ...pod, spec, status: { phase: spec.nodeName ? 'Running' : 'Pending', ...pod.status } };
}
