import type { Dirty, Wait, WorkloadFacts } from '../../admission/index.ts';
import { sameJson } from '../../api/json.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import { isNotFound, isRefusal, messageOf } from '../../kube/errors.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { StatusDraft } from '../../lifecycle/draft.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { ProvisioningFacts } from '../../lifecycle/provisioning/check-progress.ts';
import { nextStatus } from '../../lifecycle/status.ts';
import { awaitsDeactivation } from '../../lifecycle/steps/activation.ts';
import { newEviction } from '../../lifecycle/transitions.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import type { Owners } from '../job/owners.ts';
import { hasFinalizer, patchObserved, setFinalizer } from '../patching.ts';
import type { PodReports } from '../pod-group/reports.ts';
import { announce, announcePreemption, type Preemption } from './announcements.ts';
import { PodWatch } from './pod-watch.ts';
import { expire, expiryOf } from './retention.ts';
import { writeStatus } from './writer.ts';

/** A Workload that is admitted within this time never pays for a write that says why it waited. */
const EXPLAIN_DELAY_MS = 200;
/** After a stale cache has recovered, what it held up gets this long before a time-out is judged. */
const CATCH_UP_MS = 1000;

/** The one writer of Workloads' status. */
export class WorkloadReconciler {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #owners: Owners;
  readonly #pods: PodReports | undefined;
  readonly #provisioning: ProvisioningFacts;
  /** Deadlines have a queue of their own, so that they neither wait behind explanations nor hurry them. */
  readonly #timers: WorkQueue;
  readonly #podWatch: PodWatch;
  readonly #priorities: WorkQueue;
  readonly #explainOnRecovery: (key: string) => void;
  readonly #timeOutOnRecovery: (key: string) => void;
  /** By victim, from the write until the watch shows it. */
  readonly #preemptions = new Map<string, Preemption>();

