import { beforeEach, expect, test } from 'vitest';
import { job, queues, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api } = useCluster({ berth: true });
const { matches, shows, runs } = observe(cluster);

const ZONE = 'topology.kubernetes.io/zone';
const DRIVER = 'disk.example.com';

/** A claim and its volume, once the volume controller has bound them. */
async function boundClaim(name, { labels, mode = 'ReadWriteMany' } = {}) {
  const common = { accessModes: [mode], storageClassName: '' };
  await api.create({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name, labels },
    spec: {
      ...common,
      capacity: { storage: '1Gi' },
      csi: { driver: DRIVER, volumeHandle: name },
      claimRef: { namespace: 'default', name },
    },
  });
  const claim = await api.create({
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace: 'default' },
    spec: { ...common, volumeName: name, resources: { requests: { storage: '1Gi' } } },
  });
  await matches(claim, { status: { phase: 'Bound' } });
}

const submit = (name, claimName, pods = 1) =>
  api.create(
    job({ name, pods, cpu: 1, podSpec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] } }),
  );
const nodesOf = async (owner) => (await runs(owner, owner.spec.parallelism)).map(({ spec }) => spec.nodeName);
const refused = (owner, reason, message) => shows(owner, 'NodesFit', 'False', reason, message);

beforeEach(async () => {
  await cluster.addNode({ name: 'a', cpu: 2, labels: { [ZONE]: 'east' } });
  await cluster.addNode({ name: 'b', cpu: 8, labels: { [ZONE]: 'west' } });
  await queues(cluster, { cpu: 1000 });
});

test("a volume's zone steers the job away from the node that packing would choose", async () => {
  await boundClaim('western', { labels: { [ZONE]: 'west' } });
  expect(await nodesOf(await submit('reader', 'western', 2))).toEqual(['b', 'b']);
  await refused(await submit('wide', 'western', 9), 'Never', /1 VolumeZone/);
  expect(cluster.unschedulable).toEqual([]);
});

test('a job waits for its missing claim, and then starts', async () => {
  const early = await submit('early', 'late');
  await refused(early, 'Never', /claim "late" does not exist/);
  await boundClaim('late');
  await runs(early);
  expect(cluster.unschedulable).toEqual([]);
});

test('jobs take turns at a ReadWriteOncePod claim', async () => {
  await boundClaim('sole', { mode: 'ReadWriteOncePod' });
  const first = await submit('first', 'sole');
  await runs(first);
  await refused(await submit('pair', 'sole', 2), 'Never', /VolumeRestrictions/);
  const second = await submit('second', 'sole');
  await refused(second, 'NotNow', /ReadWriteOncePod claim "sole" is in use/);
  await api.delete(first);
  await runs(second);
  expect(cluster.unschedulable).toEqual([]);
});

test('a job waits until a node can attach its volume', async () => {
  for (const name of 'ab') {
    const spec = { drivers: [{ name: DRIVER, nodeID: name, allocatable: { count: 1 } }] };
    await api.create({ apiVersion: 'storage.k8s.io/v1', kind: 'CSINode', metadata: { name }, spec });
  }
  await Promise.all([...'xyz'].map((name) => boundClaim(name)));
  const [x, y] = [await submit('x', 'x'), await submit('y', 'y')];
  const [[ofX], [ofY]] = [await nodesOf(x), await nodesOf(y)];
  expect(ofX).not.toBe(ofY);
  const z = await submit('z', 'z');
  await refused(z, 'NotNow', /2 NodeVolumeLimits/);
  await api.delete(y);
  expect(await nodesOf(z)).toEqual([ofY]);
  expect(cluster.unschedulable).toEqual([]);
});
