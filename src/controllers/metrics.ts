import { Counter, exponentialBuckets, Histogram, type Registry } from 'prom-client';
import type { Decision } from '../admission/scheduler.ts';
import type { State } from '../admission/state.ts';
import type { Configuration } from '../api/configuration.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { is, localQueueKey, since } from '../api/workload-state.ts';
import { isMeasured, registerGauges } from './gauges.ts';
import { newEviction } from './workload/transitions.ts';

type LabelValues = Record<string, string>;
/** Records a value for a ClusterQueue and, where those are measured, for the Workload's LocalQueue. */
type Twin = (workload: Workload, clusterQueue: string, value: number, labels?: LabelValues) => void;

const waitBuckets = (count: number): number[] => [1, ...exponentialBuckets(2.5, 2, count)];

/** Kueue's metrics, under its names and labels. They outlive a term of leadership. */
export class Metrics {
  role: 'leader' | 'follower' | 'standalone' = 'follower';
  #state: State | undefined;
  readonly #registry: Registry;
  readonly #config: Configuration;
  readonly #attempts: Counter;
  readonly #preempted: Counter;
  readonly #attemptSeconds: Histogram;
  readonly #creationSeconds: Histogram;
  readonly #gateSeconds: Histogram;
  readonly #reserved: Twin;
  readonly #reservedWait: Twin;
  readonly #admitted: Twin;
  readonly #admittedWait: Twin;
  readonly #checksWait: Twin;
  readonly #readyWait: Twin;
  readonly #readySinceAdmitted: Twin;
  readonly #evicted: Twin;
  readonly #finished: Twin;

