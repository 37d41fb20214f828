import type { Workload } from '../../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../../api/meta.ts';
import type { Desired } from '../../../jobs/desired.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { asksForQuota } from '../../../jobs/settings.ts';
import type { Failure, Stop } from '../../../jobs/stop.ts';
import {
  calledOff,
  isAtRest,
  isStopping,
  type Launch,
  restored,
  started,
  suspended,
  switchedOff,
} from '../../../jobs/transitions.ts';
import { firstWorkload, nextWorkload } from '../../../jobs/upkeep.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import type { Context } from '../../context.ts';
import type { Job, Revisit, Subject } from '../job.ts';
import { isInManagedNamespace } from '../namespaces.ts';
import type { Starts } from '../starts.ts';
import type { ChildJobs } from './child-jobs.ts';
import type { OldPods } from './old-pods.ts';
import { patchJob, unlock } from './writes.ts';

/** What the jobs of one kind share. */
export interface KindContext {
  readonly context: Context;
  readonly kind: JobKind;
  readonly informer: Informer<KubeObject>;
  readonly queue: WorkQueue;
  readonly revisit: Revisit;
  readonly starts: Starts<KubeObject>;
  readonly childJobs: ChildJobs;
  readonly oldPods: OldPods | undefined;
}

export function isManaged({ context, kind }: KindContext, job: KubeObject): boolean {
  return asksForQuota(context.settings.config, job) && !kind.isExempt?.(job) && isInManagedNamespace(context, job);
}

/** One version of a job of any {@link JobKind}. It takes one write at a time. */
export class SuspendableJob implements Job {
  readonly subject: Subject;
  readonly workload: Workload | undefined;
  readonly #shared: KindContext;
  readonly #job: KubeObject;
  readonly #isAtRest: boolean;

  constructor(shared: KindContext, job: KubeObject, workload: Workload | undefined) {
    const { kind } = shared;
    this.subject = { resource: kind.resource, object: job, priorityClass: kind.priorityClass?.(job) };
    this.workload = workload;
    this.#shared = shared;
    this.#job = job;
    this.#isAtRest = isAtRest(kind, job);
  }

  async stop({ message }: Stop): Promise<boolean> {
    const { kind, starts } = this.#shared;
    if (this.workload && starts.isInDoubt(this.#job)) return this.#become(calledOff(kind, this.#job, this.workload));
    return (await this.#suspendWholly()) || this.#stepTowardsRest(message);
  }

  desired(stop: Stop | undefined): Desired | undefined {
    const { context, kind } = this.#shared;
    if (!this.workload) return firstWorkload(kind, this.#job, context.settings.config.integrations.labelKeysToCopy);
    return nextWorkload(kind, this.#job, this.workload, { stop, isManaged: isManaged(this.#shared, this.#job) });
  }

  async prepare(stop: Stop | undefined): Promise<boolean> {
    const { kind } = this.#shared;
    if (stop || (await this.#suspendWholly())) return false;
    const isSuspended = kind.isSuspended(this.#job);
    // A job that is made from a blueprint can be compared with its Workload only at rest.
    if (isStopping(this.#job) || (kind.blueprints && isSuspended && !this.#isAtRest)) {
      await this.#stepTowardsRest('It was resumed before it had come to rest');
      return false;
    }
    return isSuspended && !this.#isTooSoon() && !(this.#isAtRest && (await this.#unlock()));
  }

  async start(launches: ReadonlyMap<string, Launch>, mayStart: () => boolean): Promise<Failure | undefined> {
    const { kind, childJobs, starts, revisit } = this.#shared;
    const workload = this.workload as Workload;
    const next = started(kind, this.#job, launches);
    if ('conflict' in next) return { reason: 'FailedToStart', message: next.conflict };
    if (kind.keepsChildJobs && this.#isAtRest) await childJobs.reset(kind.roles(this.#job), workload);
    if (!mayStart()) return undefined;
    try {
      await starts.attempt(this.#job, workload, () => this.#become(next.job));
    } finally {
      revisit(keyOf(workload.metadata));
    }
    return undefined;
  }

  /** Suspends the job, unlocks its templates or restores them. Returns whether that took a write. */
  async #stepTowardsRest(why: string): Promise<boolean> {
    const { kind } = this.#shared;
    if (this.#isAtRest) return false;
    if (!kind.isSuspended(this.#job)) {
      await this.#become(suspended(kind, this.#job));
      this.#record('Stopped', why);
      return true;
    }
    if (kind.isLockedWhileActive && kind.isActive(this.#job)) return false;
    return (await this.#unlock()) || this.#become(restored(kind, this.#job, this.workload));
  }

  /** Sets the switch that a half suspended job lacks. Returns whether that changed it: its CRD may have only one. */
  async #suspendWholly(): Promise<boolean> {
    const { kind } = this.#shared;
    return kind.isHalfSuspended?.(this.#job) === true && this.#become(switchedOff(kind, this.#job));
  }

  /** Whether the job's last run has left something that its operator would trip over. */
  #isTooSoon(): boolean {
    const { kind, oldPods, queue } = this.#shared;
    const waitMs = oldPods?.remainingMs(this.workload as Workload) ?? 0;
    if (waitMs > 0 && waitMs < Infinity) queue.addAfter(keyOf(this.#job.metadata), WritePriority.start, waitMs);
    const isTooSoon = waitMs > 0 || kind.isWindingDown?.(this.#job) === true;
    if (isTooSoon) this.#record('StartDelayed', 'The job starts once the pods of its last run are gone');
    return isTooSoon;
  }

  /** Returns whether the job has changed. */
  async #become(next: KubeObject): Promise<boolean> {
    const { context, informer } = this.#shared;
    await patchJob(context.client, informer, this.#job, next);
    return informer.get(keyOf(this.#job.metadata)) !== this.#job;
  }

  #unlock(): Promise<boolean> {
    const { context, informer, kind } = this.#shared;
    return unlock(context.client, informer, kind, this.#job);
  }

  #record(reason: string, message: string): void {
    this.#shared.context.recorder.record(this.subject.resource, this.#job, 'Normal', reason, message);
  }
}
