import type { Container, PodTemplate } from '../api/core.ts';
import type { ReclaimablePod } from '../api/kueue/index.ts';
import type { FieldError, KubeObject, ObjectRef, Resource } from '../api/meta.ts';
import type { NamedPodSet } from '../api/workload-state.ts';
import type { Ranks } from './topology.ts';

/** One group of alike pods in a job. Its methods change the job that it was read from, which must be a draft. */
export interface Role {
  readonly name: string;
  readonly count: number;
  readonly minCount?: number | undefined;
  readonly ranks?: Ranks | undefined;
  /** What the pods are made from. Without `write` it is the job's own template, and is changed in place. */
  readonly template: PodTemplate;
  /** The size that Kueue gives the pod set, which may not be what the operator creates. */
  readonly nominal?: { readonly count: number; readonly containers?: Container[] } | undefined;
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
  /** Template labels that belong to the kind's own controller. They stay on the job, and are never compared. */
  readonly ownLabels?: readonly string[];
  readonly blueprints?: Blueprints<J>;
  /** Whether its templates must stay until the last pod has stopped: its operator refuses a change, or makes pods of it. */
  readonly isLockedWhileActive?: boolean;
  /** Whether its templates are worked out rather than copied. Kueue's then lack some of what Berth's have. */
  readonly isDerived?: boolean;
  /** Whether its operator keeps its Jobs while it is suspended, and merges the templates into them to resume them. */
  readonly keepsChildJobs?: boolean;
  /** Whether its operator, if resumed too soon, takes the pods that are still terminating for failures. */
  readonly needsOldPodsGone?: boolean;
  /** Whether an edit makes its operator run a job again that has ended. */
  readonly isRerunnable?: boolean;
  /** Whether its CRD has the `scale` subresource. */
  readonly isScalable?: boolean;
  /** The pods that its operator will create. */
  roles(job: J): Role[];
  isSuspended(job: J): boolean;
  /** For a kind with two switches: whether a suspended job has only one of them set. */
  isHalfSuspended?(job: J): boolean;
  /** Whether its operator has yet to take down what it would otherwise go on using once the job is resumed. */
  isWindingDown?(job: J): boolean;
  setSuspended(draft: J, suspended: boolean): void;
  /** Whether any of its pods is still meant to run. */
  isActive(job: J): boolean;
  /** Whether every pod that can exist now is ready. */
  isReady(job: J): boolean;
  /** Whether the pods that are not ready belong to a later step of the job, which could not start with the first. */
  isStartingStep?(job: J): boolean;
  /** Undefined for as long as its operator may try again. */
  outcome(job: J): Outcome | undefined;
  /** Of a job that has ended, the time in milliseconds until which its operator keeps its pods running. */
  keptUntil?(job: J): number;
  /** How many pods of each of its Workload's pod sets, counted from the full size, the job cannot need again. */
  reclaimable?(job: J, podSets?: readonly NamedPodSet[]): ReclaimablePod[];
  /** Whether its operator answers this edit with a further set of pods, whatever their size. */
  redeploys?(job: J, old: J): boolean;
  /** Whether the job is left alone whatever its labels say. */
  isExempt?(job: J): boolean;
  /** A PriorityClass named for the whole job, which outranks those of its pods. */
  priorityClass?(job: J): string | undefined;
  /** The longest that its pods can run after a start, retries included. Only what its operator enforces counts. */
  timeLimitSeconds?(job: J): number | undefined;
  /** For a kind that can run with fewer pods than it asks for. */
  setCount?(draft: J, role: string, count: number): void;
  /** A status patch without which the templates of the suspended job cannot be changed. */
  unlock?(job: J): object | undefined;
  validate?(job: J, old: J | undefined): FieldError[];
}
