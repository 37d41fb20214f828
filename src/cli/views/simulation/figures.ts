/** Numbers as a person would say them. */

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** In its two largest units, such as `3h12m`. */
export function timeText(seconds: number): string {
  const whole = Math.round(seconds);
  const index = UNITS.findIndex(([, size]) => whole >= size);
  const [large, small] = [UNITS[index], UNITS[index + 1]];
  if (!large || !small) return `${whole}s`;
  const rest = Math.floor((whole % large[1]) / small[1]);
  return `${Math.floor(whole / large[1])}${large[0]}${rest > 0 ? `${rest}${small[0]}` : ''}`;
}

export function delayText(seconds: number): string {
  return seconds === 0 ? 'no change' : `${timeText(Math.abs(seconds))} ${seconds < 0 ? 'sooner' : 'later'}`;
}

/** The same in every locale. Only nothing is 0. */
export function numberText(value: number): string {
  if (value > 0 && value < 0.1) return '<0.1';
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 100 ? 1 : 0 });
}

export function percentText(ratio: number | null): string {
  return ratio === null ? '-' : `${numberText(100 * ratio)}%`;
}

export function countText(count: number, noun: string): string {
  return `${numberText(count)} ${noun}${count === 1 ? '' : 's'}`;
}
