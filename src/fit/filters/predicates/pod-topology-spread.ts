import type { PodSpec, SpreadConstraint } from '../../../api/core.ts';
import { type LabelSelector, matchesSelector } from '../../../api/selectors.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { Pace, type Task } from '../../model/task.ts';
import { type Balance, type FilterFactory, isSeen, type View } from '../filter.ts';
import type { Site } from '../sites.ts';
import { NO_DOMAIN, type TopologyKey } from '../topology-keys.ts';
import { isUnforeseeable, matchWork, selectorOf } from './pod-terms.ts';
import { taintToleration } from './taint-toleration.ts';

/** The work of asking the directory about one selector, and of finding and counting one occupant's domain. */
const LOOKUP_WORK = 30;
const OCCUPANT_WORK = 8;

export const podTopologySpread: FilterFactory = (shape, view, gang) => {
  const hard = hardConstraintsOf(shape);
  if (!hard?.length) return undefined;
  const { ledger, topologyKeys } = view;
  const spreads: Spread[] = [];
  /** Those that count the pod's own kind, and no other pods of the gang. */
  const ownOnly: Spread[] = [];
  let hasKeys = new Uint8Array();
  return {
    predicate: 'PodTopologySpread',
    *prepare() {
      const pace = new Pace(ledger.budget);
      const keys: TopologyKey[] = [];
      hasKeys = new Uint8Array(ledger.nodes.length).fill(1);
      for (const { topologyKey } of hard) {
        const key = topologyKeys.of(topologyKey);
        keys.push(key);
        for (let index = 0; index < hasKeys.length; index++) if (key.domainOf(index) === NO_DOMAIN) hasKeys[index] = 0;
        if (pace.after(hasKeys.length >> 3)) yield;
      }
      const byPolicies = new Map<string, Uint8Array>();
      for (const [position, constraint] of hard.entries()) {
        const policies = `${constraint.nodeAffinityPolicy} ${constraint.nodeTaintsPolicy}`;
        const included = byPolicies.get(policies) ?? includedBy(constraint, shape.spec, view, hasKeys);
        byPolicies.set(policies, included);
        const spread = new Spread(constraint, shape, keys[position] as TopologyKey, included);
        yield* spread.prepare(view);
        spreads.push(spread);
        if (gang.every((other) => spread.counts(other) === (other === shape))) ownOnly.push(spread);
        if (pace.after(LOOKUP_WORK + (included.length >> 2) + gang.length * spread.matchWork)) yield;
      }
    },
    // A domain that the gang does not use is empty, so only the number of domains matters.
    premise: () =>
      spreads.some(({ countsOthers }) => countsOthers)
        ? undefined
        : spreads.map(({ includedDomains }) => includedDomains).join(),
    test({ index }) {
      if (spreads.length > 2) ledger.budget.count(spreads.length >> 1);
      for (const spread of spreads) {
        const causes = spread.test(index);
        if (causes) return causes;
      }
      return undefined;
    },
    inARow({ index }) {
      let pods = Infinity;
      for (const spread of spreads) pods = Math.min(pods, spread.inARow(index));
      return pods;
    },
    tracker(other) {
      const counting = spreads.filter((spread) => spread.counts(other));
      ledger.budget.count(spreads.reduce((sum, spread) => sum + spread.matchWork, 0));
      if (counting.length === 0) return undefined;
      return ({ index }, change) => {
        if (counting.length > 2) ledger.budget.count(counting.length >> 1);
        for (const spread of counting) spread.add(index, change);
      };
    },
    dependsOn: (other) => spreads.some((spread) => spread.counts(other)),
    limit(capacity, _count, isAll) {
      for (const node of capacity.keys()) if (!hasKeys[node.index]) capacity.delete(node);
      if (!isAll) return Infinity;
      ledger.budget.count(ownOnly.reduce((sum, { domains }) => sum + capacity.size + (domains >> 2), 0));
      return Math.min(...ownOnly.map((spread) => spread.limit(capacity)));
    },
    balance: () =>
      spreads
        .filter((spread) => spread.counts(shape) && spread.domains > 1)
        .sort((a, b) => a.maxSkew * a.domains - b.maxSkew * b.domains)[0],
  };
};

