import type { Registry } from 'prom-client';
import type { Decision } from '../admission/index.ts';
import type { Configuration } from '../api/configuration/index.ts';
import type { Pod } from '../api/core.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { since } from '../api/workload-state.ts';
import { groupNameOf } from '../jobs/pods/pod.ts';
import { Gauges, type Measure } from './gauges.ts';
import { headroomGauges } from './headroom-gauges.ts';
import { nodeGauges } from './node-gauges.ts';
import { queueGauges } from './queue-gauges.ts';
import { quotaGauges } from './quota-gauges.ts';
import type { Source } from './source.ts';
import { Tallies } from './tallies.ts';
import { createdAt, secondsBetween, tallyTransition } from './transitions.ts';
import { Vitals } from './vitals.ts';

/** With no labels it has a series even between terms, of 0. */
const LEADER: Measure = {
  help: '1 if this replica leads and has read the cluster, else 0.',
  labels: [],
  samples: () => [[[], 1]],
};

/** Kueue's metrics, under its names and labels, and Berth's own. */
export class Metrics {
  role: 'leader' | 'follower' | 'standalone' = 'follower';
  readonly vitals: Vitals;
  #source: Source | undefined;
  readonly #tallies: Tallies;

  constructor(registry: Registry, config: Configuration) {
    const source = (): Source | undefined => this.#source;
    const role = (): string => this.role;
    this.#tallies = new Tallies(registry, source, role);
    const gauges = new Gauges(registry, source);
    gauges.register({ ...queueGauges(config), ...quotaGauges(config) }, role);
    gauges.register({ ...nodeGauges, ...headroomGauges, berth_leader: LEADER });
    this.vitals = new Vitals(registry);
  }

  /** Starts or ends a term. Its series end with it, so that a sum over all replicas is that of the leader. */
  watch(source: Source | undefined): void {
    this.#source = source;
    this.#tallies.clear();
  }

  attempted(decision: Decision, seconds: number): void {
    for (const { source, flavors } of decision.kind === 'stockOut' ? decision.stockOuts : [])
      for (const flavor of flavors) this.#tallies.stockOuts.add(`${flavor}\n${source}`, [], 1);
    if (decision.kind === 'holds' || decision.kind === 'lapsed' || decision.kind === 'stockOut') return;
    const labels = [decision.kind === 'admitted' ? 'success' : 'inadmissible'];
    this.#tallies.ofTerm.attempts.add('', labels, 1);
    this.#tallies.ofTerm.attemptTime.add('', labels, seconds);
  }

  forecasted(result: 'success' | 'error', seconds: number): void {
    this.#tallies.forecasts.add('', [result], seconds);
  }

  preempted(byQueue: string, reason: string): void {
    this.#tallies.ofPreemptor.preempted.add(byQueue, [reason], 1);
  }

  /** A job that has been edited may have had a Workload long before this one. */
  workloadCreated(kind: string, job: KubeObject, workload: Workload): void {
    if ((job.metadata.generation ?? 1) > 1) return;
    this.#tallies.ofTerm.created.add('', [kind], secondsBetween(createdAt(job), createdAt(workload)));
  }

  /** `pod` is as it was before the write, and counts only if it had that gate. */
  gateRemoved(gate: string, pod: Pod, workload: Workload | undefined, now: number): void {
    const queue = workload?.status?.admission?.clusterQueue;
    const admittedAt = workload && since(workload, 'Admitted');
    if (!queue || !admittedAt || !pod.spec.schedulingGates?.some(({ name }) => name === gate)) return;
    const isGroup = groupNameOf(pod) !== undefined;
    this.#tallies.ofQueue.ungated.add(queue, [gate, String(isGroup)], secondsBetween(admittedAt, now));
  }

  transition(next: Workload, old: Workload, now: number): void {
    if (this.#source) tallyTransition(this.#tallies, this.#source.core, next, old, now);
  }
}
