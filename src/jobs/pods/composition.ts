/** The Workload that stands for a Pod or a pod group. */

import { ownerReferenceTo, PODS, type Pod, type PodTemplate, type Volume } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import {
  ADMISSION_GATED_BY,
  IN_USE_FINALIZER,
  JOB_UID,
  POD_INDEX_OFFSET,
  PROVISIONING_PREFIX,
  TIME_LIMIT,
} from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { apiVersionOf, type KubeObject, type OwnerReference, own, type Resource } from '../../api/meta.ts';
import { podRequests } from '../../api/pod-requests.ts';
import type { NamedPodSet } from '../../api/workload-state.ts';
import { withForecastAnnotations } from '../desired.ts';
import { maxExecutionSeconds, queueOf } from '../settings.ts';
import { type Ranks, topologyRequestOf } from '../topology.ts';
import { filtered, storedTemplate } from '../workload.ts';
import type { PodGroup } from './group.ts';
import { IS_GROUP_WORKLOAD, POD_INDEX } from './keys.ts';
import { GATES, isLive, roleOf, totalOf, workloadNameOf } from './pod.ts';

const MAX_POD_SETS = 18;

export type Composition =
  | { kind: 'complete'; lead: Pod; podSets: NamedPodSet[]; members: Pod[]; surplus: Pod[] }
  | { kind: 'incomplete' | 'malformed'; lead: Pod; message: string }
  | { kind: 'empty' };

/** The pod sets that a group's pods make, or why they make none. */
export function compose(group: PodGroup, labelKeysToCopy: readonly string[]): Composition {
  const active = group.pods.filter((pod) => group.isActive(pod));
  const lead = active.find(isLive);
  if (!lead) return { kind: 'empty' };
  const total = group.isSingle ? 1 : totalOf(lead);
  const name = workloadNameOf(lead);
  const malformed = (why: string): Composition => ({ kind: 'malformed', lead, message: `Pod group ${name}: ${why}` });
  if (total === undefined) return malformed(`pod ${lead.metadata.name} has no valid total count`);
  const disagreement = disagreementIn(active, labelKeysToCopy);
  if (disagreement) return malformed(disagreement);
  if (active.length < total && !group.isFast)
    return { kind: 'incomplete', lead, message: `Pod group ${name} is queued once all ${total} of its pods exist` };
  const members = active.slice(0, total);
  const roles = [...Map.groupBy(members, roleOf)].filter(([role]) => !group.isFast || role === roleOf(lead));
  if (roles.length > MAX_POD_SETS)
    return malformed(`its pods have ${roles.length} different shapes, and a Workload takes at most ${MAX_POD_SETS}`);
  const podSets = roles
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([role, pods]) => {
      const count = group.isFast ? total : pods.length;
      return podSetOf(role, count, commonTemplate(pods, count), { podIndexLabel: POD_INDEX });
    });
  return { kind: 'complete', lead, podSets, members, surplus: active.slice(total).filter(isLive) };
}

export function podSetOf(name: string, count: number, template: PodTemplate, ranks?: Ranks): NamedPodSet {
  const { metadata, spec } = storedTemplate(template);
  const gates = spec.schedulingGates?.filter((gate) => !GATES.includes(gate.name));
  return {
    name,
    count,
    topologyRequest: topologyRequestOf(template, ranks),
    template: {
      metadata: { ...metadata, annotations: filtered(metadata?.annotations, (key) => key === POD_INDEX_OFFSET) },
      spec: { ...spec, schedulingGates: gates?.length ? gates : undefined },
    },
  };
}

/** What any Workload takes from the object that speaks for its pods. */
export function baseWorkload(
  name: string,
  source: KubeObject,
  podSets: NamedPodSet[],
  labelKeysToCopy: readonly string[],
): Workload {
  const { namespace, labels, annotations } = source.metadata;
  const workload: Workload = {
    metadata: {
      name,
      namespace,
      labels: filtered(labels, (key) => labelKeysToCopy.includes(key)),
      annotations: filtered(annotations, (key) => key === ADMISSION_GATED_BY || key.startsWith(PROVISIONING_PREFIX)),
      finalizers: [IN_USE_FINALIZER],
    },
    spec: { queueName: queueOf(source), podSets, maximumExecutionTimeSeconds: maxExecutionSeconds(source) },
  };
  return withForecastAnnotations(workload, source);
}

