import { type Labels, own } from '../../api/meta.ts';
import { type LabelSelector, matchesSelector } from '../../api/selectors.ts';
import type { Budget } from '../model/budget.ts';
import type { Occupant } from './ledger.ts';
import { MultiMap } from './multi-map.ts';
import { Pass } from './pass.ts';

/** Selectors use few label keys. The bound keeps odd ones from making every change to the ledger slow. */
const MAX_KEYS = 16;
/** A key gives way to another only after this many questions without it, so that many keys do not evict each other. */
const IDLE_QUESTIONS = 256;

/** The work of testing one set of labels, and of filing it under one key. */
const MATCH_WORK = 8;
const FILE_WORK = 15;

interface KeyIndex {
  readonly byValue: MultiMap<string, Labels>;
  /** Files the labels that were there before the key was first used. */
  filing: Pass<Labels> | undefined;
  lastUsed: number;
}

/** Occupants by their labels. The pods of one template share a labels object, and are filed and tested as one. */
export class LabelIndex {
  readonly #byLabels = new MultiMap<Labels, Occupant>();
  /** A key is indexed from when a selector first uses it. */
  readonly #byKey = new Map<string, KeyIndex>();
  #questions = 0;

  get isEmpty(): boolean {
    return this.#byLabels.size === 0;
  }

  add(occupant: Occupant): void {
    if (this.#byLabels.add(occupant.shape.labels, occupant)) this.#file(occupant.shape.labels, 'add');
  }

  delete(occupant: Occupant): void {
    if (this.#byLabels.delete(occupant.shape.labels, occupant)) this.#file(occupant.shape.labels, 'delete');
  }

  /** The occupants that the selector matches. The budget may stop it while it indexes a new key. */
  matching(selector: LabelSelector, budget: Budget): Occupant[] {
    this.#questions++;
    const required = requiredLabelsOf(selector);
    let fewest = { size: this.#byLabels.size, lists: [this.#byLabels.keys()] };
    for (const { key, values } of required) {
      const byValue = fewest.size > 1 ? this.#indexOf(key, budget) : undefined;
      if (!byValue) continue;
      const size = values.reduce((sum, value) => sum + byValue.sizeOf(value), 0);
      if (size < fewest.size) fewest = { size, lists: Array.from(new Set(values), (value) => byValue.get(value)) };
    }
    const terms = required.reduce((sum, { values }) => sum + values.length, selector.matchExpressions?.length ?? 0);
    budget.count((fewest.size + 1) * (MATCH_WORK + terms));
    const found: Occupant[] = [];
    for (const list of fewest.lists)
      for (const labels of list) if (matchesSelector(selector, labels)) this.#byLabels.appendTo(found, labels);
    return found;
  }

  #file(labels: Labels, change: 'add' | 'delete'): void {
    for (const [key, { byValue }] of this.#byKey) {
      const value = own(labels, key);
      if (value !== undefined) byValue[change](value, labels);
    }
  }

  /** Undefined if there is no space for another key. */
  #indexOf(key: string, budget: Budget): MultiMap<string, Labels> | undefined {
    const index = this.#byKey.get(key) ?? (this.#makeSpace() ? this.#create(key) : undefined);
    if (!index) return undefined;
    index.lastUsed = this.#questions;
    index.filing?.finish(budget);
    index.filing = undefined;
    return index.byValue;
  }

  #makeSpace(): boolean {
    if (this.#byKey.size < MAX_KEYS) return true;
    for (const [key, { lastUsed }] of this.#byKey)
      if (this.#questions - lastUsed > IDLE_QUESTIONS) return this.#byKey.delete(key);
    return false;
  }

  #create(key: string): KeyIndex {
    const byValue = new MultiMap<string, Labels>();
    const filing = new Pass([...this.#byLabels.keys()], (labels) => {
      const value = own(labels, key);
      if (value !== undefined && this.#byLabels.sizeOf(labels) > 0) byValue.add(value, labels);
      return FILE_WORK;
    });
    const index = { byValue, filing, lastUsed: 0 };
    this.#byKey.set(key, index);
    return index;
  }
}

/** For each of these keys, whatever the selector matches has one of the values. */
export function requiredLabelsOf({
  matchLabels = {},
  matchExpressions = [],
}: LabelSelector): { key: string; values: readonly string[] }[] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, values: [value] })),
    ...matchExpressions.filter(({ operator }) => operator === 'In').map(({ key, values = [] }) => ({ key, values })),
  ];
}
