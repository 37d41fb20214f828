/** The worst that one tenant can submit within the limits of docs/reliability.md, as a few numbers and words. */
import * as fc from 'fast-check';
import { MAX_PODS } from '../../src/admission/requests/flaws.ts';

/** What the tenant's pods can use of a node. */
export const NODE_CPUS = 64;

/** Rules that decide where pods may go. */
const BINDING_RULES = ['apart', 'alone', 'hostPort', 'spread', 'zoneSpread', 'racksApart', 'chained'] as const;
/** Rules that every node passes, and that are as long as the limits allow. */
const LONG_RULES = ['manySpreads', 'manyNodeTerms', 'manyPodTerms', 'manyResources', 'manyTolerations'] as const;
export type Rule = (typeof BINDING_RULES)[number] | (typeof LONG_RULES)[number];

const TOPOLOGIES = ['unconstrained', 'preferred', 'required', 'slices', 'nestedSlices', 'group'] as const;

export interface Input {
  readonly nodes: number;
  /** What runs already. With preemption it is Workloads of lower priority, and otherwise pods that Berth does not manage. */
  readonly fill?: 'full' | 'fragmented';
  /** How many Workloads the tenant submits, each of its own shape. One by default. */
  readonly workloads?: number;
  readonly podSets: number;
  /** Of each pod set. */
  readonly pods: number;
  /** Of each pod: a multiple of a half. */
  readonly cpu: number;
  /** The pod sets differ in size, so that they have to be packed. */
  readonly uneven?: boolean;
  readonly rules?: readonly Rule[];
  readonly topology?: (typeof TOPOLOGIES)[number];
  /** The last pod set may shrink to one pod. */
  readonly partial?: boolean;
  /** Of each resource group. One by default. */
  readonly flavors?: number;
  readonly resourceGroups?: number;
  /** Each flavor of the first group has its own share of the nodes. By default all flavors have all nodes. */
  readonly disjoint?: boolean;
  readonly preemption?: 'withinQueue' | 'reclaim' | 'fair';
  /** Time passes until holds are due. */
  readonly holds?: boolean;
  /** The other tenant is in another ClusterQueue, unless this is `shared`. */
  readonly queue?: 'shared' | 'strict';
}

export interface Bounds {
  readonly nodes: readonly number[];
  readonly podSets: readonly number[];
  readonly flavors: readonly number[];
  /** How many Workloads an input has, if not one or four. */
  readonly workloads: number;
}

export const AT_THE_LIMITS: Bounds = {
  nodes: [200, 1000, 5000],
  podSets: [1, 2, 7, 18],
  flavors: [2, 8, 64],
  workloads: 5000,
};

const sometimes = <T>(...values: T[]): fc.Arbitrary<T | undefined> =>
  fc.option(fc.constantFrom(...values), { nil: undefined, freq: 2 });

const isOnePerNode = (rules: readonly Rule[]): boolean => rules.includes('alone') || rules.includes('hostPort');

/** Gangs are sized against the cluster, since the hardest are those that nearly fit or just do. */
export function inputs(bounds: Bounds): fc.Arbitrary<Input> {
  const drawn = fc.record({
    nodes: fc.constantFrom(...bounds.nodes),
    fill: fc.constantFrom(undefined, 'full' as const, 'fragmented' as const),
    workloads: fc.constantFrom(1, 1, 1, 4, bounds.workloads),
    podSets: fc.constantFrom(...bounds.podSets),
    cpu: fc.constantFrom(0.5, 1, 3, 20),
    load: fc.constantFrom(0.02, 0.2, 0.45, 0.9, 0.999, 1.02),
    uneven: sometimes(true),
    binding: fc.subarray([...BINDING_RULES], { maxLength: 2 }),
    long: sometimes(...LONG_RULES),
    topology: sometimes(...TOPOLOGIES),
    partial: sometimes(true),
    flavors: sometimes(...bounds.flavors),
    resourceGroups: sometimes(2, 4),
    disjoint: sometimes(true),
    preemption: sometimes('withinQueue' as const, 'reclaim' as const, 'fair' as const),
    holds: sometimes(true),
    queue: sometimes('shared' as const, 'strict' as const),
  });
  return fc.noBias(drawn).map(({ load, binding, long, ...input }) => {
    const { nodes, podSets, cpu, workloads, uneven } = input;
    const isMany = workloads > 4;
    // Thousands of objects of the largest size would be a test of memory.
    const rules = long && !isMany ? [...binding, long] : binding;
    const byCpu = (nodes * NODE_CPUS) / (podSets * cpu * (uneven ? 1.5 : 1));
    const most = isOnePerNode(rules) ? Math.min(byCpu, nodes) : byCpu;
    const pods = Math.max(1, Math.floor(Math.min(load * most, MAX_PODS / podSets)));
    return JSON.parse(JSON.stringify({ ...input, podSets: isMany ? Math.min(podSets, 2) : podSets, pods, rules }));
  });
}

