/** Remembers which sources have refused which pods, although they seemed to have headroom. */
import type { PodSpec } from '../../api/core.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import { hostPortsOf } from '../../fit/filters/predicates/node-ports.ts';
import type { Demand } from './source.ts';

const MAX_BACKOFF_MS = 30 * 60_000;
/** A source that has no such node at all is unlikely to have one later, so its back-off grows faster and further. */
const MAX_UNSUITED_BACKOFF_MS = 4 * 3_600_000;
/** After this long without a refusal, a source is trusted again without a probe. */
const MEMORY_MS = 3 * 3_600_000;
const MAX_STEPS = 32;
const HEAD_START_MS = 1000;
/** For one source and kind of pod. */
const MAX_REMEMBERED = 16;

/** One source's refusal of one pod set. */
export interface StockOut {
  /** The source's title. */
  readonly source: string;
  readonly kind: string;
  readonly flavors: readonly string[];
  readonly message: string;
  readonly requests: Amounts;
  /** If not, the pod's size may be the cause, and smaller pods are not concerned. */
  readonly isForAnySize: boolean;
  /** Set if it concerns the pods of this namespace alone. */
  readonly namespace: string | undefined;
  /** Whether the reason is one that passes, rather than that the source has no such nodes. */
  readonly isPassing: boolean;
  /** Whether the source was unlikely to have such nodes in the first place. */
  readonly isLongShot?: boolean;
}

export interface Avoidance extends StockOut {
  /** How many times in a row it has happened. */
  readonly refusals: number;
  /** After this, one gang at a time probes, until one gets its nodes. */
  readonly until: number;
  /** The Workload whose probe has failed. Another goes first next time, as a smaller gang may get its nodes. */
  readonly prober?: string | undefined;
}

export interface StockOutsMemory {
  readonly confirmed: readonly Avoidance[];
  readonly suspected: ReadonlyMap<string, readonly Avoidance[]>;
}

export class StockOuts {
  readonly #backoffMs: number;
  /** By source and kind. */
  #confirmed = new Map<string, Avoidance[]>();
  /** By Workload, those of gangs that may yet get their nodes. Meanwhile no other gang starts into the same refusal. */
  #suspected = new Map<string, readonly Avoidance[]>();

  constructor(backoffMs: number) {
    this.#backoffMs = backoffMs;
  }

