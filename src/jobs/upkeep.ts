/** What a job that can be suspended wants of its Workload. */
import { TIME_LIMIT } from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { is, isReserved } from '../api/workload-state.ts';
import { annotated, type Desired, withForecastAnnotations } from './desired.ts';
import type { JobKind } from './kind.ts';
import { flawsOf, maxExecutionSeconds, prebuiltWorkloadOf, queueOf } from './settings.ts';
import type { Stop } from './stop.ts';
import { isAtRest } from './transitions.ts';
import { podSetsFor, standsFor, timeLimitOf, workloadFor } from './workload.ts';

/** The reasons of a Workload that finished because its job did. */
const OUTCOMES = ['Succeeded', 'Failed'];

/** For a job that has no Workload. It gets none while it may be running. */
export function firstWorkload(kind: JobKind, job: KubeObject, labelKeysToCopy: readonly string[]): Desired | undefined {
  if (!isAtRest(kind, job) || kind.isActive(job)) return undefined;
  const name = prebuiltWorkloadOf(job);
  if (name) return { kind: 'prebuilt', name };
  const missing = kind.blueprints?.missing(job);
  if (missing) return { kind: 'blocked', message: `${missing} doesn't exist; the job is queued once it does` };
  const flaws = flawsOf(kind, job).map(({ path, message }) => `${path}: ${message}`);
  if (flaws.length > 0) return { kind: 'blocked', message: flaws.join('; ') };
  return { kind: 'new', workload: workloadFor(kind, job, {}, labelKeysToCopy) };
}

/** For a job that has this Workload, and has not ended. `stop` says why the job may not run, if it may not. */
export function nextWorkload(
  kind: JobKind,
  job: KubeObject,
  workload: Workload,
  { stop, isManaged }: { stop: Stop | undefined; isManaged: boolean },
): Desired | undefined {
  if (workload.metadata.deletionTimestamp) return undefined;
  const [isSuspended, atRest] = [kind.isSuspended(job), isAtRest(kind, job)];
  const isPrebuilt = prebuiltWorkloadOf(job) !== undefined;
  if (!isManaged && isSuspended) return { kind: 'deleted', why: 'the job is no longer managed' };
  if (kind.isRerunnable && !isPrebuilt && atRest && OUTCOMES.includes(is(workload, 'Finished')?.reason ?? ''))
    return { kind: 'deleted', why: 'the job is to run again' };
  if (stop?.isFinal) return undefined;
  const missing = atRest && kind.blueprints?.missing(job);
  if (missing) return { kind: 'deleted', why: `${missing} doesn't exist` };

  // The pods of a job that has started were made from its blueprint as that was then.
  const isComparable = !kind.blueprints || atRest;
  // Backfill trusts the limit, so a prebuilt Workload gets it too.
  const timed = isComparable ? annotated(workload, TIME_LIMIT, timeLimitOf(kind, job)) : workload;
  if (!isPrebuilt && atRest && !isReserved(workload)) return { kind: 'kept', workload: reshaped(kind, job, timed) };
  // Once its quota is released the Workload is updated in place, which keeps its history and `spec.active`.
  const isReleasing = stop && (!atRest || (is(workload, 'Evicted') && isReserved(workload)));
  // Quota and nodes were reserved for the Workload's templates, so a job that was edited since may not start on them.
  const isCovered = (): boolean =>
    !isMoved(kind, job, workload) && (!isComparable || matches(kind, job, workload, atRest && !isPrebuilt));
  if (isReleasing || isCovered())
    return { kind: 'kept', workload: withForecastAnnotations(timed, job, isPrebuilt), isPrebuilt };
  return isPrebuilt
    ? { kind: 'outOfSync', message: 'The prebuilt Workload does not match the job' }
    : { kind: 'deleted', why: 'it no longer matches the job' };
}

function reshaped(kind: JobKind, job: KubeObject, workload: Workload): Workload {
  const spec = { ...workload.spec, queueName: queueOf(job) };
  if (matches(kind, job, workload, true)) return { ...workload, spec };
  const shape = { podSets: podSetsFor(kind, job), maximumExecutionTimeSeconds: maxExecutionSeconds(job) };
  return { ...workload, spec: { ...spec, ...shape } };
}

/** Whether the job was sent to another queue after its quota was reserved, and before it started. */
function isMoved(kind: JobKind, job: KubeObject, workload: Workload): boolean {
  const isEditable = prebuiltWorkloadOf(job) === undefined && kind.isSuspended(job) && isReserved(workload);
  return isEditable && queueOf(job) !== workload.spec.queueName;
}

function matches(kind: JobKind, job: KubeObject, workload: Workload, isExact: boolean): boolean {
  const hasTemplates = workload.spec.podSets?.every(({ template }) => Array.isArray(template.spec?.containers));
  return hasTemplates === true && standsFor(kind, job, workload, isExact);
}
