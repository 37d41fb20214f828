import { describe, expect } from 'vitest';
import { job, workloadOf } from '../harness/index.ts';
import { rayCluster, rayJob, rayService } from '../harness/operators/framework-jobs.ts';
import { LACKS_NODES, observe } from '../integration/observations.ts';
import { isSteered } from './builders.ts';
import { usePeers } from './fixture.ts';
import { KUBERAY } from './framework-programs.ts';
import { isWorker, lifecycleScenarios, steps } from './lifecycle.ts';

const frameworks = ['batch/job', 'ray.io/raycluster', 'ray.io/rayjob', 'ray.io/rayservice'];
const peers = usePeers({
  operators: ['kuberay'],
  programs: [KUBERAY],
  berth: { config: { integrations: { frameworks }, waitForPodsReady: { timeout: '10m', blockAdmission: false } } },
});
const { cluster, api, witness, test } = peers;
const { nodes, quota, submit, finish, ends, queueUp, preempt, settle } = steps(peers);
const { matches, shows } = observe(cluster);

const REPLICAS = 'workerGroupSpecs/0/replicas';
const isSubmitter = ({ metadata }) => metadata.ownerReferences[0].kind === 'Job';
const isNot = (pods) => (pod) => !pods.some(({ metadata }) => metadata.uid === pod.metadata.uid);

describe('a RayCluster', () => {
  lifecycleScenarios(peers, { build: rayCluster, others: 1, count: `/spec/${REPLICAS}` });

  test.for([
    { given: 'a minimum and no replicas', group: { replicas: undefined, minReplicas: 4 } },
    { given: 'more replicas than its maximum', group: { replicas: 9, maxReplicas: 4 } },
    { given: 'several hosts to a replica', group: { replicas: 2, numOfHosts: 2 } },
  ])('is charged for the workers of a group with $given', async ({ group }) => {
    await Promise.all([nodes('abc'), quota({ gpu: 16 })]);
    await submit(rayCluster, { gpu: 4, group });
    await witness.runs('train', 5, isSteered);
    await queueUp({ gpu: 1 });
    expect(witness.peak).toBe(16);
  });

  test('has room for the worker that replaces a failed one', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 32 })]);
    await submit(rayCluster);
    const workers = await witness.runs('train', 2, isWorker);
    await queueUp({ gpu: 8 }, LACKS_NODES);
    await finish(workers.slice(1), 'Failed');
    await witness.runs('train', 1, (pod) => isWorker(pod) && isNot(workers)(pod));
    expect(witness.everCreated('next')).toEqual([]);
    expect(witness.evictions).toEqual([]);
  });
});

describe('a RayJob', () => {
  const count = `/spec/rayClusterSpec/${REPLICAS}`;
  lifecycleScenarios(peers, { build: rayJob, others: 2, count, decides: isSubmitter });

  test('has room for its submitter, which comes when the cluster is ready', async () => {
    await Promise.all([cluster.addNode({ name: 'a', cpu: '3500m', gpu: 8 }), quota({ gpu: 8 })]);
    const train = await submit(rayJob, { gpu: 4, leader: { cpu: 1, neverReady: true } });
    const head = (await witness.runs('train', 3)).find((pod) => !isWorker(pod));
    await shows(await api.create(job({ name: 'late', cpu: '500m' })), 'NodesFit', 'False', 'NotNow');
    expect(witness.everCreated('train').filter(isSubmitter)).toEqual([]);

    await api.patch(head, { metadata: { annotations: { 'sim.berth.dev/never-ready': null } } });
    await witness.runs('train', 1, isSubmitter);
    await shows(await workloadOf(cluster, train), 'PodsReady', 'True');
    expect(witness.evictions).toEqual([]);
  });

  test('keeps its quota from one try to the next', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const train = await submit(rayJob, { spec: { backoffLimit: 1 } });
    const first = await witness.runs('train', 4);
    await queueUp({ gpu: 8 });
    await finish(first.filter(isSubmitter), 'Failed');
    const second = await witness.runs('train', 4, isNot(first));
    expect(witness.everCreated('next')).toEqual([]);

    await finish(second.filter(isSubmitter), 'Failed');
    await ends(train, 'Failed');
    await witness.runs('next', 1);
    expect(witness.evictions).toEqual([]);
  });

  test('holds its quota for as long as its cluster outlives it', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const train = await submit(rayJob, { spec: { ttlSecondsAfterFinished: 3600 } });
    await witness.runs('train', 4);
    await queueUp({ gpu: 8 });
    await finish(await witness.runs('train', 1, isSubmitter));
    await matches(train, { status: { jobDeploymentStatus: 'Complete' } });
    await settle();
    expect(witness.everCreated('next')).toEqual([]);

    await api.patch(train, { spec: { ttlSecondsAfterFinished: 0 } });
    await witness.runs('next', 1);
    expect(witness.peak).toBe(16);
  });
});

describe('a RayService', () => {
  lifecycleScenarios(peers, { build: rayService, others: 1 });

  test('stops serving for a preemptor', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 16 })]);
    await shows(await submit(rayService), 'Ready', 'True');
    await preempt({ gpu: 8 });
    await witness.runs('train', 0);
  });

  test('starts though it was submitted with its cluster suspended', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 16 })]);
    await submit(rayService, { spec: { rayClusterConfig: { suspend: true } } });
    await witness.runs('train', 3, isSteered);
  });

  test('stays within its quota while it changes to a new image', async () => {
    await Promise.all([nodes('abcd'), quota({ gpu: 16 })]);
    const train = await submit(rayService, { spec: { rayClusterDeletionDelaySeconds: 0 } });
    await shows(train, 'Ready', 'True');
    await witness.runs('train', 3);
    const path = '/spec/rayClusterConfig/workerGroupSpecs/0/template/spec/containers/0/image';
    await api.patch(train, [{ op: 'replace', path, value: 'newer' }]);
    await witness.runs('train', 2, ({ spec }) => spec.containers[0].image === 'newer');
    await witness.runs('train', 3);
    expect(witness.peak).toBe(16);
  });
});
