import { isExtendedResource } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { Ledger } from './ledger.ts';
import { BLOCK_BITS, BLOCK_SIZE, type Bounds, type Room } from './room.ts';
import { Tightness } from './tightness.ts';

interface Request extends Bounds {
  readonly resource: string;
  readonly amount: number;
  readonly free: Float64Array;
}

/** For a list of nodes, where each stretch of nodes of one block starts, and then its length. */
const stretches = new WeakMap<Int32Array, number[]>();
/** And for each stretch, a bit for each node of the block that is in it. */
const stretchMasks = new WeakMap<Int32Array, Int32Array>();

/**
 * Questions about the room that some nodes have for alike pods. It skips the blocks whose bounds settle the answer,
 * which on a full cluster is nearly all. It is valid until the room changes, and counts its work.
 */
export class RoomScan {
  readonly #ledger: Ledger;
  readonly #room: Room;
  readonly #requests: Request[] = [];
  readonly #amounts: Amounts;
  readonly #nodes: Int32Array;
  readonly #starts: readonly number[];

  /** The list of node indexes must never change. */
  constructor({ ledger, room }: { ledger: Ledger; room: Room }, requests: Amounts, nodes: Int32Array) {
    this.#ledger = ledger;
    this.#room = room;
    this.#amounts = requests;
    this.#nodes = nodes;
    this.#starts = stretchesOf(nodes);
    for (const [resource, amount] of requests) {
      const free = room.column(resource) ?? new Float64Array(room.slack.length);
      const { least, most } = room.bounds(resource) ?? { least: free, most: free };
      // Accelerators run out first, so testing them first refuses most nodes with one comparison.
      this.#requests[isExtendedResource(resource) ? 'unshift' : 'push']({ resource, amount, free, least, most });
    }
  }

  /** How many such pods the nodes have room for together, counted no further than `enough`. */
  total(enough = Infinity): number {
    const [nodes, starts] = [this.#nodes, this.#starts];
    let [total, work] = [0, 0];
    for (let s = 0; s + 1 < starts.length && total < enough; s++, work++) {
      const start = starts[s] as number;
      if (this.#mostIn((nodes[start] as number) >> BLOCK_BITS) === 0) continue;
      for (let i = start, end = starts[s + 1] as number; i < end && total < enough; i++, work++)
        total += this.#capacity(nodes[i] as number);
    }
    this.#count(work);
    return total;
  }

  /** The index of the node with the least slack that has room for one, the first by name among equals. Otherwise -1. */
  tightest(except: readonly number[]): number {
    const [nodes, starts, { slack }, { ranks }] = [this.#nodes, this.#starts, this.#room, this.#ledger];
    const tightness = Tightness.of(this.#ledger, this.#room);
    const { order } = tightness;
    const masks = masksOf(nodes, starts);
    const needed = this.#room.slackFor(this.#amounts);
    let [best, least, rank, work] = [-1, Infinity, 0, starts.length];
    for (let s = 0; s < masks.length; s++) {
      const block = (nodes[starts[s] as number] as number) >> BLOCK_BITS;
      if (this.#mostIn(block) === 0) continue;
      work += 4;
      const first = tightness.firstWith(block, needed);
      const end = (block + 1) << BLOCK_BITS;
      for (let position = first; position < end; position++, work++) {
        const index = order[position] as number;
        const own = slack[index] as number;
        if (own > least || (own === least && (ranks[index] as number) > rank)) break;
        if (((masks[s] as number) & bitOf(index)) === 0 || this.#capacity(index) === 0 || except.includes(index))
          continue;
        best = index;
        least = own;
        rank = ranks[index] as number;
        break;
      }
    }
    this.#count(work);
    return best;
  }

  /** The resources that some node would be short of once each held as many such pods as it can. */
  exhausted(): string[] {
    const [nodes, starts] = [this.#nodes, this.#starts];
    const short: string[] = [];
    let [open, work] = [this.#requests, 0];
    for (let s = 0; s + 1 < starts.length && open.length > 0; s++, work++) {
      const start = starts[s] as number;
      const block = (nodes[start] as number) >> BLOCK_BITS;
      const most = this.#mostIn(block);
      for (const request of open) {
        if ((request.least[block] as number) >= (most + 1) * request.amount) continue;
        const end = starts[s + 1] as number;
        work += end - start;
        if (!this.#runsOut(request, start, end)) continue;
        short.push(request.resource);
        open = open.filter((other) => other !== request);
      }
    }
    this.#count(work);
    return short;
  }

  #count(nodes: number): void {
    this.#ledger.budget.count(nodes * (1 + (this.#requests.length >> 2)));
  }

  #runsOut({ free, amount }: Request, start: number, end: number): boolean {
    for (let i = start; i < end; i++) {
      const index = this.#nodes[i] as number;
      if ((free[index] as number) < (this.#capacity(index) + 1) * amount) return true;
    }
    return false;
  }

  #capacity(index: number): number {
    let pods = Infinity;
    for (const { free, amount } of this.#requests) {
      pods = within(pods, free[index] as number, amount);
      if (pods === 0) break;
    }
    return pods;
  }

  /** No node of the block has room for more pods than this. */
  #mostIn(block: number): number {
    let pods = Infinity;
    for (const { most, amount } of this.#requests) {
      pods = within(pods, most[block] as number, amount);
      if (pods === 0) break;
    }
    return pods;
  }
}

/** As many of these pods as there is enough for. */
function within(pods: number, free: number, amount: number): number {
  if (free < amount) return 0;
  return free < pods * amount ? Math.floor(free / amount) : pods;
}

function stretchesOf(nodes: Int32Array): readonly number[] {
  let starts = stretches.get(nodes);
  if (starts) return starts;
  starts = [];
  for (let i = 0; i < nodes.length; i++)
    if (i === 0 || (nodes[i] as number) >> BLOCK_BITS !== (nodes[i - 1] as number) >> BLOCK_BITS) starts.push(i);
  starts.push(nodes.length);
  stretches.set(nodes, starts);
  return starts;
}

function masksOf(nodes: Int32Array, starts: readonly number[]): Int32Array {
  let masks = stretchMasks.get(nodes);
  if (masks) return masks;
  masks = Int32Array.from(starts.slice(1), (end, s) =>
    nodes.subarray(starts[s], end).reduce((mask, index) => mask | bitOf(index), 0),
  );
  stretchMasks.set(nodes, masks);
  return masks;
}

function bitOf(index: number): number {
  return 1 << (index % BLOCK_SIZE);
}
