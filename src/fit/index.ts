/** `berth/fit`: the fit check as a library. It loads no dependency. */
export { QuantityError } from '../api/quantity.ts';
export { type ClusterObjects, FitChecker, type Loose, type ObjectLike, type PodSet } from './checker.ts';
export { describeVerdict } from './describe.ts';
export { type FitError, NodeNotFoundError, PodNotFoundError, PredicateError } from './errors.ts';
export type { PodDefaults } from './future-pod.ts';
export type { Placement } from './shape.ts';
export type { Fits, Never, NotNow, Predicate, Refusal, Tally, Unknown, Verdict } from './verdict.ts';
