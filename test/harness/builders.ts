/** Terse builders of plain objects. They do no I/O, so unit tests can use them too. */
import type { Json } from './api.ts';

export const KUEUE = 'kueue.x-k8s.io/v1beta2';
export const GPU = 'example.com/gpu';
/** The default name of the ClusterQueue, of the LocalQueue and of the queue that jobs ask for. */
export const QUEUE = 'main';
export const FLAVOR = 'default-flavor';

type Amount = number | string;
type Labels = Record<string, string>;

export interface MetaOptions {
  name?: string;
  namespace?: string;
  labels?: Labels;
  annotations?: Labels;
}

export interface Amounts<T = Amount> {
  cpu?: T;
  memory?: T;
  gpu?: T;
  /** Any other resource, by its full name. */
  resources?: Record<string, T>;
}

/** How the simulated kubelet treats a pod. Times are like `200ms`, `3s` or `forever`. */
export interface Behaviour {
  runFor?: string;
  terminateFor?: string;
  neverReady?: boolean;
  fail?: boolean;
}

export interface PodShape extends Amounts, Behaviour {
  nodeSelector?: Labels;
  tolerations?: Json[];
  affinity?: Json;
  priorityClassName?: string;
  podLabels?: Labels;
  podAnnotations?: Labels;
  /** Merged over the one container. */
  container?: Json;
  /** Merged over the pod's spec. */
  podSpec?: Json;
}

/** Maps merge key by key; anything else, lists included, is replaced. */
export function merge(base: Json, over: Json): Json {
  const isMap = (value: Json): boolean => value?.constructor === Object;
  if (over === undefined) return base;
  if (!isMap(base) || !isMap(over)) return over;
  return { ...base, ...Object.fromEntries(Object.entries(over).map(([key, value]) => [key, merge(base[key], value)])) };
}

/** The object as it would go over the wire: no undefined values, and nothing shared with the options. */
function plain(object: Json): Json {
  return JSON.parse(JSON.stringify(object));
}

function nonEmpty(map: Json): Json {
  return Object.values(map).some((value) => value !== undefined) ? map : undefined;
}

function metadata({ name, labels, annotations }: MetaOptions, defaultName: string, namespace?: string): Json {
  return { name: name ?? defaultName, namespace, labels, annotations };
}

function named<T>({ cpu, memory, gpu, resources }: Amounts<T>): [string, T][] {
  const all = Object.entries({ cpu, memory, [GPU]: gpu, ...resources });
  return all.filter((entry): entry is [string, T] => entry[1] !== undefined);
}

function quantities(amounts: Amounts): Labels {
  return Object.fromEntries(named(amounts).map(([name, amount]) => [name, String(amount)]));
}

function podTemplate(shape: PodShape): Json {
  const requests = quantities(shape);
  // Extended resources cannot be overcommitted, so the API server wants their limits too.
  const limits = Object.fromEntries(Object.entries(requests).filter(([name]) => /\/|^hugepages-/.test(name)));
  const resources = { requests: nonEmpty(requests), limits: nonEmpty(limits) };
  const annotations = nonEmpty({
    'sim.berth.dev/run-for': shape.runFor,
    'sim.berth.dev/terminate-for': shape.terminateFor,
    'sim.berth.dev/never-ready': shape.neverReady ? 'true' : undefined,
    'sim.berth.dev/fail': shape.fail ? 'true' : undefined,
    ...shape.podAnnotations,
  });
  const { nodeSelector, tolerations, affinity, priorityClassName } = shape;
  const containers = [merge({ name: 'main', image: 'busybox', resources }, shape.container)];
  const spec = { restartPolicy: 'Never', containers, nodeSelector, tolerations, affinity, priorityClassName };
  return { metadata: nonEmpty({ labels: shape.podLabels, annotations }), spec: merge(spec, shape.podSpec) };
}

export interface PodOptions extends MetaOptions, PodShape {
  /** Binds the pod to this node. */
  node?: string;
  queue?: string;
  spec?: Json;
}

