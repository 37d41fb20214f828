/** What the autoscalers can still add. The commands' `-o json` prints this, so fields may be added but never changed. */
import { Bookings } from '../../admission/headroom/bookings.ts';
import { NodeGroup } from '../../admission/headroom/node-groups.ts';
import type { Sibling } from '../../admission/headroom/siblings.ts';
import { type Demand, NODES, type NodeSource, type Offer } from '../../admission/headroom/source.ts';
import type { Answer } from '../../admission/headroom/sources.ts';
import type { Avoidance } from '../../admission/headroom/stock-outs.ts';
import type { State } from '../../admission/state/state.ts';
import { ELASTIC } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { type Amounts, formatAmount } from '../../api/quantity.ts';
import { nodeGroupsListedBy } from '../../api/validation/resource-flavor.ts';
import type { Steps } from './backlog.ts';
import type { Size } from './flavor-room.ts';
import { type KnownBy, type Supplier, suppliersOf } from './flavor-sources.ts';

/** Amounts are Kubernetes quantities. */
export interface ResourceHeadroom {
  /** `nodes`, or a resource of theirs. */
  readonly resource: string;
  /** What can still be asked for, with what is booked of it. */
  readonly spare: string;
  /** What gangs that have started count on, beyond what is coming. */
  readonly booked: string;
  /** What has been asked for and has not arrived. */
  readonly coming: string;
}

export interface SourceView {
  /** Empty if it stands for groups of which nothing is known. */
  readonly name: string;
  /** As sentences name it. */
  readonly title: string;
  readonly autoscaler: NodeSource['autoscaler'];
  /** What is not listed has no known limit. A group has its nodes first, and then their resources if their size is known. */
  readonly resources: readonly ResourceHeadroom[];
  /** False if it is at a limit, or halted. */
  readonly canGrow: boolean;
  /** Its limits and how much of them is in use, in words. */
  readonly standing: string;
  /** Why it adds nothing for now, whatever is spare. */
  readonly halt: NodeSource['halt'];
  /** How old the status is that a group's figures come from. */
  readonly statusAgeSeconds: number | undefined;
}

export interface FlavorSource extends SourceView {
  readonly knownBy: KnownBy;
  /** What a new node has room for, if that is known and all are alike. */
  readonly nodeSize: Size | undefined;
  /** The stock-out that keeps pods of the flavor from it for longest. */
  readonly avoided: { readonly why: string; readonly until: string; readonly isPassing: boolean } | undefined;
}

export interface FlavorHeadroom {
  /** The value of `berth.dev/elastic`. If it is set, no source counts. */
  readonly elastic: boolean | undefined;
  readonly sources: readonly FlavorSource[];
  /** The entries of `berth.dev/node-groups` that stand for no group in the status. */
  readonly unknownGroups: readonly string[];
}

export interface AutoscalerStatusView {
  /** A `stale` one does not count. */
  readonly state: 'current' | 'initializing' | 'unreadable' | 'stale';
  /** Absent if it gives no time. */
  readonly ageSeconds: number | undefined;
}

/** Absent if there is none, or if it has been deleted and no longer counts. */
export function autoscalerStatusView({ scaleUps }: State, now: number): AutoscalerStatusView | undefined {
  const { status, isSilent, goneAt } = scaleUps.sources.autoscaler.memory;
  if (!status || (isSilent && goneAt !== undefined)) return undefined;
  const { report, updatedAt } = status;
  return {
    state: isSilent ? 'stale' : typeof report === 'string' ? report : 'current',
    ageSeconds: updatedAt === undefined ? undefined : Math.max(0, Math.floor((now - updatedAt) / 1000)),
  };
}

/** The bookings are counted afresh: the core's own are made on demand, and at the cost of its budget. */
export function* headroomOf(state: State, now: number): Steps<Headroom> {
  const { all } = state.scaleUps.sources;
  const offersTo = (demand: Omit<Demand, 'count'>): Answer<Offer>[] =>
    all.flatMap((source) => {
      const offer = source.offerTo(demand);
      return offer.kind === 'offer' ? { source, offer } : [];
    });
  const bookings = new Bookings({ offersTo });
  for (const demand of state.scaleUps.booked()) {
    bookings.add(demand);
    yield;
  }
  return new Headroom(state, all, bookings, now);
}

export type { Headroom };

class Headroom {
  readonly #all: readonly NodeSource[];
  readonly #bookings: Bookings;
  readonly #statusAge: number | undefined;
  /** By title, the longest first. */
  readonly #avoidances: ReadonlyMap<string, Avoidance[]>;

