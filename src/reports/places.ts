import { byQueueOrder, type Entry } from '../admission/entry.ts';
import type { Local, Queue } from '../admission/queue.ts';
import { isEligible } from '../api/workload-state.ts';
import type { Place } from './explanation.ts';
import { jobOf } from './job-ref.ts';
import type { Sight } from './sight.ts';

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
      const line = lineOf(queue?.locals ?? [entry.local]).filter(
        (it) => !it.local.isStopped && isEligible(it.workload) && !isPassedOver(it),
      );
      known = { line, positions: new Map(line.map((each, index) => [each, index])) };
      this.#lines.set(queue ?? entry.local, known);
    }
    const index = known.positions.get(entry);
    if (index === undefined) return undefined;
    const ahead = known.line.slice(0, Math.min(index, MAX_AHEAD)).map(({ workload }) => jobOf(workload));
    return { position: index + 1, of: known.line.length, in: queue ? 'ClusterQueue' : 'LocalQueue', ahead };
  }
}

/** One that cannot start and blocks nobody has no place. */
function isPassedOver({ group, local }: Entry): boolean {
  const { isHopeless = false, blocks } = group?.wait ?? {};
  return isHopeless && !(blocks && local.queue?.spec.queueingStrategy === 'StrictFIFO');
}
