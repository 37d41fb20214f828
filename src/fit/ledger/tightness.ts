import type { Ledger } from './ledger.ts';
import { BLOCK_BITS, BLOCK_SIZE, type Room } from './room.ts';

const known = new WeakMap<Room, Tightness>();

/** The nodes of each block in the order in which packing fills them. A block is sorted when it is asked for. */
export class Tightness {
  /** Node indexes. Each block keeps its place. */
  readonly order: Int32Array;
  readonly #room: Room;
  readonly #ranks: ArrayLike<number>;
  readonly #nodesVersion: number;
  /** By block, the room's version of it when it was sorted. */
  readonly #sortedAt: Float64Array;

  static of(ledger: Ledger, room: Room): Tightness {
    const last = known.get(room);
    if (last && last.#nodesVersion === ledger.nodesVersion && last.order.length === room.slack.length) return last;
    const tightness = new Tightness(ledger, room, last?.order);
    known.set(room, tightness);
    return tightness;
  }

  private constructor({ ranks, nodesVersion }: Ledger, room: Room, earlier: Int32Array | undefined) {
    const { length } = room.slack;
    this.order = earlier?.length === length ? earlier : Int32Array.from({ length }, (_, index) => index);
    this.#room = room;
    this.#ranks = ranks;
    this.#nodesVersion = nodesVersion;
    this.#sortedAt = new Float64Array(length >> BLOCK_BITS).fill(-1);
  }

  /** The position in `order` of the block's first node with at least this much slack, or else the block's end. */
  firstWith(block: number, least: number): number {
    const { order } = this;
    const { slack, versions } = this.#room;
    if (this.#sortedAt[block] !== versions[block]) this.#sort(block);
    let low = block << BLOCK_BITS;
    for (let high = low + BLOCK_SIZE; low < high; ) {
      const middle = (low + high) >> 1;
      if ((slack[order[middle] as number] as number) < least) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** By insertion, since mostly one node has moved. */
  #sort(block: number): void {
    const { order } = this;
    const { slack, versions } = this.#room;
    const ranks = this.#ranks;
    const start = block << BLOCK_BITS;
    for (let next = start + 1; next < start + BLOCK_SIZE; next++) {
      const index = order[next] as number;
      let position = next;
      for (; position > start; position--) {
        const before = order[position - 1] as number;
        const lead = (slack[before] as number) - (slack[index] as number) || (ranks[before] ?? 0) - (ranks[index] ?? 0);
        if (lead <= 0) break;
        order[position] = before;
      }
      order[position] = index;
    }
    this.#sortedAt[block] = versions[block] as number;
  }
}
