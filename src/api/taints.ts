import type { Taint, Toleration } from './core.ts';

export function tolerates(tolerations: readonly Toleration[] | undefined, taint: Taint): boolean {
  return (tolerations ?? []).some(({ key, operator, value = '', effect }) => {
    if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
    if (operator === 'Gt') return isAbove(taint.value, value);
    if (operator === 'Lt') return isAbove(value, taint.value);
    return operator === 'Exists' || ((!operator || operator === 'Equal') && value === (taint.value ?? ''));
  });
}

/** Both must be 64-bit integers, written without a plus sign or leading zeros. */
function isAbove(a = '', b = ''): boolean {
  const isInteger = (text: string): boolean =>
    /^(0|-?[1-9]\d{0,18})$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  return isInteger(a) && isInteger(b) && BigInt(a) > BigInt(b);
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
  // A pod may have thousands, and only those with a key of `more` can be equal to one of them.
  const keys = new Set(more.map(({ key = '' }) => key));
  const present = new Set(tolerations.filter(({ key = '' }) => keys.has(key)).map(identity));
  const merged = [...tolerations];
  for (const toleration of more) {
    const id = identity(toleration);
    if (!present.has(id)) merged.push(toleration);
    present.add(id);
  }
  return merged;
}
