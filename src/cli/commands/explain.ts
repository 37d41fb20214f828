import type { OptionValues } from 'commander';
import { type Explanation, isPointless } from '../../reports/explanation.ts';
import type { Session } from '../cluster/session.ts';
import { subjectOf, targetsOf } from '../cluster/subject.ts';
import { JobExplainer, notFound } from '../explain/job-explainer.ts';
import { readManifests } from '../explain/manifests.ts';
import type { QueueTrial } from '../explain/queue-trial.ts';
import { EXIT, type ExitCode, Failure } from '../failure.ts';
import { explanationLines } from '../views/explanations.ts';
import { queueChangeLines } from '../views/queue-change.ts';

export async function run(session: Session, args: string[], { filename = [] }: OptionValues): Promise<ExitCode> {
  if (args.length > 0 && filename.length > 0) throw new Failure('give TYPE/NAME or -f, not both');
  if (filename.length > 0) return filed(session, filename);
  const isListing = args.length === 0;
  const items = await (isListing ? waiting(session) : named(session, args));
  const where = session.flags.allNamespaces ? '' : ` in namespace ${session.namespace}`;
  await session.answer({ items }, () =>
    items.length > 0
      ? explanationLines(items, session.namespace)
      : [[`No job ${session.unseen.size > 0 ? 'that you may see ' : ''}waits${where}.`]],
  );
  return !isListing && items.some(isPointless) ? EXIT.no : EXIT.ok;
}

async function waiting(session: Session): Promise<Explanation[]> {
  const explainer = await JobExplainer.of(session);
  if (session.unseen.has('workloads'))
    throw new Failure(`you may not list the Workloads of namespace ${session.namespace}`);
  const items = await explainer.waiting(session.flags.allNamespaces ? undefined : session.namespace);
  return explainer.withEstimates(items);
}

async function named(session: Session, args: string[]): Promise<Explanation[]> {
  const targets = await targetsOf(session, args);
  const subjects = await Promise.all(
    targets.map(async (target) => (await subjectOf(session, target)) ?? Promise.reject(notFound(target.job))),
  );
  const explainer = await JobExplainer.of(session);
  const items: Explanation[] = [];
  for (const subject of subjects) items.push(...(await explainer.subject(subject)));
  return explainer.withEstimates(items);
}

/** The jobs are judged as if the queues among them had been applied. */
async function filed(session: Session, files: string[]): Promise<ExitCode> {
  const { manifests, queues } = await readManifests(session, files);
  let change: QueueTrial['change'] | undefined;
  const explainer = await JobExplainer.of(session, async (seen, timing) => {
    if (queues.length === 0) return seen;
    try {
      const { tryQueues } = await import('../explain/queue-trial.ts');
      const trial = await tryQueues(session, queues, seen, timing);
      change = trial.change;
      if (manifests.length > 0) session.notes.add('The jobs are judged as if the queues had been applied');
      return trial.reading;
    } catch (error) {
      if (!(error instanceof Failure) || manifests.length === 0) throw error;
      session.notes.add(`The queues are left out of the answer: ${error.message} ${error.details.join('; ')}`);
      return seen;
    }
  });
  const items = explainer.withEstimates(await explainer.manifests(manifests));
  await session.answer({ items, change }, () => [
    ...(change ? queueChangeLines(change.objects, change, session.namespace) : []),
    ...(change && items.length > 0 ? [[]] : []),
    ...explanationLines(items, session.namespace),
  ]);
  return items.some(isPointless) ? EXIT.no : EXIT.ok;
}