/** Whether the first Workload takes at most half of an empty cluster, in a way that needs no search to see. */
export function plainlyFits(input: Input): boolean {
  const { nodes, podSets, pods, cpu, rules = [], topology } = input;
  const binding = BINDING_RULES.filter((rule) => rules.includes(rule));
  if (input.fill || (input.disjoint && (input.flavors ?? 1) > 1)) return false;
  if (topology && topology !== 'unconstrained' && topology !== 'preferred') return false;
  if (binding.length > (input.uneven ? 0 : 1) || rules.includes('racksApart') || rules.includes('chained'))
    return false;
  if (isOnePerNode(rules) && pods > nodes / 2) return false;
  if (rules.includes('apart') && podSets > nodes / 4) return false;
  return podSets * pods * cpu * (input.uneven ? 2 : 1) <= (nodes * NODE_CPUS) / 2;
}

/** Inputs that have stalled the scheduler, or that a search has found to be among the worst. */
export const NAMED = {
  /** More pods than there are CPUs, in pod sets that avoid each other. */
  apart: { nodes: 1000, podSets: 8, pods: 8100, cpu: 1, rules: ['apart'] },
  /** The CPUs would do, but the pod sets need 143 nodes each, which is one too many. */
  nearly: { nodes: 1000, podSets: 7, pods: 9140, cpu: 1, rules: ['apart'] },
  huge: { nodes: 1000, podSets: 1, pods: MAX_PODS, cpu: 0.5, rules: ['spread'] },
  combined: {
    nodes: 1000,
    podSets: 18,
    pods: 2300,
    cpu: 1,
    uneven: true,
    rules: ['apart', 'zoneSpread'],
    topology: 'slices',
    partial: true,
    flavors: 8,
    resourceGroups: 2,
  },
  preempting: {
    nodes: 1000,
    fill: 'full',
    podSets: 7,
    pods: 9140,
    cpu: 1,
    rules: ['apart'],
    flavors: 2,
    preemption: 'withinQueue',
    holds: true,
  },
  stream: { nodes: 1000, workloads: 40, podSets: 7, pods: 9140, cpu: 1, rules: ['apart'], queue: 'shared' },
  /** Every test of a node and every charge of quota goes through 125 resources. */
  resources: {
    nodes: 1000,
    fill: 'fragmented',
    podSets: 18,
    pods: 181,
    cpu: 20,
    rules: ['racksApart', 'manyResources'],
    topology: 'slices',
    preemption: 'reclaim',
    holds: true,
    queue: 'shared',
  },
  /** It evicts hundreds of Workloads, under fair sharing. */
  victims: {
    nodes: 1000,
    fill: 'full',
    podSets: 1,
    pods: 38_400,
    cpu: 0.5,
    rules: ['manyResources'],
    topology: 'slices',
    partial: true,
    preemption: 'fair',
    queue: 'strict',
  },
  /** It fits, and each of its pod sets has a pod on every node. */
  wide: { nodes: 5000, podSets: 18, pods: 5000, cpu: 1, rules: ['alone'] },
  shapes: { nodes: 200, fill: 'full', workloads: 5000, podSets: 1, pods: 2, cpu: 1, rules: ['alone'] },
} as const satisfies Record<string, Input>;
