import type { PodSpec } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import type { Domains } from '../ledger/domains.ts';
import type { Ledger, NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { Room } from '../ledger/room.ts';
import type { Storage } from '../ledger/storage.ts';
import type { PodShape } from '../model/shape.ts';
import type { Task } from '../model/task.ts';
import type { Predicate } from '../model/verdict.ts';
import type { Sites } from './sites.ts';
import type { TopologyKeys } from './topology-keys.ts';

/** The cluster as one question sees it: as it is, or emptied of all but permanent occupants. */
export interface View {
  readonly ledger: Ledger;
  readonly sites: Sites;
  readonly domains: Domains;
  readonly topologyKeys: TopologyKeys;
  readonly room: Room;
  readonly storage: Storage;
  readonly namespaces: ReadonlyMap<string, { metadata: { labels?: Labels } }>;
  readonly emptied: boolean;
  /** The question is whether a slot still stands, so its pod may be bound before those of other slots. */
  readonly rechecks?: boolean;
}

export function isSeen(view: View, occupant: Occupant): boolean {
  return !view.emptied || occupant.permanent === true;
}

/** A filter that reads only the pod and the node, so that its answer can be cached until the node changes. */
export interface SiteFilter {
  readonly predicate: Predicate;
  passes(spec: PodSpec, node: NodeInfo): boolean;
}

/** Is told that so many pods have been put on a node, or taken off it again. */
export type Tracker = (node: NodeInfo, change: number) => void;

/** A division of the nodes into domains that have to be filled evenly. */
export interface Balance {
  readonly domains: number;
  domainOf(index: number): number;
  /** Whether the domain must wait for others to catch up. */
  isAhead(domain: number): boolean;
}

/** A filter that also reads what is on the nodes, for one pod shape. */
export interface NodeFilter {
  readonly predicate: Predicate;
  /** Counts the pods across the cluster that it has to know of. It must have ended before any other call. */
  prepare?(): Task<void>;
  /**
   * All that its answers depend on, besides the gang and the nodes that the gang uses. Undefined if that includes other
   * pods, as it does by default.
   */
  premise?(): string | undefined;
  /** The causes for which the node refuses the pod, or undefined if it passes. A costly test counts its work. */
  test(node: NodeInfo): readonly string[] | undefined;
  /** Of a node that passes, how many such pods it is sure to pass one after another. By default there is no end. */
  inARow?(node: NodeInfo): number;
  /** How to tell it of pods of this shape that are not in the ledger. Undefined if they do not concern it. */
  tracker?(shape: PodShape): Tracker | undefined;
  /**
   * Whether the order matters in which this pod and one of that shape are placed. Where it does not, placing such a
   * pod can never make a refused node acceptable.
   */
  dependsOn?(shape: PodShape): boolean;
  /**
   * An upper bound on how many of `count` pods could be placed, given an upper bound for each node. It may lower or
   * delete entries that no complete placement could use. `isAll` says that the gang has no other pods of the shape.
   */
  limit?(capacity: Map<NodeInfo, number>, count: number, isAll: boolean): number;
  /** The domains that hold the pods back soonest, if they spread themselves. */
  balance?(): Balance | undefined;
}

/** Makes a filter for a pod of a gang, or returns undefined if it has nothing to check. Long work waits for `prepare`. */
export type FilterFactory = (shape: PodShape, view: View, gang: readonly PodShape[]) => NodeFilter | undefined;
