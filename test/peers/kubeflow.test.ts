import { describe, expect } from 'vitest';
import { trainingJob } from '../harness/operators/framework-jobs.ts';
import { LACKS_NODES } from '../integration/observations.ts';
import { usePeers } from './fixture.ts';
import { TRAINING_OPERATOR } from './framework-programs.ts';
import { isWorker, leftoverScenario, lifecycleScenarios, startScenario, steps } from './lifecycle.ts';

const KINDS = ['PyTorchJob', 'TFJob', 'XGBoostJob', 'PaddleJob', 'JAXJob'] as const;
const frameworks = ['batch/job', ...KINDS.map((kind) => `kubeflow.org/${kind.toLowerCase()}`)];
const peers = usePeers({
  operators: ['training-operator'],
  programs: [TRAINING_OPERATOR],
  berth: { config: { integrations: { frameworks }, waitForPodsReady: { timeout: '10m', blockAdmission: false } } },
});
const { witness, test } = peers;
const { nodes, quota, submit, finish, queueUp } = steps(peers);

const isLeader = (pod) => !isWorker(pod);
const builder =
  (kind, runPolicy = {}) =>
  (options) =>
    trainingJob(kind, { ...options, spec: { ...options.spec, runPolicy } });
const subject = (kind) => ({
  build: builder(kind, { cleanPodPolicy: 'Running' }),
  others: kind === 'JAXJob' ? 0 : 1,
  decides: kind === 'JAXJob' ? isWorker : isLeader,
});

// The kinds share one reconciler. A TFJob is the least forgiving, since by default its pods may never restart.
describe('a TFJob', () => {
  lifecycleScenarios(peers, {
    ...subject('TFJob'),
    count: '/spec/tfReplicaSpecs/Worker/replicas',
    shrinkable: { enableDynamicWorker: true },
  });
  leftoverScenario(peers, { ...subject('TFJob'), build: builder('TFJob', { cleanPodPolicy: 'None' }) });
});

describe.each(KINDS.filter((kind) => kind !== 'TFJob'))('a %s', (kind) => startScenario(peers, subject(kind)));

describe('a PyTorchJob', () => {
  test('has room for the worker that replaces a failed one', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 32 })]);
    await submit(builder('PyTorchJob'));
    const [failed] = await witness.runs('train', 2, isWorker);
    await queueUp({ gpu: 8 }, LACKS_NODES);
    await finish([failed], 'Failed');
    await witness.runs('train', 3, ({ metadata }) => metadata.uid !== failed.metadata.uid);
    expect(witness.everCreated('next')).toEqual([]);
    expect(witness.evictions).toEqual([]);
  });
});
