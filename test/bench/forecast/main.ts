/**
 * `make bench-forecast`: how right and how fast estimates are. PARTS=exact,scale,itp,short picks some of it. SAMPLES is
 * how many jobs of a trace are judged, and the first DAYS of the ITP trace run on so many NODES.
 */
import { isDeepStrictEqual } from 'node:util';
import { formatDuration } from '../../../src/api/duration.ts';
import { forecastAndTruth } from '../../model/forecasts.ts';
import { forWorlds, scenario } from '../../model/scenarios.ts';
import { itpJobs } from '../replay/itp.ts';
import { type Accuracy, accuracy } from './accuracy.ts';
import { backlog, cost } from './scale.ts';
import { shortJobs } from './short-jobs.ts';

const { BERTH_UPSTREAM, PARTS = 'exact,scale,itp,short', SAMPLES, DAYS = '10', NODES = '150' } = process.env;
const WORLDS = 150;
const percent = (share: number): string => `${Math.round(100 * share)}%`;
const duration = (seconds: number): string => (seconds < Infinity ? formatDuration(1000 * seconds) : 'endless');

function report(what: string, figure: string, target: string, isMet: boolean): void {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${what}: ${figure} (target: ${target})`);
}

async function exact(): Promise<void> {
  let [all, right] = [0, 0];
  await forWorlds(scenario, WORLDS, (world: unknown) => {
    const { forecast, truth } = forecastAndTruth(world);
    all += Object.keys(truth).length;
    right += Object.keys(truth).filter((key) => isDeepStrictEqual(forecast[key], truth[key])).length;
  });
  report('exact run times, in random worlds', `${right} of ${all} estimates exact`, 'all', right === all);
}

function scale(): void {
  for (const basis of ['expected-duration', 'history'] as const) {
    const cluster = backlog(basis);
    for (const place of [100, 1000, 10_000]) {
      const { seconds, longestStepMs, estimate } = cost(cluster, cluster.waiting[place - 1] as string);
      const figure = `${seconds.toFixed(1)} s of CPU, ${Math.round(longestStepMs)} ms at a stretch, "${estimate.kind}"`;
      report(`2,000 nodes, job ${place} of 10,000 waiting, by ${basis}`, figure, '5 s', seconds < 5);
    }
  }
}

function trace(name: string, found: Accuracy): void {
  const { jobs, waiting, judged, sampled, medianWait, inRange, withinTwo, error, limitsError, rateError } = found;
  report(`${name}, of ${jobs} jobs`, `${percent(waiting)} wait`, '25%', waiting >= 0.25);
  console.log(
    `        ${sampled} of the ${judged} that waited over a minute; their median wait is ${duration(medianWait)}`,
  );
  report('  start within their range', percent(inRange), '80%', inRange >= 0.8);
  console.log(
    `        ${percent(found.tooLate)} start after it; ${percent(found.openEnded)} have a range without an end, ${percent(1 - found.withStart)} no start`,
  );
  console.log(
    `        the median range is ${duration(found.width)}, and ${found.relativeWidth.toFixed(1)} times the wait`,
  );
  report('  within a factor of 2', percent(withinTwo), '50%', withinTwo >= 0.5);
  report('  median error', duration(error), `half of ${duration(limitsError)}, by limits`, error <= limitsError / 2);
  report(
    '  median error',
    duration(error),
    `half of ${duration(rateError)}, by position ÷ rate`,
    error <= rateError / 2,
  );
}

if (PARTS.includes('exact')) await exact();
if (PARTS.includes('scale')) scale();
if (PARTS.includes('itp') && !BERTH_UPSTREAM) console.log('skipped the ITP trace: BERTH_UPSTREAM is not set');
if (PARTS.includes('itp') && BERTH_UPSTREAM) {
  const jobs = itpJobs(BERTH_UPSTREAM).filter(({ submit }) => submit < 86_400 * Number(DAYS));
  trace('ITP', accuracy(jobs, { nodes: Number(NODES), queues: 'tenants' }, Number(SAMPLES ?? 40)));
}
if (PARTS.includes('short'))
  trace('short jobs', accuracy(shortJobs('2', 1), { nodes: 14, queues: 'tenants' }, Number(SAMPLES ?? 60)));
