import type { Pod, PodSpec } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import { type Amounts, amountOrZero } from '../../../api/quantity.ts';
import type { ResourceQuota, ScopeRequirement } from '../../../api/resource-quota.ts';
import { addUsage } from '../../quota/quota-tree.ts';
import { hardLimitsOf, isInScope, resourceIn, scopesOf, usageOfPod } from './rules.ts';

/** Pods that are alike, and may not exist yet. */
export interface Batch {
  readonly scoped: PodSpec;
  readonly count: number;
}

const NOTHING: ReadonlyMap<string, number> = new Map();

/**
 * What is taken of one ResourceQuota. Its status and the pods arrive by different watches, so the pods are added up
 * here: a pod that appears then moves from promised to existing in one step, and is never missed.
 */
export class Account {
  readonly scopes: readonly ScopeRequirement[];
  #quota: ResourceQuota;
  #hard: Amounts;
  readonly #live: Amounts = new Map();
  readonly #terminating = new Map<Pod, Amounts>();
  /** By Workload, its live pods, and all the pods that it may have. */
  readonly #existing = new Map<string, Amounts>();
  readonly #promised = new Map<string, ReadonlyMap<string, number>>();
  /** What is promised beyond what exists, over all Workloads. */
  readonly #coming: Amounts = new Map();
  /** Every barred class asks for these two after every change. */
  readonly #usages = new WeakMap<readonly Batch[], Amounts>();
  #ending: { at: number; total: Amounts } | undefined;

  constructor(quota: ResourceQuota) {
    this.scopes = scopesOf(quota);
    this.#quota = quota;
    this.#hard = hardLimitsOf(quota);
  }

  get name(): string {
    return this.#quota.metadata.name;
  }

  get hard(): ReadonlyMap<string, number> {
    return this.#hard;
  }

  /** Its scopes must be the same. */
  update(quota: ResourceQuota): void {
    this.#quota = quota;
    this.#hard = hardLimitsOf(quota);
  }

  covers(pod: PodSpec): boolean {
    return this.scopes.every((scope) => isInScope(pod, scope));
  }

  usageOf(batches: readonly Batch[]): ReadonlyMap<string, number> {
    const known = this.#usages.get(batches);
    if (known) return known;
    const total: Amounts = new Map();
    this.#usages.set(batches, total);
    for (const { scoped: pod, count } of batches) {
      for (const [name, amount] of this.covers(pod) ? usageOfPod(pod) : [])
        total.set(name, (total.get(name) ?? 0) + amount * count);
    }
    return total;
  }

  count(pod: Pod, workload: string | undefined, sign: 1 | -1): void {
    if (!this.covers(pod.spec)) return;
    const usage = usageOfPod(pod.spec, pod.status);
    if (pod.metadata.deletionTimestamp) {
      if (sign > 0) this.#terminating.set(pod, usage);
      else this.#terminating.delete(pod);
      this.#ending = undefined;
      return;
    }
    addUsage(this.#live, usage, sign);
    if (workload === undefined) return;
    this.#change(workload, () => {
      const existing = addUsage(this.#existing.get(workload) ?? new Map(), usage, sign);
      if (existing.get('pods')) this.#existing.set(workload, existing);
      else this.#existing.delete(workload);
    });
  }

  promise(workload: string, batches: readonly Batch[]): void {
    this.#change(workload, () => {
      if (batches.length > 0) this.#promised.set(workload, this.usageOf(batches));
      else this.#promised.delete(workload);
    });
  }

  /** The part of a usage for which the Workload has no pods yet. */
  beyondExisting(workload: string, usage: ReadonlyMap<string, number>): Amounts {
    const existing = this.#existing.get(workload) ?? NOTHING;
    return new Map([...usage].map(([name, amount]) => [name, Math.max(0, amount - (existing.get(name) ?? 0))]));
  }

  /** By live pods, and by those that are promised. */
  taken(name: string): number {
    return (this.#live.get(name) ?? 0) + (this.#coming.get(name) ?? 0);
  }

  /** What a Workload has been promised, with these pods on top. */
  grownBy(workload: string, batches: readonly Batch[]): ReadonlyMap<string, number> {
    return addUsage(new Map(this.#promised.get(workload)), this.usageOf(batches));
  }

  takenBy(workload: string, name: string): number {
    return Math.max(this.#existing.get(workload)?.get(name) ?? 0, this.#promised.get(workload)?.get(name) ?? 0);
  }

  /** The API server stops counting a pod that has outlasted its grace period. */
  terminating(name: string, now: number): number {
    if (this.#ending?.at !== now) {
      this.#ending = { at: now, total: new Map() };
      for (const [{ metadata }, usage] of this.#terminating)
        if (now <= Date.parse(metadata.deletionTimestamp ?? '')) addUsage(this.#ending.total, usage);
    }
    return this.#ending.total.get(name) ?? 0;
  }

  /** What the API server counts beyond the pods that are known: those that have ended, or have only just come or gone. */
  unexplained(name: string, now: number): number {
    const used = amountOrZero(resourceIn(name), own(this.#quota.status?.used, name) ?? 0);
    return Math.max(0, used - (this.#live.get(name) ?? 0) - this.terminating(name, now));
  }

  #change(workload: string, apply: () => void): void {
    const coming = (): Amounts => this.beyondExisting(workload, this.#promised.get(workload) ?? NOTHING);
    addUsage(this.#coming, coming(), -1);
    apply();
    addUsage(this.#coming, coming(), 1);
  }
}
