/** Judges every state that the cluster went through. It shares no code with `src/`. */
import type { Json } from '../harness/api.ts';
import { GPU } from '../harness/builders.ts';
import { condition } from '../harness/queues.ts';
import type { Change } from './history.ts';

/** In GPUs. All queues are in one cohort. */
export interface Capacity {
  nodes: Record<string, number>;
  queues: Record<string, { nominalQuota: number; borrowingLimit: number }>;
}

export interface Violation {
  rule: 'quota' | 'room' | 'unschedulable' | 'unadmitted' | 'stopped' | 'eviction' | 'leftover' | 'gap' | 'crash';
  revision: number;
  detail: string;
}

export interface Findings {
  violations: Violation[];
  tally: Record<'jobs' | 'starts' | 'preemptions' | 'requeues' | 'pins' | 'strays' | 'unschedulable', number>;
}

const holds = (object: Json, type: string): boolean => condition(object, type)?.status === 'True';
const holdsQuota = (workload: Json): boolean => !!workload?.status?.admission && !holds(workload, 'Finished');
const gpusOf = (spec: Json): number => Number(spec.containers[0].resources?.requests?.[GPU] ?? 0);
const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);
const isLive = (pod: Json): boolean => pod.status?.phase !== 'Succeeded' && pod.status?.phase !== 'Failed';
const isRunning = (job: Json): boolean =>
  !!job && !job.spec.suspend && !holds(job, 'Complete') && !holds(job, 'Failed');

function pinOf({ spec }: Json): string | undefined {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return required?.nodeSelectorTerms[0].matchFields[0].values[0];
}

/** Steering fails open, and later pods only prefer their node, so a pod can land where Berth did not send it. */
function isStray(pod: Json | undefined): boolean {
  return !!pod?.spec.nodeName && isLive(pod) && pod.spec.nodeName !== pod.metadata.annotations?.['berth.dev/node'];
}

function promisedNode(pod: Json): string | undefined {
  if (!isLive(pod) || isStray(pod)) return undefined;
  return pod.spec.nodeName ?? (pod.metadata.deletionTimestamp ? undefined : pinOf(pod));
}

function usageOf({ spec, status }: Json): number {
  const pods = status.admission.podSetAssignments[0].count;
  const needed = spec.podSets[0].count - (status.reclaimablePods?.[0]?.count ?? 0);
  return Math.min(pods, needed) * gpusOf(spec.podSets[0].template.spec);
}

class Observer {
  readonly findings: Findings = {
    violations: [],
    tally: { jobs: 0, starts: 0, preemptions: 0, requeues: 0, pins: 0, strays: 0, unschedulable: 0 },
  };
  readonly #capacity: Capacity;
  readonly #jobs = new Map<string, Json>();
  readonly #pods = new Map<string, Json>();
  /** By the UID of their Job. */
  readonly #workloads = new Map<string, Json>();
  /** By their own UID, the deleted ones included. */
  readonly #everyWorkload = new Map<string, Json>();
  /** By Job, the nodes that have had a stray pod since it was last admitted. */
  readonly #raced = new Map<string, Set<string>>();
  #revision = 0;

  constructor(capacity: Capacity) {
    this.#capacity = capacity;
  }

  see({ revision, kind, isDeleted, object }: Change): void {
    this.#revision = revision;
    const objects = kind === 'Job' ? this.#jobs : kind === 'Pod' ? this.#pods : this.#workloads;
    const { uid } = kind === 'Workload' ? object.metadata.ownerReferences[0] : object.metadata;
    const old = objects.get(uid);
    if (isDeleted) objects.delete(uid);
    else objects.set(uid, object);
    if (kind === 'Job') this.#onJob(object, old, isDeleted);
    else if (kind === 'Workload') this.#onWorkload(uid, object, old);
    else if (!isDeleted) this.#onPod(object, old);
    if (kind !== 'Pod') this.#checkAdmitted(uid);
  }

