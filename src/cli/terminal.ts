/** What the commands print. Text from a cluster or a file stays text. */
import { styleText } from 'node:util';
import { printable } from '../api/printable.ts';

export type Style = Parameters<typeof styleText>[0];

/** A part of a line: plain text, or text with the style that it has on a terminal. */
export type Span = string | readonly [style: Style, text: string];
export type Line = readonly Span[];

export function render(lines: readonly Line[], stream: NodeJS.WriteStream): string {
  const show = (span: Span): string =>
    typeof span === 'string' ? printable(span) : styleText(span[0], printable(span[1]), { stream });
  return lines.map((line) => `${line.map(show).join('').trimEnd()}\n`).join('');
}

/** Pads every cell but a row's last, so that the columns line up. */
export function columns(rows: readonly Line[], gap = '  '): Line[] {
  const widthOf = (span: Span): number => printable(typeof span === 'string' ? span : span[1]).length;
  const widths: number[] = [];
  for (const row of rows) {
    for (const [index, cell] of row.slice(0, -1).entries()) widths[index] = Math.max(widths[index] ?? 0, widthOf(cell));
  }
  return rows.map((row) =>
    row.flatMap((cell, index) =>
      index === row.length - 1 ? [cell] : [cell, ' '.repeat((widths[index] ?? 0) - widthOf(cell)) + gap],
    ),
  );
}

/** Resolves once the text has left the process, which may then exit. A reader that has gone is no error. */
export function write(text: string, stream: NodeJS.WriteStream = process.stdout): Promise<void> {
  if (stream.listenerCount('error') === 0) stream.on('error', () => {});
  return new Promise((resolve, reject) => {
    stream.write(text, (error?: NodeJS.ErrnoException | null) =>
      error && error.code !== 'EPIPE' ? reject(error) : resolve(),
    );
  });
}
