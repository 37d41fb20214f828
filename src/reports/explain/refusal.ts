/** Why the scheduler would refuse a Workload on its turn, what it lacks, and what would help. */
import { type Assessment, assessWithin, UNDECIDED } from '../../admission/flavors/assessment.ts';
import type { EquivalenceClass } from '../../admission/queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../admission/queues/queue-info.ts';
import type { Wait } from '../../admission/queues/wait.ts';
import type { State } from '../../admission/state/state.ts';
import type { WorkloadPriorityClass } from '../../api/kueue/index.ts';
import { outageText } from '../node-obstacles.ts';
import type { Endings } from './endings.ts';
import type { Findings } from './partial-access.ts';
import { remediesFor } from './remedies.ts';
import { lacked, whyNever } from './shortage-summaries.ts';
import { shortagesOf } from './shortages.ts';
import { WorkLimit } from './work-limit.ts';

const CUT_SHORT = 'The search for further causes and for advice reached its limit';

export interface Question {
  readonly state: State;
  readonly queue: ClusterQueueInfo;
  readonly eqClass: EquivalenceClass;
  readonly priorityClasses: readonly WorkloadPriorityClass[];
  readonly endings: Endings;
  /** Whether the Workload has yet to be submitted. */
  readonly isDraft: boolean;
  readonly now: number;
}

type Refusal = NonNullable<Extract<Assessment, { kind: 'wait' }>['refusal']>;

/** Undefined if it would not be refused. */
export function refusalOf(question: Question): Findings | undefined {
  const { state, queue, eqClass, now } = question;
  const { pendingReservations } = state;
  // The scheduler has just searched in vain, and a second search would take as long.
  if (eqClass.wait?.message === UNDECIDED.message) return undecided(question);
  pendingReservations.enable();
  try {
    const assessment = assessWithin(state, queue, eqClass, now);
    if (assessment.kind === 'run') return undefined;
    const { wait, refusal } = assessment;
    if (wait === UNDECIDED) return undecided(question);
    if (!refusal) return { outlook: 'Never', summary: 'cannot start as it is', details: [wait.message] };
    const own = pendingReservations.of(eqClass);
    return pendingReservations.without(own ? [own] : [], () => findingsOf(question, wait, refusal));
  } catch (error) {
    return { outlook: 'Unknown', summary: 'cannot be judged', details: [String(error)] };
  } finally {
    pendingReservations.disable();
  }
}

function undecided({ isDraft }: Question): Findings {
  const summary = `${isDraft ? 'would wait' : 'waits'}: no way to admit it has been found`;
  return { outlook: 'Waits', summary, details: [UNDECIDED.message] };
}

function findingsOf(question: Question, wait: Wait, { attempt, causes }: Refusal): Findings {
  const { state, queue, eqClass, priorityClasses, endings, isDraft } = question;
  const limit = new WorkLimit(state);
  const shortages = shortagesOf(attempt, causes, limit);
  const isHopeless = wait.isHopeless === true;
  const remedies = remediesFor({ attempt, eqClass, shortages, isHopeless, priorityClasses, endings }, limit);
  const awaited = isHopeless ? undefined : lacked(shortages);
  const outages = new Set(shortages.nodes.flatMap(({ outages = [] }) => outages.map(outageText)));
  return {
    outlook: awaited ? 'Waits' : 'Never',
    summary: awaited ? `${isDraft ? 'would wait' : 'waits'} for ${awaited}` : whyNever(queue, shortages),
    quota: shortages.quota,
    nodes: shortages.nodes,
    headroom: shortages.headroom.length > 0 ? shortages.headroom : undefined,
    details: [
      ...outages,
      ...shortages.others,
      ...(wait.holdNote ? [wait.holdNote] : []),
      ...(limit.isReached ? [CUT_SHORT] : []),
    ],
    remedies,
  };
}
