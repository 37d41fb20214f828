/** Which flavors an autoscaler can add nodes to. */
import { ELASTIC } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { canLaunch } from '../../fit/pools/node-pool.ts';
import type { Catalog } from './catalog.ts';
import { provisionerOf } from './checks.ts';

export type Elasticity =
  | { readonly kind: 'fixed'; readonly by: 'annotation' | 'default' | 'topology' }
  /** Nothing says what nodes may come. `provisioner` is the AdmissionCheck that asks for them. */
  | { readonly kind: 'open'; readonly by: 'annotation' | 'check'; readonly provisioner?: string }
  /** The autoscalers say how much can come, which may be nothing. See headroom/. */
  | { readonly kind: 'headroom' };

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
  if (catalog.hasAutoscaler) return { kind: 'headroom' };
  if (catalog.nodePools.size === 0) return { kind: 'fixed', by: 'default' };
  const labels = Object.assign({}, ...flavors.map((flavor) => flavor.spec?.nodeLabels));
  const hasPool = catalog.nodePools.values().some((pool) => canLaunch(pool, labels));
  return hasPool ? { kind: 'headroom' } : { kind: 'fixed', by: 'default' };
}
