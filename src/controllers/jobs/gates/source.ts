import { PODS, type Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf } from '../../../api/meta.ts';
import { PodGroup } from '../../../jobs/pods/group.ts';
import { haveSameTerms } from '../../../jobs/stop.ts';
import { TimeSlice } from '../../../kube/pacing.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import type { JobReport } from '../../../lifecycle/facts.ts';
import { follow } from '../../../watch/follow.ts';
import { type GatedCaches, workloadKeyOf } from '../../../watch/gated-caches.ts';
import type { Context } from '../../context.ts';
import type { Job, JobSource, Revisit, Subject } from '../job.ts';
import { onNamespaceChange } from '../namespaces.ts';
import { GatedGroup } from './gated-group.ts';
import { Groups } from './groups.ts';
import { Newcomers } from './newcomers.ts';
import { PodWriter } from './pod-writer.ts';

/** A reconcile reads the whole group, so changes to a larger one are gathered for a millisecond a pod, up to a limit. */
const SMALL_GROUP = 16;
const MAX_GATHER_MS = 1000;

/** Queued pods, which a scheduling gate holds. Its keys are those of the Workloads that they name. */
export class Gates implements JobSource {
  readonly groups: Groups;
  readonly #context: Context;
  readonly #queue: WorkQueue;
  readonly #revisit: Revisit;
  readonly #writer: PodWriter;
  /** How many pods there are under each key. */
  readonly #counts = new Map<string, number>();
  /** The last reports on large groups that run. */
  readonly #reports = new Map<string, { workload: Workload; report: JobReport; until: number }>();

  constructor(context: Context, gated: GatedCaches, queue: WorkQueue, revisit: Revisit) {
    this.groups = new Groups(context, gated);
    this.#context = context;
    this.#queue = queue;
    this.#revisit = revisit;
    this.#writer = new PodWriter(context, gated.pods, this.groups.starts);
    gated.pods.onChange((next, old) => {
      if (next) this.#count(next, 1);
      if (old) this.#count(old, -1);
    });
  }

  async watch(): Promise<void> {
    const { additions, gated } = this.groups;
    const gather = (pod: Pod): void => {
      const key = workloadKeyOf(pod);
      this.#queue.addAfter(key, WritePriority.start, this.gatherMs(key));
    };
    await additions.start((key) => this.recheck(key));
    onNamespaceChange(this.#context, gated.pods, gather);
    await follow(gated.pods, this.#context.log, (_, next, old) => {
      for (const pod of [next, old]) if (pod) gather(pod);
    });
  }

  /** Has a Workload's pods looked at again, and then its status. */
  recheck(key: string): void {
    this.#queue.add(key, WritePriority.start);
  }

  keyFor({ metadata }: Workload): string | undefined {
    return this.#counts.has(keyOf(metadata)) ? keyOf(metadata) : undefined;
  }

  gatherMs(key: string): number {
    const count = this.#counts.get(key) ?? 0;
    return count > SMALL_GROUP ? Math.min(count, MAX_GATHER_MS) : 0;
  }

  async *jobsAt(key: string): AsyncGenerator<Job> {
    const { caches, now } = this.#context;
    const slice = new TimeSlice();
    try {
      const workload = caches.workloads.get(key);
      const members = new Set(workload ? this.groups.membersOf(workload) : []);
      const others = this.groups.gated.podsOf(key).filter((pod) => !members.has(pod));
      if (workload && members.size > 0) {
        const group = new PodGroup([...members]);
        // No event tells that a pod on a lost node is given up on.
        const deadline = group.nextDeadline(now());
        if (deadline < Infinity) this.#queue.addAfter(key, WritePriority.start, deadline - now());
        if (slice.spent) await slice.next();
        const job = new GatedGroup(this.#context, this.groups, this.#writer, group, workload);
        if (slice.spent) await slice.next();
        yield job;
      }
      if (others.length === 0) return;
      const newcomers = new Newcomers(this.#context, this.#writer, others, workload, members.size > 0);
      if (slice.spent) await slice.next();
      yield newcomers;
    } finally {
      this.#reports.delete(key);
      if (caches.workloads.get(key)) this.#revisit(key);
    }
  }

  subjectOf(workload: Workload): Subject | undefined {
    const parent = this.groups.parentOf(workload);
    const object = parent?.object ?? new PodGroup(this.groups.membersOf(workload)).pods[0];
    return object && { resource: parent?.kind.resource ?? PODS, object };
  }

  /**
   * Any pod's event may have its Workload's status computed, so the report on a large group is given again while its
   * changes are gathered. That is safe only for a report that keeps the quota as it is.
   */
  report(workload: Workload): JobReport | undefined {
    const [key, now] = [keyOf(workload.metadata), this.#context.now()];
    const last = this.#reports.get(key);
    if (last && now < last.until && haveSameTerms(last.workload, workload)) return last.report;
    const report = this.groups.report(workload);
    const until = now + this.gatherMs(key);
    if (report && until > now && !report.isStopped && !report.resized)
      this.#reports.set(key, { workload, report, until });
    else this.#reports.delete(key);
    return report;
  }

  #count(pod: Pod, change: number): void {
    const key = workloadKeyOf(pod);
    const count = (this.#counts.get(key) ?? 0) + change;
    if (count > 0) this.#counts.set(key, count);
    else this.#counts.delete(key);
  }
}
