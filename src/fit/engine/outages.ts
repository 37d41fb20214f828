/** The states that keep pods off a node for a while: nobody has to change a job, or add a node, for them to end. */
import type { Toleration } from '../../api/core.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import { tolerates } from '../../api/taints.ts';
import type { View } from '../filters/filter.ts';
import { CORDON } from '../filters/predicates/node-unschedulable.ts';
import { type Probe, probesFor } from '../filters/probe.ts';
import { Domains } from '../ledger/domains.ts';
import type { NodeInfo } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import type { NodeState, Outage } from '../model/verdict.ts';
import { withRoom } from '../placement/packing.ts';

const MAX_NAMES = 10;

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
  #version = -1;
  #exist = false;
  #tolerations: Toleration[] = [];
  #unhealthy = new Map<NodeInfo, Amounts>();
  #shapes = new WeakMap<PodShape, PodShape>();

  constructor(emptied: View) {
    this.#emptied = emptied;
    this.view = { ...emptied, domains: new Domains(emptied.ledger, () => true) };
  }

  /** Whether any node is in such a state. */
  get exist(): boolean {
    this.#refresh();
    return this.#exist;
  }

  /** The gang to ask {@link view} about. */
  overlooking(gang: readonly PodSetRequest[]): PodSetRequest[] {
    this.#refresh();
    return gang.map((request) => ({ ...request, shape: this.#tolerant(request.shape) }));
  }

  /** Answers a question as if every device were healthy. None is while its plugin restarts. */
  withAllDevices<T>(ask: () => T): T {
    this.#refresh();
    const lend = (sign: 1 | -1): void => {
      for (const [{ index }, devices] of this.#unhealthy) this.view.room.charge(index, devices, sign);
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
    const today = probesFor(this.#emptied, gang);
    const states = new Map<NodeInfo, NodeState>();
    this.withAllDevices(() => {
      for (const [position, probe] of probesFor(this.view, this.overlooking(gang)).entries()) {
        for (const node of withRoom(this.view, probe)) {
          const state = states.get(node) ?? this.#stateOf(node, today[position] as Probe);
          if (state) states.set(node, state);
        }
      }
    });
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

  /** Without a taint in its way, a pod is kept off a node only by a Topology, which takes Ready nodes alone. */
  #stateOf(node: NodeInfo, today: Probe): NodeState | undefined {
    const { spec, requests } = today.request.shape;
    if (today.mayUse(node)) {
      const unhealthy = this.#unhealthy.get(node);
      return unhealthy?.keys().some((resource) => requests.has(resource)) ? 'short of devices' : undefined;
    }
    const barring = taintsOf(node).filter((taint) => !tolerates(spec.tolerations, taint));
    return STATES.find(([, pattern]) => barring.some(({ key }) => pattern.test(key)))?.[0] ?? 'not ready';
  }

  #tolerant(shape: PodShape): PodShape {
    let tolerant = this.#shapes.get(shape);
    if (!tolerant) {
      const tolerations = [...(shape.spec.tolerations ?? []), ...this.#tolerations];
      tolerant = { ...shape, spec: { ...shape.spec, tolerations } };
      this.#shapes.set(shape, tolerant);
    }
    return tolerant;
  }

  #refresh(): void {
    const { nodes, nodesVersion } = this.view.ledger;
    if (this.#version === nodesVersion) return;
    const present = nodes.filter((node) => node.present);
    const keys = [...new Set(present.flatMap(taintsOf).map(({ key }) => key))];
    this.#tolerations = keys
      .filter((key) => STATES.some(([, pattern]) => pattern.test(key)))
      .sort()
      .map((key) => ({ key, operator: 'Exists' }));
    this.#unhealthy = new Map(
      present.map((node) => [node, unhealthyDevices(node)] as const).filter(([, { size }]) => size > 0),
    );
    this.#exist = this.#tolerations.length > 0 || this.#unhealthy.size > 0 || present.some(({ isReady }) => !isReady);
    this.#shapes = new WeakMap();
    this.#version = nodesVersion;
  }
}

function taintsOf({ taints, unschedulable }: NodeInfo): NodeInfo['taints'] {
  return unschedulable ? [CORDON, ...taints] : taints;
}

function unhealthyDevices({ capacity, allocatable }: NodeInfo): Amounts {
  const devices = [...capacity].filter(([resource]) => isExtendedResource(resource) && allocatable.has(resource));
  const missing = devices.map(([resource, all]) => [resource, all - (allocatable.get(resource) ?? 0)] as const);
  return new Map(missing.filter(([, count]) => count > 0));
}
