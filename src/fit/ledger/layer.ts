import type { Occupant } from './ledger.ts';

/** Occupants that stay in the ledger, and are shown or hidden together. Only the ledger changes a layer. */
export class Layer {
  /** Hiding that one hides this one too. */
  readonly parent: Layer | undefined;
  /** A layer starts hidden, unless it has a parent. */
  isShown: boolean;
  /** By node index, what its occupants and its shown children take together of each of the room's columns. */
  readonly taken = new Map<number, number[]>();

  constructor(parent?: Layer) {
    this.parent = parent;
    this.isShown = parent !== undefined;
  }

  get root(): Layer {
    return this.parent?.root ?? this;
  }

  /** Whether its occupants count. */
  get isVisible(): boolean {
    return this.isShown && (this.parent?.isVisible ?? true);
  }
}

/** A set of occupants that is read without those of hidden layers. */
export class LayeredSet {
  readonly #plain = new Set<Occupant>();
  #layered: Map<Occupant, Layer> | undefined;

  get shown(): ReadonlySet<Occupant> {
    let shown: Set<Occupant> | undefined;
    if (this.#layered)
      for (const [occupant, { isVisible }] of this.#layered)
        if (isVisible) shown = (shown ?? new Set(this.#plain)).add(occupant);
    return shown ?? this.#plain;
  }

  /** Hidden or not. */
  get all(): Iterable<Occupant> {
    return this.#layered ? [...this.#plain, ...this.#layered.keys()] : this.#plain;
  }

  get layers(): Iterable<Layer> {
    return this.#layered?.values() ?? [];
  }

  get isEmpty(): boolean {
    return this.#plain.size === 0 && !this.#layered;
  }

  hasPlain(occupant: Occupant): boolean {
    return this.#plain.has(occupant);
  }

  layerOf(occupant: Occupant): Layer | undefined {
    return this.#layered?.get(occupant);
  }

  add(occupant: Occupant, layer: Layer | undefined): void {
    if (layer) this.#layered = (this.#layered ?? new Map<Occupant, Layer>()).set(occupant, layer);
    else this.#plain.add(occupant);
  }

  /** Returns whether it was there. */
  delete(occupant: Occupant): boolean {
    if (this.#plain.delete(occupant)) return true;
    if (!this.#layered?.delete(occupant)) return false;
    if (this.#layered.size === 0) this.#layered = undefined;
    return true;
  }
}
