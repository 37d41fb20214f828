/** The simulated autoscalers by themselves, on plain pods and without Berth. */
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { type NodeGroup, startClusterAutoscaler } from '../harness/autoscalers/cluster-autoscaler.ts';
import { karpenterCrds, type Pool, startKarpenter } from '../harness/autoscalers/karpenter.ts';
import { STATUS } from '../harness/autoscalers/status-config-map.ts';
import { condition, eventually, GPU, pod, until, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster({ crds: false, definitions: karpenterCrds() });
const { announced, gone, matches } = observe(cluster);

const running = (created) => matches(created, { status: { phase: 'Running' } });
const groupShows = (expected) =>
  eventually(async () => expect(parse((await api.get(STATUS)).data.status).nodeGroups[0]).toMatchObject(expected));

test('Cluster Autoscaler grows a group to its maximum, backs off without stock, and removes empty nodes', async () => {
  const group: NodeGroup = { name: 'gpu', max: 2, node: { gpu: 8 }, daemon: { cpu: 1 }, stallAt: 'launched' };
  const autoscaler = await startClusterAutoscaler(cluster, { groups: [group] });
  onTestFinished(() => autoscaler.stop());
  const pods = await Promise.all([0, 1, 2].map((i) => api.create(pod({ name: `half-${i}`, gpu: 4 }))));
  await groupShows({ health: { cloudProviderTarget: 2 }, scaleUp: { status: 'InProgress' } });
  group.stallAt = undefined;
  const [first, second] = new Set((await Promise.all(pods.map(running))).map(({ spec }) => spec.nodeName));
  const whole = await api.create(pod({ name: 'whole', gpu: 8 }));
  await announced(whole, 'Normal NotTriggerScaleUp');

  Object.assign(group, { max: 3, stockOut: 'none left' });
  await announced(whole, 'Normal TriggeredScaleUp');
  await groupShows({ health: { cloudProviderTarget: 2 }, scaleUp: { backoffInfo: { errorMessage: 'none left' } } });

  const annotations = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' };
  await api.patch('Node', first, { metadata: { annotations } });
  await Promise.all([whole, ...pods].map((each) => api.delete(each)));
  group.unneededMs = 60_000;
  await matches(await api.get('Node', second), { spec: { taints: [{ key: 'DeletionCandidateOfClusterAutoscaler' }] } });
  group.unneededMs = 0;
  await groupShows({ health: { cloudProviderTarget: 1 } });
  expect((await api.list('Node')).map(({ metadata }) => metadata.name)).toEqual([first]);
});

test('Karpenter launches up to a limit, and gives a NodeClaim up without stock', async () => {
  const pool: Pool = { name: 'gpu', node: { gpu: 8 }, limits: { [GPU]: '8' }, stallAt: 'ready' };
  const karpenter = await startKarpenter(cluster, [pool]);
  onTestFinished(() => karpenter.stop());
  const first = await api.create(pod({ name: 'first', gpu: 8 }));
  await announced(first, 'Normal Nominated');
  const claim = await until(async () =>
    (await api.list('NodeClaim')).find((it) => condition(it, 'Registered')?.status === 'True'),
  );
  expect(condition(claim, 'Initialized').status).toBe('Unknown');
  await matches(await api.get('NodePool', 'gpu'), { status: { resources: { [GPU]: '8', nodes: '1' } } });
  pool.stallAt = undefined;
  await running(first);
  await announced(await api.create(pod({ name: 'second', gpu: 8 })), 'Warning FailedScheduling');

  pool.stockOut = 'none left';
  await api.patch('NodePool', 'gpu', { spec: { limits: { [GPU]: '16' } } });
  const [event] = await eventually(async () => {
    const events = await api.list('Event', { fieldSelector: 'reason=InsufficientCapacityError' });
    return events.length > 0 && events;
  });
  await gone({ kind: 'NodeClaim', metadata: { name: event.involvedObject.name } });
  expect(await api.list('Node')).toHaveLength(1);
});
