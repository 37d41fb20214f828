import type { Placement } from './shape.ts';

/** kube-scheduler's filters, under its names, and the one that Berth adds. */
export type Predicate =
  | 'NodeUnschedulable'
  | 'NodeName'
  | 'TaintToleration'
  | 'NodeAffinity'
  | 'NodePorts'
  | 'NodeResourcesFit'
  | 'VolumeRestrictions'
  | 'NodeVolumeLimits'
  | 'VolumeBinding'
  | 'VolumeZone'
  | 'PodTopologySpread'
  | 'InterPodAffinity'
  | 'Topology';

/** Why one node refuses one pod: the first filter that fails, in kube-scheduler's order. */
export interface Objection {
  readonly predicate: Predicate;
  readonly causes: readonly string[];
}

/** The nodes that one predicate refused. */
export interface Tally extends Objection {
  readonly nodes: number;
}

/** A state of a node that passes. */
export type NodeState =
  | 'cordoned'
  | 'not ready'
  | 'unreachable'
  | 'under pressure'
  | 'short of devices'
  | 'starting'
  | 'shut down'
  | 'being removed';

/** So many nodes that a gang could use are in this state. */
export interface Outage {
  readonly state: NodeState;
  readonly nodes: number;
  /** The first few, in order. */
  readonly names: readonly string[];
}

/** Where placing a gang got stuck: every node refused the next pod of this pod set. */
export interface Refusal {
  readonly podSet: string;
  /** How many of the pod set's `count` pods had found room by then. */
  readonly placed: number;
  readonly count: number;
  readonly nodes: number;
  readonly tallies: readonly Tally[];
  /** The search ran out of its budget, so a placement may exist. */
  readonly gaveUp: boolean;
  /** Set if the gang would not fit even if other pods left, until some of these nodes are back. */
  readonly outages?: readonly Outage[];
  /** Set if there is room, but not close enough together. `placed` is then the most that one domain could take. */
  readonly confinement?: {
    readonly level: string | undefined;
    readonly slices: readonly { readonly level: string; readonly size: number }[];
  };
}

export interface Fits {
  readonly kind: 'Fits';
  readonly placement: Placement;
}

/** The gang would fit if pods left, or if nodes came back from a state that passes. */
export interface NotNow {
  readonly kind: 'NotNow';
  readonly refusal: Refusal;
}

/** The gang would not fit today's nodes even with all of them in service, and only DaemonSet and static pods left. */
export interface Never {
  readonly kind: 'Never';
  readonly refusal: Refusal;
}

/** Nothing refutes the gang, but something that decides where it runs cannot be judged. */
export interface Unknown {
  readonly kind: 'Unknown';
  readonly reason: string;
  /** Where the gang would go by the filters that could be judged. */
  readonly placement?: Placement;
}

export type Verdict = Fits | NotNow | Never | Unknown;

/** By name, so that the order of a message does not change with its counts. */
export function byPredicate(a: Objection, b: Objection): number {
  return a.predicate < b.predicate ? -1 : 1;
}
