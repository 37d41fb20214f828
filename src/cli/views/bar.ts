import type { Span } from '../terminal.ts';

const WIDTH = 20;

/** Empty only at 0 and full only from 1, so that a glance never misleads. */
export function bar(ratio: number): Span {
  const cells = ratio <= 0 ? 0 : ratio >= 1 ? WIDTH : Math.min(WIDTH - 1, Math.max(1, Math.round(ratio * WIDTH)));
  return [ratio > 1 ? 'magenta' : ratio === 1 ? 'yellow' : 'green', '█'.repeat(cells) + '░'.repeat(WIDTH - cells)];
}
