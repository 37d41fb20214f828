import { expect, test } from 'vitest';
import { CHART, helmOn, startInstalledBerth } from '../harness/helm.ts';
import { eventually, job, queues, readCrds, useCluster } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const MANIFEST = 'deploy/berth.yaml';
const HOME = 'kueue-system';

const { cluster, api } = useCluster({ backend: 'local', crds: false, reset: false });
const { runs } = observe(cluster);
const refusal = (pattern) => ({ stderr: expect.stringMatching(pattern) });

test('one apply installs a Berth that runs a Job', async () => {
  await cluster.addNode({ gpu: 4 });
  await cluster.kubectl('apply', '--server-side', '-f', MANIFEST);
  await cluster.kubectl('-n', HOME, 'rollout', 'status', 'deployment/berth');
  const berth = await startInstalledBerth(cluster, HOME);
  await queues(cluster, { gpu: 4 });
  await runs(await api.create(job({ gpu: 4 })));
  await berth.stop();
});

test('deleting it by its label keeps the CRDs and the namespace', async () => {
  await cluster.kubectl('delete', '-f', MANIFEST, '-l', 'app.kubernetes.io/name=berth');
  expect(await api.find('Deployment', 'berth', HOME)).toBeUndefined();
  for (const kept of [...readCrds('berth'), { kind: 'Namespace', metadata: { name: HOME } }]) {
    expect((await api.get(kept)).metadata.deletionTimestamp).toBeUndefined();
  }
});

// What is left now is what Kueue has too: CRDs and roles that are not Helm's, and a Lease in kueue-system.
test('beside another installation, the chart shares its Lease and takes none of its objects', async () => {
  const theirs = () => Promise.all([api.get('ClusterRole', 'kueue-batch-user-role'), api.get(readCrds('berth')[0])]);
  await eventually(async () => expect((await theirs())[0].rules ?? []).toEqual([]));
  const before = await theirs();
  const install = (namespace, values) => helmOn(cluster, namespace, ['install', 'berth', CHART], values);
  const beside = { crds: { install: false }, userRoles: { install: false } };

  await expect(install('default', beside)).rejects.toMatchObject(refusal(/has its Lease in namespace kueue-system/));
  await expect(install(HOME, { userRoles: beside.userRoles })).rejects.toMatchObject(
    refusal(/CustomResourceDefinition .* exists/),
  );
  await expect(install(HOME, { crds: beside.crds })).rejects.toMatchObject(refusal(/kueue-batch-.* exists/));
  await install(HOME, beside);
  await helmOn(cluster, HOME, ['uninstall', 'berth']);
  expect(await theirs()).toEqual(before);
});
