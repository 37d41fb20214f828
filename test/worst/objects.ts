/** The objects that an input stands for. They are valid, so a real API server takes them too. */
import type { Json } from '../harness/api.ts';
import * as build from '../harness/builders.ts';
import { type Input, NODE_CPUS, type Rule } from './inputs.ts';

/** The namespaces of the tenant who submits the input, of the one who must not notice, and of what runs already. */
export const [HEAVY, LIGHT, EARLIER] = ['heavy', 'light', 'earlier'] as const;

const HOST = 'kubernetes.io/hostname';
const ZONE = 'topology.kubernetes.io/zone';
const RACK = 'example.com/rack';
const POOL = { 'example.com/pool': 'large' };
/** What every flavor selects. */
export const ANY = { 'example.com/any': 'true' };
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const NODES_PER_RACK = 10;
const ZONES = 4;
const AMPLE = '1G';

const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));
const each = (names: string[], value: Json): Json => Object.fromEntries(names.map((name) => [name, value]));

/** With CPU and memory, these are the most resources that a pod may ask for. */
const DEVICES = times(123, (index) => `example.com/device-${index}`);
const SPREAD_KEYS = times(30, (index) => `example.com/spread-${index}`);
const has = ({ rules = [] }: Input, rule: Rule): boolean => rules.includes(rule);
const shareKey = (flavors: number): string => `example.com/of-${flavors}`;

/** The resource that each group after the first covers. */
function licencesOf({ resourceGroups = 1 }: Input): string[] {
  return times(resourceGroups - 1, (index) => `example.com/licence-${index}`);
}

/**
 * Each node has a quarter of a CPU that the heavy tenant's pods cannot use, so the light tenant's go to the same nodes.
 * The last is a spare for when all of those are rightly held.
 */
export function nodesOf(input: Input): Json[] {
  const extended = [...licencesOf({ ...input, resourceGroups: 4 }), ...(has(input, 'manyResources') ? DEVICES : [])];
  return times(input.nodes + 1, (index) => {
    const isSpare = index === input.nodes;
    const rack = Math.floor(index / NODES_PER_RACK);
    const shares = [2, 8, 64].map((flavors) => [shareKey(flavors), String(isSpare ? 0 : rack % flavors)]);
    const labels = {
      ...ANY,
      ...(!isSpare && POOL),
      ...Object.fromEntries(shares),
      ...(has(input, 'manySpreads') && each(SPREAD_KEYS, String(index % 50))),
      [ZONE]: `zone-${rack % ZONES}`,
      [RACK]: `rack-${rack}`,
    };
    const cpu = isSpare ? 0.25 : NODE_CPUS + 0.25;
    const name = isSpare ? 'spare' : `node-${index}`;
    return build.node({ name, labels, cpu, memory: '4Ti', pods: 250, resources: each(extended, 1000) });
  });
}

