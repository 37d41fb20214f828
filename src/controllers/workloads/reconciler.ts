import type { Dirty, Wait, WorkloadFacts } from '../../admission/index.ts';
import type { Workload, WorkloadStatus } from '../../api/kueue/index.ts';
import { isNotFound, isRefusal, messageOf } from '../../kube/errors.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { JobReport, StatusFacts } from '../../lifecycle/facts.ts';
import type { ProvisioningFacts } from '../../lifecycle/provisioning/check-progress.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import type { Forecaster } from '../forecasts/forecaster.ts';
import type { Jobs } from '../jobs/index.ts';
import { patchObserved, setFinalizer } from '../patching.ts';
import { Announcer } from './announcements.ts';
import { planFor } from './plan.ts';
import { PodWatch } from './pod-watch.ts';
import { followPriorityClasses } from './priorities.ts';
import { expire } from './retention.ts';
import { writeStatus } from './writer.ts';

/** A Workload that is admitted within this time never pays for a write that says why it waited. */
const EXPLAIN_DELAY_MS = 200;
/** After a stale cache has recovered, what it held up gets this long before a time-out is judged. */
const CATCH_UP_MS = 1000;

/**
 * The one writer of Workloads' status. A Workload is reconciled when it changes, when the core or its job has news of
 * it, and when one of its deadlines comes. A reconcile gathers the facts, plans the next write (plan.ts) and makes it.
 */
export class WorkloadReconciler {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #jobs: Jobs;
  readonly #provisioning: ProvisioningFacts;
  readonly #forecaster: Forecaster;
  /** A work queue keeps one timer a key, so deadlines have their own: they neither wait behind explanations nor hurry them. */
  readonly #deadlines: WorkQueue;
  readonly #podWatch: PodWatch;
  readonly #announcer: Announcer;
  readonly #explainOnRecovery: (key: string) => void;
  readonly #timeOutOnRecovery: (key: string) => void;

  constructor(context: Context, jobs: Jobs, provisioning: ProvisioningFacts, forecaster: Forecaster) {
    const { workers, caches } = context;
    this.#context = context;
    this.#jobs = jobs;
    this.#provisioning = provisioning;
    this.#forecaster = forecaster;
    this.queue = workers.queue('workload', (key, priority) => this.#reconcile(key, priority));
    this.#deadlines = workers.queue('workload-timer', (key) => this.queue.add(key, WritePriority.start));
    this.#podWatch = new PodWatch(context, (key, ms) => this.#deadlines.addAfter(key, WritePriority.start, ms));
    this.#announcer = new Announcer(context);
    this.#explainOnRecovery = caches.staleness.retryOnChange((keys) => this.explainLater(keys));
    this.#timeOutOnRecovery = caches.staleness.retryOnChange((keys) =>
      this.#deadlines.addAll(keys, WritePriority.start, CATCH_UP_MS),
    );
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    this.#announcer.start();
    await followPriorityClasses(this.#context);
    this.#podWatch.start();
    await follow(caches.workloads, log, (key, next) => next && this.queue.add(key, WritePriority.start));
  }

  /** Takes up the Workloads that the core has news of. The scheduling loop calls it after each slice. */
  revisit({ decided, changed, explained }: Dirty): void {
    this.queue.addAll(decided, WritePriority.decision);
    this.queue.addAll(changed, WritePriority.start);
    this.explainLater(explained);
  }

  async #reconcile(key: string, priority: WritePriority): Promise<void> {
    const { client, caches } = this.#context;
    const workload = caches.workloads.get(key);
    if (!workload) return;
    const job = await this.#jobs.reportOn(workload);
    // The facts must be those of the version that is written to. A newer one brings another reconcile.
    if (caches.workloads.get(key) !== workload) return;

    const facts = this.#factsOf(key, workload, job);
    const { write, wakeAt, awaitsCaches } = planFor(workload, facts);
    if (wakeAt < Infinity) this.#deadlines.addAfter(key, WritePriority.start, wakeAt - facts.now);
    if (awaitsCaches) this.#timeOutOnRecovery(key);

    switch (write?.kind) {
      case 'status':
        // A write that nothing waits for is made only in the background.
        if (!write.isUrgent && priority > WritePriority.status) return this.explainLater([key]);
        return this.#writeStatus(key, workload, write.status, facts);
      case 'removeFinalizer':
        await setFinalizer(client, caches.workloads, workload, false);
        return facts.job && this.#forecaster.letGo(workload, facts.job);
      case 'deactivate':
        return void (await patchObserved(client, caches.workloads, workload, { spec: { active: false } }));
      case 'delete':
        return expire(this.#context, this.#jobs, workload, write.expiry);
      default:
        return this.#podWatch.announceLeftovers(key, workload);
    }
  }

  #factsOf(key: string, workload: Workload, job: JobReport | undefined): StatusFacts {
    const { caches, core, settings, now } = this.#context;
    const { config, raceTimeoutMs, roomGraceMs, scaleUpGraceMs } = settings;
    const owner = this.#jobs.ownerOf(workload);
    // This may tell the core that the job is ending, so it comes before the core is asked.
    const confirmed = job && owner ? this.#podWatch.confirmed(key, workload, job) : job;
    const known = core.factsOf(key);
    return {
      ...known,
      wait: this.#waitOf(key, known),
      estimate: this.#forecaster.estimateOf(key),
      hold: known.heldNodes ?? 'none',
      job: confirmed,
      provisioning: this.#provisioning,
      hasStaleCache: caches.staleness.pausesAdmissions || owner?.informer.freshness.isStale === true,
      now: now(),
      config,
      raceTimeoutMs,
      scaleUpGraceMs,
      roomGraceMs,
    };
  }

  /** While admissions are paused, the last reason that the scheduler gave may no longer be true. */
  #waitOf(key: string, { isQueued, wait }: WorkloadFacts): Wait | undefined {
    const { staleness } = this.#context.caches;
    if (!isQueued || !staleness.pausesAdmissions) return wait;
    this.#explainOnRecovery(key);
    return { reason: 'Pending', message: staleness.message };
  }

  /** For news that only informs. */
  explainLater(keys: Iterable<string>): void {
    this.queue.addAll(keys, WritePriority.status, EXPLAIN_DELAY_MS);
  }

  /**
   * The core goes on assuming an admission whose write timed out or met a conflict, until the retry or the watch
   * settles it. One that the API server refuses is taken back.
   */
  async #writeStatus(key: string, workload: Workload, status: WorkloadStatus, facts: StatusFacts): Promise<void> {
    const { client, caches, apply } = this.#context;
    this.#announcer.expectPreemption(key, facts.eviction);
    try {
      await writeStatus(client, caches.workloads, workload, status);
    } catch (error) {
      if (isNotFound(error)) return;
      if (facts.reservation?.assumed && isRefusal(error)) {
        const message = `The API server refused the admission: ${messageOf(error)}`;
        apply({ kind: 'admissionRefused', workload: key, message });
      }
      throw error;
    }
  }
}
