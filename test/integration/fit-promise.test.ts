import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { issueAuthority, issueServing } from '../../src/webhooks/certificates/issuer.ts';
import {
  BERTH_NAMESPACE,
  claimPort,
  condition,
  eventually,
  job,
  pod,
  podsOf,
  queues,
  startBerth,
  until,
  useCluster,
  workload,
  workloadOf,
} from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api, berth } = useCluster({ berth: { args: ['--race-timeout', '2s'] } });
const { shows, runs, matches, admitted } = observe(cluster);

const HOOKED = { podLabels: { hooked: 'yes' } };
const NO_RETRY = { backoffLimit: 0 };
const OTHER_GATE = { schedulingGates: [{ name: 'example.com/other' }] };

async function nodesOf(names, cpu = 4) {
  for (const name of names) await cluster.addNode({ name, cpu });
  await queues(cluster, { cpu: 1000 });
}

const submit = (name, options = {}) => api.create(job({ name, cpu: 4, ...options }));
const refused = (owner, verdict, message?) => shows(owner, 'NodesFit', 'False', verdict, message);
const nodesRunning = async (owner, count = 1) => (await runs(owner, count)).map(({ spec }) => spec.nodeName).sort();
const evictionsOf = async (owner) => (await workloadOf(cluster, owner)).status.schedulingStats?.evictions ?? [];
const lostRoom = (count) => [{ reason: 'NodeFailures', underlyingCause: 'RoomLost', count }];
const foreign = async (node) =>
  matches(await api.create(pod({ name: `foreign-${node}`, node, cpu: 1 })), { status: { phase: 'Running' } });

async function replaceBerth(...args) {
  await berth.stop();
  return startBerth(cluster, { args });
}

/** Registers a mutating webhook for pods labelled `hooked`. `mutate` returns a JSON patch, in its own time. */
async function podWebhook(mutate) {
  const port = await claimPort();
  const { listen, host } = await cluster.backend.exposeWebhook(port);
  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
  const authority = await issueAuthority(validity);
  const base64 = (text) => Buffer.from(text).toString('base64');
  let isCalled = false;
  const server = createServer(await issueServing(authority, [host], validity), async (incoming, outgoing) => {
    const { request, ...review } = await json(incoming);
    isCalled = true;
    const patch = base64(JSON.stringify(request.dryRun ? [] : await mutate()));
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(
      JSON.stringify({ ...review, response: { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch } }),
    );
  });
  await once(server.listen(port, listen), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const hook = {
    name: 'pods.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    objectSelector: { matchLabels: HOOKED.podLabels },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
    clientConfig: { url: `https://${host}:${port}/`, caBundle: base64(authority.cert) },
  };
  const kind = 'MutatingWebhookConfiguration';
  await api.create({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: 'test' },
    webhooks: [hook],
  });
  await eventually(() => api.create(pod(HOOKED), { dryRun: 'All' }).then(() => isCalled));
}

/** Submits a gang of two whose pods are created only after a foreign pod has taken node b. */
async function loseBeforePin() {
  const { promise, resolve } = Promise.withResolvers();
  await podWebhook(() => promise);
  const gang = await submit('gang', { pods: 2, spec: NO_RETRY, ...HOOKED });
  await admitted(gang);
  const blocker = await foreign('b');
  resolve([]);
  return { gang, blocker };
}

/** The pods of a Job, once they are pinned and only another controller's gate holds them. */
function pinned(owner) {
  return eventually(async () => {
    const pods = (await podsOf(cluster, owner)).filter(({ metadata }) => !metadata.deletionTimestamp);
    expect(pods.map(({ spec }) => spec.schedulingGates)).toEqual(
      Array(owner.spec.parallelism).fill(OTHER_GATE.schedulingGates),
    );
    return pods;
  });
}

async function letGo(owner) {
  for (const each of await pinned(owner)) await api.patch(each, { spec: { schedulingGates: null } });
}

/** Has a foreign pod take the node between the pin and the binding. */
async function loseAfterPin(owner, node) {
  await pinned(owner);
  const blocker = await foreign(node);
  await letGo(owner);
  return blocker;
}

