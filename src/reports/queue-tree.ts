/** What `berth queues` shows. `-o json` prints this, so fields may be added but never changed. */

import type { Local, Queue } from '../admission/queues/queue-info.ts';
import type { Entry } from '../admission/queues/workload-info.ts';
import { addUsage, type Cell, type QuotaNode, splitPair, type Usage } from '../admission/quota/quota-tree.ts';
import type { State } from '../admission/state/state.ts';
import { findCondition } from '../api/conditions.ts';
import { formatAmount } from '../api/quantity.ts';
import { type Sight, usageIn } from './access.ts';
import type { Outlook } from './explanation.ts';
import { type JobRef, jobOf } from './job-ref.ts';
import { lineOf, Places } from './places.ts';
import { isSettled, standingOf } from './summary.ts';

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
  readonly #sight: Sight;
  readonly #namespace: string | undefined;
  readonly #now: number;
  readonly #places: Places;

  /** With a namespace, only the queues that it can submit to are shown. */
  constructor(state: State, sight: Sight, namespace: string | undefined, now: number) {
    this.#state = state;
    this.#sight = sight;
    this.#namespace = namespace;
    this.#now = now;
    this.#places = new Places(sight);
  }

  get roots(): QueueNode[] {
    const { byName, cohorts, locals } = this.#state.queues;
    const queues = new Map(
      [...byName.values()].filter((it) => this.#sight.queues && it.object).map((it) => [it.node, it]),
    );
    const tops = [...queues.keys(), ...(this.#sight.queues ? cohorts.values() : [])].filter(({ parent }) => !parent);
    const strays = [...locals.values()].filter(
      (local) => this.#isWanted(local) && !(local.queue && queues.has(local.queue.node)),
    );
    return [
      ...sorted(tops.flatMap((top) => this.#branch(top, queues).shown ?? [])),
      ...sorted(strays.map((local) => this.#local(local))),
    ];
  }

  #isWanted({ key }: Local): boolean {
    return this.#namespace === undefined || key.startsWith(`${this.#namespace}/`);
  }

  /** The totals count the branches that are not shown too. */
  #branch(node: QuotaNode, queues: ReadonlyMap<QuotaNode, Queue>): Branch {
    const queue = queues.get(node);
    const below = node.children.map((child) => this.#branch(child, queues));
    const own = (read: (cell: Cell) => number): Usage =>
      new Map([...node.cells].map(([pair, cell]) => [pair, read(cell)]));
    const used = below.reduce(
      (sum, branch) => addUsage(sum, branch.used),
      own((cell) => (queue ? cell.used : 0)),
    );
    const quota = below.reduce(
      (sum, branch) => addUsage(sum, branch.quota),
      own((cell) => cell.own.nominal),
    );
    const status = this.#sight.workloads ? undefined : queue?.object?.status;
    const total = (count: 'admitted' | 'pending'): number => below.reduce((sum, branch) => sum + branch[count], 0);
    const admitted = status?.admittedWorkloads ?? queue?.holdings.admittedCount ?? total('admitted');
    const checked = (status?.reservingWorkloads ?? queue?.holdings.entries.size ?? admitted) - admitted;
    const pending = checked + (status?.pendingWorkloads ?? queue?.pendingCount ?? total('pending'));
    const locals = [...(queue?.locals ?? [])].filter((local) => this.#isWanted(local));
    const children = sorted(below.flatMap(({ shown }) => shown ?? []));
    const isShown = this.#namespace === undefined || locals.length + children.length > 0;
    const usage = [...quota].map(([pair, nominal]): Use => {
      const [flavor, resource] = splitPair(pair);
      const show = (amount: number): string => formatAmount(resource, Math.max(0, amount));
      const amount = used.get(pair) ?? 0;
      const borrowed = show(node.parent ? amount - nominal : 0);
      const figures = { used: show(amount), quota: show(nominal), borrowed, free: show(node.cell(pair).available) };
      return { flavor, resource, ...figures, ratio: nominal > 0 ? amount / nominal : undefined };
    });
    const shown: QueueNode = {
      kind: queue ? 'ClusterQueue' : 'Cohort',
      name: node.name,
      inactive: queue?.inactivity?.message,
      ...{ admitted, pending, usage, waiting: this.#waiters(locals), children },
    };
    return { used, quota, admitted, pending, shown: isShown ? shown : undefined };
  }

  #local(local: Local): QueueNode {
    const [namespace = '', name = ''] = local.key.split('/');
    const { object, holdings, obstacle } = local;
    const active = findCondition(object?.status?.conditions, 'Active');
    const usage = [...new Map([...usageIn(object?.status), ...holdings.reserved])].map(([pair, amount]) => {
      const [flavor, resource] = splitPair(pair);
      return { flavor, resource, used: formatAmount(resource, amount) };
    });
    return {
      ...{ kind: 'LocalQueue', name, namespace, clusterQueue: object?.spec?.clusterQueue },
      inactive: this.#sight.queues || !object ? obstacle : active?.status === 'False' ? active.message : undefined,
      ...{
        admitted: holdings.admittedCount,
        pending: local.waiting.size + holdings.entries.size - holdings.admittedCount,
        usage,
        waiting: this.#waiters([local]),
        children: [],
      },
    };
  }

  /** First those that have quota and still wait, such as for checks or for room that they lost, and last those with no place. */
  #waiters(locals: readonly Local[]): Waiter[] {
    const waiter = (entry: Entry): Waiter => {
      const { workload, priority } = entry;
      const { outlook, summary } = standingOf(workload, this.#now);
      const { name, creationTimestamp: since } = workload.metadata;
      const place = this.#places.of(entry)?.position;
      return { job: jobOf(workload), workload: name, priority, since, outlook, summary, place };
    };
    const holders = locals.flatMap(({ holdings }) =>
      [...holdings.entries].filter(({ workload }) => !isSettled(workload)),
    );
    const line = lineOf(locals).map(waiter);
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
