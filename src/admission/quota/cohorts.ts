import type { Cohort } from '../../api/kueue/index.ts';
import { parseNanos, type Quantity } from '../../api/quantity.ts';
import { QuotaNode, quotasOf } from './quota-tree.ts';

/** Builds the cohorts' part of the quota trees. A cohort exists as soon as something names it. */
export class Cohorts {
  readonly nodes = new Map<string, QuotaNode>();
  readonly #objects: ReadonlyMap<string, Cohort>;

  constructor(objects: ReadonlyMap<string, Cohort>) {
    this.#objects = objects;
    for (const name of objects.keys()) this.resolve(name);
  }

  /** The cohort's node, or the names along the cycle that its parents lead into. */
  resolve(name: string): QuotaNode | { cycle: string[] } {
    const unbuilt: string[] = [];
    let above: string | undefined = name;
    for (; above && !this.nodes.has(above); above = this.#objects.get(above)?.spec?.parentName) {
      if (unbuilt.includes(above)) return { cycle: [...unbuilt.slice(unbuilt.indexOf(above)), above] };
      unbuilt.push(above);
    }
    let node = above ? this.nodes.get(above) : undefined;
    for (const next of unbuilt.reverse()) {
      const spec = this.#objects.get(next)?.spec;
      node = new QuotaNode(next, node, quotasOf(spec?.resourceGroups), weightOf(spec?.fairSharing));
      this.nodes.set(next, node);
    }
    return node as QuotaNode;
  }
}

export function weightOf(fairSharing: { weight?: Quantity } | undefined): number {
  return Math.max(0, Number(parseNanos(fairSharing?.weight ?? 1) ?? 0n) / 1e9);
}
