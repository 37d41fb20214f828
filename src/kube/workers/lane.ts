export interface Linked<T> {
  previous: T | undefined;
  next: T | undefined;
}

/** A FIFO linked through its items, so that joining and leaving, at any place, take constant time. */
export class Lane<T extends Linked<T>> {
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

/** A FIFO for each owner. The owners take turns, so that one's backlog does not hold up the others. */
export class FairLane<T extends Linked<T> & { readonly owner: object }> {
  /** Next in turn first. None is empty. */
  readonly #lanes = new Map<object, Lane<T>>();

  get first(): T | undefined {
    return this.#lanes.values().next().value?.first;
  }

  push(item: T): void {
    const lane = this.#lanes.get(item.owner) ?? new Lane<T>();
    lane.push(item);
    this.#lanes.set(item.owner, lane);
  }

  remove(item: T): void {
    const lane = this.#lanes.get(item.owner);
    lane?.remove(item);
    this.#lanes.delete(item.owner);
    if (lane?.first) this.#lanes.set(item.owner, lane);
  }
}
