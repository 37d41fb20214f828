/** How far a long replay has got, on standard error. A short one says nothing. */
import type { Progress } from '../../sim/replay/replay.ts';
import { numberText, timeText } from '../views/simulation/figures.ts';

/** A terminal has one line, which is rewritten and in the end erased. A log gets a line now and then. */
const ON_TERMINAL = { firstMs: 1000, everyMs: 200, start: '\r', end: '\x1b[K', last: '\r\x1b[K' };
const IN_LOG = { firstMs: 5000, everyMs: 10_000, start: '', end: '\n', last: '' };

export function withProgress<T>(
  title: string,
  steps: Iterator<Progress | undefined, T>,
  stream: Pick<NodeJS.WriteStream, 'isTTY' | 'write' | 'on'> = process.stderr,
  clock: () => number = () => performance.now(),
): T {
  const { firstMs, everyMs, start, end, last } = stream.isTTY ? ON_TERMINAL : IN_LOG;
  // A reader that has gone is no reason to stop.
  stream.on('error', () => {});
  let dueAt = clock() + firstMs;
  let hasShown = false;
  let progress: Progress | undefined;
  let step = steps.next();
  for (; !step.done; step = steps.next()) {
    progress = step.value ?? progress;
    if (!progress || clock() < dueAt) continue;
    const { ended, total, at } = progress;
    const jobs = total > 0 ? `${numberText(ended)} of ${numberText(total)} jobs ended, ` : '';
    stream.write(`${start}${title}: ${jobs}${timeText(at)} in${end}`);
    dueAt = clock() + everyMs;
    hasShown = true;
  }
  if (hasShown && last) stream.write(last);
  return step.value;
}
