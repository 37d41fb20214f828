/**
 * The read model. Queue status, gauges and the commands format what it gives, and count nothing themselves.
 *
 * It answers in plain data and never changes the core. So it shows an edit of the configuration only once the core has
 * taken that up.
 */

import type { Core } from '../../admission/index.ts';
import type { LocalQueueInfo } from '../../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { flavorResourceOf } from '../../admission/quota/quota-tree.ts';
import { STATE, type State } from '../../admission/state/state.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import { resultOf } from '../../fit/model/task.ts';
import type { Access } from '../access.ts';
import type { Outlook, Place, StartEstimate } from '../explanation.ts';
import { type JobRef, jobOf } from '../job-ref.ts';
import { publishedStart } from '../start-estimate.ts';
import { isSettled, summaryOf } from '../status/summary.ts';
import { type NodeRefusals, nodeRefusalsIn, requestsIn, type Steps } from './backlog.ts';
import { type FlavorRoom, roomOf } from './flavor-room.ts';
import {
  type AutoscalerStatusView,
  autoscalerStatusView,
  type Headroom,
  headroomOf,
  type SourceView,
} from './headroom.ts';
import { type HoldView, holdOf } from './holds.ts';
import { type Phase, phaseOf } from './phases.ts';
import { Places, waitingIn } from './queue-order.ts';
import {
  type ClusterQueueView,
  type CohortView,
  clusterQueueView,
  cohortView,
  type LocalQueueView,
  localQueueView,
  type QueuesView,
  queuesView,
} from './queues.ts';

export interface WorkloadView {
  readonly job: JobRef;
  readonly name: string;
  readonly phase: Phase;
  readonly priority: number;
  readonly createdAt: string | undefined;
  /** By its own status. */
  readonly outlook: Outlook;
  readonly summary: string;
  /** Absent for one that is not queued, or can never start. */
  readonly place: Place | undefined;
  /** These two are what the controller has put on it. */
  readonly estimate: StartEstimate | undefined;
  readonly hold: HoldView | undefined;
}

/** A LocalQueue's name is its key, `namespace/name`. */
export interface QueueName<Kind = 'ClusterQueue' | 'LocalQueue'> {
  readonly kind: Kind;
  readonly name: string;
}

const ALL_NODES: ResourceFlavor = { metadata: { name: '(all nodes)' } };

/**
 * A view costs nothing until it is asked. Take a new one after the core has changed. For a user who may not see the
 * Workloads of other namespaces, places are counted within each LocalQueue.
 */
export function viewOf(core: Core, now: number, access: Pick<Access, 'workloads'> = { workloads: true }): View {
  return new View(core[STATE], now, new Places(access));
}

export type { View };

class View {
  readonly #state: State;
  readonly #now: number;
  readonly #places: Places;

  constructor(state: State, now: number, places: Places) {
    this.#state = state;
    this.#now = now;
    this.#places = places;
  }

