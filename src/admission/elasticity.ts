/** Which flavors an autoscaler can add nodes to. */
import type { NodePool } from '../api/karpenter.ts';
import { ELASTIC } from '../api/keys.ts';
import type { ResourceFlavor } from '../api/kueue/index.ts';
import { canLaunch, describePoolRefutation, judgePool } from '../fit/pools/node-pool.ts';
import type { PodSetRequest } from '../fit/shape.ts';
import type { Catalog, Policy } from './catalog.ts';

const MAX_POOLS_NAMED = 3;

export type Elasticity =
  | { readonly kind: 'fixed'; readonly by: 'annotation' | 'default' }
  /** Nothing says what nodes may come. */
  | { readonly kind: 'open'; readonly by: 'annotation' | 'cluster-autoscaler' | 'provisioning' }
  /** Only nodes of these pools may come. */
  | { readonly kind: 'pools'; readonly pools: readonly NodePool[] };

/** Of the flavors that a pod set has together. Where their annotations differ, the more lenient applies. */
export function elasticityOf(flavors: readonly ResourceFlavor[], catalog: Catalog): Elasticity {
  const says = (value: string): boolean => flavors.some(({ metadata }) => metadata.annotations?.[ELASTIC] === value);
  if (says('true')) return { kind: 'open', by: 'annotation' };
  if (says('false')) return { kind: 'fixed', by: 'annotation' };
  if (catalog.hasAutoscaler) return { kind: 'open', by: 'cluster-autoscaler' };
  if (flavors.some(({ metadata }) => catalog.provisioned.has(metadata.name)))
    return { kind: 'open', by: 'provisioning' };
  if (catalog.nodePools.size === 0) return { kind: 'fixed', by: 'default' };
  const labels = Object.assign({}, ...flavors.map(({ spec }) => spec?.nodeLabels));
  const pools = [...catalog.nodePools.values().filter((pool) => canLaunch(pool, labels))];
  pools.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return pools.length > 0 ? { kind: 'pools', pools } : { kind: 'fixed', by: 'default' };
}

/** The pods of a pod set that no new node can take. */
export interface Shortfall {
  readonly pods: number;
  /** Names each pool and what stands in its way. */
  readonly why: string;
}

/** A pool can be proved unable to launch a pod, never able, so this errs on the side of letting a job start. */
export function shortfallOf(
  pools: readonly NodePool[],
  { shape, count }: PodSetRequest,
  { minValuesPolicy }: Policy,
): Shortfall | undefined {
  let pods = count;
  const causes: string[] = [];
  for (const pool of pools) {
    const verdict = judgePool(pool, shape, minValuesPolicy);
    if (verdict.kind === 'possible') pods -= verdict.pods;
    if (pods <= 0) return undefined;
    const cause = verdict.kind === 'refuted' ? verdict.cause : verdict.limit;
    if (cause) causes.push(describePoolRefutation(pool.metadata.name, cause));
  }
  const more = causes.length > MAX_POOLS_NAMED ? [`and ${causes.length - MAX_POOLS_NAMED} more`] : [];
  const head =
    pods < count ? `new nodes can take at most ${count - pods} of its ${count} pods` : 'no new node can take it';
  return { pods, why: `${head}: ${[...causes.slice(0, MAX_POOLS_NAMED), ...more].join('; ')}` };
}
