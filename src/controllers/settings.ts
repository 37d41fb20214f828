import type { Policy } from '../admission/catalog.ts';

export interface Settings extends Policy {
  /** Berth's own namespace. */
  readonly namespace: string;
  /** How long a starting gang's pod may be without a node before the gang is requeued. */
  readonly raceTimeoutMs: number;
  /** How long room stays reserved for a pod that never comes. */
  readonly slotLapseMs: number;
}
