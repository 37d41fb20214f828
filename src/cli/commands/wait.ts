import { once } from 'node:events';
import type { OptionValues } from 'commander';
import { formatDuration } from '../../api/duration.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import { isAllowed } from '../../kube/access.ts';
import { pause } from '../../kube/pacing.ts';
import { type Explanation, isPointless } from '../../reports/explanation.ts';
import { label } from '../../reports/job-ref.ts';
import { installations } from '../cluster/installation.ts';
import { requireQueues } from '../cluster/reading.ts';
import { Session } from '../cluster/session.ts';
import { SERVING_RESOURCES, subjectOf, type Target, targetsOf } from '../cluster/subject.ts';
import { JobExplainer } from '../explain/job-explainer.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { type Line, render, write } from '../terminal.ts';
import { explanationLines, headline } from '../views/explanations.ts';
import { JobWatcher, type Progress, type WatchOptions } from '../wait/job-watcher.ts';
import { sharedReading } from '../wait/shared-reading.ts';

/** How long after the time-out an API server that does not answer is given up on. */
const OVERTIME_MS = 5000;

export async function run(session: Session, args: string[], values: OptionValues): Promise<ExitCode> {
  const { for: goal, timeout = Infinity } = values;
  const deadline = Date.now() + timeout;
  await requireQueues(session);
  const targets = await targetsOf(session, args);
  const endless = goal === 'finished' && targets.find(({ resource }) => SERVING_RESOURCES.includes(resource));
  if (endless) throw new Failure(`a ${endless.job.kind} never finishes: use --for admitted`);

  const [isKueues] = await Promise.all([runsKueue(session), requireWatches(session, targets)]);
  const latest = new Map(targets.map((target) => [target, unseenYet(target)]));
  const stop = new AbortController();
  const judging = new Session(session.client, session.flags);
  const explainer = sharedReading(() => JobExplainer.of(judging));
  const follow = async (target: Target): Promise<void> => {
    const note = (progress: Progress): void => void latest.set(target, progress);
    const last = await followOne(session, target, { goal, isKueues, explainer }, deadline, stop.signal, note);
    note(last);
    if (last.state === 'pointless') stop.abort();
  };
  const ended = timeout === Infinity ? once(stop.signal, 'abort') : pause(timeout + OVERTIME_MS, stop.signal);
  await Promise.race([Promise.all(targets.map(follow)), ended]);
  stop.abort();

  const progresses = [...latest.values()];
  const isOver = progresses.some(({ state }) => state === 'pointless');
  const result = isOver ? 'pointless' : progresses.every(({ state }) => state === 'reached') ? 'reached' : 'timeout';
  const items = progresses.map(({ explanation }) => explanation);
  // A goal that is reached is a fact, which rests on no judgement.
  if (result !== 'reached') session.adopt(judging);
  if (result === 'timeout') await tell([`Gave up after ${formatDuration(timeout)}`]);
  await session.answer({ result, items }, () => explanationLines(items, session.namespace));
  return { reached: EXIT.ok, timeout: EXIT.timeout, pointless: EXIT.no }[result];
}

/** In a session of its own: a user who may not know has missed nothing. */
async function runsKueue({ client, flags }: Session): Promise<boolean> {
  return (await installations(new Session(client, flags)))?.[0]?.product === 'kueue';
}

/** A watch that is refused would be tried again for ever. */
async function requireWatches({ client, namespace }: Session, targets: readonly Target[]): Promise<void> {
  const scopes = [
    { group: WORKLOADS.group, resource: WORKLOADS.plural, namespace },
    ...targets.map(({ resource, job }) => ({ group: resource.group, resource: resource.plural, ...job })),
  ];
  const allowed = await Promise.all(scopes.map((scope) => isAllowed(client, scope, 'watch')));
  const denied = new Set(scopes.filter((_, index) => !allowed[index]).map(({ resource }) => resource));
  if (denied.size > 0) throw new Failure(`you may not watch ${[...denied].join(' or ')} in namespace ${namespace}`);
}

function unseenYet({ job }: Target): Progress {
  return { state: 'open', explanation: { job, outlook: 'Unknown', summary: 'could not be read in time' } };
}

async function followOne(
  session: Session,
  target: Target,
  options: Omit<WatchOptions, 'warn'>,
  deadline: number,
  signal: AbortSignal,
  note: (progress: Progress) => void,
): Promise<Progress> {
  const { job } = target;
  const subject = await subjectOf(session, target);
  if (!subject) {
    const summary = `does not exist in namespace ${job.namespace}, or was deleted`;
    return { state: 'pointless', explanation: { job, outlook: 'Never', summary } };
  }
  let shown: string | undefined;
  const show = (key: string, line: Line): void => {
    if (key !== shown) void tell([['dim', `${new Date().toTimeString().slice(0, 8)} `], ...line]);
    shown = key;
  };
  const warn = (cause: string): void => show('', [`${label(job)}: lost track of the API server; retrying (${cause})`]);
  const watcher = new JobWatcher(session, subject, { ...options, warn });
  return watcher.watch(deadline, signal, (progress) => {
    note(progress);
    if (!isPointless(progress.explanation)) show(...progressLine(progress.explanation));
  });
}

/** The details of a job that runs only count the time. */
function progressLine(explanation: Explanation): [string, Line] {
  const { job, outlook, summary, details = [] } = explanation;
  const [why] = outlook === 'Waits' ? details : [];
  return [`${summary} ${why}`, [...headline(explanation, job.namespace), why ? `: ${why}` : '']];
}

function tell(line: Line): Promise<void> {
  return write(render([line], process.stderr), process.stderr);
}
