import { type Probe, probesFor, soleAlike } from '../filters/probe.ts';
import type { Occupant } from '../ledger/ledger.ts';
import type { Placement, PodSetRequest } from '../model/shape.ts';
import { followsOtherPods } from './changes.ts';
import type { Engine } from './engine.ts';

/** A what-if asks many times, so each search gets a small share of the usual budget. */
const SEARCH_BUDGET = 5000;

/** Takes occupants off the ledger and puts them back, asking each time whether a gang fits. `close` undoes it all. */
export class WhatIf {
  readonly #engine: Engine;
  readonly #gang: readonly PodSetRequest[];
  readonly #lifted = new Set<Occupant>();
  /** Set if the gang's pods are alike and independent. It then fits once the nodes' capacities add up. */
  readonly #alike: Probe | undefined;
  /** Counted when first needed, and kept current from then on. */
  #capacity: number | undefined;
  /** The last placement that `fits` found by searching. */
  #placement: Placement = [];

  constructor(engine: Engine, gang: readonly PodSetRequest[]) {
    this.#engine = engine;
    this.#gang = gang;
    this.#alike =
      gang.length === 1 && engine.ledger.placeholders.size === 0 ? soleAlike(probesFor(engine.now, gang)) : undefined;
  }

  /** Whether `fits` costs next to nothing. */
  get isCheap(): boolean {
    return this.#alike !== undefined || this.#gang.length === 0;
  }

  fits(): boolean {
    if (this.#alike) {
      this.#capacity ??= this.#alike.resources.total(this.#alike.eligible);
      return this.#capacity >= this.#alike.request.count;
    }
    const placement = this.#gang.length === 0 ? [] : this.#engine.place(this.#gang, SEARCH_BUDGET);
    this.#placement = placement ?? this.#placement;
    return placement !== undefined;
  }

  /** The nodes of the last placement found, where `fits` is not cheap. */
  get nodesUsed(): Set<string> {
    return new Set(this.#placement.flat());
  }

  /** Returns those that were there to be lifted. */
  lift(occupants: Iterable<Occupant>): Occupant[] {
    return [...occupants].filter((occupant) => {
      const before = this.#capacityOf(occupant.node);
      if (!this.#engine.ledger.remove(occupant)) return false;
      if (this.#capacity !== undefined) this.#capacity += this.#capacityOf(occupant.node) - before;
      return this.#lifted.add(occupant);
    });
  }

  restore(occupants: Iterable<Occupant>): void {
    for (const occupant of occupants) {
      if (!this.#lifted.delete(occupant)) continue;
      const before = this.#capacityOf(occupant.node);
      this.#engine.ledger.add(occupant);
      if (this.#capacity !== undefined) this.#capacity += this.#capacityOf(occupant.node) - before;
    }
  }

  close(): void {
    this.restore(this.#lifted);
  }

  #capacityOf(name: string): number {
    const node = this.#capacity !== undefined && this.#engine.ledger.node(name);
    return node && this.#alike?.mayUse(node) ? this.#alike.resources.capacity(node.index) : 0;
  }
}

/** Whether an occupant's leaving could matter to a gang. */
export function isInTheWay(engine: Engine, gang: readonly PodSetRequest[], { node, shape }: Occupant): boolean {
  const info = engine.ledger.node(node);
  return (
    info !== undefined &&
    gang.some(
      (set) =>
        engine.now.sites.of(set.shape.spec).admits(info) || followsOtherPods(set.shape) || followsOtherPods(shape),
    )
  );
}
