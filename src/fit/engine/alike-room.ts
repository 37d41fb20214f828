import type { Probe } from '../filters/probe.ts';
import type { Ledger, Occupant } from '../ledger/ledger.ts';

/** Counts the alike, independent pods that the nodes would take if some occupants left. It never changes the ledger. */
export class AlikeRoom {
  readonly #ledger: Ledger;
  readonly #probe: Probe;
  readonly #requests: { resource: string; amount: number }[];
  /** By name, what would be free of each request. It is empty for a node that the pods cannot use. */
  readonly #free = new Map<string, number[]>();
  /** The pods that there is room for as things are, and how many more there would be room for. */
  #capacity: number | undefined;
  #gained = 0;

  constructor(ledger: Ledger, probe: Probe) {
    this.#ledger = ledger;
    this.#probe = probe;
    this.#requests = Array.from(probe.request.shape.requests, ([resource, amount]) => ({ resource, amount }));
  }

  get isEnough(): boolean {
    this.#capacity ??= this.#probe.scan().total();
    return this.#capacity + this.#gained >= this.#probe.request.count;
  }

  /** Counts an occupant's room as free, or with a negative sign as taken again. */
  release({ node, shape, pods = 1 }: Occupant, sign: 1 | -1): void {
    const free = this.#free.get(node) ?? this.#read(node);
    this.#ledger.budget.count(1 + free.length);
    if (free.length === 0) return;
    let [before, after] = [Infinity, Infinity];
    for (let r = 0; r < free.length; r++) {
      const { resource, amount } = this.#requests[r] as { resource: string; amount: number };
      before = Math.min(before, Math.floor((free[r] as number) / amount));
      free[r] = (free[r] as number) + sign * pods * (shape.requests.get(resource) ?? 0);
      after = Math.min(after, Math.floor((free[r] as number) / amount));
    }
    this.#gained += Math.max(0, after) - Math.max(0, before);
  }

  #read(name: string): number[] {
    const { room } = this.#ledger;
    const node = this.#ledger.node(name);
    const isUsable = node && this.#probe.mayUse(node);
    const free = isUsable ? this.#requests.map(({ resource }) => room.column(resource)?.[node.index] ?? 0) : [];
    this.#free.set(name, free);
    return free;
  }
}
