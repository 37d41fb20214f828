import { parseNanos } from '../../api/quantity.ts';

const BINARY = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi'];

/** Sums of bytes and cores as a person would say them. It rounds down, so what is said to be free is. */
export function readable(resource: string, quantity: string): string {
  const value = Number(parseNanos(quantity) ?? 0n) / 1e9;
  if (resource === 'cpu') return String(value);
  const isBytes = resource === 'memory' || resource === 'ephemeral-storage' || resource.startsWith('hugepages-');
  const step = isBytes ? Math.min(BINARY.length, Math.floor(Math.log2(value) / 10)) : 0;
  return step > 0 ? `${Math.floor((10 * value) / 1024 ** step) / 10}${BINARY[step - 1]}` : String(value);
}
