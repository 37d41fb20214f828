import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { NODE_POOLS } from '../../src/api/karpenter.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  admissionCheck,
  BERTH_NAMESPACE,
  cli,
  clusterQueue,
  eventually,
  flavor,
  installCrds,
  job,
  KUEUE,
  namespace,
  nodePool,
  queues,
  readCrds,
  useCluster,
  workload,
} from '../harness/vitest.ts';
import { K } from './as-kueue.ts';
import { kueueObjects, OLD, startConverter, twoVersionCrd } from './kueue-installation.ts';
import { paste } from './pasting.ts';

const HEADER = `apiVersion: config.${K}/v1beta2\nkind: Configuration\n`;
const CLAIMING = { podSpec: { resourceClaims: [{ name: 'gpu', resourceClaimTemplateName: 'gpu' }] } };

const { cluster, api } = useCluster({ backend: 'local', apiServerOnly: true, kubelet: false, crds: false });

async function check(args = [], kubeconfig = cluster.kubeconfig) {
  const { code, stdout, stderr } = await cli(kubeconfig, ['check', '-o', 'json', ...args]);
  expect(stderr).toBe('');
  const report = JSON.parse(stdout);
  const found = Object.fromEntries(report.findings.map((each) => [each.id, each]));
  return { ...report, code, found, ids: report.findings.map(({ id, severity }) => `${severity} ${id}`).sort() };
}
async function remedy(found, ...ids) {
  for (const id of ids) await paste(cluster, found[id].commands);
}
async function undoAll({ findings }) {
  for (const { undo } of findings) await paste(cluster, undo);
}
const install = (config, args) => Promise.all(kueueObjects(config, args).map((object) => api.create(object)));

test('missing CRDs are left to the chart if all are missing, and else the remedy adds them', async () => {
  expect((await check()).findings).toMatchObject([{ id: 'crd-missing', commands: [] }]);
  await installCrds(api, readCrds('berth').slice(2));
  const { found, code } = await check();
  expect([code, found['crd-missing'].subjects.length]).toEqual([3, 2]);
  await remedy(found, 'crd-missing');
  await eventually(() => Promise.all(readCrds('berth').map(({ metadata }) => api.list(metadata.name))));
  expect(await check()).toMatchObject({ code: 0, verdict: 'clear', findings: [], unseen: [] });
});

test("Kueue's webhooks and APIService are steps while it runs and blockers after, and come back as they were", async () => {
  const registrations = (await install(HEADER)).slice(2);
  const before = await check();
  expect(before).toMatchObject({
    code: 0,
    controllers: { kueue: 'running', berth: 'stopped' },
    configuration: `ConfigMap ${BERTH_NAMESPACE}/kueue`,
    ids: ['step kueue-running', 'step kueue-webhooks', 'step visibility-api'],
  });
  await remedy(before.found, 'kueue-running');
  const { found, ids, code } = await check();
  expect([code, ...ids]).toEqual([3, 'blocker kueue-webhooks', 'blocker visibility-api']);
  await remedy(found, 'kueue-webhooks', 'visibility-api');
  await expect(remedy(found, 'kueue-webhooks')).rejects.toThrow('NotFound');
  expect(await check()).toMatchObject({ code: 0, findings: [] });

  await undoAll(before);
  expect((await check()).ids).toEqual(before.ids);
  for (const original of registrations) {
    const { spec, webhooks } = await api.get(original);
    expect([spec, webhooks]).toEqual([original.spec, original.webhooks]);
    await api.delete(original);
  }
});

test("Kueue's configuration and flags are judged, and --config judges Berth's copy against it", async () => {
  const frameworks = 'integrations: {frameworks: [batch/job, pod]}\n';
  const devices = 'resources: {deviceClassMappings: [{name: example.com/gpu, deviceClassNames: [gpu]}]}\n';
  const text = `${HEADER}${frameworks}${devices}pprofBindAddress: :8083\n`;
  const [configMap] = await install(text, ['--feature-gates=VisibilityOnDemand=false,PartialAdmission=false']);
  const settings = async (...args) => (await check(args)).ids.filter((id) => !id.startsWith('step'));
  const { found } = await check();
  expect(found).toMatchObject({
    'config-unsupported': { subjects: [expect.stringMatching(/^resources.deviceClassMappings/)] },
    'config-ignored': { subjects: [expect.stringMatching(/^pprofBindAddress/)] },
    'feature-gates': { subjects: [expect.stringMatching(/PartialAdmission/)] },
  });
  await remedy(found, 'config-unsupported');
  const copy = join(cluster.dir, 'berth-config.yaml');
  expect(readFileSync(copy, 'utf8')).toBe(text);

  await api.apply(kueueObjects(text)[1]);
  for (const [edited, ...expected] of [
    [HEADER + frameworks],
    [`${HEADER}leaderElection: {resourceName: other}`, 'blocker lease-not-shared', 'warning frameworks-dropped'],
    [HEADER.replace('v1beta2', 'v1beta1'), 'blocker config-v1beta1'],
    ['', 'blocker config-invalid'],
  ]) {
    writeFileSync(copy, edited);
    expect(await settings('--config', copy), edited).toEqual(expected);
  }
  await api.delete(configMap);
  expect(await settings()).toEqual(['warning config-not-found']);
});

