import type { NodeInfo, Occupant } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { Pace, type Task } from '../../model/task.ts';
import { type FilterFactory, isSeen, type NodeFilter, type Tracker, type View } from '../filter.ts';
import { NO_DOMAIN, type TopologyKey } from '../topology-keys.ts';
import { DomainCounts, type Term, termsOf } from './pod-terms.ts';

/** The work of asking the directory about one term, and of finding and counting one occupant's domain. */
const LOOKUP_WORK = 30;
const OCCUPANT_WORK = 8;
/** The work of reading one term of a pod that may not have been seen before. */
const COMPILE_WORK = 40;

export const interPodAffinity: FilterFactory = (shape, view, gang) => {
  const { affinity } = shape.spec;
  const repels = (other: PodShape): boolean => isRepelledBy(shape, other, view);
  const isConcerned =
    (affinity && termsOf(shape, 'podAffinity').length + termsOf(shape, 'podAntiAffinity').length > 0) ||
    gang.some(repels) ||
    view.ledger.directory.repelling(shape.namespace, shape.labels).some((o) => isSeen(view, o) && repels(o.shape));
  return isConcerned ? new InterPodAffinity(shape, view, gang) : undefined;
};

/** Whether the other pod's anti-affinity covers this one. */
export function isRepelledBy(shape: PodShape, other: PodShape, view: View): boolean {
  return termsOf(other, 'podAntiAffinity').some((term) => term.covers(shape, view));
}

/** Pods that keep this one out of their domains, by the key of those. */
class Obstacles {
  readonly #view: View;
  readonly #cause: string;
  readonly #byKey = new Map<string, DomainCounts>();
  /** Without the keys that no node has. */
  readonly #all: DomainCounts[] = [];

  constructor(view: View, cause: string) {
    this.#view = view;
    this.#cause = cause;
  }