export function pod(options: PodOptions = {}): Json {
  const template = podTemplate(options);
  const labels = nonEmpty({ 'kueue.x-k8s.io/queue-name': options.queue, ...options.labels });
  return plain({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: merge(metadata({ ...options, labels }, 'pod', options.namespace ?? 'default'), template.metadata),
    spec: merge({ ...template.spec, nodeName: options.node }, options.spec),
  });
}

export interface JobOptions extends MetaOptions, PodShape {
  /** `null` leaves the queue label off. */
  queue?: string | null;
  /** Parallelism, and completions unless those are given. */
  pods?: number;
  completions?: number;
  /** The name of a WorkloadPriorityClass. */
  priorityClass?: string;
  suspend?: boolean;
  spec?: Json;
}

export function job(options: JobOptions = {}): Json {
  const { queue = QUEUE, pods = 1, completions = pods, suspend } = options;
  const labels = nonEmpty({
    'kueue.x-k8s.io/queue-name': queue ?? undefined,
    'kueue.x-k8s.io/priority-class': options.priorityClass,
    ...options.labels,
  });
  return plain({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: metadata({ ...options, labels }, 'job', options.namespace ?? 'default'),
    spec: merge({ parallelism: pods, completions, suspend, template: podTemplate(options) }, options.spec),
  });
}

export interface PodSetOptions extends PodShape {
  name?: string;
  pods?: number;
  /** The same as `pods`. */
  count?: number;
  minCount?: number;
  topologyRequest?: Json;
}

export interface WorkloadOptions extends MetaOptions, PodSetOptions {
  queue?: string;
  priority?: number;
  /** Without this, the other options describe one pod set named `main`. */
  podSets?: PodSetOptions[];
  spec?: Json;
}

export function workload(options: WorkloadOptions = {}): Json {
  const podSets = (options.podSets ?? [{ ...options, name: 'main' }]).map((set, index) => ({
    name: set.name ?? (index === 0 ? 'main' : `set-${index}`),
    count: set.count ?? set.pods ?? 1,
    minCount: set.minCount,
    topologyRequest: set.topologyRequest,
    template: podTemplate(set),
  }));
  return plain({
    apiVersion: KUEUE,
    kind: 'Workload',
    metadata: metadata(options, 'workload', options.namespace ?? 'default'),
    spec: merge({ queueName: options.queue ?? QUEUE, priority: options.priority, podSets }, options.spec),
  });
}

export interface NodeOptions extends MetaOptions, Amounts {
  pods?: number;
  taints?: Json[];
  unschedulable?: boolean;
  /** Merged over the amounts above. */
  allocatable?: Record<string, Amount>;
}

/** A Ready node, by default of 8 CPUs, 32Gi and 110 pods. It has no OS label, which keeps system DaemonSets off it. */
export function node(options: NodeOptions = {}): Json {
  const { name = 'node', cpu = 8, memory = '32Gi', gpu, pods = 110, taints, unschedulable } = options;
  const allocatable = quantities({
    cpu,
    memory,
    gpu,
    resources: { pods, ...options.resources, ...options.allocatable },
  });
  return plain({
    apiVersion: 'v1',
    kind: 'Node',
    metadata: metadata({ ...options, labels: { 'kubernetes.io/hostname': name, ...options.labels } }, name),
    spec: { taints, unschedulable },
    status: {
      capacity: allocatable,
      allocatable,
      conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'simulated' }],
    },
  });
}