test('once Berth is installed, its own file is judged, and it must be ready', async () => {
  const gates = 'featureGates: {SparkApplicationIntegration: true}\n';
  await install(
    `${HEADER}${gates}resources: {deviceClassMappings: [{name: example.com/gpu, deviceClassNames: [gpu]}]}`,
  );
  const berths = (text) => JSON.parse(JSON.stringify(kueueObjects(text).slice(0, 2)).replaceAll('"kueue"', '"berth"'));
  const blockers = async () => (await check()).ids.filter((id) => id.startsWith('blocker'));
  const [, deployment] = await Promise.all(berths(`${HEADER}typo: {}`).map((object) => api.create(object)));
  expect(await blockers()).toEqual(['blocker berth-not-ready', 'blocker config-invalid']);
  await api.apply(berths(HEADER + gates)[0]);
  await api.patchStatus(deployment, { status: { replicas: 1, readyReplicas: 1 } });
  expect(await blockers()).toEqual([]);
});

test('MultiKueue and device claims block a swap until their remedies are run', async () => {
  const fleet = { apiVersion: KUEUE, kind: 'MultiKueueConfig', metadata: { name: 'fleet' }, spec: { clusters: ['a'] } };
  const kind = { group: K, version: 'v1beta2', kind: fleet.kind, plural: 'multikueueconfigs', namespaced: false };
  await installCrds(api, [looseCrd(kind)]);
  const admissionChecks = [{ name: 'fleet' }, { name: 'budget' }];
  const [remote, far, claiming] = await Promise.all(
    [
      clusterQueue({ name: 'remote', spec: { admissionChecksStrategy: { admissionChecks } } }),
      job({ name: 'far', spec: { managedBy: `${K}/multikueue` } }),
      workload({ name: 'claiming', ...CLAIMING }),
      workload({ name: 'plain' }),
      admissionCheck('fleet', { controllerName: `${K}/multikueue` }),
      admissionCheck('budget'),
      fleet,
    ].map((object) => api.create(object)),
  );
  const before = await check();
  expect(before.found).toMatchObject({
    'multikueue-queues': { subjects: ['ClusterQueue remote'] },
    'multikueue-setup': { subjects: ['AdmissionCheck fleet', 'MultiKueueConfig fleet'] },
    'multikueue-jobs': { subjects: [expect.stringMatching(/^Job default\/far/)] },
    'device-claims': { subjects: [expect.stringMatching(/^Workload default\/claiming/)] },
  });
  const { code, stdout } = await cli(cluster.kubeconfig, ['check']);
  expect([code, stdout.split('\n').at(-2)]).toEqual([3, '4 blocker(s) found.']);
  for (const command of before.findings.flatMap(({ commands }) => commands)) expect(stdout).toContain(command);

  await remedy(before.found, 'multikueue-queues', 'multikueue-setup', 'device-claims');
  expect((await check()).ids).toEqual(['blocker multikueue-jobs']);
  expect((await api.get(remote)).spec.admissionChecksStrategy).toEqual({ admissionChecks: [{ name: 'budget' }] });
  await undoAll(before);
  for (const object of [remote, far, claiming]) expect((await api.get(object)).spec).toEqual(object.spec);
  expect((await check()).findings).toEqual(before.findings);
});

test('whatever else Berth would refuse is named', async () => {
  await install(`${HEADER}integrations: {frameworks: [batch/job], externalFrameworks: [Widget.v1.example.com]}`);
  await api.create(flavor({ annotations: { 'berth.dev/fit': 'maybe' } }));
  for (const object of [
    clusterQueue({ cpu: 1 }),
    job({ name: 'elastic', annotations: { [`${K}/elastic-job`]: 'true' } }),
    job({ name: 'timed', labels: { [`${K}/max-exec-time-seconds`]: 'soon' } }),
    workload({ name: 'huge', pods: 100_001 }),
    workload({ name: 'copy', labels: { [`${K}/multikueue-origin`]: 'manager' } }),
  ])
    await api.create(object);
  const { found, code } = await check();
  const named = (text) => ({ subjects: [expect.stringContaining(text)] });
  expect(code).toBe(3);
  expect(found).toMatchObject({
    'queue-unsupported': named('berth.dev/fit'),
    'elastic-jobs': named('default/elastic'),
    'job-unsupported': named('max-exec-time-seconds'),
    'workload-unsupported': named('limit of 100000'),
    'multikueue-worker': named('default/copy'),
    'external-frameworks': { severity: 'warning', ...named('Widget') },
  });
  await remedy(found, 'workload-unsupported', 'kueue-webhooks', 'visibility-api');
  expect((await check()).found['workload-unsupported']).toBeUndefined();
});

