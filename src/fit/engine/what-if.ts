import type { View } from '../filters/filter.ts';
import { isRepelledBy } from '../filters/predicates/inter-pod-affinity.ts';
import { hostPortsOf } from '../filters/predicates/node-ports.ts';
import { termsOf } from '../filters/predicates/pod-terms.ts';
import { isSpreadAgainst } from '../filters/predicates/pod-topology-spread.ts';
import { probesFor, soleAlike } from '../filters/probe.ts';
import type { Occupant } from '../ledger/ledger.ts';
import type { Placement, PodSetRequest, PodShape } from '../model/shape.ts';
import { identityOf } from '../placement/question.ts';
import { AlikeRoom } from './alike-room.ts';
import { followsOtherPods } from './changes.ts';
import type { Engine } from './engine.ts';

/** By node, how many pods of each pod set a placement puts there. */
export type Load = ReadonlyMap<string, readonly number[]>;

/**
 * Takes occupants off the ledger and puts them back, asking each time whether a gang fits. `close` undoes it all. Only
 * `fits` can run out of work, and in a later slice it gives the answers of the earlier ones.
 */
export class WhatIf {
  readonly #engine: Engine;
  readonly #gang: readonly PodSetRequest[];
  readonly #lifted = new Set<Occupant>();
  /** Set if the gang's pods are alike and independent. The ledger is then left alone, except in `onLedger`. */
  readonly #alike: AlikeRoom | undefined;
  #identity: number | undefined;
  /** Of the last placement found. */
  #load: Load | undefined;
  /** The occupants that have come or gone since that was last known to stand. */
  readonly #moved = new Set<Occupant>();

  constructor(engine: Engine, gang: readonly PodSetRequest[]) {
    this.#engine = engine;
    this.#gang = gang;
    const probe =
      gang.length === 1 && engine.ledger.placeholders.size === 0 ? soleAlike(probesFor(engine.now, gang)) : undefined;
    this.#alike = probe && new AlikeRoom(engine.ledger, probe);
  }

  /** Whether `fits` costs next to nothing. */
  get isCheap(): boolean {
    return this.#alike !== undefined || this.#gang.length === 0;
  }

  fits(): boolean {
    const { ledger, now } = this.#engine;
    if (this.#gang.length === 0) return true;
    if (this.#alike) {
      ledger.budget.spend(1);
      return this.#alike.isEnough;
    }
    this.#identity ??= identityOf(now, this.#gang);
    ledger.budget.count(10);
    const load = ledger.budget.step(`fits ${this.#identity} without ${this.#lifted.size}`, () => {
      if (this.stands()) return this.#load;
      const placement = this.#engine.sketch(this.#gang);
      return placement && this.#loadOf(placement);
    });
    if (load) this.load = load;
    return load !== undefined;
  }

  /**
   * Whether the last placement found still stands, which takes no search: no occupant that has come or gone since
   * matters to a rule of the gang, or has taken resources that it needs.
   */
  stands(): boolean {
    const { now, ledger } = this.#engine;
    const load = this.#load;
    if (!load) return false;
    const unrelated = new Set<PodShape>();
    for (const occupant of this.#moved) {
      const { shape, node } = occupant;
      ledger.budget.count(unrelated.has(shape) ? 4 : 10 * this.#gang.length);
      if (!unrelated.has(shape) && this.#gang.some((set) => areRelated(now, set.shape, shape))) return false;
      unrelated.add(shape);
      const pods = load.get(node);
      if (pods && !this.#lifted.has(occupant) && !this.#leavesRoom(occupant, pods)) return false;
    }
    this.#moved.clear();
    return true;
  }

  /** The last placement found, where `fits` is not cheap. A later slice may set it again, with the same occupants lifted. */
  get load(): Load | undefined {
    return this.#load;
  }

  set load(load: Load | undefined) {
    this.#load = load;
    this.#moved.clear();
  }

  /** Returns those that were there to be lifted. */
  lift(occupants: Iterable<Occupant>): Occupant[] {
    return [...occupants].filter((occupant) => {
      if (this.#lifted.has(occupant) || !this.#engine.ledger.has(occupant)) return false;
      if (this.#alike) this.#alike.release(occupant, 1);
      else this.#engine.ledger.remove(occupant);
      this.#lifted.add(occupant);
      this.#noteMove(occupant);
      return true;
    });
  }

  restore(occupants: Iterable<Occupant>): void {
    for (const occupant of occupants) {
      if (!this.#lifted.delete(occupant)) continue;
      if (this.#alike) this.#alike.release(occupant, -1);
      else this.#engine.ledger.add(occupant);
      this.#noteMove(occupant);
    }
  }

  /** Answers another question with all that is lifted out of the ledger. */
  onLedger<T>(ask: () => T): T {
    return this.#alike ? this.#engine.ledger.without(this.#lifted, ask) : ask();
  }

  close(): void {
    this.load = undefined;
    if (this.#alike) this.#lifted.clear();
    else this.restore(this.#lifted);
  }

  #noteMove(occupant: Occupant): void {
    if (this.#load && !this.#moved.delete(occupant)) this.#moved.add(occupant);
  }

  #leavesRoom({ node, shape }: Occupant, pods: readonly number[]): boolean {
    const { ledger } = this.#engine;
    const info = ledger.node(node);
    const hasPorts = ({ spec }: PodShape): boolean => hostPortsOf(spec).length > 0;
    if (!info || (hasPorts(shape) && this.#gang.some((set) => hasPorts(set.shape)))) return false;
    ledger.budget.count(shape.requests.size * pods.length);
    return shape.requests.keys().every((resource) => {
      const needed = this.#gang.reduce(
        (sum, set, i) => sum + (pods[i] ?? 0) * (set.shape.requests.get(resource) ?? 0),
        0,
      );
      return needed === 0 || needed <= (ledger.room.column(resource)?.[info.index] ?? 0);
    });
  }

  #loadOf(placement: Placement): Load {
    const load = new Map<string, number[]>();
    for (const [set, nodes] of placement.entries()) {
      this.#engine.ledger.budget.count(nodes.length);
      for (const node of nodes) {
        let pods = load.get(node);
        if (!pods) {
          pods = placement.map(() => 0);
          load.set(node, pods);
        }
        pods[set] = (pods[set] as number) + 1;
      }
    }
    return load;
  }
}

/** Whether the other pod could bear on where this one goes, from whatever node. */
function areRelated(view: View, shape: PodShape, other: PodShape): boolean {
  return (
    (shape.spec.volumes !== undefined && other.spec.volumes !== undefined) ||
    isRepelledBy(shape, other, view) ||
    isRepelledBy(other, shape, view) ||
    termsOf(shape, 'podAffinity').some((term) => term.covers(other, view)) ||
    isSpreadAgainst(shape, other)
  );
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
