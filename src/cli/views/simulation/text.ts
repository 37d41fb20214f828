/** A simulation in the terminal. */
import { columns, type Line, type Span } from '../../terminal.ts';
import type { Report } from './report.ts';
import {
  balanceTables,
  type Cell,
  changeSentences,
  estimateSentences,
  headline,
  legend,
  queueTable,
  resourceTable,
  sizeTable,
  stuckSentences,
  type Table,
} from './tables.ts';

const SHOWN_ROWS = 40;

export function reportLines(report: Report): Line[] {
  const { summary, changes, notes } = report;
  const tables = [queueTable(report), sizeTable(report), resourceTable(report) ?? []].flat();
  const blocks: Line[][] = [
    [[['bold', headline(report)], changes ? '; before → after the changes' : '']],
    ...tables.map(tableLines),
    dimmed(legend(report)),
    ...(changes ? [listLines(changeSentences(changes)), ...balanceTables(changes).map(tableLines)] : []),
    listLines(stuckSentences(summary)),
    listLines(estimateSentences(report)),
    dimmed(notes),
  ];
  return blocks.filter(({ length }) => length > 0).flatMap((block, index) => (index > 0 ? [[], ...block] : block));
}

function dimmed(sentences: readonly string[]): Line[] {
  return sentences.map((sentence) => [['dim', sentence]]);
}

function listLines(sentences: readonly string[]): Line[] {
  return sentences.map((sentence, index) => [index > 0 ? '  ' : '', sentence]);
}

function tableLines({ head, rows }: Table): Line[] {
  // The unit keeps its spelling, as in GPUs.
  const titles = head.map((title): Span => ['dim', /[A-Z]s$/.test(title) ? title : title.toUpperCase()]);
  const rest = rows.length - SHOWN_ROWS;
  return [
    ...columns([titles, ...rows.slice(0, SHOWN_ROWS).map((row) => row.map(spanOf))]),
    ...dimmed(rest > 0 ? [`and ${rest} more, which -o json lists`] : []),
  ];
}

function spanOf(cell: Cell): Span {
  if (typeof cell === 'string') return cell;
  const text = `${cell.before} → ${cell.after}`;
  return cell.isBetter === undefined ? text : [cell.isBetter ? 'green' : 'red', text];
}