export function workloadOfPods(
  { isSingle }: PodGroup,
  { lead, podSets, members }: Extract<Composition, { kind: 'complete' }>,
  labelKeysToCopy: readonly string[],
): Workload {
  const { metadata, spec } = baseWorkload(workloadNameOf(lead), lead, podSets, labelKeysToCopy);
  if (!isSingle) {
    const annotations = { ...metadata.annotations, [IS_GROUP_WORKLOAD]: 'true' };
    const ownerReferences = members.map((pod) => sharedOwnership(PODS, pod));
    const labels = filtered(Object.assign({}, ...members.map((pod) => pod.metadata.labels)), (key) =>
      labelKeysToCopy.includes(key),
    );
    return { metadata: { ...metadata, labels, annotations, ownerReferences }, spec };
  }
  const limit = lead.spec.activeDeadlineSeconds;
  return {
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [JOB_UID]: lead.metadata.uid ?? '' },
      annotations: limit ? { ...metadata.annotations, [TIME_LIMIT]: String(limit) } : metadata.annotations,
      ownerReferences: [ownerReferenceTo(PODS, lead.metadata)],
    },
    spec,
  };
}

/** The garbage collector takes a Workload with such owners once the last of them is gone. */
export function sharedOwnership(resource: Resource, { metadata: { name, uid = '' } }: KubeObject): OwnerReference {
  return { apiVersion: apiVersionOf(resource), kind: resource.kind, name, uid };
}

export function refersTo(resource: Resource, { kind, apiVersion }: OwnerReference): boolean {
  return kind === resource.kind && apiVersion === apiVersionOf(resource);
}

function disagreementIn(pods: readonly Pod[], labelKeysToCopy: readonly string[]): string | undefined {
  const differ = (what: string, read: (pod: Pod) => unknown, among = pods): string | undefined => {
    const [first] = among;
    const value = first && read(first);
    const other = among.find((pod) => read(pod) !== value);
    const show = (pod: Pod): string => `${pod.metadata.name} (${read(pod) ?? 'none'})`;
    return first && other && `pods ${show(first)} and ${show(other)} differ in their ${what}`;
  };
  const inLabels = labelKeysToCopy.map((key) => {
    const read = ({ metadata }: Pod): string | undefined => own(metadata.labels, key);
    const bearers = pods.filter((pod) => read(pod) !== undefined);
    return differ(`label ${key}`, read, bearers);
  });
  return differ('total count', totalOf) ?? differ('queue', queueOf) ?? inLabels.find(Boolean);
}

/** The role hash covers neither labels nor volumes, so the fit check is given only those that all the pods have. */
function commonTemplate(pods: readonly Pod[], count: number): PodTemplate {
  const { metadata, spec } = largest(pods);
  const labels = filtered(metadata.labels, (key) =>
    pods.every((pod) => own(pod.metadata.labels, key) === metadata.labels?.[key]),
  );
  const mounts = (pod: Pod, claim: string): boolean =>
    pod.spec.volumes?.some((volume) => volume.persistentVolumeClaim?.claimName === claim) === true;
  const isShared = ({ persistentVolumeClaim: claim }: Volume): boolean =>
    !claim || (pods.length === count && pods.every((pod) => mounts(pod, claim.claimName)));
  return {
    metadata: { labels, annotations: metadata.annotations },
    spec: { ...spec, volumes: spec.volumes?.filter(isShared) },
  };
}

/** Pods that bring their own role hash, or were resized, may differ in size. */
function largest(pods: readonly Pod[]): Pod {
  const sizeOf = ({ spec }: Pod): unknown => [
    spec.containers.map(({ resources }) => resources),
    spec.initContainers?.map(({ resources, restartPolicy }) => [resources, restartPolicy]),
    spec.resources,
    spec.overhead,
  ];
  return pods.reduce((most, next) => {
    // Parsing the quantities of thousands of alike pods would hold up the event loop.
    if (sameJson(sizeOf(most), sizeOf(next))) return most;
    const [held, asked] = [podRequests(most.spec), podRequests(next.spec)];
    return asked.entries().some(([resource, nanos]) => nanos > (held.get(resource) ?? 0n)) ? next : most;
  });
}
