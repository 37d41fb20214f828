import { describe, expect } from 'vitest';
import { workloadOf } from '../harness/index.ts';
import { mpiJob } from '../harness/operators/framework-jobs.ts';
import { observe } from '../integration/observations.ts';
import { usePeers } from './fixture.ts';
import { MPI_OPERATOR } from './framework-programs.ts';
import { leftoverScenario, lifecycleScenarios, steps } from './lifecycle.ts';

const frameworks = ['batch/job', 'kubeflow.org/mpijob'];
const peers = usePeers({
  operators: ['mpi-operator'],
  programs: [MPI_OPERATOR],
  berth: { config: { integrations: { frameworks }, waitForPodsReady: { timeout: '10m', blockAdmission: false } } },
});
const { cluster, api, witness, test } = peers;
const { nodes, quota, submit } = steps(peers);
const { matches, shows, waits } = observe(cluster);

const WORKERS = '/spec/mpiReplicaSpecs/Worker/replicas';
const isLauncher = ({ metadata }) => metadata.name.startsWith('train-launcher');
const cleaning = (cleanPodPolicy) => (options) => mpiJob({ ...options, spec: { runPolicy: { cleanPodPolicy } } });

describe('an MPIJob', () => {
  lifecycleScenarios(peers, { build: cleaning('Running'), others: 1, count: WORKERS, decides: isLauncher });
  leftoverScenario(peers, { build: cleaning('None'), others: 1, decides: isLauncher });

  test('becomes ready when its launcher is to wait for its workers', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 16 })]);
    const train = await submit(mpiJob, { spec: { launcherCreationPolicy: 'WaitForWorkersReady' } });
    await witness.runs('train', 3);
    await shows(await workloadOf(cluster, train), 'PodsReady', 'True');
    expect(witness.evictions).toEqual([]);
  });

  test('cannot resize its launcher while it waits, since the operator would run the old one', async () => {
    await Promise.all([nodes('abc'), quota({ gpu: 16 })]);
    const train = await submit(mpiJob, { leader: { gpu: 8 } });
    await waits(await workloadOf(cluster, train));
    await matches(train, { status: { replicaStatuses: { Launcher: {} } } });
    const path = '/spec/mpiReplicaSpecs/Launcher/template/spec/containers/0/resources';
    const smaller = api.patch(train, [{ op: 'replace', path, value: { requests: { cpu: '1' } } }]);
    await expect(smaller).rejects.toThrow(/launcher/i);
  });
});
