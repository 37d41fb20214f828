import type { SpreadConstraint } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import { type LabelSelector, matchesSelector } from '../../../api/selectors.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { type FilterFactory, isSeen, type View } from '../filter.ts';
import { nodeAffinity } from './node-affinity.ts';
import { isUnforeseeable, selectorOf } from './pod-terms.ts';
import { taintToleration } from './taint-toleration.ts';

export const podTopologySpread: FilterFactory = (shape, view, gang) => {
  const hard = shape.spec.topologySpreadConstraints?.filter(
    (each) => each.whenUnsatisfiable === 'DoNotSchedule' && !isUnforeseeable(each, shape),
  );
  if (!hard?.length) return undefined;
  const hasKeys = (node: NodeInfo): boolean =>
    hard.every(({ topologyKey }) => own(node.labels, topologyKey) !== undefined);
  const nodes = view.ledger.nodes.filter((node) => node.present && hasKeys(node));
  const spreads = hard.map((constraint) => new Spread(constraint, shape, view, nodes));
  return {
    predicate: 'PodTopologySpread',
    test(node) {
      for (const spread of spreads) {
        const cause = spread.refuses(node);
        if (cause) return [cause];
      }
      return undefined;
    },
    track(other, node, change) {
      for (const spread of spreads) spread.count(other, node, change);
    },
    dependsOn: (other) => spreads.some((spread) => spread.counts(other)),
    limit(capacity) {
      for (const node of capacity.keys()) if (!hasKeys(node)) capacity.delete(node);
      const ownOnly = spreads.filter((spread) => gang.every((other) => spread.counts(other) === (other === shape)));
      return Math.min(...ownOnly.map((spread) => spread.limit(capacity)));
    },
  };
};

/**
 * One constraint, with the number of matching pods in each domain that counts. A pod that may or may not be there when
 * this one is bound is given the benefit of the doubt: it raises the minimum, but is not held against its own domain.
 */
class Spread {
  readonly #constraint: SpreadConstraint;
  readonly #namespace: string;
  readonly #selector: LabelSelector | undefined;
  readonly #itself: number;
  readonly #eligible = new Set<NodeInfo>();
  readonly #pods = new Map<string, number>();
  /** Those of `#pods` that may not be there. */
  readonly #uncertain = new Map<string, number>();
  /** By number of pods, how many domains have it. That keeps the minimum cheap to follow. */
  readonly #domainsWith: number[] = [];
  #least = 0;

  constructor(constraint: SpreadConstraint, shape: PodShape, view: View, nodes: readonly NodeInfo[]) {
    const selector = selectorOf(constraint, shape);
    const isEmpty = !Object.keys(selector?.matchLabels ?? {}).length && !selector?.matchExpressions?.length;
    this.#constraint = constraint;
    this.#namespace = shape.namespace;
    // An empty selector counts no pods, yet the pod itself matches it.
    this.#selector = isEmpty ? undefined : selector;
    this.#itself = Number(matchesSelector(selector, shape.labels));
    for (const node of nodes) {
      if (constraint.nodeAffinityPolicy !== 'Ignore' && !nodeAffinity.passes(shape.spec, node)) continue;
      if (constraint.nodeTaintsPolicy === 'Honor' && !taintToleration.passes(shape.spec, node)) continue;
      this.#eligible.add(node);
      this.#pods.set(this.#domainOf(node), 0);
    }
    this.#domainsWith[0] = this.#pods.size;
    for (const occupant of view.ledger.directory.candidates(this.#selector)) {
      const node = view.ledger.node(occupant.node);
      if (!node || occupant.terminating || !this.count(occupant.shape, node, occupant.pods ?? 1)) continue;
      if (isSeen(view, occupant) && !(view.rechecks && occupant.promised)) continue;
      this.#uncertain.set(
        this.#domainOf(node),
        (this.#uncertain.get(this.#domainOf(node)) ?? 0) + (occupant.pods ?? 1),
      );
    }
  }

  counts({ namespace, labels }: PodShape): boolean {
    return namespace === this.#namespace && matchesSelector(this.#selector, labels);
  }

  /** Returns whether the pod counts. */
  count(shape: PodShape, node: NodeInfo, change: number): boolean {
    if (!this.#eligible.has(node) || !this.counts(shape)) return false;
    const before = this.#pods.get(this.#domainOf(node)) ?? 0;
    const after = before + change;
    this.#pods.set(this.#domainOf(node), after);
    this.#domainsWith[before] = (this.#domainsWith[before] ?? 0) - 1;
    this.#domainsWith[after] = (this.#domainsWith[after] ?? 0) + 1;
    if (after < this.#least) this.#least = after;
    while (!this.#domainsWith[this.#least]) this.#least++;
    return true;
  }

  refuses(node: NodeInfo): string | undefined {
    const { topologyKey, maxSkew } = this.#constraint;
    const domain = own(node.labels, topologyKey);
    if (domain === undefined) return `no label ${topologyKey}`;
    const skew = this.#certainIn(domain) + this.#itself - (this.#hasEnoughDomains ? this.#least : 0);
    return skew > maxSkew ? `too much skew by ${topologyKey}` : undefined;
  }

  /** No domain can get further than `maxSkew` ahead of the one that can be filled least. */
  limit(capacity: ReadonlyMap<NodeInfo, number>): number {
    const room = new Map<string, number>();
    for (const [node, pods] of capacity) room.set(this.#domainOf(node), (room.get(this.#domainOf(node)) ?? 0) + pods);
    const reach = this.#pods.entries().reduce((min, [d, pods]) => Math.min(min, pods + (room.get(d) ?? 0)), Infinity);
    const top = (this.#hasEnoughDomains ? reach : 0) + this.#constraint.maxSkew;
    return room.entries().reduce((sum, [d, most]) => sum + Math.min(most, Math.max(0, top - this.#certainIn(d))), 0);
  }

  #certainIn(domain: string): number {
    return (this.#pods.get(domain) ?? 0) - (this.#uncertain.get(domain) ?? 0);
  }

  get #hasEnoughDomains(): boolean {
    return this.#pods.size >= (this.#constraint.minDomains ?? 1);
  }

  #domainOf(node: NodeInfo): string {
    return own(node.labels, this.#constraint.topologyKey) ?? '';
  }
}
