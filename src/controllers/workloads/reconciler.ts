import type { Wait } from '../../admission/queues/wait.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { sameJson } from '../../api/json.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { conditionOf, is } from '../../api/workload-state.ts';
import { isNotFound, isRefusal, messageOf } from '../../kube/errors.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import { BLIND_RETRY_MS, type Draft, type JobReport } from '../../lifecycle/draft.ts';
import type { ProvisioningFacts } from '../../lifecycle/provisioning/check-progress.ts';
import { nextStatus } from '../../lifecycle/status.ts';
import { awaitsDeactivation } from '../../lifecycle/steps/activation.ts';
import { stopPolicyOf } from '../../lifecycle/steps/stop-policy.ts';
import { newEviction } from '../../lifecycle/transitions.ts';
import { blindMessage, follow } from '../../watch/caches.ts';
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
const RETRY_REFUSED_MS = 10_000;

/** The one writer of Workloads' status. */
export class WorkloadReconciler {
  readonly queue: WorkQueue;
  readonly #context: Context;
  readonly #owners: Owners;
  readonly #pods: PodReports | undefined;
  readonly #provisioning: ProvisioningFacts;
  /** Deadlines have a queue of their own, so that they neither wait behind explanations nor hurry them. */
  readonly #timers: WorkQueue;
  readonly #refused: WorkQueue;
  readonly #podWatch: PodWatch;
  readonly #priorities: WorkQueue;
  /** By victim, from the write until the watch shows it. */
  readonly #preemptions = new Map<string, Preemption>();

  constructor(context: Context, owners: Owners, provisioning: ProvisioningFacts, pods?: PodReports) {
    const { workers, state } = context;
    this.#context = context;
    this.#owners = owners;
    this.#pods = pods;
    this.#provisioning = provisioning;
    this.queue = workers.queue('workload', (key, priority) => this.#reconcile(key, priority));
    this.#timers = workers.queue('workload-timer', (key) => this.queue.add(key, WritePriority.start));
    this.#podWatch = new PodWatch(context, (key, ms) => this.#timers.addAfter(key, WritePriority.start, ms));
    this.#priorities = workers.queue('workload-priority', (key) => this.#syncPriority(key));
    this.#refused = workers.queue('workload-refused', (key) => {
      state.setAside(key, undefined);
      context.schedule();
    });
  }

  explain(key: string): void {
    this.queue.addAfter(key, WritePriority.status, EXPLAIN_DELAY_MS);
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    caches.workloads.onChange((next, old) => this.#announce(next, old));
    await follow(caches.workloadPriorityClasses, log, (name, next, old) => {
      if (!next || next.value === old?.value) return;
      for (const { metadata, spec } of caches.workloads.values()) {
        if (spec.priorityClassRef?.name === name) this.#priorities.add(keyOf(metadata), WritePriority.start);
      }
    });
    this.#podWatch.start();
    this.#followStopPolicies();
    this.#followChecks();
    await follow(caches.workloads, log, (key, next) => next && this.queue.add(key, WritePriority.start));
  }

  /** A change of policy concerns the Workloads that hold the queue's quota, and those that it may have evicted. */
  #followStopPolicies(): void {
    const { caches, state } = this.#context;
    const revisit = (holders: Iterable<WorkloadInfo> = [], waiting: Iterable<WorkloadInfo> = []): void => {
      for (const { key } of holders) this.queue.add(key, WritePriority.start);
      for (const { key, workload } of waiting) {
        if (conditionOf(workload, 'Requeued')?.status === 'False') this.queue.add(key, WritePriority.start);
      }
    };
    caches.clusterQueues.onChange((next, old) => {
      if (stopPolicyOf(next) === stopPolicyOf(old)) return;
      const queue = state.queues.byName.get((next ?? old)?.metadata.name ?? '');
      revisit(
        queue?.usage.workloads,
        queue?.localQueues.values().flatMap(({ waiting }) => waiting),
      );
    });
    caches.localQueues.onChange((next, old) => {
      const changed = next ?? old;
      if (!changed || stopPolicyOf(next) === stopPolicyOf(old)) return;
      const localQueue = state.queues.localQueues.get(keyOf(changed.metadata));
      revisit(localQueue?.usage.workloads, localQueue?.waiting);
    });
  }

  /** A queue's checks are listed on its Workloads. For those that wait, that is no more urgent than a reason. */
  #followChecks(): void {
    const { caches, state } = this.#context;
    caches.clusterQueues.onChange((next, old) => {
      const [checks, before] = [next, old].map((each) => each?.spec?.admissionChecksStrategy);
      if (!next || (!checks && !before) || next.metadata.generation === old?.metadata.generation) return;
      const queue = state.queues.byName.get(next.metadata.name);
      for (const { key } of queue?.usage.workloads ?? []) this.queue.add(key, WritePriority.start);
      for (const { waiting } of queue?.localQueues ?? []) for (const { key } of waiting) this.explain(key);
    });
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
    const { caches, state, settings, now } = this.#context;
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

    this.#podWatch.lapse(key, seen);
    this.#podWatch.announceLeftovers(key, seen);
    const { config, raceTimeoutMs, roomGraceMs } = settings;
    const facts = {
      now: now(),
      config,
      raceTimeoutMs,
      roomGraceMs,
      info: state.workloads.get(key),
      wait: this.#waitOf(key),
    };
    const pods = this.#podWatch.factsOf(key);
    const draft = nextStatus(seen, {
      ...facts,
      job,
      pods,
      isBlind: caches.blindSpots.length > 0 || this.#owners.ownerOf(seen)?.informer.freshness.isStale === true,
      provisioning: this.#provisioning,
    });
    if (draft.wakeAt < Infinity) this.#timers.addAfter(key, WritePriority.start, draft.wakeAt - facts.now);
    if (sameJson(draft.status, seen.status ?? {})) await this.#retain(key, seen, job);
    else if (draft.isUrgent || priority <= WritePriority.status) await this.#write(key, draft);
    else this.explain(key);
  }

  /** While admissions are paused, the last reason that the scheduler gave may no longer be true. */
  #waitOf(key: string): Wait | undefined {
    const { caches, state } = this.#context;
    const stale = state.workloads.get(key)?.eqClass ? caches.blindSpots : [];
    if (stale.length === 0) return state.waitOf(key);
    this.#timers.addAfter(key, WritePriority.start, BLIND_RETRY_MS);
    return { reason: 'Pending', message: blindMessage(stale) };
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
  async #write(key: string, draft: Draft): Promise<void> {
    const isAdmission = draft.facts.info?.reservation?.assumed !== undefined;
    const preemption = draft.facts.info?.eviction?.preemption;
    if (preemption) this.#preemptions.set(key, preemption);
    try {
      await writeStatus(this.#context, draft.observed, draft.status);
    } catch (error) {
      if (isNotFound(error)) return;
      if (isAdmission && isRefusal(error)) {
        this.#context.state.setAside(key, `The API server refused the admission: ${messageOf(error)}`);
        this.#context.schedule();
        this.#refused.addAfter(key, WritePriority.start, RETRY_REFUSED_MS);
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