  /** All that exist, and those that are only named by a Workload or by another queue. */
  queues(): QueuesView {
    return queuesView(this.#state);
  }

  clusterQueue(name: string): ClusterQueueView | undefined {
    const queue = this.#state.queues.byName.get(name);
    return queue && clusterQueueView(this.#state, queue);
  }

  localQueue(key: string): LocalQueueView | undefined {
    const localQueue = this.#state.queues.localQueues.get(key);
    return localQueue && localQueueView(this.#state, localQueue);
  }

  cohort(name: string): CohortView | undefined {
    const node = this.#state.queues.cohorts.get(name);
    return node && cohortView(node);
  }

  /** From the root down. */
  cohortsAbove(clusterQueue: string): string[] {
    return this.#state.queues.byName.get(clusterQueue)?.quotaNode.parent?.path.map(({ name }) => name) ?? [];
  }

  /** What could be taken now, by borrowing if need be. It is negative after quota was lowered. */
  available({ kind, name }: QueueName<'ClusterQueue' | 'Cohort'>, flavor: string, resource: string): number {
    const { byName, cohorts } = this.#state.queues;
    const node = kind === 'Cohort' ? cohorts.get(name) : byName.get(name)?.quotaNode;
    return node?.cell(flavorResourceOf(flavor, resource)).available ?? 0;
  }

  /**
   * A page of the Workloads that wait. First come those that have quota and still wait, such as for checks or for room
   * that they lost, then those with a place, in order, and last those with none.
   */
  pending({ kind, name }: QueueName, offset = 0, limit = Infinity): WorkloadView[] {
    const { byName, localQueues } = this.#state.queues;
    const queue = kind === 'ClusterQueue' ? byName.get(name) : localQueues.get(name);
    if (!queue) return [];
    const members: LocalQueueInfo[] = 'localQueues' in queue ? [...queue.localQueues] : [queue];
    const holders = members.flatMap(({ usage }) => [...usage.workloads].filter(({ workload }) => !isSettled(workload)));
    const { placed = [], unplaced = [] } = Object.groupBy(waitingIn(queue), (info) =>
      this.#places.has(info) ? 'placed' : 'unplaced',
    );
    return [...holders, ...placed, ...unplaced].slice(offset, offset + limit).map((info) => this.#workload(info));
  }

  /** Absent for one that neither waits for quota nor holds any. */
  workload(key: string): WorkloadView | undefined {
    const info = this.#state.workloads.get(key);
    return info && this.#workload(info);
  }

  /** The room on the nodes of these flavors, or of each. A cluster without flavors is shown as one. */
  flavors(names?: readonly string[]): FlavorRoom[] {
    const { flavors } = this.#state.catalog;
    const headroom = resultOf(this.headroom());
    const holds = [...this.#state.workloads.values()].flatMap(({ workload }) => holdOf(workload) ?? []);
    if (!names && flavors.size === 0) return [roomOf(this.#state, ALL_NODES, headroom, holds)];
    const chosen = (names ?? [...flavors.keys()].sort()).flatMap((name) => flavors.get(name) ?? []);
    return chosen.map((flavor) => roomOf(this.#state, flavor, headroom, holds));
  }

  /** What the node groups and NodePools can still add. */
  headroom(): Steps<Headroom> {
    return headroomOf(this.#state, this.#now);
  }

  autoscalerStatus(): AutoscalerStatusView | undefined {
    return autoscalerStatusView(this.#state, this.#now);
  }

  /** The node group or NodePool that sentences name by this title. */
  source(title: string): Pick<SourceView, 'autoscaler' | 'name'> | undefined {
    const source = this.#state.scaleUps.sources.all.find((each) => each.title === title);
    return source && { autoscaler: source.autoscaler, name: source.name };
  }

  /** The quota that a ClusterQueue's `Active` and `Inadmissible` Workloads ask for. */
  requests(clusterQueue: string): Steps<Amounts> {
    return requestsIn(this.#state, clusterQueue);
  }

  /** How many of a ClusterQueue's Workloads the nodes have refused, and for what. */
  nodeRefusals(clusterQueue: string): Steps<NodeRefusals[]> {
    return nodeRefusalsIn(this.#state, clusterQueue);
  }

  #workload(info: WorkloadInfo): WorkloadView {
    const { workload, priority } = info;
    const { name, creationTimestamp: createdAt } = workload.metadata;
    const { outlook, summary } = summaryOf(workload, this.#now);
    const phase = phaseOf(this.#state, info);
    // A ClusterQueue that seems to be missing may be one that the user cannot see.
    const { obstacle, isStopped, queue } = info.localQueue;
    const isHeldUp = isStopped || (obstacle !== undefined && queue?.object !== undefined);
    return {
      ...{ job: jobOf(workload), name, phase, priority, createdAt, outlook, summary },
      place: this.#places.of(info),
      estimate: isHeldUp ? undefined : publishedStart(workload, this.#now),
      hold: holdOf(workload),
    };
  }
}
