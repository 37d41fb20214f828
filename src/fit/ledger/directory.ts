import { own } from '../../api/meta.ts';
import type { LabelSelector } from '../../api/selectors.ts';
import type { Occupant } from './ledger.ts';

/** Selectors use few label keys. The bound keeps odd ones from making every change to the ledger slow. */
const MAX_INDEXED_KEYS = 32;
const ANY_NAMESPACE = '*';

type Index = Map<string, Set<Occupant>>;

/** Finds the occupants that a rule between pods is about, without going through them all. */
export class Directory {
  readonly #all: () => Iterable<Occupant>;
  /** By label key, then value. A key is indexed from when a selector first uses it. */
  readonly #byLabel = new Map<string, Index>();
  /** Occupants with required anti-affinity, by the namespace that their terms reach. */
  readonly #repelling: Index = new Map();

  constructor(all: () => Iterable<Occupant>) {
    this.#all = all;
  }

  add(occupant: Occupant): void {
    this.#file(occupant, put);
  }

  delete(occupant: Occupant): void {
    this.#file(occupant, take);
  }

  /** Every occupant that the selector matches, and perhaps others. */
  candidates(selector: LabelSelector | undefined): Iterable<Occupant> {
    if (!selector) return [];
    const exact = Object.entries(selector.matchLabels ?? {}).map(([key, value]) => ({ key, values: [value] }));
    const options = [...exact, ...(selector.matchExpressions ?? []).filter(({ operator }) => operator === 'In')];
    const lists = options.map(({ key, values = [] }) =>
      [...new Set(values)].map((v) => this.#indexOf(key).get(v) ?? new Set<Occupant>()),
    );
    const size = (sets: Set<Occupant>[]): number => sets.reduce((sum, set) => sum + set.size, 0);
    const [fewest] = lists.sort((a, b) => size(a) - size(b));
    return fewest ? fewest.flatMap((set) => [...set]) : this.#all();
  }

  /** Every occupant whose anti-affinity could cover a pod in this namespace. */
  repelling(namespace: string): Occupant[] {
    return [...(this.#repelling.get(namespace) ?? []), ...(this.#repelling.get(ANY_NAMESPACE) ?? [])];
  }

  #file(occupant: Occupant, change: typeof put): void {
    const { namespace, labels, spec } = occupant.shape;
    for (const [key, index] of this.#byLabel) change(index, own(labels, key), occupant);
    const terms = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    if (!terms?.length) return;
    const reachesOut = terms.some((term) => term.namespaces?.length || term.namespaceSelector);
    change(this.#repelling, reachesOut ? ANY_NAMESPACE : namespace, occupant);
  }

  #indexOf(key: string): Index {
    let index = this.#byLabel.get(key);
    if (!index) {
      if (this.#byLabel.size >= MAX_INDEXED_KEYS) this.#byLabel.clear();
      index = new Map();
      for (const occupant of this.#all()) put(index, own(occupant.shape.labels, key), occupant);
      this.#byLabel.set(key, index);
    }
    return index;
  }
}

function put(index: Index, value: string | undefined, occupant: Occupant): void {
  if (value !== undefined) index.set(value, (index.get(value) ?? new Set<Occupant>()).add(occupant));
}

function take(index: Index, value: string | undefined, occupant: Occupant): void {
  const set = value === undefined ? undefined : index.get(value);
  if (set?.delete(occupant) && set.size === 0) index.delete(value as string);
}
