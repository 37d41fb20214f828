/** What `berth explain` says of one Workload. `-o json` prints this, so fields may be added but never changed. */

import type { Outage, Tally } from '../fit/model/verdict.ts';
import type { JobRef } from './job-ref.ts';
import type { FlavorSource } from './view/headroom.ts';

export type Outlook =
  /** It holds quota, and may run. */
  | 'Admitted'
  | 'Succeeded'
  | 'Failed'
  /** It has what it needs now. */
  | 'Starts'
  /** It has what it needs once its victims have stopped. */
  | 'Preempts'
  | 'Waits'
  /** It cannot start until the job or the cluster is changed. */
  | 'Never'
  /** It does not go through a queue. */
  | 'Unqueued'
  /** The user may see too little to tell. */
  | 'Unknown';

export interface Summary {
  readonly outlook: Outlook;
  /** Follows the job's name in a sentence. */
  readonly summary: string;
  readonly details?: readonly string[] | undefined;
  readonly remedies?: readonly string[] | undefined;
}

export interface Explanation extends Summary {
  readonly job: JobRef;
  /** Absent for a job that has none yet. */
  readonly workload?: string | undefined;
  readonly localQueue?: string | undefined;
  readonly clusterQueue?: string | undefined;
  readonly place?: Place | undefined;
  /** Of a job that has yet to start. */
  readonly estimate?: StartEstimate | undefined;
  /** In place of `estimate`, where a forecast was made and had nothing to go on. */
  readonly noEstimate?: NoEstimate | undefined;
  readonly quota?: readonly QuotaShortage[] | undefined;
  readonly nodes?: readonly NodeShortage[] | undefined;
  /** Why new nodes fall short or, for a job that starts, which of its pods need them. */
  readonly headroom?: readonly PodSetHeadroom[] | undefined;
  readonly victims?: readonly Victim[] | undefined;
  readonly podSets?: readonly Assignment[] | undefined;
  /** Its last preemption, and then its last eviction if that was of another kind. */
  readonly evictions?: readonly PastEviction[] | undefined;
}

/** Times are in RFC 3339. It has `start` and `earliest`, or else `after`. */
export interface StartEstimate {
  readonly start?: string;
  readonly earliest?: string;
  /** Absent if that lies beyond what the forecast covers. */
  readonly latest?: string | undefined;
  /** As far as the forecast went, without the job having started. */
  readonly after?: string;
  /** The weakest source of run times that it rests on, or `now` if it needs none. */
  readonly basis: 'now' | 'expected-duration' | 'history' | 'limit';
  /** A few of the jobs whose ends let it start, the last first. */
  readonly waitsFor?: readonly JobRef[] | undefined;
  /** Set if it is the one that the controller has put on the Workload. */
  readonly isPublished?: true;
}

export interface NoEstimate {
  readonly why: string;
  /** The jobs that have no time limit, no expected duration and no finished jobs like them. */
  readonly lacking: readonly JobRef[];
  /** When it should get quota, if it lacks that and will then wait for admission checks or new nodes. */
  readonly quotaAt?: string | undefined;
}

export interface PastEviction {
  readonly kind: 'Preempted' | 'Evicted';
  /** In RFC 3339. Where the status has lost the time, `before` is when the job got quota again. */
  readonly at?: string;
  readonly before?: string;
  readonly why: string;
  /** The preemptor, if it still exists and the user may see it. */
  readonly by?: JobRef | undefined;
  /** The preemptor's. */
  readonly clusterQueue?: string | undefined;
  /** How often it has been preempted in all. */
  readonly count?: number;
}

export interface Place {
  /** From 1. */
  readonly position: number;
  readonly of: number;
  /** It is counted within the LocalQueue where the user cannot see all of the ClusterQueue's Workloads. */
  readonly in: 'ClusterQueue' | 'LocalQueue';
  /** The first few. */
  readonly ahead: readonly JobRef[];
}

/** Amounts are Kubernetes quantities. */
export interface QuotaShortage {
  readonly flavor: string;
  readonly resource: string;
  readonly needs: string;
  readonly free: string;
  /** What the queue could grant if its cohort tree were idle. */
  readonly most: string;
  readonly isBeyondReach: boolean;
  /** The largest few, of `holderCount`. */
  readonly holders: readonly Holder[];
  readonly holderCount: number;
}

export interface Holder {
  readonly job: JobRef;
  readonly clusterQueue: string;
  readonly amount: string;
  /** Whether its queue is beyond its nominal quota. */
  readonly borrows: boolean;
}

export interface NodeShortage {
  readonly flavor: string | undefined;
  readonly podSet: string;
  readonly verdict: 'NotNow' | 'Never';
  readonly message: string;
  /** How many of the pod set's pods found room. */
  readonly placed: number;
  readonly refusals: readonly Tally[];
  readonly nearestMiss: Miss | undefined;
  /** Set if no room is enough until some of these nodes are back in service. */
  readonly outages?: readonly Outage[] | undefined;
}

export interface PodSetHeadroom {
  readonly flavor: string | undefined;
  readonly podSet: string;
  readonly message: string;
  /** Those that could add nodes for such pods. */
  readonly sources: readonly FlavorSource[];
}

export interface Miss {
  readonly node: string;
  /** Each follows the node's name in a sentence. */
  readonly obstacles: readonly string[];
  readonly lacks: readonly { readonly resource: string; readonly needs: string; readonly has: string }[];
  /** Whether that is what the job's other pods would leave. */
  readonly isShared: boolean;
  /** What takes the lacking resources there, the largest first. */
  readonly inTheWay: readonly JobRef[];
}

export interface Victim {
  readonly job: JobRef;
  readonly clusterQueue: string;
  readonly priority: number;
  /** Absent for one that is leaving already. */
  readonly reason: string | undefined;
}

export interface Assignment {
  readonly name: string;
  readonly count: number;
  readonly flavors: readonly string[];
  readonly nodes: readonly string[];
}

export function isPointless({ outlook }: Summary): boolean {
  return outlook === 'Never' || outlook === 'Failed';
}
