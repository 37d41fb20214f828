/** Puts the objects of files into a core, as `kubectl apply` would put them into a cluster. */
import type { Core, CoreEvent, ObjectEvent } from '../../admission/index.ts';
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
import type { PriorityClasses } from '../../jobs/priority.ts';
import { some } from '../../reports/job-ref.ts';
import { Failure } from '../failure.ts';
import { unreadable } from '../files.ts';
import { draftWorkloads } from './filed-jobs.ts';
import { completed, completedNamespace } from './object-defaults.ts';
import { CLUSTER_RESOURCES, type FiledObject, noNewNodes, readObjects } from './objects.ts';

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
  const present = core.snapshot().events.filter((event): event is ObjectEvent => 'key' in event);
  const stored = new Map<string, KubeObject | undefined>(
    present.map(({ kind, key, object }) => [`${kind} ${key}`, object]),
  );
  const byResource = Map.groupBy(objects, ({ resource }) => resource);
  const kept = (resource: Resource): FiledObject[] => byResource.get(resource)?.filter((it) => !it.isRemoval) ?? [];
  const set = (kind: string, key: string, object: KubeObject | undefined): void =>
    core.apply({ kind, key, object } as CoreEvent, now);
  const put = (filed: FiledObject): void => {
    const { resource, key, isRemoval } = filed;
    const old = stored.get(`${resource.kind} ${key}`);
    set(resource.kind, key, isRemoval ? undefined : completed(filed, old, core.catalog, now));
  };

  const stray = objects.find(({ resource, key, isRemoval }) => isRemoval && !stored.has(`${resource.kind} ${key}`));
  if (stray) throw unreadable(stray.file, `there is no ${stray.resource.kind} ${stray.key} to delete`);
  for (const resource of CLUSTER_RESOURCES) {
    if (resource === PODS) break;
    if (resource !== WORKLOAD_PRIORITY_CLASSES) byResource.get(resource)?.forEach(put);
  }
  addNamespaces(core, objects, now, notes);
  // Kubernetes deletes the pods of a node that has gone.
  const gone = new Set(byResource.get(NODES)?.flatMap(({ key, isRemoval }) => (isRemoval ? key : [])));
  for (const event of present)
    if (event.kind === 'Pod' && gone.has(event.object?.spec.nodeName ?? '')) set('Pod', event.key, undefined);

  const classes = classesOf(kept(WORKLOAD_PRIORITY_CLASSES), kept(PRIORITY_CLASSES), earlier);
  const filedWorkloads = kept(WORKLOADS).map(({ object }) => object as Workload);
  const all = [...present.flatMap((event) => (event.kind === 'Workload' && event.object) || []), ...filedWorkloads];
  const workloads = new Map(all.map((workload) => [keyOf(workload.metadata), workload]));
  const remaining = objects.filter(({ isRemoval }) => !isRemoval);
  const { drafts, replaced } = await draftWorkloads(remaining, { core, classes, workloads, now, notes });
  for (const pod of byResource.get(PODS) ?? []) if (!replaced.has(pod) && !isTerminal(pod.object as Pod)) put(pod);
  byResource.get(WORKLOADS)?.forEach(put);
  for (const draft of drafts) set('Workload', keyOf(draft.metadata), draft);
  core.configure();
  return { classes, finished: filedWorkloads.filter((workload) => is(workload, 'Finished')) };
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
  for (const { object, isRemoval } of objects) {
    const name = object.metadata.namespace;
    if (name === undefined || isRemoval || namespaces.has(name)) continue;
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
