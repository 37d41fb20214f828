/** Decisions about Workloads that hold quota already: room after their admission checks, and after a node's failure. */
import { awaitsFitRecheck, type WorkloadInfo } from '../queues/workload-info.ts';
import type { State } from '../state/state.ts';
import { BUSY, type Step } from './decision.ts';
import { planFitRecheck } from './fit-recheck.ts';
import { planNodeReplacement } from './node-replacement.ts';
import { Retries } from './retries.ts';
import type { Searches } from './searches.ts';

export class Revisits {
  readonly #state: State;
  readonly #searches: Searches;
  readonly #retries: Retries<WorkloadInfo>;
  /** Those whose search needs another slice, in the order in which they get one. */
  readonly #unfinished = new Set<WorkloadInfo>();

  constructor(state: State, searches: Searches) {
    this.#state = state;
    this.#searches = searches;
    this.#retries = new Retries(state.waker);
  }

  get dueAt(): number {
    return this.#retries.dueAt;
  }

  /** Begins one that is due. These go before all the Workloads that wait. */
  begin(now: number): Step | undefined {
    const { toRecheck, occupancy, workloads } = this.#state;
    const { suspects } = occupancy.hosts;
    for (const info of this.#retries.takeDue(now)) this.#unfinished.add(info);
    const [checked] = toRecheck;
    const [suspect] = suspects;
    if (checked) toRecheck.delete(checked);
    else if (suspect) suspects.delete(suspect);
    else return undefined;
    const info = checked ?? workloads.get(suspect ?? '');
    // What has changed since its search began is seen by that search's later slices.
    return info && !this.#unfinished.has(info) ? this.#slice(info, now) : BUSY;
  }

  /** Gives one that was begun earlier its next slice. */
  resume(now: number): Step | undefined {
    const [info] = this.#unfinished;
    return info && this.#unfinished.delete(info) ? this.#slice(info, now) : undefined;
  }

  /** If no answer is found, the Workload keeps what it has, and is looked at again. */
  #slice(info: WorkloadInfo, now: number): Step {
    const state = this.#state;
    if (state.workloads.get(info.key) !== info) return BUSY;
    const plan = awaitsFitRecheck(info) ? planFitRecheck : planNodeReplacement;
    const ended = this.#searches.run(info, () => plan(state, info, now));
    if (!ended) this.#unfinished.add(info);
    else if (ended.kind === 'found') ended.value?.();
    if (ended && (ended.kind !== 'found' || info.fitRecheck?.awaitsNodes)) this.#retries.after(info, ended, now);
    return ended?.kind === 'failed' ? { kind: 'failed', workload: info.key, error: ended.error } : BUSY;
  }
}
