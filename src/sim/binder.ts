/**
 * Stands in for kube-scheduler, for the pods of Workloads that are admitted on quota alone. It binds them one by one,
 * those of the gang that was admitted first before the others, and knows nothing of gangs: a pod keeps its node while
 * the rest wait. It has a ledger of its own, because the core only guesses where such pods will go.
 */
import type { CoreEvent } from '../admission/index.ts';
import { isTerminal, type Pod } from '../api/core.ts';
import { POD_SET } from '../api/keys.ts';
import { STORAGE_RESOURCES, type StorageKind } from '../api/storage.ts';
import { Engine } from '../fit/engine/engine.ts';
import type { NodeResources } from '../fit/filters/predicates/node-resources.ts';
import { type Probe, preparedProbe } from '../fit/filters/probe.ts';
import type { NodeInfo, Occupant } from '../fit/ledger/ledger.ts';
import { occupantOf } from '../fit/ledger/occupant.ts';
import type { PodSetRequest, PodShape } from '../fit/model/shape.ts';
import { withRoom } from '../fit/placement/packing.ts';

/** What kube-scheduler scores, and what it takes a pod to need that does not say. Devices play no part. */
const SCORED = [
  ['cpu', 100],
  ['memory', 200 * 2 ** 20],
] as const;

interface Unbound {
  readonly shape: PodShape;
  count: number;
  /** Set while no node takes one, and only resources that come free could change that. */
  refusedBy?: NodeResources | undefined;
}

export class Binder {
  readonly #engine = new Engine();
  /** By Workload. */
  readonly #bound = new Map<string, Occupant[]>();
  readonly #unbound = new Map<string, Unbound[]>();
  /** The Workloads that have come, and the indexes of the nodes that pods have left, since `bind`. */
  readonly #added = new Set<string>();
  readonly #freed = new Set<number>();
  /** By node, what its pods are taken to need of each scored resource. */
  readonly #scored = new Map<string, number[]>();

  /** The events give the nodes, and the pods that are on them. */
  constructor(events: readonly CoreEvent[]) {
    const { ledger, storage, namespaces } = this.#engine;
    for (const event of events) {
      if (!('object' in event) || !event.object) continue;
      if (event.kind === 'Node') ledger.setNode(event.object);
      else if (event.kind === 'Namespace') namespaces.set(event.key, event.object);
      else if (event.kind === 'Pod') this.#addPod(event.object);
      else if (STORAGE_RESOURCES.some(({ kind }) => kind === event.kind))
        storage.set(event.kind as StorageKind, event.key, event.object);
    }
  }

  /** Makes the pods of an admitted Workload, but for those that are on nodes already. */
  add(workload: string, gang: readonly PodSetRequest[]): void {
    const bound = Map.groupBy(this.#bound.get(workload) ?? [], ({ shape }) => shape.labels[POD_SET]);
    const unbound = gang.map(({ name, shape, count }) => ({ shape, count: count - (bound.get(name)?.length ?? 0) }));
    if (!unbound.some(({ count }) => count > 0)) return;
    this.#unbound.set(workload, unbound);
    this.#added.add(workload);
  }

  /** Deletes a Workload's pods. */
  delete(workload: string): void {
    const { ledger } = this.#engine;
    for (const occupant of this.#bound.get(workload) ?? []) {
      const node = ledger.node(occupant.node);
      if (node) this.#freed.add(node.index);
      ledger.remove(occupant);
      this.#count(occupant, -1);
    }
    this.#bound.delete(workload);
    this.#unbound.delete(workload);
  }

  /** How many of a Workload's pods have no node. */
  unboundOf(workload: string): number {
    return this.#unbound.get(workload)?.reduce((sum, { count }) => sum + Math.max(0, count), 0) ?? 0;
  }

  /** Binds every pod that some node has room for, and returns the Workloads of those. */
  bind(): string[] {
    const freed = [...this.#freed];
    const helped: string[] = [];
    for (const workload of freed.length > 0 ? this.#unbound.keys() : this.#added) {
      const before = this.unboundOf(workload);
      for (const pods of this.#unbound.get(workload) ?? []) {
        const { refusedBy } = pods;
        if (!refusedBy || freed.some((index) => refusedBy.hasRoom(index))) this.#bindAll(workload, pods);
      }
      const after = this.unboundOf(workload);
      if (after === 0) this.#unbound.delete(workload);
      if (after < before) helped.push(workload);
    }
    this.#added.clear();
    this.#freed.clear();
    return helped;
  }

  #bindAll(workload: string, pods: Unbound): void {
    for (; pods.count > 0; pods.count--) {
      const { shape } = pods;
      const probe = preparedProbe(this.#engine.now, { name: '', shape, count: 1 });
      const node = this.#bestNodeFor(probe);
      pods.refusedBy = node || probe.filters.rules.length > 0 ? undefined : probe.resources;
      if (!node) return;
      this.#occupy({ node: node.name, shape, workload });
    }
  }

  /** kube-scheduler rounds scores and draws lots. Here they are exact, and a tie goes to the first name. */
  #bestNodeFor(probe: Probe): NodeInfo | undefined {
    const { shape } = probe.request;
    const needs = needsOf(shape);
    const isBalanced = SCORED.some(([resource]) => shape.requests.has(resource));
    let [best, bestScore]: [NodeInfo | undefined, number] = [undefined, -Infinity];
    for (const node of withRoom(this.#engine.now, probe)) {
      const [cpu, memory] = [this.#shareOf(node, 0, needs), this.#shareOf(node, 1, needs)];
      // NodeResourcesFit's LeastAllocated and NodeResourcesBalancedAllocation, which weigh the same.
      const score = -(cpu + memory) / 2 - (isBalanced ? Math.abs(cpu - memory) / 2 : 0);
      const isBetter = score > bestScore || (score === bestScore && node.name < (best as NodeInfo).name);
      if (isBetter && !probe.objection(node)) [best, bestScore] = [node, score];
    }
    return best;
  }

  /** How much of a scored resource would be taken on the node, with the pod. */
  #shareOf({ name, allocatable }: NodeInfo, index: 0 | 1, needs: readonly number[]): number {
    const taken = (this.#scored.get(name)?.[index] ?? 0) + (needs[index] as number);
    return Math.min(1, taken / (allocatable.get(SCORED[index][0]) ?? 0));
  }

  #addPod(pod: Pod): void {
    if (pod.spec.nodeName && !isTerminal(pod)) this.#occupy(occupantOf(pod, pod.spec.nodeName));
  }

  #occupy(occupant: Occupant): void {
    const { workload } = occupant;
    this.#engine.ledger.add(occupant);
    this.#count(occupant, 1);
    if (workload !== undefined && !this.#bound.get(workload)?.push(occupant)) this.#bound.set(workload, [occupant]);
  }

  #count({ node, shape }: Occupant, sign: 1 | -1): void {
    const before = this.#scored.get(node);
    this.#scored.set(
      node,
      needsOf(shape).map((need, index) => (before?.[index] ?? 0) + sign * need),
    );
  }
}

function needsOf({ requests }: PodShape): number[] {
  return SCORED.map(([resource, otherwise]) => requests.get(resource) ?? otherwise);
}
