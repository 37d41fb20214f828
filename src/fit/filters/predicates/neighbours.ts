import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { isSeen, type View } from '../filter.ts';

/** The pods that a pod would share a node with: those in the ledger, and those of its gang that have been placed. */
export class Neighbours {
  readonly #view: View;
  readonly #placed = new Map<NodeInfo, Map<PodShape, number>>();

  constructor(view: View) {
    this.#view = view;
  }

  add(shape: PodShape, node: NodeInfo, change: number): void {
    const pods = this.#placed.get(node) ?? new Map<PodShape, number>();
    this.#placed.set(node, pods.set(shape, (pods.get(shape) ?? 0) + change));
    this.#view.ledger.budget.count(4);
  }

  /** It counts the work of reading each of their volumes once. */
  withVolumesOn(node: NodeInfo): [shape: PodShape, pods: number][] {
    const found: [PodShape, number][] = [];
    const note = (shape: PodShape, pods: number): void => {
      const { volumes } = shape.spec;
      this.#view.ledger.budget.count(1 + (volumes?.length ?? 0));
      if (volumes && pods > 0) found.push([shape, pods]);
    };
    for (const occupant of node.occupants)
      note(occupant.shape, isSeen(this.#view, occupant) ? (occupant.pods ?? 1) : 0);
    for (const [shape, pods] of this.#placed.get(node) ?? []) note(shape, pods);
    return found;
  }
}