/** The flavors and queues. Their names start with `name`, which is also that of each tenant's LocalQueue. */
export function queuesOf(input: Input, name: string): Json[] {
  const { flavors = 1, preemption, queue } = input;
  const devices = has(input, 'manyResources') ? [DEVICES.slice(0, 62), DEVICES.slice(62)] : [];
  const covered = [['cpu', 'memory'], ...licencesOf(input).map((licence) => [licence])];
  const perGroup = Math.min(flavors, Math.floor((256 - devices.length) / covered.length));
  const groups = [...covered, ...devices].map((resources, group) => ({
    resources,
    flavors: times(group < covered.length ? perGroup : 1, (index) => `${name}-${group}-${index}`),
  }));
  const resourceFlavors = groups.flatMap((group, index) =>
    group.flavors.map((flavor, share) =>
      build.flavor({
        name: flavor,
        nodeLabels: input.disjoint && flavors > 1 && index === 0 ? { [shareKey(flavors)]: String(share) } : ANY,
        spec: { topologyName: input.topology && name },
      }),
    ),
  );
  const clusterQueue = (tenant: string, nominalQuota: string, options: build.ClusterQueueOptions = {}): Json => {
    const resourceGroups = groups.map(({ resources, flavors }) => ({
      coveredResources: resources,
      flavors: flavors.map((flavor) => ({
        name: flavor,
        resources: resources.map((each) => ({ name: each, nominalQuota: each === 'memory' ? '4Pi' : nominalQuota })),
      })),
    }));
    const cohort = preemption === 'reclaim' || preemption === 'fair' ? name : undefined;
    return build.clusterQueue({ ...options, name: `${name}-${tenant}`, cohort, spec: { resourceGroups } });
  };
  const localQueue = (namespace: string, tenant: string): Json =>
    build.localQueue({ name, namespace, clusterQueue: `${name}-${tenant}` });
  return [
    ...(input.topology ? [build.topology([ZONE, RACK, HOST], name)] : []),
    ...resourceFlavors,
    clusterQueue(HEAVY, AMPLE, {
      strategy: queue === 'strict' ? 'StrictFIFO' : 'BestEffortFIFO',
      preemption: preemption && { withinClusterQueue: 'LowerPriority', reclaimWithinCohort: 'Any' },
    }),
    clusterQueue(LIGHT, '1'),
    clusterQueue(EARLIER, '0'),
    localQueue(HEAVY, HEAVY),
    localQueue(LIGHT, queue === 'shared' ? HEAVY : LIGHT),
    localQueue(EARLIER, preemption === 'withinQueue' ? HEAVY : EARLIER),
  ];
}

/** What runs on each node before the tenant comes: a pod, and if it can be preempted, its Workload as admitted. */
export function fillOf(input: Input, queue: string): { pod: Json; workload?: Json }[] {
  const { fill, preemption, flavors = 1 } = input;
  return times(fill ? input.nodes : 0, (index) => {
    const meta = { name: `${EARLIER}-${queue}-${index}`, namespace: EARLIER };
    const cpu = fill === 'full' ? NODE_CPUS : 1 + ((index * 31) % (NODE_CPUS - 1));
    const pod = { ...meta, cpu, node: `node-${index}` };
    if (!preemption) return { pod: build.pod(pod) };
    const share = input.disjoint ? Math.floor(index / NODES_PER_RACK) % flavors : 0;
    const admission = {
      clusterQueue: `${queue}-${preemption === 'withinQueue' ? HEAVY : EARLIER}`,
      podSetAssignments: [
        { name: 'main', count: 1, flavors: { cpu: `${queue}-0-${share}` }, resourceUsage: { cpu: String(cpu) } },
      ],
    };
    const conditions = ['QuotaReserved', 'Admitted'].map((type) => {
      return { type, status: 'True', reason: type, message: '', lastTransitionTime: '2029-12-31T00:00:00Z' };
    });
    const workload = build.workload({ ...meta, queue, cpu, priority: -1 - (index % 7) });
    const annotations = { 'kueue.x-k8s.io/workload': meta.name };
    return {
      pod: build.pod({ ...pod, annotations, labels: { 'kueue.x-k8s.io/podset': 'main' } }),
      workload: { ...workload, status: { admission, conditions } },
    };
  });
}