  constructor(state: State, all: readonly NodeSource[], bookings: Bookings, now: number) {
    const inForce = state.scaleUps.stockOuts.memory.confirmed.filter(({ until }) => now < until);
    this.#all = all;
    this.#bookings = bookings;
    this.#statusAge = autoscalerStatusView(state, now)?.ageSeconds;
    this.#avoidances = Map.groupBy(
      inForce.sort((a, b) => b.until - a.until),
      ({ source }) => source,
    );
  }

  sources(): SourceView[] {
    return this.#all.map((source) => this.#source(source, nodeSizeOf(source.siblings)));
  }

  /** Absent if there is no autoscaler. */
  of(flavor: ResourceFlavor): FlavorHeadroom | undefined {
    if (this.#all.length === 0) return undefined;
    const stated = flavor.metadata.annotations?.[ELASTIC];
    const elastic = stated === 'true' || stated === 'false' ? stated === 'true' : undefined;
    const suppliers = elastic === undefined ? suppliersOf(this.#all, flavor) : [];
    const groups = this.#all.filter((source) => source instanceof NodeGroup);
    const isUnknown = (pattern: string): boolean => !groups.some(({ ties }) => ties.answersTo(pattern));
    return {
      elastic,
      sources: suppliers.map((supplier) => this.supplying(supplier, [flavor.metadata.name])),
      unknownGroups: groups.length > 0 ? (nodeGroupsListedBy(flavor)?.filter(isUnknown) ?? []) : [],
    };
  }

  /** A source as it stands to these flavors. */
  supplying({ source, knownBy, sizes }: Supplier, flavors: readonly string[]): FlavorSource {
    const size = nodeSizeOf(sizes);
    const avoidance = this.#avoidances
      .get(source.title)
      ?.find((each) => each.flavors.some((flavor) => flavors.includes(flavor)));
    return {
      ...this.#source(source, size),
      knownBy,
      nodeSize: size && [...size].map(([resource, amount]) => ({ resource, amount: formatAmount(resource, amount) })),
      avoided: avoidance && {
        why: avoidance.message,
        until: timestamp(avoidance.until),
        isPassing: avoidance.isPassing,
      },
    };
  }

  #source(source: NodeSource, size: Amounts | undefined): SourceView {
    const { name, title, autoscaler, spare, coming, standing, halt } = source;
    const { paid } = this.#bookings.open(source);
    const row = (resource: string, limited = resource, each = 1): ResourceHeadroom => {
      const show = (amounts: Amounts): string => formatAmount(resource, each * Math.max(0, amounts.get(limited) ?? 0));
      return { resource, spare: show(spare), booked: show(paid), coming: show(coming) };
    };
    // Karpenter may choose another size for its next node.
    const implied = source instanceof NodeGroup ? [...(size ?? [])] : [];
    return {
      ...{ name, title, autoscaler, standing, halt },
      resources: [
        ...spare.keys().map((resource) => row(resource)),
        ...implied.map(([resource, each]) => row(resource, NODES, each)),
      ],
      canGrow: !halt && canGrow(source),
      statusAgeSeconds: autoscaler === 'cluster-autoscaler' ? this.#statusAge : undefined,
    };
  }
}

/** A pool that may have no more accelerators can still add nodes without any, unless all its nodes have them. */
function canGrow({ spare, siblings }: NodeSource): boolean {
  const isOptional = (resource: string): boolean =>
    isExtendedResource(resource) && (siblings.length === 0 || siblings.some(({ capacity }) => !capacity.get(resource)));
  return spare.entries().every(([resource, amount]) => amount > 0 || (amount === 0 && isOptional(resource)));
}

/** Accelerators first. Alike nodes can differ a little in CPU and memory, and then the least counts. */
function nodeSizeOf(siblings: readonly Sibling[]): Amounts | undefined {
  const offered = siblings.flatMap(({ room }) => [...room].flatMap(([name, amount]) => (amount > 0 ? name : [])));
  const size: Amounts = new Map();
  for (const resource of new Set([...offered.filter(isExtendedResource).sort(), 'cpu', 'memory'])) {
    const amounts = siblings.map(({ room }) => room.get(resource) ?? 0);
    const [least, most] = [Math.min(...amounts), Math.max(...amounts)];
    if (siblings.length === 0 || least < 0.9 * most) return undefined;
    if (least > 0) size.set(resource, least);
  }
  return size;
}
