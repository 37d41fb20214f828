/** Making the Workload of a Pod, a group or a serving kind, and keeping it true to them. */

import { mergePatch, sameJson } from '../../../api/json.ts';
import { ADMISSION_GATED_BY } from '../../../api/keys.ts';
import { type PodSet, WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { type KubeObject, keyOf, type Resource } from '../../../api/meta.ts';
import { CLAIM_TEMPLATES } from '../../../api/pod-set-notes.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import { isReserved, type NamedPodSet, podSetsOf } from '../../../api/workload-state.ts';
import { roleFields } from '../../../jobs/pods/role-hash.ts';
import { isNewClass, priorityFor } from '../../../jobs/priority.ts';
import { maxExecutionSeconds, queueOf } from '../../../jobs/settings.ts';
import { isRefusal, messageOf } from '../../../kube/errors.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';

/** The object whose labels speak for a Workload's pods, and which gets its Events. */
export interface Speaker {
  readonly resource: Resource;
  readonly object: KubeObject;
}

/** Whether a Workload is to be made there. The API server refuses any in a namespace that is being deleted. */
export function isOpenNamespace({ caches, settings }: Context, name = ''): boolean {
  const { metadata } = caches.namespaces.get(name) ?? {};
  const selector = settings.config.managedJobsNamespaceSelector;
  return metadata !== undefined && !metadata.deletionTimestamp && matchesSelector(selector, metadata.labels);
}

/** Returns false if it has to wait for a priority class. */
export async function createWorkload(
  { client, caches, recorder, metrics }: Context,
  { resource, object }: Speaker,
  workload: Workload,
): Promise<boolean> {
  const warn = (message: string): void => recorder.record(resource, object, 'Warning', 'ErrWorkloadCompose', message);
  const templates = podSetsOf(workload).map(({ template }) => template);
  const priority = priorityFor(caches, object, templates);
  if ('missing' in priority) {
    warn(`${priority.missing} doesn't exist; the Workload is created once it does`);
    return false;
  }
  try {
    const created = await client.create(WORKLOADS, { ...workload, spec: { ...workload.spec, ...priority } });
    caches.workloads.observe(created);
    metrics.workloadCreated(resource.kind, object, created);
  } catch (error) {
    if (isRefusal(error)) warn(`Cannot create the Workload: ${messageOf(error)}`);
    throw error;
  }
  recorder.record(resource, object, 'Normal', 'CreatedWorkload', `Created Workload: ${keyOf(workload.metadata)}`);
  return true;
}

/**
 * Carries changes over to a Workload. Its queue, time limit and pod sets follow only while it holds no quota, and
 * `podSets` are given. Returns false if it has to wait for a priority class.
 */
export async function updateWorkload(
  { client, caches, recorder }: Context,
  { resource, object }: Speaker,
  workload: Workload,
  podSets: NamedPodSet[] | undefined,
): Promise<boolean> {
  const spec = { ...workload.spec };
  if (podSets && !isReserved(workload)) {
    Object.assign(spec, { queueName: queueOf(object), maximumExecutionTimeSeconds: maxExecutionSeconds(object) });
    if (!sameJson(podSets.map(essence), podSetsOf(workload).map(essence))) spec.podSets = podSets;
  }
  const priority = priorityFor(caches, object, []);
  if ('missing' in priority)
    recorder.record(resource, object, 'Warning', 'ErrWorkloadCompose', `${priority.missing} doesn't exist`);
  else if (isNewClass(priority.priorityClassRef, workload)) Object.assign(spec, priority);
  const gates = ({ metadata }: KubeObject): object => ({
    annotations: { [ADMISSION_GATED_BY]: metadata.annotations?.[ADMISSION_GATED_BY] },
  });
  const patch = mergePatch({ metadata: gates(workload), spec: workload.spec }, { metadata: gates(object), spec });
  if (patch) await patchObserved(client, caches.workloads, workload, { ...patch });
  const message = `Updated the pod sets of Workload ${keyOf(workload.metadata)}`;
  if (spec.podSets !== workload.spec.podSets) recorder.record(resource, object, 'Normal', 'UpdatedWorkload', message);
  return !('missing' in priority);
}

function essence({ name, count, template: { metadata, spec }, topologyRequest }: PodSet): unknown {
  const shape = Array.isArray(spec?.containers) && [
    roleFields(spec),
    spec.containers.map((it) => it.resources?.limits ?? {}),
  ];
  return [name, count, shape, metadata?.annotations?.[CLAIM_TEMPLATES] ?? '', topologyRequest ?? {}];
}