test('each flavor is fixed or elastic, for a reason', async () => {
  await installCrds(api, [looseCrd(NODE_POOLS)]);
  await cluster.addNode({ labels: { pool: 'owned' } });
  await api.create(nodePool({ labels: { pool: 'cloud' } }));
  await api.create(admissionCheck('prov', { controllerName: `${K}/provisioning-request` }));
  await api.create(flavor({ name: 'pinned', annotations: { 'berth.dev/elastic': 'false' } }));
  const provisioned = { admissionChecksStrategy: { admissionChecks: [{ name: 'prov' }] } };
  for (const [name, spec] of [['owned'], ['cloud'], ['empty'], ['asked', provisioned]])
    await queues(cluster, { name, flavor: name, nodeLabels: { pool: name }, cpu: 1, spec });
  const rows = ({ flavors }) => flavors.map((it) => `${it.name} ${it.capacity} ${it.reason} ${it.nodes}`).sort();

  const before = await check();
  expect(rows(before)).toEqual([
    'asked elastic check 0',
    'cloud elastic karpenter 0',
    'empty fixed default 0',
    'owned fixed default 1',
    'pinned fixed annotation 1',
  ]);
  expect(before.findings).toMatchObject([{ id: 'flavor-without-nodes', subjects: ['ResourceFlavor empty'] }]);
  await remedy(before.found, 'flavor-without-nodes');
  const metadata = { namespace: 'kube-system', name: 'cluster-autoscaler-status' };
  await api.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
  const after = await check();
  expect(after.ids).toEqual(['warning autoscaler-status-unreadable']);
  expect(rows(after).slice(2)).toEqual([
    'empty elastic annotation 0',
    'owned elastic cluster-autoscaler 1',
    'pinned fixed annotation 1',
  ]);
});

test("a tenant is shown their own namespace's blockers, and never an all-clear", async () => {
  await api.create(namespace('other'));
  await api.create(workload({ namespace: 'other', ...CLAIMING }));
  await cluster.kubectl('create', 'role', 'tenant', '--verb=list', `--resource=workloads.${K}`);
  await cluster.kubectl('create', 'rolebinding', 'tenant', '--role=tenant', '--user=tenant');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', `workloads.${K}`, '--as=tenant'));
  const tenant = await cluster.kubeconfigFor({ user: 'tenant' });
  const report = await check([], tenant);
  expect(report).toMatchObject({ code: 1, verdict: 'incomplete', findings: [], controllers: { kueue: 'unknown' } });
  expect(report.unseen).toEqual(expect.arrayContaining(['clusterqueues', 'workloads of other namespaces']));
  expect(report.unseen).not.toContain('rayjobs');
  await api.create(workload(CLAIMING));
  expect(await check([], tenant)).toMatchObject({
    code: 3,
    findings: [{ subjects: [expect.stringMatching(/default/)] }],
  });
});

test('a queue stored as v1beta1 keeps its fields, and can be applied to, once the conversion webhook is gone', async () => {
  const { conversion, start, stop } = await startConverter();
  onTestFinished(stop);
  const define = (stored) =>
    Promise.all(['clusterqueues', 'workloads'].map((plural) => api.apply(twoVersionCrd(plural, conversion, stored))));
  const queue = { apiVersion: KUEUE, kind: 'ClusterQueue', metadata: { name: 'old' } };
  const applyStatus = (pendingWorkloads) =>
    api.apply({ ...queue, status: { pendingWorkloads } }, { fieldManager: 'berth', subresource: 'status' });
  await define('v1beta1');
  await eventually(() => api.apply({ ...queue, apiVersion: OLD, spec: { cohort: 'all' } }));
  expect((await check()).ids).toEqual(['blocker conversion-webhook', 'blocker crd-outdated']);

  const originals = await define('v1beta2');
  stop();
  const stale = await check();
  await start();
  expect(stale.ids).toEqual(['blocker conversion-webhook', 'blocker stored-v1beta1']);
  expect(stale.failures).toMatchObject([{ object: 'clusterqueues', message: expect.stringContaining('conversion') }]);
  expect(stale.found['conversion-webhook'].commands).toEqual([]);
  await eventually(() => remedy(stale.found, 'stored-v1beta1'));
  stop();
  await expect(applyStatus(1)).rejects.toThrow('conversion webhook');

  const { found, ids } = await check();
  expect(ids).toEqual(['blocker conversion-webhook']);
  await remedy(found, 'conversion-webhook');
  await expect(remedy(found, 'conversion-webhook')).rejects.toThrow('invalid');
  expect(await eventually(() => applyStatus(2))).toMatchObject({ spec: { cohortName: 'all' } });
  expect(await check()).toMatchObject({ code: 0, findings: [] });
  await paste(cluster, found['conversion-webhook'].undo);
  for (const crd of originals) expect((await api.get(crd)).spec).toEqual(crd.spec);

  // The webhook removed by hand, or Berth's CRDs put in the place of Kueue's.
  for (const crd of originals) await api.patch(crd, { spec: { conversion: { strategy: 'None', webhook: null } } });
  await eventually(() => expect(applyStatus(3)).rejects.toThrow('field not declared in schema'));
  const broken = await check();
  expect(broken.findings).toMatchObject([{ id: 'managers-v1beta1', subjects: ['ClusterQueue old'] }]);
  await remedy(broken.found, 'managers-v1beta1');
  await applyStatus(3);
  expect((await check()).findings).toEqual([]);
});
