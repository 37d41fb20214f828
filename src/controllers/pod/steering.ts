import { type NodesFit, ROOM_LOST } from '../../admission/entry.ts';
import { findCondition } from '../../api/conditions.ts';
import type { Pod, StatusCondition } from '../../api/core.ts';
import { TOPOLOGY_GATE } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { holdsQuota, is } from '../../api/workload-state.ts';
import { describeVerdict } from '../../fit/describe.ts';
import { workloadOf } from '../../fit/occupant.ts';
import { domainSelector, isPinned, isStarting, isStranded, type Steering, steer } from '../../fit/steering.ts';
import { sameJson } from '../../kube/json.ts';
import { type WorkQueue, Worth } from '../../kube/work-queue.ts';
import { follow } from '../caches.ts';
import type { Context } from '../context.ts';
import { failStranded, isGated, ungate } from './gates.ts';

/** Points gated pods at their slots, and requeues a gang whose start lost a race for a node. */
export class SteeringReconciler {
  readonly #context: Context;
  readonly #queue: WorkQueue;
  /** Pods without room, and since when. */
  readonly #stuck = new Map<string, number>();
  readonly #workloadQueue: WorkQueue;

  constructor(context: Context, workloadQueue: WorkQueue) {
    this.#context = context;
    this.#workloadQueue = workloadQueue;
    this.#queue = context.workers.queue('steering', (key) => this.#reconcile(key));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    caches.workloads.onChange((next, old) => {
      const isKept = next && next.metadata.uid === old?.metadata.uid && holdsQuota(next);
      if (old && holdsQuota(old) && !isKept) this.#released(keyOf(old.metadata));
      else if (next && old && isReassigned(next, old)) this.#reassigned(next);
    });
    await follow(caches.pods, log, (key, pod, old) => {
      const isSettled = pod?.spec.nodeName || pod?.metadata.deletionTimestamp;
      if (isSettled || pod?.metadata.uid !== old?.metadata.uid) this.#stuck.delete(key);
      if (pod && (isGated(pod) || (workloadOf(pod) && unschedulable(pod)))) this.#queue.add(key, Worth.decision);
    });
  }

  roomChanged(): void {
    for (const key of this.#stuck.keys()) this.#queue.add(key, Worth.decision);
  }

  /** Homeless slots free no room when they go, so nothing else tells the pods that waited for them. */
  #released(workload: string): void {
    for (const key of this.#stuck.keys()) {
      if (this.#context.state.occupancy.resident(key)?.workload === workload) this.#queue.add(key, Worth.decision);
    }
  }

  #reassigned(workload: Workload): void {
    const { state, recorder } = this.#context;
    recorder.record(
      WORKLOADS,
      workload,
      'Normal',
      'NodeReplaced',
      'A failed node was replaced in the topology assignment',
    );
    for (const { pod, occupant } of state.occupancy.residentsOf(keyOf(workload.metadata))) {
      if (!occupant) this.#queue.add(keyOf(pod.metadata), Worth.decision);
    }
  }

  async #reconcile(key: string): Promise<void> {
    const { caches, state, settings } = this.#context;
    const pod = caches.pods.get(key);
    if (!pod || pod.metadata.deletionTimestamp) return;
    if (isGated(pod)) return this.#steer(key, pod);
    if (isStranded(state.occupancy, key)) return failStranded(this.#context, pod);
    const refusal = unschedulable(pod);
    if (!refusal || !(isPinned(pod) || isStarting(state.occupancy, key))) return;
    // A nominated pod is waiting for placeholders to leave its node, which may take their whole grace period.
    const patienceMs = Math.max(settings.raceTimeoutMs, pod.status?.nominatedNodeName ? settings.slotLapseMs : 0);
    if (this.#isOverdue(key, patienceMs))
      this.#requeue(pod, { kind: 'NotNow', message: refusal.message ?? 'Unschedulable' });
  }

  async #steer(key: string, pod: Pod): Promise<void> {
    const { state, settings, schedule, now } = this.#context;
    const steering = steer(state.occupancy, key, now());
    schedule();
    if (steering.kind !== 'wait') {
      // A slot that had lapsed may have been promised anew, and then needs its timer.
      if (steering.kind === 'pin') this.#workloadQueue.add(workloadOf(pod) ?? '', Worth.start);
      return this.#ungate(key, pod, steering);
    }
    const { verdict } = steering;
    const isFirst = isStarting(state.occupancy, key);
    if (isFirst && (this.#isOverdue(key, settings.raceTimeoutMs) || verdict.kind === 'Never')) {
      this.#requeue(pod, { kind: verdict.kind, message: describeVerdict(verdict) });
    }
    // No pod stays gated for good, even if nothing stops its Workload.
    if (this.#isOverdue(key, (isFirst ? 2 : 1) * settings.raceTimeoutMs))
      await this.#ungate(key, pod, { kind: 'free' });
  }

  async #ungate(key: string, pod: Pod, steering: Exclude<Steering, { kind: 'wait' }>): Promise<void> {
    const { caches, state, metrics, now } = this.#context;
    const domain = domainSelector(state.occupancy, key);
    await ungate(this.#context, pod, steering, domain);
    if (domain) metrics.gateRemoved(TOPOLOGY_GATE, pod, caches.workloads.get(workloadOf(pod) ?? ''), now());
    this.#stuck.delete(key);
  }

  /** Whether the pod has been without room for this long. If not, it is looked at again by then. */
  #isOverdue(key: string, patienceMs: number): boolean {
    const { now } = this.#context;
    const since = this.#stuck.get(key) ?? now();
    this.#stuck.set(key, since);
    const left = since + patienceMs - now();
    if (left > 0) this.#queue.addAfter(key, Worth.decision, left);
    return left <= 0;
  }

  /** A pin cannot be undone, and deleting the pod would spend the Job's backoffLimit. Suspending the job does not. */
  #requeue(pod: Pod, nodesFit: NodesFit): void {
    this.#context.state.evict(workloadOf(pod) ?? '', {
      reason: 'NodeFailures',
      underlyingCause: ROOM_LOST,
      message: `Requeued because pod ${pod.metadata.name} no longer has the room that was planned for it: ${nodesFit.message}`,
      nodesFit,
    });
  }
}

function isReassigned(next: Workload, old: Workload): boolean {
  const [after, before] = [next, old].map(({ status }) => status?.admission?.podSetAssignments);
  return (
    !!after?.some(({ topologyAssignment }) => topologyAssignment) && !!is(old, 'Admitted') && !sameJson(after, before)
  );
}

function unschedulable({ spec, status }: Pod): StatusCondition | undefined {
  const condition = findCondition(status?.conditions, 'PodScheduled');
  return !spec.nodeName && condition?.reason === 'Unschedulable' ? condition : undefined;
}
