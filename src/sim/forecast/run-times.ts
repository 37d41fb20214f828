/** How long jobs run: by their own word, else like the finished jobs of their owners, else until their limit. */
import { timeLimitMs } from '../../admission/index.ts';
import { expectedDurationMs } from '../../api/expected-duration.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { holdsQuota, is, since } from '../../api/workload-state.ts';
import { Distribution, type WeightedTime } from './distribution.ts';
import type { Basis } from './estimate.ts';
import { namespaceOf, ownersOf } from './owners.ts';

const MAX_OWNERS = 4000;
/** Owners are forgotten many at a time, since that takes a sort. */
const KEPT_OWNERS = 3500;
const MAX_RUNS = 100;
const MAX_WORKLOADS = 3000;
/** An owner with this many finished jobs counts as much as all the wider ones together. */
const EVEN_RUNS = 3;
/** Conditions tell time in whole seconds. */
const SECOND = 1000;

export interface RunTime {
  readonly basis: Exclude<Basis, 'now'>;
  /** Whether every quantile is the same, and the job is not expected to end sooner. */
  readonly isExact: boolean;
  /** The time from admission to end that this share, below 1, of such jobs do not exceed. It is within the limit. */
  quantile(share: number): number;
}

interface FinishedRun {
  readonly id: string;
  readonly endedAt: number;
  readonly ms: number;
}

export class RunTimes {
  /** The last runs of each owner, the latest first. */
  readonly #runs = new Map<string, FinishedRun[]>();
  /** By the most specific owner that has runs, and the widest. It lasts until the next lesson. */
  readonly #distributions = new Map<string, Distribution>();

  readonly #lastFinished: (FinishedRun & { readonly workload: Workload })[] = [];

  /** Of all owners, the latest first. */
  get lastFinished(): readonly { readonly workload: Workload; readonly ms: number }[] {
    return this.#lastFinished;
  }

  /** Every Workload that has finished since this time is among `lastFinished`. */
  get remembersSince(): number {
    return this.#lastFinished[MAX_WORKLOADS - 1]?.endedAt ?? -Infinity;
  }

  /** Takes note of a Workload that ran to its end, well or badly. It ignores any other, and one that it knows. */
  learn(finished: Workload): void {
    const [admittedAt, endedAt] = [since(finished, 'Admitted'), since(finished, 'Finished')];
    if (admittedAt === undefined || endedAt === undefined || !(endedAt >= admittedAt) || is(finished, 'Evicted'))
      return;
    const id = finished.metadata.uid ?? keyOf(finished.metadata);
    const run = { id, endedAt, ms: Math.max(SECOND, endedAt - admittedAt) };
    const owners = ownersOf(finished);
    for (const owner of owners) {
      const runs = this.#runs.get(owner) ?? [];
      if (insert(runs, run, MAX_RUNS)) this.#runs.set(owner, runs);
    }
    if (this.#runs.size > MAX_OWNERS) this.#forget();
    if (owners.length > 0) insert(this.#lastFinished, { ...run, workload: finished }, MAX_WORKLOADS);
    this.#distributions.clear();
  }

  /** For a Workload that has run for `age` since it was admitted. Undefined if there is nothing to go on. */
  of(workload: Workload, age = 0): RunTime | undefined {
    const limit = Math.max(0, timeLimitMs(workload));
    const within = (ms: number): number => Math.min(limit, Math.ceil(Math.max(ms, age + 1) / SECOND) * SECOND);
    const expected = expectedDurationMs(workload);
    if (expected !== undefined && expected >= limit) return { basis: 'limit', isExact: true, quantile: () => limit };
    if (expected !== undefined) {
      const basis = 'expected-duration';
      if (age <= expected) return { basis, isExact: true, quantile: () => expected };
      // The further a job has overrun, the less its word is worth.
      const scale = age - expected + expected / 10;
      return { basis, isExact: false, quantile: (share) => within(age + (scale * share) / (1 - share)) };
    }
    const history = this.#distributionOf(workload);
    if (history) return { basis: 'history', isExact: false, quantile: (share) => within(history.quantile(share, age)) };
    return limit < Infinity ? { basis: 'limit', isExact: false, quantile: () => limit } : undefined;
  }

  /** When a running Workload is as likely to have ended as not. */
  expectedEnd(workload: Workload, now: number): { at: number; basis: Basis } | undefined {
    const admittedAt = runningSince(workload);
    if (admittedAt === undefined) return undefined;
    const runTime = this.of(workload, Math.max(0, now - admittedAt));
    return runTime && { at: Math.max(now, admittedAt + runTime.quantile(0.5)), basis: runTime.basis };
  }

  /** The namespaces with the most owners lose those whose jobs ended longest ago. */
  #forget(): void {
    const latestFirst = [...this.#runs].sort(([, [a]], [, [b]]) => (b?.endedAt ?? 0) - (a?.endedAt ?? 0));
    const counts = new Map<string, number>();
    const ranked = latestFirst.map(([owner]) => {
      const namespace = namespaceOf(owner);
      const rank = counts.get(namespace) ?? 0;
      counts.set(namespace, rank + 1);
      return { owner, rank };
    });
    for (const { owner } of ranked.sort((a, b) => a.rank - b.rank).slice(KEPT_OWNERS)) this.#runs.delete(owner);
  }

  #distributionOf(workload: Workload): Distribution | undefined {
    const owners = ownersOf(workload).filter((owner) => this.#runs.has(owner));
    if (owners.length === 0) return undefined;
    const key = owners.join('\n');
    const distribution = this.#distributions.get(key) ?? blend(owners.map((owner) => this.#runs.get(owner) ?? []));
    this.#distributions.set(key, distribution);
    return distribution;
  }
}

export function runningSince(workload: Workload): number | undefined {
  return holdsQuota(workload) && !is(workload, 'Evicted') ? since(workload, 'Admitted') : undefined;
}

/** Keeps the latest first, and at most so many. Returns false for a run that is there already. */
function insert<R extends FinishedRun>(runs: R[], run: R, most: number): boolean {
  const { id, endedAt } = run;
  const index = runs.findIndex((other) => other.endedAt < endedAt || (other.endedAt === endedAt && other.id <= id));
  if (runs[index]?.id === id && runs[index].endedAt === endedAt) return false;
  runs.splice(index < 0 ? runs.length : index, 0, run);
  if (runs.length > most) runs.pop();
  return true;
}

/** Each owner takes a share of the weight that the more specific ones have left, and its recent runs most of that. */
function blend(owners: readonly (readonly FinishedRun[])[]): Distribution {
  const weights = new Map<FinishedRun, number>();
  let left = 1;
  for (const runs of owners) {
    const share = (left * runs.length) / (runs.length + EVEN_RUNS);
    const total = runs.reduce((sum, _, rank) => sum + recency(rank), 0);
    for (const [rank, run] of runs.entries())
      weights.set(run, (weights.get(run) ?? 0) + (share * recency(rank)) / total);
    left -= share;
  }
  const samples = Array.from(weights, ([{ ms }, weight]): WeightedTime => ({ ms, weight }));
  return new Distribution(samples, 0.02 + 0.5 / (samples.length + 1));
}

function recency(rank: number): number {
  return 1 / (rank + 5);
}
