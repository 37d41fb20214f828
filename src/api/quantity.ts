/** A Kubernetes quantity as it is on the wire. */
export type Quantity = string | number;
export type ResourceList = Record<string, Quantity>;

/** Amounts by resource name: millicores for `cpu`, whole units for the rest. */
export type Amounts = Map<string, number>;

const SYNTAX = /^([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?\d{1,3}))?$/;
const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const MAX_LENGTH = 64;
const NANO = 1_000_000_000n;
/** Kubernetes caps a quantity at the largest int64. */
const MAX_NANOS = (2n ** 63n - 1n) * NANO;

/** A cluster uses the same few quantities over and over. */
const parsed = new Map<Quantity, bigint>();
const MAX_PARSED = 4096;

export class QuantityError extends Error {
  constructor(quantity: unknown) {
    super(`${JSON.stringify(String(quantity).slice(0, MAX_LENGTH))} is not a quantity, such as 2, 500m or 1.5Gi`);
  }
}

/** The exact value in billionths, the finest that Kubernetes keeps, or undefined if it is no quantity. */
export function parseNanos(quantity: Quantity): bigint | undefined {
  const nanos = parsed.get(quantity) ?? parse(String(quantity));
  if (nanos === undefined || parsed.has(quantity)) return nanos;
  if (parsed.size >= MAX_PARSED) parsed.clear();
  parsed.set(quantity, nanos);
  return nanos;
}

function parse(text: string): bigint | undefined {
  const match = text.length <= MAX_LENGTH ? SYNTAX.exec(text) : null;
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', suffix = '', exponent = '0'] = match;
  if (whole === '' && fraction === '') return undefined;
  const binary = Math.max(0, BINARY.indexOf(suffix));
  const power = (binary ? 9 : 3 * DECIMAL.indexOf(suffix)) + Number(exponent) - fraction.length;
  const digits = BigInt(whole + fraction) << BigInt(10 * binary);
  const size = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  const capped = size > MAX_NANOS ? MAX_NANOS : size;
  return sign === '-' ? -capped : capped;
}

/** As {@link parseNanos}, for a quantity that must be valid. */
export function nanosOf(quantity: Quantity): bigint {
  const nanos = parseNanos(quantity);
  if (nanos === undefined) throw new QuantityError(quantity);
  return nanos;
}

/** Rounds up to the resource's unit, as kube-scheduler does. Exact up to 2^53 units. */
export function roundUp(resource: string, nanos: bigint): number {
  return Number(divideUp(nanos, resource === 'cpu' ? 1_000_000n : NANO));
}

export function amountOf(resource: string, quantity: Quantity): number {
  return roundUp(resource, nanosOf(quantity));
}

/** For objects that must not stop the others: what is negative or no quantity counts as nothing. */
export function amountOrZero(resource: string, quantity: Quantity): number {
  return Math.max(0, roundUp(resource, parseNanos(quantity) ?? 0n));
}

export function amountsOf(list: ResourceList | undefined): Amounts {
  return new Map(Object.entries(list ?? {}).map(([resource, quantity]) => [resource, amountOf(resource, quantity)]));
}

/** The canonical text of an amount: binary suffixes for bytes, decimal ones for the rest. */
export function formatAmount(resource: string, amount: number): string {
  if (amount === 0) return '0';
  const isBytes = resource === 'memory' || resource === 'ephemeral-storage' || resource.startsWith('hugepages-');
  const [base, suffixes] = isBytes && amount % 1024 === 0 ? [1024, BINARY] : [1000, DECIMAL];
  let step = suffixes.indexOf(resource === 'cpu' ? 'm' : '');
  let value = amount;
  for (; value % base === 0 && step < suffixes.length - 1; step++) value /= base;
  return `${BigInt(value)}${suffixes[step]}`;
}

export function formatAmounts(amounts: Amounts): Record<string, string> {
  return Object.fromEntries([...amounts].map(([resource, amount]) => [resource, formatAmount(resource, amount)]));
}

function divideUp(value: bigint, by: bigint): bigint {
  return value > 0n ? (value + by - 1n) / by : value / by;
}
