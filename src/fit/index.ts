/** `berth/fit`: the fit check as a library. It loads no dependency. */

export type { MinValuesPolicy, NodePool, PoolRequirement } from '../api/karpenter.ts';
export { QuantityError } from '../api/quantity.ts';
export { checkPool as judgePool, type PoolOptions } from './library/check-pool.ts';
export { type ClusterObjects, FitChecker, type Loose, type ObjectLike, type PodSet } from './library/checker.ts';
export { type FitError, NodeNotFoundError, PodNotFoundError, PredicateError } from './library/errors.ts';
export { describeVerdict } from './model/describe.ts';
export type { PodDefaults } from './model/future-pod.ts';
export type { Placement } from './model/shape.ts';
export type {
  Fits,
  Never,
  NodeState,
  NotNow,
  Outage,
  Predicate,
  Refusal,
  Tally,
  Unknown,
  Verdict,
} from './model/verdict.ts';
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
