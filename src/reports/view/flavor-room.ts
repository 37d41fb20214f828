/** What `berth nodes` shows. `-o json` prints this, so fields may be added but never changed. */

import { splitFlavorResource } from '../../admission/quota/quota-tree.ts';
import type { State } from '../../admission/state/state.ts';
import type { PodSpec } from '../../api/core.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { formatAmount } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { SITE_FILTERS } from '../../fit/filters/predicates/index.ts';
import type { NodeInfo } from '../../fit/ledger/ledger.ts';
import type { Room } from '../../fit/ledger/room.ts';
import { futurePod } from '../../fit/model/future-pod.ts';
import { obstacleOn } from '../node-obstacles.ts';
import type { FlavorHeadroom, Headroom } from './headroom.ts';
import type { HoldView } from './holds.ts';

/** Kubernetes quantities, accelerators first. */
export type Size = readonly { readonly resource: string; readonly amount: string }[];

export interface FlavorRoom {
  readonly flavor: string;
  /** Over the usable nodes. */
  readonly resources: readonly {
    readonly resource: string;
    readonly free: string;
    readonly allocatable: string;
    readonly ratio: number;
  }[];
  /** All that the roomiest node has free, and how many such pods would fit at once. */
  readonly largestPod: { readonly size: Size; readonly node: string; readonly count: number } | undefined;
  /** The same, if every job left. */
  readonly largestEver: Size | undefined;
  readonly nodes: readonly NodeRoom[];
  /** Those that take in any of its nodes. Held room counts as free. */
  readonly holds: readonly HoldView[];
  /** Absent if there is no autoscaler. */
  readonly headroom: FlavorHeadroom | undefined;
}

export interface NodeRoom {
  readonly name: string;
  /** Why the flavor's pods cannot go there, as it follows the node's name in a sentence. */
  readonly obstacle: string | undefined;
  readonly free: Size;
  readonly allocatable: Size;
}

/** Room that is promised to an admitted job is not free. */
export function roomOf(
  state: State,
  flavor: ResourceFlavor,
  headroom: Headroom,
  holds: readonly HoldView[],
): FlavorRoom {
  const { ledger } = state.occupancy.engine;
  const members = ledger.nodes
    .filter(({ present, labels }) => present && matchesSelector({ matchLabels: flavor.spec?.nodeLabels }, labels))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const resources = resourcesOf(state, flavor, members);
  const spec = podOf(state, flavor, resources);
  const objections = new Map(members.map((node) => [node, SITE_FILTERS.find((filter) => !filter.passes(spec, node))]));
  const usable = members.filter((node) => !objections.get(node));
  const freeIn = (room: Room, { index }: NodeInfo, resource: string): number =>
    Math.max(0, room.column(resource)?.[index] ?? 0);
  const sizeOf = (amount: (resource: string) => number): Size =>
    resources.map((resource) => ({ resource, amount: formatAmount(resource, amount(resource)) }));
  const roomiest = (room: Room): NodeInfo | undefined =>
    usable
      .filter((node) => freeIn(room, node, 'pods') > 0 && isOpen((resource) => freeIn(room, node, resource), resources))
      .sort((a, b) => resources.reduce((order, it) => order || freeIn(room, b, it) - freeIn(room, a, it), 0))[0];
  const [best, largest] = [roomiest(ledger.room), roomiest(ledger.floor)];
  const isAsRoomy = (node: NodeInfo): boolean =>
    freeIn(ledger.room, node, 'pods') > 0 &&
    resources.every((it) => freeIn(ledger.room, node, it) >= freeIn(ledger.room, best as NodeInfo, it));
  const names = new Set(members.map(({ name }) => name));
  const shape = { namespace: '', labels: {}, spec, requests: new Map() };
  return {
    flavor: flavor.metadata.name,
    resources: resources.map((resource) => {
      const free = usable.reduce((sum, node) => sum + freeIn(ledger.room, node, resource), 0);
      const all = usable.reduce((sum, node) => sum + (node.allocatable.get(resource) ?? 0), 0);
      const amounts = { free: formatAmount(resource, free), allocatable: formatAmount(resource, all) };
      return { resource, ...amounts, ratio: all > 0 ? 1 - free / all : 0 };
    }),
    largestPod: best && {
      size: sizeOf((resource) => freeIn(ledger.room, best, resource)),
      node: best.name,
      count: usable.filter(isAsRoomy).length,
    },
    largestEver: largest && sizeOf((resource) => freeIn(ledger.floor, largest, resource)),
    nodes: members.map((node) => {
      const predicate = objections.get(node)?.predicate;
      return {
        name: node.name,
        obstacle: predicate && obstacleOn({ node, shape }, { predicate, causes: [] }).text,
        free: sizeOf((resource) => freeIn(ledger.room, node, resource)),
        allocatable: sizeOf((resource) => node.allocatable.get(resource) ?? 0),
      };
    }),
    holds: holds.filter(({ nodes }) => nodes.some((name) => names.has(name))),
    headroom: headroom.of(flavor),
  };
}

/** No real pod runs on a node whose CPU or memory is all taken, whatever accelerators it has left. */
function isOpen(free: (resource: string) => number, resources: readonly string[]): boolean {
  return resources.every((resource) => free(resource) > 0 || (resource !== 'cpu' && resource !== 'memory'));
}

/** CPU, memory and what else queues give quota for in the flavor, or failing that, whatever accelerators it has. */
function resourcesOf({ queues }: State, { metadata }: ResourceFlavor, nodes: readonly NodeInfo[]): string[] {
  const offered = new Set(
    nodes.flatMap(({ allocatable }) => [...allocatable].flatMap(([name, amount]) => (amount > 0 ? name : []))),
  );
  const covered = [...queues.byName.values()]
    .flatMap(({ quotaNode: node }) => [...node.cells.keys()].map(splitFlavorResource))
    .flatMap(([flavor, resource]) => (flavor === metadata.name && resource !== 'pods' ? resource : []));
  const others = covered.length > 0 ? covered : [...offered].filter(isExtendedResource);
  const all = new Set([...others.filter(isExtendedResource).sort(), 'cpu', 'memory', ...others]);
  return [...all].filter((resource) => offered.has(resource));
}

/** A pod that tolerates what the flavor adds or asks for, and no more. */
function podOf({ policy }: State, { spec = {} }: ResourceFlavor, resources: readonly string[]): PodSpec {
  const tolerations = [
    ...(spec.tolerations ?? []),
    ...(spec.nodeTaints ?? []).map(({ key, value, effect }) => ({ key, value, effect })),
  ];
  const containers = [
    { name: '', resources: { requests: Object.fromEntries(resources.map((resource) => [resource, 1])) } },
  ];
  return futurePod({ containers, tolerations }, { toleratesExtendedResources: policy.assumesExtendedTolerations });
}
