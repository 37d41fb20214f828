import { WhatIf } from '../../fit/engine/what-if.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Nomination } from '../queues/pending-reservations.ts';
import type { Queue } from '../queues/queue-info.ts';
import type { Entry, Grant } from '../queues/workload-info.ts';
import type { Pair, Usage } from '../quota/quota-tree.ts';
import type { Bid } from '../state/attempt.ts';
import { barOf } from '../state/resource-quotas/check.ts';
import type { State } from '../state/state.ts';

/** A pod that outlasts its grace period by this much is stuck, and no longer worth waiting for. */
const TERMINATION_SLACK_MS = 60_000;

/** With more than this on its way out, a trial counts only on what is leaving the preemptor's own cohort tree. */
const MAX_LEAVING = 128;

function isCalm({ leaving, claims, occupancy }: State): boolean {
  return leaving.size + claims.nominations.size + occupancy.engine.ledger.terminating.size <= MAX_LEAVING;
}

/** The Workloads on their way out whose quota or room a trial takes to be free. */
export function countedOn({ state, queue }: Bid): Entry[] {
  const all = [...state.leaving];
  return isCalm(state) ? all : all.filter(({ grant }) => grant?.queue.node.root === queue.node.root);
}

/** The cluster as it would be without some Workloads. It starts without all that is leaving anyway, and with all nominees. */
export class Trial {
  readonly #bid: Bid;
  readonly #usage: Usage;
  readonly #gang: readonly PodSetRequest[];
  readonly #nominated: readonly Nomination[];
  /** With the occupants that were lifted for each, once the nodes are in play. */
  readonly #lifted = new Map<Entry, readonly Occupant[]>();
  #nodes: WhatIf | undefined;

  constructor(bid: Bid, usage: Usage, gang: readonly PodSetRequest[]) {
    const { leaving, claims, queues } = bid.state;
    this.#bid = bid;
    this.#usage = usage;
    this.#gang = gang;
    this.#nominated = claims.raisedIn(queues.kin(bid.queue));
    for (const { queue, usage: claimed } of this.#nominated) queue.node.charge(claimed, 1);
    for (const entry of leaving) if (entry.grant?.queue.node.root === bid.queue.node.root) this.lift(entry);
  }

  /** Most trials fail on quota, so the nodes are brought into play only when they are first asked. */
  get nodes(): WhatIf {
    if (this.#nodes) return this.#nodes;
    const { state, entry: preemptor, now } = this.#bid;
    const { occupancy, leaving, claims, queues, entries, formerVictims } = state;
    const nodes = new WhatIf(occupancy.engine, this.#gang);
    this.#nodes = nodes;
    if (this.#gang.length === 0) return nodes;
    for (const entry of this.#lifted.keys()) this.#liftRoom(entry);
    const seesAll = isCalm(state);
    for (const { key } of seesAll ? leaving : []) nodes.lift(occupancy.occupantsOf(key));
    const isEnding = ({ endsBy = 0 }: Occupant): boolean => now < endsBy + TERMINATION_SLACK_MS;
    if (seesAll) nodes.lift([...occupancy.engine.ledger.terminating].filter(isEnding));
    // A victim gives back its quota before its pods are gone, however long they take.
    const near = seesAll ? [...claims.nominations] : claims.nominationsIn(queues.kin(this.queue));
    for (const key of new Set([...near.flatMap(({ victims }) => victims), ...formerVictims.of(preemptor)])) {
      const isBack = entries.get(key)?.grant !== undefined;
      nodes.lift(occupancy.occupantsOf(key).filter(({ terminating }) => terminating || !isBack));
    }
    return nodes;
  }

  get hasAskedNodes(): boolean {
    return this.#nodes !== undefined;
  }

  get queue(): Queue {
    return this.#bid.queue;
  }

  /** The pairs of which there is too little. */
  get short(): Pair[] {
    return this.queue.node.shortOf(this.#usage).map(({ pair }) => pair);
  }

  hasQuota(mayBorrow: boolean): boolean {
    for (const [pair, amount] of this.#usage) {
      const cell = this.#bid.queue.node.cell(pair);
      if (amount > 0 && (amount > cell.available || (!mayBorrow && cell.used + amount > cell.quota))) return false;
    }
    return !this.isBarred;
  }

  /** Whether a ResourceQuota would refuse the preemptor's pods. */
  get isBarred(): boolean {
    return barOf(this.#bid, this.#lifted.keys()) !== undefined;
  }

  occupantsOf(entry: Entry): readonly Occupant[] {
    return this.#lifted.get(entry) ?? [];
  }

  lift(entry: Entry): void {
    const { queue, usage } = entry.grant as Grant;
    queue.node.charge(usage, -1);
    this.#liftRoom(entry);
  }

  #liftRoom(entry: Entry): void {
    const isInPlay = this.#nodes && this.#gang.length > 0;
    this.#lifted.set(entry, (isInPlay && this.#nodes?.lift(this.#bid.state.occupancy.occupantsOf(entry.key))) || []);
  }

  restore(entry: Entry): void {
    const occupants = this.#lifted.get(entry);
    if (!occupants) return;
    const { queue, usage } = entry.grant as Grant;
    queue.node.charge(usage, 1);
    this.#nodes?.restore(occupants);
    this.#lifted.delete(entry);
  }

  close(): void {
    for (const { queue, usage } of this.#nominated) queue.node.charge(usage, -1);
    for (const entry of this.#lifted.keys()) this.restore(entry);
    this.#nodes?.close();
  }

  /** Answers a question in a trial, and leaves the cluster as it was. */
  static run<T>(bid: Bid, usage: Usage, gang: readonly PodSetRequest[], ask: (trial: Trial) => T): T {
    const trial = new Trial(bid, usage, gang);
    try {
      return ask(trial);
    } finally {
      trial.close();
    }
  }
}
