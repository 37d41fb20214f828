import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, type KubeObject, keyOf, type OwnerReference } from '../../../api/meta.ts';
import { is, isReserved, podSetsOf } from '../../../api/workload-state.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { refersTo } from '../../../jobs/pods/composition.ts';
import { isAtRest } from '../../../jobs/transitions.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { WritePriority } from '../../../kube/workers/work-queue.ts';
import type { JobReport } from '../../../lifecycle/facts.ts';
import { follow } from '../../../watch/follow.ts';
import { ownerKey } from '../../../watch/owner-keys.ts';
import type { Job, JobSource, Subject } from '../job.ts';
import { isInManagedNamespace, onNamespaceChange } from '../namespaces.ts';
import { Starts } from '../starts.ts';
import { Descendants } from './descendants.ts';
import { OldPods } from './old-pods.ts';
import { isManaged, type KindContext, SuspendableJob } from './suspendable-job.ts';

/** The job that is a Workload's controller. It need not exist. */
export interface Owner {
  readonly kind: JobKind;
  readonly informer: Informer<KubeObject>;
  readonly reference: OwnerReference;
  readonly key: string;
}

const DELETED = { reason: 'OwnerNotFound', message: 'The job was deleted' };
const KEPT: JobReport = { end: undefined, isStopped: false, isReady: true, reclaimable: [] };

/** The jobs of one kind that can be suspended. Its keys are theirs. */
export class Suspension implements JobSource {
  readonly #shared: KindContext;
  readonly #descendants: Descendants;

  constructor(parts: Omit<KindContext, 'starts' | 'oldPods'>) {
    const { context, kind, informer, queue } = parts;
    const starts = new Starts(context, informer);
    this.#shared = { ...parts, starts, oldPods: kind.needsOldPodsGone ? new OldPods(context) : undefined };
    this.#descendants = new Descendants(context, kind, informer, queue);
  }

  async watch(): Promise<void> {
    const { context, kind, informer, queue, revisit, childJobs, oldPods } = this.#shared;
    const keyOfJob = ({ metadata }: KubeObject): string => keyOf(metadata);
    onNamespaceChange(context, informer, (job) => queue.add(keyOfJob(job), WritePriority.start));
    this.#descendants.watch();
    if (kind.keepsChildJobs) childJobs.onFailedIndexes(revisit);
    oldPods?.follow(
      (workload) => this.keyFor(workload),
      (key) => queue.add(key, WritePriority.start),
    );
    for (const resource of kind.blueprints?.resources ?? []) {
      const blueprints = context.caches.blueprints.get(resource);
      blueprints?.onChange(() => queue.addAll(informer.values().map(keyOfJob), WritePriority.start));
    }
    await follow(informer, context.log, (key) => {
      queue.add(key, WritePriority.start);
      this.#revisitWorkloadsOf(key);
    });
  }

  ownerOf({ metadata }: Workload): Owner | undefined {
    const { kind, informer } = this.#shared;
    const reference = controllerOf(metadata);
    if (reference?.kind !== kind.resource.kind || !refersTo(kind.resource, reference)) return undefined;
    return { kind, informer, reference, key: keyOf({ namespace: metadata.namespace, name: reference.name }) };
  }

  keyFor(workload: Workload): string | undefined {
    return this.ownerOf(workload)?.key;
  }

  async *jobsAt(key: string): AsyncGenerator<Job> {
    const { context, kind, informer } = this.#shared;
    this.#descendants.forget(key);
    const job = informer.get(key);
    if (!job || job.metadata.deletionTimestamp) return;
    if (kind.outcome(job)) return this.#revisitWhenOver(key, job);
    const owned = this.#workloadsOf(key).filter(({ metadata }) => controllerOf(metadata)?.uid === job.metadata.uid);
    // If there are several, the one that holds quota is the one that the job may be running on.
    const [workload, surplus] = owned.sort((a, b) => Number(isReserved(b)) - Number(isReserved(a)));
    if (surplus && !surplus.metadata.deletionTimestamp) {
      const subject = { resource: kind.resource, object: job };
      yield { subject, workload: surplus, desired: () => ({ kind: 'deleted', why: 'the job has another' }) };
      return;
    }
    if (!workload) {
      if (!isInManagedNamespace(context, job) || kind.isExempt?.(job)) return;
      if ((await this.#descendants.supervise(job)) || !isManaged(this.#shared, job)) return;
    }
    yield new SuspendableJob(this.#shared, job, workload);
  }

  subjectOf(workload: Workload): Subject | undefined {
    const object = this.#jobOf(workload);
    return object && { resource: this.#shared.kind.resource, object };
  }

  report(workload: Workload): JobReport | undefined {
    const { kind, starts, childJobs } = this.#shared;
    const job = this.#jobOf(workload);
    if (!job) return undefined;
    const outcome = kind.outcome(job);
    if (outcome && this.#keptForMs(job) > 0 && isReserved(workload) && !is(workload, 'Evicted')) return KEPT;
    const finished = outcome && { reason: outcome.succeeded ? 'Succeeded' : 'Failed', message: outcome.message };
    return {
      end: finished ?? (job.metadata.deletionTimestamp ? DELETED : undefined),
      isStopped: isAtRest(kind, job) && !kind.isActive(job) && !starts.isInDoubt(job),
      isReady: kind.isReady(job) || (!!kind.keepsChildJobs && childJobs.areReadyButForFailedIndexes(workload)),
      isStartingStep: kind.isStartingStep?.(job) ?? false,
      reclaimable: kind.reclaimable?.(job, podSetsOf(workload)) ?? [],
    };
  }

  #jobOf(workload: Workload): KubeObject | undefined {
    const owner = this.ownerOf(workload);
    const job = owner?.informer.get(owner.key);
    return job?.metadata.uid === owner?.reference.uid ? job : undefined;
  }

  #workloadsOf(key: string): Workload[] {
    const { context, kind } = this.#shared;
    return context.caches.workloadsOwnedBy(ownerKey(kind.resource.kind, key));
  }

  #revisitWorkloadsOf(key: string): void {
    for (const { metadata } of this.#workloadsOf(key)) this.#shared.revisit(keyOf(metadata));
  }

  #revisitWhenOver(key: string, ended: KubeObject): void {
    const { kind, queue } = this.#shared;
    if (!kind.keptUntil) return;
    const waitMs = this.#keptForMs(ended);
    if (waitMs > 0) queue.addAfter(key, WritePriority.start, waitMs);
    else this.#revisitWorkloadsOf(key);
  }

  /** For how much longer a job that has ended keeps its pods, and so its quota. */
  #keptForMs(job: KubeObject): number {
    const { context, kind } = this.#shared;
    return job.metadata.deletionTimestamp ? 0 : Math.max(0, (kind.keptUntil?.(job) ?? 0) - context.now());
  }
}
