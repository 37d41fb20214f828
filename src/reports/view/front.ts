import type { Core } from '../../admission/index.ts';
import { STATE } from '../../admission/state/state.ts';
import { waitingIn } from './queue-order.ts';

/**
 * The keys of the first Workloads of each ClusterQueue that are queued and could ever start: all the heads, then all
 * that come second, and so on. It yields after each queue, and the core may change in between.
 */
export function* frontOf(core: Core, perQueue: number): Generator<undefined, string[]> {
  const ranks = Array.from({ length: perQueue }, (): string[] => []);
  for (const queue of [...core[STATE].queues.byName.values()]) {
    const hopeful = waitingIn(queue)
      .values()
      .filter(({ eqClass }) => eqClass && !eqClass.wait?.isHopeless);
    hopeful.take(perQueue).forEach(({ key }, rank) => void ranks[rank]?.push(key));
    yield;
  }
  return ranks.flat();
}
