/** A seeded trace of short jobs by named users, unlike the ITP trace in every way that it can be. */
import type { TraceJob } from '../../../src/sim/replay/replay.ts';
import { GPU } from '../../harness/builders.ts';
import { Dice } from '../../oracle/dice.ts';

const [USERS, TEAMS, DAY] = [40, 4, 86_400];

/**
 * Each user has three kinds of job, and submits them singly or in sweeps, mostly by day. Run times are log-normal about
 * the kind's own median, a fifth of the jobs fail early, and names say nothing. A user gives all jobs one generous limit.
 */
export function shortJobs(seed: string, days: number): TraceJob[] {
  const dice = new Dice(seed);
  const uniform = (): number => dice.between(1, 1e6) / (1e6 + 1);
  const logNormal = (median: number, sigma: number): number =>
    median * Math.exp(sigma * Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()));
  const jobs: Omit<TraceJob, 'name' | 'line'>[] = [];
  for (let index = 0; index < USERS; index++) {
    const [user, team, typical] = [`user-${index}`, `team-${index % TEAMS}`, logNormal(300, 1)];
    const kinds = dice.several(3, 3, () => ({
      median: logNormal(typical, 0.7),
      sigma: dice.pick(0.1, 0.4, 0.8, 1.2),
      gpus: dice.pick(1, 1, 1, 2, 2, 4, 8, 8, 16),
    }));
    const [limit, gap] = [3600 * dice.pick(4, 8, 24), logNormal(2400, 0.6)];
    for (let at = gap * uniform(); at < days * DAY; at += gap * Math.log(1 / uniform())) {
      if (uniform() > 0.65 + 0.35 * Math.sin((2 * Math.PI * at) / DAY)) continue;
      const { median, sigma, gpus } = dice.pick(...kinds);
      const pods = Math.ceil(gpus / 8);
      const common = { namespace: team, queue: team, user, limit, pods, requests: { [GPU]: String(gpus / pods) } };
      for (let n = dice.chance(15) ? dice.between(3, 12) : 1; n > 0; n--) {
        const duration = dice.chance(20) ? logNormal(25, 0.8) : logNormal(median, sigma);
        jobs.push({ ...common, submit: Math.round(at) + n, duration: Math.min(limit, Math.ceil(duration)) });
      }
    }
  }
  return jobs
    .sort((a, b) => a.submit - b.submit)
    .map((job, index) => ({ ...job, name: `job-${index}`, line: index + 2 }));
}
