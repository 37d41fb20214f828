import { isJsonObject, own } from '../meta.ts';
import { parseNanos } from '../quantity.ts';

const QUANTITY_MAPS = new Set(['requests', 'limits', 'overhead', 'resourceUsage']);
/** An empty selector matches everything and an absent one nothing. */
const SELECTORS = new Set(['labelSelector', 'namespaceSelector']);

interface Pair {
  a: unknown;
  b: unknown;
  field: string;
  parent: string;
}

/**
 * Whether two pieces of JSON mean the same to Kubernetes. A typed client that reads an object and writes it back
 * respells its quantities and adds or drops empty maps and lists, which is no change. It does not recurse, since
 * an opaque pod spec can nest deeper than the stack.
 */
export function equivalent(left: unknown, right: unknown): boolean {
  const pending: Pair[] = [{ a: left, b: right, field: '', parent: '' }];
  for (let pair = pending.pop(); pair; pair = pending.pop()) {
    if (!sameAtTop(pair, pending)) return false;
  }
  return true;
}

function sameAtTop({ a, b, field, parent }: Pair, pending: Pair[]): boolean {
  if ((a ?? undefined) === (b ?? undefined)) return true;
  if (SELECTORS.has(field) && !(a && b)) return false;
  const [listA, listB] = [a ?? [], b ?? []];
  if (Array.isArray(listA) && Array.isArray(listB)) {
    for (const [i, item] of listA.entries()) pending.push({ a: item, b: listB[i], field: '', parent: '' });
    return listA.length === listB.length;
  }
  const [mapA, mapB] = [a ?? {}, b ?? {}];
  if (isJsonObject(mapA) && isJsonObject(mapB)) {
    for (const key of new Set([...Object.keys(mapA), ...Object.keys(mapB)])) {
      pending.push({ a: own(mapA, key), b: own(mapB, key), field: key, parent: field });
    }
    return true;
  }
  return QUANTITY_MAPS.has(parent) && nanosIn(a) !== undefined && nanosIn(a) === nanosIn(b);
}

function nanosIn(value: unknown): bigint | undefined {
  return typeof value === 'string' || typeof value === 'number' ? parseNanos(value) : undefined;
}
