import { own } from '../../../api/meta.ts';
import type { NodeInfo, Occupant } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { type FilterFactory, isSeen, type NodeFilter, type View } from '../filter.ts';
import { DomainCounts, type Term, termsOf } from './pod-terms.ts';

export const interPodAffinity: FilterFactory = (shape, view, gang) => {
  const repels = (other: PodShape): boolean =>
    termsOf(other, 'podAntiAffinity').some((term) => term.covers(shape, view));
  const repelling = view.ledger.directory.repelling(shape.namespace).filter((o) => isSeen(view, o) && repels(o.shape));
  const hasTerms = termsOf(shape, 'podAffinity').length + termsOf(shape, 'podAntiAffinity').length > 0;
  if (!hasTerms && repelling.length === 0 && !gang.some(repels)) return undefined;
  return new InterPodAffinity(shape, view, gang, repelling);
};

class InterPodAffinity implements NodeFilter {
  readonly predicate = 'InterPodAffinity';
  readonly #shape: PodShape;
  readonly #view: View;
  readonly #affinity: readonly Term[];
  readonly #antiAffinity: readonly Term[];
  /** The first such pod may go anywhere, or a group with affinity to itself could never start. */
  readonly #attractsItself: boolean;
  readonly #followsGang: boolean;
  /** Pods that match all of the affinity terms. */
  readonly #attracting = new DomainCounts();
  readonly #avoided = new DomainCounts();
  /** Pods whose own anti-affinity covers this one. */
  readonly #repelling = new DomainCounts();

  constructor(shape: PodShape, view: View, gang: readonly PodShape[], repelling: readonly Occupant[]) {
    this.#shape = shape;
    this.#view = view;
    this.#affinity = termsOf(shape, 'podAffinity');
    this.#antiAffinity = termsOf(shape, 'podAntiAffinity');
    this.#attractsItself = this.#isAttractedBy(shape);
    this.#followsGang = gang.some((other) => this.dependsOn(other));
    const { ledger } = view;
    const each = (occupants: Iterable<Occupant>, count: (occupant: Occupant, node: NodeInfo) => void): void => {
      for (const occupant of occupants) {
        const node = ledger.node(occupant.node);
        if (node) count(occupant, node);
      }
    };
    each(ledger.directory.candidates(this.#affinity[0]?.selector), (occupant, node) => {
      // Emptying the nodes is meant to make room, not to take away the pods that this one has to be near.
      if (isSeen(view, occupant) || !this.#attractsItself)
        this.#countAttracting(occupant.shape, node, occupant.pods ?? 1);
    });
    for (const term of this.#antiAffinity) {
      each(ledger.directory.candidates(term.selector), (occupant, node) => {
        if (isSeen(view, occupant) && term.covers(occupant.shape, view))
          this.#avoided.add(node, term.topologyKey, occupant.pods ?? 1);
      });
    }
    each(repelling, (occupant, node) => this.#countRepelling(occupant.shape, node, occupant.pods ?? 1));
  }

  test(node: NodeInfo): readonly string[] | undefined {
    const isFirst = this.#attractsItself && this.#attracting.total === 0;
    for (const { topologyKey } of this.#affinity) {
      if (own(node.labels, topologyKey) === undefined) return [`no label ${topologyKey}`];
      if (!isFirst && !this.#attracting.has(node, topologyKey)) return [`no pod to be near by ${topologyKey}`];
    }
    const avoided = this.#avoided.occupiedKey(node);
    if (avoided) return [`its anti-affinity by ${avoided}`];
    const repelled = this.#repelling.occupiedKey(node);
    return repelled ? [`another pod's anti-affinity by ${repelled}`] : undefined;
  }

  track(other: PodShape, node: NodeInfo, change: number): void {
    this.#countAttracting(other, node, change);
    this.#countRepelling(other, node, change);
    for (const term of this.#antiAffinity) {
      if (term.covers(other, this.#view)) this.#avoided.add(node, term.topologyKey, change);
    }
  }

  dependsOn(other: PodShape): boolean {
    return other !== this.#shape && this.#isAttractedBy(other);
  }

  limit(capacity: Map<NodeInfo, number>, count: number): number {
    const exclusive = this.#antiAffinity
      .filter((term) => term.covers(this.#shape, this.#view))
      .map((t) => t.topologyKey);
    for (const node of capacity.keys()) {
      if (exclusive.some((key) => own(node.labels, key) !== undefined)) capacity.set(node, 1);
    }
    // One pod to a domain; nodes without the key are each limited by their room alone.
    const bound = (nodes: readonly NodeInfo[]): number => {
      const sum = (some: readonly NodeInfo[] = []): number =>
        some.reduce((total, n) => total + (capacity.get(n) ?? 0), 0);
      const byKey = exclusive.map((key) => Map.groupBy(nodes, (node) => own(node.labels, key)));
      return Math.min(sum(nodes), ...byKey.map((d) => d.size - Number(d.has(undefined)) + sum(d.get(undefined))));
    };
    if (!this.#attractsItself || this.#attracting.total > 0 || this.#followsGang) return bound([...capacity.keys()]);
    // Wherever the first pod goes, the rest must follow.
    const domainOf = (node: NodeInfo): string =>
      JSON.stringify(this.#affinity.map((t) => own(node.labels, t.topologyKey)));
    let most = 0;
    for (const nodes of Map.groupBy(capacity.keys(), domainOf).values()) {
      const room = bound(nodes);
      most = Math.max(most, room);
      if (room < count) for (const node of nodes) capacity.delete(node);
    }
    return most;
  }

  #isAttractedBy(other: PodShape): boolean {
    return this.#affinity.length > 0 && this.#affinity.every((term) => term.covers(other, this.#view));
  }

  #countAttracting(other: PodShape, node: NodeInfo, change: number): void {
    if (!this.#isAttractedBy(other)) return;
    for (const { topologyKey } of this.#affinity) this.#attracting.add(node, topologyKey, change);
  }

  #countRepelling(other: PodShape, node: NodeInfo, change: number): void {
    for (const term of termsOf(other, 'podAntiAffinity')) {
      if (term.covers(this.#shape, this.#view)) this.#repelling.add(node, term.topologyKey, change);
    }
  }
}
