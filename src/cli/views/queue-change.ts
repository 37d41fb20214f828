/** What a change of queues would do at once, as text. */
import type { AffectedJob, QueueChange } from '../../reports/explain/queue-change.ts';
import { counted, label, some } from '../../reports/job-ref.ts';
import { columns, type Line } from '../terminal.ts';

const MAX_ROWS = 10;

/** `objects` are the changed ones, each as its kind and name. */
export function queueChangeLines(objects: readonly string[], change: QueueChange, here: string): Line[] {
  const { starts, preempted, delayed, never, possible, inactive } = change;
  const effect = (count: number, text: (what: string) => string, noun = 'job'): string[] =>
    count > 0 ? [text(counted(count, noun))] : [];
  const effects = [
    ...effect(starts.length, (jobs) => `start ${jobs}`),
    ...effect(preempted.length, (jobs) => `preempt ${jobs}`),
    ...effect(delayed.length, (jobs) => `delay ${jobs}`),
    ...effect(never.length, (jobs) => `leave ${jobs} unable to start`),
    ...effect(possible.length, (jobs) => `let ${jobs} start later`),
    ...effect(inactive.length, (queues) => `make ${queues} inactive`, 'ClusterQueue'),
  ];
  const isHarmful = preempted.length + delayed.length + never.length + inactive.length > 0;
  const summary = effects.length > 0 ? `would ${some(effects, effects.length)}` : 'would start or stop no job now';
  const jobText = ({ job, clusterQueue, why, by }: AffectedJob): string =>
    `${label(job, here)}${clusterQueue ? ` (${clusterQueue})` : ''}${by ? `, for ${label(by, here)}` : ''}${why ? `: ${why}` : ''}`;
  const rows = [
    ...section('Starts', starts.map(jobText)),
    ...section('Preempts', preempted.map(jobText)),
    ...section('Delays', delayed.map(jobText)),
    ...section('Never', never.map(jobText)),
    ...section('Later', possible.map(jobText)),
    ...section(
      'Inactive',
      inactive.map(({ clusterQueue, why }) => `ClusterQueue ${clusterQueue}: ${why}`),
    ),
  ];
  return [
    [['bold', some(objects)], ' ', [isHarmful ? 'yellow' : 'green', summary]],
    ...columns(rows).map((row) => ['  ', ...row]),
  ];
}

function section(title: string, texts: readonly string[]): Line[] {
  const rest = texts.length - MAX_ROWS;
  const shown = rest > 1 ? [...texts.slice(0, MAX_ROWS), `and ${rest} more; see -o yaml`] : texts;
  return shown.map((text, index) => [['dim', index === 0 ? title : ''], text]);
}