/** Whether some spread constraint of the pod could count the other. */
export function isSpreadAgainst(shape: PodShape, other: PodShape): boolean {
  const constraints = shape.namespace === other.namespace ? hardConstraintsOf(shape) : undefined;
  return constraints?.some((each) => matchesSelector(selectorOf(each, shape), other.labels)) ?? false;
}

function hardConstraintsOf(shape: PodShape): SpreadConstraint[] | undefined {
  return shape.spec.topologySpreadConstraints?.filter(
    (each) => each.whenUnsatisfiable === 'DoNotSchedule' && !isUnforeseeable(each, shape),
  );
}

/** By node index, whether the node counts for the constraint. The answers for each policy come from a cached site. */
function includedBy(constraint: SpreadConstraint, spec: PodSpec, view: View, hasKeys: Uint8Array): Uint8Array {
  const { sites, ledger } = view;
  const { affinityOnly, tolerationsOnly } = halvesOf(spec);
  const isOnlyAffinity = sites.of(spec).tallies.every(({ predicate }) => predicate === 'NodeAffinity');
  const selected =
    constraint.nodeAffinityPolicy === 'Ignore' ? undefined : sites.of(isOnlyAffinity ? spec : affinityOnly);
  const tolerated = constraint.nodeTaintsPolicy === 'Honor' ? sites.of(tolerationsOnly) : undefined;
  const isTolerated = (node: NodeInfo, site: Site): boolean => {
    if (site.objection(node) !== 'NodeUnschedulable') return site.admits(node);
    // A site looks no further than the cordon, which this policy does not mind.
    ledger.budget.count(node.taints.length * (spec.tolerations?.length ?? 0));
    return taintToleration.passes(spec, node);
  };
  const included = hasKeys.slice();
  ledger.budget.count(included.length >> 1);
  for (let index = 0; index < included.length; index++) {
    const node = ledger.nodes[index] as NodeInfo;
    if ((selected && !selected.admits(node)) || (tolerated && !isTolerated(node, tolerated))) included[index] = 0;
  }
  return included;
}

const halves = new WeakMap<PodSpec, { affinityOnly: PodSpec; tolerationsOnly: PodSpec }>();

function halvesOf(spec: PodSpec): { affinityOnly: PodSpec; tolerationsOnly: PodSpec } {
  const { nodeSelector, affinity, tolerations } = spec;
  const both = halves.get(spec) ?? {
    affinityOnly: { containers: [], nodeSelector, affinity, tolerations: [{ operator: 'Exists' }] },
    tolerationsOnly: { containers: [], tolerations },
  };
  halves.set(spec, both);
  return both;
}

/**
 * One constraint, with the number of matching pods in each domain that counts. A pod that may or may not be there when
 * this one is bound is given the benefit of the doubt: it raises the minimum, but is not held against its own domain.
 */
class Spread implements Balance {
  readonly maxSkew: number;
  readonly matchWork: number;
  /** The number of domains that count. */
  readonly includedDomains: number;
  /** Whether it has found pods in the ledger to count. */
  countsOthers = false;
  readonly #key: TopologyKey;
  readonly #namespace: string;
  readonly #selector: LabelSelector | undefined;
  readonly #itself: number;
  readonly #countsItself: boolean;
  /** By node index, and by domain, whether it counts. */
  readonly #included: Uint8Array;
  readonly #isDomainIncluded: Uint8Array;
  readonly #hasEnoughDomains: boolean;
  /** By domain. */
  readonly #pods: Int32Array;
  /** Those of `#pods` that are sure to be there. */
  readonly #certain: Int32Array;
  /** By number of pods, how many domains have it. That keeps the minimum cheap to follow. */
  #domainsWith = new Int32Array(8);
  #least = 0;
  readonly #tooMuchSkew: readonly string[];

