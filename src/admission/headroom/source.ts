/** A source of new nodes: one of Cluster Autoscaler's node groups, or one of Karpenter's NodePools. */
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Sibling } from './siblings.ts';

/** The name under which nodes themselves are counted, beside their resources. */
export const NODES = 'nodes';

/** How long a gang waits before it tries a source that probably has no node for it. */
export const LONG_SHOT_AFTER_MS = 60_000;

/** Alike pods that could use new nodes. */
export interface Demand extends Pick<PodSetRequest, 'name' | 'shape' | 'count'> {
  readonly flavors: readonly ResourceFlavor[];
  /** Set if they are not about to be made, so that they put no autoscaler to the test. */
  readonly isIdle?: boolean;
}

export interface NodeSource {
  readonly autoscaler: 'cluster-autoscaler' | 'karpenter';
  readonly name: string;
  /** As sentences name it, such as `NodePool gpu`. No two sources have the same. */
  readonly title: string;
  /** What can still be asked for. A resource that is not listed has no limit. */
  readonly spare: Amounts;
  /** Of the same resources, what has been asked for and has not arrived. It is only for gangs that have started. */
  readonly coming: Amounts;
  /** Its limits and how much of them is in use, in words. */
  readonly standing: string;
  /** Why it adds nothing for now, whatever is spare. */
  readonly halt: { readonly why: string; readonly isStockOut: boolean } | undefined;
  /** What its nodes are taken to be like. */
  readonly siblings: readonly Sibling[];
  /** Differs whenever its answers could. */
  readonly fingerprint: string;
  offerTo(demand: Omit<Demand, 'count'>): Offer | Unsuited;
  /** For the pods of a gang that started at that time. It errs towards their getting nodes. */
  outlook(demand: Demand, offer: Offer, startedAt: number, now: number): Outlook;
}

/** What a source could add for one kind of pod. An autoscaler can be proved unable, never able. */
export interface Offer {
  readonly kind: 'offer';
  /** The siblings that hold such a pod. With none, the size of a new node is not known. */
  readonly sizes: readonly Sibling[];
  /** False if it is only a long shot. */
  readonly isLikely: boolean;
  /** After waiting for this long, a gang may count on as much as the limits alone allow, unless another gang does. */
  readonly tryAfterMs: number;
  /** What is in doubt, if that may keep a gang waiting. */
  readonly doubt?: string | undefined;
  /** What it could add if nothing were in the way, besides the nodes that could hold such a pod today. */
  readonly ever: Amounts;
}

/** `why` is absent where there is nothing to say but that its nodes are of another kind. */
export interface Unsuited {
  readonly kind: 'unsuited';
  readonly why?: string;
}

export interface Outlook {
  /** How many of the pods the nodes that are on their way could take. */
  readonly arriving: number;
  /** Set if launches have failed since the gang started, so that no more can be expected. */
  readonly failure?: string | undefined;
}

/** How many times `each` goes into `room`. A resource that `room` does not list counts as `absent`. */
export function timesIn(room: Amounts, each: Amounts, absent: number): number {
  let times = Infinity;
  for (const [resource, amount] of each)
    if (amount > 0) times = Math.min(times, Math.floor((room.get(resource) ?? absent) / amount));
  return Math.max(0, times);
}

export function addTo(total: Amounts, amounts: Amounts, times = 1): void {
  for (const [resource, amount] of amounts) total.set(resource, (total.get(resource) ?? 0) + times * amount);
}

const totals = new WeakMap<NodeSource, Amounts>();

/** What is on its way and what is spare. */
export function allOf(source: NodeSource): Amounts {
  const total = totals.get(source) ?? new Map(source.coming);
  if (!totals.has(source)) addTo(total, source.spare);
  totals.set(source, total);
  return total;
}
