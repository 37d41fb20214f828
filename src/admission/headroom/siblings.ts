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
import { hashOf } from '../../fit/placement/question.ts';
import { NODES, timesIn } from './source.ts';

/** Alike nodes, as one of them would be when it is new. */
export interface Sibling {
  /** Equal for siblings that are. */
  readonly id: number;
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

/** Nodes of one size may differ in any label, even each from all others. So many values of each label are kept. */
const MAX_VALUES = { members: 4, untied: 16 };
/** Cluster Autoscaler takes these off the node that it makes its template from. */
const PASSING_TAINTS = ['cloud.google.com/impending-node-termination', 'NodeWithImpairedVolumes'];

const digests = new WeakMap<Node, { readonly size: number; readonly labels: number }>();

/** One for each kind of node. A node that is out of service may lack its devices, so it counts only if all are. */
export function siblingsOf(
  members: readonly Member[],
  { floor }: Ledger,
  of: keyof typeof MAX_VALUES = 'members',
): Sibling[] {
  const inService = members.filter(isInService);
  const bySize = Map.groupBy(inService.length > 0 ? inService : members, (member) => digestsOf(member).size);
  const siblings = bySize.values().flatMap((alike) => {
    const byLabels = Map.groupBy(alike, (member) => digestsOf(member).labels);
    const isTelling = tellsMore(MAX_VALUES[of]);
    const kinds = [...byLabels].sort(([a], [b]) => a - b).map(([, same]) => same as [Member, ...Member[]]);
    return (kinds.length > 1 ? kinds.filter(([{ info }]) => isTelling(info.labels)) : kinds).map((same) => {
      const [first] = same;
      const { labels, taints, allocatable, capacity } = first.info;
      const room: Amounts = new Map();
      // DaemonSets take a while to reach a new node, so the fullest of the siblings tells. Its broken devices do not.
      for (const [resource, amount] of allocatable) {
        const free = floor.column(resource);
        const broken = isExtendedResource(resource) ? Math.max(0, (capacity.get(resource) ?? 0) - amount) : 0;
        room.set(
          resource,
          broken + same.reduce((least, { info }) => Math.min(least, free?.[info.index] ?? 0), Infinity),
        );
      }
      const { size, labels: kind } = digestsOf(first);
      const id = hashOf([...room.values()].join(), size ^ kind);
      return {
        id,
        labels: sharedLabels(labels),
        taints: taints.filter(isLasting),
        room,
        capacity: capacityOf(first.info),
      };
    });
  });
  return [...siblings].sort((a, b) => a.id - b.id);
}

export function sibling(labels: Labels, room: Amounts, capacity: Amounts, taints: readonly Taint[] = []): Sibling {
  const shared = sharedLabels(labels);
  return { id: hashOf(JSON.stringify([shared, taints, [...room]]), 0), labels: shared, taints, room, capacity };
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

/** The pod without the requests for devices of which such a node shows none. */
export function withoutMissingDevices(shape: PodShape, { room }: Sibling): PodShape {
  const requests = new Map(shape.requests.entries().filter(([name]) => !isExtendedResource(name) || room.get(name)));
  return { ...shape, requests };
}

export function fingerprintOf(siblings: readonly Sibling[]): number {
  return hashOf(siblings.map(({ id }) => id).join(), 0);
}

function digestsOf({ node, info }: Member): { size: number; labels: number } {
  const known = digests.get(node) ?? {
    size: hashOf(JSON.stringify([info.taints.filter(isLasting), [...info.allocatable]]), 0),
    labels: hashOf(JSON.stringify(sharedLabels(info.labels)), 0),
  };
  digests.set(node, known);
  return known;
}

/** Tests whether labels have a value that none before them had, counting no more than so many values of each key. */
function tellsMore(most: number): (labels: Labels) => boolean {
  const seen = new Map<string, Set<string | undefined>>();
  return (labels) => {
    let isNew = false;
    for (const key in labels) {
      const values = seen.get(key) ?? new Set();
      if (key === HOSTNAME || values.size >= most || values.has(labels[key])) continue;
      seen.set(key, values.add(labels[key]));
      isNew = true;
    }
    return isNew;
  };
}

function sharedLabels(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => key !== HOSTNAME));
}

function isLasting(taint: Taint): boolean {
  return taint.effect !== 'PreferNoSchedule' && !isPassing(taint) && !PASSING_TAINTS.includes(taint.key);
}