  constructor(constraint: SpreadConstraint, shape: PodShape, key: TopologyKey, included: Uint8Array) {
    const selector = selectorOf(constraint, shape);
    const isEmpty = !Object.keys(selector?.matchLabels ?? {}).length && !selector?.matchExpressions?.length;
    this.maxSkew = constraint.maxSkew;
    this.matchWork = matchWork(selector);
    this.#key = key;
    this.#namespace = shape.namespace;
    // An empty selector counts no pods, yet the pod itself matches it.
    this.#selector = isEmpty ? undefined : selector;
    this.#itself = Number(matchesSelector(selector, shape.labels));
    this.#countsItself = this.counts(shape);
    this.#included = included;
    this.#pods = new Int32Array(key.size);
    this.#certain = new Int32Array(key.size);
    this.#isDomainIncluded = new Uint8Array(key.size);
    let domains = 0;
    for (let index = 0; index < included.length; index++) {
      if (included[index] === 0 || this.#isDomainIncluded[key.domainOf(index)] === 1) continue;
      this.#isDomainIncluded[key.domainOf(index)] = 1;
      domains++;
    }
    this.includedDomains = domains;
    this.#domainsWith[0] = domains;
    this.#hasEnoughDomains = domains >= (constraint.minDomains ?? 1);
    this.#tooMuchSkew = [`too much skew by ${key.name}`];
  }

  *prepare(view: View): Task<void> {
    const { ledger } = view;
    const pace = new Pace(ledger.budget);
    for (const occupant of ledger.directory.candidates(this.#selector, [this.#namespace])) {
      const node = ledger.node(occupant.node);
      const isCertain = isSeen(view, occupant) && !(view.rechecks && occupant.promised);
      if (node && !occupant.terminating && this.counts(occupant.shape)) {
        this.add(node.index, occupant.pods ?? 1, isCertain);
        this.countsOthers = true;
      }
      if (pace.after(OCCUPANT_WORK + this.matchWork)) yield;
    }
  }

  get domains(): number {
    return this.#key.size;
  }

  domainOf(index: number): number {
    return this.#key.domainOf(index);
  }

  isAhead(domain: number): boolean {
    return domain === NO_DOMAIN || this.#skewIn(domain) > this.maxSkew;
  }

  counts({ namespace, labels }: PodShape): boolean {
    return namespace === this.#namespace && matchesSelector(this.#selector, labels);
  }

  /** For pods that it counts. */
  add(index: number, change: number, isCertain = true): void {
    if (!this.#included[index]) return;
    const domain = this.#key.domainOf(index);
    const before = this.#pods[domain] as number;
    const after = before + change;
    this.#pods[domain] = after;
    if (isCertain) this.#certain[domain] = (this.#certain[domain] as number) + change;
    if (after >= this.#domainsWith.length) {
      const longer = new Int32Array(2 * after);
      longer.set(this.#domainsWith);
      this.#domainsWith = longer;
    }
    const domainsWith = this.#domainsWith;
    domainsWith[before] = (domainsWith[before] as number) - 1;
    domainsWith[after] = (domainsWith[after] as number) + 1;
    if (after < this.#least) this.#least = after;
    while (domainsWith[this.#least] === 0) this.#least++;
  }

  test(index: number): readonly string[] | undefined {
    const domain = this.#key.domainOf(index);
    if (domain === NO_DOMAIN) return [`no label ${this.#key.name}`];
    return this.#skewIn(domain) > this.maxSkew ? this.#tooMuchSkew : undefined;
  }

  /** The minimum may rise meanwhile, which only allows more. */
  inARow(index: number): number {
    if (!this.#countsItself || !this.#included[index]) return Infinity;
    return this.maxSkew - this.#skewIn(this.#key.domainOf(index)) + 1;
  }

  /** No domain can get further than `maxSkew` ahead of the one that can be filled least. */
  limit(capacity: ReadonlyMap<NodeInfo, number>): number {
    const room = new Float64Array(this.domains);
    capacity.forEach((pods, { index }) => {
      const domain = this.#key.domainOf(index);
      room[domain] = (room[domain] as number) + pods;
    });
    let reach = this.#hasEnoughDomains ? Infinity : 0;
    for (let domain = 0; domain < room.length; domain++) {
      if (this.#isDomainIncluded[domain])
        reach = Math.min(reach, (this.#pods[domain] as number) + (room[domain] as number));
    }
    let limit = 0;
    for (let domain = 0; domain < room.length; domain++) {
      limit += Math.min(room[domain] as number, Math.max(0, reach + this.maxSkew - (this.#certain[domain] as number)));
    }
    return limit;
  }

  /** With one more such pod in the domain. */
  #skewIn(domain: number): number {
    return (this.#certain[domain] as number) + this.#itself - (this.#hasEnoughDomains ? this.#least : 0);
  }
}
