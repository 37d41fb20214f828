/**
 * The core decides who runs. It is Kueue's queue manager, cache and scheduler in one, and it checks the nodes as well as
 * the quota. It does no I/O and reads no clock. One Workload goes through it like this:
 *
 * 1. `apply`: the watch (watch/feed.ts) reports the Workload. `State.setWorkload` (state/state.ts) stores it, and puts it
 *    in its ClusterQueue (state/enqueue.ts).
 * 2. `decide`, which controllers/scheduling-loop.ts calls after events: on its turn (scheduler/scheduler.ts) it gets
 *    flavors that have both quota and nodes (flavors/assessment.ts). The admission is assumed in memory at once
 *    (scheduler/commits.ts).
 * 3. `takeDirty` names it to the same loop. Its reconciler (controllers/workloads/reconciler.ts) turns `factsOf` into a
 *    status (lifecycle/status.ts), and writes that.
 * 4. `steer` gives each of its pods the node that was reserved for it.
 *
 * If it does not fit at step 2, it is parked, like Kueue's inadmissible Workloads, until queues/waker.ts sees an event
 * that could help. If it fits by preemption (preemption/victims.ts), it is nominated: the victims are evicted, and it is
 * parked with first call on what they release. Either way, it then has another turn.
 */
import type { PodSetRequest } from '../fit/model/shape.ts';
import { resultOf } from '../fit/model/task.ts';
import type { Catalog, Policy } from './catalog/catalog.ts';
import { applyEvent, type CoreEvent } from './core/events.ts';
import { factsOf, type WorkloadFacts, type WorkloadPods } from './core/facts.ts';
import { type PodFacts, type PodSteering, podFactsOf, steerPod } from './core/pods.ts';
import { promisedNodes } from './core/promised-nodes.ts';
import { restore, type Snapshot, snapshotOf } from './core/snapshot.ts';
import type { WorkloadInfo } from './queues/workload-info.ts';
import type { Decision } from './scheduler/decision.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import { Dirty } from './state/dirty.ts';
import { reservedGangOf } from './state/quota-reservation.ts';
import { configure } from './state/refresh.ts';
import { STATE, State } from './state/state.ts';

export class Core {
  readonly policy: Policy;
  readonly [STATE]: State;
  readonly #scheduler: Scheduler;
  /** Whether nothing has happened since `decide` last came to its end. */
  #isAtRest = false;

  constructor(policy: Policy) {
    this.policy = policy;
    this[STATE] = new State(policy);
    this.#scheduler = new Scheduler(this[STATE]);
  }

  /** A core that goes on from a snapshot, and shares nothing with the one that it was taken of but its objects. */
  static from(snapshot: Snapshot): Core {
    return resultOf(Core.restoring(snapshot));
  }

  /** As `from`, but it yields after each object, to offer a pause. */
  static *restoring(snapshot: Snapshot): Generator<undefined, Core> {
    const core = new Core(snapshot.policy);
    yield* restore(core[STATE], snapshot);
    yield* core.#scheduler.restore(snapshot.scheduler);
    return core;
  }

  /** Takes over the holds that a leader has published. Call it after all objects are in, and before the first decision. */
  adoptHolds(now: number): void {
    this.#isAtRest = false;
    this.#scheduler.adoptHolds(now);
  }

