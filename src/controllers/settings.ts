import type { Policy } from '../admission/index.ts';

export interface Settings extends Policy {
  /** Berth's own namespace. */
  readonly namespace: string;
  /** How long a starting gang's pod may be without a node before the gang is requeued. */
  readonly raceTimeoutMs: number;
  /** The same, for a gang that has run. */
  readonly roomGraceMs: number;
  /** How long a starting gang goes on waiting once its new nodes have been refused. */
  readonly scaleUpGraceMs: number;
  /** Whether the first Workloads of each queue show when they should start. */
  readonly publishesEstimates: boolean;
}
