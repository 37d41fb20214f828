import { type QuotaNode, splitFlavorResource } from './quota-tree.ts';

/** Scales the share of a borrower of weight 0 above any other, while two of them still compare unweighted. */
const WEIGHTLESS = 1e200;

const lendableBy = new WeakMap<QuotaNode, Map<string, number>>();

/** How much a queue or a cohort borrows, in thousandths of what its parent could lend of the dominant resource. */
export function shareOf({ parent, cells, weight }: QuotaNode): number {
  if (!parent) return 0;
  const borrowed = new Map<string, number>();
  for (const { flavorResource, used, quota } of cells.values()) {
    if (used > quota) addToResource(borrowed, flavorResource, used - quota);
  }
  let share = 0;
  for (const [resource, amount] of borrowed) {
    const lendable = lendableOf(parent).get(resource);
    if (lendable) share = Math.max(share, (1000 * amount) / lendable);
  }
  return weight === 0 ? share * WEIGHTLESS : share / weight;
}

/** The share as users see it, which is infinite for a borrower of weight 0. */
export function weightedShare(node: QuotaNode): number {
  const share = shareOf(node);
  return node.weight === 0 && share > 0 ? Infinity : share;
}

/** Ceilings are fixed for the life of a tree. A parent can also lend in flavors that only its ancestors list. */
function lendableOf(node: QuotaNode): Map<string, number> {
  let lendable = lendableBy.get(node);
  if (!lendable) {
    lendable = new Map();
    for (const flavorResource of node.root.cells.keys())
      addToResource(lendable, flavorResource, node.cell(flavorResource).ceiling);
    lendableBy.set(node, lendable);
  }
  return lendable;
}

function addToResource(totals: Map<string, number>, flavorResource: string, amount: number): void {
  const [, resource] = splitFlavorResource(flavorResource);
  totals.set(resource, (totals.get(resource) ?? 0) + amount);
}
