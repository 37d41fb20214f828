import type { WorkloadFacts } from '../admission/index.ts';
import type { Configuration } from '../api/configuration/index.ts';
import type { Admission, ReclaimablePod } from '../api/kueue/index.ts';
import type { NodeHold, StartEstimate } from '../api/outlook.ts';
import type { ProvisioningFacts } from './provisioning/check-progress.ts';

/** How the job behind a Workload stands, for kinds that Berth manages. */
export interface JobReport {
  /** Set when the Workload has nothing more to wait or run for. */
  readonly end: { readonly reason: string; readonly message: string } | undefined;
  /** It is suspended, restored, and has no pod that is meant to run. */
  readonly isStopped: boolean;
  readonly isReady: boolean;
  readonly reclaimable: readonly ReclaimablePod[];
  /** A single Pod that was started cannot be started again. */
  readonly isSpent?: boolean;
  /** Of a pod group: whether it waits for pods to be replaced. */
  readonly lacksPods?: boolean;
  /** Of a StatefulSet: whether it is scaled to zero. */
  readonly isScaledToZero?: boolean;
  /** Of a StatefulSet that was scaled: the admission that it is to have now. */
  readonly resized?: Admission | undefined;
  /** The time-outs for readiness count from no earlier than this. Infinite while they are not to run at all. */
  readonly unreadySince?: number | undefined;
  /** The pods that are not ready belong to a later step, which gets as long to start as the first did. */
  readonly isStartingStep?: boolean;
}

/** All that a Workload's status is computed from, besides the Workload. */
export interface StatusFacts extends WorkloadFacts {
  readonly now: number;
  readonly config: Configuration;
  readonly raceTimeoutMs: number;
  readonly roomGraceMs: number;
  readonly scaleUpGraceMs: number;
  /** Whether a cache that its readiness or its room is read from is stale. */
  readonly hasStaleCache?: boolean;
  readonly job: JobReport | undefined;
  readonly provisioning?: ProvisioningFacts;
  /** When it should start, and the nodes that it holds. Where one is absent, what the Workload shows of it stands. */
  readonly estimate?: StartEstimate | 'none' | undefined;
  readonly hold?: NodeHold | 'none';
}