  get memory(): StockOutsMemory {
    return { confirmed: [...this.#confirmed.values()].flat(), suspected: new Map(this.#suspected) };
  }

  restore({ confirmed, suspected }: StockOutsMemory): void {
    this.#confirmed = Map.groupBy(confirmed, keyOf);
    this.#suspected = new Map(suspected);
  }

  /** The one that keeps such pods from the source for longest, even if that time is over. */
  find(source: string, demand: Omit<Demand, 'count'>, now: number, workload?: string): Avoidance | undefined {
    if (this.#confirmed.size + this.#suspected.size === 0) return undefined;
    const key = keyOf({ source, kind: kindOf(demand) });
    const suspected = this.#suspected
      .values()
      .flatMap((some) => some.filter((each) => now < each.until && keyOf(each) === key));
    return [...(this.#confirmed.get(key) ?? []), ...suspected]
      .filter((each) => now < each.until + MEMORY_MS && concerns(each, demand))
      .map((each) => (workload && each.prober === workload ? { ...each, until: each.until + HEAD_START_MS } : each))
      .sort((a, b) => b.until - a.until)[0];
  }

  /** Replaces what is suspected on account of a Workload. Returns whether anything was. */
  suspect(workload: string, stockOuts: readonly StockOut[], now: number): boolean {
    const old = this.#suspected.get(workload);
    const until = old?.[0]?.until ?? now + this.#backoffMs;
    if (stockOuts.length === 0) this.#suspected.delete(workload);
    else
      this.#suspected.set(
        workload,
        stockOuts.map((each) => ({ ...each, refusals: 0, until })),
      );
    return old !== undefined;
  }

  /** The gang has given up. Returns the stock-outs that begin with it, and not with another gang that was refused as well. */
  confirm(workload: string, now: number): Avoidance[] {
    const suspected = this.#suspected.get(workload) ?? [];
    this.#suspected.delete(workload);
    if (suspected.length > 0) this.#keep(({ until }) => now < until + MEMORY_MS);
    return suspected.flatMap((stockOut) => {
      const known = this.#confirmed.get(keyOf(stockOut)) ?? [];
      const old = known.find((each) => isSameScope(each, stockOut));
      if (old && now < old.until) return [];
      const refusals = (old?.refusals ?? 0) + 1;
      const [factor, most] = stockOut.isPassing ? [2, MAX_BACKOFF_MS] : [4, MAX_UNSUITED_BACKOFF_MS];
      const steps = stockOut.isLongShot && !stockOut.isPassing ? MAX_STEPS : Math.min(refusals - 1, MAX_STEPS);
      const until = now + Math.min(this.#backoffMs * factor ** steps, Math.max(most, this.#backoffMs));
      const next = { ...stockOut, refusals, until, prober: old && workload };
      this.#confirmed.set(keyOf(next), [...known.filter((each) => each !== old), next].slice(-MAX_REMEMBERED));
      return next;
    });
  }

  /** New nodes have come for such pods, from one of these sources. That proves nothing for larger ones. Returns whether it ends any. */
  supplied(sources: readonly string[], demand: Omit<Demand, 'count'>): boolean {
    let isNews = false;
    for (const key of this.#confirmed.size > 0
      ? sources.map((source) => keyOf({ source, kind: kindOf(demand) }))
      : []) {
      const known = this.#confirmed.get(key) ?? [];
      const larger = known.filter(({ requests }) => !isAtLeast(demand.shape.requests, requests));
      isNews ||= known.length > 0;
      if (larger.length === 0) this.#confirmed.delete(key);
      else
        this.#confirmed.set(
          key,
          larger.map((each) => ({ ...each, isForAnySize: false })),
        );
    }
    return isNews;
  }

  /** Forgets a source's refusals, as it has been edited. */
  forget(source: string): void {
    this.#keep((each) => each.source !== source);
  }

  #keep(isKept: (avoidance: Avoidance) => boolean): void {
    this.#confirmed = Map.groupBy(this.memory.confirmed.filter(isKept), keyOf);
  }
}

/** When a probe may begin or, if that time is over, when none is needed any more. */
export function endOfBar({ until }: Avoidance, now: number): number {
  return now < until ? until : until + MEMORY_MS;
}

/** For pods that are of its kind. */
export function concerns(stockOut: StockOut, { shape: { requests, namespace } }: Pick<Demand, 'shape'>): boolean {
  return (
    (stockOut.namespace ?? namespace) === namespace && (stockOut.isForAnySize || isAtLeast(requests, stockOut.requests))
  );
}

const rules = new WeakMap<PodSpec, string>();

/**
 * Equal for pods that differ only in size. A pod with rules of its own is of a kind of its own, so that one tenant's odd
 * job keeps nobody else from a flavor.
 */
export function kindOf({ flavors, shape: { spec, requests, namespace } }: Omit<Demand, 'count'>): string {
  const { nodeSelector = {}, affinity, topologySpreadConstraints: spread, volumes, schedulerName } = spec;
  const claims = volumes?.filter(({ persistentVolumeClaim, ephemeral }) => persistentVolumeClaim ?? ephemeral) ?? [];
  const required = [affinity?.nodeAffinity, affinity?.podAffinity, affinity?.podAntiAffinity].map(
    (each) => each?.requiredDuringSchedulingIgnoredDuringExecution,
  );
  const devices = [...requests.keys()].filter(isExtendedResource).sort();
  const tolerated = spec.tolerations?.map(({ key, value, effect }) => [key, value, effect].join()).sort();
  const own =
    rules.get(spec) ??
    JSON.stringify([
      devices,
      Object.entries(nodeSelector).sort(),
      tolerated,
      required,
      spread,
      claims,
      schedulerName,
      hostPortsOf(spec),
    ]);
  rules.set(spec, own);
  return `${flavors.map(({ metadata }) => metadata.name)} ${claims.length > 0 ? namespace : ''} ${own}`;
}

function keyOf({ source, kind }: Pick<StockOut, 'source' | 'kind'>): string {
  return `${source}\n${kind}`;
}

function isSameScope(a: StockOut, b: StockOut): boolean {
  const isSameSize = isAtLeast(a.requests, b.requests) && isAtLeast(b.requests, a.requests);
  return a.namespace === b.namespace && ((a.isForAnySize && b.isForAnySize) || isSameSize);
}

function isAtLeast(requests: Amounts, other: Amounts): boolean {
  return other.entries().every(([resource, amount]) => (requests.get(resource) ?? 0) >= amount);
}