  /** The objects that it has been given, and what only its memory knows, as plain data. */
  snapshot(): Snapshot {
    this.configure();
    return snapshotOf(this[STATE], this.#scheduler.save(this.#isAtRest));
  }

  /** Takes in an event. At the start, give it the Workloads last: their room is rebuilt from flavors, nodes and pods. */
  apply(event: CoreEvent, now: number): void {
    this.#isAtRest = false;
    applyEvent(this[STATE], event, now);
  }

  /**
   * Decides until nothing is left to decide. It also yields undefined, to offer a pause. The caller may stop at any
   * yield and call again later, but must not call anything that changes the core before it has stopped.
   */
  *decide(now: number): Generator<Decision | undefined> {
    this.#isAtRest = false;
    yield* this.#scheduler.decide(now);
    this.#isAtRest = true;
  }

  /** Takes up edits of queues and other configuration now, and not only at the next decision. */
  configure(): void {
    configure(this[STATE]);
  }

  /** When `decide` has to be called even if no event comes. */
  get dueAt(): number {
    return this.#scheduler.dueAt;
  }

  /** All the work that its decisions have taken, in the units of fit/model/budget.ts. */
  get work(): number {
    return this.#scheduler.work;
  }

  /** Rises whenever something has happened that could change a decision. */
  get version(): number {
    return this[STATE].waker.version;
  }

  /** The keys that have to be reconciled since the last call. */
  takeDirty(): Dirty {
    const { dirty } = this[STATE];
    this[STATE].dirty = new Dirty();
    return dirty;
  }

  /** What a Workload's status is computed from. */
  factsOf(workload: string): WorkloadFacts & { readonly pods: WorkloadPods } {
    return factsOf(this[STATE], workload);
  }

  /** Takes a slot for a gated pod, and says where the pod is to go. It may be asked again. */
  steer(pod: string, now: number): PodSteering {
    this.#isAtRest = false;
    return steerPod(this[STATE], pod, now);
  }

  podFactsOf(pod: string): PodFacts {
    return podFactsOf(this[STATE], pod);
  }

  /** The pods of a Workload with quota for which the nodes' verdict was only advice, and no new node will come. */
  advisedPodsOf(workload: string): PodSetRequest[] {
    const info = this[STATE].workloads.get(workload);
    const gang = info?.reservation ? reservedGangOf(this[STATE], info.workload, info.reservation.admission) : [];
    return gang.filter(({ mode, elasticity }) => mode === 'advise' && elasticity.kind === 'fixed');
  }

  /** The nodes with room that is kept for pods which are not there yet, each with an id of its oldest such promise. */
  promisedNodes(): Map<string, number> {
    return promisedNodes(this[STATE]);
  }

  /** The queues, flavors and other configuration that it has been given. */
  get catalog(): Catalog {
    return this[STATE].catalog;
  }

  /** Whether an admission or an eviction has been decided that its Workload does not show yet. */
  get hasUnwrittenDecisions(): boolean {
    const isUnwritten = ({ reservation, eviction, fitRecheck }: WorkloadInfo): boolean =>
      Boolean(reservation?.assumed || reservation?.isRevised || eviction || (fitRecheck && !fitRecheck.awaitsNodes));
    return this[STATE].workloads.values().some(isUnwritten);
  }
}

// Types and pure helpers for the rest of Berth, of which only reports/ may import the files themselves.
export { WORK_PER_MS } from '../fit/model/budget.ts';
export { inactivitiesOf, MULTIKUEUE_CONTROLLER, stopPolicyOf } from './catalog/activity.ts';
export { type Catalog, CatalogStore, type FitMode, type Policy } from './catalog/catalog.ts';
export { checkNamesOf, checksFor, flavorNamesOf, provisioningOf } from './catalog/checks.ts';
export { type Elasticity, elasticityOf } from './catalog/elasticity.ts';
export { fitPolicy, needsRoom } from './catalog/flavor-policy.ts';
export type { CoreEvent, CoreObjects, ObjectEvent } from './core/events.ts';
export type { QueueRef, WorkloadFacts, WorkloadPods } from './core/facts.ts';
export type { PodSteering } from './core/pods.ts';
export { PENDING } from './core/promised-nodes.ts';
export type { Snapshot } from './core/snapshot.ts';
export { GROUP_ANNOTATIONS } from './headroom/group-names.ts';
export { TERMINATION_SLACK_MS } from './preemption/trial.ts';
export { Timers } from './queues/timers.ts';
export { differsInSubstance, HOPELESS, type NodesFit, type Wait } from './queues/wait.ts';
export { checkStatesOf, type Eviction, type FitRecheck, ROOM_LOST, SCALE_UP_FAILED } from './queues/workload-info.ts';
export { flawOf } from './requests/flaws.ts';
export { podSetResources } from './requests/pod-set-requests.ts';
export { timeLimitMs } from './requests/time-limit.ts';
export type { Decision } from './scheduler/decision.ts';
export type { Dirty } from './state/dirty.ts';
export { isLeftOver } from './state/leftovers.ts';
export { chargedCounts } from './state/quota-reservation.ts';