  constructor(context: Context, owners: Owners, provisioning: ProvisioningFacts, pods?: PodReports) {
    const { workers, caches } = context;
    this.#context = context;
    this.#owners = owners;
    this.#pods = pods;
    this.#provisioning = provisioning;
    this.queue = workers.queue('workload', (key, priority) => this.#reconcile(key, priority));
    this.#timers = workers.queue('workload-timer', (key) => this.queue.add(key, WritePriority.start));
    this.#podWatch = new PodWatch(context, (key, ms) => this.#timers.addAfter(key, WritePriority.start, ms));
    this.#priorities = workers.queue('workload-priority', (key) => this.#syncPriority(key));
    this.#explainOnRecovery = caches.staleness.retryOnChange((keys) =>
      this.queue.addAll(keys, WritePriority.status, EXPLAIN_DELAY_MS),
    );
    this.#timeOutOnRecovery = caches.staleness.retryOnChange((keys) =>
      this.#timers.addAll(keys, WritePriority.start, CATCH_UP_MS),
    );
  }

  /** Takes up the Workloads that the core has news of. */
  revisit({ decided, changed, explained }: Dirty): void {
    this.queue.addAll(decided, WritePriority.decision);
    this.queue.addAll(changed, WritePriority.start);
    this.queue.addAll(explained, WritePriority.status, EXPLAIN_DELAY_MS);
  }

  #explain(key: string): void {
    this.queue.addAfter(key, WritePriority.status, EXPLAIN_DELAY_MS);
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    caches.workloads.onChange((next, old) => this.#announce(next, old));
    await follow(caches.workloadPriorityClasses, log, (name, next, old) => {
      if (!next || next.value === old?.value) return;
      const users = caches.workloads.values().filter(({ spec }) => spec.priorityClassRef?.name === name);
      this.#priorities.addAll(
        users.map(({ metadata }) => keyOf(metadata)),
        WritePriority.start,
      );
    });
    this.#podWatch.start();
    await follow(caches.workloads, log, (key, next) => next && this.queue.add(key, WritePriority.start));
  }

  #announce(next: Workload | undefined, old: Workload | undefined): void {
    if (!old) return;
    if (next) announce(this.#context, next, old);
    const evicted = next && newEviction(next, old);
    if (next && !evicted) return;
    const key = keyOf(old.metadata);
    const preemption = this.#preemptions.get(key);
    this.#preemptions.delete(key);
    if (next && preemption && evicted?.reason === 'Preempted') announcePreemption(this.#context, next, preemption);
  }

  async #reconcile(key: string, priority: WritePriority): Promise<void> {
    const { caches, core, settings, now } = this.#context;
    const seen = caches.workloads.get(key);
    if (!seen) return;
    const source = this.#owners.isOrphan(seen) ? this.#owners : this.#pods;
    const told = this.#owners.report(seen) ?? this.#pods?.report(seen) ?? (source && (await source.confirmGone(seen)));
    // The facts must be those of the version that is written to.
    if (caches.workloads.get(key) !== seen) return;
    const job = told && source === this.#owners ? this.#podWatch.confirmed(key, seen, told) : told;
    if (hasFinalizer(seen) && mayLetGo(seen, job)) {
      await setFinalizer(this.#context.client, caches.workloads, seen, false);
      return;
    }
    if (awaitsDeactivation(seen) && !job?.end) {
      await patchObserved(this.#context.client, caches.workloads, seen, { spec: { active: false } });
      return;
    }

    this.#podWatch.announceLeftovers(key, seen);
    const { config, raceTimeoutMs, roomGraceMs } = settings;
    const known = core.factsOf(key);
    const facts = { ...known, wait: this.#waitOf(key, known), now: now(), config, raceTimeoutMs, roomGraceMs };
    const draft = nextStatus(seen, {
      ...facts,
      job,
      hasStaleCache:
        caches.staleness.pausesAdmissions || this.#owners.ownerOf(seen)?.informer.freshness.isStale === true,
      provisioning: this.#provisioning,
    });
    if (draft.wakeAt < Infinity) this.#timers.addAfter(key, WritePriority.start, draft.wakeAt - facts.now);
    if (draft.awaitsCaches) this.#timeOutOnRecovery(key);
    if (sameJson(draft.status, seen.status ?? {})) await this.#retain(key, seen, job);
    else if (draft.isUrgent || priority <= WritePriority.status) await this.#write(key, draft);
    else this.#explain(key);
  }

  /** While admissions are paused, the last reason that the scheduler gave may no longer be true. */
  #waitOf(key: string, { isQueued, wait }: WorkloadFacts): Wait | undefined {
    const { staleness } = this.#context.caches;
    if (!isQueued || !staleness.pausesAdmissions) return wait;
    this.#explainOnRecovery(key);
    return { reason: 'Pending', message: staleness.message };
  }

  async #retain(key: string, workload: Workload, job: JobReport | undefined): Promise<void> {
    const { settings, now } = this.#context;
    const expiry = expiryOf(workload, job, settings.config);
    if (!expiry) return;
    if (expiry.at > now()) this.#timers.addAfter(key, WritePriority.start, expiry.at - now());
    // Pods go with their Workload.
    else if (this.#pods?.isOfBarePods(workload))
      await expire(this.#context, workload, undefined, { ...expiry, of: 'workload' });
    else await expire(this.#context, workload, this.#owners.ownerOf(workload), expiry);
  }

  /** After a time-out or a conflict the assumption stands, and the retry or the watch settles it. */
  async #write(key: string, draft: StatusDraft): Promise<void> {
    const isAdmission = draft.facts.reservation?.assumed !== undefined;
    const preemption = draft.facts.eviction?.preemption;
    if (preemption) this.#preemptions.set(key, preemption);
    try {
      await writeStatus(this.#context, draft.observed, draft.status);
    } catch (error) {
      if (isNotFound(error)) return;
      if (isAdmission && isRefusal(error)) {
        const message = `The API server refused the admission: ${messageOf(error)}`;
        this.#context.apply({ kind: 'admissionRefused', workload: key, message });
      }
      throw error;
    }
  }

  /** A class's new value is passed on to its unfinished Workloads. At other times their priority may be edited. */
  async #syncPriority(key: string): Promise<void> {
    const { client, caches } = this.#context;
    const workload = caches.workloads.get(key);
    if (!workload) return;
    const { priorityClassRef: ref, priority } = workload.spec;
    const value =
      ref?.kind === 'WorkloadPriorityClass' ? caches.workloadPriorityClasses.get(ref.name)?.value : undefined;
    if (value === undefined || value === priority || is(workload, 'Finished')) return;
    await patchObserved(client, caches.workloads, workload, { spec: { priority: value } });
  }
}

/** The finalizer keeps a Workload, and so its quota, only for as long as its job may be running. */
function mayLetGo(workload: Workload, job: JobReport | undefined): boolean {
  const { deletionTimestamp, ownerReferences = [] } = workload.metadata;
  if (!job) return deletionTimestamp !== undefined && ownerReferences.length === 0;
  return (
    is(workload, 'Finished') !== undefined ||
    (deletionTimestamp !== undefined && (job.isStopped || job.end !== undefined))
  );
}
