/** `berth/fit`: the fit check as a library. It loads no dependency. */

export type { MinValuesPolicy, NodePool, PoolRequirement } from '../api/karpenter.ts';
export { QuantityError } from '../api/quantity.ts';
export { type ClusterObjects, FitChecker, type Loose, type ObjectLike, type PodSet } from './checker.ts';
export { describeVerdict } from './describe.ts';
export { type FitError, NodeNotFoundError, PodNotFoundError, PredicateError } from './errors.ts';
export type { PodDefaults } from './future-pod.ts';
export { checkPool as judgePool, type PoolOptions } from './pools/check-pool.ts';
export { describePoolRefutation, type PoolRefutation, type PoolVerdict } from './pools/node-pool.ts';
export {
  allows,
  allowsAbsence,
  countValues,
  describeValueSet,
  intersect,
  overlaps,
  type ValueSet,
  valueSetOf,
} from './pools/requirement.ts';
export { intersectRequirements, type Requirements, requirementsOf } from './pools/requirements.ts';
export type { Placement } from './shape.ts';
export type { Fits, Never, NodeState, NotNow, Outage, Predicate, Refusal, Tally, Unknown, Verdict } from './verdict.ts';
