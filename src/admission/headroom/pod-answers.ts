/** An autoscaler's last word on each pending pod of a Workload, and whether a refusal still holds. */
import type { ScaleUpAnswer } from '../../api/autoscaler-events.ts';
import type { Pod } from '../../api/core.ts';
import type { Occupancy } from '../../fit/slots/occupancy.ts';
import { isPinned } from '../../fit/slots/pins.ts';
import type { SlotSet } from '../../fit/slots/slot-set.ts';
import { awaitsVolume, mentionsFailure } from './wording.ts';

interface PodAnswer extends ScaleUpAnswer {
  /** The fewest pods that nodes have been on their way for since it was given. */
  leastArriving: number;
}

/** By Workload and pod. */
export type PodAnswersMemory = Map<string, Map<string, PodAnswer>>;

export class PodAnswers {
  byWorkload: PodAnswersMemory = new Map();
  readonly #occupancy: Occupancy;

  constructor(occupancy: Occupancy) {
    this.#occupancy = occupancy;
  }

  /** Returns the pod's Workload, unless the answer is of no concern. */
  note(answer: ScaleUpAnswer): string | undefined {
    const { subject, uid, at } = answer;
    const { workload, occupant, pod } = this.#occupancy.pod(subject) ?? {};
    if (workload === undefined || occupant || (uid && uid !== pod?.metadata.uid)) return undefined;
    const answers = this.byWorkload.get(workload) ?? new Map<string, PodAnswer>();
    if (at < (answers.get(subject)?.at ?? 0)) return undefined;
    this.byWorkload.set(workload, answers.set(subject, { ...answer, leastArriving: Infinity }));
    return workload;
  }

  /** Forgets the answer for a pod that is no longer pending. */
  podChanged(workload: string, key: string): void {
    const answers = this.byWorkload.get(workload);
    const { pod, occupant } = (answers?.has(key) && this.#occupancy.pod(key)) || {};
    const { uid = pod?.metadata.uid } = answers?.get(key) ?? {};
    if (pod && !occupant && uid === pod.metadata.uid) return;
    if (answers?.delete(key) && answers.size === 0) this.byWorkload.delete(workload);
  }

  /**
   * A refusal of one of the pod set's pods that still holds, given how many of them lack a node and for how many nodes are
   * on their way. The Event that takes a refusal back may be dropped, or never be sent.
   */
  refusalOf(set: SlotSet, unplaced: number, arriving: number): { pod: Pod; message: string } | undefined {
    let refusal: { pod: Pod; message: string } | undefined;
    for (const [key, answer] of this.byWorkload.get(set.gang.workload) ?? []) {
      const { pod, podSet } = this.#occupancy.pod(key) ?? {};
      if (answer.kind !== 'refused' || !pod || podSet !== set.name || isPinned(pod)) continue;
      if (awaitsVolume(answer.message)) continue;
      answer.leastArriving = Math.min(answer.leastArriving, arriving);
      // Where more pods are pending than nodes can take, Cluster Autoscaler refuses each in turn, also those that get one.
      const isOvertaken = arriving > answer.leastArriving || !mentionsFailure(answer.message);
      if (arriving < unplaced || !isOvertaken) refusal ??= { pod, message: answer.message };
    }
    return refusal;
  }
}
