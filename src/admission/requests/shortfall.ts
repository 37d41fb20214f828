/** How far NodePools fall short of a gang. A pool can be proved unable, never able, so this errs towards a start. */
import type { NodePool } from '../../api/karpenter.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { probeFor } from '../../fit/filters/probe.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import { describePoolRefutation, judgePool, judgingWork, type PoolVerdict } from '../../fit/pools/node-pool.ts';
import type { Policy } from '../catalog/catalog.ts';
import type { FitPolicy } from '../catalog/flavor-policy.ts';

const MAX_POOLS_NAMED = 3;
/** A verdict that takes less work than this is not worth keeping for the next slice. */
const MIN_STEP_WORK = 1000;

type PooledSet = PodSetRequest & FitPolicy;
type Judge = (set: PooledSet, pool: NodePool, spokenFor?: Amounts) => PoolVerdict;

/** The pods of a pod set that no node could hold, and no pool but one. */
interface SureDemand {
  readonly set: PooledSet;
  readonly pool: NodePool;
  readonly pods: number;
}

/** The pods of a pod set that no new node can take. */
export interface Shortfall {
  readonly pods: number;
  /** Names each pool and what stands in its way. */
  readonly why: string;
}

/** For each pod set of a gang. */
export function shortfallsOf(gang: readonly PooledSet[], engine: Engine, policy: Policy): (Shortfall | undefined)[] {
  const { budget } = engine.ledger;
  const judge: Judge = ({ name, shape }, pool, spokenFor) => {
    const work = judgingWork(shape);
    const verdict = (): PoolVerdict => {
      budget.spend(work);
      return judgePool(pool, shape, policy.minValuesPolicy, spokenFor);
    };
    return work < MIN_STEP_WORK ? verdict() : budget.step(`pool ${pool.metadata.name} ${name} ${!spokenFor}`, verdict);
  };
  const isShared = gang.length > 1 && gang.some((set) => poolsOf(set).some(({ spec }) => spec?.limits));
  const demands = isShared ? gang.flatMap((set) => sureDemandOf(set, engine, judge) ?? []) : [];
  return gang.map((set) =>
    shortfallOf(
      set,
      demands.filter((demand) => demand.set !== set),
      judge,
    ),
  );
}

function shortfallOf(set: PooledSet, others: readonly SureDemand[], judge: Judge): Shortfall | undefined {
  const { elasticity, count } = set;
  if (elasticity.kind !== 'pools') return undefined;
  let pods = count;
  const causes: string[] = [];
  for (const pool of elasticity.pools) {
    const verdict = judge(set, pool, spokenFor(pool, others));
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

function sureDemandOf(set: PooledSet, { emptied }: Engine, judge: Judge): SureDemand | undefined {
  const [pool, other] = poolsOf(set)
    .values()
    .filter((each) => judge(set, each).kind === 'possible')
    .take(2);
  if (!pool?.spec?.limits || other) return undefined;
  return { set, pool, pods: Math.max(0, set.count - probeFor(emptied, set).scan().total(set.count)) };
}

/** What these pods are sure to take of a pool's limits. */
function spokenFor(pool: NodePool, demands: readonly SureDemand[]): Amounts {
  const total: Amounts = new Map();
  for (const { set, pods } of demands.filter((demand) => demand.pool === pool)) {
    for (const [resource, amount] of set.shape.requests)
      total.set(resource, (total.get(resource) ?? 0) + pods * amount);
  }
  return total;
}

function poolsOf({ elasticity }: PooledSet): readonly NodePool[] {
  return elasticity.kind === 'pools' ? elasticity.pools : [];
}
