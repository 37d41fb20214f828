import { preemptionIn } from '../../api/phrases.ts';
import { is } from '../../api/workload-state.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';

/** Whom each Workload preempted before this replica became the leader, so that it can be nominated again for what they release. */
export class FormerVictims {
  /** The keys of the victims, by the preemptor's UID. */
  readonly byPreemptor = new Map<string, string[]>();

  /** Call when a Workload is first seen. */
  note({ key, workload }: WorkloadInfo): void {
    const uid = preemptionIn(is(workload, 'Preempted')?.message)?.uid;
    if (uid === undefined) return;
    const victims = this.byPreemptor.get(uid) ?? [];
    victims.push(key);
    this.byPreemptor.set(uid, victims);
  }

  of({ uid }: WorkloadInfo): readonly string[] {
    return this.byPreemptor.get(uid) ?? [];
  }

  forget({ uid }: WorkloadInfo): void {
    this.byPreemptor.delete(uid);
  }
}
