import { isLeftOver } from '../../admission/state/leftovers.ts';
import { isTerminal, type Pod } from '../../api/core.ts';
import { formatDuration } from '../../api/duration.ts';
import { POD_SET } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { hasLostRoom, holdsQuota, is, isReserved, since } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { lossOf } from '../../fit/slots/loss.ts';
import type { Resident } from '../../fit/slots/occupancy.ts';
import { BLIND_RETRY_MS, type JobReport, type PodFacts } from '../../lifecycle/draft.ts';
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

  factsOf(key: string): PodFacts {
    const { occupancy } = this.#context.state;
    const isIn = (podSet: string, { pod: { metadata } }: Resident): boolean =>
      !metadata.deletionTimestamp && metadata.labels?.[POD_SET] === podSet;
    return {
      liveIn: (podSet) => occupancy.residentsOf(key).reduce((sum, each) => sum + Number(isIn(podSet, each)), 0),
      loss: () => lossOf(occupancy, key),
    };
  }

  /**
   * A job is reported stopped, ended or deleted before its pods are deleted one by one. Quota that came free in such
   * pieces would start a partial job too small, and have a preemptor evict others, so the report is held back.
   */
  confirmed(key: string, workload: Workload, job: JobReport): JobReport {
    const { state, now } = this.#context;
    const isStopped = job.isStopped && (is(workload, 'Evicted') ?? workload.metadata.deletionTimestamp);
    const freesQuota = holdsQuota(workload) && (job.end !== undefined || isStopped);
    if (!freesQuota || !state.occupancy.residentsOf(key).some(({ pod }) => isLeftOver(pod))) {
      this.#lingering.delete(key);
      return job;
    }
    const began = this.#lingering.get(key) ?? now();
    this.#lingering.set(key, began);
    const left = began + (job.end ? END_LINGER_MS : LINGER_MS) - now();
    if (left <= 0) return job;
    state.expectEnd(key);
    this.#revisit(key, left);
    return { ...job, end: undefined, isStopped: false };
  }

  /** Nothing else shows who holds the quota of a finished job's pods. */
  announceLeftovers(key: string, workload: Workload): void {
    const { state, recorder, now } = this.#context;
    const finishedAt = since(workload, 'Finished');
    const pods = finishedAt === undefined ? [] : state.leftovers.podsOf(key);
    if (finishedAt === undefined || pods.length === 0) return;
    const left = finishedAt + LINGER_MS - now();
    const message = `${pods.length} pods of the finished job still run, such as ${pods[0]}. They count against its quota until they end or are deleted`;
    if (left > 0) this.#revisit(key, left);
    else recorder.record(WORKLOADS, workload, 'Warning', 'PodsLeftRunning', message);
  }

  /** Gives back the room of pods that have not come in time. */
  lapse(key: string, workload: Workload): void {
    const { caches, state, settings, recorder, now, schedule } = this.#context;
    // No pod can come while checks run. Jobs with slow checks would otherwise take the room from each other for ever.
    if (isReserved(workload) && !is(workload, 'Admitted') && !is(workload, 'Evicted')) return;
    const isBlind = caches.blindSpots.length > 0;
    const slots = isBlind ? 0 : state.occupancy.lapse(key, now() - settings.slotLapseMs);
    if (slots > 0) {
      const message = `Gave back the room for ${slots} pods that did not come within ${formatDuration(settings.slotLapseMs)}`;
      recorder.record(WORKLOADS, workload, 'Warning', 'SlotsLapsed', message);
      schedule();
    }
    const oldest = state.occupancy.unusedSince(key);
    if (oldest !== undefined)
      this.#revisit(key, Math.max(oldest + settings.slotLapseMs - now(), isBlind ? BLIND_RETRY_MS : 0));
  }

  /** Most events of most pods change nothing in their Workload's status, and do not cost a reconcile. */
  #onPod(next: Pod | undefined, old: Pod | undefined): void {
    const { caches, state, now } = this.#context;
    const { occupancy } = state;
    const pod = (next ?? old) as Pod;
    const key = workloadOf(pod);
    const workload = key === undefined ? undefined : caches.workloads.get(key);
    if (key === undefined || !workload || !holdsQuota(workload)) return;
    const resident = occupancy.resident(keyOf(pod.metadata));
    const hasLeft = !resident || pod.metadata.deletionTimestamp !== undefined;
    if (hasLeft && this.#lingering.has(key)) this.#lingering.set(key, now());
    const wasOnNode = !!old?.spec.nodeName && !old.metadata.deletionTimestamp && !isTerminal(old);
    const wasLast = hasLeft && wasOnNode && !occupancy.isOnNodes(key);
    if (wasLast) occupancy.renew(key, now());
    const isDue =
      (wasLast && occupancy.unusedSince(key) !== undefined) ||
      this.#lingering.has(key) ||
      (!old && workload.status?.reclaimablePods !== undefined) ||
      hasLostRoom(workload) ||
      occupancy.slots.homelessOf(occupancy.setsOf(key)).some(({ set }) => set.steered);
    if (isDue) this.#revisit(key, 0);
  }
}
