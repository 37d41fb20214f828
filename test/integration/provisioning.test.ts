import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Autoscaler, provisioningRequestCrd } from '../harness/autoscalers/provisioning-requests.ts';
import {
  condition,
  eventually,
  GPU,
  installCrds,
  job,
  KUEUE,
  pod,
  priorityClass,
  queues,
  readManifests,
  until,
  useCluster,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const UPSTREAM = process.env.BERTH_UPSTREAM;
const CLASS = 'best-effort-atomic-scale-up.autoscaling.x-k8s.io';
const CONSUME = 'autoscaling.x-k8s.io/consume-provisioning-request';
const CRD = provisioningRequestCrd();

const { cluster, api, berth } = useCluster({ berth: true, setup: ({ api }) => installCrds(api, [CRD]) });
const { admitted, announced, gone, matches, runs, shows, waits } = observe(cluster);
const autoscaler = new Autoscaler(cluster);

const CHECK = {
  apiVersion: KUEUE,
  kind: 'AdmissionCheck',
  metadata: { name: 'prov' },
  spec: {
    controllerName: 'kueue.x-k8s.io/provisioning-request',
    parameters: { apiGroup: 'kueue.x-k8s.io', kind: 'ProvisioningRequestConfig', name: 'config' },
  },
};

function configOf(spec = {}) {
  const retryStrategy = { backoffLimitCount: 1, backoffBaseSeconds: 0 };
  const all = { provisioningClassName: CLASS, retryStrategy, ...spec };
  return { apiVersion: KUEUE, kind: 'ProvisioningRequestConfig', metadata: { name: 'config' }, spec: all };
}

async function setUp(config = {}, options = {}) {
  await Promise.all([api.create(configOf(config)), api.create(CHECK)]);
  return queues(cluster, {
    gpu: 8,
    spec: { admissionChecksStrategy: { admissionChecks: [{ name: 'prov' }] } },
    ...options,
  });
}

async function submit(options = {}) {
  const train = await api.create(job({ name: 'train', pods: 2, gpu: 4, ...options }));
  const workload = await workloadOf(cluster, train);
  return { train, workload, request: await autoscaler.requestOf(workload) };
}

const nothingIsLeft = () =>
  eventually(async () => expect([...(await autoscaler.requests()), ...(await api.list('PodTemplate'))]).toEqual([]));

const toldOf = ({ metadata }, words) =>
  eventually(async () => {
    const events = await api.list('Event', { fieldSelector: `involvedObject.uid=${metadata.uid}` });
    expect(events.map(({ message }) => message)).toContainEqual(expect.stringContaining(words));
  });

const successorOf = (request) =>
  until(async () => {
    const next = await api.find(request);
    return next?.metadata.uid !== request.metadata.uid && next;
  });

test('a plain autoscaler scales from zero', async () => {
  const scaling = await autoscaler.scaleOnDemand({ gpu: 8 });
  await queues(cluster, { gpu: 16 });
  const train = await api.create(job({ pods: 2, gpu: 8 }));
  await runs(train, 2);
  await shows(train, 'NodesFit', 'Unknown');
  expect(await scaling.stop()).toHaveLength(2);
});

test('a request scales from zero, outlasts a restart, and is Provisioned before the nodes exist', async () => {
  const podSetUpdates = { nodeSelector: [{ key: 'booking', valueFromProvisioningClassDetail: 'Booking' }] };
  await setUp({ parameters: { a: '1', b: '2' }, podSetUpdates }, { nodeLabels: { pool: 'gpu' } });
  const { train, workload, request } = await submit({ annotations: { 'provreq.kueue.x-k8s.io/b': 'mine' } });
  const name = `${workload.metadata.name}-prov-1`;
  const labels = { 'kueue.x-k8s.io/managed': 'true' };
  expect(request.metadata).toMatchObject({ name, labels });
  expect(request.spec).toEqual({
    provisioningClassName: CLASS,
    parameters: { a: '1', b: 'mine' },
    podSets: [{ podTemplateRef: { name: `ppt-${name}-main` }, count: 2 }],
  });
  await matches(await api.get('PodTemplate', `ppt-${name}-main`), {
    metadata: { labels, ownerReferences: [{ uid: request.metadata.uid, controller: true }] },
    template: {
      metadata: { labels: { 'batch.kubernetes.io/job-name': train.metadata.name } },
      spec: { nodeSelector: { pool: 'gpu' }, containers: [{ resources: { requests: { [GPU]: '4' } } }] },
    },
  });
  await announced(workload, 'Normal ProvisioningRequestCreated');

  await berth.restart();
  await autoscaler.accept(request, 'About an hour');
  const pending = { state: 'Pending', message: expect.stringContaining('About an hour') };
  await matches(workload, { status: { admissionChecks: [pending] } });
  expect((await autoscaler.requests()).map(({ metadata }) => metadata.uid)).toEqual([request.metadata.uid]);
  expect((await api.get(train)).spec.suspend).toBe(true);

  await autoscaler.provision(request, { details: { Booking: 'b-1' } });
  await admitted(train);
  await until(() => cluster.unschedulable.length === 2);
  await autoscaler.addNodes([{ gpu: 8, labels: { pool: 'gpu', booking: 'b-1' } }]);
  for (const { metadata, spec } of await runs(train, 2)) {
    expect(metadata.annotations).toMatchObject({
      [CONSUME]: name,
      'autoscaling.x-k8s.io/provisioning-class-name': CLASS,
    });
    expect(spec.nodeSelector).toEqual({ pool: 'gpu', booking: 'b-1' });
  }
  await announced(workload, 'Normal AdmissionCheckUpdated');
  await cluster.kubelet.finishJob(train);
  await nothingIsLeft();
});

test('a stock-out is retried and then rejected, even if it comes while Berth is down', async () => {
  await setUp();
  const { train, workload, request } = await submit();
  await berth.stop();
  await autoscaler.fail(request, 'Out of stock in zone a');
  await berth.restart();
  const second = await autoscaler.requestOf(workload, 2);
  await gone(request);
  await toldOf(train, 'Out of stock in zone a');
  await autoscaler.fail(second, 'Out of stock everywhere');
  await shows(train, 'Evicted', 'True', 'DeactivatedDueToAdmissionCheck', /Out of stock everywhere/);
  await shows(train, 'QuotaReserved', 'False');
  await toldOf(train, 'Out of stock everywhere');
  await nothingIsLeft();
});

test('during a back-off the quota goes to the next job; a refused request is a failure too', async () => {
  await setUp({ retryStrategy: { backoffBaseSeconds: 600 } });
  const { train, request } = await submit();
  const next = await api.create(job({ name: 'next', pods: 2, gpu: 4 }));
  const nextWorkload = await waits(next);
  const { template } = job().spec;
  const metadata = { name: `ppt-${nextWorkload.metadata.name}-prov-1-main` };
  const squatter = await api.create({ apiVersion: 'v1', kind: 'PodTemplate', metadata, template });
  await autoscaler.fail(request, 'Out of stock');
  const { status } = await shows(train, 'QuotaReserved', 'False', undefined, /Out of stock/);
  const delay =
    Date.parse(status.requeueState.requeueAt) - Date.parse(condition({ status }, 'Evicted').lastTransitionTime);
  expect(delay).toBe(600_000);
  await shows(next, 'Evicted', 'True', 'AdmissionCheck', /belongs to someone else/);
  await announced(nextWorkload, 'Warning FailedCreate');
  await api.delete(squatter);
  await nothingIsLeft();
});

test('an expired booking is retried before admission and ignored after it; revoked capacity deactivates', async () => {
  await setUp();
  const { train, workload, request } = await submit();
  await autoscaler.expire(request, 'Nobody came');
  const second = await autoscaler.requestOf(workload, 2);
  await toldOf(train, 'Nobody came');
  await autoscaler.provision(second, { nodes: [{ gpu: 8 }] });
  await runs(train, 2);
  await autoscaler.expire(second, 'Ten minutes are over');
  await autoscaler.revoke(second, 'The nodes were taken back');
  const { status } = await shows(train, 'Evicted', 'True', 'DeactivatedDueToAdmissionCheck', /taken back/);
  expect(status.schedulingStats.evictions.map(({ count }) => count)).toEqual([1, 1]);
  await shows(train, 'QuotaReserved', 'False');
  await toldOf(train, 'The nodes were taken back');
  await nothingIsLeft();
});

test('a preempted job asks afresh under the same name, and so does one whose settings change', async () => {
  await api.create(priorityClass('high', 10));
  await setUp({}, { preemption: { withinClusterQueue: 'LowerPriority' } });
  const { train, request } = await submit();
  // An autoscaler's finalizer keeps the old answer in sight.
  await api.patch(request, { metadata: { finalizers: ['example.com/hold'] } });
  await autoscaler.provision(request, { nodes: [{ gpu: 8 }] });
  await runs(train, 2);
  const urgent = await submit({ name: 'urgent', priorityClass: 'high' });
  await api.delete(urgent.train);
  const { status } = await shows(train, 'QuotaReserved', 'True');
  expect(status.admissionChecks).toMatchObject([{ state: 'Pending' }]);
  await api.patch(request, { metadata: { finalizers: null } });
  const again = await successorOf(request);
  await api.patch(configOf(), { spec: { provisioningClassName: 'other.example.com' } });
  const last = await successorOf(again);
  expect(last.spec.provisioningClassName).toBe('other.example.com');
  await eventually(async () =>
    expect(await api.list('PodTemplate')).toMatchObject([
      { metadata: { ownerReferences: [{ uid: last.metadata.uid }] } },
    ]),
  );

  await api.patch('ClusterQueue', 'main', { spec: { admissionChecksStrategy: null } });
  await runs(train, 2);
  await nothingIsLeft();
});

test('a template that a crash left without its request is deleted', async () => {
  await setUp();
  const { workload, request } = await submit();
  const { labels, annotations, ownerReferences } = request.metadata;
  const metadata = { name: `ppt-${workload.metadata.name}-former-1-main`, labels, annotations, ownerReferences };
  await gone(await api.create({ apiVersion: 'v1', kind: 'PodTemplate', metadata, template: job().spec.template }));
  expect(await api.list('PodTemplate')).toHaveLength(1);
});

test('a template that is deleted is made again, also while Berth is down and once the job runs', async () => {
  await setUp();
  const { train, request } = await submit();
  const ofRequest = { metadata: { ownerReferences: [{ uid: request.metadata.uid }] } };
  const first = await matches(await api.get('PodTemplate', request.spec.podSets[0].podTemplateRef.name), ofRequest);
  const comesBack = () => matches(first, { ...ofRequest, template: first.template });
  await api.delete(first);
  await comesBack();

  await berth.stop();
  await api.delete(first);
  await berth.restart();
  await comesBack();

  await autoscaler.provision(request, { nodes: [{ gpu: 8 }] });
  await runs(train, 2);
  await api.delete(first);
  await comesBack();
  expect((await autoscaler.requests()).map(({ metadata }) => metadata.uid)).toEqual([request.metadata.uid]);
  await cluster.kubelet.finishJob(train);
  await nothingIsLeft();
});

test('a pending request fails if its template cannot be made again', async () => {
  await setUp({ retryStrategy: { backoffBaseSeconds: 600 } });
  const { train, request } = await submit();
  const hard = { 'count/podtemplates': '0' };
  const quota = await api.create({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'none' },
    spec: { hard },
  });
  await api.patchStatus(quota, { status: { hard, used: hard } });
  const template = await api.get('PodTemplate', request.spec.podSets[0].podTemplateRef.name);
  const probe = {
    apiVersion: 'v1',
    kind: 'PodTemplate',
    metadata: { generateName: 'probe-' },
    template: template.template,
  };
  await eventually(() => expect(api.create(probe)).rejects.toThrow('exceeded quota'));
  await api.delete(template);
  await shows(train, 'Evicted', 'True', 'AdmissionCheck', /PodTemplate .* exceeded quota/);
  await gone(request);
});

