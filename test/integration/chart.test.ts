import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { describe, expect, test } from 'vitest';
import { NODE_POOLS } from '../../src/api/karpenter.ts';
import { jobSet } from '../../src/jobs/kinds/jobset.ts';
import { Autoscaler, provisioningRequestCrd } from '../harness/autoscalers/provisioning-requests.ts';
import { statusConfigMap } from '../harness/autoscalers/status-config-map.ts';
import { CHART, helmOn, startInstalledBerth } from '../harness/helm.ts';
import { SPECIMENS } from '../harness/kinds/specimens.ts';
import { looseCrd } from '../harness/loose-crd.ts';
import {
  type Berth,
  cli,
  eventually,
  installCrds,
  job,
  KUEUE,
  namespace,
  pod,
  priorityClass,
  queues,
  readCrds,
  topology,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { observe, QUEUE_LABEL } from './observations.ts';

const K = 'kueue.x-k8s.io';
const HOME = 'queueing';
const values = {
  config: {
    integrations: { frameworks: ['batch/job', 'pod', 'deployment', 'statefulset', jobSet.framework] },
    objectRetentionPolicies: { workloads: { afterDeactivatedByKueue: '0s' } },
  },
  metrics: { readers: [{ namespace: 'default', name: 'prometheus' }] },
};

const { cluster, api } = useCluster({
  backend: 'local',
  crds: false,
  reset: false,
  setup: (it) =>
    Promise.all([
      it.addNode({ name: 'a', cpu: 16, gpu: 4 }),
      it.addNode({ name: 'b', cpu: 4, gpu: 4 }),
      it.api.create(namespace(HOME, { 'pod-security.kubernetes.io/enforce': 'restricted' })),
      installCrds(it.api, [provisioningRequestCrd(), looseCrd(jobSet.resource), looseCrd(NODE_POOLS)]),
    ]),
});
const { admitted, announced, gone, matches, runs, shows } = observe(cluster);
const running = (each) => matches(each, { status: { phase: 'Running' } });
const ownPods = async () => (await api.list('Pod', HOME)).filter(({ metadata }) => !metadata.deletionTimestamp);

test('`helm install` gives two restricted pods on different nodes, under a disruption budget', async () => {
  expect(await helmOn(cluster, HOME, ['install', 'berth', CHART, '--wait'], values)).toContain('berth release');
  const pods = await ownPods();
  expect(pods.map(({ spec }) => spec.nodeName).sort()).toEqual(['a', 'b']);
  const selectors = [
    (await api.get('PodDisruptionBudget', 'berth', HOME)).spec.selector.matchLabels,
    ...(await api.list('Service', HOME)).map(({ spec }) => spec.selector),
  ];
  for (const selector of selectors) expect(pods[0].metadata.labels).toMatchObject(selector);
});

describe("as the chart's service account, Berth", () => {
  /** Counted by the API server, so a refusal that Berth does not log shows too. */
  const refusals = async () =>
    /^authorization_attempts_total\{result="no-opinion"\} (\d+)/m.exec(await api.request('GET', '/metrics'))[1];
  let berth: Berth;
  let refusedAtStart: string;

  test('starts, and keeps the status of queues, cohorts and topologies', async () => {
    berth = await startInstalledBerth(cluster, HOME);
    refusedAtStart = await refusals();
    const cohort = await api.create({ apiVersion: KUEUE, kind: 'Cohort', metadata: { name: 'all' } });
    const preemption = { withinClusterQueue: 'LowerPriority' };
    const { clusterQueue, localQueue } = await queues(cluster, {
      cpu: 99,
      gpu: 8,
      cohort: cohort.metadata.name,
      preemption,
    });
    await Promise.all([clusterQueue, localQueue].map((queue) => shows(queue, 'Active', 'True')));
    const levels = await api.create(topology(['kubernetes.io/hostname']));
    await matches(levels, { metadata: { finalizers: [`${K}/resource-in-use`] } });
  });

  test('admits, steers, preempts and finishes Jobs', async () => {
    await api.create(priorityClass('high', 10));
    const low = await api.create(job({ name: 'low', pods: 2, gpu: 4 }));
    const pods = await runs(low, 2);
    expect(pods.map(({ metadata }) => metadata.annotations['berth.dev/node']).sort()).toEqual(['a', 'b']);
    const high = await api.create(job({ name: 'high', gpu: 4, priorityClass: 'high' }));
    await runs(high);
    await announced(await workloadOf(cluster, low), 'Normal Admitted', 'Normal Preempted');
    await cluster.kubelet.finishJob(high);
    await runs(low, 2);
    await cluster.kubelet.finishJob(low);
    await shows(low, 'Finished', 'True');
  });

  test('runs a pod group, and deletes its pods when it is preempted', async () => {
    const group = {
      labels: { [`${K}/pod-group-name`]: 'group' },
      annotations: { [`${K}/pod-group-total-count`]: '2' },
    };
    const members = await Promise.all(
      ['x', 'y'].map((name) => api.create(pod({ name, queue: 'main', gpu: 4, ...group }))),
    );
    await Promise.all(members.map(running));
    const labels = { [`${K}/priority-class`]: 'high' };
    const urgent = await api.create(pod({ name: 'urgent', queue: 'main', gpu: 4, labels }));
    await running(urgent);
    await api.delete(workload({ name: 'group' }));
    await Promise.all(members.map(gone));
    await cluster.kubelet.finish(urgent);
    await shows(await workloadOf(cluster, urgent), 'Finished', 'True');
  });

  test.for(['Deployment', 'StatefulSet'])('runs the pods of a %s', async (kind) => {
    const labels = { app: kind };
    const template = { metadata: { labels }, spec: { ...pod({ cpu: 1 }).spec, restartPolicy: 'Always' } };
    const metadata = { name: kind.toLowerCase(), labels: { [QUEUE_LABEL]: 'main' } };
    const spec = { replicas: 1, selector: { matchLabels: labels }, template };
    await matches(await api.create({ apiVersion: 'apps/v1', kind, metadata, spec }), { status: { readyReplicas: 1 } });
    const [served] = await api.list('Pod', { labelSelector: `app=${kind}` });
    expect(served.metadata.labels[`${K}/managed`]).toBe('true');
  });

  test('runs a JobSet', async () => {
    const { apiVersion, kind, spec, succeeded } = SPECIMENS.find((each) => each.kind === 'JobSet');
    const metadata = { name: 'set', labels: { [QUEUE_LABEL]: 'main' } };
    const set = await api.create({ apiVersion, kind, metadata, spec });
    const own = await admitted(await workloadOf(cluster, set));
    await matches(set, { spec: { suspend: false } });
    await api.patchStatus(set, { status: succeeded });
    await shows(own, 'Finished', 'True');
  });

  test('asks for nodes, and deletes the Job that is refused them', async () => {
    const autoscaler = new Autoscaler(cluster);
    const kind = 'ProvisioningRequestConfig';
    const metadata = { name: 'prov' };
    const spec = { provisioningClassName: 'queued', retryStrategy: { backoffLimitCount: 0 } };
    await api.create({ apiVersion: KUEUE, kind, metadata, spec });
    const check = { controllerName: `${K}/provisioning-request`, parameters: { apiGroup: K, kind, name: 'prov' } };
    await api.create({ apiVersion: KUEUE, kind: 'AdmissionCheck', metadata, spec: check });
    const admissionChecksStrategy = { admissionChecks: [{ name: 'prov' }] };
    await queues(cluster, { name: 'cloud', flavor: 'cloud', gpu: 8, spec: { admissionChecksStrategy } });
    const [lucky, refused] = await Promise.all(
      ['lucky', 'refused'].map((name) => api.create(job({ name, queue: 'cloud', gpu: 1 }))),
    );
    await autoscaler.provision(await autoscaler.requestOf(await workloadOf(cluster, lucky)));
    await runs(lucky);
    const failed = await autoscaler.requestOf(await workloadOf(cluster, refused));
    await autoscaler.fail(failed, 'Out of stock');
    await gone(refused);
    await cluster.kubelet.finishJob(lucky);
    await eventually(async () =>
      expect([...(await autoscaler.requests()), ...(await api.list('PodTemplate'))]).toEqual([]),
    );
  });

  test("shows a reader, and nobody else, the metrics that the chart's alerts use", async () => {
    await shows(await api.create(job({ name: 'huge', gpu: 8 })), 'NodesFit', 'False', 'Never');
    const { data } = await api.get('Secret', 'berth-webhook-cert', HOME);
    const dispatcher = new Agent({ connect: { ca: atob(data['berth-ca.crt']) } });
    const scrape = async (account) => {
      const headers = { authorization: `Bearer ${await cluster.tokenFor(account, 'default')}` };
      const { statusCode, body } = await request(`${berth.urls.metrics}/metrics`, { dispatcher, headers });
      return [statusCode, await body.text()];
    };
    const counts = { ready: 0, notStarted: 0, resourceUnready: 0, unregistered: 0, longUnregistered: 0 };
    const full = { name: 'gpu', min: 0, max: 0, target: 0, counts, isHealthy: true, candidates: 0 };
    await api.create(statusConfigMap({ isHealthy: true, counts, groups: [{ ...full, scaleUp: 'NoActivity' }] }));
    await eventually(async () => expect((await scrape('prometheus'))[1]).toMatch(/^berth_headroom\{/m));
    const [[status, text], [strangers]] = await Promise.all(['prometheus', 'stranger'].map(scrape));
    await dispatcher.close();
    expect([status, strangers]).toEqual([200, 403]);
    const used = readFileSync(join(CHART, 'alerts.yaml'), 'utf8').match(/\b(kueue|berth)_\w+(?=\{)/g);
    const labelOf = {
      berth_cache_stale_seconds: 'resource',
      berth_reconcile_failing_seconds: 'reconciler',
      berth_autoscaler_status_age_seconds: 'autoscaler',
      berth_headroom_avoided: 'source',
      berth_headroom_halted: 'reason',
    };
    for (const name of used) {
      const series = new RegExp(`^${name}\\{.*${labelOf[name] ?? 'cluster_queue'}=`, 'm');
      expect(text).toMatch(name === 'berth_leader' ? /^berth_leader 1$/m : series);
    }
    expect(text).toMatch(/^berth_workloads_refused_by_nodes\{.*verdict="Never".*\} 1$/m);
    expect(text).toMatch(/^kueue_cluster_queue_status\{.*status="pending"/m);
  });

  test('was refused nothing', async () => {
    expect(await berth.stop()).toBe(0);
    expect(berth.output.filter((line) => /forbidden/i.test(line))).toEqual([]);
    expect(await refusals()).toBe(refusedAtStart);
  });
});

test.for([
  {
    role: 'kueue-batch-user-role',
    may: ['create jobs.batch', 'delete jobsets.jobset.x-k8s.io', `list workloads.${K}`, `watch localqueues.${K}`],
    mayNot: [`patch workloads.${K}`, `create localqueues.${K}`, `list clusterqueues.${K}`, 'create pods.'],
  },
  {
    role: 'kueue-batch-admin-role',
    may: [
      'create jobs.batch',
      `patch workloads.${K}`,
      `delete clusterqueues.${K}`,
      `create topologies.${K}`,
      `get clusterqueues/pendingworkloads.visibility.${K}`,
    ],
    mayNot: [`patch workloads/status.${K}`, 'get secrets.'],
  },
  {
    role: 'view',
    may: [`list workloads.${K}`, `list localqueues.${K}`, 'get rayclusters.ray.io'],
    mayNot: [`list clusterqueues.${K}`, 'create jobsets.jobset.x-k8s.io'],
  },
  {
    role: 'admin',
    may: [`list clusterqueues.${K}`, `get cohorts.${K}`, `get resourceflavors.${K}`],
    mayNot: [`create localqueues.${K}`, `patch workloads.${K}`],
  },
])('$role gives what it should', async ({ role, may, mayNot }) => {
  await cluster.kubectl('create', 'clusterrolebinding', `test-${role}`, '--clusterrole', role, '--user', role);
  const isAllowed = async (action) => {
    const [, verb, resource, subresource, group] = /^(\w+) (\w+)(?:\/(\w+))?\.(.*)$/.exec(action);
    const body = { spec: { user: role, resourceAttributes: { verb, resource, subresource, group } } };
    return (await api.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { body })).status.allowed;
  };
  await eventually(async () => {
    const actions = [...may, ...mayNot];
    const answers = await Promise.all(actions.map(isAllowed));
    expect(actions.filter((_, index) => answers[index])).toEqual(may);
  });
});

test('berth-viewer, which nobody has at first, leaves the commands nothing unseen', async () => {
  const { metadata, rules } = await api.get('ClusterRole', 'berth-viewer');
  expect(Object.keys(metadata.labels).filter((key) => key.startsWith('rbac.'))).toEqual([]);
  expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list', 'watch']));
  expect((await api.list('ClusterRoleBinding')).map(({ roleRef }) => roleRef.name)).not.toContain(metadata.name);

  const kubeconfig = await cluster.kubeconfigFor({ user: 'viewer' });
  const ask = async (command) => JSON.parse((await cli(kubeconfig, [...command.split(' '), '-o', 'json'])).stdout);
  expect((await ask('queues')).unseen).toContain('clusterqueues');
  await cluster.kubectl('create', 'clusterrolebinding', 'viewer', '--clusterrole', metadata.name, '--user', 'viewer');
  await eventually(() => cluster.kubectl('auth', 'can-i', 'list', 'nodes', '--as', 'viewer'));
  const named = 'explain job/huge jobset/set deployment/deployment statefulset/statefulset';
  for (const command of ['explain', named, 'queues', 'nodes', 'wait job/huge --for admitted']) {
    const { unseen, items } = await ask(command);
    expect(unseen, command).toEqual([]);
    expect(items.length, command).toBeGreaterThan(0);
  }
});

test('`helm upgrade` updates the CRDs, and a new configuration replaces the pods', async () => {
  const next = join(cluster.dir, 'next');
  cpSync(CHART, next, { recursive: true });
  const file = join(next, `definitions/workloads.${K}.yaml`);
  writeFileSync(file, readFileSync(file, 'utf8').replace('- kwl', '- next'));
  const before = (await ownPods()).map(({ metadata }) => metadata.uid);
  await helmOn(cluster, HOME, ['upgrade', 'berth', next, '--reuse-values', '--wait'], {
    config: { waitForPodsReady: { timeout: '5m' } },
  });
  expect((await api.get('CustomResourceDefinition', `workloads.${K}`)).spec.names.shortNames).toContain('next');
  await eventually(async () => {
    expect((await ownPods()).map(({ metadata }) => before.includes(metadata.uid))).toEqual([false, false]);
  });
});

test('`helm --wait` fails at the progress deadline if the new pods do not get ready', async () => {
  const stuck = { progressDeadlineSeconds: 2, podAnnotations: { 'sim.berth.dev/never-ready': 'true' } };
  const upgrade = helmOn(
    cluster,
    HOME,
    ['upgrade', 'berth', CHART, '--reuse-values', '--wait', '--timeout=10m'],
    stuck,
  );
  await expect(upgrade).rejects.toThrow(/progress deadline/i);
});

test('neither `crds.install: false` nor `helm uninstall` deletes a CRD, and a new install takes them up', async () => {
  const areKept = async () => {
    for (const definition of readCrds('berth')) {
      expect((await api.get(definition)).metadata.deletionTimestamp).toBeUndefined();
    }
    expect((await api.get('ClusterQueue', 'main')).metadata.deletionTimestamp).toBeUndefined();
  };
  await helmOn(cluster, HOME, ['uninstall', 'berth']);
  expect(await api.find('ClusterRole', 'berth-controller')).toBeUndefined();
  await areKept();
  await eventually(async () =>
    expect((await api.get('ClusterRole', 'kueue-batch-admin-role')).rules ?? []).toEqual([]),
  );
  await helmOn(cluster, HOME, ['install', 'berth', CHART]);
  await helmOn(cluster, HOME, ['upgrade', 'berth', CHART], { crds: { install: false } });
  await areKept();
});
