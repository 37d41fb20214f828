/** Events, metrics and logs follow what the watch shows, so each change is told once, whoever wrote it. */
import type { Condition } from '../../api/conditions.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { admissionGates, conditionOf, is, isReserved } from '../../api/workload-state.ts';
import type { Context } from '../context.ts';

export function announce({ recorder, metrics, log, now }: Context, next: Workload, old: Workload | undefined): void {
  if (!old) return;
  const workload = keyOf(next.metadata);
  const clusterQueue = (next.status?.admission ?? old.status?.admission)?.clusterQueue;
  const became = (type: string): Condition | undefined => (is(old, type) ? undefined : is(next, type));
  const record = (type: 'Normal' | 'Warning', reason: string, message: string): void =>
    recorder.record(WORKLOADS, next, type, reason, message);

  const reserved = became('QuotaReserved');
  if (reserved) record('Normal', 'QuotaReserved', reserved.message);
  if (became('Admitted')) {
    record('Normal', 'Admitted', `Admitted by ClusterQueue ${clusterQueue}`);
    log.info({ workload, clusterQueue }, 'admitted');
  }
  const evicted = became('Evicted');
  if (evicted && isReserved(old)) {
    record('Normal', `EvictedDueTo${evicted.reason}`, evicted.message);
    log.info({ workload, clusterQueue, reason: evicted.reason, why: evicted.message }, 'evicted');
  }
  const wait = newWait(next, old);
  if (wait?.reason === 'AdmissionGated') record('Normal', 'AdmissionGated', wait.message);
  else if (wait) record('Warning', 'Pending', wait.message);
  if (admissionGates(old) && !admissionGates(next)) record('Normal', 'AdmissionGateCleared', 'Every gate was lifted');
  metrics.transition(next, old, now());
}

/** The reason for which the Workload waits, if this version is the first to give it. */
export function newWait(next: Workload, old: Workload): Condition | undefined {
  const wait = conditionOf(next, 'QuotaReserved');
  const isNew =
    wait?.status === 'False' && !isReserved(old) && wait.message !== conditionOf(old, 'QuotaReserved')?.message;
  return isNew ? wait : undefined;
}
