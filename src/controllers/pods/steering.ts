import type { NodesFit, PodSteering } from '../../admission/index.ts';
import { chargedCounts } from '../../admission/index.ts';
import { findCondition } from '../../api/conditions.ts';
import { PODS, type Pod, type StatusCondition } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import { POD_SET, TOPOLOGY_GATE } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../api/meta.ts';
import { holdsQuota, is, podSetsOf } from '../../api/workload-state.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { describeVerdict } from '../../fit/model/describe.ts';
import { isIrreplaceable, isPinned } from '../../fit/slots/pins.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import { roomLost } from '../../lifecycle/steps/room.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { failStranded, isGated, ungate } from './gates.ts';
import { Headcount } from './headcount.ts';
import { StuckPods } from './stuck-pods.ts';

/** How soon pods ask again whose search for room ran out of work. */
const RETRY_MS = 100;

/** Lets gated pods go within their quota, points them at their slots, and requeues a gang whose start lost a race for a node. */
export class SteeringReconciler {
  readonly #context: Context;
  readonly #queue: WorkQueue;
  readonly #retryOnRecovery: (key: string) => void;
  readonly #stuck = new StuckPods((key) => this.#queue.add(key, WritePriority.decision));
  /** By Workload. */
  readonly #retries: WorkQueue;
  readonly #headcount = new Headcount((key) => this.#queue.add(key, WritePriority.decision));
  readonly #workloadQueue: WorkQueue;

  constructor(context: Context, workloadQueue: WorkQueue) {
    this.#context = context;
    this.#workloadQueue = workloadQueue;
    this.#queue = context.workers.queue('steering', (key) => this.#reconcile(key));
    this.#retries = context.workers.queue('steering-retries', (workload) => this.#stuck.wakeSome(workload));
    this.#retryOnRecovery = context.caches.staleness.retryOnChange((keys) =>
      this.#queue.addAll(keys, WritePriority.decision),
    );
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    // Every pod that runs has to be counted before the first gated one asks.
    await follow(caches.pods, log, (key, pod, old) => this.#headcount.follow(key, pod, old));
    caches.workloads.onChange((next, old) => {
      if (next && old && isReassigned(next, old)) this.#announceReassignment(next);
      else if (sameJson(termsOf(next), termsOf(old))) return;
      this.#revisitPods(keyOf(((next ?? old) as Workload).metadata));
    });
    await follow(caches.pods, log, (key, pod, old) => {
      const isSettled = pod?.spec.nodeName || pod?.metadata.deletionTimestamp;
      if (isSettled || pod?.metadata.uid !== old?.metadata.uid) this.#stuck.delete(key);
      if (pod && (isGated(pod) || (workloadOf(pod) && unschedulable(pod))))
        this.#queue.add(key, WritePriority.decision);
    });
  }

  roomChanged(): void {
    this.#stuck.wakeSomeOfEach();
  }

