/** The states that keep pods off a node for a while: nobody has to change a job, or add a node, for them to end. */
import type { PodSpec, Taint, Toleration } from '../../api/core.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import { tolerates } from '../../api/taints.ts';
import type { View } from '../filters/filter.ts';
import { CORDON } from '../filters/predicates/node-unschedulable.ts';
import { makeProbes, type Probe } from '../filters/probe.ts';
import { Domains } from '../ledger/domains.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import { Pace, type Task } from '../model/task.ts';
import type { NodeState, Outage } from '../model/verdict.ts';
import { withRoom } from '../placement/packing.ts';
import { Question } from '../placement/question.ts';

const MAX_NAMES = 10;
/** The work of reading one node's state. */
const NODE_WORK = 20;

/** By the keys of their taints. A node that is in several states is counted under the first. */
const STATES: readonly (readonly [NodeState, RegExp])[] = [
  ['being removed', /^(ToBeDeletedByClusterAutoscaler|karpenter\.sh\/disrupt(ed|ion))$/],
  ['cordoned', /^node\.kubernetes\.io\/unschedulable$/],
  ['shut down', /^(node\.kubernetes\.io\/out-of-service|node\.cloudprovider\.kubernetes\.io\/shutdown)$/],
  ['unreachable', /^node\.kubernetes\.io\/unreachable$/],
  ['starting', /^(node\.cloudprovider\.kubernetes\.io\/uninitialized|karpenter\.sh\/unregistered)$|\/agent-not-ready$/],
  ['starting', /^(startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io\//],
  ['not ready', /^node\.kubernetes\.io\/(not-ready|network-unavailable)$/],
  ['not ready', /^(status-taint\.cluster-autoscaler\.kubernetes\.io|readiness\.k8s\.io)\//],
  ['under pressure', /^node\.kubernetes\.io\/(memory|disk|pid)-pressure$/],
];

/** Puts questions as if no node were in such a state, by letting the pods tolerate them all. */
export class Outages {
  /** The emptied cluster, in which nodes that are not Ready belong to their Topology too. */
  readonly view: View;
  readonly #emptied: View;
  #version = -Infinity;
  /** By node index, for the nodes that are not Ready or have such taints, the keys of those. */
  readonly #outOfService = new Map<number, string[]>();
  /** By node index, for the nodes that have any. */
  readonly #unhealthy = new Map<number, Amounts>();
  #tolerations: Toleration[] = [];
  #tolerant = new WeakMap<PodSpec, PodSpec>();

  constructor(emptied: View) {
    this.#emptied = emptied;
    this.view = { ...emptied, domains: new Domains(emptied.ledger, () => true) };
  }

  /** Whether any node is in such a state. */
  get exist(): boolean {
    this.#refresh();
    return this.#outOfService.size > 0 || this.#unhealthy.size > 0;
  }

  /** The gang to ask {@link view} about. */
  overlooking(gang: readonly PodSetRequest[]): PodSetRequest[] {
    this.#refresh();
    const shapes = new Map(gang.map(({ shape }) => [shape, { ...shape, spec: this.#tolerating(shape.spec) }]));
    return gang.map((request) => ({ ...request, shape: shapes.get(request.shape) as PodShape }));
  }

  /** Answers a question as if every device were healthy. None is while its plugin restarts. */
  withAllDevices<T>(ask: () => T): T {
    this.#refresh();
    const lend = (sign: 1 | -1): void => {
      this.view.ledger.budget.count(NODE_WORK * this.#unhealthy.size);
      for (const [index, devices] of this.#unhealthy) this.view.room.charge(index, devices, sign);
    };
    lend(-1);
    try {
      return ask();
    } finally {
      lend(1);
    }
  }

  /** The nodes that only their state keeps from some pod of the gang. */
  affecting(gang: readonly PodSetRequest[]): Outage[] {
    const question = new Question(this.view, this.overlooking(gang));
    const states = this.withAllDevices(() => question.ask('outages', (probes) => this.#statesFor(gang, probes)).value);
    return [...Map.groupBy(states.keys(), (node) => states.get(node) as NodeState)]
      .map(([state, all]) => ({
        state,
        nodes: all.length,
        names: all
          .map(({ name }) => name)
          .sort()
          .slice(0, MAX_NAMES),
      }))
      .sort((a, b) => (a.state < b.state ? -1 : 1));
  }

  *#statesFor(gang: readonly PodSetRequest[], tolerant: readonly Probe[]): Task<Map<NodeInfo, NodeState>> {
    const pace = new Pace(this.view.ledger.budget);
    const states = new Map<NodeInfo, NodeState>();
    for (const [position, today] of (yield* makeProbes(this.#emptied, gang)).entries()) {
      for (const node of withRoom(this.view, tolerant[position] as Probe)) {
        const state = states.get(node) ?? this.#stateOf(node, today);
        if (state) states.set(node, state);
        if (pace.after(3)) yield;
      }
    }
    return states;
  }

  /** Without a taint in its way, a pod is kept off a node only by a Topology, which takes Ready nodes alone. */
  #stateOf(node: NodeInfo, today: Probe): NodeState | undefined {
    const { spec, requests } = today.request.shape;
    if (today.mayUse(node)) {
      const unhealthy = this.#unhealthy.get(node.index);
      return unhealthy?.keys().some((resource) => requests.has(resource)) ? 'short of devices' : undefined;
    }
    this.view.ledger.budget.count(NODE_WORK + taintsOf(node).length * (spec.tolerations?.length ?? 0));
    const barring = taintsOf(node).filter((taint) => !tolerates(spec.tolerations, taint));
    return STATES.find(([, pattern]) => barring.some(({ key }) => pattern.test(key)))?.[0] ?? 'not ready';
  }

  #tolerating(spec: PodSpec): PodSpec {
    const tolerant = this.#tolerant.get(spec) ?? {
      ...spec,
      tolerations: [...(spec.tolerations ?? []), ...this.#tolerations],
    };
    this.#tolerant.set(spec, tolerant);
    return tolerant;
  }

  #refresh(): void {
    const { ledger } = this.view;
    if (this.#version === ledger.nodesVersion) return;
    for (const node of ledger.changedSince(this.#version)) {
      const keys = taintsOf(node)
        .filter(isPassing)
        .map(({ key }) => key);
      const devices = unhealthyDevices(node);
      if (node.present && (keys.length > 0 || !node.isReady)) this.#outOfService.set(node.index, keys);
      else this.#outOfService.delete(node.index);
      if (node.present && devices.size > 0) this.#unhealthy.set(node.index, devices);
      else this.#unhealthy.delete(node.index);
      ledger.budget.count(NODE_WORK + 2 * node.capacity.size);
    }
    this.#version = ledger.nodesVersion;
    ledger.budget.count(4 * this.#outOfService.size);
    const keys = [...new Set([...this.#outOfService.values()].flat())].sort();
    if (keys.join() === this.#tolerations.map(({ key }) => key).join()) return;
    this.#tolerations = keys.map((key) => ({ key, operator: 'Exists' }));
    this.#tolerant = new WeakMap();
  }
}

/** Whether the taint marks a state of a node that passes. */
export function isPassing({ key }: Pick<Taint, 'key'>): boolean {
  return STATES.some(([, pattern]) => pattern.test(key));
}

function taintsOf({ taints, unschedulable }: NodeInfo): NodeInfo['taints'] {
  return unschedulable ? [CORDON, ...taints] : taints;
}

function unhealthyDevices({ capacity, allocatable }: NodeInfo): Amounts {
  const devices = [...capacity].filter(([resource]) => isExtendedResource(resource) && allocatable.has(resource));
  const missing = devices.map(([resource, all]) => [resource, all - (allocatable.get(resource) ?? 0)] as const);
  return new Map(missing.filter(([, count]) => count > 0));
}
