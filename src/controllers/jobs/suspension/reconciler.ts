import { sameJson } from '../../../api/json.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf } from '../../../api/meta.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import { is, isReserved } from '../../../api/workload-state.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { mayHaveAncestor } from '../../../jobs/parents.ts';
import { priorityOf } from '../../../jobs/priority.ts';
import { asksForQuota, prebuiltWorkloadOf, queueOf } from '../../../jobs/settings.ts';
import { started } from '../../../jobs/transitions.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { follow } from '../../../watch/follow.ts';
import { ownerKey } from '../../../watch/owner-keys.ts';
import type { Context } from '../../context.ts';
import { newsForJob } from '../../workloads/announcements.ts';
import { launchesOf } from '../launch.ts';
import { retryOnPriorityChange } from '../stalled.ts';
import { calledOff } from '../starts.ts';
import { mayRun, superviseChild } from './children.ts';
import { ManagedJob } from './managed-job.ts';
import { OldPods } from './old-pods.ts';
import type { Owners } from './owners.ts';
import { adoptWorkload, createWorkload, isMatch, updateTimeLimit, updateWorkload } from './workload-upkeep.ts';

/** The reasons of a Workload that finished because its job did. */
const OUTCOMES = ['Succeeded', 'Failed'];

/** Keeps the jobs of one kind running exactly while their Workloads are admitted. */
export class JobReconciler {
  readonly #context: Context;
  readonly #kind: JobKind;
  readonly #informer: Informer<KubeObject>;
  readonly #owners: Owners;
  readonly #workloadQueue: WorkQueue;
  readonly #queue: WorkQueue;
  readonly #oldPods: OldPods | undefined;
  /** Jobs that wait for a priority class, a prebuilt Workload, a name or a mend. */
  readonly #stalled = new Set<string>();
  /** By namespace, the jobs that may run on an ancestor's quota. */
  readonly #children = new Map<string | undefined, Set<string>>();

  constructor(
    context: Context,
    kind: JobKind,
    informer: Informer<KubeObject>,
    owners: Owners,
    workloadQueue: WorkQueue,
  ) {
    this.#context = context;
    this.#kind = kind;
    this.#informer = informer;
    this.#owners = owners;
    this.#workloadQueue = workloadQueue;
    this.#oldPods = kind.needsOldPodsGone ? new OldPods(context) : undefined;
    this.#queue = context.workers.queue(kind.framework, (key) => this.#reconcile(key));
  }

  async start(): Promise<void> {
    const { caches, settings, log } = this.#context;
    const retry = retryOnPriorityChange(caches, this.#stalled, this.#queue);
    caches.workloads.onChange((next, old) => {
      const owner = this.#owners.ownerOf((next ?? old) as Workload);
      if (owner?.kind === this.#kind) this.#onWorkload(owner.key, next, old);
      else if (!next || !old) retry();
      if (old && is(old, 'Admitted') && progress(old) !== (next && progress(next)))
        this.#recheckChildren(old.metadata.namespace);
    });
    caches.namespaces.onChange((next, old) => {
      if (!next || sameJson(next.metadata.labels, old?.metadata.labels)) return;
      for (const { metadata } of this.#informer.values()) {
        if (metadata.namespace === next.metadata.name) this.#queue.add(keyOf(metadata), WritePriority.start);
      }
    });
    for (const [kind, parents] of caches.jobs) {
      parents.onChange((next, old) => {
        if (!next || !old) return;
        const isStopped = kind.isSuspended(next) && !kind.isSuspended(old) && !mayHaveAncestor(settings.config, next);
        if (isStopped || queueOf(next) !== queueOf(old)) this.#recheckChildren(next.metadata.namespace);
      });
    }
    if (this.#kind.keepsChildJobs)
      this.#owners.childJobs.onFailedIndexes((key) => this.#workloadQueue.add(key, WritePriority.start));
    this.#oldPods?.follow(
      (workload) => this.#owners.ownerOf(workload)?.kind === this.#kind,
      (workload) => this.#queue.add(this.#owners.ownerOf(workload)?.key ?? '', WritePriority.start),
    );
    for (const resource of this.#kind.blueprints?.resources ?? []) {
      caches.blueprints.get(resource)?.onChange(() => {
        for (const { metadata } of this.#informer.values()) this.#queue.add(keyOf(metadata), WritePriority.start);
      });
    }
    await follow(this.#informer, log, (key, next, old) => {
      if (old) this.#owners.starts.changed(next, old);
      if (old && !next) this.#forgetChild(old);
      this.#queue.add(key, WritePriority.start);
      this.#report(key);
    });
  }

  #onWorkload(key: string, next: Workload | undefined, old: Workload | undefined): void {
    // Stopping a job is half of an eviction, and someone is waiting for its quota.
    this.#queue.add(
      key,
      next && is(next, 'Evicted') && isReserved(next) ? WritePriority.decision : WritePriority.start,
    );
    const job = this.#informer.get(key);
    if (!job || !next || !old) return;
    const { recorder } = this.#context;
    for (const news of newsForJob(next, old)) recorder.record(this.#kind.resource, job, ...news);
    const end = !is(old, 'Finished') && is(next, 'Finished');
    if (!end) return;
    const message = `Workload ${keyOf(next.metadata)} finished: ${end.reason}${end.message && `: ${end.message}`}`;
    recorder.record(this.#kind.resource, job, 'Normal', 'FinishedWorkload', message);
  }

  #recheckChildren(namespace: string | undefined): void {
    for (const key of this.#children.get(namespace) ?? []) this.#queue.add(key, WritePriority.start);
  }

  #forgetChild({ metadata }: KubeObject): void {
    const children = this.#children.get(metadata.namespace);
    if (children?.delete(keyOf(metadata)) && children.size === 0) this.#children.delete(metadata.namespace);
  }

  /** Has the job's Workloads look at it again. */
  #report(key: string): void {
    for (const { metadata } of this.#workloadsOf(key)) this.#workloadQueue.add(keyOf(metadata), WritePriority.start);
  }

  #reportWhenOver(key: string, ended: KubeObject): void {
    if (!this.#kind.keptUntil) return;
    const waitMs = this.#owners.keptForMs(this.#kind, ended);
    if (waitMs > 0) this.#queue.addAfter(key, WritePriority.start, waitMs);
    else this.#report(key);
  }

  #workloadsOf(key: string): Workload[] {
    return this.#context.caches.workloadsOwnedBy(ownerKey(this.#kind.resource.kind, key));
  }

