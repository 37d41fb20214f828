import { isExtendedResource } from '../../../api/pod-requests.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import type { NodeFilter, View } from '../filter.ts';

/** NodeResourcesFit for one pod shape. It reads the ledger's columns, and so follows every change, until `detach`. */
export class NodeResources implements NodeFilter {
  readonly predicate = 'NodeResourcesFit';
  readonly #names: string[];
  readonly #amounts: number[];
  readonly #columns: Float64Array[];

  constructor({ requests }: PodShape, { room }: View) {
    // Accelerators run out first, so testing them first refuses most nodes with one comparison.
    this.#names = [...requests.keys()].sort((a, b) => Number(isExtendedResource(b)) - Number(isExtendedResource(a)));
    this.#amounts = this.#names.map((name) => requests.get(name) as number);
    this.#columns = this.#names.map((name) => room.column(name) ?? new Float64Array(room.slack.length));
  }

  /** The work of testing one node. */
  get work(): number {
    return 1 + (this.#columns.length >> 2);
  }

  /** From now on it reads copies of the columns. Those that are detached with the same map share them. */
  detach(copies: Map<string, Float64Array>): void {
    for (const [r, name] of this.#names.entries()) {
      const copy = copies.get(name) ?? (this.#columns[r] as Float64Array).slice();
      copies.set(name, copy);
      this.#columns[r] = copy;
    }
  }

  /** Takes the room of so many pods, or gives it back. It must have been detached. */
  take(index: number, pods: number): void {
    for (let r = 0; r < this.#columns.length; r++) {
      const column = this.#columns[r] as Float64Array;
      column[index] = (column[index] as number) - pods * (this.#amounts[r] as number);
    }
  }

  /** How many such pods the node with this index has room for. */
  capacity(index: number): number {
    let most = Number.POSITIVE_INFINITY;
    for (let r = 0; r < this.#columns.length; r++) {
      const free = (this.#columns[r] as Float64Array)[index] as number;
      const amount = this.#amounts[r] as number;
      // A node that came after the columns were copied has no entry, and so no room.
      if (!(free >= amount)) return 0;
      if (free < most * amount) most = Math.floor(free / amount);
    }
    return most;
  }

  hasRoom(index: number): boolean {
    for (let r = 0; r < this.#columns.length; r++) {
      if (!(((this.#columns[r] as Float64Array)[index] as number) >= (this.#amounts[r] as number))) return false;
    }
    return true;
  }

  test({ index }: NodeInfo): readonly string[] | undefined {
    if (this.hasRoom(index)) return undefined;
    return this.#names
      .filter((_, r) => (this.#columns[r]?.[index] as number) < (this.#amounts[r] as number))
      .map(causeFor);
  }
}

export function causeFor(resource: string): string {
  return resource === 'pods' ? 'too many pods' : `insufficient ${resource}`;
}
