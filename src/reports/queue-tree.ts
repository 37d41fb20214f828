/** What `berth queues` shows. `-o json` prints this, so fields may be added but never changed. */

import { findCondition } from '../api/conditions.ts';
import { amountOrZero, formatAmount } from '../api/quantity.ts';
import type { Access } from './access.ts';
import type { Outlook, StartEstimate } from './explanation.ts';
import type { JobRef } from './job-ref.ts';
import type { HoldView } from './view/holds.ts';
import type { QueueName, View } from './view/index.ts';
import { NOT_ADMITTED, PENDING_IN_STATUS, RESERVING, sumOf } from './view/phases.ts';
import type { ClusterQueueView, CohortSubtreeView, LocalQueueView, QueuesView } from './view/queues.ts';

export interface QueueNode {
  readonly kind: 'Cohort' | 'ClusterQueue' | 'LocalQueue';
  readonly name: string;
  /** Of a LocalQueue, which stands in the tree only where its ClusterQueue cannot. */
  readonly namespace?: string;
  readonly clusterQueue?: string | undefined;
  /** Why it admits nothing. */
  readonly inactive?: string | undefined;
  readonly admitted: number;
  /** Those without quota, and those that have it and wait for their checks. */
  readonly pending: number;
  readonly usage: readonly Use[];
  /** In order, and only those that the user may see and asked for. */
  readonly waiting: readonly Waiter[];
  /** Those of the jobs in `waiting`. */
  readonly holds: readonly HoldView[];
  readonly children: readonly QueueNode[];
}

/** Amounts are Kubernetes quantities. A cohort's take in all that is under it. */
export interface Use {
  readonly flavor: string;
  readonly resource: string;
  readonly used: string;
  readonly quota?: string;
  readonly borrowed?: string;
  /** What could be taken now, by borrowing if need be. */
  readonly free?: string;
  /** `used` over `quota`. Absent where there is no quota. */
  readonly ratio?: number | undefined;
}

export interface Waiter {
  readonly job: JobRef;
  readonly workload: string;
  readonly priority: number;
  readonly since: string | undefined;
  readonly outlook: Outlook;
  readonly summary: string;
  /** Its position, as `berth explain` gives it. Absent for one that is not queued, or can never start. */
  readonly place?: number | undefined;
  /** Only the first jobs of a queue have one. */
  readonly estimate?: StartEstimate | undefined;
}

export class QueueTree {
  readonly #view: View;
  readonly #queues: QueuesView;
  readonly #access: Access;
  readonly #namespace: string | undefined;
  /** By the name of the cohort right above them. */
  readonly #children: Map<string | undefined, (ClusterQueueView | CohortSubtreeView)[]>;

  /** With a namespace, only the queues that it can submit to are shown. */
  constructor(view: View, access: Access, namespace: string | undefined) {
    this.#view = view;
    this.#queues = view.queues();
    this.#access = access;
    this.#namespace = namespace;
    const { clusterQueues, cohorts } = this.#queues;
    const seen = access.queues ? [...clusterQueues.filter(({ object }) => object), ...cohorts] : [];
    this.#children = Map.groupBy(seen, (child) => child.cohorts.at(-1));
  }

  get roots(): QueueNode[] {
    const strays = this.#queues.localQueues.filter(
      ({ key, clusterQueue }) => this.#isWanted(key) && !(this.#access.queues && clusterQueue?.object),
    );
    return [...this.#below(undefined), ...sorted(strays.map((localQueue) => this.#localQueue(localQueue)))];
  }

