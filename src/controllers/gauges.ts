/** Gauges are computed from the state when they are scraped, so they cost nothing in between and never go stale. */
import { Gauge, type Registry } from 'prom-client';
import { weightedShare } from '../admission/fair-share.ts';
import type { Local, Queue } from '../admission/queue.ts';
import { type Cell, type QuotaNode, splitPair } from '../admission/quota-tree.ts';
import type { State } from '../admission/state.ts';
import type { Configuration } from '../api/configuration.ts';
import type { LocalQueue } from '../api/kueue/index.ts';
import { matchesSelector } from '../api/selectors.ts';

/** Label values, in the order of their names, and a value. */
type Sample = [labels: string[], value: number];

interface Measure<T> {
  readonly help: string;
  readonly labels?: string[];
  read(subject: T): Sample[];
}

const HOLDINGS: Record<string, Measure<Queue | Local>> = {
  reserving_active_workloads: {
    help: 'Workloads that hold quota.',
    read: ({ holdings }) => [[[], holdings.entries.size]],
  },
  admitted_active_workloads: { help: 'Admitted Workloads.', read: ({ holdings }) => [[[], holdings.admittedCount]] },
};

const OF_QUEUE: Record<string, Measure<Queue>> = {
  ...HOLDINGS,
  pending_workloads: { help: 'Workloads that wait.', labels: ['status'], read: ({ locals }) => pending([...locals]) },
  cluster_queue_status: {
    help: 'Whether the ClusterQueue admits Workloads.',
    labels: ['status'],
    read({ inactivity }) {
      const status = inactivity ? (inactivity.reason === 'Terminating' ? 'terminating' : 'pending') : 'active';
      return ['pending', 'active', 'terminating'].map((each) => [[each], Number(each === status)]);
    },
  },
};

const OF_QUEUE_RESOURCES: Record<string, Measure<Queue>> = {
  cluster_queue_resource_reservation: perCell('Quota reserved.', ({ used }) => used),
  cluster_queue_resource_usage: perCell(
    'Quota used by admitted Workloads.',
    ({ pair }, q) => q.holdings.admitted.get(pair) ?? 0,
  ),
  cluster_queue_nominal_quota: perCell('Nominal quota.', ({ own }) => own.nominal),
  cluster_queue_borrowing_limit: perCell('Borrowing limit.', ({ own }) => own.borrowingLimit),
  cluster_queue_lending_limit: perCell('Lending limit.', ({ own }) => own.lendingLimit),
};

const OF_LOCAL: Record<string, Measure<Local>> = {
  ...HOLDINGS,
  pending_workloads: { help: 'Workloads that wait.', labels: ['status'], read: (local) => pending([local]) },
  status: {
    help: 'Whether the LocalQueue takes Workloads.',
    labels: ['active'],
    read: ({ obstacle }) =>
      ['True', 'False', 'Unknown'].map((each) => [[each], Number(each === (obstacle ? 'False' : 'True'))]),
  },
  resource_reservation: perPair('Quota reserved.', 'reserved'),
  resource_usage: perPair('Quota used by admitted Workloads.', 'admitted'),
};

const OF_QUEUE_SHARE: Record<string, Measure<Queue>> = {
  cluster_queue_weighted_share: {
    help: 'What the ClusterQueue borrows, by weight. NaN for a borrower of weight 0.',
    labels: ['cohort'],
    read: ({ spec, node }) => [[[spec.cohortName ?? ''], shareSample(node)]],
  },
};

const OF_COHORT_SHARE: Record<string, Measure<QuotaNode>> = {
  cohort_weighted_share: {
    help: 'What the cohort borrows, by weight. NaN for a borrower of weight 0.',
    read: (node) => [[[], shareSample(node)]],
  },
};

const OF_LOCAL_STANDING: Record<string, Measure<Local>> = {
  admission_fair_sharing_usage: {
    help: 'Recent usage, by weight, as admission fair sharing ranks it.',
    labels: ['cluster_queue'],
    read: ({ queue, standing }) => [[[queue?.name ?? ''], standing]],
  },
};

export function isMeasured({ metrics: { localQueueMetrics } }: Configuration, { metadata }: LocalQueue): boolean {
  return localQueueMetrics.enable && matchesSelector(localQueueMetrics.localQueueSelector, metadata.labels);
}

