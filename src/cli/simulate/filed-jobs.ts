/** The Workloads that the controller would make for the jobs in files that have none. */
import type { Core } from '../../admission/index.ts';
import { JOBS, type Job, PODS, type Pod } from '../../api/core.ts';
import { jobControllerLabels } from '../../api/injection.ts';
import { MANAGED } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf, type Resource, timestamp } from '../../api/meta.ts';
import { type LabelSelector, matchesSelector } from '../../api/selectors.ts';
import { validateWorkload } from '../../api/validation/index.ts';
import { is, podSetsOf } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import { hasQueueableOwner } from '../../jobs/parents.ts';
import { groupNameOf, workloadNameOf } from '../../jobs/pods/pod.ts';
import { DEPLOYMENTS } from '../../jobs/pods/resources.ts';
import type { PriorityClasses } from '../../jobs/priority.ts';
import { asksForQuota, prebuiltWorkloadOf } from '../../jobs/settings.ts';
import type { Access } from '../../reports/access.ts';
import { counted, some } from '../../reports/job-ref.ts';
import { QUEUED_RESOURCES, SERVING_RESOURCES } from '../cluster/subject.ts';
import { Drafter, type Surroundings } from '../explain/drafts.ts';
import { unreadable } from '../files.ts';
import { type FiledObject, uidOf } from './objects.ts';

const LEADER_WORKER_SET = 'leaderworkerset.sigs.k8s.io/name';
const EVERYTHING: Access = {
  ...{ queues: true, workloads: true, namespace: undefined, nodes: true, namespaces: true, checks: true },
  ...{ topologies: true, priorities: true, runtimes: true, storage: true, limits: true, autoscalers: true },
  settings: true,
};

export interface Setting {
  /** It has its queues and namespaces. */
  readonly core: Core;
  readonly classes: PriorityClasses;
  /** Those of the cluster and of the files, by key. */
  readonly workloads: ReadonlyMap<string, Workload>;
  readonly now: number;
  readonly notes: Set<string>;
}

/** `replaced` are the pods that those Workloads stand for, which would otherwise take their room twice. */
export async function draftWorkloads(
  objects: readonly FiledObject[],
  setting: Setting,
): Promise<{ drafts: Workload[]; replaced: Set<FiledObject> }> {
  const { core, workloads, notes } = setting;
  const drafter = new Drafter(surroundingsOf(objects, setting));
  const owned = ownedWorkloads(workloads.values());
  const drafts = new Map<string, Workload>();
  const replaced = new Set<FiledObject>();
  const left: string[] = [];
  const pods = objects.filter((each): each is FiledObject<Pod> => each.resource === PODS);
  const podsByWorkload = Map.groupBy(pods, ({ object }) => workloadKeyOf(object));
  const podsByOwner = Map.groupBy(pods, ({ object }) => controllerOf(object.metadata)?.uid);
  const parents = objects.filter(
    ({ resource, object }) => SERVING_RESOURCES.includes(resource) && asksForQuota(core.policy.config, object),
  );
  let restarted = 0;

  for (const filed of objects) {
    const { resource, object, isStored } = filed;
    if (!QUEUED_RESOURCES.includes(resource) || resource === WORKLOADS || replaced.has(filed)) continue;
    if (isOver(filed) || hasWorkload(filed, workloads, owned)) continue;
    const pod = resource === PODS ? (object as Pod) : undefined;
    // A pod that a cluster has stored is queued only if it was gated then, and one that names its node cannot be.
    if (pod && (isStored ? !pod.metadata.labels?.[MANAGED] : pod.spec.nodeName)) continue;
    const group = pod && groupNameOf(pod) ? (podsByWorkload.get(workloadKeyOf(pod)) ?? []) : [filed];
    if (group[0] !== filed || (pod && parents.some((parent) => serves(parent, object)))) continue;
    const made = await drafter.draft(resource, group.map(asStored));
    const what = `${resource.kind} ${filed.key}`;
    if (!Array.isArray(made)) {
      if (made.outlook === 'Never' && !isStored)
        throw unreadable(filed.file, `${what} ${made.summary}`, ...(made.details ?? []));
      if (!hasQueueableOwner(core.policy.config, object)) left.push(`${what} ${made.summary}`);
      continue;
    }
    for (const { metadata, spec } of made) {
      const { creationTimestamp = metadata.creationTimestamp } = object.metadata;
      const workload = { metadata: { ...metadata, creationTimestamp, generation: 1 }, spec };
      const [error] = validateWorkload(workload);
      if (error) throw unreadable(filed.file, `${what}: in its Workload, ${error.path}: ${error.message}`);
      drafts.set(keyOf(metadata), workload);
    }
    const own = SERVING_RESOURCES.includes(resource)
      ? pods.filter((each) => serves(filed, each.object))
      : [
          ...made.flatMap(({ metadata }) => podsByWorkload.get(keyOf(metadata)) ?? []),
          ...(podsByOwner.get(object.metadata.uid) ?? []),
        ];
    for (const each of own) replaced.add(each);
    const kind = JOB_KINDS.find((each) => each.resource === resource);
    if (kind?.isActive(object) || own.some((each) => each.object.spec.nodeName)) restarted++;
  }
  if (left.length > 0) notes.add(`Not simulated, ${counted(left.length, 'job')}: ${some(left, 2)}`);
  if (restarted > 0) notes.add(`Queued anew, as the files lack their Workloads: ${counted(restarted, 'running job')}`);
  return { drafts: [...drafts.values()], replaced };
}

