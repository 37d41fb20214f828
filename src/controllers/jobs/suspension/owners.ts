import { JOB_UID } from '../../../api/keys.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { apiVersionOf, controllerOf, type KubeObject, keyOf, type OwnerReference } from '../../../api/meta.ts';
import { is, isReserved, podSetsOf } from '../../../api/workload-state.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { isAtRest } from '../../../jobs/transitions.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import type { JobReport } from '../../../lifecycle/facts.ts';
import type { Context } from '../../context.ts';
import { Starts } from '../starts.ts';
import { ChildJobs } from './child-jobs.ts';

export interface Owner {
  readonly kind: JobKind;
  readonly informer: Informer<KubeObject>;
  readonly reference: OwnerReference;
  readonly key: string;
}

const GONE: JobReport = {
  end: { reason: 'OwnerNotFound', message: 'The job was deleted' },
  isStopped: true,
  isReady: false,
  reclaimable: [],
};

const KEPT: JobReport = { end: undefined, isStopped: false, isReady: true, reclaimable: [] };

/** Tells the Workload reconciler how each Workload's job stands, so that only it has to write Workload status. */
export class Owners {
  /** By Workload UID: why the job reconciler has given up on it. It ends so once its job has stopped. */
  readonly failures = new Map<string, NonNullable<JobReport['end']>>();
  readonly starts = new Starts();
  readonly childJobs: ChildJobs;
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
    this.childJobs = new ChildJobs(context);
    context.caches.workloads.onChange((next, old) => next || this.failures.delete(old?.metadata.uid ?? ''));
  }

  /** The Workload's controller, if it is of a kind that Berth manages. */
  ownerOf({ metadata }: Workload): Owner | undefined {
    const reference = controllerOf(metadata);
    for (const [kind, informer] of reference ? this.#context.caches.jobs : []) {
      if (reference?.kind !== kind.resource.kind || reference.apiVersion !== apiVersionOf(kind.resource)) continue;
      return { kind, informer, reference, key: keyOf({ namespace: metadata.namespace, name: reference.name }) };
    }
    return undefined;
  }

  /** Undefined if the Workload has no managed job, or the cache does not hold it. */
  report(workload: Workload): JobReport | undefined {
    const { labels, ownerReferences = [], uid = '' } = workload.metadata;
    if (labels?.[JOB_UID] !== undefined && ownerReferences.length === 0) return GONE;
    const owner = this.ownerOf(workload);
    const job = owner?.informer.get(owner.key);
    if (!owner || !job || job.metadata.uid !== owner.reference.uid) return undefined;
    const { kind } = owner;
    const outcome = kind.outcome(job);
    if (outcome && this.keptForMs(kind, job) > 0 && isReserved(workload) && !is(workload, 'Evicted')) return KEPT;
    const finished = outcome && { reason: outcome.succeeded ? 'Succeeded' : 'Failed', message: outcome.message };
    const isStopped = isAtRest(kind, job) && !kind.isActive(job) && !this.starts.isInDoubt(job);
    const failure = isStopped ? this.failures.get(uid) : undefined;
    return {
      end: finished ?? (job.metadata.deletionTimestamp ? GONE.end : failure),
      isStopped,
      isReady: kind.isReady(job) || (!!kind.keepsChildJobs && this.childJobs.areReadyButForFailedIndexes(workload)),
      isStartingStep: kind.isStartingStep?.(job) ?? false,
      reclaimable: kind.reclaimable?.(job, podSetsOf(workload)) ?? [],
    };
  }

  /** For how much longer a job that has ended keeps its pods, and so its quota. */
  keptForMs(kind: JobKind, job: KubeObject): number {
    return job.metadata.deletionTimestamp ? 0 : Math.max(0, (kind.keptUntil?.(job) ?? 0) - this.#context.now());
  }

  /** Whether a Workload without a report should have one. */
  isOrphan(workload: Workload): boolean {
    return this.ownerOf(workload) !== undefined;
  }

  /** A cache can lag, and finishing a Workload cannot be undone, so the API server has the last word. */
  async confirmGone(workload: Workload): Promise<JobReport | undefined> {
    const owner = this.ownerOf(workload);
    if (!owner) return undefined;
    const ref = { namespace: workload.metadata.namespace, name: owner.reference.name };
    const job = await this.#context.client.get(owner.kind.resource, ref);
    return job?.metadata.uid === owner.reference.uid ? undefined : GONE;
  }
}
