import type { PodTemplate } from '../api/core.ts';
import type { PodSet, ReclaimablePod } from '../api/kueue/index.ts';
import type { FieldError, KubeObject, Resource } from '../api/meta.ts';

/** One group of alike pods in a job. */
export interface Role {
  readonly name: string;
  readonly count: number;
  readonly minCount?: number | undefined;
  readonly topologyRequest?: PodSet['topologyRequest'];
  /** The job's own template, not a copy: changing it in a draft changes the draft. */
  readonly template: PodTemplate;
}

export interface Outcome {
  readonly succeeded: boolean;
  readonly message: string;
}

/** All that the shared reconciler needs to know of a kind of job. A `draft` is a private copy, changed in place. */
export interface JobKind<J extends KubeObject = KubeObject> {
  /** Its name in `integrations.frameworks`. */
  readonly framework: string;
  readonly resource: Resource<J>;
  /** Template labels that belong to the kind's own controller. They stay on the job and off the Workload. */
  readonly ownLabels?: readonly string[];
  roles(job: J): Role[];
  isSuspended(job: J): boolean;
  setSuspended(draft: J, suspended: boolean): void;
  /** Whether any of its pods is still meant to run. */
  isActive(job: J): boolean;
  isReady(job: J): boolean;
  outcome(job: J): Outcome | undefined;
  reclaimable?(job: J): ReclaimablePod[];
  /** How long after each start the job's own controller ends it. */
  timeLimitSeconds?(job: J): number | undefined;
  /** For a kind that can run with fewer pods than it asks for. */
  setCount?(draft: J, role: string, count: number): void;
  /** A status patch without which the templates of the suspended job cannot be changed. */
  unlock?(job: J): object | undefined;
  validate?(job: J, old: J | undefined): FieldError[];
}
