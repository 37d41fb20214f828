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
/** Added to the slack of a node that is to be filled last. It outweighs any node's own, and leaves that its precision. */
const LAST_RESORT = 2 ** 32;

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
  /** By block, a number that rises with every change to one of its nodes. */
  readonly versions: number[] = [0, 0];
  readonly #byResource = new Map<string, Column>();
  readonly #columns: Column[] = [];
  #slack: Float64Array = new Float64Array(2 * BLOCK_SIZE);
  readonly #lastResorts = new Set<number>();
  /** The blocks whose bounds are out of date, as flags and as a list. */
  readonly #isStale: boolean[] = [false, false];
  readonly #stale: number[] = [];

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

  /** The number of resources that some node advertises. */
  get width(): number {
    return this.#columns.length;
  }

  /** How empty each node is, as one number. Packing fills the node with the least slack first. */
  get slack(): Float64Array {
    return this.#slack;
  }

  /** The indexes of the nodes that have more slack than all the others, however full they are. */
  get lastResorts(): ReadonlySet<number> {
    return this.#lastResorts;
  }

  setLastResort(index: number, isLastResort: boolean): void {
    if (isLastResort) this.#lastResorts.add(index);
    else this.#lastResorts.delete(index);
    this.#changed(index);
  }

  /** A node's slack, whether or not it is a last resort. */
  emptiness(index: number): number {
    return (this.#slack[index] as number) - (this.#lastResorts.has(index) ? LAST_RESORT : 0);
  }

  /** A node with less slack than this has no room for the requests. */
  slackFor(requests: Amounts): number {
    let slack = 0;
    for (const [resource, amount] of requests) {
      const column = this.#byResource.get(resource);
      if (column) slack += Math.min(amount, column.cap) / column.unit;
    }
    // The same terms may round differently in another order.
    return slack * (1 - 1e-9);
  }

  /** Makes a node empty, also in these layers. Returns whether it brought a resource that no node had before. */
  reset(index: number, allocatable: Amounts, layers: Iterable<Layer> = []): boolean {
    if (index >= this.#slack.length) this.#grow(2 * (index >> BLOCK_BITS));
    const known = this.#columns.length;
    for (const resource of allocatable.keys()) if (!this.#byResource.has(resource)) this.#addColumn(resource);
    for (const [resource, { free }] of this.#byResource) free[index] = allocatable.get(resource) ?? 0;
    for (const layer of layers)
      for (let each: Layer | undefined = layer; each; each = each.parent) each.taken.delete(index);
    this.#changed(index);
    return this.#columns.length > known;
  }

  /** A negative number of pods gives their room back. */
  charge(index: number, requests: Amounts, pods: number, layer?: Layer): void {
    if (layer) {
      const amounts = Array.from(this.#byResource.keys(), (resource) => requests.get(resource) ?? 0);
      this.#take(index, amounts, pods, layer);
      return;
    }
    for (const [resource, amount] of requests) {
      const free = this.#byResource.get(resource)?.free;
      if (free) free[index] = (free[index] as number) - pods * amount;
    }
    this.#changed(index);
  }

  /** Takes a layer's room if it is hidden, and gives it back if it is shown. */
  toggle(layer: Layer): void {
    layer.isShown = !layer.isShown;
    for (const [index, amounts] of layer.taken) this.#take(index, amounts, layer.isShown ? 1 : -1, layer.parent);
  }

  /** Answers a question as if these nodes had what is free in `floor`, less what the layers of each take. */
  withEmptied<T>(floor: Room, layersByIndex: ReadonlyMap<number, Iterable<Layer>>, ask: () => T): T {
    const before = this.#columns.map(({ free }) => free.slice());
    const copy = (index: number, from: readonly (Float64Array | undefined)[]): void => {
      for (const { free, position } of this.#columns) free[index] = from[position]?.[index] ?? 0;
      this.#changed(index);
    };
    const emptied = Array.from(this.#byResource.keys(), (resource) => floor.column(resource));
    for (const [index, layers] of layersByIndex) {
      copy(index, emptied);
      for (const { isShown, taken } of new Set([...layers].map(({ root }) => root)))
        if (isShown) this.#take(index, taken.get(index) ?? [], 1);
    }
    try {
      return ask();
    } finally {
      for (const index of layersByIndex.keys()) copy(index, before);
    }
  }

  isOverdrawn(index: number): boolean {
    return this.#columns.some(({ free }) => (free[index] as number) < 0);
  }

  /** Adds amounts by column to a layer, and so on up to the room itself for as long as the layers are shown. */
  #take(index: number, amounts: readonly number[], times: number, layer?: Layer): void {
    for (; layer; layer = layer.parent) {
      const sums = layer.taken.get(index) ?? this.#columns.map(() => 0);
      let isEmpty = true;
      for (let position = 0; position < sums.length; position++) {
        sums[position] = (sums[position] as number) + times * (amounts[position] ?? 0);
        isEmpty &&= sums[position] === 0;
      }
      if (isEmpty) layer.taken.delete(index);
      else layer.taken.set(index, sums);
      if (!layer.isShown) return;
    }
    for (let position = 0; position < amounts.length; position++) {
      const { free } = this.#columns[position] as Column;
      free[index] = (free[index] as number) - times * (amounts[position] as number);
    }
    this.#changed(index);
  }

  #changed(index: number): void {
    let slack = 0;
    for (const { free, unit, cap } of this.#columns) {
      const amount = free[index] as number;
      if (amount > 0) slack += Math.min(amount, cap) / unit;
    }
    this.#slack[index] = this.#lastResorts.size > 0 && this.#lastResorts.has(index) ? slack + LAST_RESORT : slack;
    const block = index >> BLOCK_BITS;
    this.versions[block] = (this.versions[block] as number) + 1;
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
    while (this.versions.length < blocks) this.versions.push(0);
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
