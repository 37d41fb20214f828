import { isDeepStrictEqual } from 'node:util';
import { own } from '../../api/meta.ts';
import { keysOf, rulesOf } from '../filters/predicates/pod-terms.ts';
import type { Ledger, Occupant } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';

/** Knows when the rules between pods need no second look, which for each pod of a large gang would be quadratic. */
export class Assurance {
  readonly #ledger: Ledger;
  /** The holds planned since the last disturbance, each with the ledger's `nodesVersion` at the time. */
  #planned = new WeakMap<Occupant, number>();
  /** By namespace, the labels that the anti-affinity of some pod or slot reads. */
  readonly #watched = new Map<string, Set<string>>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  planned(hold: Occupant): void {
    this.#planned.set(hold, this.#ledger.nodesVersion);
    this.#watched.clear();
  }

  /** A pod or a slot came or went other than by plan. */
  disturb(): void {
    this.#planned = new WeakMap();
    this.#watched.clear();
  }

  /** Whether what was found for the hold is true of this pod now. */
  covers(hold: Occupant, real: PodShape): boolean {
    return this.#planned.get(hold) === this.#ledger.nodesVersion && this.#isAlike(hold.shape, real);
  }

  /** A pod has been bound, in place of this hold if it had one. */
  arrived(pod: Occupant, hold: Occupant | undefined): void {
    if (hold?.node !== pod.node || !this.covers(hold, pod.shape)) this.disturb();
  }

  /** A real pod has more labels than its template. That matters only if a rule reads one of them. */
  #isAlike(plan: PodShape, real: PodShape): boolean {
    if (!isDeepStrictEqual(termsOfPlacing(plan), termsOfPlacing(real))) return false;
    const read = rulesOf(plan).flatMap(keysOf);
    return Object.keys({ ...plan.labels, ...real.labels })
      .filter((key) => own(plan.labels, key) !== own(real.labels, key))
      .every((key) => !read.includes(key) && !this.#watchedIn(real.namespace).has(key));
  }

  #watchedIn(namespace: string): Set<string> {
    const keys =
      this.#watched.get(namespace) ??
      new Set(this.#ledger.directory.repelling(namespace).flatMap(({ shape }) => rulesOf(shape).flatMap(keysOf)));
    this.#watched.set(namespace, keys);
    return keys;
  }
}

/** What the rules between pods read of a spec. Spread also reads which nodes the pod may use. */
function termsOfPlacing(shape: PodShape): unknown[] {
  const { affinity, nodeSelector, tolerations, topologySpreadConstraints: spreads = [] } = shape.spec;
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return [
    rulesOf(shape),
    spreads.some(({ nodeAffinityPolicy }) => nodeAffinityPolicy !== 'Ignore') && [{ ...nodeSelector }, required],
    spreads.some(({ nodeTaintsPolicy }) => nodeTaintsPolicy === 'Honor') && tolerations,
  ];
}
