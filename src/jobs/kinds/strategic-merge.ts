/** The parts of a strategic merge patch that a TrainJob's patches need. */
import { isJsonObject } from '../../api/meta.ts';

/** Maps merge, and anything else is replaced. */
export function merged<T>(base: T, patch: T): T {
  if (!isJsonObject(base) || !isJsonObject(patch)) return patch ?? base;
  return { ...base, ...Object.fromEntries(Object.keys(patch).map((key) => [key, merged(base[key], patch[key])])) };
}

/** Entries merge by `key`, in the patch's order. Each other entry goes before the first of those that it stood before. */
export function mergedBy<T>(
  key: keyof T,
  base: T[] | undefined,
  patch: T[] | undefined,
  mergeEntry: (old: T, entry: T) => T = merged,
): T[] | undefined {
  if (!base || !patch) return patch ?? base;
  const others = base.filter((old) => !patch.some((entry) => entry[key] === old[key]));
  const patched = patch.flatMap((entry) => {
    const at = base.findIndex((old) => old[key] === entry[key]);
    const before = others.splice(0, others.filter((other) => base.indexOf(other) < at).length);
    return [...before, at < 0 ? entry : mergeEntry(base[at] as T, entry)];
  });
  return [...patched, ...others];
}
