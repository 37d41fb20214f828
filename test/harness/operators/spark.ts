/** SparkApplication, as the Spark operator 2.5 runs it. A submission fails if the API server refuses the driver. */
import { isDeepStrictEqual } from 'node:util';
import { ApiError, type Json } from '../api.ts';
import type { Client } from './client.ts';
import { hasElapsed } from './delays.ts';
import type { Controller } from './operator.ts';
import { APP_NAME, executorCount, SUBMISSION_ID, sparkPod } from './spark-pods.ts';
import { hasEnded, timestamp } from './status.ts';
import { indexes } from './templates.ts';

/** Does the work of one state, and returns what changes in the status. */
type Step = (app: Json, client: Client) => Promise<Json>;

const DRIVER_GRACE_SECONDS = 10;
const DEAF_TO_SUSPENSION = ['COMPLETED', 'FAILED', 'SUSPENDING', 'SUSPENDED'];
const BY_DRIVER_PHASE: Json = { Pending: 'SUBMITTED', Running: 'RUNNING', Succeeded: 'SUCCEEDING', Failed: 'FAILING' };

const STEPS: Record<string, Step> = {
  NEW: submit,
  RESUMING: submit,
  PENDING_RERUN: async (app, client) => (driverOf(app, client) ? {} : submit(app, client)),
  SUBMITTED: follow,
  RUNNING: follow,
  async SUBMISSION_FAILED(app, client) {
    const { onSubmissionFailureRetries: retries, onSubmissionFailureRetryInterval: pause } =
      app.spec.restartPolicy ?? {};
    if (!isRetried(app, app.status.submissionAttempts, retries)) return inState('FAILED');
    return isDue(app, pause, client) ? submit(app, client) : {};
  },
  async FAILING(app, client) {
    const { onFailureRetries: retries, onFailureRetryInterval: pause } = app.spec.restartPolicy ?? {};
    if (!isRetried(app, app.status.executionAttempts, retries)) return inState('FAILED');
    return isDue(app, pause, client) ? stop(app, client, 'PENDING_RERUN') : {};
  },
  SUCCEEDING: async (app, client) =>
    app.spec.restartPolicy?.type === 'Always' ? stop(app, client, 'PENDING_RERUN') : inState('COMPLETED'),
  INVALIDATING: async (app, client) => ({
    ...(await stop(app, client, 'PENDING_RERUN')),
    submissionAttempts: 0,
    executionAttempts: 0,
  }),
  SUSPENDING: (app, client) => stop(app, client, 'SUSPENDED'),
  SUSPENDED: async (app, client) => (app.spec.suspend || driverOf(app, client) ? {} : inState('RESUMING')),
};

/** The spec of each application as it was last acted on, by uid. */
const seenSpecs = new Map<string, Json>();
/** Each application as it was submitted, by the id of the submission. */
const submissions = new Map<string, Json>();

export const sparkApplications: Controller = {
  kind: 'SparkApplication',
  reads: ['Pod'],
  async reconcile(app, client) {
    const { suspend, timeToLiveSeconds: _, ...spec } = app.spec;
    const state = app.status?.applicationState?.state || 'NEW';
    const isEdited = !isDeepStrictEqual(spec, seenSpecs.get(app.metadata.uid) ?? spec);
    let change: Json;
    // Any other edit runs the application afresh, even one that has ended.
    if (isEdited && state !== 'INVALIDATING') change = inState('INVALIDATING');
    else if (suspend && !DEAF_TO_SUSPENSION.includes(state)) change = inState('SUSPENDING');
    else change = await STEPS[state]?.(app, client);
    await client.setStatus(app, { driverInfo: {}, ...app.status, ...change });
    seenSpecs.set(app.metadata.uid, spec);
  },
};

/** What Spark itself does in a driver pod: it keeps up its executors, which that pod owns, for as long as it runs. */
export const sparkDrivers: Controller = {
  kind: 'SparkApplication',
  reads: ['Pod'],
  async reconcile(app, client) {
    const driver = driverOf(app, client);
    if (!driver || driver.metadata.deletionTimestamp) return;
    const over = client.owned(driver, 'Pod').filter((executor) => hasEnded(driver) || hasEnded(executor));
    await Promise.all(over.map((executor) => client.delete(executor)));
    // What the real operator has submitted is first known from its driver.
    const submissionID = driver.metadata.labels[SUBMISSION_ID];
    const submitted = submissions.get(submissionID) ?? { ...app, status: { submissionID } };
    submissions.set(submissionID, submitted);
    if (driver.status.phase !== 'Running') return;
    const prefix = `${app.metadata.name}-${driver.metadata.uid.slice(0, 5)}-exec`;
    const executors = indexes(executorCount(submitted)).map((index) =>
      sparkPod(submitted, app, 'executor', `${prefix}-${index + 1}`),
    );
    await Promise.all(executors.map((executor) => client.create(driver, executor)));
  },
};

async function submit(app: Json, client: Client): Promise<Json> {
  const { submissionAttempts = 0, executionAttempts = 0 } = app.status ?? {};
  const attempt = {
    submissionID: crypto.randomUUID(),
    submissionAttempts: submissionAttempts + 1,
    lastSubmissionAttemptTime: timestamp(),
    driverInfo: { podName: driverName(app) },
  };
  const submitted = { ...app, status: attempt };
  submissions.set(attempt.submissionID, submitted);
  try {
    await client.create(app, sparkPod(submitted, app, 'driver', driverName(app)));
    return { ...attempt, ...inState('SUBMITTED'), executionAttempts: executionAttempts + 1 };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { ...attempt, ...inState('SUBMISSION_FAILED', error.message) };
  }
}

async function follow(app: Json, client: Client): Promise<Json> {
  const { metadata, status } = app;
  const driver = driverOf(app, client);
  if (!driver) {
    const grace = status.applicationState.state === 'SUBMITTED' ? DRIVER_GRACE_SECONDS : 0;
    return hasElapsed(client, status.lastSubmissionAttemptTime, grace)
      ? inState('FAILING', 'driver pod not found')
      : {};
  }
  const executors = client.list('Pod', metadata.namespace, { [APP_NAME]: metadata.name, 'spark-role': 'executor' });
  const states = executors.map(({ metadata, status: { phase } }) => [
    metadata.name,
    phase === 'Succeeded' ? 'COMPLETED' : phase.toUpperCase(),
  ]);
  return { ...inState(BY_DRIVER_PHASE[driver.status.phase]), executorState: Object.fromEntries(states) };
}

/** Moves on as soon as the driver has been asked to stop. Its executors go after it. */
async function stop(app: Json, client: Client, next: string): Promise<Json> {
  const driver = driverOf(app, client);
  if (driver) await client.delete(driver);
  return { ...inState(next), driverInfo: {}, executorState: undefined };
}

function isRetried({ spec }: Json, attempts: number, retries = 0): boolean {
  return spec.restartPolicy?.type === 'Always' || (spec.restartPolicy?.type === 'OnFailure' && attempts <= retries);
}

/** The pause grows with the number of submissions. */
function isDue({ status }: Json, pause: number | undefined, client: Client): boolean {
  return hasElapsed(client, status.lastSubmissionAttemptTime, (pause ?? 5) * status.submissionAttempts);
}

function inState(state: string, errorMessage?: string): Json {
  return { applicationState: { state, errorMessage } };
}

function driverName({ metadata }: Json): string {
  return `${metadata.name}-driver`;
}

function driverOf(app: Json, client: Client): Json | undefined {
  return client.find('Pod', driverName(app), app.metadata.namespace);
}