test('without its config or the CRD a check is inactive, says why, holds no quota and spends no retry', async () => {
  const logged = berth.logs.length;
  const retryStrategy = { backoffLimitCount: 0 };
  const { clusterQueue } = await setUp({ retryStrategy });
  const { train, workload } = await submit();
  await shows(CHECK, 'Active', 'True', 'Active');

  await api.delete(configOf());
  await shows(CHECK, 'Active', 'False', 'BadParametersRef', /config doesn't exist/);
  await shows(clusterQueue, 'Active', 'False', 'AdmissionCheckInactive', /config doesn't exist/);
  const { status } = await shows(train, 'QuotaReserved', 'False');
  expect(status.admissionChecks[0].retryCount).toBeUndefined();
  await nothingIsLeft();
  await api.create(configOf({ retryStrategy }));
  await autoscaler.requestOf(workload, 1);

  await api.delete(CRD);
  await gone(CRD);
  await shows(CHECK, 'Active', 'False', 'ProvisioningRequestsNotServed');
  await shows(train, 'QuotaReserved', 'False');
  await installCrds(api, [CRD]);
  await autoscaler.provision(await autoscaler.requestOf(workload, 1), { nodes: [{ gpu: 8 }] });
  await runs(train, 2);
  expect(berth.logs.slice(logged).filter(({ level }) => ['warn', 'error'].includes(level) || level >= 40)).toEqual([]);
});

test.skipIf(!UPSTREAM)("Kueue's provisioning example runs unchanged", async () => {
  const [train] = (
    await Promise.all(readManifests(join(UPSTREAM, 'examples/provisioning')).map((each) => api.create(each)))
  ).filter(({ kind }) => kind === 'Job');
  const request = await autoscaler.requestOf(await workloadOf(cluster, train));
  expect(request.spec).toMatchObject({ parameters: { maxRunDurationSeconds: '600' }, podSets: [{ count: 3 }] });
  await autoscaler.provision(request, { nodes: [{ resources: { 'nvidia.com/gpu': 3 } }] });
  await runs(train, 3);
});

test('a booking and its pods take their room once: 48 of 256 jobs are provisioned, and all 48 start', {
  timeout: 300_000,
}, async () => {
  const slow = { timeout: 200_000, interval: 1000 };
  await autoscaler.addNodes(Array.from({ length: 7 }, (_, i) => ({ name: `n${i}`, gpu: 8 })));
  await api.create(pod({ name: 'resident', node: 'n0', gpu: 8 }));
  await setUp({ provisioningClassName: 'check-capacity.autoscaling.x-k8s.io' }, { gpu: 256 });
  for (let i = 0; i < 256; i++) await api.create(job({ name: `job-${i}`, gpu: 1 }));
  await until(async () => (await autoscaler.requests()).length === 256, slow);
  const chosen = (await autoscaler.requests()).filter((_, i) => i % 5 === 0).slice(0, 48);
  await Promise.all(chosen.map((request) => autoscaler.provision(request)));
  await eventually(async () => {
    const running = await api.list('Pod', { fieldSelector: 'status.phase=Running' });
    const consumed = running.flatMap(({ metadata }) => metadata.annotations?.[CONSUME] ?? []);
    expect(consumed.sort()).toEqual(chosen.map(({ metadata }) => metadata.name).sort());
  }, slow);
  expect(cluster.unschedulable).toEqual([]);
  expect((await api.list('Job')).filter(({ spec }) => !spec.suspend)).toHaveLength(48);
});