async function isRequeued(owner, count, why) {
  const seen = await shows(owner, 'QuotaReserved', 'False');
  expect(condition(seen, 'Evicted')).toMatchObject({ reason: 'NodeFailures', message: expect.stringMatching(why) });
  expect(condition(seen, 'NodesFit').status).toBe('False');
  expect(await evictionsOf(owner)).toEqual(lostRoom(count));
  return seen;
}

async function completesUnharmed(owner) {
  const { status } = await cluster.kubelet.finishJob(owner);
  expect([status.succeeded, status.failed]).toEqual([owner.spec.completions, undefined]);
}

describe('later pods', () => {
  test('further completions and a retry find their room while another Job waits for it', async () => {
    await nodesOf('a');
    const serial = await submit('serial', { completions: 3 });
    await runs(serial);
    const rival = await submit('rival');
    for (const outcome of ['Succeeded', 'Succeeded', 'Failed', 'Succeeded']) {
      const [running] = await runs(serial);
      await refused(rival, 'NotNow');
      await cluster.kubelet.finish(running, outcome);
    }
    await runs(rival);
    await matches(serial, { status: { succeeded: 3, failed: 1 } });
    expect(cluster.unschedulable).toEqual([]);
  });

  async function loseNode(owner, name) {
    const lost = (await runs(owner, 2)).find(({ spec }) => spec.nodeName === name);
    await api.delete('Node', name);
    return () => api.delete(lost, { gracePeriodSeconds: 0 });
  }

  test('a pod lost with its node takes the spare one ahead of a newcomer, with no eviction', async () => {
    await nodesOf('abc');
    const gang = await submit('gang', { pods: 2 });
    const [lost, kept] = await nodesRunning(gang, 2);
    await (await loseNode(gang, lost))();
    expect(await nodesRunning(gang, 1)).toEqual([kept]);
    await refused(await submit('newcomer'), 'NotNow');
    expect(await nodesRunning(gang, 2)).toEqual([...'abc'].filter((name) => name !== lost));
    expect(await evictionsOf(gang)).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('a spare node that a newcomer got first is not promised to the lost pod too', async () => {
    await nodesOf('abc');
    const gang = await submit('gang', { pods: 2 });
    const [lost] = await nodesRunning(gang, 2);
    const collectPod = await loseNode(gang, lost);
    const newcomer = await submit('newcomer', { podSpec: OTHER_GATE });
    await pinned(newcomer);
    await collectPod();
    await until(async () => (await podsOf(cluster, gang)).find(({ spec }) => spec.schedulingGates));
    await letGo(newcomer);
    const [spare] = await nodesRunning(newcomer);
    await cluster.kubelet.finishJob(newcomer);
    expect(await nodesRunning(gang, 2)).toContain(spare);
    expect([await evictionsOf(gang), await evictionsOf(newcomer)]).toEqual([[], []]);
  });
});

describe('a lost race', () => {
  test('before the pin requeues the gang, of which no pod was let go', async () => {
    await nodesOf('ab');
    const { gang, blocker } = await loseBeforePin();
    await isRequeued(gang, 1, 'NodeResourcesFit');
    await api.delete(blocker);
    await runs(gang, 2);
    await completesUnharmed(gang);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('after the pin requeues the gang at once, and after a back-off if it happens again', async () => {
    const versions = [];
    const watch = await api.watch('Workload', (_type, each) => void versions.push(each));
    onTestFinished(() => watch.stop());
    await nodesOf('ab');
    const gang = await submit('gang', { pods: 2, spec: NO_RETRY, podSpec: OTHER_GATE });
    const first = await loseAfterPin(gang, 'b');
    const seen = await isRequeued(gang, 1, 'Insufficient cpu');
    expect([condition(seen, 'Requeued').status, seen.status.requeueState]).toEqual(['True', undefined]);
    await api.delete(first);

    const second = await loseAfterPin(gang, 'b');
    await isRequeued(gang, 2, 'Insufficient cpu');
    await api.delete(second);
    await letGo(gang);
    await runs(gang, 2);
    const evicted = versions.find(({ status }) => status?.requeueState?.requeueAt);
    const requeueAt = Date.parse(evicted.status.requeueState.requeueAt);
    const { status } = await workloadOf(cluster, gang);
    const timeOf = (object, type) => Date.parse(condition(object, type).lastTransitionTime);
    expect(requeueAt - timeOf(evicted, 'Evicted')).toBeGreaterThanOrEqual(2000);
    expect(timeOf({ status }, 'QuotaReserved')).toBeGreaterThanOrEqual(requeueAt);
    expect(status.requeueState).toBeUndefined();
    await completesUnharmed(gang);
  });

  test('requeues a pinned pod whose slot has lapsed', async () => {
    await replaceBerth('--race-timeout', '1s', '--slot-lapse', '4s');
    await nodesOf('a');
    const slow = await submit('slow', { spec: NO_RETRY, podSpec: OTHER_GATE });
    await pinned(slow);
    await until(async () => (await api.list('Event', 'default')).find(({ reason }) => reason === 'SlotsLapsed'));
    await loseAfterPin(slow, 'a');
    await isRequeued(slow, 1, 'Insufficient cpu');
  });
});

describe('no pod stays gated', () => {
  const ungated = (each) => eventually(async () => expect((await api.get(each)).spec.schedulingGates).toBeUndefined());
  const member = (name) =>
    api.create(
      pod({
        name,
        cpu: 4,
        labels: { 'kueue.x-k8s.io/podset': 'main' },
        annotations: { 'kueue.x-k8s.io/workload': name },
      }),
    );

  test('when its Workload is deleted or finishes, or never was', async () => {
    await replaceBerth('--race-timeout', '1h');
    await nodesOf('ab');
    const deleted = await admitted(await api.create(workload({ name: 'deleted', cpu: 4 })));
    const finished = await admitted(await api.create(workload({ name: 'finished', cpu: 4 })));
    for (const node of 'ab') await foreign(node);
    const stuck = [await member('deleted'), await member('finished')];
    await ungated(await member('unknown'));
    for (const each of stuck) expect((await api.get(each)).spec.schedulingGates).toHaveLength(1);
    await api.delete(deleted);
    await ungated(stuck[0]);
    const end = { ...condition(finished, 'Admitted'), type: 'Finished', reason: 'Succeeded' };
    await api.patchStatus(finished, { status: { conditions: [...finished.status.conditions, end] } });
    await ungated(stuck[1]);
  });

  test('when the leader is killed', async () => {
    const leader = await replaceBerth('--race-timeout', '1h');
    await nodesOf('ab');
    const { gang, blocker } = await loseBeforePin();
    await eventually(async () => {
      expect((await podsOf(cluster, gang)).map(({ spec }) => spec.schedulingGates?.length)).toEqual([1, 1]);
    });
    await leader.kill();
    await api.delete(blocker);
    // This spares the next leader the wait for the Lease to run out.
    for (const lease of await api.list('Lease', BERTH_NAMESPACE)) await api.delete(lease);
    await leader.restart();
    expect(await nodesRunning(gang, 2)).toEqual(['a', 'b']);
    expect(await evictionsOf(gang)).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });
});

describe('pods that a webhook enlarges', () => {
  const enlargeTo = (cpu) =>
    podWebhook(() => [{ op: 'replace', path: '/spec/containers/0/resources/requests/cpu', value: cpu }]);
  const small = { pods: 2, cpu: 1, spec: NO_RETRY, ...HOOKED };

  test('are placed anew without an eviction where there is room', async () => {
    await nodesOf('ab');
    await enlargeTo('4');
    const gang = await submit('gang', small);
    expect(await nodesRunning(gang, 2)).toEqual(['a', 'b']);
    expect(await evictionsOf(gang)).toEqual([]);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('are requeued once, and then wait for room of their real size', async () => {
    await nodesOf('ab');
    await enlargeTo('4');
    const blocker = await foreign('b');
    const gang = await submit('gang', small);
    await refused(gang, 'NotNow', 'differed from the template');
    await api.delete(blocker);
    expect(await nodesRunning(gang, 2)).toEqual(['a', 'b']);
    expect(await evictionsOf(gang)).toEqual(lostRoom(1));
    await completesUnharmed(gang);
    expect(cluster.unschedulable).toEqual([]);
  });

  test('past any node end in Never, and hold nothing', async () => {
    await nodesOf('ab');
    await enlargeTo('5');
    const gang = await submit('gang', small);
    await refused(gang, 'Never', 'no node is large enough.*differed from the template');
    await runs(await submit('next', { pods: 2 }), 2);
    await isRequeued(gang, 1, 'no node is large enough');
    expect(cluster.unschedulable).toEqual([]);
  });
});
