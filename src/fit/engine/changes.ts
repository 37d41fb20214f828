import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { PodShape, TopologyRule } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';
import type { Engine } from './engine.ts';

/** What has happened to the nodes since waiting gangs were last looked at. */
export class Changes {
  /** Nodes on which room was given back. */
  readonly freed = new Set<string>();
  /** A node came, went or changed, or gained or lost a permanent pod. */
  reshaped = false;
  /** A pod arrived or was relabelled, which may satisfy an affinity or even out a spread. */
  arrived = false;
  /** A claim, a volume or something that provides them changed. */
  storage = false;

  /** A node came, went or changed. `before` is how it was, if it was there. */
  nodeChanged(_name: string, _before: NodeInfo | undefined): void {
    this.reshaped = true;
  }

  /** A pod, a slot or a pending reservation took room. */
  occupantCame({ permanent }: Occupant): void {
    this.arrived = true;
    if (permanent) this.reshaped = true;
  }

  occupantLeft({ node, permanent }: Occupant): void {
    this.freed.add(node);
    if (permanent) this.reshaped = true;
  }

  /** Room on the node was given back, and no occupant says how much. */
  reopened(node: string): void {
    this.freed.add(node);
  }

  get isArrivalOnly(): boolean {
    return this.arrived && this.freed.size === 0 && !this.reshaped && !this.storage;
  }

  get isEmpty(): boolean {
    return this.freed.size === 0 && !this.reshaped && !this.arrived && !this.storage;
  }
}

/** A gang that the nodes refused. */
export interface RefusedGang {
  readonly names: readonly string[];
  readonly shapes: readonly PodShape[];
  readonly counts: readonly number[];
  readonly topologies: readonly (TopologyRule | undefined)[];
  readonly verdict: NotNow | Never;
}

/** False only if the changes cannot have cured the refusal. A preemptor can use room that is not enough by itself. */
export function mayCure(
  engine: Engine,
  changes: Changes,
  { shapes, verdict }: RefusedGang,
  preempts: boolean,
): boolean {
  if (changes.reshaped || (changes.storage && shapes.some(({ spec }) => spec.volumes))) return true;
  if (shapes.some(followsOtherPods)) return !changes.isEmpty;
  if (verdict.kind === 'Never' || verdict.refusal.outages || changes.freed.size === 0) return false;
  const { ledger } = engine;
  const needsRoom = !preempts && ledger.placeholders.size === 0;
  // A pod that leaves one node can lift an anti-affinity or free a volume for others.
  const isLocal = verdict.refusal.tallies.every(({ predicate }) => LOCAL_PREDICATES.has(predicate));
  if (!isLocal) return true;
  return shapes.some(({ spec, requests }) => {
    const site = engine.now.sites.of(spec);
    return changes.freed.values().some((name) => {
      const node = ledger.node(name);
      if (!node || !site.admits(node)) return false;
      return (
        !needsRoom || requests.entries().every(([r, amount]) => (ledger.room.column(r)?.[node.index] ?? 0) >= amount)
      );
    });
  });
}

const LOCAL_PREDICATES = new Set([
  'NodeUnschedulable',
  'NodeName',
  'TaintToleration',
  'NodeAffinity',
  'NodePorts',
  'NodeResourcesFit',
  'Topology',
]);

/** Whether the pod has rules of its own about where other pods are. */
export function followsOtherPods({ spec }: Pick<PodShape, 'spec'>): boolean {
  return Boolean(
    spec.affinity?.podAffinity ?? spec.affinity?.podAntiAffinity ?? spec.topologySpreadConstraints?.length,
  );
}