export function registerGauges(
  registry: Registry,
  config: Configuration,
  state: () => State | undefined,
  role: () => string,
): void {
  function register<T>(
    prefix: string,
    measures: Record<string, Measure<T>>,
    own: string[],
    subjects: () => [T, string[]][],
  ): void {
    for (const [name, { help, labels = [], read }] of Object.entries(measures)) {
      new Gauge({
        name: `${prefix}${name}`,
        help,
        labelNames: [...own, ...labels, 'replica_role'],
        registers: [registry],
        collect(): void {
          this.reset();
          for (const [subject, identity] of subjects()) {
            for (const [values, value] of read(subject)) this.labels(...identity, ...values, role()).set(value);
          }
        },
      });
    }
  }
  const queues = (): [Queue, string[]][] =>
    [...(state()?.queues.byName.values() ?? [])].filter(({ object }) => object).map((queue) => [queue, [queue.name]]);
  const locals = (): [Local, string[]][] =>
    [...(state()?.queues.locals.values() ?? [])]
      .filter(({ object }) => object && isMeasured(config, object))
      .map((local) => [local, local.key.split('/').reverse()]);
  register('kueue_', OF_QUEUE, ['cluster_queue'], queues);
  if (config.metrics.enableClusterQueueResources) register('kueue_', OF_QUEUE_RESOURCES, ['cluster_queue'], queues);
  register('kueue_local_queue_', OF_LOCAL, ['name', 'namespace'], locals);
  if (config.admissionFairSharing) register('kueue_local_queue_', OF_LOCAL_STANDING, ['name', 'namespace'], locals);
  if (config.fairSharing) {
    const cohorts = (): [QuotaNode, string[]][] =>
      [...(state()?.queues.cohorts ?? [])].map(([name, node]) => [node, [name]]);
    register('kueue_', OF_COHORT_SHARE, ['cohort'], cohorts);
    if (config.metrics.enableClusterQueueResources) register('kueue_', OF_QUEUE_SHARE, ['cluster_queue'], queues);
  }
  new Gauge({
    name: 'berth_holds',
    help: 'Waiting Workloads that hold nodes as they drain. A ClusterQueue has at most one.',
    labelNames: ['cluster_queue'],
    registers: [registry],
    collect(): void {
      this.reset();
      for (const [queue] of queues()) this.labels(queue.name).set(Number(state()?.claims.holds.has(queue)));
    },
  });
  new Gauge({
    name: 'berth_workloads_refused_by_nodes',
    help: 'Waiting Workloads whose refusal by the nodes names this predicate.',
    labelNames: ['cluster_queue', 'predicate', 'verdict'],
    registers: [registry],
    collect(): void {
      this.reset();
      for (const [queue] of queues()) {
        for (const [labels, count] of refusals(queue)) this.labels(queue.name, ...labels).inc(count);
      }
    },
  });
}

/** A Workload counts once for a predicate and a verdict, however many of its flavors were refused in that way. */
function refusals({ locals }: Queue): Sample[] {
  const waiting = locals.values().flatMap((local) => local.waiting);
  return [...Map.groupBy(waiting, ({ group }) => group?.wait?.refused)].flatMap(([refused = [], { length }]) => {
    const named = refused.flatMap(({ verdict: { kind, refusal } }) =>
      refusal.tallies.map(({ predicate }) => `${predicate} ${kind}`),
    );
    return [...new Set(named)].map((labels): Sample => [labels.split(' '), length]);
  });
}

/** A Workload is active while it has a turn to come without anything else changing. */
function pending(locals: readonly Local[]): Sample[] {
  let active = 0;
  let all = 0;
  for (const local of locals) {
    all += local.pendingCount;
    for (const { group } of local.waiting) if (group && group.position >= 0) active++;
  }
  return [
    [['active'], active],
    [['inadmissible'], all - active],
  ];
}

function perCell(help: string, read: (cell: Cell, queue: Queue) => number): Measure<Queue> {
  return {
    help,
    labels: ['cohort', 'flavor', 'resource'],
    read: (queue) =>
      [...queue.node.cells.values()]
        .map(
          (cell): Sample => [
            [queue.spec.cohortName ?? '', ...splitPair(cell.pair)],
            inUnits(cell.pair, read(cell, queue)),
          ],
        )
        .filter(([, value]) => Number.isFinite(value)),
  };
}

function perPair(help: string, usage: 'reserved' | 'admitted'): Measure<Local> {
  return {
    help,
    labels: ['flavor', 'resource'],
    read: ({ queue, holdings }) =>
      [...(queue?.node.cells.keys() ?? [])].map((pair) => [
        splitPair(pair),
        inUnits(pair, holdings[usage].get(pair) ?? 0),
      ]),
  };
}

function shareSample(node: QuotaNode): number {
  const share = weightedShare(node);
  return Number.isFinite(share) ? share : Number.NaN;
}

function inUnits(pair: string, amount: number): number {
  return splitPair(pair)[1] === 'cpu' ? amount / 1000 : amount;
}
