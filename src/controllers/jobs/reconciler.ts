import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is, isReserved } from '../../api/workload-state.ts';
import { type Failure, haveSameTerms, whyStop } from '../../jobs/stop.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { Context } from '../context.ts';
import { newsForJob } from '../workloads/announcements.ts';
import type { Job, JobSource, Revisit } from './job.ts';
import { launchesOf } from './launch.ts';
import { WorkloadWriter } from './workload-writer.ts';

/** Gives each job of one kind its Workload, and keeps the job running exactly while that is admitted. */
export class JobReconciler<S extends JobSource> {
  readonly source: S;
  readonly #context: Context;
  readonly #revisit: Revisit;
  readonly #queue: WorkQueue;
  readonly #writer: WorkloadWriter;
  /** By Workload UID. */
  readonly #failures = new Map<string | undefined, Failure>();

  constructor(context: Context, name: string, revisit: Revisit, sourceFor: (queue: WorkQueue) => S) {
    this.#context = context;
    this.#revisit = revisit;
    this.#queue = context.workers.queue(name, async (key) => {
      this.#writer.forget(key);
      for await (const job of this.source.jobsAt(key)) await this.#reconcile(key, job);
    });
    this.#writer = new WorkloadWriter(context, this.#queue);
    this.source = sourceFor(this.#queue);
  }

  async start(): Promise<void> {
    this.#context.caches.workloads.onChange((next, old) => this.#onWorkload(next, old));
    await this.source.watch();
  }

  /** A Workload whose job has failed on it keeps its quota until the job has stopped. */
  report(workload: Workload): JobReport | undefined {
    const report = this.source.report?.(workload);
    const failure = report?.isStopped && !report.end && this.#failures.get(workload.metadata.uid);
    return failure ? { ...report, end: failure } : report;
  }

  /** A write to a job or a Workload brings on the next reconcile, so one that is left half done is taken up again. */
  async #reconcile(key: string, job: Job): Promise<void> {
    const { workload } = job;
    const stop = whyStop(workload, this.#failures.get(workload?.metadata.uid));
    if (stop && (await job.stop?.(stop))) return;

    const desired = job.desired(stop);
    if (desired?.kind === 'outOfSync') return this.#fail(key, job, { reason: 'OutOfSync', message: desired.message });
    if (desired) await this.#writer.write(key, job, desired);
    if (!workload || desired?.kind === 'deleted') return;
    // Pods are counted against the pod sets that the Workload has now.
    if (this.#current(workload)?.metadata.generation !== workload.metadata.generation) return;

    const isStartable = await job.prepare?.(stop);
    if (isStartable && !stop) this.#fail(key, job, await this.#start(job, workload));
  }

  async #start(job: Job, workload: Workload): Promise<Failure | undefined> {
    const { core } = this.#context;
    const launches = launchesOf(core, workload);
    if ('missing' in launches)
      return { reason: 'FailedToStart', message: `ResourceFlavor ${launches.missing} is gone` };
    return job.start?.(launches, () => {
      const current = this.#current(workload);
      // What is started once its eviction has been decided would only be stopped again.
      return !!current && haveSameTerms(current, workload) && !core.factsOf(keyOf(workload.metadata)).eviction;
    });
  }

  #fail(key: string, { workload }: Job, failure: Failure | undefined): void {
    if (!failure || !workload || this.#current(workload)?.metadata.uid !== workload.metadata.uid) return;
    this.#failures.set(workload.metadata.uid, failure);
    this.#queue.add(key, WritePriority.start);
    this.#revisit(keyOf(workload.metadata));
  }

  #current({ metadata }: Workload): Workload | undefined {
    return this.#context.caches.workloads.get(keyOf(metadata));
  }

  #onWorkload(next: Workload | undefined, old: Workload | undefined): void {
    if (!next) this.#failures.delete(old?.metadata.uid);
    const key = this.source.keyFor((next ?? old) as Workload);
    if (key === undefined) return;
    // Stopping a job is half of an eviction, and someone is waiting for its quota.
    const priority = next && is(next, 'Evicted') && isReserved(next) ? WritePriority.decision : WritePriority.start;
    const gatherMs = this.source.gatherMs?.(key) ?? 0;
    this.#queue.addAfter(key, priority, gatherMs > 0 && next && old && haveSameTerms(next, old) ? gatherMs : 0);
    if (next && old) this.#announce(next, old);
  }

  #announce(next: Workload, old: Workload): void {
    const news = newsForJob(next, old);
    const end = !is(old, 'Finished') && is(next, 'Finished');
    if (end) {
      const message = `Workload ${keyOf(next.metadata)} finished: ${end.reason}${end.message && `: ${end.message}`}`;
      news.push(['Normal', 'FinishedWorkload', message]);
    }
    const subject = news.length > 0 && this.source.subjectOf?.(next);
    if (subject) for (const item of news) this.#context.recorder.record(subject.resource, subject.object, ...item);
  }
}
