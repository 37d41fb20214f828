import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { PodShape, TopologyRule } from '../model/shape.ts';
import type { Never, NotNow } from '../model/verdict.ts';

/** A core that only follows the cluster never hands its changes over, so the lists of occupants must end somewhere. */
const MAX_LISTED = 8192;

/** What has happened to the nodes since waiting gangs were last looked at. */
export class Changes {
  /** Nodes on which room was given back. */
  readonly freed = new Set<string>();
  /** Those of them on which it is not known how much. */
  readonly reopenedNodes = new Set<string>();
  /** The nodes that came, went or changed, each as it was before. */
  readonly nodes = new Map<string, NodeInfo | undefined>();
  /** Nodes that gained or lost a permanent pod. */
  readonly floors = new Set<string>();
  readonly came: Occupant[] = [];
  readonly left: Occupant[] = [];
  /** More occupants came or left than are listed. */
  isPartial = false;
  /** A claim, a volume or something that provides them changed. */
  storage = false;
  /** A namespace was relabelled, which may change the pods that an affinity term covers. */
  namespaces = false;

  /** A node came, went or changed. `before` is how it was, if it was there. */
  nodeChanged(name: string, before: NodeInfo | undefined): void {
    if (!this.nodes.has(name)) this.nodes.set(name, before);
  }

  /** A pod or a slot took room. */
  occupantCame(occupant: Occupant): void {
    this.#list(this.came, occupant);
  }

  occupantLeft(occupant: Occupant): void {
    this.freed.add(occupant.node);
    this.#list(this.left, occupant);
  }

  /** Room on the node was given back, and no occupant says how much. */
  reopened(node: string): void {
    this.freed.add(node);
    this.reopenedNodes.add(node);
  }

  /** These occupants have left reopened nodes. Their labels and rules may have kept pods off other nodes too. */
  liftedRules(occupants: readonly Occupant[]): void {
    for (const [first] of Map.groupBy(occupants, ({ shape }) => shape).values()) if (first) this.occupantLeft(first);
  }

  /** Whether the nodes would be different even if every Workload left. */
  get reshaped(): boolean {
    return this.nodes.size + this.floors.size > 0;
  }

  get isArrivalOnly(): boolean {
    return this.came.length > 0 && this.#isWithoutGain;
  }

  get isEmpty(): boolean {
    return this.came.length === 0 && this.#isWithoutGain;
  }

  get #isWithoutGain(): boolean {
    return this.freed.size === 0 && !this.reshaped && !this.storage && !this.namespaces;
  }

  #list(occupants: Occupant[], occupant: Occupant): void {
    if (occupant.permanent) this.floors.add(occupant.node);
    if (occupants.length < MAX_LISTED) occupants.push(occupant);
    else this.isPartial = true;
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

/** Whether the pod has rules of its own about where other pods are. */
export function followsOtherPods({ spec }: Pick<PodShape, 'spec'>): boolean {
  return Boolean(
    spec.affinity?.podAffinity ?? spec.affinity?.podAntiAffinity ?? spec.topologySpreadConstraints?.length,
  );
}
