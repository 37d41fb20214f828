/**
 * A victim that awaits new nodes gives back headroom rather than room. A preemptor may also count on nodes that are on
 * their way for no gang, as those of its victims will be.
 */
import { probeFor } from '../../fit/filters/probe.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';
import { partNeedingRoom } from '../requests/node-check.ts';
import type { PodSetFit } from '../requests/pod-set-fits.ts';
import type { AdmissionAttempt } from '../state/attempt.ts';
import { byExpendability, permitted } from './candidates.ts';

/** The most expendable so many are considered. */
const MAX_BOOKERS = 32;

export class HeadroomTrial {
  /** The possible victims that have booked headroom which the preemptor could use. */
  readonly bookers: ReadonlySet<WorkloadInfo>;
  /** The pods that need room on the nodes that exist: those that have some, or that no headroom could take. */
  readonly gang: readonly PodSetFit[];
  readonly #podsWithout: (victims: readonly WorkloadInfo[]) => readonly PodSetFit[];
  readonly #known = new Map<string, boolean>();

  private constructor(
    bookers: readonly WorkloadInfo[],
    gang: readonly PodSetFit[],
    podsWithout: (victims: readonly WorkloadInfo[]) => readonly PodSetFit[],
  ) {
    this.bookers = new Set(bookers);
    this.gang = gang;
    this.#podsWithout = podsWithout;
  }

  /** `pods` is the gang without its shortfalls. Undefined if no victim could make them smaller. */
  static of(
    attempt: AdmissionAttempt,
    pods: readonly PodSetFit[],
    gang: readonly PodSetFit[],
  ): HeadroomTrial | undefined {
    const { state, info, now, countsOn } = attempt;
    const { scaleUps, occupancy } = state;
    if (!gang.some(({ shortfall }) => shortfall && shortfall.pods > shortfall.lasting)) return undefined;
    const isRival = scaleUps.rivalsOf(pods);
    const bookers = (isRival && countsOn === 'victims' ? permitted(attempt).filter(isRival) : [])
      .sort(byExpendability)
      .slice(0, MAX_BOOKERS);
    const podsWithout = (victims: readonly WorkloadInfo[]): readonly PodSetFit[] =>
      scaleUps.withShortfalls(info, pods, now, { among: bookers, victims });
    const best = podsWithout(bookers);
    const isBetter = best.some((set, index) => shortfallOf(set) < shortfallOf(gang[index]));
    if (!isBetter || best.some(({ shortfall }) => shortfall?.isInDoubt)) return undefined;
    const needed = best.map((set, index) => {
      const { shortfall } = gang[index] as PodSetFit;
      const free = shortfall
        ? Math.min(shortfall.pods, probeFor(occupancy.engine.now, set).scan().total(set.count))
        : 0;
      return shortfall && free > shortfallOf(set) ? { ...set, shortfall: { ...shortfall, pods: free } } : set;
    });
    return new HeadroomTrial(bookers, partNeedingRoom(needed), podsWithout);
  }

  /** The whole gang, with the shortfalls that it has once these have left. */
  podsWithout(victims: Iterable<WorkloadInfo>): readonly PodSetFit[] {
    return this.#podsWithout([...victims].filter((victim) => this.bookers.has(victim)));
  }

  /** Whether new nodes can then take all the pods that are not in `gang`. */
  isEnoughWithout(isVictim: (info: WorkloadInfo) => boolean): boolean {
    const victims = [...this.bookers].filter(isVictim);
    const key = victims.map((victim) => victim.key).join();
    const isEnough =
      this.#known.get(key) ??
      this.#podsWithout(victims).every(
        (set) => shortfallOf(set) <= (this.gang.find(({ name }) => name === set.name)?.count ?? 0),
      );
    this.#known.set(key, isEnough);
    return isEnough;
  }
}

function shortfallOf(set: PodSetFit | undefined): number {
  return set?.shortfall?.pods ?? 0;
}
