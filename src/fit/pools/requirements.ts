import type { PoolRequirement } from '../../api/karpenter.ts';
import type { Labels } from '../../api/meta.ts';
import { normalKey } from './label-keys.ts';
import { intersect, type ValueSet, valueSetOf } from './requirement.ts';

/** What each label may be, by the key's current spelling. */
export type Requirements = ReadonlyMap<string, ValueSet>;

/** Repeated keys intersect. Undefined if any expression is malformed. */
export function requirementsOf(expressions: Iterable<PoolRequirement>): Requirements | undefined {
  const requirements = new Map<string, ValueSet>();
  for (const expression of expressions) {
    const set = valueSetOf(expression);
    if (!set) return undefined;
    narrow(requirements, normalKey(expression.key), set);
  }
  return requirements;
}

export function intersectRequirements(a: Requirements, b: Requirements): Requirements {
  const both = new Map(a);
  for (const [key, set] of b) narrow(both, key, set);
  return both;
}

export function labelExpressions(labels: Labels | undefined): PoolRequirement[] {
  return Object.entries(labels ?? {}).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

function narrow(requirements: Map<string, ValueSet>, key: string, set: ValueSet): void {
  const before = requirements.get(key);
  requirements.set(key, before ? intersect(before, set) : set);
}
