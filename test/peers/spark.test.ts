import { describe, expect, onTestFinished } from 'vitest';
import { job, workloadOf } from '../harness/index.ts';
import { sparkApplication } from '../harness/operators/framework-jobs.ts';
import { observe } from '../integration/observations.ts';
import { isSteered } from './builders.ts';
import { usePeers } from './fixture.ts';
import { SPARK_OPERATOR } from './framework-programs.ts';
import { isWorker, lifecycleScenarios, steps } from './lifecycle.ts';

const frameworks = ['batch/job', 'sparkoperator.k8s.io/sparkapplication'];
const peers = usePeers({
  operators: ['spark-operator'],
  programs: SPARK_OPERATOR,
  berth: { config: { integrations: { frameworks }, waitForPodsReady: { timeout: '10m', blockAdmission: false } } },
});
const { cluster, api, witness, test } = peers;
const { nodes, quota, submit, finish, ends, queueUp, settle } = steps(peers);
const { matches, shows } = observe(cluster);

const isDriver = ({ metadata }) => metadata.name === 'train-driver';
const reaches = (app, state) => matches(app, { status: { applicationState: { state } } });

describe('a SparkApplication', () => {
  const count = '/spec/executor/instances';
  lifecycleScenarios(peers, { build: sparkApplication, others: 1, count, decides: isDriver });

  test.for([
    { given: 'nothing', spec: {}, pods: 2, cpu: 2, memory: 2 * 1408 },
    {
      given: 'its own fields',
      spec: { driver: { cores: 2, memory: '8g' }, executor: { instances: 2, cores: 3, memoryOverhead: '1g' } },
      pods: 3,
      cpu: 8,
      memory: 8192 + 819 + 2 * 2048,
    },
    {
      given: 'sparkConf',
      spec: {
        memoryOverheadFactor: '0.2',
        sparkConf: {
          'spark.driver.cores': '2',
          'spark.driver.memory': '2g',
          'spark.kubernetes.memoryOverheadFactor': '0.5',
          'spark.executor.instances': '3',
          'spark.executor.cores': '2',
          'spark.executor.memory': '4g',
        },
      },
      pods: 4,
      cpu: 8,
      memory: 3072 + 3 * (4096 + 2048),
    },
    {
      given: 'Python',
      spec: { type: 'Python', mainApplicationFile: 'local:///main.py', driver: { memory: '2g' } },
      pods: 2,
      cpu: 2,
      memory: 2048 + 819 + 1024 + 409,
    },
  ])('is charged what its pods ask for when they are sized by $given', async ({ spec, pods, cpu, memory }) => {
    await Promise.all([nodes('ab'), quota({ cpu, memory: `${memory}Mi` })]);
    await api.create(sparkApplication({ name: 'train', spec }));
    const running = await witness.runs('train', pods, isSteered);
    const total = (name) =>
      running.reduce((sum, pod) => {
        const amount = pod.spec.containers[0].resources.requests[name];
        return sum + Number.parseInt(amount, 10) * (amount.endsWith('Gi') ? 1024 : 1);
      }, 0);
    expect([total('cpu'), total('memory')]).toEqual([cpu, memory]);
    await queueUp({ name: 'cpu', cpu: '1m' });
    await queueUp({ name: 'memory', memory: '1Mi' });
  });

  test('has room for its executors, which come when the driver runs', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 32 })]);
    const held = { name: 'example.com/held' };
    const template = { spec: { containers: [{ name: 'spark-kubernetes-driver' }], schedulingGates: [held] } };
    const train = await submit(sparkApplication, { spec: { driver: { template } } });
    await reaches(train, 'SUBMITTED');
    await shows(await api.create(job({ name: 'late', gpu: 8 })), 'NodesFit', 'False', 'NotNow');
    expect(witness.everCreated('train').filter(isWorker)).toEqual([]);

    await api.request('PATCH', await api.path('Pod', 'train-driver'), {
      body: { spec: { schedulingGates: [{ ...held, $patch: 'delete' }] } },
      headers: { 'content-type': 'application/strategic-merge-patch+json' },
    });
    await witness.runs('train', 3);
    await shows(await workloadOf(cluster, train), 'PodsReady', 'True');
    expect(witness.evictions).toEqual([]);
  });

  test('keeps its quota while a failed submission waits to be tried again', async () => {
    const enforce = (level) =>
      api.patch('Namespace', 'default', { metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } } });
    onTestFinished(() => enforce(null));
    await Promise.all([nodes('abcd'), quota({ gpu: 16 }), enforce('restricted')]);
    const restartPolicy = { type: 'OnFailure', onSubmissionFailureRetries: 100, onSubmissionFailureRetryInterval: 1 };
    const train = await submit(sparkApplication, { spec: { restartPolicy } });
    await reaches(train, 'SUBMISSION_FAILED');
    await queueUp({ gpu: 8 });

    await enforce(null);
    await witness.runs('train', 3);
    expect(witness.everCreated('next')).toEqual([]);
    expect(witness.evictions).toEqual([]);
  });

  test('keeps its quota from one run to the next, and is not run again once it has ended', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const restartPolicy = { type: 'OnFailure', onFailureRetries: 1, onFailureRetryInterval: 1 };
    const train = await submit(sparkApplication, { spec: { restartPolicy } });
    const first = await witness.runs('train', 3);
    await queueUp({ gpu: 8 });
    await finish(first.filter(isDriver), 'Failed');
    const uids = first.map(({ metadata }) => metadata.uid);
    const second = await witness.runs('train', 3, ({ metadata }) => !uids.includes(metadata.uid));
    expect(witness.everCreated('next')).toEqual([]);

    await finish(second.filter(isDriver));
    await ends(train, 'Succeeded');
    await witness.runs('next', 1);
    await settle();
    await reaches(train, 'COMPLETED');
    expect(witness.everCreated('train').filter(isDriver)).toHaveLength(2);
  });
});
