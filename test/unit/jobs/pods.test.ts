import { hash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { compose, workloadOfPods } from '../../../src/jobs/pods/composition.ts';
import { PodGroup } from '../../../src/jobs/pods/group.ts';
import { held, roleOf } from '../../../src/jobs/pods/pod.ts';
import { areNewer, lastBinding, lastStep } from '../../../src/jobs/pods/readiness.ts';
import { roleHash } from '../../../src/jobs/pods/role-hash.ts';
import { deployment, leaderWorkerSet, marked, statefulSet } from '../../../src/jobs/pods/serving.ts';
import { validatePod, validateServing } from '../../../src/jobs/pods/validation.ts';
import { merge, pod } from '../../harness/builders.ts';

const K = 'kueue.x-k8s.io';
const NOW = Date.parse('2030-01-01T00:00:00Z');

function member(name, total, { annotations = {}, labels = {}, ...options } = {}) {
  const made = pod({
    name,
    queue: 'main',
    cpu: 1,
    labels: { [`${K}/pod-group-name`]: 'group', ...labels },
    annotations: { [`${K}/pod-group-total-count`]: String(total), ...annotations },
    ...options,
  });
  return merge(held(made, { finalizer: true }), { metadata: { uid: name, resourceVersion: '1' } });
}
const started = (each, phase = 'Running') =>
  merge(each, { spec: { schedulingGates: [], nodeName: 'a' }, status: { phase } });
const deleted = (each) =>
  merge(each, { metadata: { deletionTimestamp: '2030-01-01T00:00:00Z', deletionGracePeriodSeconds: 30 } });
const names = (pods) => pods.map(({ metadata }) => metadata.name);
const rosterOf = (pods, count, now = NOW) => new PodGroup(pods).roster([{ name: roleOf(pods[0]), count }], now);
const messages = (errors) => errors.map(({ path, message }) => `${path} ${message}`).join('\n');

describe('the role hash', () => {
  test('is the digest of the JSON that Go writes for the shape', () => {
    const spec = {
      containers: [
        { name: 'a', image: 'x', ports: [{ containerPort: 80, protocol: 'TCP' }] },
        { name: 'b', resources: { requests: { memory: '1Gi', cpu: '1' }, limits: { cpu: '2' } } },
      ],
      nodeSelector: { 9: 'a', 10: 'b' },
      priority: 0,
      tolerations: [{ key: 'k', operator: 'Equal', value: '<' }],
    };
    const json =
      '{"spec":{"affinity":null,"containers":[{"ports":[{"containerPort":80,"protocol":"TCP"}],"resources":{"requests":null}},' +
      '{"ports":null,"resources":{"requests":{"cpu":"1","memory":"1Gi"}}}],"initContainers":null,' +
      '"nodeSelector":{"10":"b","9":"a"},"overhead":null,"priority":0,"resourceClaims":null,"runtimeClassName":null,' +
      '"tolerations":[{"key":"k","operator":"Equal","value":"\\u003c"}],"topologySpreadConstraints":null}}';
    expect(roleHash(spec)).toBe(hash('sha256', json).slice(0, 8));
  });

  test('is trusted where a pod brings one', () => {
    expect(roleOf(member('a', 1, { annotations: { [`${K}/role-hash`]: 'lead' } }))).toBe('lead');
  });
});

describe('a group', () => {
  test('has a pod set for each shape, with only the labels and claims that its pods share', () => {
    const worker = (name) =>
      member(name, 3, {
        labels: { app: 'x', name },
        podSpec: {
          volumes: ['all', name].map((claimName) => ({ name: claimName, persistentVolumeClaim: { claimName } })),
        },
      });
    const { podSets } = compose(new PodGroup([member('a', 3, { cpu: 2 }), worker('b'), worker('c')]), []);
    expect(podSets.map(({ name }) => name)).toEqual(podSets.map(({ name }) => name).sort());
    const { template } = podSets.find(({ count }) => count === 2);
    expect([template.metadata.labels.app, template.metadata.labels.name]).toEqual(['x', undefined]);
    expect(template.spec.volumes.map(({ name }) => name)).toEqual(['all']);
  });

  test.each([
    [/all 2 of its pods/, [member('a', 2)]],
    [/a \(2\) and b \(3\) differ in their total count/, [member('a', 2), member('b', 3)]],
    [/differ in their queue/, [member('a', 2), member('b', 2, { queue: 'other' })]],
    [/label team/, [member('a', 2, { labels: { team: 'x' } }), member('b', 2, { labels: { team: 'y' } })]],
    [/19 different shapes/, Array.from({ length: 19 }, (_, i) => member(`p${i}`, 19, { cpu: i + 1 }))],
  ])('gets no Workload, and says %s', (message, pods) => {
    expect(compose(new PodGroup(pods), ['team']).message).toMatch(message);
  });

  test('gives its Workload a label to be copied that only a later pod has', () => {
    const group = new PodGroup([member('a', 2), member('b', 2, { labels: { team: 'x', other: 'y' } })]);
    expect(workloadOfPods(group, compose(group, ['team']), ['team']).metadata.labels).toEqual({ team: 'x' });
  });

  test('asks for the largest of the pods that bring the same role hash', () => {
    const annotations = { [`${K}/role-hash`]: 'worker' };
    const { podSets } = compose(new PodGroup([1, 3, 2].map((cpu) => member(`p${cpu}`, 3, { cpu, annotations }))), []);
    expect(podSets[0].template.spec.containers[0].resources.requests).toEqual({ cpu: '3' });
  });

  test('keeps its started and its oldest pods', () => {
    const born = (name, second) =>
      merge(member(name, 2), { metadata: { creationTimestamp: `2030-01-01T00:00:0${second}Z` } });
    const { surplus, startable } = rosterOf([born('a', 2), born('b', 1), started(born('c', 3))], 2);
    expect([names(surplus), names(startable)]).toEqual([['a'], ['b']]);
  });

  test('starts a replacement only once the pod before it has ended, or is past hope', () => {
    const pods = [deleted(started(member('old', 1))), member('new', 1)];
    expect(rosterOf(pods, 1).startable).toEqual([]);
    expect(new PodGroup(pods).nextDeadline(NOW)).toBe(NOW + 30_000);
    expect(names(rosterOf(pods, 1, NOW + 30_000).startable)).toEqual(['new']);
  });

  test('remembers as many failed pods as it lacks', () => {
    const pods = [started(member('a', 2), 'Failed'), started(member('b', 2), 'Failed'), member('c', 2)];
    expect(rosterOf(pods, 2)).toMatchObject({ absent: 1, replaced: [{ metadata: { name: 'a' } }] });
  });

  test('that serves neither reclaims nor ends', () => {
    const done = (annotations) => [started(member('a', 1, { annotations }), 'Succeeded')];
    const serving = done({ [`${K}/pod-group-serving`]: 'true' });
    expect(new PodGroup(done({})).ending(1, NOW)).toMatch('1/1');
    expect(new PodGroup(serving).ending(1, NOW)).toBeUndefined();
    expect(rosterOf(serving, 1)).toMatchObject({ reclaimable: [], absent: 1 });
  });
});

describe('the time for readiness', () => {
  const at = (minute) => new Date(NOW + 60_000 * minute).toISOString();
  const since = (type, minute, each) =>
    merge(each, { status: { conditions: [{ type, status: 'True', lastTransitionTime: at(minute) }] } });
  const made = (name, minute) => merge(started(member(name, 3)), { metadata: { creationTimestamp: at(minute) } });

  test('does not run for a bare pod until it has a node', () => {
    const unbound = merge(member('b', 2), { spec: { schedulingGates: [] } });
    const bound = since('PodScheduled', 40, made('a', 0));
    expect(lastBinding([bound, unbound])).toBe(Infinity);
    expect(lastBinding([bound, member('gated', 2)])).toBe(Date.parse(at(40)));
  });

  test('is that of a first start only if no pod of the first start is unready', () => {
    const admittedAt = Date.parse(at(1));
    expect(areNewer([since('Ready', 2, made('a', 0)), made('added', 30)], admittedAt)).toBe(true);
    expect(areNewer([made('a', 0), made('added', 30)], admittedAt)).toBe(false);
  });

  test('runs for a pod from when those before it were ready, and is not put off by pods beside it', () => {
    const [first, second] = [since('Ready', 20, made('a', 0)), since('Ready', 45, made('b', 20))];
    expect(lastStep([first, made('b', 20)])).toBe(Date.parse(at(20)));
    expect(lastStep([first, second])).toBe(Date.parse(at(45)));
    expect(lastStep([first, made('b', 0)])).toBe(0);
  });
});

describe('validation', () => {
  const edit = (each, metadata) =>
    JSON.parse(JSON.stringify(merge(each, { metadata }), (_, value) => value ?? undefined));

  test.each([
    [/total-count\] is required/, { annotations: { [`${K}/pod-group-total-count`]: '0' } }],
    [/group-name\] is required/, { labels: { [`${K}/pod-group-name`]: null } }],
    [/Workload's name/, { labels: { [`${K}/pod-group-name`]: 'Not_A_Name' } }],
    [/prebuilt/, { labels: { [`${K}/prebuilt-workload-name`]: 'other' } }],
  ])('refuses a new pod: %s', (message, metadata) => {
    expect(messages(validatePod(edit(member('a', 2), metadata), undefined))).toMatch(message);
  });

  test('lets a pod change its queue until it starts, and never leave its Workload', () => {
    const [gated, running] = [member('a', 2), started(member('a', 2))];
    const moved = { labels: { [`${K}/queue-name`]: 'other' } };
    expect(validatePod(edit(gated, moved), gated)).toEqual([]);
    expect(messages(validatePod(edit(running, moved), running))).toMatch(/only while no pod has started/);
    for (const key of ['managed', 'pod-group-name', 'queue-name'])
      expect(messages(validatePod(edit(gated, { labels: { [`${K}/${key}`]: null } }), gated))).toMatch(key);
  });

  test('keeps the shape of a StatefulSet and a LeaderWorkerSet, and not of a Deployment', () => {
    const metadata = { name: 'x', labels: { [`${K}/queue-name`]: 'main' } };
    const errors = (kind, before, after) =>
      messages(
        validateServing(kind, marked(kind, { metadata, spec: after }), marked(kind, { metadata, spec: before })),
      );
    const plain = (replicas, cpu = 1) => ({ replicas, template: { spec: pod({ cpu }).spec } });
    const led = (size) => ({ leaderWorkerTemplate: { size, workerTemplate: plain(1).template } });
    expect(errors(deployment, plain(1), plain(2, 2))).toBe('');
    expect(errors(statefulSet, plain(2), plain(0)) + errors(statefulSet, plain(2), plain(3))).toBe('');
    expect(errors(statefulSet, plain(1), plain(2, 2))).toMatch(/requests and ports of containers/);
    const limited = (cpu) => ({ template: { spec: pod({ container: { resources: { limits: { cpu } } } }).spec } });
    expect(errors(statefulSet, limited('1'), limited('8'))).toMatch(/cannot ask for more cpu/);
    expect(errors(statefulSet, limited('8'), limited('1'))).toBe('');
    expect(errors(leaderWorkerSet, led(2), led(3))).toMatch(/size cannot be changed/);
  });
});
