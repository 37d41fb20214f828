/** Cluster Autoscaler's node groups as sources of nodes. */
import type { GroupsReport, NodeGroupStatus } from '../../api/autoscaler-status.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import { matchesSelector } from '../../api/selectors.ts';
import { nodeGroupsListedBy } from '../../api/validation/resource-flavor.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import { GroupFlavors } from './group-flavors.ts';
import type { Membership } from './group-members.ts';
import { GKE_LABEL, type GroupName, isAutoProvisioned, readGroupName } from './group-names.ts';
import { GroupOffers, type OfferingGroup, refusalOfExpendable, type SiblingBasis, UNSUITED } from './group-offers.ts';
import {
  createdAt,
  fingerprintOf,
  isInService,
  isLeaving,
  lacksDevices,
  type Member,
  type Sibling,
  sibling,
  siblingsOf,
} from './siblings.ts';
import { type Demand, NODES, type NodeSource, type Offer, type Outlook, timesIn, type Unsuited } from './source.ts';

/** Cluster Autoscaler gives a node this long to start. It may call one ready before its devices show. */
const STARTUP_MS = 15 * 60_000;
const ZONE_LABELS = ['topology.kubernetes.io/zone', 'failure-domain.beta.kubernetes.io/zone', 'topology.gke.io/zone'];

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
  const untied = siblingsOf(others, ledger, 'untied');
  const nodes = byGroup.values().reduce((sum, { length }) => sum + length, others.length);
  const unreported = Math.min(others.filter((node) => createdAt(node) > reportedAt).length, nodes - report.registered);
  const read = report.groups.map((status) => {
    const members = byGroup.get(status.name) ?? [];
    // Until the autoscaler calls a node ready, its devices may be missing.
    const own = status.ready > 0 ? siblingsOf(members, ledger) : [];
    return { status, name: readGroupName(status.name), members, own };
  });
  const existing = [...untied, ...read.flatMap(({ own }) => own)];
  const [offers, existingPrint] = [new GroupOffers(existing), fingerprintOf(existing)];
  const groups: NodeGroup[] = [];
  for (const { status, name, members, own } of read) {
    const relatives = name.zone ? read.filter((other) => other.name.pool === name.pool) : [];
    const elsewhere = relatives.flatMap(({ own }) => own.map((each) => inZone(each, name.zone as string)));
    const likely = elsewhere.length > 0 ? elsewhere : (remembered.get(titleOf(name)) ?? []);
    const choices = { members: own, untied: status.ready > 0 ? untied : [], likely };
    const basis = (['members', 'untied', 'likely'] as const).find((each) => choices[each].length > 0);
    const arrived = members.length > 0 ? members : undefined;
    const facts = { status, name, arrived, unreported, offers, existingPrint };
    // The first nodes are in use before the status has them. They size the pods that they hold, and rule out no others.
    const siblings = basis ? choices[basis] : siblingsOf(members.filter(isInService), ledger);
    groups.push(new NodeGroup(cluster, { ...facts, basis: basis ?? 'none', siblings }));
  }
  offers.groups.push(...groups);
  if (!read.some(({ name }) => name.provider === 'GKE')) return groups;
  const isProvisioning = read.some(({ name }) => isAutoProvisioned(name));
  return [
    ...groups,
    unknownGroups('GKE may create node pools', (demand) => mayGetNewPool(demand, isProvisioning, groups, existing)),
  ];
}

/** Nothing shows that auto-provisioning is on while it has no pool. It then gets the pods that nothing else is for. */
function mayGetNewPool(
  demand: Omit<Demand, 'count'>,
  isProvisioning: boolean,
  groups: readonly NodeGroup[],
  existing: readonly Sibling[],
): boolean {
  const {
    spec: { nodeSelector },
    requests,
  } = demand.shape;
  if (nodeSelector?.[GKE_LABEL] !== undefined || demand.flavors.some(nodeGroupsListedBy)) return false;
  const isOfItsKind = ({ labels, room }: Sibling): boolean =>
    matchesSelector({ matchLabels: nodeSelector }, labels) && requests.keys().every((resource) => room.get(resource));
  return (
    isProvisioning || !(existing.some(isOfItsKind) || groups.some((group) => group.offerTo(demand).kind === 'offer'))
  );
}

