/**
 * Room that Berth keeps for one gang, and that kube-scheduler would give to the pods of any gang that is not steered:
 * holds, nominations, and the slots of a steered gang whose pods are about to come.
 */
import { reservedBy } from '../../fit/slots/reservations.ts';
import type { Gang } from '../../fit/slots/slot-set.ts';
import type { Kept } from '../headroom/shortfall.ts';
import type { State } from './state.ts';

/** Pods that take longer to come, such as those of a later step, keep no other gang from the autoscalers. */
const START_MS = 30_000;

export class KeptRoom {
  /** Whether some gang has been refused on its account since the waiting gangs were last woken for it. */
  isInTheWay = true;
  readonly #state: State;
  /** By Workload. */
  readonly #starting = new Map<string, Gang>();

  constructor(state: State) {
    this.#state = state;
  }

  get starting(): string[] {
    return [...this.#starting.keys()];
  }

  isStarting(workload: string): boolean {
    return this.#starting.has(workload);
  }

  /** Call when a Workload's slots may have changed. */
  follow(workload: string, gang: Gang | undefined, now: number): void {
    const isStarting = gang?.sets.some(({ steered, unused }) => steered && unused > 0) && now < gang.since + START_MS;
    if (gang && isStarting) this.#starting.set(workload, gang);
    else if (this.#starting.delete(workload)) this.ended();
  }

  /** Call when some of it is no longer kept. */
  ended(): void {
    if (this.isInTheWay) this.#state.waker.headroomChanged();
    this.isInTheWay = false;
  }

  /** All that a Workload has to keep off. */
  against(workload: string, now: number): Kept[] {
    const reserved = this.#state.pendingReservations.enabled.filter(({ kind }) => kind !== 'precedence');
    const starting = this.#starting
      .values()
      .filter((gang) => gang.workload !== workload && now < gang.since + START_MS);
    return [
      ...reserved.map(({ kind, room }) => ({ isBrief: kind === 'nomination', until: Infinity, room: () => room })),
      ...starting.map(({ since, sets }) => ({
        isBrief: true,
        until: since + START_MS,
        room: () => sets.values().flatMap((set) => (set.steered ? reservedBy(set) : [])),
      })),
    ];
  }
}
