/** How far NodePools fall short of a gang. A pool can be proved unable, never able, so this errs towards a start. */
import type { NodePool } from '../../api/karpenter.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { probeFor } from '../../fit/filters/probe.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import { describePoolRefutation, judgePool } from '../../fit/pools/node-pool.ts';
import type { Policy } from '../catalog/catalog.ts';
import type { FitPolicy } from '../catalog/flavor-policy.ts';

const MAX_POOLS_NAMED = 3;

type PooledSet = PodSetRequest & FitPolicy;

/** The pods of a pod set that no new node can take. */
export interface Shortfall {
  readonly pods: number;
  /** Names each pool and what stands in its way. */
  readonly why: string;
}

export function shortfallOf(
  set: PooledSet,
  gang: readonly PooledSet[],
  engine: Engine,
  policy: Policy,
): Shortfall | undefined {
  const { elasticity, shape, count } = set;
  if (elasticity.kind !== 'pools') return undefined;
  const others = gang.filter((other) => other !== set);
  let pods = count;
  const causes: string[] = [];
  for (const pool of elasticity.pools) {
    const verdict = judgePool(pool, shape, policy.minValuesPolicy, spokenFor(pool, others, engine, policy));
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

/** What these pod sets are sure to take of a pool's limits: their pods that no node and no other pool could hold. */
function spokenFor(pool: NodePool, sets: readonly PooledSet[], { emptied }: Engine, policy: Policy): Amounts {
  const total: Amounts = new Map();
  for (const set of pool.spec?.limits ? sets : []) {
    const { elasticity, shape, count } = set;
    const pools = elasticity.kind === 'pools' ? elasticity.pools : [];
    const [only, ...more] = pools.filter((each) => judgePool(each, shape, policy.minValuesPolicy).kind === 'possible');
    if (only !== pool || more.length > 0) continue;
    const pods = Math.max(0, count - probeFor(emptied, set).scan().total(count));
    for (const [resource, amount] of shape.requests) total.set(resource, (total.get(resource) ?? 0) + pods * amount);
  }
  return total;
}
