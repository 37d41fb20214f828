import type { OptionValues } from 'commander';
import { Core, type Snapshot } from '../../admission/index.ts';
import { EXPECTED_DURATION } from '../../api/keys.ts';
import { messageOf } from '../../kube/errors.ts';
import { some } from '../../reports/job-ref.ts';
import { capacityOf } from '../../sim/replay/capacity.ts';
import { compare, withQueuesOf } from '../../sim/replay/comparison.ts';
import { type JobRecord, replay } from '../../sim/replay/replay.ts';
import { summarize } from '../../sim/replay/summary.ts';
import { measureIn, measureOf, resourcesOf } from '../../sim/replay/usage.ts';
import { withSession } from '../cluster/session.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { SIMULATED_TUNING, type SimulateFlags } from '../settings/simulate-flags.ts';
import { applyChanges } from '../simulate/changes.ts';
import { readClusterFiles, type StartingCluster } from '../simulate/cluster-files.ts';
import { withJobNames } from '../simulate/job-names.ts';
import { readLiveCluster } from '../simulate/live-cluster.ts';
import { withProgress } from '../simulate/progress.ts';
import { readTrace } from '../simulate/trace.ts';
import { render, write } from '../terminal.ts';
import { dataText } from '../views/data.ts';
import { reportPage } from '../views/simulation/page.ts';
import { type Report, reportData, type Side } from '../views/simulation/report.ts';
import { reportLines } from '../views/simulation/text.ts';

export async function run(flags: SimulateFlags & OptionValues): Promise<ExitCode> {
  const { filename, trace, column, estimates, output, ...connection } = flags;
  if ([...(filename ?? []), ...(flags.with ?? []), trace].filter((file) => file === '-').length > 1)
    throw new Failure('standard input can be read only once');
  if (trace === undefined && (column || estimates))
    throw new Failure(`${column ? '--column' : '--estimates'} is about the jobs of a trace: give one with --trace`);
  const cluster = filename ? await readClusterFiles(filename, flags) : await withSession(connection, readLiveCluster);
  const report = await simulate(cluster, flags);
  await write(textOf(report, output)).catch((error) => {
    throw new Failure(`cannot write the answer: ${messageOf(error)}`);
  });
  return EXIT.ok;
}

async function simulate(cluster: StartingCluster, flags: SimulateFlags & OptionValues): Promise<Report> {
  const { core, now, tuning, finished, classes } = cluster;
  const notes = new Set(cluster.notes);
  const start = tuned(core.snapshot(), flags);
  const changed = flags.with && Core.from(start);
  if (changed) for (const note of await applyChanges(changed, flags.with ?? [], now, classes)) notes.add(note);
  const others = changed ? [changed] : [];
  const jobs =
    flags.trace === undefined
      ? []
      : await readTrace(flags.trace, { columns: flags.column, core, others, classes, notes });

  const play = (title: string, snapshot: Snapshot, estimates?: boolean): JobRecord[] =>
    withJobNames(withProgress(title, replay(snapshot, jobs, { now, timing: tuning, finished, estimates })), snapshot);
  const earlier = changed && play('Before the changes', start);
  const final = changed?.snapshot() ?? start;
  const records = play(changed ? 'After the changes' : 'Simulating', final, flags.estimates);
  if (records.length === 0) throw new Failure('there is no job to run', ['give some with --trace FILE']);

  const { measure: resource } = flags;
  const asked = resourcesOf(records);
  if (resource !== undefined && !asked.includes(resource))
    notes.add(`No job asks for ${resource}, so --measure is ignored`);
  const measure = resource !== undefined && asked.includes(resource) ? measureIn([resource]) : measureOf(records);
  const sideOf = (snapshot: Snapshot, played: JobRecord[]): Side => ({
    records: played,
    summary: summarize(played, capacityOf(snapshot), measure),
  });
  return {
    ...sideOf(final, earlier ? withQueuesOf(earlier, records) : records),
    before: earlier && sideOf(start, withQueuesOf(records, earlier)),
    changes: earlier && compare(earlier, records),
    fit: start.policy.fit,
    notes: [...notes, ...endlessNote(records)],
  };
}

/** A flag that is not given leaves the setting as the cluster has it. */
function tuned(snapshot: Snapshot, flags: OptionValues): Snapshot {
  const given = Object.entries(SIMULATED_TUNING)
    .map(([setting, option]) => [setting, flags[option.attributeName()]])
    .filter(([, value]) => value !== undefined);
  return { ...snapshot, policy: { ...snapshot.policy, ...Object.fromEntries(given) } };
}

function endlessNote(records: readonly JobRecord[]): string[] {
  const names = records
    .filter(({ job, start }) => job.duration === Infinity && start !== undefined)
    .map(({ job }) => job.name);
  const remedy = `give them the annotation ${EXPECTED_DURATION} or a time limit`;
  return names.length > 0 ? [`Taken to run for ever, for lack of a run time: ${some(names)}; ${remedy}`] : [];
}

function textOf(report: Report, output: SimulateFlags['output'] = 'text'): string {
  if (output === 'text') return render(reportLines(report), process.stdout);
  return output === 'html' ? reportPage(report) : dataText(reportData(report), output);
}
