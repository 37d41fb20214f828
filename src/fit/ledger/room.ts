import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Layer } from './layer.ts';

/** Nodes with neighbouring indexes are summarised together, in blocks of 2 to the power of this. */
export const BLOCK_BITS = 5;
export const BLOCK_SIZE = 2 ** BLOCK_BITS;

const GIB = 2 ** 30;
/** One free accelerator outweighs any plausible amount of CPU and memory. */
const ACCELERATOR_WEIGHT = 4096;
/** Devices advertised by the thousand are shares or tokens, and must not drown out the rest. */
const MAX_ACCELERATORS = 16;

/** By block, the least and the most that one of its nodes has free of a resource. */
export interface Bounds {
  readonly least: Float64Array;
  readonly most: Float64Array;
}

interface Column {
  readonly position: number;
  free: Float64Array;
  bounds: Bounds;
  /** It adds one to a node's slack for each `unit` that is free, up to `cap`. */
  readonly unit: number;
  readonly cap: number;
}

/**
 * Free room by resource and node index. It is kept in columns, so that testing a pod against thousands of nodes is a
 * scan of a few typed arrays, which can skip the blocks whose bounds rule them out.
 */
export class Room {
  readonly #byResource = new Map<string, Column>();
  readonly #columns: Column[] = [];
  #slack: Float64Array = new Float64Array(2 * BLOCK_SIZE);
  /** The blocks whose bounds are out of date, as flags and as a list. */
  readonly #isStale: boolean[] = [false, false];
  readonly #stale: number[] = [];
  readonly #layers = new Set<Layer>();

  /** Undefined for a resource that no node advertises. Valid until the next `reset`. */
  column(resource: string): Float64Array | undefined {
    return this.#byResource.get(resource)?.free;
  }

  /** Undefined for a resource that no node advertises. Valid until the next change. */
  bounds(resource: string): Bounds | undefined {
    for (let block = this.#stale.pop(); block !== undefined; block = this.#stale.pop()) {
      this.#isStale[block] = false;
      for (const column of this.#columns) summarise(column, block);
    }
    return this.#byResource.get(resource)?.bounds;
  }

  /** How empty each node is, as one number. Packing fills the node with the least slack first. */
  get slack(): Float64Array {
    return this.#slack;
  }

  /** Makes a node empty. Returns whether it brought a resource that no node had before. */
  reset(index: number, allocatable: Amounts): boolean {
    if (index >= this.#slack.length) this.#grow(2 * (index >> BLOCK_BITS));
    const known = this.#columns.length;
    for (const resource of allocatable.keys()) if (!this.#byResource.has(resource)) this.#addColumn(resource);
    for (const [resource, { free }] of this.#byResource) free[index] = allocatable.get(resource) ?? 0;
    for (const { taken } of this.#layers) taken.delete(index);
    this.#changed(index);
    return this.#columns.length > known;
  }

  /** A negative number of pods gives their room back. */
  charge(index: number, requests: Amounts, pods: number, layer?: Layer): void {
    if (layer) this.#record(index, requests, pods, layer);
    if (layer?.isShown === false) return;
    for (const [resource, amount] of requests) {
      const free = this.#byResource.get(resource)?.free;
      if (free) free[index] = (free[index] as number) - pods * amount;
    }
    this.#changed(index);
  }

  /** Takes a layer's room if it is hidden, and gives it back if it is shown. */
  toggle(layer: Layer): void {
    layer.isShown = !layer.isShown;
    const sign = layer.isShown ? 1 : -1;
    for (const [index, amounts] of layer.taken) {
      for (let position = 0; position < amounts.length; position++) {
        const { free } = this.#columns[position] as Column;
        free[index] = (free[index] as number) - sign * (amounts[position] as number);
      }
      this.#changed(index);
    }
  }

  isOverdrawn(index: number): boolean {
    return this.#columns.some(({ free }) => (free[index] as number) < 0);
  }

  #record(index: number, requests: Amounts, pods: number, layer: Layer): void {
    this.#layers.add(layer);
    const amounts = layer.taken.get(index) ?? this.#columns.map(() => 0);
    for (const [resource, amount] of requests) {
      const position = this.#byResource.get(resource)?.position;
      if (position !== undefined) amounts[position] = (amounts[position] as number) + pods * amount;
    }
    if (amounts.some((amount) => amount !== 0)) layer.taken.set(index, amounts);
    else layer.taken.delete(index);
  }

  #changed(index: number): void {
    let slack = 0;
    for (const { free, unit, cap } of this.#columns) {
      const amount = free[index] as number;
      if (amount > 0) slack += Math.min(amount, cap) / unit;
    }
    this.#slack[index] = slack;
    const block = index >> BLOCK_BITS;
    if (this.#isStale[block]) return;
    this.#isStale[block] = true;
    this.#stale.push(block);
  }

  #addColumn(resource: string): void {
    const { length } = this.#slack;
    const [free, bounds] = [new Float64Array(length), emptyBounds(length >> BLOCK_BITS)];
    const column = { position: this.#columns.length, free, bounds, ...weightOf(resource) };
    this.#columns.push(column);
    this.#byResource.set(resource, column);
  }

  #grow(blocks: number): void {
    for (const column of this.#columns) {
      const { least, most } = column.bounds;
      column.free = grown(column.free, blocks << BLOCK_BITS);
      column.bounds = { least: grown(least, blocks), most: grown(most, blocks) };
    }
    this.#slack = grown(this.#slack, blocks << BLOCK_BITS);
    while (this.#isStale.length < blocks) this.#isStale.push(false);
  }
}

function weightOf(resource: string): Pick<Column, 'unit' | 'cap'> {
  if (resource === 'cpu') return { unit: 1000, cap: Infinity };
  if (resource === 'memory') return { unit: 4 * GIB, cap: Infinity };
  return { unit: 1 / ACCELERATOR_WEIGHT, cap: isExtendedResource(resource) ? MAX_ACCELERATORS : 0 };
}

function summarise({ free, bounds }: Column, block: number): void {
  let least = Infinity;
  let most = -Infinity;
  for (let index = block << BLOCK_BITS, end = index + BLOCK_SIZE; index < end; index++) {
    const amount = free[index] as number;
    if (amount < least) least = amount;
    if (amount > most) most = amount;
  }
  bounds.least[block] = least;
  bounds.most[block] = most;
}

function emptyBounds(blocks: number): Bounds {
  return { least: new Float64Array(blocks), most: new Float64Array(blocks) };
}

function grown(values: Float64Array, length: number): Float64Array {
  const longer = new Float64Array(length);
  longer.set(values);
  return longer;
}
