/** Cluster Autoscaler's node groups as sources of nodes. */
import type { GroupsReport, NodeGroupStatus } from '../../api/autoscaler-status.ts';
import { NODE_GROUPS } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import { GroupFlavors } from './group-flavors.ts';
import type { Membership } from './group-members.ts';
import { type GroupName, isAutoProvisioned, readGroupName } from './group-names.ts';
import {
  createdAt,
  fingerprintOf,
  holds,
  isInService,
  isLeaving,
  lacksDevices,
  type Member,
  type Sibling,
  siblingsOf,
} from './siblings.ts';
import {
  type Demand,
  LONG_SHOT_AFTER_MS,
  NODES,
  type NodeSource,
  type Offer,
  type Outlook,
  timesIn,
  type Unsuited,
} from './source.ts';

/** Cluster Autoscaler adds no node for a pod of a lower priority than this, unless it is told otherwise. */
const PRIORITY_CUTOFF = -10;
const ZONE_LABELS = ['topology.kubernetes.io/zone', 'failure-domain.beta.kubernetes.io/zone', 'topology.gke.io/zone'];

const UNSUITED: Unsuited = { kind: 'unsuited' };
const EXPENDABLE: Unsuited = {
  kind: 'unsuited',
  why: `Cluster Autoscaler adds no nodes for pods of a priority below ${PRIORITY_CUTOFF}`,
};

/**
 * Where a group's siblings come from: its own nodes; the nodes whose group cannot be told, as it has some of those;
 * or the nodes that it had, or that its pool has in other zones.
 */
export type SiblingBasis = 'members' | 'untied' | 'likely' | 'none';

interface Cluster {
  readonly report: GroupsReport;
  readonly reportedAt: number;
  readonly membership: Membership;
  readonly flavors: readonly ResourceFlavor[];
  readonly ledger: Ledger;
  /** By title, the siblings of sources that have had nodes. */
  readonly remembered: ReadonlyMap<string, readonly Sibling[]>;
}

export function nodeGroupsOf(cluster: Cluster): NodeSource[] {
  const { report, reportedAt, membership, ledger, remembered } = cluster;
  const { byGroup, others } = membership;
  const untied = siblingsOf(others, ledger);
  const nodes = byGroup.values().reduce((sum, { length }) => sum + length, others.length);
  const unreported = Math.min(others.filter((node) => createdAt(node) > reportedAt).length, nodes - report.registered);
  const read = report.groups.map((status) => {
    const members = byGroup.get(status.name) ?? [];
    // Until the autoscaler calls a node ready, its devices may be missing.
    const own = status.ready > 0 ? siblingsOf(members, ledger) : [];
    return { status, name: readGroupName(status.name), members, own };
  });
  const existing = [...untied, ...read.flatMap(({ own }) => own)];
  const groups: NodeGroup[] = [];
  for (const { status, name, members, own } of read) {
    const relatives = name.zone ? read.filter((other) => other.name.pool === name.pool) : [];
    const elsewhere = relatives.flatMap(({ own }) => own.map((each) => inZone(each, name.zone as string)));
    const likely = elsewhere.length > 0 ? elsewhere : (remembered.get(titleOf(name)) ?? []);
    const choices = { members: own, untied: status.ready > 0 ? untied : [], likely };
    const basis = (['members', 'untied', 'likely'] as const).find((each) => choices[each].length > 0);
    const arrived = members.length > 0 ? members : undefined;
    const facts = { status, name, arrived, unreported, existing, all: groups };
    // The first nodes are in use before the status has them. They size the pods that they hold, and rule out no others.
    const siblings = basis ? choices[basis] : siblingsOf(members.filter(isInService), ledger);
    groups.push(new NodeGroup(cluster, { ...facts, basis: basis ?? 'none', siblings }));
  }
  const unlisted = read.some(({ name }) => isAutoProvisioned(name)) ? [unknownGroups('GKE may create node pools')] : [];
  return [...groups, ...unlisted];
}

/** Stands for groups of which nothing is known, so that anything may come. */
export function unknownGroups(standing: string): NodeSource {
  const offer: Offer = { kind: 'offer', sizes: [], isLikely: true, tryAfterMs: 0, ever: new Map() };
  return {
    autoscaler: 'cluster-autoscaler',
    name: '',
    title: 'Cluster Autoscaler',
    spare: new Map(),
    coming: new Map(),
    standing,
    halt: undefined,
    siblings: [],
    fingerprint: standing,
    offerTo: ({ shape }) => ((shape.spec.priority ?? 0) < PRIORITY_CUTOFF ? EXPENDABLE : offer),

    outlook: () => ({ arriving: 0 }),
  };
}

interface GroupFacts {
  readonly status: NodeGroupStatus;
  readonly name: GroupName;
  /** Its nodes, if any can be told. */
  readonly arrived: readonly Member[] | undefined;
  /** How many nodes of unknown groups have come since the status was written. */
  readonly unreported: number;
  readonly basis: SiblingBasis;
  readonly siblings: readonly Sibling[];
  /** Every kind of node in the cluster, and every group. */
  readonly existing: readonly Sibling[];
  readonly all: readonly NodeGroup[];
}

export class NodeGroup implements NodeSource {
  readonly autoscaler = 'cluster-autoscaler';
  readonly name: string;
  readonly title: string;
  readonly spare: Amounts;
  readonly coming: Amounts;
  readonly standing: string;
  readonly halt: NodeSource['halt'];
  readonly siblings: readonly Sibling[];
  readonly basis: SiblingBasis;
  readonly fingerprint: string;
  readonly ties: GroupFlavors;
  readonly #facts: GroupFacts;
  /** The nodes that the status has on their way. Some may have arrived since it was written. */
  readonly #awaited: number;
  /** The nodes that it has, apart from those that are being removed. */
  readonly #present: number;