/** Pods' rules select by the labels that the API server gives a Job's template. */
function asStored({ resource, object, isStored }: FiledObject): KubeObject {
  const { metadata, spec } = object as Job;
  if (resource !== JOBS || isStored || !spec?.template || spec.manualSelector) return object;
  const labels = { ...jobControllerLabels(metadata.name, metadata.uid ?? ''), ...spec.template.metadata?.labels };
  return {
    ...object,
    spec: { ...spec, template: { ...spec.template, metadata: { ...spec.template.metadata, labels } } },
  } as Job;
}

function surroundingsOf(objects: readonly FiledObject[], setting: Setting): Surroundings {
  const { core, classes, workloads, now, notes } = setting;
  const byResource = Map.groupBy(objects, ({ resource }) => resource);
  const byKey = new Map(objects.map(({ resource, key, object }) => [`${resource.kind} ${key}`, object]));
  let serial = objects.length + workloads.size;
  return {
    core,
    notes,
    access: EVERYTHING,
    caches: { ...classes, workloads },
    lookUp: async ({ kind }, ref) => byKey.get(`${kind} ${keyOf(ref)}`),
    list: async (resource) => byResource.get(resource)?.map(({ object }) => object) ?? [],
    identity: () => ({ uid: uidOf(serial++, 'draft'), creationTimestamp: timestamp(now) }),
  };
}

function ownerId(kind: string, namespace: string | undefined, name: string): string {
  return `${kind} ${keyOf({ namespace, name })}`;
}

function ownedWorkloads(workloads: Iterable<Workload>): Map<string, Workload[]> {
  const owned = new Map<string, Workload[]>();
  for (const workload of workloads) {
    for (const { kind, name } of workload.metadata.ownerReferences ?? []) {
      const id = ownerId(kind, workload.metadata.namespace, name);
      owned.set(id, [...(owned.get(id) ?? []), workload]);
    }
  }
  return owned;
}

function hasWorkload(
  filed: FiledObject,
  workloads: ReadonlyMap<string, Workload>,
  owned: ReadonlyMap<string, Workload[]>,
): boolean {
  const { resource, object, isStored } = filed;
  const { namespace, name, uid } = object.metadata;
  if (resource === PODS && workloads.has(workloadKeyOf(object as Pod))) return true;
  if (workloads.has(keyOf({ namespace, name: prebuiltWorkloadOf(object) ?? '' }))) return true;
  // A Deployment's Workloads belong to its pods.
  const isReplica = (workload: Workload): boolean =>
    workload.metadata.namespace === namespace &&
    podSetsOf(workload).some(({ template }) =>
      serves(filed, { metadata: { ...workload.metadata, labels: template.metadata?.labels } }),
    );
  if (resource === DEPLOYMENTS) return workloads.values().some((each) => !is(each, 'Finished') && isReplica(each));
  // A name may have been used before, by a job that has ended.
  const isOwn = (workload: Workload): boolean =>
    !is(workload, 'Finished') || (isStored && !!workload.metadata.ownerReferences?.some((owner) => owner.uid === uid));
  return owned.get(ownerId(resource.kind, namespace, name))?.some(isOwn) ?? false;
}

function isOver({ resource, object }: FiledObject): boolean {
  const kind = JOB_KINDS.find((each) => each.resource === resource);
  return object.metadata.deletionTimestamp !== undefined || ('status' in object && kind?.outcome(object) !== undefined);
}

function workloadKeyOf(pod: Pod): string {
  return workloadOf(pod) ?? keyOf({ namespace: pod.metadata.namespace, name: workloadNameOf(pod) });
}

/** Whether a pod belongs to a Deployment, a StatefulSet or a LeaderWorkerSet. The owners in between may not be given. */
function serves({ resource, object }: { resource: Resource; object: KubeObject }, { metadata }: KubeObject): boolean {
  if (!SERVING_RESOURCES.includes(resource) || object.metadata.namespace !== metadata.namespace) return false;
  const selector: LabelSelector | undefined = Object(object).spec?.selector;
  return matchesSelector(selector ?? { matchLabels: { [LEADER_WORKER_SET]: object.metadata.name } }, metadata.labels);
}
