/** What the autoscaler's answer means for the check. */
import { CLASS_NAME, CONSUME_REQUEST, type ProvisioningRequest } from '../../api/autoscaling.ts';
import { findCondition, trueCondition } from '../../api/conditions.ts';
import type { AdmissionCheckState } from '../../api/kueue/index.ts';
import { type Labels, own } from '../../api/meta.ts';
import { isLabelValue } from '../../api/validation/index.ts';
import type { CheckProgress } from './check-progress.ts';
import { attemptOf } from './identity.ts';
import type { Order } from './order.ts';

/** Enough to pass any maximum, while the product stays a number for a base of 0. */
const MAX_DOUBLINGS = 64;

export type Verdict = Pick<AdmissionCheckState, 'state' | 'message' | 'requeueAfterSeconds' | 'podSetUpdates'>;

/** Undefined if the check stays as it is. One that is Ready can only fail: what its pods were given never changes. */
export function verdictOn(progress: CheckProgress, isAdmitted: boolean): Verdict | undefined {
  const { check, name, need, request, refusal } = progress;
  if (check.state === 'Retry' || check.state === 'Rejected') return undefined;
  if (need?.kind === 'nothing') return { state: 'Ready', message: 'No pod set needs nodes to be provisioned' };
  const setback = request && setbackOf(progress, request, isAdmitted);
  // Pods that name a request start no ordinary scale-up, so without it they would wait for nothing.
  if (!need && !request && check.podSetUpdates && !isAdmitted)
    return failure(progress, `ProvisioningRequest ${name} was deleted before the job could start`);
  if (setback || !need) return setback;
  if (need.kind === 'inactive') return { state: 'Pending', message: `The check is inactive: ${need.message}` };
  if (need.kind === 'impossible') return failure(progress, `Cannot ask for nodes: ${need.message}`);
  if (!request && refusal) return failure(progress, `ProvisioningRequest ${name} could not be created: ${refusal}`);
  const conditions = request?.status?.conditions;
  if (request && trueCondition(conditions, 'Provisioned')) return success(progress, need, request);
  if (refusal)
    return failure(
      progress,
      `A deleted PodTemplate of ProvisioningRequest ${name} could not be made again: ${refusal}`,
    );
  if (!trueCondition(conditions, 'Accepted')) {
    return { state: 'Pending', message: `Waiting for an autoscaler to take up ProvisioningRequest ${name}` };
  }
  const message = quoting(`ProvisioningRequest ${name} is accepted`, findCondition(conditions, 'Provisioned'));
  return { state: 'Pending', message };
}

function setbackOf(progress: CheckProgress, { status }: ProvisioningRequest, isAdmitted: boolean): Verdict | undefined {
  const subject = `ProvisioningRequest ${progress.name}`;
  const failed = trueCondition(status?.conditions, 'Failed');
  if (failed) return failure(progress, quoting(`${subject} failed`, failed));
  const revoked = trueCondition(status?.conditions, 'CapacityRevoked');
  if (revoked) return { state: 'Rejected', message: quoting(`The capacity of ${subject} was revoked`, revoked) };
  // Every booking expires in the end. Pods that have started no longer need it.
  const expired = !isAdmitted && trueCondition(status?.conditions, 'BookingExpired');
  return expired ? failure(progress, quoting(`The booking of ${subject} expired`, expired)) : undefined;
}

function failure({ check, config }: CheckProgress, cause: string): Verdict {
  if (!config) return { state: 'Retry', message: cause };
  const { backoffLimitCount = 3, backoffBaseSeconds = 60, backoffMaxSeconds = 1800 } = config.retryStrategy ?? {};
  const attempt = attemptOf(check);
  if (attempt > backoffLimitCount) return { state: 'Rejected', message: `${cause} (attempt ${attempt}, the last)` };
  const delay = backoffBaseSeconds * 2 ** Math.min(attempt - 1, MAX_DOUBLINGS);
  const requeueAfterSeconds = Math.max(0, Math.min(delay, backoffMaxSeconds));
  const message = `${cause} (attempt ${attempt} of ${backoffLimitCount + 1}, the next in ${requeueAfterSeconds}s)`;
  return { state: 'Retry', message, requeueAfterSeconds };
}

function success(progress: CheckProgress, order: Order, { spec, status }: ProvisioningRequest): Verdict {
  const subject = `ProvisioningRequest ${progress.name}`;
  const selectors: [string, string][] = [];
  for (const { key, valueFromProvisioningClassDetail: detail } of progress.config?.podSetUpdates?.nodeSelector ?? []) {
    const value = own(status?.provisioningClassDetails, detail);
    if (value === undefined) continue;
    if (!isLabelValue(value)) return failure(progress, `Detail ${detail} of ${subject} is not a valid label value`);
    selectors.push([key, value]);
  }
  const nodeSelector: Labels | undefined = selectors.length > 0 ? Object.fromEntries(selectors) : undefined;
  const annotations = { [CONSUME_REQUEST]: progress.name, [CLASS_NAME]: spec.provisioningClassName };
  return {
    state: 'Ready',
    message: quoting(`${subject} is provisioned`, findCondition(status?.conditions, 'Provisioned')),
    podSetUpdates: order.items.flatMap(({ podSets }) => podSets.map((name) => ({ name, annotations, nodeSelector }))),
  };
}

/** An Event holds 1,024 bytes, and the attempt must still fit after the autoscaler's words. */
const MAX_QUOTE = 700;

function quoting(lead: string, condition: { reason?: string; message?: string } | undefined): string {
  const words = condition?.message || condition?.reason;
  if (!words) return lead;
  return `${lead}: ${words.length > MAX_QUOTE ? `${words.slice(0, MAX_QUOTE).toWellFormed()}…` : words}`;
}