/** Stands for groups of which nothing is known, so that anything may come. */
export function unknownGroups(standing: string, suits = (_: Omit<Demand, 'count'>): boolean => true): NodeSource {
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
    offerTo: (demand) => (suits(demand) ? (refusalOfExpendable(demand.shape) ?? offer) : UNSUITED),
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
  readonly offers: GroupOffers;
  /** The fingerprint of every kind of node in the cluster. */
  readonly existingPrint: number;
}

export class NodeGroup implements NodeSource, OfferingGroup {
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
  readonly pool: string;
  readonly maxSize: number;
  readonly present: number;
  readonly isNew: boolean;
  readonly #offers: GroupOffers;
  /** The nodes that the status has on their way. Some may have arrived since it was written. */
  readonly #awaited: number;
  /** Its nodes that are young enough to be still starting. */
  readonly #young: readonly Member[];

  constructor({ report, reportedAt, flavors }: Cluster, facts: GroupFacts) {
    const { status, name, arrived, unreported, siblings, basis } = facts;
    const { maxSize, ready, unready, notStarted, beingDeleted, longUnregistered } = status;
    const staying = arrived?.filter((member) => !isLeaving(member));
    // Nodes can arrive before the status shows that they were asked for.
    const target = Math.max(status.target, staying?.length ?? (unreported > 0 ? status.registered + unreported : 0));
    this.#offers = facts.offers;
    this.pool = name.pool;
    this.maxSize = maxSize;
    this.name = name.short;
    this.title = titleOf(name);
    this.halt = haltOf(status, report);
    this.#young = staying?.filter((member) => createdAt(member) > reportedAt - STARTUP_MS) ?? [];
    this.isNew = this.#young.length > 0 && this.#young.length === staying?.length;
    const isLate = (member: Member): boolean => siblings.some(({ capacity }) => lacksDevices(member, capacity));
    const late = this.#young.filter((member) => isInService(member) && isLate(member)).length;
    const unseen = Math.max(0, target - ready - unready - beingDeleted - longUnregistered);
    this.#awaited = Math.max(late, this.halt?.isStockOut ? notStarted : unseen);
    this.present = Math.min(staying?.length ?? Infinity, target - this.#awaited);
    const hasStarted = (member: Member): boolean => isInService(member) && !isLate(member);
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
    const figures = [maxSize, target, this.#awaited, this.present, this.coming.get(NODES), this.#young.length];
    const bearing = [fingerprintOf(siblings), (basis === 'none' || name.zone) && facts.existingPrint];
    this.fingerprint = JSON.stringify([this.title, figures, this.halt, basis, bearing]);
  }

  offerTo(demand: Omit<Demand, 'count'>): Offer | Unsuited {
    return this.#offers.of(this, demand);
  }

  outlook({ shape }: Demand, { sizes }: Offer, startedAt: number): Outlook {
    const each = sizes.length > 0 ? Math.max(...sizes.map(({ room }) => timesIn(room, shape.requests, 0))) : Infinity;
    if (sizes.length > 0 || this.basis !== 'members') return { arriving: this.#awaited > 0 ? this.#awaited * each : 0 };
    // No node of the group has shown the devices. One that has come since the gang started was probably called for it.
    const isCalled = (member: Member): boolean =>
      createdAt(member) + 1000 > startedAt && lacksDevices(member, shape.requests);
    return { arriving: this.#young.some(isCalled) ? Infinity : 0 };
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

function inZone({ labels, room, capacity, taints }: Sibling, zone: string): Sibling {
  const moved = ZONE_LABELS.filter((key) => key in labels).map((key) => [key, zone]);
  return sibling({ ...labels, ...Object.fromEntries(moved) }, room, capacity, taints);
}

function titleOf({ short, zone }: GroupName): string {
  return `node group ${short}${zone ? ` in ${zone}` : ''}`;
}

function nodes(count: number): string {
  return count === 1 ? '1 node' : `${count} nodes`;
}
