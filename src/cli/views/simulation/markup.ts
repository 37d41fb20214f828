/** HTML in which whatever is put in stays text, unless it was made here. */
import { printable } from '../../../api/printable.ts';

export interface Markup {
  readonly source: string;
}

type Part = Markup | string | number | undefined | readonly Part[];

export function html(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return { source: String.raw({ raw: strings }, ...parts.map(sourceOf)) };
}

/** Numbers are coordinates, for which a tenth of a pixel is enough. */
function sourceOf(part: Part): string {
  if (part === undefined) return '';
  if (typeof part === 'number') return String(Math.round(10 * part) / 10);
  if (typeof part === 'string') return printable(part).replace(/[&<>"']/g, (it) => `&#${it.charCodeAt(0)};`);
  return 'source' in part ? part.source : part.map(sourceOf).join('');
}
