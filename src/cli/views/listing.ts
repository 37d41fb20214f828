import type { Line } from '../terminal.ts';

/** Enough for all of Kueue's CRDs. */
const SHOWN = 12;

/** The lines of the first few items, and where to find the rest. */
export function firstOf<T>(items: readonly T[], linesOf: (item: T) => Line[]): Line[] {
  const rest: Line[] = [['  ', ['dim', `and ${items.length - SHOWN} more, which -o json lists`]]];
  return [...items.slice(0, SHOWN).flatMap(linesOf), ...(items.length > SHOWN ? rest : [])];
}
