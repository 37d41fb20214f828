/** What each of Cluster Autoscaler's groups offers a pod. For a group without nodes, that depends on the other groups. */
import type { PodSpec } from '../../api/core.ts';
import { NODE_GROUPS } from '../../api/keys.ts';
import type { PodShape } from '../../fit/model/shape.ts';
import type { GroupFlavors, Tie } from './group-flavors.ts';
import { GKE_LABEL } from './group-names.ts';
import { holds, type Sibling, withoutMissingDevices } from './siblings.ts';
import { type Demand, LONG_SHOT_AFTER_MS, NODES, type NodeSource, type Offer, type Unsuited } from './source.ts';

/** Cluster Autoscaler adds no node for a pod of a lower priority than this, unless it is told otherwise. */
const PRIORITY_CUTOFF = -10;

export const UNSUITED: Unsuited = { kind: 'unsuited' };
const EXPENDABLE: Unsuited = {
  kind: 'unsuited',
  why: `Cluster Autoscaler adds no nodes for pods of a priority below ${PRIORITY_CUTOFF}`,
};
const SIZE_UNKNOWN = 'the size of its nodes is not known until one has come';
const UNTIED = `it has no nodes, and nothing ties it to the flavor, as ${NODE_GROUPS} could, so it is only tried after a while`;

/**
 * Where a group's siblings come from: its own nodes; the nodes whose group cannot be told, as it has some of those;
 * or the nodes that it had, or that its pool has in other zones.
 */
export type SiblingBasis = 'members' | 'untied' | 'likely' | 'none';

export interface OfferingGroup extends Pick<NodeSource, 'siblings' | 'halt'> {
  readonly basis: SiblingBasis;
  readonly ties: GroupFlavors;
  readonly pool: string;
  readonly maxSize: number;
  /** The nodes that it has, apart from those that are being removed. */
  readonly present: number;
  /** Whether all of those are so new that their devices may be yet to show. */
  readonly isNew: boolean;
}

/** How all the groups stand to one kind of pod. */
interface Standings {
  readonly ties: ReadonlyMap<OfferingGroup, Tie>;
  readonly hasNamesake: boolean;
  /** Whether the flavor has nodes or groups of its own for the pod, and so is unlikely to have others as well. */
  readonly hasOwn: boolean;
  /** Of the groups that have neither nodes nor a tie, perhaps only one suits. So only the smallest is counted on. */
  readonly guess: OfferingGroup | undefined;
}

export class GroupOffers {
  readonly groups: OfferingGroup[] = [];
  /** Every kind of node in the cluster. */
  readonly #existing: readonly Sibling[];
  readonly #standings = new WeakMap<PodSpec, Map<string, Standings>>();

  constructor(existing: readonly Sibling[]) {
    this.#existing = existing;
  }

  of(group: OfferingGroup, demand: Omit<Demand, 'count'>): Offer | Unsuited {
    const { shape } = demand;
    const { basis, siblings, maxSize, present, isNew } = group;
    const { ties, hasNamesake, hasOwn, guess } = this.#standingsTo(demand);
    const tie = ties.get(group);
    if (tie === 'ruledOut' || shape.spec.nodeName) return UNSUITED;
    const sizes = siblings.filter((each) => holds(each, shape));
    const isKnown = basis === 'members' || basis === 'untied';
    const mayGetDevices = (): boolean =>
      isNew && siblings.some((each) => holds(each, withoutMissingDevices(shape, each)));
    if (
      isKnown ? sizes.length === 0 && !mayGetDevices() : sizes.length === 0 && tie === 'namedElsewhere' && hasNamesake
    )
      return UNSUITED;
    if (isExpendable(shape)) return EXPENDABLE;
    const offer = { kind: 'offer', sizes, ever: new Map([[NODES, Math.max(0, maxSize - present)]]) } as const;
    if (sizes.length > 0) return { ...offer, isLikely: true, tryAfterMs: Infinity };
    if (isKnown) {
      // It counts only for the gang that called those nodes. On a flavor that takes any node, they are probably not for it.
      const ever = new Map([[NODES, isLabelled(demand) ? maxSize : 0]]);
      return { ...offer, ever, isLikely: false, tryAfterMs: Infinity, doubt: 'its nodes show no such devices' };
    }
    const isGuessed = basis === 'none' && tie === 'unknown' && !hasOwn;
    const isLikely = tie === 'listed' || (basis === 'none' && tie === 'named') || (isGuessed && group === guess);
    return isLikely || isGuessed
      ? { ...offer, isLikely, tryAfterMs: 0, doubt: SIZE_UNKNOWN }
      : { ...offer, isLikely, tryAfterMs: LONG_SHOT_AFTER_MS, doubt: UNTIED };
  }

  #standingsTo(demand: Omit<Demand, 'count'>): Standings {
    const { shape, flavors } = demand;
    const key = flavors.map(({ metadata }) => metadata.name).join();
    const known = this.#standings.get(shape.spec) ?? new Map<string, Standings>();
    const standings = known.get(key) ?? this.#workOut(demand);
    this.#standings.set(shape.spec, known.set(key, standings));
    return standings;
  }

  #workOut(demand: Omit<Demand, 'count'>): Standings {
    const { shape, flavors } = demand;
    const { nodeSelector } = shape.spec;
    // On GKE one pool's name may end like another's, which only their nodes can settle.
    const selected = nodeSelector?.[GKE_LABEL];
    const pool =
      selected &&
      this.groups.find(({ basis, siblings }) => basis === 'members' && siblings[0]?.labels[GKE_LABEL] === selected)
        ?.pool;
    const ties = new Map(
      this.groups.map((group): [OfferingGroup, Tie] => [
        group,
        pool && group.pool !== pool && group.basis === 'none' ? 'ruledOut' : group.ties.tieTo(flavors, nodeSelector),
      ]),
    );
    const empty = this.groups.filter(({ basis }) => basis === 'none');
    const hasOwn =
      empty.length > 0 &&
      isLabelled(demand) &&
      (empty.some((group) => ties.get(group) === 'named') || this.#existing.some((each) => holds(each, shape)));
    const [guess] = empty
      .filter((group) => ties.get(group) === 'unknown' && !group.halt && group.maxSize > 0)
      .sort((a, b) => a.maxSize - b.maxSize);
    return { ties, hasNamesake: ties.values().some((tie) => tie === 'named'), hasOwn, guess };
  }
}

export function refusalOfExpendable(shape: PodShape): Unsuited | undefined {
  return isExpendable(shape) ? EXPENDABLE : undefined;
}

function isExpendable({ spec }: PodShape): boolean {
  return (spec.priority ?? 0) < PRIORITY_CUTOFF;
}

function isLabelled({ flavors }: Pick<Demand, 'flavors'>): boolean {
  return flavors.some(({ spec }) => Object.keys(spec?.nodeLabels ?? {}).length > 0);
}
