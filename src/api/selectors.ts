import { type Labels, own } from './meta.ts';

export interface Requirement {
  key: string;
  operator: string;
  values?: string[] | undefined;
}

export interface LabelSelector {
  matchLabels?: Labels | undefined;
  matchExpressions?: Requirement[] | undefined;
}

/** An absent selector matches nothing and an empty one everything. */
export function matchesSelector(selector: LabelSelector | null | undefined, labels: Labels | undefined): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) {
    if (own(labels, key) !== selector.matchLabels[key]) return false;
  }
  return selector.matchExpressions?.every((term) => satisfies(term, own(labels, term.key))) ?? true;
}

/** Whether a label's value, or its absence, satisfies a requirement. One that is malformed matches nothing. */
export function satisfies({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return values.length > 0 && (value === undefined || !values.includes(value));
    case 'Exists':
      return values.length === 0 && value !== undefined;
    case 'DoesNotExist':
      return values.length === 0 && value === undefined;
    case 'Gt':
    case 'Lt': {
      const have = int64(value);
      const bound = values.length === 1 ? int64(values[0]) : undefined;
      return have !== undefined && bound !== undefined && (operator === 'Gt' ? have > bound : have < bound);
    }
    default:
      return false;
  }
}

function int64(text: string | undefined): bigint | undefined {
  // A bound is also checked as a label value, which cannot start with a sign.
  if (text === undefined || !/^\d{1,63}$/.test(text)) return undefined;
  const value = BigInt(text);
  return value < 2n ** 63n ? value : undefined;
}
