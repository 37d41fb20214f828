import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';

const GIB = 2 ** 30;
/** One free accelerator outweighs any plausible amount of CPU and memory. */
const ACCELERATOR_WEIGHT = 4096;
/** Devices advertised by the thousand are shares or tokens, and must not drown out the rest. */
const MAX_ACCELERATORS = 16;

/**
 * Free room by resource and node index. It is kept in columns, so that testing a pod against thousands of nodes is a
 * scan of a few typed arrays.
 */
export class Room {
  readonly #columns = new Map<string, Float64Array>();
  #slack: Float64Array = new Float64Array(64);

  /** Undefined for a resource that no node advertises. Valid until the next `reset`. */
  column(resource: string): Float64Array | undefined {
    return this.#columns.get(resource);
  }

  /** How empty each node is, as one number. Packing fills the node with the least slack first. */
  get slack(): Float64Array {
    return this.#slack;
  }

  /** Makes a node empty. Returns whether it brought a resource that no node had before. */
  reset(index: number, allocatable: Amounts): boolean {
    if (index >= this.#slack.length) this.#grow(2 * index);
    const known = this.#columns.size;
    for (const resource of allocatable.keys()) {
      if (!this.#columns.has(resource)) this.#columns.set(resource, new Float64Array(this.#slack.length));
    }
    for (const [resource, column] of this.#columns) column[index] = allocatable.get(resource) ?? 0;
    this.#measure(index);
    return this.#columns.size > known;
  }

  /** A negative number of pods gives their room back. */
  charge(index: number, requests: Amounts, pods: number): void {
    for (const [resource, amount] of requests) {
      const column = this.#columns.get(resource);
      if (column) column[index] = (column[index] as number) - pods * amount;
    }
    this.#measure(index);
  }

  isOverdrawn(index: number): boolean {
    return this.#columns.values().some((column) => (column[index] as number) < 0);
  }

  #measure(index: number): void {
    let slack = 0;
    for (const [resource, column] of this.#columns) {
      const free = column[index] as number;
      if (free <= 0) continue;
      if (resource === 'cpu') slack += free / 1000;
      else if (resource === 'memory') slack += free / (4 * GIB);
      else if (isExtendedResource(resource)) slack += Math.min(free, MAX_ACCELERATORS) * ACCELERATOR_WEIGHT;
    }
    this.#slack[index] = slack;
  }

  #grow(length: number): void {
    const grown = (column: Float64Array): Float64Array => {
      const longer = new Float64Array(length);
      longer.set(column);
      return longer;
    };
    for (const [resource, column] of this.#columns) this.#columns.set(resource, grown(column));
    this.#slack = grown(this.#slack);
  }
}
