/** The Workloads that the controller would make for jobs that have none. */
import { randomUUID } from 'node:crypto';
import type { Core } from '../../admission/index.ts';
import { ownerReferenceTo, PODS, type Pod } from '../../api/core.ts';
import { MANAGED, QUEUE_NAME } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { type FieldError, type KubeObject, keyOf, type Resource, timestamp } from '../../api/meta.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { podSetsOf } from '../../api/workload-state.ts';
import { DEFAULT_QUEUE, inDefaultQueue } from '../../jobs/default-queue.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import type { Find, JobKind } from '../../jobs/kind.ts';
import { ancestorOf, type JobLookup } from '../../jobs/parents.ts';
import { baseWorkload, compose, workloadOfPods } from '../../jobs/pods/composition.ts';
import { PodGroup } from '../../jobs/pods/group.ts';
import { replicasOf, SERVING_KINDS, servingPodSets, statefulSet } from '../../jobs/pods/serving.ts';
import { type PriorityClasses, priorityFor } from '../../jobs/priority.ts';
import { asksForQuota, flawsOf, prebuiltWorkloadOf, valueErrors } from '../../jobs/settings.ts';
import { workloadFor } from '../../jobs/workload.ts';
import { ApiError, messageOf, TransportError } from '../../kube/errors.ts';
import { type Access, seesLocalQueuesIn } from '../../reports/access.ts';
import { labelAdvice } from '../../reports/explain/queue-obstacles.ts';
import type { Summary } from '../../reports/explanation.ts';
import type { ClusterReading } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { lookUpIn } from '../cluster/subject.ts';
import { MAX_JOBS } from './manifests.ts';

/** Or else why there would be none. */
export type Drafts = Workload[] | Summary;

/** What jobs are judged against: a cluster, or files that stand for one. */
export interface Surroundings {
  readonly core: Core;
  readonly access: Access;
  readonly caches: PriorityClasses & { readonly workloads: { get(key: string): Workload | undefined } };
  readonly notes: Set<string>;
  readonly lookUp: JobLookup;
  /** Undefined if they may not be read. */
  list(resource: Resource): Promise<readonly KubeObject[] | undefined>;
  /** Each is new, and puts a Workload behind whatever is queued. */
  identity(): { uid: string; creationTimestamp: string };
}

export function inCluster(session: Session, reading: ClusterReading): Surroundings {
  let clock = Date.now();
  return {
    ...reading,
    notes: session.notes,
    lookUp: lookUpIn(session),
    list: (each) => session.ifAllowed(each.plural, session.client.list(each, { namespace: session.namespace })),
    identity() {
      clock += 1000;
      return { uid: randomUUID(), creationTimestamp: timestamp(clock) };
    },
  };
}

export class Drafter {
  readonly #around: Surroundings;

  constructor(around: Surroundings) {
    this.#around = around;
  }

  /** `objects` are the pods of one group, or else one job. */
  async draft(resource: Resource, objects: readonly KubeObject[]): Promise<Drafts> {
    const kind = await this.#kindOf(resource);
    if (kind === 'unseen')
      return { outlook: 'Unknown', summary: 'takes its pods from an object that you may not read' };
    try {
      const provider = await this.#providerOf(resource, objects[0] as KubeObject);
      if (provider) return unqueued(`it runs on the quota of ${provider}`);
      const queued = objects.map((object) => this.#withDefaultQueue(resource, object));
      const [lead] = queued as [KubeObject];
      const made = this.#exemption(resource, kind, lead) ?? this.#make(resource, kind, lead, queued);
      if (!Array.isArray(made)) return made;
      const workloads = made.map((workload) => this.#finish(workload, resource, kind, lead));
      return workloads.find((each) => 'outlook' in each) ?? (workloads as Workload[]);
    } catch (error) {
      if (error instanceof ApiError || error instanceof TransportError) throw error;
      // Only an object that no dry run has passed can be malformed.
      return never(`it is not a valid ${resource.kind}`, error instanceof TypeError ? [] : [messageOf(error)]);
    }
  }

  async #kindOf(resource: Resource): Promise<JobKind | 'unseen' | undefined> {
    const kind = JOB_KINDS.find((each) => each.resource === resource);
    if (!kind?.blueprints) return kind;
    const found = new Map<string, KubeObject>();
    for (const each of kind.blueprints.resources) {
      const listed = await this.#around.list(each);
      if (!listed) return 'unseen';
      for (const object of listed) found.set(`${each.kind} ${keyOf(object.metadata)}`, object);
    }
    return kind.blueprints.bind(((each, ref) => found.get(`${each.kind} ${keyOf(ref)}`)) as Find);
  }

  /** The ancestor whose quota it uses. A gated pod has a Workload, whatever made it. */
  async #providerOf(resource: Resource, object: KubeObject): Promise<string | undefined> {
    if (resource === WORKLOADS || (resource === PODS && object.metadata.labels?.[MANAGED])) return undefined;
    const ancestor = await ancestorOf(this.#around.core.policy.config, object, this.#around.lookUp);
    if (ancestor?.type !== 'managed') return ancestor && 'its owner';
    return `${ancestor.resource.kind} ${ancestor.job.metadata.name}`;
  }

  #withDefaultQueue(resource: Resource, object: KubeObject): KubeObject {
    const { namespace, creationTimestamp } = object.metadata;
    const { core } = this.#around;
    const isNewJob = resource !== WORKLOADS && !creationTimestamp;
    const hasDefault = core.catalog.localQueues.has(keyOf({ namespace, name: DEFAULT_QUEUE }));
    return isNewJob && hasDefault ? inDefaultQueue(core.policy.config, object) : object;
  }

