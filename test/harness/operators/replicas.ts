/** What Kubeflow's training operator and its MPI operator have in common. */
import type { Json } from '../api.ts';
import type { Client } from './client.ts';
import { hasEnded, isTrue, timestamp, withCondition } from './status.ts';

export const JOB_NAME = 'training.kubeflow.org/job-name';
export const REPLICA_INDEX = 'training.kubeflow.org/replica-index';

export function isFinished(job: Json): boolean {
  return isTrue(job, 'Succeeded') || isTrue(job, 'Failed');
}

/** Unless a job asks otherwise, the pods that still run when it ends are left running. */
export async function cleanUp({ spec }: Json, pods: Json[], client: Client): Promise<void> {
  const policy = spec.runPolicy?.cleanPodPolicy;
  const unwanted = pods.filter((pod) => policy === 'All' || (policy === 'Running' && !hasEnded(pod)));
  await Promise.all(unwanted.map((pod) => client.delete(pod)));
}

/** The job's status with its suspension recorded. The start time begins anew each time that it is resumed. */
export function withSuspension(job: Json): Json {
  const suspend = job.spec.runPolicy?.suspend === true;
  const wasSuspended = isTrue(job, 'Suspended');
  let { conditions, startTime } = job.status ?? {};
  conditions = withCondition(conditions, 'Created', true);
  if (suspend || wasSuspended) conditions = withCondition(conditions, 'Suspended', suspend);
  if (suspend && isTrue(job, 'Running')) conditions = withCondition(conditions, 'Running', false);
  if (!suspend && (wasSuspended || !startTime)) startTime = timestamp();
  return { replicaStatuses: {}, ...job.status, conditions, startTime };
}

export type Stage = 'Running' | 'Restarting' | 'Succeeded' | 'Failed';

export function atStage(status: Json, stage: Stage | undefined): Json {
  if (!stage) return status;
  const others = status.conditions.filter(
    ({ type }: Json) => type === stage || !['Running', 'Restarting'].includes(type),
  );
  const completionTime = stage === 'Succeeded' || stage === 'Failed' ? timestamp() : undefined;
  return { ...status, conditions: withCondition(others, stage, true), completionTime };
}

/** Pending pods are in none of the counts. */
export function countPhases(phases: string[]): { active: number; succeeded: number; failed: number } {
  const count = (phase: string): number => phases.filter((each) => each === phase).length;
  return { active: count('Running'), succeeded: count('Succeeded'), failed: count('Failed') };
}