  async #reconcile(key: string): Promise<void> {
    this.#stalled.delete(key);
    const object = this.#informer.get(key);
    if (object) this.#forgetChild(object);
    if (!object || object.metadata.deletionTimestamp) return;
    if (this.#kind.outcome(object)) return this.#reportWhenOver(key, object);
    const job = new ManagedJob(this.#context, this.#kind, this.#informer, object);
    const owned = this.#workloadsOf(key).filter(({ metadata }) => controllerOf(metadata)?.uid === object.metadata.uid);
    // If there are several, the one that holds quota is the one that the job may be running on.
    const [workload, surplus] = owned.sort((a, b) => Number(isReserved(b)) - Number(isReserved(a)));
    if (surplus && !surplus.metadata.deletionTimestamp) return job.deleteWorkload(surplus, 'the job has another');
    if (workload) return this.#follow(job, workload);
    if (!this.#isInManagedNamespace(object) || this.#kind.isExempt?.(object)) return;
    if (mayHaveAncestor(this.#context.settings.config, object)) {
      const { namespace } = object.metadata;
      this.#children.set(namespace, (this.#children.get(namespace) ?? new Set<string>()).add(key));
      if (await superviseChild(job)) return;
    }
    if (!this.#isManaged(object)) return;
    if (!job.isAtRest) return job.stop(undefined, 'The job has no Workload');
    if ((await job.suspendWholly()) || this.#kind.isActive(object)) return;
    const prebuilt = prebuiltWorkloadOf(object);
    if (!(await (prebuilt ? adoptWorkload(job, prebuilt) : createWorkload(job)))) this.#stalled.add(key);
  }

  async #follow(job: ManagedJob, workload: Workload): Promise<void> {
    const { object } = job;
    const kind = this.#kind;
    const failure = this.#owners.failures.get(workload.metadata.uid ?? '');
    if (this.#owners.starts.isInDoubt(object) && (!mayRun(workload) || failure))
      return job.become(calledOff(kind, object, workload));
    if (await job.suspendWholly()) return;
    if (workload.metadata.deletionTimestamp) return job.stop(workload, 'The Workload is being deleted');
    const isSuspended = kind.isSuspended(object);
    if (!this.#isManaged(object) && isSuspended) return job.deleteWorkload(workload, 'the job is no longer managed');
    const isPrebuilt = prebuiltWorkloadOf(object) !== undefined;
    const finished = is(workload, 'Finished');
    if (finished && kind.isRerunnable && !isPrebuilt && job.isAtRest && OUTCOMES.includes(finished.reason))
      return job.deleteWorkload(workload, 'the job is to run again');
    if (finished) return job.stop(workload, 'The Workload has finished');
    if (failure) return job.stop(workload, failure.message);
    if (job.isAtRest && kind.blueprints?.missing(object))
      return job.deleteWorkload(workload, `${kind.blueprints.missing(object)} doesn't exist`);
    if (await updateTimeLimit(job, workload)) return;
    if (!isPrebuilt) {
      if ('missing' in priorityOf(this.#context.caches, kind, object)) this.#stalled.add(keyOf(object.metadata));
      if (await updateWorkload(job, workload)) return;
    }
    const evicted = is(workload, 'Evicted');
    const why = (evicted ?? is(workload, 'DeactivationTarget'))?.message ?? 'Not admitted by a ClusterQueue';
    // Once its quota is released the Workload is updated in place, which keeps its history and `spec.active`.
    if (!mayRun(workload) && (!job.isAtRest || (evicted && isReserved(workload)))) return job.stop(workload, why);
    // Quota and nodes were granted for the Workload's templates, so a job that was edited since may not start on them.
    const isEditable = !isPrebuilt && isSuspended && isReserved(workload);
    const isMoved = isEditable && queueOf(object) !== workload.spec.queueName;
    if (isMoved || !isMatch(job, workload, isEditable && job.isAtRest)) {
      if (isPrebuilt) return this.#fail(job, workload, 'OutOfSync', 'The prebuilt Workload does not match the job');
      return job.deleteWorkload(workload, 'it no longer matches the job');
    }
    // A job that is made from a blueprint can be compared with its Workload only at rest.
    if (job.isStopping || (kind.blueprints && isSuspended && !job.isAtRest)) return job.stop(workload, why);
    if (isSuspended && mayRun(workload) && !this.#isTooSoon(job, workload)) await this.#start(job, workload);
  }

  /** Whether the job's last run has left something that its operator would trip over. */
  #isTooSoon(job: ManagedJob, workload: Workload): boolean {
    const waitMs = this.#oldPods?.remainingMs(workload) ?? 0;
    if (waitMs > 0 && waitMs < Infinity) this.#queue.addAfter(keyOf(job.object.metadata), WritePriority.start, waitMs);
    const isTooSoon = waitMs > 0 || this.#kind.isWindingDown?.(job.object) === true;
    if (isTooSoon) job.record('Normal', 'StartDelayed', 'The job starts once the pods of its last run are gone');
    return isTooSoon;
  }

  async #start(job: ManagedJob, workload: Workload): Promise<void> {
    if (job.isAtRest && (await job.unlock())) return;
    const launches = launchesOf(this.#context.core, workload);
    if ('missing' in launches)
      return this.#fail(job, workload, 'FailedToStart', `ResourceFlavor ${launches.missing} is gone`);
    const next = started(this.#kind, job.object, launches);
    if ('conflict' in next) return this.#fail(job, workload, 'FailedToStart', next.conflict);
    if (this.#kind.keepsChildJobs && job.isAtRest) await this.#owners.childJobs.reset(job, workload);
    // The quota may have been given back during those writes.
    if (this.#context.caches.workloads.get(keyOf(workload.metadata)) !== workload) return;
    try {
      await this.#owners.starts.attempt(job.object, () => job.become(next.job));
    } finally {
      this.#report(keyOf(job.object.metadata));
    }
    job.record('Normal', 'Started', `Admitted by ClusterQueue ${workload.status?.admission?.clusterQueue}`);
  }

  /** Gives up on the Workload. It keeps its quota until the job has stopped. */
  async #fail(job: ManagedJob, { metadata }: Workload, reason: string, message: string): Promise<void> {
    this.#owners.failures.set(metadata.uid ?? '', { reason, message });
    this.#queue.add(keyOf(job.object.metadata), WritePriority.start);
    this.#workloadQueue.add(keyOf(metadata), WritePriority.start);
  }

  #isManaged(job: KubeObject): boolean {
    const asks = asksForQuota(this.#context.settings.config, job) && !this.#kind.isExempt?.(job);
    return asks && this.#isInManagedNamespace(job);
  }

  #isInManagedNamespace(job: KubeObject): boolean {
    const { caches, settings } = this.#context;
    const namespace = caches.namespaces.get(job.metadata.namespace ?? '');
    if (!namespace) return false;
    return matchesSelector(settings.config.managedJobsNamespaceSelector, namespace.metadata.labels);
  }
}

/** Changes whenever the children of the Workload's job may have to stop. */
function progress(workload: Workload): string {
  return [mayRun(workload), !!is(workload, 'Admitted'), !!is(workload, 'Evicted')].join();
}
