/** From `job/NAME` to the object, and to the Workloads that it runs on. */
import { PODS, type Pod } from '../../api/core.ts';
import { JOB_UID, MANAGED, WORKLOAD } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { apiVersionOf, controllerOf, type KubeObject, type Resource } from '../../api/meta.ts';
import { ADDS_TO } from '../../api/pod-set-notes.ts';
import { type LabelSelector, matchesSelector } from '../../api/selectors.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import { ancestorOf, type JobLookup } from '../../jobs/parents.ts';
import { isWaiting, workloadNameOf } from '../../jobs/pods/pod.ts';
import { DEPLOYMENTS } from '../../jobs/pods/resources.ts';
import { SERVING_KINDS, statefulSet } from '../../jobs/pods/serving.ts';
import { prebuiltWorkloadOf, queueOf } from '../../jobs/settings.ts';
import type { Selection } from '../../kube/client.ts';
import { type JobRef, refOf } from '../../reports/job-ref.ts';
import { Failure } from '../failure.ts';
import { lenientConfig } from './policy.ts';
import type { Session } from './session.ts';

export const SERVING_RESOURCES: readonly Resource[] = SERVING_KINDS.map(({ resource }) => resource);
export const QUEUED_RESOURCES: readonly Resource[] = [
  ...JOB_KINDS.map(({ resource }) => resource),
  ...SERVING_RESOURCES,
  PODS,
  WORKLOADS,
];

export interface Target {
  readonly resource: Resource;
  readonly job: JobRef;
}

export interface Subject extends Target {
  readonly object: KubeObject;
  /** What the object is queued as: itself, or the job that made it. */
  readonly queued: { readonly resource: Resource; readonly object: KubeObject };
  /** Covers its Workloads, and as few others as can be. */
  readonly selection: Selection;
  workloadsAmong(candidates: Iterable<Workload>): Promise<Workload[]>;
}

/** As kubectl takes them: `TYPE/NAME...` or `TYPE NAME...`. */
export async function targetsOf(session: Session, args: readonly string[]): Promise<Target[]> {
  if (session.flags.allNamespaces) throw new Failure('a job cannot be looked up by name in all namespaces: use -n');
  const [first = '', ...rest] = args;
  const pairs = first.includes('/') || rest.length === 0 ? args : rest.map((name) => `${first}/${name}`);
  const discovery = await session.discovery;
  return pairs.map((pair) => {
    const [, type = '', name = ''] = /^([^/]+)\/([^/]+)$/.exec(pair) ?? [];
    if (!name) {
      const example = discovery.named(pair).length > 0 ? `${pair}/NAME` : `job/${pair.split('/').at(-1) || 'NAME'}`;
      throw new Failure(`${JSON.stringify(pair)} is not TYPE/NAME, such as ${example}`);
    }
    const named = discovery.named(type);
    const isNamed = ({ group, plural }: Resource): boolean =>
      named.some((it) => it.group === group && it.plural === plural);
    const resource = QUEUED_RESOURCES.find(isNamed) ?? named[0];
    if (!resource) throw new Failure(`the cluster has no resource type ${JSON.stringify(type)}`);
    if (!resource.namespaced) throw new Failure(`a ${resource.kind} is not a job; see also: berth queues, berth nodes`);
    return { resource, job: { kind: resource.kind, namespace: session.namespace, name } };
  });
}

export async function subjectOf(session: Session, target: Target): Promise<Subject | undefined> {
  const object = await session.client.get(target.resource, target.job);
  return object && subjectFor(session, target, object);
}

