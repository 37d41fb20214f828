/** The labels and annotations by which a job of any kind speaks to Berth. */
import type { Configuration } from '../api/configuration/index.ts';
import { expectedDurationErrors } from '../api/expected-duration.ts';
import {
  ADMISSION_GATED_BY,
  ELASTIC_JOB,
  MAX_EXEC_TIME,
  PREBUILT_WORKLOAD,
  PRIORITY_CLASS,
  QUEUE_NAME,
} from '../api/keys.ts';
import type { FieldError, KubeObject } from '../api/meta.ts';
import { isDnsSubdomain, validateAdmissionGates } from '../api/validation/index.ts';
import { podSetErrors } from './flaws.ts';
import type { JobKind } from './kind.ts';

const MAX_INT32 = 2 ** 31 - 1;

export function queueOf({ metadata }: KubeObject): string | undefined {
  return metadata.labels?.[QUEUE_NAME] || undefined;
}

/** Whether a job in a managed namespace may run only on quota, its own or an ancestor's. */
export function asksForQuota({ manageJobsWithoutQueueName }: Configuration, job: KubeObject): boolean {
  return manageJobsWithoutQueueName || queueOf(job) !== undefined;
}

export function prebuiltWorkloadOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[PREBUILT_WORKLOAD] || metadata.labels?.[PREBUILT_WORKLOAD] || undefined;
}

export function maxExecutionSeconds({ metadata }: KubeObject): number | undefined {
  return positiveInteger(metadata.labels?.[MAX_EXEC_TIME]);
}

export function positiveInteger(text: string | undefined): number | undefined {
  const value = /^\d+$/.test(text ?? '') ? Number(text) : 0;
  return value > 0 && value <= MAX_INT32 ? value : undefined;
}

export function labelPath(key: string): string {
  return `metadata.labels[${key}]`;
}

export function annotationPath(key: string): string {
  return `metadata.annotations[${key}]`;
}

/** A child's pod sets are a part of its parent's, and are judged there. */
export function validateJob<J extends KubeObject>(
  kind: JobKind<J>,
  job: J,
  old: J | undefined,
  hasDefaultQueue: boolean,
  isChild = false,
): FieldError[] {
  const gates = (each: J | undefined): string | undefined => each?.metadata.annotations?.[ADMISSION_GATED_BY];
  return [
    ...valueErrors(job, old),
    ...(old ? changeErrors(job, old, kind.isSuspended(old), kind.isSuspended(job)) : []),
    ...(old && hasDefaultQueue ? removalErrors(job, old) : []),
    ...validateAdmissionGates(gates(job), gates(old), old !== undefined),
    ...(isChild || (old && queueOf(old) && !queueOf(job)) ? [] : newFlaws(kind, job, old)),
  ];
}

export function flawsOf<J extends KubeObject>(kind: JobKind<J>, job: J, old?: J): FieldError[] {
  if (kind.isExempt?.(job)) return [];
  const own = kind.validate?.(job, old) ?? [];
  return own.length > 0 ? own : podSetErrors(kind, job);
}

/** A job that had a flaw before Berth could refuse it can still be edited. */
function newFlaws<J extends KubeObject>(kind: JobKind<J>, job: J, old: J | undefined): FieldError[] {
  const known = old && queueOf(old) === queueOf(job) ? flawsOf(kind, old) : [];
  return flawsOf(kind, job, old).filter(
    ({ path, message }) => !known.some((flaw) => flaw.path === path && flaw.message === message),
  );
}

export function valueErrors(job: KubeObject, old?: KubeObject): FieldError[] {
  const { labels = {}, annotations = {} } = job.metadata;
  const errors = expectedDurationErrors(job, old);
  for (const key of [QUEUE_NAME, PRIORITY_CLASS]) {
    const name = labels[key];
    if (name !== undefined && !isDnsSubdomain(name)) {
      errors.push({
        path: labelPath(key),
        message: "must be an object's name: lower-case letters, digits, '-' and '.'",
      });
    }
  }
  if (labels[MAX_EXEC_TIME] !== undefined && maxExecutionSeconds(job) === undefined) {
    errors.push({ path: labelPath(MAX_EXEC_TIME), message: 'must be a whole number of seconds above 0' });
  }
  const prebuilt = prebuiltWorkloadOf(job);
  if (prebuilt !== undefined && !isDnsSubdomain(prebuilt)) {
    errors.push({ path: annotationPath(PREBUILT_WORKLOAD), message: "must be a Workload's name" });
  }
  if (annotations[ELASTIC_JOB] === 'true') {
    errors.push({ path: annotationPath(ELASTIC_JOB), message: 'elastic jobs are not supported' });
  }
  return errors;
}

function removalErrors(job: KubeObject, old: KubeObject): FieldError[] {
  if (queueOf(job) || !queueOf(old)) return [];
  return [{ path: labelPath(QUEUE_NAME), message: 'cannot be removed in a namespace that has a default LocalQueue' }];
}

export function changeErrors(
  job: KubeObject,
  old: KubeObject,
  wasSuspended: boolean,
  isSuspended: boolean,
): FieldError[] {
  const errors: FieldError[] = [];
  const [labels, before] = [job.metadata.labels ?? {}, old.metadata.labels ?? {}];
  if (!wasSuspended || !isSuspended) {
    const message = 'can change only while the job is suspended';
    const changed = [QUEUE_NAME, MAX_EXEC_TIME].filter((key) => labels[key] !== before[key]);
    if (labels[PRIORITY_CLASS] && !before[PRIORITY_CLASS]) changed.push(PRIORITY_CLASS);
    errors.push(...changed.map((key) => ({ path: labelPath(key), message })));
    if (prebuiltWorkloadOf(job) !== prebuiltWorkloadOf(old))
      errors.push({ path: annotationPath(PREBUILT_WORKLOAD), message });
  }
  if (before[PRIORITY_CLASS] && !labels[PRIORITY_CLASS]) {
    errors.push({ path: labelPath(PRIORITY_CLASS), message: 'can be changed but not removed' });
  }
  return errors;
}
