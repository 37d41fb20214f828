/** Whose ends would leave enough for a refused Workload. Each answer is tried on the controller's own flavor search. */
import { searchFlavors } from '../../admission/flavors/flavor-search.ts';
import type { AdmissionAttempt } from '../../admission/state/attempt.ts';
import type { State } from '../../admission/state/state.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { jobOf, label, some } from '../job-ref.ts';
import { span } from '../status/summary.ts';
import { type Competitor, competitorOf } from './shortages.ts';

const MAX_TRIED = 16;
const MAX_NAMED = 3;
/** How many running Workloads all the searches of one command may look through, summed over the searches. */
const ALLOWANCE = 30_000;

/** When a Workload that holds quota should end, if there is anything to go on. */
export type EndOf = (workload: Workload) => number | undefined;

interface Ending extends Competitor {
  readonly at: number;
}

export class Endings {
  readonly #state: State;
  readonly #endOf: EndOf;
  #inOrder: Ending[] | undefined;
  #allowance = ALLOWANCE;

  constructor(state: State, endOf: EndOf) {
    this.#state = state;
    this.#endOf = endOf;
  }

  /** Call when the state has changed. */
  forget(): void {
    this.#inOrder = undefined;
  }

  /** The earliest way if run times show one, else any way among those that have what it needs. */
  enoughOnceGone(attempt: AdmissionAttempt, competitors: readonly Competitor[]): string[] {
    const own = label(jobOf(attempt.info.workload), '');
    const isOthers = ({ job }: Competitor): boolean => label(job, '') !== own;
    return (
      earliestWay(attempt, this.#candidates(competitors).filter(isOthers)) ??
      anyWay(attempt, competitors.filter(isOthers))
    );
  }

  /** Every Workload that runs, or once the allowance is used up, the competitors alone. The first to end comes first. */
  #candidates(competitors: readonly Competitor[]): Ending[] {
    if (this.#allowance <= 0) return this.#byEnd([...new Map(competitors.map((it) => [it.info, it])).values()]);
    const running = this.#state.workloads.values().filter(({ reservation }) => reservation);
    this.#inOrder ??= this.#byEnd([...running.map((info) => competitorOf(this.#state, info))]);
    this.#allowance -= this.#inOrder.length;
    return this.#inOrder;
  }

  #byEnd(competitors: readonly Competitor[]): Ending[] {
    return competitors
      .flatMap((competitor) => {
        const at = competitor.info && this.#endOf(competitor.info.workload);
        return at === undefined ? [] : { ...competitor, at };
      })
      .sort((a, b) => a.at - b.at);
  }
}

/** Finds the first end after which there is enough, and then, from the last back, the earlier ones that it takes too. */
function earliestWay(attempt: AdmissionAttempt, inOrder: readonly Ending[]): string[] | undefined {
  const needed: Ending[] = [];
  const fewestOf = (most: number): number | undefined =>
    fewest(most, (count) => runsWithout(attempt, [...needed, ...inOrder.slice(0, count)]));
  let count = inOrder.length > 0 ? fewestOf(inOrder.length) : undefined;
  while (count && needed.length < MAX_NAMED) {
    needed.push(inOrder[count - 1] as Ending);
    count = fewestOf(count - 1);
  }
  const [last] = needed;
  if (!last) return undefined;
  const earlier = count === 0 ? [] : ['some others'];
  const names = [...namesOf(attempt, needed), ...earlier];
  return [`${enoughOnce(names)}, in about ${span(last.at - attempt.now)}`];
}

/** The smallest count up to `most` that passes. Small ones are the cheapest to try, so they come first. */
function fewest(most: number, passes: (count: number) => boolean): number | undefined {
  let [low, high] = [-1, 0];
  while (!passes(high)) {
    if (high === most) return undefined;
    [low, high] = [high, Math.min(most, 4 * high + 1)];
  }
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle;
  }
  return high;
}

/** One competitor whose end would be enough, or else the first few whose ends would be. */
function anyWay(attempt: AdmissionAttempt, all: readonly Competitor[]): string[] {
  const byJob = Map.groupBy(all, ({ job }) => label(job, ''));
  const competitors = [...byJob.values()].map(([first]) => first as Competitor).slice(0, MAX_TRIED);
  const enough = [
    ...competitors.map((competitor) => [competitor]),
    ...competitors.map((_, i) => competitors.slice(0, i + 1)),
  ].find((gone) => runsWithout(attempt, gone));
  return enough ? [enoughOnce(namesOf(attempt, enough))] : [];
}

function runsWithout(attempt: AdmissionAttempt, gone: readonly Competitor[]): boolean {
  const charge = (sign: 1 | -1): void => {
    for (const { info } of gone) info?.reservation?.queue.quotaNode.charge(info.reservation.usage, sign);
  };
  charge(-1);
  try {
    const occupants = gone.flatMap((competitor) => competitor.occupants);
    return attempt.state.occupancy.engine.ledger.without(occupants, () => searchFlavors(attempt).kind === 'assigned');
  } finally {
    charge(1);
  }
}

function namesOf({ info }: AdmissionAttempt, competitors: readonly Competitor[]): string[] {
  return [...new Set(competitors.map(({ job }) => label(job, info.workload.metadata.namespace)))];
}

function enoughOnce(names: readonly string[]): string {
  return `There is enough for it once ${some(names)} ${names.length > 1 ? 'end' : 'ends'}`;
}
