import type { PodTemplate } from '../api/core.ts';
import type { ReclaimablePod } from '../api/kueue/index.ts';
import type { FieldError, KubeObject, ObjectRef, Resource } from '../api/meta.ts';
import type { Ranks } from './topology.ts';

/** One group of alike pods in a job. Its methods change the job that it was read from, which must be a draft. */
export interface Role {
  readonly name: string;
  readonly count: number;
  readonly minCount?: number | undefined;
  readonly ranks?: Ranks | undefined;
  /** What the pods are made from. Without `write` it is the job's own template, and is changed in place. */
  readonly template: PodTemplate;
  /** Gives the pods the labels, annotations, node selector, tolerations and gates of `next`. */
  write?(next: PodTemplate): void;
  /** Undoes `write`, where writing the original again would not. */
  restore?(original: PodTemplate): void;
}

export interface Outcome {
  readonly succeeded: boolean;
  readonly message: string;
}

export type Find = <T extends KubeObject>(resource: Resource<T>, ref: ObjectRef) => T | undefined;

/** For a kind whose pods are described by another object, which is read when the job starts and not again. */
export interface Blueprints<J extends KubeObject> {
  readonly resources: readonly Resource[];
  /** The kind as it is with these objects to hand. Without them, its jobs have no roles. */
  bind(find: Find): JobKind<J>;
  /** Names the object that the job lacks, if any. */
  missing(job: J): string | undefined;
}

/**
 * All that the shared reconciler needs to know of a kind of job. A `draft` is a private copy, changed in place. No
 * member may throw for an object that the kind's CRD accepts.
 */
export interface JobKind<J extends KubeObject = KubeObject> {
  /** Its name in `integrations.frameworks`. */
  readonly framework: string;
  readonly resource: Resource<J>;
  /** Template labels that belong to the kind's own controller. They stay on the job and off the Workload. */
  readonly ownLabels?: readonly string[];
  readonly blueprints?: Blueprints<J>;
  /** Whether its operator refuses a change to the templates until the last pod has stopped. */
  readonly isLockedWhileActive?: boolean;
  /** Whether its templates are worked out rather than copied. Kueue's then lack some of what Berth's have. */
  readonly isDerived?: boolean;
  roles(job: J): Role[];
  isSuspended(job: J): boolean;
  setSuspended(draft: J, suspended: boolean): void;
  /** Whether any of its pods is still meant to run. */
  isActive(job: J): boolean;
  isReady(job: J): boolean;
  outcome(job: J): Outcome | undefined;
  reclaimable?(job: J): ReclaimablePod[];
  /** Whether the job is left alone whatever its labels say. */
  isExempt?(job: J): boolean;
  /** A PriorityClass named for the whole job, which outranks those of its pods. */
  priorityClass?(job: J): string | undefined;
  /** How long after each start the job's own controller ends it. */
  timeLimitSeconds?(job: J): number | undefined;
  /** For a kind that can run with fewer pods than it asks for. */
  setCount?(draft: J, role: string, count: number): void;
  /** A status patch without which the templates of the suspended job cannot be changed. */
  unlock?(job: J): object | undefined;
  validate?(job: J, old: J | undefined): FieldError[];
}
