/** Which node groups and NodePools add nodes to a flavor, and how that is known. */
import { NodeGroup } from '../../admission/headroom/node-groups.ts';
import type { Sibling } from '../../admission/headroom/siblings.ts';
import type { NodeSource, Offer } from '../../admission/headroom/source.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { shapeOf } from '../../fit/model/shape.ts';

export type KnownBy =
  /** The flavor lists the group. */
  | 'annotation'
  /** The group has nodes of the flavor, or had some, or its pool has some in another zone. */
  | 'nodes'
  /** The group's name is that of the flavor, or of the node pool that its labels select. */
  | 'naming'
  /** The NodePool's requirements allow the flavor's labels. */
  | 'requirements'
  /** The flavor has no node labels, so it takes any node. */
  | 'unlabelled'
  /** The group has nodes that cannot be told from others, and some of those are of the flavor. */
  | 'likeness'
  /** The group has no nodes and nothing rules it out, so it is counted on. */
  | 'guess'
  /** Nothing ties the group to the flavor, so it is only tried after a while. */
  | 'nothing';

export interface Supplier {
  readonly source: NodeSource;
  readonly knownBy: KnownBy;
  /** What its nodes are taken to be like. */
  readonly sizes: readonly Sibling[];
}

/** The list of sources is replaced whenever any answer could be another. */
const known = new WeakMap<readonly NodeSource[], WeakMap<ResourceFlavor, Supplier[]>>();

/** Those that would add a node for the least of pods, if it tolerated every taint. */
export function suppliersOf(sources: readonly NodeSource[], flavor: ResourceFlavor): Supplier[] {
  const byFlavor = known.get(sources) ?? new WeakMap<ResourceFlavor, Supplier[]>();
  const suppliers = byFlavor.get(flavor) ?? ask(sources, flavor);
  known.set(sources, byFlavor.set(flavor, suppliers));
  return suppliers;
}

export function supplierOf(source: NodeSource, offer: Offer, flavors: readonly ResourceFlavor[]): Supplier {
  return { source, knownBy: knownBy(source, offer, flavors), sizes: offer.sizes };
}

function ask(sources: readonly NodeSource[], flavor: ResourceFlavor): Supplier[] {
  const nodeSelector = flavor.spec?.nodeLabels ?? {};
  const shape = shapeOf('', {}, { containers: [], nodeSelector, tolerations: [{ operator: 'Exists' }] });
  return sources.flatMap((source) => {
    const offer = source.offerTo({ name: '', shape, flavors: [flavor] });
    if (offer.kind !== 'offer') return [];
    const sizes = source.siblings.filter(({ labels }) => matchesSelector({ matchLabels: nodeSelector }, labels));
    return { ...supplierOf(source, offer, [flavor]), sizes };
  });
}

function knownBy(
  source: NodeSource,
  { sizes, isLikely, tryAfterMs }: Offer,
  flavors: readonly ResourceFlavor[],
): KnownBy {
  if (!(source instanceof NodeGroup)) return source.autoscaler === 'karpenter' ? 'requirements' : 'guess';
  const labels = Object.assign({}, ...flavors.map(({ spec }) => spec?.nodeLabels));
  const tie = source.ties.tieTo(flavors, labels);
  if (tie === 'listed') return 'annotation';
  if (sizes.length > 0) return source.basis === 'untied' ? 'likeness' : 'nodes';
  if (!isLikely && tryAfterMs > 0) return 'nothing';
  if (tie === 'named') return 'naming';
  return Object.keys(labels).length > 0 ? 'guess' : 'unlabelled';
}
