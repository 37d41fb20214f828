import { describe, expect, test } from 'vitest';
import { withProgress } from '../../../src/cli/simulate/progress.ts';
import { render } from '../../../src/cli/terminal.ts';
import { numberText, timeText } from '../../../src/cli/views/simulation/figures.ts';
import { reportPage } from '../../../src/cli/views/simulation/page.ts';
import { reportData } from '../../../src/cli/views/simulation/report.ts';
import { reportLines } from '../../../src/cli/views/simulation/text.ts';
import { compare } from '../../../src/sim/replay/comparison.ts';
import { summarize } from '../../../src/sim/replay/summary.ts';
import type { Json } from '../../harness/api.ts';
import { capacity, GPU, record } from '../sim/records.ts';

const side = (records) => ({ records, summary: summarize(records, capacity({ [GPU]: 8 })) });
const report = (records, earlier?, notes: string[] = []) => ({
  ...side(records),
  ...(earlier && { before: side(earlier), changes: compare(earlier, records) }),
  fit: 'enforce' as const,
  notes,
});

test.each([
  [0, '0s'],
  [59.6, '1m'],
  [61, '1m1s'],
  [3659, '1h'],
  [11_520, '3h12m'],
  [190_000, '2d4h'],
])('%d seconds are %s', (seconds, text) => expect(timeText(seconds)).toBe(text));

test('only nothing is shown as 0', () => {
  expect([0, 0.01, 12.34, 69_351].map(numberText)).toEqual(['0', '<0.1', '12.3', '69,351']);
});

test("users' text stays text, in the terminal and on the page", () => {
  const odd = '</title><script>"\u001b[31m\u202e';
  const job = { queue: odd, user: odd, line: 1 };
  const shown = report(
    [record(odd, job, [5, 9]), record(odd, { neverBecause: odd })],
    [record(odd, job, [0, 4])],
    [odd],
  );
  const [text, page] = [render(reportLines(shown), process.stdout), reportPage(shown)];
  expect(text).toContain('</title><script>"\\u001b[31m\\u202e');
  expect(page).toContain('&#60;/title&#62;&#60;script&#62;&#34;\\u001b[31m\\u202e');
  for (const raw of ['\u001b[31m\u202e', '\u202e']) expect(text + page).not.toContain(raw);
  expect(page).not.toContain('<script');
});

test('the page stays small for many jobs, queues and users', () => {
  const records = (wait) =>
    Array.from({ length: 5000 }, (_, i) =>
      record(`j${i}`, { submit: i, line: i + 1, queue: `q${i % 500}`, user: `u${i % 900}` }, [i + wait, i + wait + 5]),
    );
  const page = reportPage(report(records(3), records(7)));
  expect(page).toContain('and 301 more');
  expect(page.length).toBeLessThan(200_000);
});

test('the page has no broken number when nothing runs', () => {
  expect(reportPage(report([record('huge', { neverBecause: 'too big' })]))).not.toMatch(/NaN|Infinity|undefined/);
});

test('the data has every job in the order of its file, with null for what did not happen', () => {
  const starts = { kind: 'starts', start: 5, earliest: 4, latest: undefined, basis: 'history', waitsFor: [] };
  const { jobs }: Json = reportData(
    report([
      record('old', { line: 0, submit: -5 }, [-5, undefined]),
      record('c', { line: 4, estimate: { kind: 'later', after: 99, basis: 'limit' } }, [100, 101]),
      record('b', { line: 3, estimate: { kind: 'unknown', why: 'no history' }, neverBecause: 'too big' }),
      record('a', { line: 2, estimate: starts }, [5, 9]),
    ]),
  );
  expect(jobs).toMatchObject([
    { name: 'a', submit: 0, start: 5, end: 9, evictions: 0, estimate: { start: 5, earliest: 4, latest: null } },
    { name: 'b', start: null, end: null, neverBecause: 'too big', estimate: null, noEstimateBecause: 'no history' },
    { name: 'c', estimate: { start: null, earliest: 99, latest: null, basis: 'limit' } },
    { name: 'old', submit: -5, start: -5, end: null },
  ]);
});

describe('progress', () => {
  /** Each step takes a second. */
  function shown(steps, isTTY) {
    const writes: string[] = [];
    let now = 0;
    function* work() {
      for (now = 500; now < 1000 * steps; now += 1000) yield { submitted: 0, ended: now, total: 50_000, at: 7200 };
      return 'done';
    }
    const stream: Json = { isTTY, write: (text) => writes.push(text), on() {} };
    expect(withProgress('Simulating', work(), stream, () => now)).toBe('done');
    return writes;
  }

  test('of a short run is not shown', () => expect([shown(1, true), shown(5, false)]).toEqual([[], []]));

  test('in a log is a plain line now and then', () => {
    expect(shown(20, false)).toEqual([
      'Simulating: 5,500 of 50,000 jobs ended, 2h in\n',
      'Simulating: 15,500 of 50,000 jobs ended, 2h in\n',
    ]);
  });

  test('on a terminal is one line, which is erased', () => {
    expect(shown(2, true)).toEqual(['\rSimulating: 1,500 of 50,000 jobs ended, 2h in\x1b[K', '\r\x1b[K']);
  });
});
