/**
 * The jobs that have yet to be submitted, some of which will overtake those that wait. The last day stands for them,
 * played backwards from now, so that the near future is like the recent past.
 */
import type { Snapshot } from '../../admission/index.ts';
import { TIME_LIMIT } from '../../api/keys.ts';
import type { PodSet, Workload } from '../../api/kueue/index.ts';
import { keyOf, timestamp } from '../../api/meta.ts';
import { amountOrZero, formatAmount } from '../../api/quantity.ts';
import { is, podSetsOf } from '../../api/workload-state.ts';
import { type RunTime, type RunTimes, runningSince } from './run-times.ts';
import { paceOf, shareIn } from './scenarios.ts';

const DAY_MS = 24 * 3_600_000;
/** Fewer submissions than this in a day are no stream, and say nothing about the next. */
const MIN_SUBMISSIONS = 30;
/** A longer backlog keeps its queues busy by itself, and submitting it again would only use up the budget. */
const MAX_WAITING = 500;

export interface Arrival {
  readonly at: number;
  readonly workload: Workload;
  readonly runTimeMs: number;
}

interface Submission {
  readonly ago: number;
  readonly workload: Workload;
  readonly runTime: Pick<RunTime, 'quantile'>;
}

export class Arrivals {
  /** The most recent first. */
  readonly #past: readonly Submission[];
  readonly #now: number;
  readonly #period: number;

  /** There are none unless the end of a running job is a guess from history. A forecast from exact run times stays exact. */
  static *like(snapshot: Snapshot, runTimes: RunTimes, now: number): Generator<undefined, Arrivals> {
    const period = Math.min(DAY_MS, now - runTimes.remembersSince);
    const past: Submission[] = [];
    const note = (workload: Workload, runTime: Submission['runTime']): void => {
      const ago = now - Date.parse(workload.metadata.creationTimestamp ?? '');
      if (ago > 0 && ago < period) past.push({ ago, workload, runTime });
    };
    let [isGuessed, waiting] = [false, 0];
    for (const { workload, ms } of runTimes.lastFinished) note(workload, { quantile: () => ms });
    for (const event of snapshot.events) {
      if (event.kind !== 'Workload' || !event.object || is(event.object, 'Finished')) continue;
      const admittedAt = runningSince(event.object);
      yield;
      if (admittedAt === undefined && ++waiting > MAX_WAITING) continue;
      const runTime = runTimes.of(event.object, Math.max(0, now - (admittedAt ?? now)));
      if (runTime && runTime.basis !== 'limit') note(event.object, runTime);
      isGuessed ||= admittedAt !== undefined && runTime?.basis === 'history';
    }
    const isStream = isGuessed && past.length >= MIN_SUBMISSIONS;
    return new Arrivals(isStream ? past.sort((a, b) => a.ago - b.ago) : [], now, period);
  }

  private constructor(past: readonly Submission[], now: number, period: number) {
    this.#past = past;
    this.#now = now;
    this.#period = period;
  }

  /** In order of time, and without end if there are any. */
  *in(scenario: number): Generator<Arrival, undefined> {
    const { speed, skipMs } = paceOf(scenario);
    if (speed === 0 || this.#past.length === 0) return;
    for (let [round, serial] = [0, 0]; ; round++) {
      for (const { ago, workload, runTime } of this.#past) {
        const delay = (round * this.#period + ago - skipMs) / speed;
        if (delay <= 0) continue;
        const at = 1000 * Math.ceil((this.#now + delay) / 1000);
        const copy = resubmitted(workload, `arrival ${String(serial++).padStart(9, '0')}`, at);
        yield { at, workload: copy, runTimeMs: runTime.quantile(shareIn(scenario, keyOf(workload.metadata))) };
      }
    }
  }
}

/** The name has a space, so no real Workload has it. */
function resubmitted(workload: Workload, name: string, at: number): Workload {
  const { namespace, annotations, ownerReferences } = workload.metadata;
  const limit = annotations?.[TIME_LIMIT];
  return {
    metadata: {
      ...{ name, namespace, uid: name, generation: 1, creationTimestamp: timestamp(at) },
      ...{ ownerReferences: ownerReferences ?? [], annotations: limit ? { [TIME_LIMIT]: limit } : {} },
    },
    spec: { ...workload.spec, podSets: podSetsOf(workload).map((podSet) => withContainers(podSet, workload)) },
  };
}

/** A finished Workload is kept without its containers, but its admission shows what they asked for. */
function withContainers(podSet: PodSet, { status }: Workload): PodSet {
  const { template, name } = podSet;
  if (template.spec?.containers?.length) return podSet;
  const { count = podSet.count ?? 1, resourceUsage = {} } =
    status?.admission?.podSetAssignments?.find((each) => each.name === name) ?? {};
  const requests = Object.fromEntries(
    Object.entries(resourceUsage)
      .filter(([resource]) => resource !== 'pods')
      .map(([resource, total]) => [
        resource,
        formatAmount(resource, Math.ceil(amountOrZero(resource, total) / (count || 1))),
      ]),
  );
  const containers = [{ name: 'main', resources: { requests, limits: requests } }];
  return { ...podSet, template: { ...template, spec: { ...template.spec, containers } } };
}
