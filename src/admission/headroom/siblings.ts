/** What a new node will be like, going by the nodes that exist. */
import type { Node, Taint } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import { untolerated } from '../../api/taints.ts';
import { HOSTNAME } from '../../api/topology.ts';
import { isPassing } from '../../fit/engine/outages.ts';
import { nodeAffinity } from '../../fit/filters/predicates/node-affinity.ts';
import type { Ledger, NodeInfo } from '../../fit/ledger/ledger.ts';
import type { PodShape } from '../../fit/model/shape.ts';
import { NODES, timesIn } from './source.ts';

/** Alike nodes, as one of them would be when it is new. */
export interface Sibling {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  /** What is allocatable, less what DaemonSets take. */
  readonly room: Amounts;
  /** What it counts for against limits. */
  readonly capacity: Amounts;
}

/** A node, both as the API server and as the ledger have it. */
export interface Member {
  readonly node: Node;
  readonly info: NodeInfo;
}

const kinds = new WeakMap<Node, string>();
const fingerprints = new WeakMap<readonly Sibling[], string>();

/** One for each kind of node. A node that is out of service may lack its devices, so it counts only if all are. */
export function siblingsOf(members: readonly Member[], { floor }: Ledger): Sibling[] {
  const inService = members.filter(isInService);
  const byKind = Map.groupBy(inService.length > 0 ? inService : members, kindOf);
  return [...byKind.keys()].sort().map((kind) => {
    const alike = byKind.get(kind) as [Member, ...Member[]];
    const { labels, taints, allocatable, capacity } = alike[0].info;
    const room: Amounts = new Map();
    // DaemonSets take a while to reach a new node, so the fullest of the siblings tells.
    for (const resource of allocatable.keys()) {
      const free = floor.column(resource);
      room.set(
        resource,
        alike.reduce((least, { info }) => Math.min(least, free?.[info.index] ?? 0), Infinity),
      );
    }
    return sibling(labels, room, capacityOf({ allocatable, capacity }), taints);
  });
}

export function sibling(labels: Labels, room: Amounts, capacity: Amounts, taints: readonly Taint[] = []): Sibling {
  return { labels: sharedLabels(labels), taints: taints.filter(isLasting), room, capacity };
}

export function capacityOf({ allocatable, capacity }: Pick<NodeInfo, 'allocatable' | 'capacity'>): Amounts {
  return new Map([...allocatable, ...capacity, [NODES, 1]]);
}

/** Whether such a node, when it is new, could run the pod. */
export function holds({ labels, taints, room }: Sibling, { spec, requests }: PodShape): boolean {
  return (
    timesIn(room, requests, 0) >= 1 &&
    !spec.nodeName &&
    nodeAffinity.passes(spec, { name: '', labels } as NodeInfo) &&
    !untolerated(taints, spec.tolerations)
  );
}

export function isInService({ info }: Member): boolean {
  return info.isReady && !info.unschedulable && !info.taints.some(isPassing);
}

/** A node is Ready some time before it shows its devices: for minutes, if it has to install their drivers. */
export function lacksDevices({ info }: Member, expected: Amounts): boolean {
  return expected
    .entries()
    .some(([name, amount]) => amount > 0 && isExtendedResource(name) && !info.allocatable.get(name));
}

/** Whether an autoscaler is taking it away, and no longer counts it. */
export function isLeaving({ node, info }: Member): boolean {
  const isMarked = info.taints.some(({ key }) => /^(ToBeDeletedByClusterAutoscaler|karpenter\.sh\/disrupt)/.test(key));
  return isMarked || node.metadata.deletionTimestamp !== undefined;
}

export function createdAt({ node }: Pick<Member, 'node'>): number {
  return Date.parse(node.metadata.creationTimestamp ?? '') || 0;
}

export function fingerprintOf(siblings: readonly Sibling[]): string {
  const known = fingerprints.get(siblings);
  const fingerprint = known ?? JSON.stringify(siblings.map(({ labels, taints, room }) => [labels, taints, [...room]]));
  fingerprints.set(siblings, fingerprint);
  return fingerprint;
}

function kindOf({ node, info }: Member): string {
  const kind =
    kinds.get(node) ??
    JSON.stringify([sharedLabels(info.labels), info.taints.filter(isLasting), [...info.allocatable]]);
  kinds.set(node, kind);
  return kind;
}

function sharedLabels(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => key !== HOSTNAME));
}

function isLasting(taint: Taint): boolean {
  return taint.effect !== 'PreferNoSchedule' && !isPassing(taint);
}
