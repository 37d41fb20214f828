import type { PoolRequirement } from '../../api/karpenter.ts';

/**
 * What Karpenter allows one label to be: a finite set of values, or all values but those. As in Karpenter, the empty
 * set also stands for DoesNotExist.
 */
export interface ValueSet {
  /** Whether `values` are the ones left out. */
  readonly complement: boolean;
  readonly values: ReadonlySet<string>;
  /** Inclusive bounds, which exclude whatever is no integer. Only a complement has any. */
  readonly min?: bigint | undefined;
  readonly max?: bigint | undefined;
  /** How many values must be left to choose from at launch; 0 if any number will do. */
  readonly minValues: number;
}

const NONE: ReadonlySet<string> = new Set();
const MAX_SHOWN = 3;

/** Undefined for an unknown operator, or a bound that is not exactly one integer. */
export function valueSetOf({
  operator,
  values = [],
  minValues = 0,
}: Omit<PoolRequirement, 'key'>): ValueSet | undefined {
  switch (operator) {
    case 'In':
    case 'NotIn':
      return { complement: operator === 'NotIn', values: new Set(values), minValues };
    case 'Exists':
    case 'DoesNotExist':
      return { complement: operator === 'Exists', values: NONE, minValues };
    default: {
      const bound = values.length === 1 ? integerOf(values[0] ?? '') : undefined;
      const bounds = bound === undefined ? undefined : boundsOf(operator, bound);
      return bounds && { complement: true, values: NONE, minValues, ...bounds };
    }
  }
}

function boundsOf(operator: string, bound: bigint): Pick<ValueSet, 'min' | 'max'> | undefined {
  if (operator === 'Gt') return { min: bound + 1n };
  if (operator === 'Gte') return { min: bound };
  if (operator === 'Lt') return { max: bound - 1n };
  return operator === 'Lte' ? { max: bound } : undefined;
}

export function allows(set: ValueSet, value: string): boolean {
  return set.values.has(value) !== set.complement && isWithin(set, value);
}

/** The values that both allow, with the larger `minValues`. */
export function intersect(a: ValueSet, b: ValueSet): ValueSet {
  const minValues = Math.max(a.minValues, b.minValues);
  if (!a.complement || !b.complement) {
    const [finite, other] = a.complement ? [b, a] : [a, b];
    return {
      complement: false,
      values: new Set([...finite.values].filter((value) => allows(other, value))),
      minValues,
    };
  }
  const min = a.min === undefined || (b.min !== undefined && b.min > a.min) ? b.min : a.min;
  const max = a.max === undefined || (b.max !== undefined && b.max < a.max) ? b.max : a.max;
  if (min !== undefined && max !== undefined && min > max) return { complement: false, values: NONE, minValues };
  const excluded = [...a.values, ...b.values].filter((value) => isWithin({ min, max }, value));
  return { complement: true, values: new Set(excluded), min, max, minValues };
}

/** How many values are allowed. A complement counts as endless even between bounds, as it does in Karpenter. */
export function countValues(set: ValueSet): number {
  return set.complement ? Number.POSITIVE_INFINITY : set.values.size;
}

/** Whether Karpenter reads the set as NotIn or DoesNotExist, which a node without the label satisfies. */
export function allowsAbsence(set: ValueSet): boolean {
  return set.complement === set.values.size > 0;
}

/** Whether one node could satisfy both, by a common value or by lacking the label. */
export function overlaps(a: ValueSet, b: ValueSet): boolean {
  return (allowsAbsence(a) && allowsAbsence(b)) || countValues(intersect(a, b)) > 0;
}

/** Such as `In [a, b, c, 4 more]` or `Gte 2 and NotIn [3]`. */
export function describeValueSet({ complement, values, min, max }: ValueSet): string {
  const shown = [...values].sort().slice(0, MAX_SHOWN);
  if (values.size > MAX_SHOWN) shown.push(`${values.size - MAX_SHOWN} more`);
  const parts = [
    min !== undefined && `Gte ${min}`,
    max !== undefined && `Lte ${max}`,
    values.size > 0 && `${complement ? 'NotIn' : 'In'} [${shown.join(', ')}]`,
  ];
  return parts.filter(Boolean).join(' and ') || (complement ? 'Exists' : 'DoesNotExist');
}

function isWithin({ min, max }: Pick<ValueSet, 'min' | 'max'>, value: string): boolean {
  if (min === undefined && max === undefined) return true;
  const integer = integerOf(value);
  return integer !== undefined && integer >= (min ?? integer) && integer <= (max ?? integer);
}

function integerOf(text: string): bigint | undefined {
  const integer = /^[+-]?\d{1,63}$/.test(text) ? BigInt(text) : undefined;
  return integer !== undefined && BigInt.asIntN(64, integer) === integer ? integer : undefined;
}