  #revisitPods(workload: string): void {
    const unbound = this.#context.core
      .factsOf(workload)
      .pods.all()
      .filter(({ spec }) => !spec.nodeName);
    this.#queue.addAll(
      [...unbound].values().map(({ metadata }) => keyOf(metadata)),
      WritePriority.decision,
    );
  }

  #announceReassignment(workload: Workload): void {
    const message = 'A failed node was replaced in the topology assignment';
    this.#context.recorder.record(WORKLOADS, workload, 'Normal', 'NodeReplaced', message);
  }

  async #reconcile(key: string): Promise<void> {
    const { caches, core, settings } = this.#context;
    const pod = caches.pods.get(key);
    if (!pod || pod.metadata.deletionTimestamp) return;
    // Neither a pin nor a lost race can be taken back, so neither may rest on stale nodes or pods.
    if (caches.staleness.pausesAdmissions) return this.#retryOnRecovery(key);
    if (isGated(pod)) return this.#steer(key, pod);
    const { isStranded, isStarting } = core.podFactsOf(key);
    if (isStranded) return failStranded(this.#context, pod);
    const refusal = unschedulable(pod);
    if (!refusal || !(isPinned(pod) || isStarting)) return;
    // A nominated pod is waiting for placeholders to leave its node, which may take their whole grace period.
    const patienceMs = Math.max(settings.raceTimeoutMs, pod.status?.nominatedNodeName ? settings.slotLapseMs : 0);
    if (this.#isOverdue(pod, patienceMs))
      this.#requeue(pod, { kind: 'NotNow', message: refusal.message ?? 'Unschedulable' });
  }

  async #steer(key: string, pod: Pod): Promise<void> {
    const { core, settings, schedule, now } = this.#context;
    if (!this.#hasQuota(key, pod)) return;
    const steering = core.steer(key, now());
    schedule();
    if (steering.kind !== 'wait') return this.#ungate(key, pod, steering);
    this.#workloadQueue.add(workloadOf(pod) ?? '', WritePriority.start);
    const { verdict } = steering;
    const isFirst = core.podFactsOf(key).isStarting;
    if (!verdict) this.#retries.addAfter(workloadOf(pod) ?? '', WritePriority.decision, RETRY_MS);
    else if (isFirst && (this.#isOverdue(pod, settings.raceTimeoutMs) || verdict.kind === 'Never')) {
      this.#requeue(pod, { kind: verdict.kind, message: describeVerdict(verdict) });
    }
    // No pod stays gated for want of room, even if nothing stops its Workload.
    if (this.#isOverdue(pod, (isFirst ? 2 : 1) * settings.raceTimeoutMs))
      await this.#ungate(key, pod, { kind: 'free', domain: steering.domain });
  }

  /** If not, the pod is looked at again when its Workload changes or a sibling goes. */
  #hasQuota(key: string, pod: Pod): boolean {
    const { caches, recorder, settings } = this.#context;
    const workload = caches.workloads.get(workloadOf(pod) ?? '');
    // The pod of a job that has just been deleted or has ended is about to be deleted too. Any other is nobody's.
    if (!workload || is(workload, 'Finished'))
      return !workloadOf(pod) || !controllerOf(pod.metadata) || this.#isOverdue(pod, settings.raceTimeoutMs);
    const admission = holdsQuota(workload) && is(workload, 'Admitted') && workload.status?.admission;
    if (!admission) return false;
    const podSet = pod.metadata.labels?.[POD_SET] ?? '';
    const count = chargedCounts(workload, admission).get(podSet) ?? 0;
    // An earlier version, or Kueue, may have started the job with a pod set that it took to be empty.
    const isUncounted = podSetsOf(workload).find(({ name }) => name === podSet)?.count === 0;
    if (isUncounted || this.#headcount.admit(key, pod, count)) return true;
    const message = `The pod stays gated: Workload ${workload.metadata.name} has quota for ${count} pods in pod set ${podSet}`;
    recorder.record(PODS, pod, 'Normal', 'NoQuota', message);
    return false;
  }

  async #ungate(key: string, pod: Pod, steering: Exclude<PodSteering, { kind: 'wait' }>): Promise<void> {
    const { caches, metrics, now } = this.#context;
    const { domain } = steering;
    await ungate(this.#context, pod, steering, domain);
    if (domain) metrics.gateRemoved(TOPOLOGY_GATE, pod, caches.workloads.get(workloadOf(pod) ?? ''), now());
    this.#stuck.freed(key);
  }

  /** Whether the pod has been without room for this long. If not, it is looked at again by then. */
  #isOverdue(pod: Pod, patienceMs: number): boolean {
    const key = keyOf(pod.metadata);
    const now = this.#context.now();
    const left = this.#stuck.since(key, workloadOf(pod) ?? '', now) + patienceMs - now;
    if (left > 0) this.#queue.addAfter(key, WritePriority.decision, left);
    return left <= 0;
  }

  /** A pin cannot be undone, and deleting the pod would spend the Job's backoffLimit. Suspending the job does not. */
  #requeue(pod: Pod, nodesFit: NodesFit): void {
    const { core, apply } = this.#context;
    const workload = workloadOf(pod) ?? '';
    const { reservation, isLeaving, pods } = core.factsOf(workload);
    if (!reservation || isLeaving) return;
    const wouldLosePods = isIrreplaceable(pod) || pods.all().some(isIrreplaceable);
    if (!wouldLosePods) apply({ kind: 'roomLost', workload, eviction: roomLost(pod, nodesFit) });
  }
}

/** What decides whether a Workload's pods may be let go. */
function termsOf(workload: Workload | undefined): unknown {
  if (!workload) return undefined;
  const counts = workload.status?.admission?.podSetAssignments?.map(({ count }) => count);
  return [workload.metadata.uid, holdsQuota(workload), !is(workload, 'Admitted'), !is(workload, 'Finished'), counts];
}

function isReassigned(next: Workload, old: Workload): boolean {
  const [after, before] = [next, old].map(({ status }) => status?.admission?.podSetAssignments);
  const isPlaced = after?.some(({ topologyAssignment }) => topologyAssignment) && is(old, 'Admitted');
  return !!isPlaced && !sameJson(after, before) && sameJson(termsOf(next), termsOf(old));
}

function unschedulable({ spec, status }: Pod): StatusCondition | undefined {
  const condition = findCondition(status?.conditions, 'PodScheduled');
  return !spec.nodeName && condition?.reason === 'Unschedulable' ? condition : undefined;
}
