import { expect, test } from 'vitest';
import { condition, job, namespace, queues, useCluster, workload } from '../harness/vitest.ts';
import { observe } from './observations.ts';

const { cluster, api, berth } = useCluster({
  berth: true,
  async setup(it) {
    await it.api.create(namespace('odd'));
    for (const name of ['a', 'b']) await it.addNode({ name, cpu: 200, pods: 60_000 });
  },
});
const { admitted, shows, waits } = observe(cluster);

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const many = (length, make) => Array.from({ length }, (_, index) => make(index));
const podTerm = (index) => ({
  topologyKey: 'kubernetes.io/hostname',
  labelSelector: { matchLabels: { app: `app-${index}` } },
});

test('100,000 pods are admitted, and one more is refused with the limit', async () => {
  await queues(cluster, { cpu: 1000 });
  const podSets = [{ pods: 50_000 }, { pods: 50_001 }];
  const past = await api.create(workload({ name: 'past', podSets }));
  await shows(past, 'QuotaReserved', 'False', 'Inadmissible', /100001 pods are more than the limit of 100000/);
  await admitted(await api.create(workload({ name: 'at', pods: 100_000, cpu: '1m' })));
});

test('a Job past the limit says so, and stays suspended', async () => {
  await queues(cluster, { cpu: 1000 });
  const huge = await api.create(job({ pods: 2 ** 31 - 1, cpu: 1 }));
  await shows(huge, 'QuotaReserved', 'False', 'Inadmissible', /limit of 100000/);
  expect((await api.get(huge)).spec.suspend).toBe(true);
});

test('18 pod sets are admitted, and 19 are refused', async () => {
  await queues(cluster, { cpu: 1000 });
  const withSets = (count) => workload({ name: `sets-${count}`, podSets: many(count, () => ({ cpu: 1 })) });
  await admitted(await api.create(withSets(18)));
  await expect(api.create(withSets(19))).rejects.toThrow(/at most 18/);
});

test.each([
  ['8Ei', 1],
  ['1e999', 1],
  ['1Pi', 9],
])('%s of memory for %i pods is more than can be counted', async (memory, pods) => {
  await queues(cluster, { memory: '8Ei' });
  const greedy = await api.create(workload({ memory, pods }));
  await shows(greedy, 'QuotaReserved', 'False', 'Inadmissible', /more memory than Berth can count \(2\^53 units\)/);
});

test.each(['-1', '9'.repeat(65), '1e1000'])('the quantity %s is refused, with its path', async (cpu) => {
  await expect(api.create(workload({ cpu }))).rejects.toThrow(/containers\[0\]\.resources\.requests/);
});

test('an object past what the API server takes is refused', async () => {
  const container = { env: [{ name: 'BLOB', value: 'x'.repeat(3 * 2 ** 20) }] };
  await expect(api.create(workload({ container }))).rejects.toThrow(/413 .*too large/i);
});

test('the reason for a wait is cut to 2,048 characters', async () => {
  await queues(cluster, { cpu: 1 });
  const container = { resources: { requests: { [`example.com/${'r'.repeat(5000)}`]: '1' } } };
  const waiting = await waits(await api.create(workload({ container })), /example\.com\/rrr/);
  expect(condition(waiting, 'QuotaReserved').message.length).toBeLessThanOrEqual(2048);
});

const admittedWith = (count) => async (odd) =>
  expect((await admitted(odd)).status.admission.podSetAssignments[0].count).toBe(count);
const refused = (message) => (odd) => shows(odd, 'QuotaReserved', 'False', 'Inadmissible', message);
const containers = many(3000, (i) => ({ name: `c${i}`, resources: { requests: { cpu: '1m' } } }));
const nodeSelectorTerms = many(3000, (i) => ({ matchExpressions: [{ key: `key-${i}`, operator: 'Exists' }] }));

test.each([
  ['100,000 pods that fit', { pods: 100_000, cpu: '1m' }, admittedWith(100_000)],
  ['100,000 pods that never fit', { pods: 100_000, cpu: 1 }, (odd) => shows(odd, 'NodesFit', 'False', 'Never', /cpu/)],
  ['100,000 pods, of which some fit', { pods: 100_000, minCount: 1000, cpu: '70m' }, admittedWith(5714)],
  ['3,000 containers', { podSpec: { containers } }, admittedWith(1)],
  ['5,000 tolerations', { tolerations: many(5000, (i) => ({ key: `key-${i}`, operator: 'Exists' })) }, admittedWith(1)],
  [
    '3,000 node affinity terms',
    { affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms } } } },
    refused(/more than the limit of 1024 node affinity terms/),
  ],
  [
    '3,000 anti-affinity terms',
    { pods: 10, affinity: { podAntiAffinity: { [REQUIRED]: many(3000, podTerm) } } },
    admittedWith(10),
  ],
  [
    '2,000 resources',
    { resources: Object.fromEntries(many(2000, (i) => [`example.com/device-${i}`, 1])) },
    refused(/more than the limit of 128 distinct resources/),
  ],
  ['an absurd quantity', { cpu: '9e18' }, refused(/more cpu than Berth can count/)],
])("a Workload with %s gets its answer, and another tenant's is admitted", async (_, shape, getsAnswer) => {
  await queues(cluster, { name: 'odd', namespace: 'odd', cohort: 'all', cpu: 1e6, strategy: 'StrictFIFO' });
  await queues(cluster, { cohort: 'all', cpu: 1 });
  const logged = berth.logs.length;
  const odd = await api.create(workload({ namespace: 'odd', queue: 'odd', priority: 1000, ...shape }));
  await admitted(await api.create(workload({ cpu: '5m' })));
  await getsAnswer(odd);
  expect(berth.logs.slice(logged).filter(({ msg }) => /cannot judge|lost the lease/.test(msg))).toEqual([]);
});
