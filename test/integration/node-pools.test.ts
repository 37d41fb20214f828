import { join } from 'node:path';
import { expect, test } from 'vitest';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  condition,
  GPU,
  installCrds,
  job,
  nodePool,
  podsOf,
  queues,
  readManifests,
  startBerth,
  until,
  useCluster,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster();
const { admitted, gone, runs, shows, waits } = observe(cluster);

const ZONE = 'topology.kubernetes.io/zone';
const { BERTH_UPSTREAM } = process.env;
const [CRD] = BERTH_UPSTREAM
  ? readManifests(join(BERTH_UPSTREAM, 'crds/autoscaling/karpenter.sh_nodepools.yaml'))
  : [looseCrd({ group: 'karpenter.sh', version: 'v1', kind: 'NodePool', plural: 'nodepools', namespaced: false })];

async function addPool(options) {
  const { status, ...pool } = nodePool(options);
  return api.patchStatus(await api.create(pool), { status });
}

/** Karpenter launches a node only for a pod that is Unschedulable, and ignores one that is pinned by name. */
async function launchFor(owner, node) {
  const isPending = (pod) => condition(pod, 'PodScheduled')?.reason === 'Unschedulable';
  const pending = await until(async () => (await podsOf(cluster, owner)).find(isPending));
  expect(pending.spec.affinity).toBeUndefined();
  await cluster.addNode(node);
}

test('scales from zero through a NodePool whose CRD comes and goes', async () => {
  const berth = await startBerth(cluster);
  await queues(cluster, { gpu: 64 });
  const first = await api.create(job({ name: 'first', gpu: 8 }));
  await shows(first, 'NodesFit', 'False', 'Never');

  await installCrds(api, [CRD]);
  const pool = await addPool({ limits: { [GPU]: '8' } });
  await shows(first, 'NodesFit', 'Unknown');
  await launchFor(first, { gpu: 8 });
  await runs(first);

  await api.patchStatus(pool, { status: { resources: { [GPU]: '8' } } });
  // Pools and Jobs are watched apart, so the test first sees that the new usage is known.
  await until(async () => {
    const probe = await api.create(job({ name: `probe-${Date.now()}`, gpu: 8 }));
    const { status } = await until(() =>
      shows(probe, 'PodsReady', 'False').then((it) => condition(it, 'NodesFit') && it),
    );
    await api.delete(probe);
    return !status.admission;
  });
  const second = await api.create(job({ name: 'second', gpu: 8 }));
  await waits(second, /NodePool default: .*example.com\/gpu/);
  await api.patchStatus(pool, { status: { resources: { [GPU]: '0' } } });
  await admitted(second);

  await api.delete(CRD);
  await gone(CRD);
  await until(() => berth.logs.some(({ msg }) => msg === 'the kind is no longer served'));
  await shows(await api.create(job({ name: 'third', gpu: 16 })), 'NodesFit', 'False', 'Never');
  expect(berth.logs.filter(({ level }) => level === 'warn' || level === 'error')).toEqual([]);
});

test('C3: a pod that leaves fewer values than minValues waits, unless the policy is best effort', async () => {
  await installCrds(api, [CRD]);
  await addPool({ requirements: [{ key: ZONE, operator: 'In', values: ['a', 'b'], minValues: 2 }] });
  const strict = await startBerth(cluster);
  await queues(cluster, { gpu: 8 });
  const train = await api.create(job({ gpu: 1, nodeSelector: { [ZONE]: 'a' } }));
  const { status } = await waits(train, /NodePool default: topology.kubernetes.io\/zone .* 2 .* 1/);
  expect(status.admission).toBeUndefined();

  await strict.stop();
  await startBerth(cluster, { args: ['--min-values-policy', 'best-effort'] });
  await launchFor(train, { gpu: 1, labels: { [ZONE]: 'a' } });
  await runs(train);
});
