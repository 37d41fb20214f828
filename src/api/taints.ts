import type { Taint, Toleration } from './core.ts';

export function tolerates(tolerations: readonly Toleration[] | undefined, taint: Taint): boolean {
  return (tolerations ?? []).some(({ key, operator, value = '', effect }) => {
    if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
    return operator === 'Exists' || ((!operator || operator === 'Equal') && value === (taint.value ?? ''));
  });
}

/** The first taint that keeps a pod with these tolerations away. PreferNoSchedule only affects scoring. */
export function untolerated(
  taints: readonly Taint[] | undefined,
  tolerations: readonly Toleration[] | undefined,
): Taint | undefined {
  return taints?.find((taint) => taint.effect !== 'PreferNoSchedule' && !tolerates(tolerations, taint));
}

/** As kubectl writes it. */
export function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ''}:${effect}`;
}

/** The tolerations followed by those of `more` that they lack. */
export function mergeTolerations(
  tolerations: readonly Toleration[] = [],
  more: readonly Toleration[] = [],
): Toleration[] {
  const identity = ({ key = '', operator, value = '', effect = '' }: Toleration): string =>
    JSON.stringify([key, operator || 'Equal', value, effect]);
  const merged = [...tolerations];
  for (const toleration of more) {
    if (!merged.some((other) => identity(other) === identity(toleration))) merged.push(toleration);
  }
  return merged;
}