  constructor({ report, flavors }: Cluster, facts: GroupFacts) {
    const { status, name, arrived, unreported, siblings, basis } = facts;
    const { maxSize, ready, unready, notStarted, beingDeleted, longUnregistered } = status;
    const staying = arrived?.filter((member) => !isLeaving(member));
    // Nodes can arrive before the status shows that they were asked for.
    const target = Math.max(status.target, staying?.length ?? (unreported > 0 ? status.registered + unreported : 0));
    this.#facts = facts;
    this.name = name.short;
    this.title = titleOf(name);
    this.halt = haltOf(status, report);
    this.#awaited = this.halt ? notStarted : Math.max(0, target - ready - unready - beingDeleted - longUnregistered);
    this.#present = Math.min(staying?.length ?? Infinity, target - this.#awaited);
    const hasStarted = (member: Member): boolean =>
      isInService(member) && !siblings.some(({ capacity }) => lacksDevices(member, capacity));
    const inService = staying?.filter(hasStarted).length ?? ready + Math.max(0, unreported);
    this.spare = new Map([[NODES, Math.max(0, maxSize - target)]]);
    this.coming = new Map([[NODES, Math.max(0, Math.min(this.#awaited, target - inService))]]);
    this.standing =
      target < maxSize
        ? `it has or awaits ${target} of at most ${nodes(maxSize)}`
        : `it is at its maximum of ${nodes(maxSize)}`;
    this.siblings = siblings;
    this.basis = basis;
    this.ties = new GroupFlavors(status.name, name, flavors);
    const figures = [maxSize, target, this.#awaited, this.#present, this.coming.get(NODES)];
    const bearing = basis === 'none' ? [...facts.existing, ...siblings] : siblings;
    this.fingerprint = JSON.stringify([this.title, figures, this.halt, basis]) + fingerprintOf(bearing);
  }

  offerTo({ shape, flavors }: Omit<Demand, 'count'>): Offer | Unsuited {
    const { status, existing, all } = this.#facts;
    const { nodeSelector, nodeName, priority = 0 } = shape.spec;
    const tie = this.ties.tieTo(flavors, nodeSelector);
    const sizes = this.siblings.filter((each) => holds(each, shape));
    const isKnown = this.basis === 'members' || this.basis === 'untied';
    if (tie === 'ruledOut' || nodeName || (isKnown && sizes.length === 0)) return UNSUITED;
    if (priority < PRIORITY_CUTOFF) return EXPENDABLE;
    const offer = {
      kind: 'offer',
      sizes,
      ever: new Map([[NODES, Math.max(0, status.maxSize - this.#present)]]),
    } as const;
    if (sizes.length > 0) return { ...offer, isLikely: true, tryAfterMs: Infinity };
    const hasNamesake = (): boolean => all.some(({ ties }) => ties.tieTo(flavors, nodeSelector) === 'named');
    if (tie === 'namedElsewhere' && hasNamesake()) return UNSUITED;
    // A flavor that has nodes or groups of its own for the pod is unlikely to have this group as well.
    const hasOthers = (): boolean =>
      flavors.some(({ spec }) => Object.keys(spec?.nodeLabels ?? {}).length > 0) &&
      (existing.some((each) => holds(each, shape)) ||
        all.some(({ basis, ties }) => basis === 'none' && ties.tieTo(flavors, nodeSelector) === 'named'));
    const isLikely =
      tie === 'listed' || (this.basis === 'none' && (tie === 'named' || (tie === 'unknown' && !hasOthers())));
    return isLikely
      ? { ...offer, isLikely, tryAfterMs: 0, doubt: 'the size of its nodes is not known until one has come' }
      : {
          ...offer,
          isLikely,
          tryAfterMs: LONG_SHOT_AFTER_MS,
          doubt: `it has no nodes, and nothing ties it to the flavor, as ${NODE_GROUPS} could, so it is only tried after a while`,
        };
  }

  outlook({ shape }: Demand, { sizes }: Offer): Outlook {
    const each = sizes.length > 0 ? Math.max(...sizes.map(({ room }) => timesIn(room, shape.requests, 0))) : Infinity;
    return { arriving: this.#awaited > 0 ? this.#awaited * each : 0 };
  }
}

function haltOf(status: NodeGroupStatus, cluster: GroupsReport): NodeSource['halt'] {
  const { backoff, isHealthy, longUnregistered, ready } = status;
  if (!cluster.isHealthy)
    return { why: 'too many nodes of the cluster are unready, so nothing is scaled', isStockOut: false };
  if (backoff !== undefined)
    return { why: `it is in back-off after a failed scale-up${backoff && ` (${backoff})`}`, isStockOut: true };
  if (!isHealthy) return { why: 'it is unhealthy', isStockOut: false };
  return longUnregistered > 0 && ready === 0 ? { why: 'its nodes do not register', isStockOut: true } : undefined;
}

function inZone(sibling: Sibling, zone: string): Sibling {
  const moved = ZONE_LABELS.filter((key) => key in sibling.labels).map((key) => [key, zone]);
  return { ...sibling, labels: { ...sibling.labels, ...Object.fromEntries(moved) } };
}

function titleOf({ short, zone }: GroupName): string {
  return `node group ${short}${zone ? ` in ${zone}` : ''}`;
}

function nodes(count: number): string {
  return count === 1 ? '1 node' : `${count} nodes`;
}
