/** Which flavors an autoscaler can add nodes to. */
import type { NodePool } from '../../api/karpenter.ts';
import { ELASTIC } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { canLaunch } from '../../fit/pools/node-pool.ts';
import type { Catalog } from './catalog.ts';
import { provisionerOf } from './checks.ts';

export type Elasticity =
  | { readonly kind: 'fixed'; readonly by: 'annotation' | 'default' | 'topology' }
  /** Nothing says what nodes may come. `provisioner` is the AdmissionCheck that asks for them. */
  | { readonly kind: 'open'; readonly by: 'annotation' | 'cluster-autoscaler' | 'check'; readonly provisioner?: string }
  /** Only nodes of these pools may come. */
  | { readonly kind: 'pools'; readonly pools: readonly NodePool[] };

/** Of the flavors that a pod set has in a queue. Where their annotations differ, the more lenient applies. */
export function elasticityOf(flavors: readonly ResourceFlavor[], clusterQueue: string, catalog: Catalog): Elasticity {
  const says = (value: string): boolean => flavors.some(({ metadata }) => metadata.annotations?.[ELASTIC] === value);
  if (says('false') && !says('true')) return { kind: 'fixed', by: 'annotation' };
  const spec = catalog.clusterQueues.get(clusterQueue)?.spec;
  const provisioner =
    spec?.admissionChecksStrategy &&
    provisionerOf(
      catalog,
      spec,
      flavors.map(({ metadata }) => metadata.name),
    );
  if (provisioner) return { kind: 'open', by: 'check', provisioner };
  if (says('true')) return { kind: 'open', by: 'annotation' };
  if (catalog.hasAutoscaler) return { kind: 'open', by: 'cluster-autoscaler' };
  if (catalog.nodePools.size === 0) return { kind: 'fixed', by: 'default' };
  const labels = Object.assign({}, ...flavors.map((flavor) => flavor.spec?.nodeLabels));
  const pools = [...catalog.nodePools.values().filter((pool) => canLaunch(pool, labels))];
  pools.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return pools.length > 0 ? { kind: 'pools', pools } : { kind: 'fixed', by: 'default' };
}