  end(): void {
    const left = ({ metadata }: Json, what: string): void => this.#flag('leftover', `${metadata.name} ${what}`);
    for (const job of this.#jobs.values()) if (!holds(job, 'Complete')) left(job, 'did not complete');
    for (const pod of this.#pods.values()) if (pod.spec.schedulingGates?.length) left(pod, 'is gated');
    for (const workload of this.#workloads.values()) {
      if (!holds(workload, 'Finished')) left(workload, 'has not finished');
      if (workload.metadata.finalizers?.length) left(workload, 'has a finalizer');
    }
  }

  #onJob(job: Json, old: Json | undefined, isDeleted: boolean): void {
    const { name, uid, generation } = job.metadata;
    if (!old) this.findings.tally.jobs++;
    if (generation > (old?.metadata.generation ?? 0) + 1) this.#flag('gap', `a version of ${name} was not seen`);
    if (isDeleted && !holds(job, 'Complete')) this.#flag('leftover', `${name} went without completing`);
    if (isRunning(job) && !isRunning(old)) this.findings.tally.starts++;
    if (isRunning(old) && job.spec.suspend && !holds(this.#workloads.get(uid), 'Evicted'))
      this.#flag('stopped', `${name} was suspended without an eviction`);
  }

  #checkAdmitted(uid: string): void {
    const [job, workload] = [this.#jobs.get(uid), this.#workloads.get(uid)];
    if (isRunning(job) && !(holdsQuota(workload) && holds(workload, 'Admitted')))
      this.#flag('unadmitted', `${job.metadata.name} runs without an admission`);
  }

  #onWorkload(job: string, workload: Json, old: Json | undefined): void {
    this.#everyWorkload.set(workload.metadata.uid, workload);
    if (holdsQuota(workload) && !holdsQuota(old)) {
      const strays = this.#pods.values().filter(isStray);
      this.#raced.set(job, new Set(strays.map(({ spec }) => spec.nodeName)));
      this.#checkQuota();
    }
    if (holds(workload, 'Evicted') && !holds(old, 'Evicted')) this.#checkEviction(job, workload);
  }

  #checkQuota(): void {
    const holders = [...this.#workloads.values().filter(holdsQuota)];
    for (const [name, { nominalQuota, borrowingLimit }] of Object.entries(this.#capacity.queues)) {
      const used = sum(holders.filter(({ status }) => status.admission.clusterQueue === name).map(usageOf));
      if (used > nominalQuota + borrowingLimit) this.#flag('quota', `queue ${name} uses ${used}`);
    }
    const used = sum(holders.map(usageOf));
    const quota = sum(Object.values(this.#capacity.queues).map(({ nominalQuota }) => nominalQuota));
    if (used > quota) this.#flag('quota', `the cohort uses ${used} of ${quota}`);
  }

  /** A victim yields to a higher priority or to another queue. Room is lost only to a stray pod. */
  #checkEviction(job: string, victim: Json): void {
    const { reason, message } = condition(victim, 'Evicted');
    const by = this.#everyWorkload.get(/\(UID: ([\w-]+)/.exec(message)?.[1] ?? '')?.spec;
    const isOutranked = by && (by.queueName !== victim.spec.queueName || by.priority > victim.spec.priority);
    if (reason === 'Preempted' && isOutranked) this.findings.tally.preemptions++;
    else if (reason === 'NodeFailures' && this.#lostRace(job, message)) this.findings.tally.requeues++;
    else this.#flag('eviction', `${victim.metadata.name}: ${reason}: ${message}`);
  }

  /** The eviction names the pod that lacks room. */
  #lostRace(job: string, message: string): boolean {
    const name = /because pod (\S+)/.exec(message)?.[1];
    const pod = this.#pods.values().find(({ metadata }) => metadata.name === name);
    return this.#wasRaced(job, pod && pinOf(pod));
  }

  /** A pinned pod can lose its room only to a stray on its own node. The plan for any other pod cannot be seen. */
  #wasRaced(job: string, node: string | undefined): boolean {
    const nodes = this.#raced.get(job) ?? new Set();
    return node === undefined ? nodes.size > 0 : nodes.has(node);
  }

  #onPod(pod: Json, old: Json | undefined): void {
    const { tally } = this.findings;
    if (pinOf(pod) && !(old && pinOf(old))) tally.pins++;
    if (isStray(pod) && !isStray(old)) {
      tally.strays++;
      for (const nodes of this.#raced.values()) nodes.add(pod.spec.nodeName);
    }
    const node = promisedNode(pod);
    if (node && node !== (old && promisedNode(old))) this.#checkRoom(node, pod);
    const isRefused = (it: Json): boolean => condition(it, 'PodScheduled')?.reason === 'Unschedulable';
    if (isRefused(pod) && !isRefused(old)) this.#checkRefusal(pod);
  }

  #checkRoom(node: string, newcomer: Json): void {
    const pods = [...this.#pods.values().filter((pod) => promisedNode(pod) === node)];
    if (sum(pods.map(({ spec }) => gpusOf(spec))) <= (this.#capacity.nodes[node] ?? 0)) return;
    // A later pod that lands on its preferred node after a stray has moved its slot is itself a stray.
    if (!pinOf(newcomer) && this.#wasRaced(newcomer.metadata.ownerReferences[0].uid, undefined)) return;
    this.#flag('room', `${node} is promised to ${pods.map(({ metadata }) => metadata.name).join(', ')}`);
  }

  /** kube-scheduler's own cache can lag, so a refusal counts against Berth only if the room is really missing. */
  #checkRefusal(pod: Json): void {
    this.findings.tally.unschedulable++;
    const job = pod.metadata.ownerReferences[0].uid;
    if (!isRunning(this.#jobs.get(job)) || this.#wasRaced(job, pinOf(pod))) return;
    const bound = [...this.#pods.values().filter((each) => each.spec.nodeName && isLive(each))];
    const hasRoom = Object.entries(this.#capacity.nodes).some(([node, gpus]) => {
      const taken = sum(bound.filter(({ spec }) => spec.nodeName === node).map(({ spec }) => gpusOf(spec)));
      return (pinOf(pod) ?? node) === node && taken + gpusOf(pod.spec) <= gpus;
    });
    if (!hasRoom) this.#flag('unschedulable', `${pod.metadata.name} has no room`);
  }

  #flag(rule: Violation['rule'], detail: string): void {
    const { violations } = this.findings;
    if (!violations.some((known) => known.detail === detail))
      violations.push({ rule, revision: this.#revision, detail });
  }
}

export function judge(history: Change[], capacity: Capacity): Findings {
  const observer = new Observer(capacity);
  for (const change of history) observer.see(change);
  observer.end();
  return observer.findings;
}
