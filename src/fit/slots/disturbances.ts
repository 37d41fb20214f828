import type { PodAffinityTerm, PodSpec } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import { own } from '../../api/meta.ts';
import { matchesSelector } from '../../api/selectors.ts';
import type { View } from '../filters/filter.ts';
import { keysOf, rulesOf, selectorOf, termsOf } from '../filters/predicates/pod-terms.ts';
import type { PodShape } from '../model/shape.ts';
import type { ReservedRoom, SlotSet } from './slot-set.ts';

/** A pod set that is further behind than this takes itself for disturbed. So does one that has tested more terms. */
const KEPT = 2048;
const MAX_TERMS_TESTED = 4 * KEPT;
const ANY_NAMESPACE = '*';

type Disturbance =
  | { readonly kind: 'came' | 'left'; readonly shape: PodShape }
  /** With `movesPods`, the pods on the node may now be in other topology domains, or in none. */
  | { readonly kind: 'node'; readonly movesPods: boolean };

/**
 * What has happened to the cluster other than by plan. Checking the rules between pods takes a look at every pod that
 * they select, so for each pod of a large gang it would be quadratic. It is needed only after something that bears on them.
 */
export class Disturbances {
  readonly #view: View;
  readonly #latest: Disturbance[] = [];
  /** By namespace and label key, how many occupants have anti-affinity that reads that label. */
  readonly #readers = new Map<string, number>();
  #last: { spec: PodSpec; namespace: string; labels: Set<string> } | undefined;
  #count = 0;

  constructor(view: View) {
    this.#view = view;
  }

  /** How many there have been. */
  get count(): number {
    return this.#count;
  }

  note(disturbance: Disturbance): void {
    this.#latest[this.#count++ % KEPT] = disturbance;
  }

  /** To be told of every pod and reserved room that enters or leaves the ledger, by plan or not. */
  follow({ namespace, spec }: PodShape, change: 1 | -1): void {
    const terms = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    if (!terms) return;
    // A gang's rooms come and go one after another.
    if (this.#last?.spec !== spec || this.#last.namespace !== namespace) {
      const scopeOf = (term: PodAffinityTerm): string =>
        term.namespaces?.length || term.namespaceSelector ? ANY_NAMESPACE : namespace;
      const labels = new Set(terms.flatMap((term) => keysOf(term).map((key) => `${scopeOf(term)} ${key}`)));
      this.#last = { spec, namespace, labels };
    }
    for (const label of this.#last.labels) {
      const readers = (this.#readers.get(label) ?? 0) + change;
      if (readers > 0) this.#readers.set(label, readers);
      else this.#readers.delete(label);
    }
  }

  /** Whether the rules between pods held for this room when they were last checked, and still do for this pod in it. */
  spares(room: ReservedRoom, pod: PodShape = room.shape): boolean {
    const { set, shape, checkedAt } = room;
    if (shape !== set.shape || checkedAt < set.disturbedAt) return false;
    this.#catchUp(set);
    return checkedAt >= set.disturbedAt && this.isAlike(shape, pod);
  }

  /** A real pod has more labels than its template. That matters only if a rule reads one of them. */
  isAlike(plan: PodShape, real: PodShape): boolean {
    if (plan === real) return true;
    if (!sameJson(termsOfPlacing(plan), termsOfPlacing(real))) return false;
    const read = new Set(rulesOf(plan).flatMap(keysOf));
    const isRead = (key: string): boolean =>
      read.has(key) || this.#readers.has(`${real.namespace} ${key}`) || this.#readers.has(`${ANY_NAMESPACE} ${key}`);
    return Object.keys({ ...plan.labels, ...real.labels }).every(
      (key) => own(plan.labels, key) === own(real.labels, key) || !isRead(key),
    );
  }

  /** Finds the latest disturbance that bears on the pod set. */
  #catchUp(set: SlotSet): void {
    const seen = set.disturbancesSeen;
    if (seen === this.#count) return;
    set.disturbancesSeen = this.#count;
    const ownTerms = rulesOf(set.shape).length;
    let tested = 0;
    for (let at = this.#count; at > seen; at--) {
      const each = this.#latest[(at - 1) % KEPT] as Disturbance;
      tested += ownTerms + (each.kind === 'came' ? termsOf(each.shape, 'podAntiAffinity').length : 0);
      if (this.#count - at >= KEPT || tested > MAX_TERMS_TESTED || this.#bearsOn(set.shape, each)) {
        set.disturbedAt = at;
        return;
      }
    }
  }

  #bearsOn(plan: PodShape, disturbance: Disturbance): boolean {
    const spreads = plan.spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === 'DoNotSchedule');
    if (disturbance.kind === 'node') return disturbance.movesPods || Boolean(spreads?.length);
    const { kind, shape } = disturbance;
    const covers = (owner: PodShape, terms: 'podAffinity' | 'podAntiAffinity', other: PodShape): boolean =>
      termsOf(owner, terms).some((term) => term.covers(other, this.#view));
    return (
      (shape.namespace === plan.namespace &&
        spreads?.some((spread) => matchesSelector(selectorOf(spread, plan), shape.labels))) ||
      // Even a pod that comes can fail an affinity, as only the first of a group may go anywhere.
      covers(plan, 'podAffinity', shape) ||
      (kind === 'came' && (covers(plan, 'podAntiAffinity', shape) || covers(shape, 'podAntiAffinity', plan)))
    );
  }
}

/** Whether kube-scheduler keeps these pods to a spread constraint. */
export function isSpread({ spec }: PodShape): boolean {
  return (
    spec.topologySpreadConstraints?.some(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule') === true
  );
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
