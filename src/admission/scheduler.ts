import { type Assessment, assess } from './assessment.ts';
import { differsInSubstance, isRefusedByPods, type Wait } from './entry.ts';
import type { Group } from './line.ts';
import { admissionOf } from './needs.ts';
import type { Queue } from './queue.ts';
import { Ranking } from './ranking.ts';
import type { State } from './state.ts';

export type Decision =
  | { readonly kind: 'admitted'; readonly workload: string }
  | { readonly kind: 'waits'; readonly workload: string; readonly wait: Wait }
  /** Judging the Workload threw. It waits, and the others carry on. */
  | { readonly kind: 'failed'; readonly workload: string; readonly error: unknown };

/** Counts change all the time on a busy cluster, so new figures alone are shown no more often than this. */
const REFIGURE_MS = 10 * 60_000;

/** Decides one Workload at a time, and assumes the outcome at once. */
export class Scheduler {
  readonly #state: State;
  readonly #ranking: Ranking;
  /** Queues in which a group may stand behind a blocked head, with no reason to show. */
  readonly #blocked = new Set<Queue>();
  #now = 0;

  constructor(state: State) {
    this.#state = state;
    this.#ranking = new Ranking(state);
  }

  /** Returns undefined when there is nothing to decide until something changes. */
  step(now: number): Decision | undefined {
    const state = this.#state;
    this.#now = now;
    state.refresh();
    for (const queue of state.stirred) {
      this.#ranking.update(queue);
      if (queue.line.unexamined.size > 0) this.#blocked.add(queue);
    }
    state.stirred.clear();
    const queue = this.#ranking.next();
    const group = queue?.line.next;
    if (queue && group) return this.#guarded(queue, group, () => this.#decide(queue, group, now));
    for (const blocked of this.#blocked) {
      const [behind] = blocked.line.unexamined;
      if (behind) return this.#guarded(blocked, behind, () => this.#explainBehind(blocked, behind));
      this.#blocked.delete(blocked);
    }
    return undefined;
  }

  #guarded(queue: Queue, group: Group, decide: () => Decision): Decision {
    const workload = group.head.key;
    try {
      return decide();
    } catch (error) {
      this.#park(queue, group, { reason: 'Inadmissible', message: `Berth could not judge this Workload: ${error}` });
      return { kind: 'failed', workload, error };
    }
  }

  #decide(queue: Queue, group: Group, now: number): Decision {
    const assessment = assess(this.#state, queue, group);
    if (assessment.kind === 'wait') return this.#park(queue, group, assessment.wait);
    const { bid, offer } = assessment;
    const admission = admissionOf(queue, bid.podSets, offer.picks);
    this.#state.assume(bid.entry, admission, offer.nodes?.reservations ?? [], offer.nodes?.verdict, now);
    return { kind: 'admitted', workload: bid.entry.key };
  }

  /** A Workload behind a blocked head is told so, unless its turn would not help it either. */
  #explainBehind(queue: Queue, group: Group): Decision {
    const assessment: Assessment = assess(this.#state, queue, group);
    if (assessment.kind === 'wait' && !assessment.wait.blocks) return this.#park(queue, group, assessment.wait);
    const message = `waiting behind an earlier Workload in ClusterQueue ${queue.name}, which is StrictFIFO`;
    return this.#explain(group, { reason: 'Pending', message });
  }

  #park(queue: Queue, group: Group, wait: Wait): Decision {
    // Another pod's anti-affinity may select this Workload's labels and not those of the rest of its group.
    if (group.members.items.length > 1 && isRefusedByPods(wait)) {
      const { head } = group;
      this.#state.isolate(head);
      return this.#park(queue, head.group as Group, wait);
    }
    queue.line.park(group, wait.blocks === true && queue.spec.queueingStrategy === 'StrictFIFO');
    if (wait.refused?.length) this.#state.refusedByNodes.add(group);
    return this.#explain(group, wait);
  }

  #explain(group: Group, wait: Wait): Decision {
    const isNews = differsInSubstance(group.wait?.message, wait.message) || this.#now - group.toldAt >= REFIGURE_MS;
    group.wait = { ...wait, isNews };
    if (isNews) group.toldAt = this.#now;
    group.line.unexamined.delete(group);
    if (isNews) for (const { key } of group.members.items) this.#state.observer.explained(key);
    return { kind: 'waits', workload: group.head.key, wait };
  }
}