  #exemption(resource: Resource, kind: JobKind | undefined, job: KubeObject): Summary | undefined {
    if (resource === WORKLOADS) return undefined;
    const { core, access } = this.#around;
    const { config } = core.policy;
    const { namespace = '' } = job.metadata;
    if (!asksForQuota(config, job)) {
      const advice = seesLocalQueuesIn(access, namespace) ? [labelAdvice(core.catalog, namespace)] : [];
      return unqueued(`it has no label ${QUEUE_NAME}`, ...advice);
    }
    const framework =
      resource === PODS ? 'pod' : (kind ?? SERVING_KINDS.find((it) => it.resource === resource))?.framework;
    if (!framework)
      return { outlook: 'Unknown', summary: 'has no Workload, and is of a kind that Berth makes none for' };
    if (!config.integrations.frameworks.includes(framework))
      return unqueued(`${framework} is not in the controller's integrations.frameworks`);
    const labels = core.catalog.namespaces.get(namespace)?.metadata.labels;
    if (labels && !matchesSelector(config.managedJobsNamespaceSelector, labels))
      return unqueued(`the controller does not manage namespace ${namespace}`);
    return kind?.isExempt?.(job) ? unqueued('it runs on what another object has started') : undefined;
  }

  #make(resource: Resource, kind: JobKind | undefined, job: KubeObject, all: readonly KubeObject[]): Drafts {
    if (resource === WORKLOADS) return [{ ...job, spec: { ...(job as Workload).spec }, status: undefined }];
    const { caches, core } = this.#around;
    const { labelKeysToCopy } = core.policy.config.integrations;
    const errors: FieldError[] = [...valueErrors(job), ...(kind ? flawsOf(kind, job) : [])];
    if (errors.length > 0)
      return never(
        'it is invalid',
        errors.map(({ path, message }) => `${path}: ${message}`),
      );
    const prebuilt = prebuiltWorkloadOf(job);
    if (prebuilt !== undefined) {
      const found = caches.workloads.get(keyOf({ namespace: job.metadata.namespace, name: prebuilt }));
      return found ? [found] : never(`its prebuilt Workload ${prebuilt} doesn't exist`);
    }
    const missing = kind?.blueprints?.missing(job);
    if (missing) return never(`${missing} doesn't exist`);
    if (kind) return [workloadFor(kind, job, {}, labelKeysToCopy)];
    const serving = SERVING_KINDS.find((each) => each.resource === resource);
    if (!serving) return ofPods(all as Pod[], labelKeysToCopy);
    const count = serving === statefulSet ? Math.min(1, replicasOf(job)) : replicasOf(job);
    if (count === 0) return { outlook: 'Unqueued', summary: 'has no replicas' };
    if (count > MAX_JOBS) return { outlook: 'Unknown', summary: `has more replicas than the limit of ${MAX_JOBS}` };
    return Array.from({ length: count }, () => {
      const { metadata, spec } = baseWorkload(
        this.#around.identity().uid,
        job,
        servingPodSets(serving, job),
        labelKeysToCopy,
      );
      return { metadata: { ...metadata, ownerReferences: [ownerReferenceTo(resource, job.metadata)] }, spec };
    });
  }

  #finish(workload: Workload, resource: Resource, kind: JobKind | undefined, job: KubeObject): Workload | Summary {
    const { caches, access } = this.#around;
    if (workload === caches.workloads.get(keyOf(workload.metadata))) return workload;
    const templates = podSetsOf(workload).map(({ template }) => template);
    const priority = resource === WORKLOADS ? {} : priorityFor(caches, job, templates, kind?.priorityClass?.(job));
    if ('missing' in priority && access.priorities) return never(`${priority.missing} doesn't exist`);
    if ('missing' in priority) this.#around.notes.add(`Judged at priority 0, as you may not read ${priority.missing}`);
    return {
      metadata: { ...workload.metadata, ...this.#around.identity() },
      spec: { ...workload.spec, ...('missing' in priority ? {} : priority) },
    };
  }
}

function ofPods(pods: readonly Pod[], labelKeysToCopy: readonly string[]): Drafts {
  const group = new PodGroup(pods);
  const composition = compose(group, labelKeysToCopy);
  if (composition.kind === 'complete') return [workloadOfPods(group, composition, labelKeysToCopy)];
  if (composition.kind === 'empty') return { outlook: 'Unqueued', summary: 'has ended' };
  if (composition.kind === 'malformed') return never(composition.message);
  return { outlook: 'Waits', summary: 'waits for the rest of its group', details: [composition.message] };
}

function unqueued(why: string, ...remedies: string[]): Summary {
  return { outlook: 'Unqueued', summary: `is not queued: ${why}`, remedies };
}

function never(why: string, details: string[] = []): Summary {
  return { outlook: 'Never', summary: `cannot start: ${why}`, details };
}
