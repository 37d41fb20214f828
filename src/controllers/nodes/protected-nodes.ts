import { PENDING } from '../../admission/index.ts';

/**
 * Slots that are filled within this time cost no write. Karpenter is the quicker autoscaler: it waits 15 s between
 * choosing a node and removing it, and reads the node's annotations again at the end.
 */
export const UNFILLED_MS = 3000;
/** This bridges the gap between two promises, and the time that a new leader takes to plan the holds again. */
export const LINGER_MS = 5000;

/** Which nodes are to be protected, going by successive looks at the promised nodes. */
export class ProtectedNodes {
  /** With the time when each stops being protected, once it is no longer promised. */
  readonly #protected = new Map<string, number>();
  /** The other promised nodes, with the time when each is protected if it still has the same promise. */
  #awaited = new Map<string, { readonly id: number; readonly dueAt: number }>();

  get isEmpty(): boolean {
    return this.#protected.size + this.#awaited.size === 0;
  }

  /** When to look again even if no promise changes. */
  get dueAt(): number {
    const times = [...this.#protected.values(), ...this.#awaited.values().map(({ dueAt }) => dueAt)];
    return times.reduce((soonest, time) => Math.min(soonest, time), Infinity);
  }

  has(node: string): boolean {
    return this.#protected.has(node);
  }

  /** Takes over a node that an earlier leader has protected. */
  adopt(node: string): void {
    if (!this.has(node)) this.#protected.set(node, Infinity);
  }

  /** Returns the nodes that have begun or ceased to be protected. */
  update(promised: ReadonlyMap<string, number>, now: number): string[] {
    const changed: string[] = [];
    const awaited = this.#awaited;
    this.#awaited = new Map();
    for (const [node, id] of promised) {
      const known = awaited.get(node);
      const dueAt = known?.id === id ? known.dueAt : now + UNFILLED_MS;
      if (!this.has(node) && id !== PENDING && now < dueAt) this.#awaited.set(node, { id, dueAt });
      else {
        if (!this.has(node)) changed.push(node);
        this.#protected.set(node, Infinity);
      }
    }
    for (const [node, endsAt] of this.#protected) {
      if (promised.has(node)) continue;
      if (now < endsAt) this.#protected.set(node, Math.min(endsAt, now + LINGER_MS));
      else {
        this.#protected.delete(node);
        changed.push(node);
      }
    }
    return changed;
  }
}