export async function subjectFor(session: Session, { resource, job }: Target, object: KubeObject): Promise<Subject> {
  const subject = { resource, job, object, queued: { resource, object } };
  const name = ownWorkloadOf(resource, object);
  if (name !== undefined) {
    const mayBeAdded = resource === PODS && isWaiting(object as Pod) && statefulSet.parentNameOf(object as Pod);
    return { ...subject, ...(mayBeAdded ? byAddition : byName)(job, name) };
  }
  const ancestor = await ancestorOf(lenientConfig(), object, lookUpIn(session));
  if (ancestor?.type !== 'managed') {
    // Another controller may queue a kind that Berth does not know.
    if (QUEUED_RESOURCES.includes(resource) || queueOf(object))
      return { ...subject, ...byOwner(session, resource, object) };
    throw new Failure(`${job.kind} ${job.name} is not a job${job.kind === 'CronJob' ? ': name one of its Jobs' : ''}`);
  }
  const { kind, name: parent } = refOf(ancestor.resource.kind, ancestor.job);
  session.notes.add(`${job.kind} ${job.name} runs on the quota of ${kind} ${parent}`);
  const prebuilt = ownWorkloadOf(ancestor.resource, ancestor.job);
  const search = prebuilt === undefined ? byOwner(session, ancestor.resource, ancestor.job) : byName(job, prebuilt);
  return { ...subject, queued: { resource: ancestor.resource, object: ancestor.job }, ...search };
}

/** An owner that the user may not read counts as absent, and is noted. */
export function lookUpIn(session: Session): JobLookup {
  return (kind, ref) => session.ifAllowed(kind.plural, session.client.get(kind, ref));
}

export function resourceOf({ apiVersion, kind }: KubeObject): Resource | undefined {
  return QUEUED_RESOURCES.find((resource) => resource.kind === kind && apiVersionOf(resource) === apiVersion);
}

type Search = Pick<Subject, 'selection' | 'workloadsAmong'>;

function ownWorkloadOf(resource: Resource, object: KubeObject): string | undefined {
  const { name, labels, annotations } = object.metadata;
  if (resource === WORKLOADS) return name;
  if (resource !== PODS) return prebuiltWorkloadOf(object);
  return labels?.[MANAGED] ? workloadNameOf(object as Pod) : annotations?.[WORKLOAD];
}

function byName({ namespace }: JobRef, name: string): Search {
  return {
    selection: { namespace, fieldSelector: `metadata.name=${name}` },
    workloadsAmong: async (all) =>
      [...all].filter(({ metadata }) => metadata.namespace === namespace && metadata.name === name),
  };
}

/** A pod that was added to a running StatefulSet waits for a Workload of its own, until that has handed its quota over. */
function byAddition(job: JobRef, name: string): Search {
  return {
    selection: { namespace: job.namespace },
    async workloadsAmong(candidates) {
      const all = [...candidates].filter(({ metadata }) => metadata.namespace === job.namespace);
      const additions = all.filter(
        ({ metadata }) => metadata.annotations?.[ADDS_TO] === name && !metadata.deletionTimestamp,
      );
      return additions.length > 0 ? additions : byName(job, name).workloadsAmong(all);
    },
  };
}

function byOwner(session: Session, resource: Resource, owner: KubeObject): Search {
  const { namespace, uid } = owner.metadata;
  const isLabelled = QUEUED_RESOURCES.includes(resource) && resource !== DEPLOYMENTS;
  return {
    selection: { namespace, labelSelector: isLabelled ? `${JOB_UID}=${uid}` : undefined },
    async workloadsAmong(all) {
      const owners = new Set(resource === DEPLOYMENTS ? await podsOf(session, owner) : [uid]);
      return [...all].filter(
        ({ metadata }) => !metadata.deletionTimestamp && metadata.ownerReferences?.some((ref) => owners.has(ref.uid)),
      );
    },
  };
}

/** Each pod of a Deployment has a Workload of its own. */
async function podsOf(
  session: Session,
  { metadata, spec }: KubeObject & { spec?: { selector?: LabelSelector } },
): Promise<(string | undefined)[]> {
  const selection = { namespace: metadata.namespace, labelSelector: `${MANAGED}=true`, metadataOnly: true };
  const pods = (await session.ifAllowed(PODS.plural, session.client.list(PODS, selection))) ?? [];
  return pods
    .filter(({ metadata: pod }) => !pod.deletionTimestamp && controllerOf(pod)?.name.startsWith(`${metadata.name}-`))
    .filter((pod) => matchesSelector(spec?.selector, pod.metadata.labels))
    .map((pod) => pod.metadata.uid);
}
