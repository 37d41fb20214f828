import { sameJson } from '../../../api/json.ts';
import type { Amounts } from '../../../api/quantity.ts';
import type { Changes } from '../../../fit/engine/changes.ts';
import { isPassing } from '../../../fit/engine/outages.ts';
import type { Ledger, NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import type { PodShape } from '../../../fit/model/shape.ts';

/** Beyond this many different pods, it is cheaper to take it that any pod may have come or left. */
const MAX_SHAPES = 256;

/** A node that may take a pod that it did not take before. */
export interface Opening {
  readonly node: NodeInfo;
  /** If only resources were given back: it had at least this much free before. */
  readonly before: Amounts | undefined;
}

export interface NodeChange {
  /** The node before and after, each as it would be in service. */
  readonly versions: readonly NodeInfo[];
  /** False if it only went out of service or came back, which never changes what the nodes could hold. */
  readonly isLasting: boolean;
}

/** Changes to the nodes, reduced to what can matter to a refused gang. */
export class NodeEvents {
  readonly openings = new Map<string, Opening>();
  readonly nodes = new Map<string, NodeChange>();
  /** The pods that now count in some topology domain, and those that no longer do. */
  readonly came = new Set<PodShape>();
  readonly left = new Set<PodShape>();
  /** The nodes that each of the latter left. Undefined stands for any. */
  readonly vacated = new Map<PodShape, Set<NodeInfo | undefined>>();
  /** The two sets are incomplete. */
  isAnyPod = false;
  storage = false;
  namespaces = false;

  /** Call as soon as the changes are taken. `reserved` are the nodes on which pending reservations have room. */
  add(changes: Changes, ledger: Ledger, reserved: ReadonlySet<string>): void {
    this.isAnyPod ||= changes.isPartial;
    this.storage ||= changes.storage;
    this.namespaces ||= changes.namespaces;
    for (const { shape } of changes.came) this.#note(this.came, shape);
    for (const { shape, node } of changes.left)
      this.#noteLeft(shape, changes.reopenedNodes.has(node) ? undefined : ledger.node(node));
    for (const [name, gain] of gainsOf(changes)) {
      const node = ledger.node(name);
      if (!node) continue;
      const isKnown = gain && !this.openings.has(name) && !reserved.has(name);
      this.openings.set(name, { node, before: isKnown ? roomBefore(ledger, node, gain) : undefined });
    }
    for (const [name, before] of changes.nodes) this.#nodeChanged(name, before, ledger.node(name));
    for (const name of changes.floors) {
      const node = ledger.node(name);
      if (node) this.#record(name, [node], true);
    }
  }

  #nodeChanged(name: string, before: NodeInfo | undefined, after: NodeInfo | undefined): void {
    if (after) this.openings.set(name, { node: after, before: undefined });
    const versions = [before, after].filter((node) => node !== undefined);
    this.#record(name, versions, !before || !after || !sameJson(lastingPartOf(before), lastingPartOf(after)));
    if (this.isAnyPod || sameJson(before?.labels, after?.labels)) return;
    // Its pods are now in other topology domains, or in none.
    for (const { shape } of (after ?? before)?.occupants ?? []) {
      this.#note(this.came, shape);
      this.#noteLeft(shape, undefined);
    }
  }

  #record(name: string, nodes: readonly NodeInfo[], isLasting: boolean): void {
    const earlier = this.nodes.get(name);
    this.nodes.set(name, {
      versions: [...(earlier?.versions ?? []), ...nodes.map(inService)],
      isLasting: isLasting || earlier?.isLasting === true,
    });
  }

  #noteLeft(shape: PodShape, node: NodeInfo | undefined): void {
    this.#note(this.left, shape);
    if (this.left.has(shape))
      this.vacated.set(shape, (this.vacated.get(shape) ?? new Set<NodeInfo | undefined>()).add(node));
  }

  #note(shapes: Set<PodShape>, shape: PodShape): void {
    if (shapes.size < MAX_SHAPES) shapes.add(shape);
    else this.isAnyPod ||= !shapes.has(shape);
  }
}

/** By node, the resources that were given back, or undefined where there may be more to it than resources. */
function gainsOf({ came, left, freed, reopenedNodes, isPartial }: Changes): Map<string, Amounts | undefined> {
  const gains = new Map<string, Amounts | undefined>();
  for (const name of isPartial ? freed : reopenedNodes) gains.set(name, undefined);
  if (isPartial || left.length === 0) return gains;
  // A pod that fills its own Workload's slot frees nothing.
  const holderOf = ({ node, workload, terminating }: Occupant): string =>
    workload === undefined || terminating ? node : `${node} ${workload}`;
  const net = new Map<string, { node: string; amounts: Amounts }>();
  for (const occupant of left) {
    if (takesMoreThanResources(occupant.shape)) gains.set(occupant.node, undefined);
    const entry = net.get(holderOf(occupant)) ?? { node: occupant.node, amounts: new Map() };
    net.set(holderOf(occupant), entry);
    addRequests(entry.amounts, occupant, 1);
  }
  for (const occupant of came) {
    const entry = holderOf(occupant) === occupant.node ? undefined : net.get(holderOf(occupant));
    if (entry) addRequests(entry.amounts, occupant, -1);
  }
  for (const { node, amounts } of net.values()) {
    for (const [resource, amount] of amounts) {
      if (amount > 0 && !gains.has(node)) gains.set(node, new Map());
      const gain = amount > 0 ? gains.get(node) : undefined;
      gain?.set(resource, (gain.get(resource) ?? 0) + amount);
    }
  }
  return gains;
}

export function addRequests(total: Amounts, { shape, pods = 1 }: Occupant, sign: 1 | -1): void {
  for (const [resource, amount] of shape.requests)
    total.set(resource, (total.get(resource) ?? 0) + sign * pods * amount);
}

/** What the node has free, by resource. */
export function roomOn({ room }: Ledger, { allocatable, index }: NodeInfo): Amounts {
  return new Map(allocatable.keys().map((resource) => [resource, room.column(resource)?.[index] ?? 0]));
}

function roomBefore(ledger: Ledger, node: NodeInfo, gain: Amounts): Amounts {
  const room = roomOn(ledger, node);
  for (const [resource, amount] of gain) room.set(resource, (room.get(resource) ?? 0) - amount);
  return room;
}

function takesMoreThanResources({ spec }: PodShape): boolean {
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  return Boolean(spec.volumes?.length) || containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort));
}

function inService(node: NodeInfo): NodeInfo {
  return { ...node, unschedulable: false, taints: node.taints.filter((taint) => !isPassing(taint)) };
}

function lastingPartOf(node: NodeInfo): object {
  const { labels, taints, allocatable, capacity } = inService(node);
  return { labels, taints, allocatable: [...allocatable], capacity: [...capacity] };
}
