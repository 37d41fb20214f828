/** The Workload that stands for a job. */
import { createHash } from 'node:crypto';
import { type Container, ownerReferenceTo, type PodSpec, type PodTemplate } from '../api/core.ts';
import { ADMISSION_GATED_BY, IN_USE_FINALIZER, JOB_UID, PROVISIONING_PREFIX, TIME_LIMIT } from '../api/keys.ts';
import type { PodSet, Workload, WorkloadSpec } from '../api/kueue/index.ts';
import type { KubeObject, Labels, ObjectMeta, Resource } from '../api/meta.ts';
import { parseNanos } from '../api/quantity.ts';
import { schedulingView } from '../api/scheduling-view.ts';
import { isReserved, type NamedPodSet, podSetsOf } from '../api/workload-state.ts';
import { withForecastAnnotations } from './desired.ts';
import type { JobKind, Role } from './kind.ts';
import { maxExecutionSeconds, queueOf } from './settings.ts';
import { topologyRequestOf } from './topology.ts';

const MAX_PREFIX = 247;
/** Of the Job controller's labels, the one that a Workload keeps: pods' rules and provisioners select by it. */
const JOB_NAME = 'batch.kubernetes.io/job-name';

export type Priority = Pick<WorkloadSpec, 'priority' | 'priorityClassRef'>;

export function workloadName({ kind, group }: Resource, { name, uid = '' }: ObjectMeta): string {
  const hash = createHash('sha1').update([kind, group, name, uid].join('\n')).digest('hex');
  return `${`${kind.toLowerCase()}-${name}`.slice(0, MAX_PREFIX)}-${hash.slice(0, 5)}`;
}

export function workloadFor<J extends KubeObject>(
  kind: JobKind<J>,
  job: J,
  priority: Priority,
  labelKeysToCopy: readonly string[],
): Workload {
  const { namespace, uid = '', labels, annotations } = job.metadata;
  const copied = filtered(annotations, (key) => key === ADMISSION_GATED_BY || key.startsWith(PROVISIONING_PREFIX));
  const limit = timeLimitOf(kind, job);
  const workload: Workload = {
    metadata: {
      name: workloadName(kind.resource, job.metadata),
      namespace,
      labels: { ...filtered(labels, (key) => labelKeysToCopy.includes(key)), [JOB_UID]: uid },
      annotations: limit === undefined ? copied : { ...copied, [TIME_LIMIT]: limit },
      finalizers: [IN_USE_FINALIZER],
      ownerReferences: [ownerReferenceTo(kind.resource, job.metadata)],
    },
    spec: {
      queueName: queueOf(job),
      podSets: podSetsFor(kind, job),
      maximumExecutionTimeSeconds: maxExecutionSeconds(job),
      ...priority,
    },
  };
  return withForecastAnnotations(workload, job);
}

/** The value of the Workload's time limit annotation. */
export function timeLimitOf<J extends KubeObject>(kind: JobKind<J>, job: J): string | undefined {
  return kind.timeLimitSeconds?.(job)?.toString();
}

export function podSetsFor<J extends KubeObject>(kind: JobKind<J>, job: J): PodSet[] {
  return kind.roles(job).map(({ name, count, minCount, ranks, template }) => ({
    name,
    count,
    minCount,
    topologyRequest: topologyRequestOf(template, ranks),
    template: storedTemplate(
      template,
      kind.ownLabels?.filter((key) => key !== JOB_NAME),
    ),
  }));
}

/**
 * Whether a Workload still stands for its job. A job that may hold injected values is compared by its size alone. One
 * at rest is compared by all that decides where its pods run, so that mending its node selector takes effect. Derived
 * templates may be Kueue's, so while they hold quota only their images and resources count. A job that runs on
 * Kueue's sizes keeps them until it next stops, and so does one that holds quota for the right number of pods.
 */
