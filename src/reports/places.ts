/**
 * Who stands where. Every command and every user gets the same order, because it rests on the Workloads' own status.
 * The scheduler's judgement, which needs more rights, counts only for a job of which the controller has yet to speak.
 */

import type { Local, Queue } from '../admission/queues/queue-info.ts';
import { byQueueOrder, type Entry } from '../admission/queues/workload-info.ts';
import { conditionOf, isEligible } from '../api/workload-state.ts';
import type { Sight } from './access.ts';
import { findsNoFlavor, isBehindHead } from './controller-words.ts';
import type { Place } from './explanation.ts';
import { jobOf } from './job-ref.ts';
import { inLine, reasonOf } from './summary.ts';

const MAX_AHEAD = 10;

/** Those that wait in these LocalQueues, in the order of their turns. */
export function lineOf(locals: Iterable<Local>): Entry[] {
  return [...locals]
    .flatMap(({ waiting }) => [...waiting])
    .sort((a, b) => a.local.standing - b.local.standing || byQueueOrder(a, b));
}

/** Places in line, of a state that no longer changes. Each line is sorted once. */
export class Places {
  readonly #sight: Sight;
  readonly #lines = new Map<Queue | Local, { line: Entry[]; positions: Map<Entry, number> }>();

  constructor(sight: Sight) {
    this.#sight = sight;
  }

  of(entry: Entry): Place | undefined {
    const queue = this.#sight.workloads ? entry.local.queue : undefined;
    let known = this.#lines.get(queue ?? entry.local);
    if (!known) {
      const line = placed(lineOf(queue?.locals ?? [entry.local]));
      known = { line, positions: new Map(line.map((each, index) => [each, index])) };
      this.#lines.set(queue ?? entry.local, known);
    }
    const index = known.positions.get(entry);
    if (index === undefined) return undefined;
    const ahead = known.line.slice(0, Math.min(index, MAX_AHEAD)).map(({ workload }) => jobOf(workload));
    return { position: index + 1, of: known.line.length, in: queue ? 'ClusterQueue' : 'LocalQueue', ahead };
  }
}

/** One that can never start has a place only while it keeps another waiting. */
function placed(waiting: readonly Entry[]): Entry[] {
  const line = waiting.filter(({ local, workload }) => !local.isStopped && isEligible(workload));
  const lastHeldUp = line.findLastIndex((entry) => isBehindHead(messageOf(entry)));
  return line.filter((entry, index) => !isHopeless(entry) || (index < lastHeldUp && mayBlock(entry)));
}

function messageOf({ workload, group }: Entry): string {
  return reasonOf(workload) ?? group?.wait?.message ?? '';
}

function isHopeless({ workload, group, local }: Entry): boolean {
  if (reasonOf(workload) !== undefined) return inLine(workload).outlook === 'Never';
  return !local.object || group?.wait?.isHopeless === true;
}

function mayBlock(entry: Entry): boolean {
  const fit = reasonOf(entry.workload)
    ? conditionOf(entry.workload, 'NodesFit')?.reason
    : entry.group?.wait?.nodesFit?.kind;
  return findsNoFlavor(messageOf(entry)) && fit !== 'Never';
}
