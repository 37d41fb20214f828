import { describe, expect, test } from 'vitest';
import { JOB_KINDS } from '../../../src/jobs/index.ts';
import { started } from '../../../src/jobs/transitions.ts';
import { podSetsFor, timeLimitOf } from '../../../src/jobs/workload.ts';
import { job, merge } from '../../harness/builders.ts';
import { replicated, SPECIMENS } from '../../harness/kinds/specimens.ts';

const K = 'kueue.x-k8s.io';
const metadata = { name: 'job', namespace: 'default' };
const kindOf = (name) => JOB_KINDS.find(({ resource }) => resource.kind === name);
const [batchJob, jobSet, spark] = ['Job', 'JobSet', 'SparkApplication'].map(kindOf);
const trainJobOn = (spec) => kindOf('TrainJob').blueprints.bind(() => spec && { spec: { template: { spec } } });
const after = (step, ...names) => ({ ...step, dependsOn: names.map((name) => ({ name, status: 'Complete' })) });
const withJobSpec = (step, spec) => merge(step, { template: { spec } });
const counts = (byName) => Object.entries(byName).map(([name, each]) => ({ name, ...each }));

describe('pods that are given back', () => {
  const workers = replicated('workers', 4, 4);
  const three = counts({ workers: { succeeded: 3, active: 1 } });
  const total = (list) => list.reduce((sum, { count }) => sum + count, 0);
  const rule = (action, more = {}) => ({ name: 'rule', action, ...more });

  test.for([
    ['has no failure policy', undefined, {}, 12],
    ['may restart', { maxRestarts: 1 }, {}, 0],
    ['allows no restart', { maxRestarts: 0 }, {}, 12],
    ['has used its restarts', { maxRestarts: 1 }, { restartsCountTowardsMax: 1 }, 12],
    [
      'has just begun its last restart',
      { maxRestarts: 1 },
      { restartsCountTowardsMax: 1, replicatedJobsStatus: counts({ workers: { succeeded: 3, failed: 1 } }) },
      0,
    ],
    ['restarts without limit', { rules: [rule('RestartJobSetAndIgnoreMaxRestarts')] }, {}, 0],
    ['fails on every failure', { maxRestarts: 3, rules: [rule('FailJobSet')] }, {}, 12],
    ['fails on some', { maxRestarts: 3, rules: [rule('FailJobSet', { onJobFailureReasons: ['x'] })] }, {}, 0],
    ['restarts single Jobs only', { maxRestarts: 3, rules: [rule('RestartJob')] }, {}, 12],
  ])('by a JobSet that %s', ([, failurePolicy, status, expected]) => {
    const spec = { replicatedJobs: [workers], failurePolicy };
    const object = { metadata, spec, status: { replicatedJobsStatus: three, ...status } };
    expect(total(jobSet.reclaimable(object, podSetsFor(jobSet, object)))).toBe(expected);
  });

  test('are not those of a Job that is deleted after it has finished, and so made again', () => {
    const spec = { replicatedJobs: [withJobSpec(workers, { ttlSecondsAfterFinished: 0 })] };
    expect(jobSet.reclaimable({ metadata, spec, status: { replicatedJobsStatus: three } })).toEqual([]);
  });

  test("by a TrainJob follow its runtime's failure policy, and the sizes that it was started with", () => {
    const object = { metadata, spec: {}, status: { jobsStatus: three } };
    const podSets = podSetsFor(trainJobOn({ replicatedJobs: [workers] }), object);
    const given = (spec) => total(trainJobOn(spec).reclaimable(object, podSets));
    expect(given({ replicatedJobs: [workers] })).toBe(12);
    expect(given({ replicatedJobs: [workers], failurePolicy: { maxRestarts: 1 } })).toBe(0);
    expect(given({ replicatedJobs: [replicated('workers', 4, 8)] })).toBe(12);
  });

  test.for([
    ['none is done', { parallelism: 6, completions: 10 }, {}, 0],
    ['two are done', { parallelism: 6, completions: 10 }, { succeeded: 2 }, 2],
    ['seven are done', { parallelism: 6, completions: 10 }, { succeeded: 7 }, 7],
    ['it was cut to one pod', { parallelism: 1, completions: 10 }, { succeeded: 7 }, 7],
    ['it is back at its full size', { parallelism: 10, completions: 10 }, { succeeded: 7 }, 7],
    [
      'indexes have failed',
      { parallelism: 6, completions: 10 },
      { completedIndexes: '0-3', failedIndexes: '5,7-8' },
      7,
    ],
    ['its completions were cut too', { parallelism: 6, completions: 6 }, { completedIndexes: '0,1' }, 6],
    ['cut indexes still show', { parallelism: 6, completions: 6 }, { succeeded: 4, completedIndexes: '0,5-7' }, 6],
    ['it is a work queue', { parallelism: 6 }, { succeeded: 1, active: 5 }, 5],
    ['more pods are active than it needs', { parallelism: 4, completions: 4 }, { succeeded: 1, active: 9 }, 1],
  ])('by a Job that asked for ten count from ten when %s', ([, spec, status, expected]) => {
    expect(total(batchJob.reclaimable({ metadata, spec, status }, [{ name: 'main', count: 10 }]))).toBe(expected);
  });

  test('let a Job keep its size if it is admitted again with all the pods that it still needs', () => {
    const annotations = { [`${K}/job-min-parallelism`]: '5', [`${K}/job-completions-equal-parallelism`]: 'true' };
    const waiting = { ...job({ pods: 10, annotations }), status: { succeeded: 2, completedIndexes: '0,1' } };
    const sizeWith = (count) => started(batchJob, waiting, new Map([['main', { count, injections: [] }]])).job.spec;
    expect(sizeWith(8)).toMatchObject({ parallelism: 10, completions: 10 });
    expect(sizeWith(7)).toMatchObject({ parallelism: 7, completions: 7 });
  });
});

