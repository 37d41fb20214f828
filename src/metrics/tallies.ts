/** The counters and histograms, by what their series belong to. */

import { exponentialBuckets, type Registry } from 'prom-client';
import type { Core } from '../admission/index.ts';
import { viewOf } from '../reports/view/index.ts';
import { SOURCE_LABELS } from './headroom-gauges.ts';
import { type Owners, Series, type SeriesSpec } from './series.ts';
import { isMeasured, localLabels, type Source } from './source.ts';

const WAITS = [1, ...exponentialBuckets(2.5, 2, 13)];
const LONG_WAITS = [1, ...exponentialBuckets(2.5, 2, 15)];
const MOMENTS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

const CLASS = ['priority_class'];
const CAUSE = ['reason', 'underlying_cause'];

function spec(name: string, help: string, labels: readonly string[], buckets?: readonly number[]): SeriesSpec {
  return { name, help, labels, buckets };
}

/** Kept for a ClusterQueue and, under `local_queue_`, for a LocalQueue. */
const TWINS = {
  reserved: spec('quota_reserved_workloads_total', 'Quota reservations.', CLASS),
  reservedWait: spec('quota_reserved_wait_time_seconds', 'Time from queueing to reservation.', CLASS, WAITS),
  admitted: spec('admitted_workloads_total', 'Admissions.', CLASS),
  admittedWait: spec('admission_wait_time_seconds', 'Time from queueing to admission.', CLASS, WAITS),
  checksWait: spec('admission_checks_wait_time_seconds', 'Time from reservation to admission.', CLASS, WAITS),
  readyWait: spec('ready_wait_time_seconds', 'Time from queueing to ready pods.', CLASS, WAITS),
  startWait: spec('admitted_until_ready_wait_time_seconds', 'Time from admission to ready pods.', CLASS, WAITS),
  evicted: spec('evicted_workloads_total', 'Evictions.', [...CAUSE, ...CLASS]),
  finished: spec('finished_workloads_total', 'Workloads that finished.', CLASS),
};

const OF_QUEUE = {
  ...TWINS,
  admittedWait: { ...TWINS.admittedWait, buckets: LONG_WAITS },
  evictedOnce: spec('evicted_workloads_once_total', 'First evictions of a Workload for a cause.', [...CAUSE, ...CLASS]),
  readyFor: spec('pods_ready_to_evicted_time_seconds', 'Time from ready pods to eviction.', CAUSE, WAITS),
  released: spec('workload_eviction_latency_seconds', 'Time from eviction to the release of quota.', ['reason'], WAITS),
  ungated: spec(
    'pod_scheduling_gate_removal_seconds',
    "Time from admission to the removal of a pod's gate.",
    ['name', 'is_group'],
    MOMENTS,
  ),
};

const OF_PREEMPTOR = { preempted: spec('preempted_workloads_total', 'Workloads that were preempted.', ['reason']) };

const OF_COHORT = {
  admitted: spec('cohort_subtree_admitted_workloads_total', 'Admissions by the queues below the cohort.', CLASS),
};

const OF_TERM = {
  attempts: spec('admission_attempts_total', 'Decisions on waiting Workloads.', ['result']),
  attemptTime: spec('admission_attempt_duration_seconds', 'Time per decision.', ['result'], MOMENTS),
  created: spec(
    'workload_creation_latency_seconds',
    "Time from a job's creation to its Workload's.",
    ['job_kind'],
    exponentialBuckets(0.01, 2, 11),
  ),
};

const STOCK_OUTS = spec('stock_outs_total', 'Times that a node group or NodePool has begun to be avoided.', []);

const FORECASTS = spec(
  'forecast_duration_seconds',
  'Time spent computing each forecast.',
  ['result'],
  exponentialBuckets(0.005, 4, 7),
);

export type Twin = keyof typeof TWINS;

export class Tallies {
  readonly ofQueue: Record<keyof typeof OF_QUEUE, Series>;
  readonly ofLocal: Record<Twin, Series>;
  readonly ofPreemptor: Record<keyof typeof OF_PREEMPTOR, Series>;
  readonly ofCohort: Record<keyof typeof OF_COHORT, Series>;
  /** Their one owner is ''. */
  readonly ofTerm: Record<keyof typeof OF_TERM, Series>;
  /** Its owners are a flavor and the title of a source, with a line break between. */
  readonly stockOuts: Series;
  readonly forecasts: Series;
  readonly #all: Series[] = [];

  constructor(registry: Registry, source: () => Source | undefined, role: () => string) {
    const define = <K extends string>(specs: Record<K, SeriesSpec>, owners: Owners): Record<K, Series> => {
      const all = Object.entries<SeriesSpec>(specs).map(
        ([key, each]) => [key, new Series(registry, each, owners, role)] as const,
      );
      this.#all.push(...all.map(([, series]) => series));
      return Object.fromEntries(all) as Record<K, Series>;
    };
    const owners = (labels: string[], has: (core: Core, owner: string) => boolean): Owners => ({
      prefix: 'kueue_',
      labels,
      labelsOf: (owner) => [owner],
      exists(owner) {
        const core = source()?.core;
        return core !== undefined && has(core, owner);
      },
    });
    const locals = owners(['name', 'namespace'], isMeasured);
    this.ofQueue = define(OF_QUEUE, owners(['cluster_queue'], hasQueue));
    this.ofLocal = define(TWINS, { ...locals, prefix: 'kueue_local_queue_', labelsOf: localLabels });
    this.ofPreemptor = define(OF_PREEMPTOR, owners(['preempting_cluster_queue'], hasQueue));
    this.ofCohort = define(
      OF_COHORT,
      owners(['cohort'], (core, name) => viewOf(core, Date.now()).cohort(name) !== undefined),
    );
    this.ofTerm = define(OF_TERM, { ...owners([], () => true), labelsOf: () => [] });
    this.stockOuts = new Series(registry, STOCK_OUTS, {
      ...owners([...SOURCE_LABELS, 'flavor'], (core, owner) => supplierLabels(core, owner) !== undefined),
      prefix: 'berth_',
      labelsOf: (owner) => supplierLabels(source()?.core, owner) ?? [],
    });
    this.forecasts = new Series(registry, FORECASTS, {
      ...owners([], () => true),
      prefix: 'berth_',
      labelsOf: () => [],
    });
    this.#all.push(this.stockOuts, this.forecasts);
  }

  clear(): void {
    for (const series of this.#all) series.clear();
  }
}

/** Undefined once the flavor or the source has gone. */
function supplierLabels(core: Core | undefined, owner: string): string[] | undefined {
  const [flavor = '', ...title] = owner.split('\n');
  const source = core?.catalog.flavors.has(flavor) ? viewOf(core, Date.now()).source(title.join('\n')) : undefined;
  return source && [source.autoscaler, source.name, flavor];
}

/** A Workload that finishes without quota counts under an empty name. */
function hasQueue({ catalog }: Core, name: string): boolean {
  return name === '' || catalog.clusterQueues.has(name);
}
