import type { Catalog } from '../catalog/catalog.ts';
import type { Queues } from '../queues/queues.ts';
import type { WorkloadInfo } from '../queues/workload-info.ts';
import type { QuotaNode } from '../quota/quota-tree.ts';

/** A displacement is remembered this long, and beyond that until some Workload ends. */
const MEMORY_MS = 3_600_000;
/** Chains are short in practice. The bound keeps a much-preempted Workload from growing without end. */
const MAX_REMEMBERED = 256;

interface Memory {
  /** By UID, with the priority that each had then. */
  readonly displacers: Map<string, number>;
  readonly priority: number;
  readonly terms: string;
  at: number;
  ends: number;
  hasReclaimed: boolean;
}

/**
 * Keeps preemption from going in circles, which the policies alone allow once there are several resources, flavors or
 * kinds of policy. A preempted Workload may not preempt those that displaced it, directly or through others. It may do
 * so once to get back its queue's nominal quota.
 */
export class Displacements {
  readonly #queues: Queues;
  readonly #catalog: Catalog;
  readonly #memories = new WeakMap<WorkloadInfo, Memory>();
  /** By the root of a cohort tree, which is made anew whenever the queues are configured. */
  readonly #terms = new WeakMap<QuotaNode, string>();
  #ends = 0;

  constructor(queues: Queues, catalog: Catalog) {
    this.#queues = queues;
    this.#catalog = catalog;
  }

  workloadEnded(): void {
    this.#ends++;
  }

  record(preemptor: WorkloadInfo, victims: readonly WorkloadInfo[], now: number): void {
    const own = this.#memoryOf(preemptor, now);
    if (own && victims.some(({ uid }) => own.displacers.has(uid))) own.hasReclaimed = true;
    for (const victim of victims) {
      const memory = this.#memoryOf(victim, now) ?? {
        displacers: new Map(),
        priority: victim.priority,
        terms: this.#termsOf(victim),
        at: now,
        ends: 0,
        hasReclaimed: false,
      };
      for (const [uid, priority] of [...(own?.displacers ?? []), [preemptor.uid, preemptor.priority] as const]) {
        if (uid !== victim.uid) memory.displacers.set(uid, priority);
      }
      for (const uid of memory.displacers.keys().take(Math.max(0, memory.displacers.size - MAX_REMEMBERED)))
        memory.displacers.delete(uid);
      this.#memories.set(victim, Object.assign(memory, { at: now, ends: this.#ends }));
    }
  }

  /** Those of the holders that a Workload may preempt without closing a circle. */
  safe<H extends WorkloadInfo>(preemptor: WorkloadInfo, holders: H[], isWithinNominal: boolean, now: number): H[] {
    const memory = this.#memoryOf(preemptor, now);
    if (!memory || (isWithinNominal && !memory.hasReclaimed)) return holders;
    return holders.filter(({ uid, priority }) => memory.displacers.get(uid) !== priority);
  }

  #memoryOf(info: WorkloadInfo, now: number): Memory | undefined {
    const memory = this.#memories.get(info);
    const isFresh = memory?.priority === info.priority && (now < memory.at + MEMORY_MS || memory.ends === this.#ends);
    return isFresh && memory.terms === this.#termsOf(info) ? memory : undefined;
  }

  /** The quotas and policies of a Workload's cohort tree. Under others, what was a circle may not be one. */
  #termsOf({ reservation, localQueue }: WorkloadInfo): string {
    const queue = reservation?.queue ?? localQueue.queue;
    if (!queue) return '';
    const { root } = queue.node;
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