function podRulesOf(input: Input, gang: string, set: number): build.PodShape {
  const when = <T>(rule: Rule, ...items: T[]): T[] => (has(input, rule) ? items : []);
  const nonEmpty = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
  const ofSet = (index: number): Json => ({ matchLabels: { gang, set: String(index) } });
  const others = { matchLabels: { gang }, matchExpressions: [{ key: 'set', operator: 'NotIn', values: [`${set}`] }] };
  const spread = (topologyKey: string, maxSkew: number): Json => {
    return { topologyKey, maxSkew, whenUnsatisfiable: 'DoNotSchedule', labelSelector: ofSet(set) };
  };
  // Long lists are shared out among the pod sets, so that the Workload stays below etcd's limit.
  const long = <T>(rule: Rule, most: number, make: (index: number) => T): T[] =>
    times(has(input, rule) ? Math.min(most, Math.floor(8000 / input.podSets)) : 0, make);
  const avoided = nonEmpty([
    ...when('apart', { topologyKey: HOST, labelSelector: others }),
    ...when('racksApart', { topologyKey: RACK, labelSelector: others }),
    ...when('alone', { topologyKey: HOST, labelSelector: ofSet(set) }),
    ...long('manyPodTerms', 3000, (index) => ({ topologyKey: HOST, labelSelector: ofSet(100 + index) })),
  ]);
  // Each pod set needs the next one's pods, so the given order is the wrong one.
  const sought = nonEmpty(
    when('chained', { topologyKey: RACK, labelSelector: ofSet(Math.min(set + 1, input.podSets - 1)) }),
  );
  const unmet = long('manyNodeTerms', 1023, (index) => `example.com/absent-${index}`);
  const nodeSelectorTerms = [...unmet, RACK].map((key) => ({ matchExpressions: [{ key, operator: 'Exists' }] }));
  return {
    affinity: {
      podAntiAffinity: avoided && { [REQUIRED]: avoided },
      podAffinity: sought && { [REQUIRED]: sought },
      nodeAffinity: unmet.length > 0 ? { [REQUIRED]: { nodeSelectorTerms } } : undefined,
    },
    tolerations: nonEmpty(long('manyTolerations', 5000, (index) => ({ key: `key-${index}`, operator: 'Exists' }))),
    container: { ports: nonEmpty(when('hostPort', { containerPort: 80, hostPort: 8000 + set })) },
    podSpec: {
      topologySpreadConstraints: nonEmpty([
        ...when('spread', spread(HOST, 1)),
        ...when('zoneSpread', spread(ZONE, 1)),
        ...when('manySpreads', ...SPREAD_KEYS.map((key) => spread(key, 100_000))),
      ]),
    },
  };
}

function topologyRequestOf({ topology }: Input, set: number): Json {
  const slices = (...layers: [string, number][]): Json => ({
    podsetSliceRequiredTopologyConstraints: layers.map(([topology, size]) => ({ topology, size })),
  });
  const requests = {
    unconstrained: { unconstrained: true },
    preferred: { preferred: RACK },
    required: { required: ZONE },
    slices: { preferred: ZONE, podSetSliceRequiredTopology: RACK, podSetSliceSize: 4 },
    nestedSlices: { preferred: ZONE, ...slices([RACK, 4], [HOST, 2]) },
    group: { required: ZONE, podSetGroupName: `group-${set >> 1}` },
  };
  return topology && requests[topology];
}

/** The heavy tenant's Workload with this index. No two ask for the same memory or have the same labels. */
export function heavyWorkload(input: Input, queue: string, index: number): Json {
  const name = `${queue}-${index}`;
  const isSliced = input.topology === 'slices' || input.topology === 'nestedSlices';
  const podSets = times(input.podSets, (set) => ({
    name: `set-${set}`,
    pods: isSliced ? Math.max(4, input.pods - (input.pods % 4)) : input.pods,
    minCount: input.partial && set === input.podSets - 1 ? 1 : undefined,
    cpu: input.uneven ? Math.round(2 * input.cpu * (1 + set / input.podSets)) / 2 : input.cpu,
    memory: `${1000 + index}Mi`,
    resources: each([...licencesOf(input), ...(has(input, 'manyResources') ? DEVICES : [])], 1),
    nodeSelector: POOL,
    podLabels: { gang: name, set: String(set) },
    topologyRequest: topologyRequestOf(input, set),
    ...podRulesOf(input, name, set),
  }));
  return build.workload({ name, namespace: HEAVY, queue, podSets });
}

/** The light tenant's one small pod, as options for a Job or a Workload. */
export function lightOptions(queue: string, name: string): build.JobOptions & build.WorkloadOptions {
  return { name, namespace: LIGHT, queue, cpu: '1m' };
}

/** A LimitRange of the heavy tenant. An edit changes a limit that none of its pods comes near. */
export function limitRange(edit: number): Json {
  const spec = { limits: [{ type: 'Container', min: { cpu: `${1 + (edit % 100)}m` } }] };
  return { apiVersion: 'v1', kind: 'LimitRange', metadata: { name: 'limits', namespace: HEAVY }, spec };
}
