/** What `berth queues` shows. `-o json` prints this, so fields may be added but never changed. */

import type { ClusterQueueInfo, LocalQueueInfo } from '../admission/queues/queue-info.ts';
import type { WorkloadInfo } from '../admission/queues/workload-info.ts';
import {
  addUsage,
  type QuotaCell,
  type QuotaNode,
  splitFlavorResource,
  type Usage,
} from '../admission/quota/quota-tree.ts';
import type { State } from '../admission/state/state.ts';
import { findCondition } from '../api/conditions.ts';
import { formatAmount } from '../api/quantity.ts';
import { type Access, usageIn } from './access.ts';
import type { Outlook } from './explanation.ts';
import { type JobRef, jobOf } from './job-ref.ts';
import { isSettled, summaryOf } from './status/summary.ts';
import { lineOf, Places } from './view/queue-order.ts';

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
  /** Its position, as `berth explain` gives it. Absent for one that is not in line, or can never start. */
  readonly place?: number | undefined;
}

export class QueueTree {
  readonly #state: State;
  readonly #access: Access;
  readonly #namespace: string | undefined;
  readonly #now: number;
  readonly #places: Places;

  /** With a namespace, only the queues that it can submit to are shown. */
  constructor(state: State, access: Access, namespace: string | undefined, now: number) {
    this.#state = state;
    this.#access = access;
    this.#namespace = namespace;
    this.#now = now;
    this.#places = new Places(access);
  }

  get roots(): QueueNode[] {
    const { byName, cohorts, localQueues } = this.#state.queues;
    const queues = new Map(
      [...byName.values()].filter((it) => this.#access.queues && it.object).map((it) => [it.node, it]),
    );
    const tops = [...queues.keys(), ...(this.#access.queues ? cohorts.values() : [])].filter(({ parent }) => !parent);
    const strays = [...localQueues.values()].filter(
      (localQueue) => this.#isWanted(localQueue) && !(localQueue.queue && queues.has(localQueue.queue.node)),
    );
    return [
      ...sorted(tops.flatMap((top) => this.#branch(top, queues).shown ?? [])),
      ...sorted(strays.map((localQueue) => this.#local(localQueue))),
    ];
  }

  #isWanted({ key }: LocalQueueInfo): boolean {
    return this.#namespace === undefined || key.startsWith(`${this.#namespace}/`);
  }

  /** The totals count the branches that are not shown too. */
  #branch(node: QuotaNode, queues: ReadonlyMap<QuotaNode, ClusterQueueInfo>): Branch {
    const queue = queues.get(node);
    const below = node.children.map((child) => this.#branch(child, queues));
    const own = (read: (cell: QuotaCell) => number): Usage =>
      new Map([...node.cells].map(([flavorResource, cell]) => [flavorResource, read(cell)]));
    const used = below.reduce(
      (sum, branch) => addUsage(sum, branch.used),
      own((cell) => (queue ? cell.used : 0)),
    );
    const quota = below.reduce(
      (sum, branch) => addUsage(sum, branch.quota),
      own((cell) => cell.own.nominal),
    );
    const status = this.#access.workloads ? undefined : queue?.object?.status;
    const total = (count: 'admitted' | 'pending'): number => below.reduce((sum, branch) => sum + branch[count], 0);
    const admitted = status?.admittedWorkloads ?? queue?.usage.admittedCount ?? total('admitted');
    const checked = (status?.reservingWorkloads ?? queue?.usage.workloads.size ?? admitted) - admitted;
    const pending = checked + (status?.pendingWorkloads ?? queue?.pendingCount ?? total('pending'));
    const localQueues = [...(queue?.localQueues ?? [])].filter((localQueue) => this.#isWanted(localQueue));
    const children = sorted(below.flatMap(({ shown }) => shown ?? []));
    const isShown = this.#namespace === undefined || localQueues.length + children.length > 0;
    const usage = [...quota].map(([flavorResource, nominal]): Use => {
      const [flavor, resource] = splitFlavorResource(flavorResource);
      const show = (amount: number): string => formatAmount(resource, Math.max(0, amount));
      const amount = used.get(flavorResource) ?? 0;
      const borrowed = show(node.parent ? amount - nominal : 0);
      const figures = {
        used: show(amount),
        quota: show(nominal),
        borrowed,
        free: show(node.cell(flavorResource).available),
      };
      return { flavor, resource, ...figures, ratio: nominal > 0 ? amount / nominal : undefined };
    });
    const shown: QueueNode = {
      kind: queue ? 'ClusterQueue' : 'Cohort',
      name: node.name,
      inactive: queue?.inactivity?.message,
      ...{ admitted, pending, usage, waiting: this.#waiters(localQueues), children },
    };
    return { used, quota, admitted, pending, shown: isShown ? shown : undefined };
  }

  #local(localQueue: LocalQueueInfo): QueueNode {
    const [namespace = '', name = ''] = localQueue.key.split('/');
    const { object, usage, obstacle } = localQueue;
    const active = findCondition(object?.status?.conditions, 'Active');
    const uses = [...new Map([...usageIn(object?.status), ...usage.reserved])].map(([flavorResource, amount]) => {
      const [flavor, resource] = splitFlavorResource(flavorResource);
      return { flavor, resource, used: formatAmount(resource, amount) };
    });
    return {
      ...{ kind: 'LocalQueue', name, namespace, clusterQueue: object?.spec?.clusterQueue },
      inactive: this.#access.queues || !object ? obstacle : active?.status === 'False' ? active.message : undefined,
      ...{
        admitted: usage.admittedCount,
        pending: localQueue.waiting.size + usage.workloads.size - usage.admittedCount,
        usage: uses,
        waiting: this.#waiters([localQueue]),
        children: [],
      },
    };
  }

  /** First those that have quota and still wait, such as for checks or for room that they lost, and last those with no place. */
  #waiters(localQueues: readonly LocalQueueInfo[]): Waiter[] {
    const waiter = (info: WorkloadInfo): Waiter => {
      const { workload, priority } = info;
      const { outlook, summary } = summaryOf(workload, this.#now);
      const { name, creationTimestamp: since } = workload.metadata;
      const place = this.#places.of(info)?.position;
      return { job: jobOf(workload), workload: name, priority, since, outlook, summary, place };
    };
    const holders = localQueues.flatMap(({ usage }) =>
      [...usage.workloads].filter(({ workload }) => !isSettled(workload)),
    );
    const line = lineOf(localQueues).map(waiter);
    return [...holders.map(waiter), ...line.filter(({ place }) => place), ...line.filter(({ place }) => !place)];
  }
}

interface Branch {
  readonly used: Usage;
  readonly quota: Usage;
  readonly admitted: number;
  readonly pending: number;
  readonly shown: QueueNode | undefined;
}

function sorted(nodes: readonly QueueNode[]): QueueNode[] {
  const key = ({ kind, namespace = '', name }: QueueNode): string =>
    `${kind === 'Cohort' ? 0 : 1} ${namespace} ${name}`;
  return nodes.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));
}
