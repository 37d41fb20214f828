/** Items that wait. Only an item that is in the lane may be removed. */
export interface Lane<T> {
  readonly first: T | undefined;
  push(item: T): void;
  remove(item: T): void;
}

export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A FIFO linked through its items, so that joining and leaving, at any place, take constant time. */
export class FifoLane<T extends Linked<T>> implements Lane<T> {
  #first: T | undefined;
  #last: T | undefined;

  get first(): T | undefined {
    return this.#first;
  }

  push(item: T): void {
    item.previous = this.#last;
    if (this.#last) this.#last.next = item;
    else this.#first = item;
    this.#last = item;
  }

  remove(item: T): void {
    if (item.previous) item.previous.next = item.next;
    else this.#first = item.next;
    if (item.next) item.next.previous = item.previous;
    else this.#last = item.previous;
    item.previous = undefined;
    item.next = undefined;
  }
}

interface Flow<T> extends Linked<Flow<T>> {
  readonly items: Lane<T>;
}

/** A lane for each flow of items. The flows take turns, so that one's backlog does not hold up the others. */
export class FairLane<T> implements Lane<T> {
  readonly #flowOf: (item: T) => unknown;
  readonly #newLane: () => Lane<T>;
  /** None is empty. */
  readonly #flows = new Map<unknown, Flow<T>>();
  readonly #turns = new FifoLane<Flow<T>>();

  constructor(flowOf: (item: T) => unknown, newLane: () => Lane<T>) {
    this.#flowOf = flowOf;
    this.#newLane = newLane;
  }

  get first(): T | undefined {
    return this.#turns.first?.items.first;
  }

  push(item: T): void {
    const name = this.#flowOf(item);
    let flow = this.#flows.get(name);
    if (!flow) {
      flow = { items: this.#newLane(), previous: undefined, next: undefined };
      this.#flows.set(name, flow);
      this.#turns.push(flow);
    }
    flow.items.push(item);
  }

  /** A flow has had its turn when the lane's first item is removed. */
  remove(item: T): void {
    const name = this.#flowOf(item);
    const flow = this.#flows.get(name) as Flow<T>;
    const wasFirst = item === this.first;
    flow.items.remove(item);
    if (flow.items.first && !wasFirst) return;
    this.#turns.remove(flow);
    if (flow.items.first) this.#turns.push(flow);
    else this.#flows.delete(name);
  }
}
