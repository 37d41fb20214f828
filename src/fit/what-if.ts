import { followsOtherPods } from './changes.ts';
import type { Engine } from './engine.ts';
import type { Occupant } from './ledger.ts';
import { type Probe, probesFor } from './probe.ts';
import type { Placement, PodSetRequest } from './shape.ts';

/** A what-if asks many times, so each search gets a small share of the usual budget. */
const SEARCH_BUDGET = 5000;

/** Takes occupants off the ledger and puts them back, asking each time whether a gang fits. `close` undoes it all. */
export class WhatIf {
  readonly #engine: Engine;
  readonly #gang: readonly PodSetRequest[];
  readonly #lifted = new Set<Occupant>();
  /** Set if the gang's pods are alike and independent. It then fits once the nodes' capacities add up. */
  readonly #alike: Probe | undefined;
  #capacity = 0;
  /** The last placement that `fits` found by searching. */
  #placement: Placement = [];

  constructor(engine: Engine, gang: readonly PodSetRequest[]) {
    this.#engine = engine;
    this.#gang = gang;
    const [probe] = gang.length === 1 && engine.ledger.placeholders.size === 0 ? probesFor(engine.now, gang) : [];
    this.#alike = probe?.rules.length === 0 ? probe : undefined;
    for (const index of this.#alike?.site.eligible ?? []) this.#capacity += this.#alike?.resources.capacity(index) ?? 0;
  }

  /** Whether `fits` costs next to nothing. */
  get isCheap(): boolean {
    return this.#alike !== undefined || this.#gang.length === 0;
  }

  fits(): boolean {
    if (this.#alike) return this.#capacity >= this.#alike.request.count;
    const placement = this.#gang.length === 0 ? [] : this.#engine.place(this.#gang, SEARCH_BUDGET);
    this.#placement = placement ?? this.#placement;
    return placement !== undefined;
  }

  /** The nodes of the last placement found, where `fits` is not cheap. */
  get nodesUsed(): Set<string> {
    return new Set(this.#placement.flat());
  }

  /** Whether the occupant's leaving could matter to the gang. */
  isInTheWay({ node, shape }: Occupant): boolean {
    const info = this.#engine.ledger.node(node);
    return (
      info !== undefined &&
      this.#gang.some(
        (set) =>
          this.#engine.now.sites.of(set.shape.spec).admits(info) ||
          followsOtherPods(set.shape) ||
          followsOtherPods(shape),
      )
    );
  }

  /** Returns those that were there to be lifted. */
  lift(occupants: Iterable<Occupant>): Occupant[] {
    return [...occupants].filter((occupant) => {
      const before = this.#capacityOf(occupant.node);
      if (!this.#engine.ledger.remove(occupant)) return false;
      this.#capacity += this.#capacityOf(occupant.node) - before;
      return this.#lifted.add(occupant);
    });
  }

  restore(occupants: Iterable<Occupant>): void {
    for (const occupant of occupants) {
      if (!this.#lifted.delete(occupant)) continue;
      const before = this.#capacityOf(occupant.node);
      this.#engine.ledger.add(occupant);
      this.#capacity += this.#capacityOf(occupant.node) - before;
    }
  }

  close(): void {
    this.restore(this.#lifted);
  }

  #capacityOf(name: string): number {
    const node = this.#alike && this.#engine.ledger.node(name);
    return node && this.#alike?.site.admits(node) ? this.#alike.resources.capacity(node.index) : 0;
  }
}