  /** The counts to which a pod of this shape adds, given the terms that may cover it. */
  countsFor(terms: readonly Term[], shape: PodShape): DomainCounts[] {
    const keys = new Set(terms.filter((term) => term.covers(shape, this.#view)).map((term) => term.topologyKey));
    return Array.from(keys, (key) => this.by(key)).filter(({ key }) => key.size > 0);
  }

  by(key: string): DomainCounts {
    let counts = this.#byKey.get(key);
    if (!counts) {
      counts = new DomainCounts(this.#view.topologyKeys.of(key), `${this.#cause} by ${key}`);
      this.#byKey.set(key, counts);
      if (counts.key.size > 0) this.#all.push(counts);
    }
    return counts;
  }

  test(index: number): readonly string[] | undefined {
    if (this.#all.length > 2) this.#view.ledger.budget.count(this.#all.length >> 1);
    for (const counts of this.#all) if (counts.has(index)) return counts.causes;
    return undefined;
  }
}

class InterPodAffinity implements NodeFilter {
  readonly predicate = 'InterPodAffinity';
  readonly #shape: PodShape;
  readonly #view: View;
  readonly #gang: readonly PodShape[];
  readonly #affinity: readonly Term[];
  readonly #antiAffinity: readonly Term[];
  /** The first such pod may go anywhere, or a group with affinity to itself could never start. */
  #attractsItself = false;
  #followsGang = false;
  #countsOthers = false;
  /** The keys by which its pods avoid each other. */
  #exclusive: TopologyKey[] = [];
  /** Pods that match all of the affinity terms, by each key that those name. */
  #attracting: DomainCounts[] = [];
  readonly #avoided: Obstacles;
  /** Pods whose own anti-affinity covers this one. */
  readonly #repelling: Obstacles;
  /** By the terms of such pods, the counts that they add to. */
  readonly #repellingByTerms = new Map<readonly Term[], DomainCounts[]>();

  constructor(shape: PodShape, view: View, gang: readonly PodShape[]) {
    this.#shape = shape;
    this.#view = view;
    this.#gang = gang;
    this.#affinity = termsOf(shape, 'podAffinity');
    this.#antiAffinity = termsOf(shape, 'podAntiAffinity');
    this.#avoided = new Obstacles(view, 'its anti-affinity');
    this.#repelling = new Obstacles(view, "another pod's anti-affinity");
  }

  *prepare(): Task<void> {
    const [shape, view] = [this.#shape, this.#view];
    const { ledger, topologyKeys } = view;
    const pace = new Pace(ledger.budget);
    this.#attractsItself = this.#isAttractedBy(shape);
    this.#followsGang = this.#gang.some((other) => this.dependsOn(other));
    this.#attracting = Array.from(
      new Set(this.#affinity.map(({ topologyKey }) => topologyKey)),
      (key) => new DomainCounts(topologyKeys.of(key), `no pod to be near by ${key}`),
    );
    const [first] = this.#affinity;
    if (first) {
      const found = ledger.directory.candidates(first.selector, first.namespaces);
      // Emptying the nodes is meant to make room, not to take away the pods that this one has to be near.
      // The pods of a pending reservation may never come.
      const seen = found.filter((occupant) => !occupant.isPending && (isSeen(view, occupant) || !this.#attractsItself));
      yield* this.#count(seen, (other) => (this.#isAttractedBy(other) ? this.#attracting : []));
    }
    const seenOf = (occupants: Occupant[]): Occupant[] =>
      view.emptied ? occupants.filter((occupant) => isSeen(view, occupant)) : occupants;
    for (const term of this.#antiAffinity) {
      const seen = seenOf(ledger.directory.candidates(term.selector, term.namespaces));
      const counts = seen.length > 0 ? [this.#avoided.by(term.topologyKey)] : undefined;
      if (counts) yield* this.#count(seen, (other) => (term.covers(other, view) ? counts : []));
      if (pace.after(LOOKUP_WORK)) yield;
    }
    const repelling = seenOf(ledger.directory.repelling(shape.namespace, shape.labels));
    if (repelling.length > 0) yield* this.#count(repelling, (other) => this.#repellingCounts(other));
    this.#exclusive = this.#avoided.countsFor(this.#antiAffinity, shape).map(({ key }) => key);
  }

  premise(): string | undefined {
    return this.#countsOthers ? undefined : '';
  }

  test({ index }: NodeInfo): readonly string[] | undefined {
    if (this.#attracting.length > 0) {
      this.#view.ledger.budget.count(this.#attracting.length);
      const isFirst = this.#isFirst;
      for (const counts of this.#attracting) {
        if (counts.key.domainOf(index) === NO_DOMAIN) return [`no label ${counts.key.name}`];
        if (!isFirst && !counts.has(index)) return counts.causes;
      }
    }
    return this.#avoided.test(index) ?? this.#repelling.test(index);
  }

  inARow({ index }: NodeInfo): number {
    for (const key of this.#exclusive) if (key.domainOf(index) !== NO_DOMAIN) return 1;
    return Infinity;
  }

  tracker(other: PodShape): Tracker | undefined {
    const all = [
      ...(this.#isAttractedBy(other) ? this.#attracting : []),
      ...this.#avoided.countsFor(this.#antiAffinity, other),
      ...this.#repellingCounts(other),
    ];
    if (all.length === 0) return undefined;
    const { budget } = this.#view.ledger;
    return ({ index }, change) => {
      if (all.length > 2) budget.count(all.length >> 2);
      for (const counts of all) counts.add(index, change);
    };
  }

  dependsOn(other: PodShape): boolean {
    return other !== this.#shape && this.#isAttractedBy(other);
  }

  limit(capacity: Map<NodeInfo, number>, count: number): number {
    const isTied = this.#isFirst && !this.#followsGang;
    if (!isTied && this.#exclusive.length === 0) return Infinity;
    this.#view.ledger.budget.count(4 * capacity.size * (this.#exclusive.length + 2 * this.#attracting.length));
    for (const node of capacity.keys()) if (this.inARow(node) === 1) capacity.set(node, 1);
    if (!isTied) return this.#bound([...capacity.keys()], capacity);
    // Wherever the first pod goes, the rest must follow.
    const domainOf = ({ index }: NodeInfo): string => this.#attracting.map(({ key }) => key.domainOf(index)).join();
    let most = 0;
    for (const nodes of Map.groupBy(capacity.keys(), domainOf).values()) {
      const room = this.#bound(nodes, capacity);
      most = Math.max(most, room);
      if (room < count) for (const node of nodes) capacity.delete(node);
    }
    return most;
  }

  /** One pod to a domain; nodes without the key are each limited by their room alone. */
  #bound(nodes: readonly NodeInfo[], capacity: ReadonlyMap<NodeInfo, number>): number {
    let bound = nodes.reduce((sum, node) => sum + (capacity.get(node) ?? 0), 0);
    for (const key of this.#exclusive) {
      const domains = new Set<number>();
      let outside = 0;
      for (const node of nodes) {
        const domain = key.domainOf(node.index);
        if (domain === NO_DOMAIN) outside += capacity.get(node) ?? 0;
        else domains.add(domain);
      }
      bound = Math.min(bound, domains.size + outside);
    }
    return bound;
  }

  get #isFirst(): boolean {
    return this.#attractsItself && this.#attracting.every(({ total }) => total === 0);
  }

  #isAttractedBy(other: PodShape): boolean {
    return this.#affinity.length > 0 && this.#affinity.every((term) => term.covers(other, this.#view));
  }

  #repellingCounts(other: PodShape): DomainCounts[] {
    const terms = termsOf(other, 'podAntiAffinity');
    let counts = this.#repellingByTerms.get(terms);
    if (!counts) {
      this.#view.ledger.budget.count(COMPILE_WORK * terms.length);
      counts = this.#repelling.countsFor(terms, this.#shape);
      this.#repellingByTerms.set(terms, counts);
    }
    return counts;
  }

  /** Occupants of one shape tend to come together, so a shape is judged once for each run of them. */
  *#count(occupants: readonly Occupant[], countsOf: (shape: PodShape) => readonly DomainCounts[]): Task<void> {
    const { ledger } = this.#view;
    const pace = new Pace(ledger.budget);
    let last: PodShape | undefined;
    let all: readonly DomainCounts[] = [];
    for (const { node: name, shape, pods = 1 } of occupants) {
      if (shape !== last) [last, all] = [shape, countsOf(shape)];
      const node = all.length > 0 ? ledger.node(name) : undefined;
      if (node) {
        for (const counts of all) counts.add(node.index, pods);
        this.#countsOthers = true;
      }
      if (pace.after(OCCUPANT_WORK + all.length)) yield;
    }
  }
}
