/**
 * Who stands where. Every command and every user gets the same order, because it rests on the Workloads' own status.
 * The scheduler's judgement, which needs more rights, counts only for a job of which the controller has yet to speak.
 */

import type { ClusterQueueInfo, LocalQueueInfo } from '../../admission/queues/queue-info.ts';
import { byQueueOrder, type WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { findsNoFlavor, isBehindHead } from '../../api/phrases.ts';
import { conditionOf, isEligible } from '../../api/workload-state.ts';
import type { Access } from '../access.ts';
import type { Place } from '../explanation.ts';
import { jobOf } from '../job-ref.ts';
import { reasonOf, whileQueued } from '../status/summary.ts';

const MAX_AHEAD = 10;

/** Those that wait in these LocalQueues, in the order of their turns. */
export function lineOf(localQueues: Iterable<LocalQueueInfo>): WorkloadInfo[] {
  return [...localQueues]
    .flatMap(({ waiting }) => [...waiting])
    .sort((a, b) => a.localQueue.weightedUsage - b.localQueue.weightedUsage || byQueueOrder(a, b));
}

/** Places in line, of a state that no longer changes. Each line is sorted once. */
export class Places {
  readonly #access: Access;
  readonly #lines = new Map<
    ClusterQueueInfo | LocalQueueInfo,
    { line: WorkloadInfo[]; positions: Map<WorkloadInfo, number> }
  >();

  constructor(access: Access) {
    this.#access = access;
  }

  of(info: WorkloadInfo): Place | undefined {
    const queue = this.#access.workloads ? info.localQueue.queue : undefined;
    let known = this.#lines.get(queue ?? info.localQueue);
    if (!known) {
      const line = placed(lineOf(queue?.localQueues ?? [info.localQueue]));
      known = { line, positions: new Map(line.map((each, index) => [each, index])) };
      this.#lines.set(queue ?? info.localQueue, known);
    }
    const index = known.positions.get(info);
    if (index === undefined) return undefined;
    const ahead = known.line.slice(0, Math.min(index, MAX_AHEAD)).map(({ workload }) => jobOf(workload));
    return { position: index + 1, of: known.line.length, in: queue ? 'ClusterQueue' : 'LocalQueue', ahead };
  }
}

/** One that can never start has a place only while it keeps another waiting. */
function placed(waiting: readonly WorkloadInfo[]): WorkloadInfo[] {
  const line = waiting.filter(({ localQueue, workload }) => !localQueue.isStopped && isEligible(workload));
  const lastHeldUp = line.findLastIndex((info) => isBehindHead(messageOf(info)));
  return line.filter((info, index) => !isHopeless(info) || (index < lastHeldUp && mayBlock(info)));
}

function messageOf({ workload, eqClass }: WorkloadInfo): string {
  return reasonOf(workload) ?? eqClass?.wait?.message ?? '';
}

function isHopeless({ workload, eqClass, localQueue }: WorkloadInfo): boolean {
  if (reasonOf(workload) !== undefined) return whileQueued(workload).outlook === 'Never';
  return !localQueue.object || eqClass?.wait?.isHopeless === true;
}

function mayBlock(info: WorkloadInfo): boolean {
  const fit = reasonOf(info.workload)
    ? conditionOf(info.workload, 'NodesFit')?.reason
    : info.eqClass?.wait?.nodesFit?.kind;
  return findsNoFlavor(messageOf(info)) && fit !== 'Never';
}