describe('readiness', () => {
  const steps = [
    replicated('fetch', 1, 1),
    after(replicated('fit', 2, 1), 'fetch'),
    { ...replicated('score', 1, 1), dependsOn: [{ name: 'fit', status: 'Ready' }] },
  ];

  test.for([
    ['nothing is up', {}, false, false],
    ['the first step runs', { fetch: { ready: 1 } }, true, false],
    ['the second is due', { fetch: { succeeded: 1 }, fit: { ready: 1 } }, false, true],
    ['the third is due', { fetch: { succeeded: 1 }, fit: { ready: 2 } }, false, true],
    ['all are up', { fetch: { succeeded: 1 }, fit: { ready: 2 }, score: { ready: 1 } }, true, false],
  ])('of a JobSet and a TrainJob in steps, when %s', ([, shown, isReady, isStartingStep]) => {
    const statuses = counts({ fetch: {}, fit: {}, score: {}, ...shown });
    for (const [kind, object] of [
      [jobSet, { metadata, spec: { replicatedJobs: steps }, status: { replicatedJobsStatus: statuses } }],
      [trainJobOn({ replicatedJobs: steps }), { metadata, spec: {}, status: { jobsStatus: statuses } }],
    ])
      expect([kind.isReady(object), kind.isStartingStep(object)]).toEqual([isReady, isStartingStep]);
  });

  test('of a JobSet that starts in order waits for each Job in turn', () => {
    const replicatedJobs = [replicated('driver', 1, 1), replicated('workers', 1, 1)];
    const spec = { replicatedJobs, startupPolicy: { startupPolicyOrder: 'InOrder' } };
    const isReady = (shown) => jobSet.isReady({ metadata, spec, status: { replicatedJobsStatus: counts(shown) } });
    expect(isReady({ driver: { ready: 1 }, workers: {} })).toBe(false);
    expect(isReady({ driver: { ready: 1 }, workers: { ready: 1 } })).toBe(true);
  });

  test.for([undefined, { replicatedJobs: [replicated('renamed', 1, 1)] }])(
    'of a TrainJob outlasts an edit or the deletion of its runtime',
    (spec) => {
      const isReady = (node) => trainJobOn(spec).isReady({ metadata, status: { jobsStatus: counts({ node }) } });
      expect([isReady({ active: 1, ready: 1 }), isReady({ active: 1 })]).toEqual([true, false]);
    },
  );

  test.for([
    ['a pod is missing', { completions: 3 }, { ready: 2, active: 2 }, false],
    ['an index has failed for good', { completions: 3 }, { ready: 2, failedIndexes: '1' }, true],
    ['a work queue drains', {}, { ready: 1, active: 1, succeeded: 1 }, true],
    ['it is ending', { completions: 3 }, { conditions: [{ type: 'SuccessCriteriaMet', status: 'True' }] }, true],
  ])('of a Job of three pods, when %s', ([, spec, status, expected]) => {
    expect(batchJob.isReady({ metadata, spec: { parallelism: 3, ...spec }, status })).toBe(expected);
  });

  test.for([
    ['the driver has yet to run', 'SUBMITTED', 2, [], false],
    ['it has asked for no executor yet', 'RUNNING', 2, [], true],
    ['an executor is pending', 'RUNNING', 2, ['RUNNING', 'PENDING'], false],
    ['all run', 'RUNNING', 2, ['RUNNING', 'RUNNING'], true],
    ['it has dismissed them', 'RUNNING', 2, ['UNKNOWN', 'UNKNOWN'], true],
    ['there are more than the operator shows', 'RUNNING', 1500, Array(1000).fill('RUNNING'), true],
  ])('of a SparkApplication, when %s', ([, state, instances, executors, expected]) => {
    const status = { applicationState: { state }, executorState: { ...executors } };
    expect(spark.isReady({ metadata, spec: { executor: { instances } }, status })).toBe(expected);
  });
});

