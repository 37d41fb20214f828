/** Puts the objects of files into a core, as `kubectl apply` would put them into a cluster. */
import { type Core, type CoreEvent, type ObjectEvent, ROOM_LOST } from '../../admission/index.ts';
import { isTerminal, NAMESPACES, NODES, PODS, type Pod, PRIORITY_CLASSES, type PriorityClass } from '../../api/core.ts';
import { ELASTIC } from '../../api/keys.ts';
import {
  WORKLOAD_PRIORITY_CLASSES,
  WORKLOADS,
  type Workload,
  type WorkloadPriorityClass,
} from '../../api/kueue/index.ts';
import { type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { is } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import type { PriorityClasses } from '../../jobs/priority.ts';
import { jobOf, some } from '../../reports/job-ref.ts';
import { Failure } from '../failure.ts';
import { unreadable } from '../files.ts';
import { draftWorkloads } from './filed-jobs.ts';
import { completed, completedNamespace } from './object-defaults.ts';
import { CLUSTER_RESOURCES, type FiledObject, noNewNodes, readObjects } from './objects.ts';
import { podlessNote } from './pod-notes.ts';

export interface Applied {
  readonly classes: PriorityClasses;
  /** The Workloads among the objects that have ended. A core does not keep them. */
  readonly finished: Workload[];
}

/** Changes the core of a simulation, and returns what was assumed. `classes` are the cluster's, for jobs among the changes. */
export async function applyChanges(
  core: Core,
  files: readonly string[],
  now: number,
  classes?: PriorityClasses,
): Promise<string[]> {
  const notes = new Set<string>();
  const objects = await readObjects(files, notes);
  if (objects.length === 0) throw new Failure(`there is no queue, node or job in ${files.join(', ')}`, [...notes]);
  if (objects.some(({ resource }) => resource === WORKLOAD_PRIORITY_CLASSES || resource === PRIORITY_CLASSES))
    notes.add("A changed priority class changes neither the trace's jobs nor those that the cluster has");
  if (objects.some(({ resource, isRemoval }) => resource === NODES && isRemoval))
    for (const note of podlessNote(core.snapshot())) notes.add(note);
  await applyObjects(core, forSimulation(objects, notes), now, notes, classes);
  return [...notes];
}

/** The core must be the caller's own. */
export async function applyObjects(
  core: Core,
  objects: readonly FiledObject[],
  now: number,
  notes = new Set<string>(),
  earlier?: PriorityClasses,
): Promise<Applied> {
  const all = core.snapshot().events.filter((event): event is ObjectEvent => 'key' in event);
  const removed = removedBy(
    objects.filter(({ isRemoval }) => isRemoval),
    all,
  );
  for (const event of removed) core.apply({ ...event, object: undefined }, now);
  const present = all.filter((event) => !removed.has(event));
  const remaining = objects.filter(({ isRemoval }) => !isRemoval);
  const stored = new Map<string, KubeObject | undefined>(
    present.map(({ kind, key, object }) => [`${kind} ${key}`, object]),
  );
  const byResource = Map.groupBy(remaining, ({ resource }) => resource);
  const kept = (resource: Resource): FiledObject[] => byResource.get(resource) ?? [];
  const set = (kind: string, key: string, object: KubeObject | undefined): void =>
    core.apply({ kind, key, object } as CoreEvent, now);
  const put = (filed: FiledObject): void =>
    set(
      filed.resource.kind,
      filed.key,
      completed(filed, stored.get(`${filed.resource.kind} ${filed.key}`), core.catalog, now),
    );

  for (const resource of CLUSTER_RESOURCES) {
    if (resource === PODS) break;
    if (resource !== WORKLOAD_PRIORITY_CLASSES) kept(resource).forEach(put);
  }
  addNamespaces(core, remaining, now, notes);

  const classes = classesOf(kept(WORKLOAD_PRIORITY_CLASSES), kept(PRIORITY_CLASSES), earlier);
  const filedWorkloads = kept(WORKLOADS).map(({ object }) => object as Workload);
  const known = [...present.flatMap((event) => (event.kind === 'Workload' && event.object) || []), ...filedWorkloads];
  const workloads = new Map(known.map((workload) => [keyOf(workload.metadata), workload]));
  const { drafts, replaced } = await draftWorkloads(remaining, { core, classes, workloads, now, notes });
  for (const pod of kept(PODS)) if (!replaced.has(pod) && !isTerminal(pod.object as Pod)) put(pod);
  kept(WORKLOADS).forEach(put);
  for (const draft of drafts) set('Workload', keyOf(draft.metadata), draft);
  core.configure();
  requeueBereft(core, removed, now);
  return { classes, finished: filedWorkloads.filter((workload) => is(workload, 'Finished')) };
}

/** As in Kubernetes, a job takes its Workload with it, and a node or a Workload its pods. Those come first. */
function removedBy(removals: readonly FiledObject[], events: readonly ObjectEvent[]): Set<ObjectEvent> {
  const idsOf = ({ kind, key, object }: ObjectEvent): string[] => {
    const job = kind === 'Workload' && object && jobOf(object);
    return [`${kind} ${key}`, ...(job ? [`${job.kind} ${keyOf(job)}`] : [])];
  };
  const byId = Map.groupBy(
    events.flatMap((event) => idsOf(event).map((id) => ({ id, event }))),
    ({ id }) => id,
  );
  const named = removals.flatMap(({ file, resource: { kind }, key }) => {
    const found = byId.get(`${kind} ${key}`);
    if (!found) throw unreadable(file, `there is no ${kind} ${key} to delete`);
    return found.map(({ event }) => event);
  });
  const gone = new Set(named.map(({ kind, key }) => `${kind} ${key}`));
  const isOrphan = (pod: Pod): boolean =>
    gone.has(`Node ${pod.spec.nodeName}`) || gone.has(`Workload ${workloadOf(pod)}`);
  return new Set([
    ...events.filter((event) => event.kind === 'Pod' && event.object && isOrphan(event.object)),
    ...named,
  ]);
}

/** A job that has lost a pod is requeued at once. A simulation has no job controller that could replace the pod. */
function requeueBereft(core: Core, removed: ReadonlySet<ObjectEvent>, now: number): void {
  for (const event of removed) {
    const workload = event.kind === 'Pod' && event.object && workloadOf(event.object);
    const message = `Requeued because pod ${event.key} was removed`;
    if (workload)
      core.apply(
        { kind: 'roomLost', workload, eviction: { reason: 'NodeFailures', underlyingCause: ROOM_LOST, message } },
        now,
      );
  }
}

/** The objects without what would wait for ever in a simulation: new nodes, admission checks, and the end of a pod. */
export function forSimulation(objects: readonly FiledObject[], notes: Set<string>): FiledObject[] {
  const checks = new Set<string>();
  const simulated = objects.flatMap((filed): FiledObject | [] => {
    const { kind } = filed.resource;
    const { metadata, spec, status } = Object(filed.object);
    const changed = (fields: object): FiledObject => ({ ...filed, object: { ...filed.object, ...fields } });
    if (kind === 'Pod' && metadata.deletionTimestamp) return [];
    if (kind === 'Workload' && status?.admissionChecks)
      return changed({ status: { ...status, admissionChecks: undefined } });
    if (kind === 'ClusterQueue' && spec?.admissionChecksStrategy) {
      for (const { name } of spec.admissionChecksStrategy.admissionChecks) checks.add(name);
      return changed({ spec: { ...spec, admissionChecksStrategy: undefined } });
    }
    if (kind !== 'ResourceFlavor' || metadata.annotations?.[ELASTIC] !== 'true') return filed;
    notes.add(noNewNodes(ELASTIC));
    return changed({ metadata: { ...metadata, annotations: { ...metadata.annotations, [ELASTIC]: 'false' } } });
  });
  if (checks.size > 0) notes.add(`Admission checks are taken to pass at once, and add no nodes: ${some([...checks])}`);
  return simulated;
}

/** A namespace that an object is in exists, though without labels of its own. */
function addNamespaces(core: Core, objects: readonly FiledObject[], now: number, notes: Set<string>): void {
  const { namespaces, localQueues, clusterQueues } = core.catalog;
  for (const { object } of objects) {
    const name = object.metadata.namespace;
    if (name === undefined || namespaces.has(name)) continue;
    core.apply(
      { kind: NAMESPACES.kind, key: name, object: completedNamespace({ metadata: { name } }) } as CoreEvent,
      now,
    );
  }
  const shut = objects.flatMap(({ resource, key, object }) => {
    const queue = resource.kind === 'LocalQueue' && clusterQueues.get(localQueues.get(key)?.spec?.clusterQueue ?? '');
    const labels = namespaces.get(object.metadata.namespace ?? '')?.metadata.labels;
    return queue && !matchesSelector(queue.spec?.namespaceSelector, labels) ? key : [];
  });
  if (shut.length > 0)
    notes.add(`Nothing can start in ${some(shut)}: the ClusterQueue's namespaceSelector does not match the Namespace`);
}

function classesOf(ofWorkloads: FiledObject[], ofPods: FiledObject[], earlier?: PriorityClasses): PriorityClasses {
  const own = new Map(ofWorkloads.map(({ key, object }) => [key, object as WorkloadPriorityClass]));
  const pods = [...(earlier?.priorityClasses.values() ?? []), ...ofPods.map(({ object }) => object as PriorityClass)];
  return {
    workloadPriorityClasses: { get: (name) => own.get(name) ?? earlier?.workloadPriorityClasses.get(name) },
    priorityClasses: new Map(pods.map((each) => [each.metadata.name, each])),
  };
}
