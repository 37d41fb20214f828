import { isJsonObject, own } from './meta.ts';

export type JsonObject = Record<string, unknown>;

/** Deep equality of two values as they would be serialised: an undefined property equals an absent one. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => sameJson(item, b[i]));
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  let unmatched = 0;
  for (const key in a) {
    if (a[key] === undefined) continue;
    if (!sameJson(a[key], own(b, key))) return false;
    unmatched++;
  }
  for (const key in b) if (b[key] !== undefined) unmatched--;
  return unmatched === 0;
}

/** The RFC 7386 merge patch that turns `from` into `to`, or undefined if they are the same. */
export function mergePatch(from: object | undefined, to: object | undefined): object | undefined {
  const before = (from ?? {}) as JsonObject;
  const after = (to ?? {}) as JsonObject;
  const changes: [string, unknown][] = [];
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const change = changeOf(own(before, key), own(after, key));
    if (change !== undefined) changes.push([key, change]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

function changeOf(from: unknown, to: unknown): unknown {
  if (isJsonObject(from) && isJsonObject(to)) return mergePatch(from, to);
  return sameJson(from, to) ? undefined : (to ?? null);
}