  #isWanted(localQueue: string): boolean {
    return this.#namespace === undefined || localQueue.startsWith(`${this.#namespace}/`);
  }

  #below(cohort: string | undefined): QueueNode[] {
    const children = this.#children.get(cohort) ?? [];
    return sorted(
      children.flatMap((child) => ('counts' in child ? this.#clusterQueue(child) : this.#cohort(child)) ?? []),
    );
  }

  /** The totals count the branches that are not shown too. */
  #cohort(cohort: CohortSubtreeView): QueueNode | undefined {
    const { name, clusterQueues } = cohort;
    const children = this.#below(name);
    if (this.#namespace !== undefined && children.length === 0) return undefined;
    const counts = clusterQueues.map((queue) => this.#countsOf(queue));
    return {
      kind: 'Cohort',
      name,
      admitted: counts.reduce((sum, { admitted }) => sum + admitted, 0),
      pending: counts.reduce((sum, { pending }) => sum + pending, 0),
      usage: this.#usageOf('Cohort', cohort),
      waiting: [],
      holds: [],
      children,
    };
  }

  #clusterQueue(queue: ClusterQueueView): QueueNode | undefined {
    const { name, localQueues, inactivity } = queue;
    if (this.#namespace !== undefined && !localQueues.some((key) => this.#isWanted(key))) return undefined;
    return {
      kind: 'ClusterQueue',
      name,
      inactive: inactivity?.message,
      ...this.#countsOf(queue),
      usage: this.#usageOf('ClusterQueue', queue),
      ...this.#waiters({ kind: 'ClusterQueue', name }),
      children: [],
    };
  }

  /** For a user who cannot see all Workloads, the queue's status has the counts. */
  #countsOf({ object, counts }: ClusterQueueView): Pick<QueueNode, 'admitted' | 'pending'> {
    const status = this.#access.workloads ? undefined : object?.status;
    const admitted = status?.admittedWorkloads ?? counts.Admitted;
    const reserving = status?.reservingWorkloads ?? sumOf(counts, RESERVING);
    return { admitted, pending: reserving - admitted + (status?.pendingWorkloads ?? sumOf(counts, PENDING_IN_STATUS)) };
  }

  #usageOf(kind: 'ClusterQueue' | 'Cohort', { name, cohorts, resources }: ClusterQueueView | CohortSubtreeView): Use[] {
    return resources.map(({ flavor, resource, nominal, reserved }) => {
      const show = (amount: number): string => formatAmount(resource, Math.max(0, amount));
      return {
        flavor,
        resource,
        used: show(reserved),
        quota: show(nominal),
        borrowed: show(cohorts.length > 0 ? reserved - nominal : 0),
        free: show(this.#view.available({ kind, name }, flavor, resource)),
        ratio: nominal > 0 ? reserved / nominal : undefined,
      };
    });
  }

  #localQueue({ key, object, obstacle, counts, resources }: LocalQueueView): QueueNode {
    const [namespace = '', name = ''] = key.split('/');
    const active = findCondition(object?.status?.conditions, 'Active');
    const inStatus = (object?.status?.flavorsReservation ?? []).flatMap(({ name: flavor, resources }) =>
      resources.map(({ name, total = 0 }) => ({ flavor, resource: name, reserved: amountOrZero(name, total) })),
    );
    const held = resources.filter(({ isListed, reserved }) => !isListed || reserved > 0);
    const uses = new Map([...inStatus, ...held].map((use) => [`${use.flavor}/${use.resource}`, use]));
    return {
      kind: 'LocalQueue',
      name,
      namespace,
      clusterQueue: object?.spec?.clusterQueue,
      inactive: this.#access.queues || !object ? obstacle : active?.status === 'False' ? active.message : undefined,
      admitted: counts.Admitted,
      pending: sumOf(counts, NOT_ADMITTED),
      usage: [...uses.values()].map(({ flavor, resource, reserved }) => ({
        flavor,
        resource,
        used: formatAmount(resource, reserved),
      })),
      ...this.#waiters({ kind: 'LocalQueue', name: key }),
      children: [],
    };
  }

  #waiters(queue: QueueName): Pick<QueueNode, 'waiting' | 'holds'> {
    const pending = this.#view.pending(queue).filter(({ job }) => (this.#namespace ?? job.namespace) === job.namespace);
    return {
      waiting: pending.map(
        ({ job, name: workload, priority, createdAt: since, outlook, summary, place, estimate }) => ({
          ...{ job, workload, priority, since, outlook, summary },
          place: place?.position,
          estimate,
        }),
      ),
      holds: pending.flatMap(({ hold }) => hold ?? []),
    };
  }
}

function sorted(nodes: readonly QueueNode[]): QueueNode[] {
  const key = ({ kind, namespace = '', name }: QueueNode): string =>
    `${kind === 'Cohort' ? 0 : 1} ${namespace} ${name}`;
  return nodes.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));
}
