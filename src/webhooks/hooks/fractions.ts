/**
 * A copy in which fractional requests and limits are strings. A Pod takes `cpu: 0.5`, but a CRD's schema takes only
 * integers and strings, and is applied after the mutating webhooks.
 */
export function withQuotedFractions<T>(value: T, path: readonly string[] = []): T {
  if (Array.isArray(value)) return value.map((item) => withQuotedFractions(item)) as T;
  if (typeof value === 'object' && value !== null) {
    const entries = Object.entries(value).map(([key, item]) => [key, withQuotedFractions(item, [...path, key])]);
    return Object.fromEntries(entries) as T;
  }
  const isAmount = path.at(-3) === 'resources' && ['requests', 'limits'].includes(path.at(-2) ?? '');
  return isAmount && typeof value === 'number' && !Number.isInteger(value) ? (String(value) as T) : value;
}
