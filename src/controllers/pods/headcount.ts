import { isTerminal, type Pod } from '../../api/core.ts';
import { ADMISSION_GATE, POD_SET } from '../../api/keys.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { isGated } from './gates.ts';

interface Tally {
  /** The live pods that can run, or are about to be let go. */
  readonly counted: Set<string>;
  /** Those that were refused, in the order in which they asked. */
  readonly surplus: Set<string>;
}

/** Counts the pods of each pod set that can run, so that no more are let go than have quota. */
export class Headcount {
  readonly #byPodSet = new Map<string, Tally>();
  readonly #retry: (pod: string) => void;

  /** `retry` is told of a refused pod whose turn may have come. */
  constructor(retry: (pod: string) => void) {
    this.#retry = retry;
  }

  follow(key: string, pod: Pod | undefined, old: Pod | undefined): void {
    const [podSet, was] = [podSetOf(pod), podSetOf(old)];
    if (was !== undefined && (was !== podSet || pod?.metadata.uid !== old?.metadata.uid)) this.#drop(was, key);
    const isQueued = pod?.spec.schedulingGates?.some(({ name }) => name === ADMISSION_GATE);
    if (pod && podSet !== undefined && !isQueued && !isGated(pod)) this.#tallyOf(podSet).counted.add(key);
  }

  /** Counts a gated pod, unless its pod set has that many others. It may be asked again. */
  admit(key: string, pod: Pod, count: number): boolean {
    const podSet = podSetOf(pod);
    if (podSet === undefined) return false;
    const { counted, surplus } = this.#tallyOf(podSet);
    counted.delete(key);
    const hasPlace = counted.size < count;
    if (hasPlace) surplus.delete(key);
    (hasPlace ? counted : surplus).add(key);
    return hasPlace;
  }

  #drop(podSet: string, key: string): void {
    const { counted, surplus } = this.#tallyOf(podSet);
    counted.delete(key);
    surplus.delete(key);
    const [next] = surplus;
    if (next !== undefined && surplus.delete(next)) this.#retry(next);
    if (counted.size + surplus.size === 0) this.#byPodSet.delete(podSet);
  }

  #tallyOf(podSet: string): Tally {
    const tally = this.#byPodSet.get(podSet) ?? { counted: new Set(), surplus: new Set() };
    this.#byPodSet.set(podSet, tally);
    return tally;
  }
}

/** Undefined for a pod of no Workload, and for one that has ended or is being deleted. */
function podSetOf(pod: Pod | undefined): string | undefined {
  const workload = pod && !isTerminal(pod) && !pod.metadata.deletionTimestamp ? workloadOf(pod) : undefined;
  return workload && `${workload}/${pod?.metadata.labels?.[POD_SET]}`;
}
