/** All that the reconciler knows of a job, whether it is held by suspension or by scheduling gates. */
import type { Workload } from '../../api/kueue/index.ts';
import type { KubeObject, Resource } from '../../api/meta.ts';
import type { Desired } from '../../jobs/desired.ts';
import type { Failure, Stop } from '../../jobs/stop.ts';
import type { Launch } from '../../jobs/transitions.ts';
import type { JobReport } from '../../lifecycle/facts.ts';

/** The object that stands for a job: its labels give the Workload its priority, and it gets the Events. */
export interface Subject {
  readonly resource: Resource;
  readonly object: KubeObject;
  /** A PriorityClass named for the whole job, which outranks those of its pods. */
  readonly priorityClass?: string | undefined;
}

/**
 * What runs on one Workload, as the caches showed it when a reconcile began. The methods are called in this order, and
 * `stop` is undefined while the job may run. A job that only asks for a Workload, for pods that are reconciled apart from
 * it, has no more than `desired`.
 */
export interface Job {
  readonly subject: Subject;
  readonly workload: Workload | undefined;
  /** Takes the next step towards rest. Returns true if that has made this view of the job out of date. */
  stop?(stop: Stop): Promise<boolean>;
  /** Undefined leaves things as they are. */
  desired(stop: Stop | undefined): Desired | undefined;
  /** Clears away what is left of earlier runs. Returns whether there is something to start now. */
  prepare?(stop: Stop | undefined): Promise<boolean>;
  /** `launches` are by pod set. `mayStart` has to be asked just before each write that starts anything. */
  start?(launches: ReadonlyMap<string, Launch>, mayStart: () => boolean): Promise<Failure | undefined>;
}

/** The jobs of one kind, under keys that begin with their namespace. */
export interface JobSource {
  /** Queues every key now, and from then on each whose jobs have changed. */
  watch(): Promise<void>;
  /** The key to reconcile when this Workload changes. */
  keyFor(workload: Workload): string | undefined;
  /** For how long small changes under a key are gathered, where a reconcile is costly. */
  gatherMs?(key: string): number;
  /** Each is reconciled before the next is asked for. */
  jobsAt(key: string): Iterable<Job> | AsyncIterable<Job>;
  /** What is told of the changes in this Workload's status. */
  subjectOf?(workload: Workload): Subject | undefined;
  /** Undefined if the Workload is not of this kind, or its job is not in the cache. */
  report?(workload: Workload): JobReport | undefined;
}

/** Has a Workload's status computed again. */
export type Revisit = (workload: string) => void;
