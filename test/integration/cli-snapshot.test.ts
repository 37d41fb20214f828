import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { cli, flavor, GPU, job, pod, priorityClass, queues, useCluster } from '../harness/vitest.ts';
import { useFiles } from '../unit/cli/simulate-inputs.ts';
import { observe } from './observations.ts';

const MARK = 'private-mark';
const annotations = { note: MARK, 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ MARK }) };
const metadata = { labels: { ticket: MARK }, annotations };
const secretRef = { name: MARK };

const { cluster, api } = useCluster({
  berth: {},
  async setup(it) {
    await it.addNode({ gpu: 8, cpu: 64, annotations });
    await it.api.create({ ...priorityClass('high', 100), description: MARK });
    await it.api.create(flavor({ name: 'spare', ...metadata }));
    await queues(it, { gpu: 16, cpu: 64, preemption: { withinClusterQueue: 'LowerPriority' } });
  },
});
const { runs, shows } = observe(cluster);
const berth = (...args) => cli(cluster.kubeconfig, args);
const file = useFiles();

/** Has the mark wherever a pod can hold text that scheduling does not read. */
const marked = {
  ...metadata,
  podLabels: { ticket: MARK, app: 'trainer' },
  podAnnotations: annotations,
  container: {
    ...{ image: MARK, command: [MARK], args: [MARK], workingDir: `/${MARK}`, envFrom: [{ secretRef }] },
    env: [
      { name: 'PLAIN', value: MARK },
      { name: 'HIDDEN', valueFrom: { secretKeyRef: { name: MARK, key: MARK } } },
    ],
    livenessProbe: { exec: { command: [MARK] } },
    volumeMounts: [{ name: MARK, mountPath: `/${MARK}` }],
  },
  podSpec: {
    imagePullSecrets: [secretRef],
    initContainers: [{ name: 'init', image: MARK, args: [MARK] }],
    volumes: [
      { name: MARK, secret: { secretName: MARK } },
      { name: 'settings', configMap: secretRef },
      {
        name: 'disk',
        iscsi: { iqn: 'iqn.2025-01.com.example:a', targetPortal: MARK, lun: 0, readOnly: true, secretRef },
      },
    ],
  },
};

test('a snapshot has the jobs, none of their text, and simulates as the cluster does', async () => {
  const done = await api.create(job({ name: 'done', gpu: 8, ...marked }));
  await runs(done);
  await cluster.kubelet.finishJob(done);
  const ended = await shows(done, 'Finished', 'True');
  const conditions = ended.status.conditions.map((it) => ({ ...it, message: MARK }));
  await api.patchStatus(ended, { status: { conditions } });
  const long = { ...annotations, 'berth.dev/expected-duration': '1h' };
  const running = await api.create(job({ name: 'running', gpu: 8, ...marked, annotations: long }));
  await runs(running);
  const labelSelector = { matchLabels: { app: 'trainer' } };
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const waiting = await api.create(
    job({ name: 'waiting', gpu: 8, affinity, ...marked, spec: { activeDeadlineSeconds: 600 } }),
  );
  await shows(waiting, 'QuotaReserved', 'False');
  await api.create(pod({ name: 'bystander', cpu: 1, ...marked, podLabels: {} }));
  const csi = {
    driver: 'disk.example.com',
    volumeHandle: 'a',
    nodePublishSecretRef: { ...secretRef, namespace: MARK },
  };
  await api.create({
    ...{ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name: 'volume', annotations } },
    spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, csi },
  });
  await api.create({
    ...{ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', metadata: { name: 'class', ...metadata } },
    ...{ provisioner: csi.driver, parameters: { secret: MARK } },
  });

  const snapshot = await berth('snapshot');
  expect(snapshot.code, snapshot.stderr).toBe(0);
  expect(snapshot.stdout).not.toContain(MARK);
  expect(snapshot.stderr).not.toMatch(/invalid/);
  const documents = parseAllDocuments(snapshot.stdout).map((it) => it.toJS());
  const of = (kind) => documents.filter((it) => it.kind === kind);
  expect(of('Workload').map((it) => it.metadata.ownerReferences[0].name)).toEqual(['done', 'running', 'waiting']);
  expect(of('Pod').filter((it) => it.metadata.labels?.app === 'trainer')).toHaveLength(1);
  expect(of('PersistentVolume')).toHaveLength(1);

  // Time passes between the snapshot and the live simulation, so exact times are not compared.
  const trace = file(`name,queue,submit,duration,priority,${GPU}\nurgent,default/main,0,90,high,8\n`);
  const simulate = async (...args) => {
    const { stdout, stderr } = await berth('simulate', '--trace', trace, '-o', 'json', ...args);
    expect(stderr).toBe('');
    return JSON.parse(stdout).jobs.map(({ name, evictions, start }) => [name, evictions, start > 0]);
  };
  const [live, saved] = await Promise.all([simulate(), simulate('-f', file(snapshot.stdout))]);
  expect(saved).toEqual(live);
  expect(live).toEqual([
    ['urgent', 0, false],
    [expect.stringMatching(/running/), 1, false],
    [expect.stringMatching(/waiting/), 0, true],
  ]);
});