export function namespace(name: string, labels?: Labels): Json {
  return plain({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
}

export interface FlavorOptions extends MetaOptions {
  nodeLabels?: Labels;
  nodeTaints?: Json[];
  tolerations?: Json[];
  spec?: Json;
}

export function flavor(options: FlavorOptions = {}): Json {
  const { nodeLabels, nodeTaints, tolerations } = options;
  const spec = merge({ nodeLabels, nodeTaints, tolerations }, options.spec);
  return plain({ apiVersion: KUEUE, kind: 'ResourceFlavor', metadata: metadata(options, FLAVOR), spec });
}

/** A nominal quota, alone or with its limits. */
export type Quota = Amount | { nominalQuota: Amount; borrowingLimit?: Amount; lendingLimit?: Amount };

export interface ClusterQueueOptions extends MetaOptions, Amounts<Quota> {
  flavor?: string;
  /** Several flavors in one resource group, in order. Without this, the amounts above are the quota of `flavor`. */
  flavors?: (Amounts<Quota> & { name: string })[];
  cohort?: string;
  strategy?: 'StrictFIFO' | 'BestEffortFIFO';
  preemption?: Json;
  spec?: Json;
}

export function clusterQueue(options: ClusterQueueOptions = {}): Json {
  const flavors = (options.flavors ?? [{ ...options, name: options.flavor ?? FLAVOR }]).map((quotas) => ({
    name: quotas.name,
    resources: named(quotas).map(([name, quota]) => {
      const limits = Object.entries(typeof quota === 'object' ? quota : { nominalQuota: quota });
      return { name, ...Object.fromEntries(limits.map(([key, amount]) => [key, amount?.toString()])) };
    }),
  }));
  const coveredResources = flavors[0]?.resources.map(({ name }) => name) ?? [];
  const spec = {
    namespaceSelector: {},
    cohortName: options.cohort,
    queueingStrategy: options.strategy,
    preemption: options.preemption,
    resourceGroups: coveredResources.length > 0 ? [{ coveredResources, flavors }] : undefined,
  };
  return plain({
    apiVersion: KUEUE,
    kind: 'ClusterQueue',
    metadata: metadata(options, QUEUE),
    spec: merge(spec, options.spec),
  });
}

/** Points at the ClusterQueue of the same name unless told otherwise. */
export function localQueue(options: MetaOptions & { clusterQueue?: string; spec?: Json } = {}): Json {
  return plain({
    apiVersion: KUEUE,
    kind: 'LocalQueue',
    metadata: metadata(options, QUEUE, options.namespace ?? 'default'),
    spec: merge({ clusterQueue: options.clusterQueue ?? options.name ?? QUEUE }, options.spec),
  });
}

export function priorityClass(name: string, value: number): Json {
  return { apiVersion: KUEUE, kind: 'WorkloadPriorityClass', metadata: { name }, value };
}

/** With the status that its controller would give it. */
export function admissionCheck(name: string, spec: Json = {}): Json {
  const active = { type: 'Active', status: 'True', reason: 'Active', message: '' };
  return {
    apiVersion: KUEUE,
    kind: 'AdmissionCheck',
    metadata: { name },
    spec: { controllerName: 'example.com/check', ...spec },
    status: { conditions: [{ ...active, lastTransitionTime: '2030-01-01T00:00:00Z' }] },
  };
}

export interface NodePoolOptions {
  name?: string;
  /** Of its nodes. */
  labels?: Labels;
  taints?: Json[];
  requirements?: Json[];
  limits?: Labels;
  /** The capacity of the nodes that it has. */
  used?: Labels;
}

/** A Karpenter NodePool that is Ready. */
export function nodePool({
  name = 'default',
  labels,
  taints,
  requirements = [],
  limits,
  used,
}: NodePoolOptions = {}): Json {
  const nodeClassRef = { group: 'karpenter.example.com', kind: 'NodeClass', name: 'default' };
  const ready = { type: 'Ready', status: 'True', reason: 'Ready', message: '' };
  return plain({
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodePool',
    metadata: { name },
    spec: { limits, template: { metadata: { labels }, spec: { nodeClassRef, requirements, taints } } },
    status: { resources: used, conditions: [{ ...ready, lastTransitionTime: '2030-01-01T00:00:00Z' }] },
  });
}

export function topology(levels: string[], name = 'default'): Json {
  return {
    apiVersion: KUEUE,
    kind: 'Topology',
    metadata: { name },
    spec: { levels: levels.map((nodeLabel) => ({ nodeLabel })) },
  };
}
