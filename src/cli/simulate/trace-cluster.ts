/** What a trace leaves to the cluster: which queue a bare name means, and how large a pod can be. */
import { type Core, flavorNamesOf } from '../../admission/index.ts';
import type { Node } from '../../api/core.ts';
import type { LocalQueue } from '../../api/kueue/index.ts';
import { keyOf, own } from '../../api/meta.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { amountOf, amountOrZero, formatAmount } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { some } from '../../reports/job-ref.ts';
import { BadValue } from './trace-values.ts';

export const MAX_PODS = 100_000;

export interface Gang {
  readonly pods: number;
  /** Of each pod. */
  readonly requests: Readonly<Record<string, string>>;
}

export class TraceCluster {
  readonly #cores: readonly Core[];
  readonly #queues: ReadonlyMap<string, LocalQueue>;
  readonly #nodes: ReadonlyMap<Core, Node[]>;

  /** The first is the cluster as it is. The others count for what only they have. */
  constructor(cores: readonly Core[]) {
    this.#cores = cores;
    this.#queues = new Map(cores.toReversed().flatMap(({ catalog }) => [...catalog.localQueues]));
    const nodesOf = (core: Core): Node[] =>
      core.snapshot().events.flatMap((event) => (event.kind === 'Node' && event.object) || []);
    this.#nodes = new Map(cores.map((core) => [core, nodesOf(core)]));
  }

  /** Those that some node offers or some queue has quota for. */
  get resources(): string[] {
    const offered = [...this.#nodes.values()].flat().flatMap(({ status }) => Object.keys(status?.allocatable ?? {}));
    const groups = this.#cores.flatMap(({ catalog }) =>
      [...catalog.clusterQueues.values()].flatMap(({ spec }) => spec?.resourceGroups ?? []),
    );
    const covered = groups.flatMap(({ coveredResources }) => coveredResources);
    return [...new Set([...offered, ...covered])].filter((name) => name !== 'pods');
  }

  /** A bare name is that of a LocalQueue, else of its namespace, else of its ClusterQueue, if that leaves only one. */
  queueNamed(text: string): LocalQueue {
    const name = text.toLowerCase();
    const exact = this.#queues.get(name) ?? this.#queues.get(`${name}/${name}`);
    if (exact) return exact;
    const all = [...this.#queues.values()];
    const readings = [
      all.filter(({ metadata }) => metadata.name === name),
      all.filter(({ metadata }) => metadata.namespace === name),
      all.filter(({ spec }) => spec?.clusterQueue === name),
    ];
    const found = readings.find((queues) => queues.length > 0);
    if (found?.length === 1) return found[0] as LocalQueue;
    const keys = some((found ?? all).map(({ metadata }) => keyOf(metadata)).sort(), 5);
    if (found) throw new BadValue(`fits several LocalQueues, ${keys}; write it as NAMESPACE/NAME`);
    throw new BadValue(`is not a LocalQueue; the cluster has ${keys || 'none'}`);
  }

  /**
   * The fewest equal pods that share the `totals` among them, and each fit an empty node of the queue. Devices are
   * shared out exactly. If no number of pods would fit, it stays one pod, and the replay says why that cannot start.
   */
  split(queue: LocalQueue, requests: Gang['requests'], totals: readonly string[]): Gang {
    const amounts = Object.entries(requests).map(([name, quantity]) => ({
      name,
      amount: amountOf(name, quantity),
      isTotal: totals.includes(name),
    }));
    const fewestOn = ({ status }: Node): number =>
      amounts.reduce((fewest, { name, amount, isTotal }) => {
        const needed = Math.ceil(amount / amountOrZero(name, own(status?.allocatable, name) ?? 0));
        return Math.max(fewest, isTotal || needed <= 1 ? needed : Infinity);
      }, 1);
    const devices = amounts.filter(({ name, isTotal }) => isTotal && isExtendedResource(name));
    let pods = this.#nodesOf(queue).reduce((fewest, node) => Math.min(fewest, fewestOn(node)), Infinity);
    while (pods <= MAX_PODS && devices.some(({ amount }) => amount % pods !== 0)) pods++;
    if (pods === 1 || pods > MAX_PODS) return { pods: 1, requests };
    const shares = amounts
      .filter(({ isTotal }) => isTotal)
      .map(({ name, amount }) => [name, formatAmount(name, Math.ceil(amount / pods))]);
    return { pods, requests: { ...requests, ...Object.fromEntries(shares) } };
  }

  #nodesOf(queue: LocalQueue): Node[] {
    for (const [{ catalog }, nodes] of this.#nodes) {
      const flavors = flavorNamesOf(catalog.clusterQueues.get(queue.spec?.clusterQueue ?? '')?.spec ?? {});
      const selectors = flavors.map((name) => ({ matchLabels: catalog.flavors.get(name)?.spec?.nodeLabels }));
      const own = nodes.filter(({ metadata }) => selectors.some((each) => matchesSelector(each, metadata.labels)));
      if (own.length > 0) return own;
    }
    return [];
  }
}
