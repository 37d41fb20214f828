import type { NodeFilter, View } from '../filter.ts';
import type { NodeInfo } from '../ledger.ts';
import type { PodShape } from '../shape.ts';

/** NodeResourcesFit for one pod shape. It reads the ledger's columns, so it follows every change by itself. */
export class NodeResources implements NodeFilter {
  readonly predicate = 'NodeResourcesFit';
  readonly #names: string[];
  readonly #amounts: number[];
  readonly #columns: Float64Array[];

  constructor({ requests }: PodShape, { room }: View) {
    this.#names = [...requests.keys()];
    this.#amounts = [...requests.values()];
    this.#columns = this.#names.map((name) => room.column(name) ?? new Float64Array(room.slack.length));
  }

  /** How many such pods the node with this index has room for. */
  capacity(index: number): number {
    let most = Number.POSITIVE_INFINITY;
    for (let r = 0; r < this.#columns.length; r++) {
      const free = (this.#columns[r] as Float64Array)[index] as number;
      const amount = this.#amounts[r] as number;
      if (free < amount) return 0;
      if (free < most * amount) most = Math.floor(free / amount);
    }
    return most;
  }

  hasRoom(index: number): boolean {
    for (let r = 0; r < this.#columns.length; r++) {
      if (((this.#columns[r] as Float64Array)[index] as number) < (this.#amounts[r] as number)) return false;
    }
    return true;
  }

  test({ index }: NodeInfo): readonly string[] | undefined {
    if (this.hasRoom(index)) return undefined;
    return this.#names
      .filter((_, r) => (this.#columns[r]?.[index] as number) < (this.#amounts[r] as number))
      .map((name) => (name === 'pods' ? 'too many pods' : `insufficient ${name}`));
  }
}
