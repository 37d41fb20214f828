import type { Catalog } from '../catalog/catalog.ts';
import type { Queues } from '../queues/queues.ts';
import type { Displacement, WorkloadInfo } from '../queues/workload-info.ts';
import type { QuotaNode } from '../quota/quota-tree.ts';

/** A displacement is remembered this long, and beyond that until some Workload ends. */
const MEMORY_MS = 3_600_000;
/** Chains are short in practice. The bound keeps a much-preempted Workload from growing without end. */
const MAX_REMEMBERED = 256;

/**
 * Keeps preemption from going in circles, which the policies alone allow once there are several resources, flavors or
 * kinds of policy. A preempted Workload may not preempt those that displaced it, directly or through others. It may do
 * so once to get back its queue's nominal quota.
 */
export class Displacements {
  readonly #queues: Queues;
  readonly #catalog: Catalog;
  /** By the root of a cohort tree, which is made anew whenever the queues are configured. */
  readonly #terms = new WeakMap<QuotaNode, string>();
  /** How many Workloads have ended. */
  ends = 0;

  constructor(queues: Queues, catalog: Catalog) {
    this.#queues = queues;
    this.#catalog = catalog;
  }

  workloadEnded(): void {
    this.ends++;
  }

  record(preemptor: WorkloadInfo, victims: readonly WorkloadInfo[], now: number): void {
    const own = this.#memoryOf(preemptor, now);
    if (own && victims.some(({ uid }) => own.displacers.has(uid)))
      preemptor.displacement = { ...own, hasReclaimed: true };
    for (const victim of victims) {
      const old = this.#memoryOf(victim, now);
      const all = new Map([
        ...(old?.displacers ?? []),
        ...(own?.displacers ?? []),
        [preemptor.uid, preemptor.priority],
      ]);
      all.delete(victim.uid);
      victim.displacement = {
        displacers: new Map([...all].slice(-MAX_REMEMBERED)),
        priority: victim.priority,
        terms: this.#termsOf(victim),
        at: now,
        ends: this.ends,
        hasReclaimed: old?.hasReclaimed ?? false,
      };
    }
  }

  /** Those of the holders that a Workload may preempt without closing a circle. */
  safe<H extends WorkloadInfo>(preemptor: WorkloadInfo, holders: H[], isWithinNominal: boolean, now: number): H[] {
    const memory = this.#memoryOf(preemptor, now);
    if (!memory || (isWithinNominal && !memory.hasReclaimed)) return holders;
    return holders.filter(({ uid, priority }) => memory.displacers.get(uid) !== priority);
  }

  #memoryOf(info: WorkloadInfo, now: number): Displacement | undefined {
    const memory = info.displacement;
    const isFresh = memory?.priority === info.priority && (now < memory.at + MEMORY_MS || memory.ends === this.ends);
    return isFresh && memory.terms === this.#termsOf(info) ? memory : undefined;
  }

  /** The quotas and policies of a Workload's cohort tree. Under others, what was a circle may not be one. */
  #termsOf({ reservation, localQueue }: WorkloadInfo): string {
    const queue = reservation?.queue ?? localQueue.queue;
    if (!queue) return '';
    const { root } = queue.quotaNode;
    const known = this.#terms.get(root);
    if (known !== undefined) return known;
    const queues = this.#queues.inCohortTree(queue).map(({ name, spec }) => {
      const { cohortName, resourceGroups, preemption, flavorFungibility, fairSharing } = spec;
      return JSON.stringify([name, cohortName, resourceGroups, preemption, flavorFungibility, fairSharing]);
    });
    const cohorts = [...this.#queues.cohorts]
      .filter(([, node]) => node.root === root)
      .map(([name]) => JSON.stringify([name, this.#catalog.cohorts.get(name)?.spec]));
    const terms = [...queues, ...cohorts].sort().join();
    this.#terms.set(root, terms);
    return terms;
  }
}
