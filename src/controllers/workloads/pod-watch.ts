import { isLeftOver } from '../../admission/index.ts';
import { isTerminal, type Pod } from '../../api/core.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { hasLostRoom, holdsQuota, is, since } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { Context } from '../context.ts';

/** Pods that outlive their job are taken to be there to stay once none of them has gone for this long. */
const LINGER_MS = 30_000;
/** The same for a job that is over. Some leave their pods as a rule, and should not be slow to show that they have finished. */
const END_LINGER_MS = 5000;

/** What a Workload's pods themselves say, for every kind of job: whether they have stopped, and whether they have room. */
export class PodWatch {
  readonly #context: Context;
  readonly #revisit: (workload: string, afterMs: number) => void;
  /** The Workloads whose job has stopped and whose pods have not, and when the last of those went. */
  readonly #lingering = new Map<string, number>();

  constructor(context: Context, revisit: (workload: string, afterMs: number) => void) {
    this.#context = context;
    this.#revisit = revisit;
  }

  start(): void {
    const { pods, workloads } = this.#context.caches;
    pods.onChange((next, old) => this.#onPod(next, old));
    workloads.onChange((next, old) => next || this.#lingering.delete(keyOf((old as Workload).metadata)));
  }

  /**
   * A job's report, without its stop or its end for as long as its pods are still being deleted. Quota that came free
   * pod by pod would start a partial job too small, and have a preemptor evict others.
   */
  confirmed(key: string, workload: Workload, job: JobReport): JobReport {
    const { core, apply, now } = this.#context;
    const isStopped = job.isStopped && (is(workload, 'Evicted') ?? workload.metadata.deletionTimestamp);
    const freesQuota = holdsQuota(workload) && (job.end !== undefined || isStopped);
    if (!freesQuota || !core.factsOf(key).pods.all().some(isLeftOver)) {
      this.#lingering.delete(key);
      return job;
    }
    const began = this.#lingering.get(key) ?? now();
    this.#lingering.set(key, began);
    const left = began + (job.end ? END_LINGER_MS : LINGER_MS) - now();
    if (left <= 0) return job;
    apply({ kind: 'jobEnding', workload: key });
    this.#revisit(key, left);
    return { ...job, end: undefined, isStopped: false };
  }

  /** Nothing else shows who holds the quota of a finished job's pods. */
  announceLeftovers(key: string, workload: Workload): void {
    const { core, recorder, now } = this.#context;
    const finishedAt = since(workload, 'Finished');
    const pods = finishedAt === undefined ? [] : core.factsOf(key).pods.leftovers();
    if (finishedAt === undefined || pods.length === 0) return;
    const left = finishedAt + LINGER_MS - now();
    const message = `${pods.length} pods of the finished job still run, such as ${pods[0]}. They count against its quota until they end or are deleted`;
    if (left > 0) this.#revisit(key, left);
    else recorder.record(WORKLOADS, workload, 'Warning', 'PodsLeftRunning', message);
  }

  /** Most events of most pods change nothing in their Workload's status, and do not cost a reconcile. */
  #onPod(next: Pod | undefined, old: Pod | undefined): void {
    const { caches, core, now } = this.#context;
    const pod = (next ?? old) as Pod;
    const key = workloadOf(pod);
    const workload = key === undefined ? undefined : caches.workloads.get(key);
    if (key === undefined || !workload || !holdsQuota(workload)) return;
    const hasLeft = !next || isTerminal(next) || next.metadata.deletionTimestamp !== undefined;
    if (hasLeft && this.#lingering.has(key)) this.#lingering.set(key, now());
    const isDue =
      this.#lingering.has(key) ||
      (!old && workload.status?.reclaimablePods !== undefined) ||
      hasLostRoom(workload) ||
      core.factsOf(key).pods.lackNodes();
    if (isDue) this.#revisit(key, 0);
  }
}
