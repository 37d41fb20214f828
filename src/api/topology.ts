/** Reading topology requests, and reading and writing `topologyAssignment`. */
import type { PodSet, TopologyAssignment } from './kueue/index.ts';

export const HOSTNAME = 'kubernetes.io/hostname';

export type TopologyRequest = NonNullable<PodSet['topologyRequest']>;

/** So many pods, in rank order, in the domain that has these values. */
export interface Allotment {
  readonly values: readonly string[];
  readonly count: number;
}

/** The schema's limit. */
const MAX_DOMAINS_PER_SLICE = 100_000;

/** Widest first, in whichever of the two forms they were given. */
export function slicesOf(request: TopologyRequest | undefined): { topology: string; size: number }[] {
  const { podSetSliceRequiredTopology: topology, podSetSliceSize: size = 1 } = request ?? {};
  return request?.podsetSliceRequiredTopologyConstraints ?? (topology === undefined ? [] : [{ topology, size }]);
}

/** A request may also do no more than name the labels that hold ranks. */
export function asksForTopology(request: TopologyRequest | undefined): boolean {
  if (!request) return false;
  return (request.required ?? request.preferred ?? request.unconstrained) !== undefined || slicesOf(request).length > 0;
}

/** A hostname says where a node is by itself. */
export function assignedLevels(levels: readonly string[]): readonly string[] {
  return levels.at(-1) === HOSTNAME ? [HOSTNAME] : levels;
}

export function allotmentsOf({ slices }: TopologyAssignment): Allotment[] {
  return slices.flatMap(({ domainCount, valuesPerLevel, podCounts }) =>
    Array.from({ length: Math.min(domainCount, MAX_DOMAINS_PER_SLICE) }, (_, index) => ({
      values: valuesPerLevel.map(
        ({ universal, individual }) =>
          universal ?? `${individual?.prefix ?? ''}${individual?.roots[index] ?? ''}${individual?.suffix ?? ''}`,
      ),
      count: podCounts.universal ?? podCounts.individual?.[index] ?? 0,
    })),
  );
}

/** One slice holds the most domains that a Workload can have. */
export function assignmentOf(levels: readonly string[], allotments: readonly Allotment[]): TopologyAssignment {
  const counts = allotments.map(({ count }) => count);
  const slice = {
    domainCount: allotments.length,
    valuesPerLevel: levels.map((_, level) => compacted(allotments.map(({ values }) => values[level] ?? ''))),
    podCounts: new Set(counts).size === 1 ? { universal: counts[0] } : { individual: counts },
  };
  return { levels: [...levels], slices: allotments.length > 0 ? [slice] : [] };
}

function compacted(values: readonly string[]): TopologyAssignment['slices'][number]['valuesPerLevel'][number] {
  const [first = ''] = values;
  if (values.every((value) => value === first)) return { universal: first };
  const shortest = values.reduce((least, { length }) => Math.min(least, length), Infinity);
  let [head, tail] = [0, 0];
  while (head < shortest && values.every((value) => value[head] === first[head])) head++;
  while (head + tail < shortest && values.every((value) => value.at(-1 - tail) === first.at(-1 - tail))) tail++;
  return {
    individual: {
      prefix: first.slice(0, head) || undefined,
      roots: values.map((value) => value.slice(head, value.length - tail)),
      suffix: first.slice(first.length - tail) || undefined,
    },
  };
}