  constructor(registry: Registry, config: Configuration) {
    this.#registry = registry;
    this.#config = config;
    this.#attempts = new Counter(this.#spec('admission_attempts_total', 'Decisions on waiting Workloads.', ['result']));
    this.#preempted = new Counter(
      this.#spec('preempted_workloads_total', 'Preemptions.', ['preempting_cluster_queue', 'reason']),
    );
    this.#attemptSeconds = new Histogram(
      this.#spec('admission_attempt_duration_seconds', 'Time per decision.', ['result']),
    );
    this.#creationSeconds = new Histogram({
      ...this.#spec('workload_creation_latency_seconds', "Time from a job's creation to its Workload's.", ['job_kind']),
      buckets: exponentialBuckets(0.01, 2, 11),
    });
    this.#gateSeconds = new Histogram(
      this.#spec('pod_scheduling_gate_removal_seconds', "Time from admission to the removal of a pod's gate.", [
        'name',
        'cluster_queue',
        'is_group',
      ]),
    );
    const waits = waitBuckets(13);
    this.#reserved = this.#twin('quota_reserved_workloads_total', 'Quota reservations.');
    this.#reservedWait = this.#twin('quota_reserved_wait_time_seconds', 'Time from queueing to reservation.', waits);
    this.#admitted = this.#twin('admitted_workloads_total', 'Admissions.');
    this.#admittedWait = this.#twin('admission_wait_time_seconds', 'Time from queueing to admission.', waitBuckets(15));
    this.#checksWait = this.#twin('admission_checks_wait_time_seconds', 'Time from reservation to admission.', waits);
    this.#readyWait = this.#twin('ready_wait_time_seconds', 'Time from queueing to ready pods.', waits);
    this.#readySinceAdmitted = this.#twin(
      'admitted_until_ready_wait_time_seconds',
      'Time from admission to ready pods.',
      waits,
    );
    this.#evicted = this.#twin('evicted_workloads_total', 'Evictions.', undefined, ['reason', 'underlying_cause']);
    this.#finished = this.#twin('finished_workloads_total', 'Workloads that finished.');
    registerGauges(
      registry,
      config,
      () => this.#state,
      () => this.role,
    );
  }

  /** Gauges are read from this state at each scrape. A follower has none. */
  watch(state: State | undefined): void {
    this.#state = state;
  }

  attempted(decision: Decision, seconds: number): void {
    if (decision.kind === 'holds') return;
    const labels = { result: decision.kind === 'admitted' ? 'success' : 'inadmissible', replica_role: this.role };
    this.#attempts.inc(labels);
    this.#attemptSeconds.observe(labels, seconds);
  }

  preempted(byQueue: string, reason: string): void {
    this.#preempted.inc({ preempting_cluster_queue: byQueue, reason, replica_role: this.role });
  }

  workloadCreated(kind: string, job: KubeObject, now: number): void {
    const created = Date.parse(job.metadata.creationTimestamp ?? '');
    this.#creationSeconds.observe({ job_kind: kind, replica_role: this.role }, Math.max(0, now - created) / 1000);
  }

  gateRemoved(name: string, workload: Workload, isGroup: boolean, now: number): void {
    const queue = workload.status?.admission?.clusterQueue ?? '';
    const labels = { name, cluster_queue: queue, is_group: String(isGroup), replica_role: this.role };
    this.#gateSeconds.observe(labels, Math.max(0, now - (since(workload, 'Admitted') ?? now)) / 1000);
  }

  transition(next: Workload, old: Workload, now: number): void {
    const queue =
      (next.status?.admission ?? old.status?.admission)?.clusterQueue ?? this.#localOf(next)?.spec?.clusterQueue;
    if (queue === undefined) return;
    const became = (type: string): boolean => !is(old, type) && is(next, type) !== undefined;
    const secondsSince = (time: number | undefined): number => Math.max(0, now - (time ?? now)) / 1000;
    const waited = secondsSince(since(next, 'Requeued') ?? Date.parse(next.metadata.creationTimestamp ?? ''));
    if (became('QuotaReserved')) {
      this.#reserved(next, queue, 1);
      this.#reservedWait(next, queue, waited);
    }
    if (became('Admitted')) {
      this.#admitted(next, queue, 1);
      this.#admittedWait(next, queue, waited);
      if (!became('QuotaReserved')) this.#checksWait(next, queue, secondsSince(since(next, 'QuotaReserved')));
    }
    if (became('PodsReady') && is(next, 'PodsReady')?.reason === 'Started') {
      this.#readyWait(next, queue, waited);
      this.#readySinceAdmitted(next, queue, secondsSince(since(next, 'Admitted')));
    }
    if (newEviction(next, old)) this.#evicted(next, queue, 1, evictionLabels(next, old));
    if (became('Finished')) this.#finished(next, queue, 1);
  }

  #localOf(workload: Workload): ReturnType<State['catalog']['localQueues']['get']> {
    return this.#state?.catalog.localQueues.get(localQueueKey(workload));
  }

  #spec(
    name: string,
    help: string,
    labels: string[],
  ): { name: string; help: string; labelNames: string[]; registers: Registry[] } {
    return { name: `kueue_${name}`, help, labelNames: [...labels, 'replica_role'], registers: [this.#registry] };
  }

  /** A histogram if it has buckets, else a counter. */
  #twin(name: string, help: string, buckets?: number[], more: string[] = []): Twin {
    const make = (prefix: string, own: string[]): ((labels: LabelValues, value: number) => void) => {
      const spec = this.#spec(`${prefix}${name}`, help, [...own, ...more, 'priority_class']);
      const metric = buckets ? new Histogram({ ...spec, buckets }) : new Counter(spec);
      return (labels, value) => (metric instanceof Counter ? metric.inc(labels, value) : metric.observe(labels, value));
    };
    const ofQueue = make('', ['cluster_queue']);
    const ofLocal = make('local_queue_', ['name', 'namespace']);
    return (workload, clusterQueue, value, labels) => {
      const shared = { ...labels, priority_class: workload.spec.priorityClassRef?.name ?? '', replica_role: this.role };
      ofQueue({ cluster_queue: clusterQueue, ...shared }, value);
      const local = this.#localOf(workload);
      if (!local || !isMeasured(this.#config, local)) return;
      ofLocal({ name: local.metadata.name, namespace: local.metadata.namespace ?? '', ...shared }, value);
    };
  }
}

/** The cause is that of the count that went up. */
function evictionLabels(next: Workload, old: Workload): LabelValues {
  const before = old.status?.schedulingStats?.evictions ?? [];
  const risen = next.status?.schedulingStats?.evictions?.find(
    ({ reason, underlyingCause, count }) =>
      !before.some((was) => was.reason === reason && was.underlyingCause === underlyingCause && was.count === count),
  );
  return { reason: risen?.reason ?? is(next, 'Evicted')?.reason ?? '', underlying_cause: risen?.underlyingCause ?? '' };
}
