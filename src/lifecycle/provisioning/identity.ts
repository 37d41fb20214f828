/** What requests and their templates are called, and which reservation they were made for. */
import { createHash } from 'node:crypto';
import type { AdmissionCheckState, Workload } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../../api/meta.ts';
import { holdsQuota, is } from '../../api/workload-state.ts';

/** Annotation. A name comes round again after a preemption, so it cannot tell one reservation from the next. */
export const RESERVATION = 'berth.dev/reservation';
/** Annotation: a digest of the settings that the object was made under. */
export const ORDER = 'berth.dev/order';

const MAX_PREFIX = 247;

export function attemptOf({ retryCount = 0 }: AdmissionCheckState): number {
  return retryCount + 1;
}

export function requestName({ metadata }: Workload, check: AdmissionCheckState): string {
  return shortened(`${metadata.name}-${check.name}-${attemptOf(check)}`);
}

export function templateName(request: string, podSet: string): string {
  return shortened(`ppt-${request}-${podSet}`);
}

function shortened(name: string): string {
  if (name.length <= MAX_PREFIX) return name;
  // No part of a name may begin with a hyphen.
  const prefix = name.slice(0, MAX_PREFIX).replace(/\.$/, '');
  return `${prefix}-${createHash('sha1').update(name).digest('hex').slice(0, 5)}`;
}

/** Whether it holds quota and is not on its way out. Only then does it have requests. */
export function needsCapacity(workload: Workload): boolean {
  return holdsQuota(workload) && !is(workload, 'Evicted');
}

/** Times are whole seconds, within which a Workload can be evicted and reserved again. */
export function reservationOf(workload: Workload): string {
  const evictions = workload.status?.schedulingStats?.evictions?.reduce((sum, { count }) => sum + count, 0) ?? 0;
  return `${is(workload, 'QuotaReserved')?.lastTransitionTime}/${evictions}`;
}

/** Whether it was made for the present reservation and, if one is given, this order. Kueue stamps nothing. */
export function isCurrent({ metadata }: KubeObject, workload: Workload, order?: string): boolean {
  const { deletionTimestamp, annotations = {} } = metadata;
  if (deletionTimestamp || controllerOf(metadata)?.uid !== workload.metadata.uid) return false;
  if (annotations[RESERVATION] === undefined) return true;
  return annotations[RESERVATION] === reservationOf(workload) && (order === undefined || annotations[ORDER] === order);
}
