import type { Pod } from '../../api/core.ts';
import type { Occupant } from '../ledger/ledger.ts';
import type { PodShape } from '../model/shape.ts';
import type { Run } from './slot-set.ts';

/** A pod that is bound, or belongs to a Workload, or both. */
export interface Resident {
  readonly key: string;
  pod: Pod;
  readonly workload: string | undefined;
  readonly podSet: string | undefined;
  /** Absent while it has a scheduling gate. */
  shape: PodShape | undefined;
  /** The room that it takes, once it is bound. */
  occupant: Occupant | undefined;
  /** Its own slot, until it is bound and again while it terminates. In between, slots are only counted by node. */
  slot: Run | undefined;
}