test.for([
  [undefined, 1, true],
  [{ type: 'OnFailure' }, 1, true],
  [{ type: 'OnFailure', onSubmissionFailureRetries: 2 }, 2, false],
  [{ type: 'OnFailure', onSubmissionFailureRetries: 2 }, 3, true],
  [{ type: 'Always' }, 9, false],
])('under the policy %j, failed submission %i is the end: %s', ([restartPolicy, submissionAttempts, isEnd]) => {
  const status = { applicationState: { state: 'SUBMISSION_FAILED' }, submissionAttempts };
  expect(spark.outcome({ metadata, spec: { restartPolicy }, status }) !== undefined).toBe(isEnd);
});

describe('the time limit', () => {
  const lasting = (name, seconds) => withJobSpec(replicated(name, 1, 1), { activeDeadlineSeconds: seconds });
  const [a, b] = [lasting('a', 60), lasting('b', 100)];
  const deadline = { activeDeadlineSeconds: 60 };

  test.for([
    ['JobSet', { replicatedJobs: [a, b] }, '100'],
    ['JobSet', { replicatedJobs: [a, after(b, 'a')] }, '160'],
    ['JobSet', { replicatedJobs: [a, b], startupPolicy: { startupPolicyOrder: 'InOrder' } }, '160'],
    ['JobSet', { replicatedJobs: [a], failurePolicy: { maxRestarts: 2 } }, '180'],
    ['JobSet', { replicatedJobs: [a], failurePolicy: { rules: [{ action: 'RestartJobAndIgnoreMaxRestarts' }] } }],
    ['JobSet', { replicatedJobs: [a, replicated('endless', 1, 1)] }],
    ['TrainJob', deadline, '60'],
    ['RayJob', deadline, '60'],
    ['RayJob', { ...deadline, backoffLimit: 2, ttlSecondsAfterFinished: 10 }, '190'],
    ['RayJob', { ...deadline, submissionMode: 'InteractiveMode' }],
    ['RayJob', { ...deadline, deletionStrategy: { onFailure: { policy: 'DeleteNone' } } }],
    ['RayJob', { preRunningDeadlineSeconds: 60 }],
    ...['PyTorchJob', 'TFJob', 'XGBoostJob', 'PaddleJob', 'JAXJob', 'MPIJob'].flatMap((name) => [
      [name, { runPolicy: deadline }, '60'],
      [name, { runPolicy: { ...deadline, cleanPodPolicy: 'None' } }],
    ]),
    ['MPIJob', { runPolicy: deadline, launcherCreationPolicy: 'WaitForWorkersReady' }],
    ['SparkApplication', { timeToLiveSeconds: 60 }],
  ])('of %s, case %$', ([name, spec, expected]) => {
    const kind = kindOf(name);
    const object = structuredClone({
      metadata,
      spec: { ...SPECIMENS.find((each) => each.kind === name).spec, ...spec },
    });
    for (const isSuspended of [true, false]) {
      kind.setSuspended(object, isSuspended);
      expect(timeLimitOf(kind, object)).toBe(expected);
    }
  });

  test("of a TrainJob is the shorter of its own and its runtime's", () => {
    const kind = trainJobOn({ replicatedJobs: [a] });
    const limitWith = (activeDeadlineSeconds) => timeLimitOf(kind, { metadata, spec: { activeDeadlineSeconds } });
    expect([limitWith(30), limitWith(90), limitWith(undefined)]).toEqual(['30', '60', '60']);
  });

  test('of a Kubeflow job does not count if it already runs with pods that nothing cleans up', () => {
    expect(timeLimitOf(kindOf('PyTorchJob'), { metadata, spec: { runPolicy: deadline } })).toBeUndefined();
  });
});
