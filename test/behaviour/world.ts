/** One state of the cluster, and how to read it. It shares no code with `src/`. */
import type { Json } from '../harness/api.ts';
import { condition } from '../harness/queues.ts';
import { flavorOf, sum } from './site.ts';

export const K = 'kueue.x-k8s.io';
/** A label on a job and on its pods. A namesake that is created later has another value. */
export const JOB_ID = 'sim.berth.dev/job';
/** An annotation on the object that a user submitted, as opposed to those that operators make of it. */
export const SUBMITTED = 'sim.berth.dev/submitted';

const UNSUSPENDABLE = ['Pod', 'Deployment', 'StatefulSet', 'LeaderWorkerSet'];
const ENDS = ['Complete', 'Completed', 'Succeeded', 'Failed', 'COMPLETED', 'FAILED'];

export const holds = (object: Json, type: string): boolean => condition(object, type)?.status === 'True';
export const isDeleting = (object: Json): boolean => !!object.metadata.deletionTimestamp;
export const hasEnded = ({ status }: Json): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';
export const isLive = (pod: Json): boolean => !hasEnded(pod) && !isDeleting(pod);
export const isRunning = (pod: Json): boolean => isLive(pod) && pod.status?.phase === 'Running';
export const isQueued = ({ spec }: Json): boolean =>
  spec.schedulingGates?.some(({ name }: Json) => name === `${K}/admission`) ?? false;
export const isUnplaced = (pod: Json): boolean => isLive(pod) && !pod.spec.nodeName && !isQueued(pod);
export const holdsQuota = (workload: Json): boolean => !!workload.status?.admission && !holds(workload, 'Finished');
export const isInactive = ({ spec }: Json): boolean => spec.active === false;
export const isSuspendable = ({ kind }: Json): boolean => !UNSUSPENDABLE.includes(kind);
export const isSuspended = ({ spec }: Json): boolean =>
  !!(spec.suspend || spec.runPolicy?.suspend || spec.rayClusterConfig?.suspend);
export const hasTimeLimit = ({ metadata }: Json): boolean => `${K}/max-exec-time-seconds` in metadata.labels;
export const queueOf = ({ metadata }: Json): string => metadata.labels?.[`${K}/queue-name`];

/** By the word of its operator. */
export function isOver(job: Json): boolean {
  const { phase, jobDeploymentStatus, applicationState } = job.status ?? {};
  return ENDS.some((end) => holds(job, end) || [phase, jobDeploymentStatus, applicationState?.state].includes(end));
}

export function cpus(quantity: string | number = 0): number {
  return String(quantity).endsWith('m') ? Number.parseInt(String(quantity), 10) / 1000 : Number(quantity);
}

export function requestOf({ spec }: Json): number {
  if (spec.resources?.requests?.cpu) return cpus(spec.resources.requests.cpu);
  return sum(spec.containers.map(({ resources }: Json) => cpus(resources?.requests?.cpu ?? resources?.limits?.cpu)));
}

export class World {
  readonly #objects = new Map<string, Json>();
  /** By UID, of the deleted objects too. */
  readonly #ids = new Map<string, string>();

  constructor(objects: Json[] = []) {
    for (const object of objects) this.set(object);
  }

  get objects(): Json[] {
    return [...this.#objects.values()];
  }

  get(uid: string): Json | undefined {
    return this.#objects.get(uid);
  }

  set(object: Json): void {
    const { uid, labels } = object.metadata;
    this.#objects.set(uid, object);
    if (labels?.[JOB_ID]) this.#ids.set(uid, labels[JOB_ID]);
  }

  delete({ metadata }: Json): void {
    this.#objects.delete(metadata.uid);
  }

  /** The job that an object is, or belongs to. A Workload belongs to that of its owners. */
  idOf({ metadata }: Json): string | undefined {
    const uids = [metadata.uid, ...(metadata.ownerReferences ?? []).map(({ uid }: Json) => uid)];
    const id = uids.map((uid) => this.#ids.get(uid)).find(Boolean);
    if (id) this.#ids.set(metadata.uid, id);
    return id;
  }

  all(kind: string, id?: string): Json[] {
    return [...this.#objects.values().filter((it) => it.kind === kind && (!id || this.idOf(it) === id))];
  }

  /** What was submitted and is not deleted. Of a pod group, that is each pod. */
  get #submitted(): Json[] {
    return this.objects.filter((it) => it.metadata.annotations?.[SUBMITTED] === it.kind && !isDeleting(it));
  }

  /** Those that are not over. */
  get jobs(): Json[] {
    return this.#submitted.filter((job) => !isOver(job));
  }

  job(id: string | undefined): Json | undefined {
    return this.jobs.find((job) => this.idOf(job) === id);
  }

  /** Whether the garbage collector is bound to delete it, since one of its controllers is gone or going. */
  isDoomed({ metadata }: Json): boolean {
    const reference = metadata.ownerReferences?.find(({ controller }: Json) => controller);
    const owner = reference && this.get(reference.uid);
    return !!reference && (!owner || isDeleting(owner) || this.isDoomed(owner));
  }

  /** The pods that are not ending, and that were not orphaned when their job was deleted. */
  get pods(): Json[] {
    const open = new Set(this.#submitted.map((job) => this.idOf(job)));
    return this.all('Pod').filter((pod) => isLive(pod) && open.has(this.idOf(pod)) && !this.isDoomed(pod));
  }

  podsOf(id: string | undefined): Json[] {
    return this.pods.filter((pod) => this.idOf(pod) === id);
  }

  /** A job can be relabelled while its pods stop, so the queue that a pod names comes first. */
  payerOf(pod: Json): string {
    return (
      pod.metadata.labels[`${K}/cluster-queue-name`] ??
      queueOf(this.#submitted.find((job) => this.idOf(job) === this.idOf(pod)))
    );
  }

  /** The pods that count against these queues' quota of a flavor. */
  charged(queues: string[], flavor: string): Json[] {
    const isThere = ({ spec }: Json): boolean => !!spec.nodeName && flavorOf(spec.nodeName) === flavor;
    return this.pods.filter((pod) => isThere(pod) && queues.includes(this.payerOf(pod)));
  }
}