export function standsFor<J extends KubeObject>(
  kind: JobKind<J>,
  job: J,
  workload: Workload,
  atRest: boolean,
): boolean {
  const stored = podSetsOf(workload);
  const roles = kind.roles(job);
  const essence = (template: PodTemplate, hasPodSize: boolean): string => {
    const { metadata, spec } = storedTemplate(template, kind.ownLabels);
    const containers = [...(spec.initContainers ?? []), ...spec.containers];
    const images = containers.map(({ image }) => image);
    if (kind.isDerived && isReserved(workload))
      return canonical([images, containers.map(({ resources }) => resources ?? {}), hasPodSize && spec.resources]);
    return atRest
      ? canonical([images, schedulingView(spec), metadata?.labels, metadata?.annotations])
      : canonical([images, sizeOf(spec)]);
  };
  const fits = (podSet: NamedPodSet, { name, count, minCount, template, nominal }: Role): boolean => {
    // A job that was admitted in part runs with fewer pods than its Workload asks for.
    const isCut = !atRest && minCount !== undefined && count < podSet.count;
    const hasPodSize = nominal?.containers !== undefined;
    return (
      podSet.name === name &&
      (podSet.count === count || isCut) &&
      podSet.minCount === minCount &&
      essence(podSet.template, hasPodSize) === essence(template, hasPodSize)
    );
  };
  const isRunning = !kind.isSuspended(job) && isReserved(workload);
  return (
    workload.spec.maximumExecutionTimeSeconds === maxExecutionSeconds(job) &&
    stored.length === roles.length &&
    roles.every((role, index) => {
      const podSet = stored[index] as NamedPodSet;
      // Only Berth states the size of a derived pod as a whole.
      const hasQuota = isRunning || (atRest && isReserved(workload) && podSet.count === role.count);
      const mayBeNominal = hasQuota && !(role.nominal?.containers && podSet.template.spec.resources);
      return fits(podSet, role) || (mayBeNominal && fits(podSet, asNominal(role)));
    })
  );
}

/** Whether an edit gives the job pods that it did not have before: more of them, or of another size. */
export function outgrows<J extends KubeObject>(kind: JobKind<J>, job: J, old: J): boolean {
  const before = kind.roles(old);
  const size = ({ template }: Role): string => canonical(sizeOf(template.spec));
  const isNew = (role: Role): boolean => {
    const was = before.find(({ name }) => name === role.name);
    return !was || role.count > was.count || size(role) !== size(was);
  };
  return kind.redeploys?.(job, old) || (!kind.outcome(old) && kind.roles(job).some(isNew));
}

function sizeOf(spec: PodSpec): unknown {
  const { containers, initContainers, resources } = schedulingView(spec);
  return [containers, initContainers, resources];
}

function asNominal({ nominal, ...role }: Role): Role {
  const { spec } = role.template;
  const { count = role.count, containers = spec.containers } = nominal ?? {};
  return { ...role, count, template: { ...role.template, spec: { ...spec, containers } } };
}

export function filtered(map: Labels | undefined, keeps: (key: string) => boolean): Labels | undefined {
  const kept = Object.entries(map ?? {}).filter(([key]) => keeps(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

export function storedTemplate({ metadata, spec }: PodTemplate, ownLabels: readonly string[] = []): PodTemplate {
  const labels = filtered(metadata?.labels, (key) => !ownLabels.includes(key));
  const stored: PodSpec = {
    ...spec,
    containers: spec.containers.map(withDistinctEnv),
    initContainers: spec.initContainers?.map(withDistinctEnv),
  };
  return { metadata: { labels, annotations: metadata?.annotations }, spec: stored };
}

/** A pod may repeat a variable, and the last wins. Kueue's CRD keys the list by name, and would refuse that. */
function withDistinctEnv(container: Container): Container {
  const env = container.env?.filter(({ name }, index, all) => all.findLastIndex((v) => v.name === name) === index);
  return { ...container, env };
}

/** Text that is equal for values that mean the same: key order, empty fields and the spelling of amounts aside. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (key, item: unknown) => {
    // The Workload's CRD may fill in this default.
    if (key === 'protocol' && item === 'TCP') return undefined;
    if (typeof item !== 'object' || item === null) return item === '' || item === false ? undefined : item;
    const isAmounts = key === 'requests' || key === 'limits' || key === 'overhead';
    const entries = Object.entries(item)
      .map(([name, inner]) => [name, isAmounts ? String(parseNanos(inner)) : inner] as const)
      .sort(([a], [b]) => (a < b ? -1 : 1));
    if (isHollow(item)) return undefined;
    return Array.isArray(item) ? item : Object.fromEntries(entries);
  });
}

function isHollow(value: unknown): boolean {
  return value === undefined || (typeof value === 'object' && Object.values(value ?? {}).every(isHollow));
}
