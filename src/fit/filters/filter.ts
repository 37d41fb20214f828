import type { PodSpec } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import type { Domains } from '../ledger/domains.ts';
import type { Ledger, NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { Room } from '../ledger/room.ts';
import type { Storage } from '../ledger/storage.ts';
import type { PodShape } from '../model/shape.ts';
import type { Predicate } from '../model/verdict.ts';
import type { Sites } from './sites.ts';

/** The cluster as one question sees it: as it is, or emptied of all but permanent occupants. */
export interface View {
  readonly ledger: Ledger;
  readonly sites: Sites;
  readonly domains: Domains;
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

/** A filter that also reads what is on the nodes, prepared for one pod shape. */
export interface NodeFilter {
  readonly predicate: Predicate;
  /** The causes for which the node refuses the pod, or undefined if it passes. */
  test(node: NodeInfo): readonly string[] | undefined;
  /** So many pods of the gang have been put on the node, or taken off again. The ledger already shows it. */
  track?(shape: PodShape, node: NodeInfo, change: number): void;
  /**
   * Whether the order matters in which this pod and one of that shape are placed. Where it does not, placing such a
   * pod can never make a refused node acceptable.
   */
  dependsOn?(shape: PodShape): boolean;
  /**
   * An upper bound on how many of the pod set's `count` pods could be placed, given an upper bound for each node. It
   * may lower or delete entries that no complete placement could use.
   */
  limit?(capacity: Map<NodeInfo, number>, count: number): number;
}

/** Prepares a filter for a pod of a gang, or returns undefined if it has nothing to check. */
export type FilterFactory = (shape: PodShape, view: View, gang: readonly PodShape[]) => NodeFilter | undefined;
