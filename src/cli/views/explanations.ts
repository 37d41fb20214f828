import type {
  Explanation,
  Miss,
  NodeShortage,
  Outlook,
  PastEviction,
  PodSetHeadroom,
  QuotaShortage,
  Victim,
} from '../../reports/explanation.ts';
import { counted, label, some } from '../../reports/job-ref.ts';
import { columns, type Line, type Span, type Style } from '../terminal.ts';
import { readable } from './amounts.ts';
import { sourceText } from './headroom.ts';
import { startTexts } from './times.ts';

const MAX_ROWS = 4;
const MAX_SOURCES = 8;
const MAX_VICTIMS = 10;

const COLOURS: Record<Outlook, Style> = {
  Admitted: 'green',
  Succeeded: 'green',
  Starts: 'green',
  Preempts: 'yellow',
  Waits: 'yellow',
  Unknown: 'yellow',
  Unqueued: 'yellow',
  Never: 'red',
  Failed: 'red',
};

const GROUNDS: Record<string, string> = {
  InClusterQueue: 'in the same queue',
  InCohortReclamation: 'whose queue borrows',
  InCohortReclaimWhileBorrowing: 'whose queue borrows',
  InCohortFairSharing: 'whose queue has more than its share',
};

export function headline({ job, outlook, summary }: Explanation, here: string, part = ''): Line {
  return [['bold', label(job, here)], `${part} `, [COLOURS[outlook], summary]];
}

/** Of the Workloads of one job that stand alike, the first speaks for all. */
export function explanationLines(items: readonly Explanation[], here: string, now = Date.now()): Line[] {
  const blocks = [...Map.groupBy(items, ({ job }) => job).values()].flatMap((ofJob) =>
    [...Map.groupBy(ofJob, ({ summary }) => summary).values()].map((alike): Line[] => {
      const first = alike[0] as Explanation;
      const part = ofJob.length > 1 ? ` (${alike.length} of ${ofJob.length} Workloads)` : '';
      const podSets = first.podSets?.map((podSet, index) => ({
        ...podSet,
        nodes: [...new Set(alike.flatMap((each) => each.podSets?.[index]?.nodes ?? []))].sort(),
      }));
      return [headline(first, here, part), ...columns(rowsOf({ ...first, podSets }, now)).map((row) => ['  ', ...row])];
    }),
  );
  return blocks.flatMap((block, index) => (index > 0 ? [[], ...block] : block));
}

function rowsOf(explanation: Explanation, now: number): Line[] {
  const { job, quota = [], nodes = [], victims = [], podSets = [], details = [], remedies = [] } = explanation;
  const { headroom = [] } = explanation;
  const here = job.namespace;
  const section = (title: string, texts: readonly string[], most = MAX_ROWS): Line[] => {
    const shown =
      texts.length > most + 1 ? [...texts.slice(0, most), `and ${texts.length - most} more; see -o yaml`] : texts;
    return shown.map((text, index): Span[] => [['dim', index === 0 ? title : ''], text]);
  };
  const pods = podSets.map(({ name, count, flavors, nodes: hosts }) => {
    const what = `${podSets.length > 1 ? `${name}: ` : ''}${counted(count, 'pod')}`;
    return `${what}${flavors.length > 0 ? ` of flavor ${some(flavors)}` : ''}${hosts.length > 0 ? ` on ${some(hosts)}` : ''}`;
  });
  return [
    ...section('Queue', queueText(explanation)),
    ...section('Start', startTexts(explanation, now)),
    ...section('Pods', pods),
    ...section(
      'Quota',
      quota.map((shortage) => quotaText(shortage, explanation)),
    ),
    ...section('Headroom', headroom.flatMap(headroomTexts), MAX_SOURCES),
    ...section(
      'Nodes',
      nodes.map((shortage) => nodesText(shortage, headroom)),
    ),
    ...section('Nearest', [
      ...new Set(nodes.flatMap(({ nearestMiss: miss, verdict }) => (miss ? missText(miss, verdict, here) : []))),
    ]),
    ...section(
      'Preempts',
      victims.map((victim) => victimText(victim, here)),
      MAX_VICTIMS,
    ),
    ...section(
      'Earlier',
      (explanation.evictions ?? []).map((eviction) => evictionText(eviction, here)),
    ),
    ...section('Note', details),
    ...section('Help', remedies),
  ];
}

function queueText({ job, place, localQueue, clusterQueue, podSets }: Explanation): string[] {
  if (!place) return podSets && clusterQueue ? [`ClusterQueue ${clusterQueue}`] : [];
  const { position, of, ahead } = place;
  const names = ahead.map((other) => label(other, job.namespace));
  const behind = position > 1 ? `, behind ${some(names, 2, position - 1)}` : '';
  return [
    `place ${position} of ${of} in ${place.in} ${place.in === 'LocalQueue' ? localQueue : clusterQueue}${behind}`,
  ];
}

function quotaText(shortage: QuotaShortage, { job, clusterQueue }: Explanation): string {
  const { flavor, resource, holders, holderCount } = shortage;
  const [needs, free, most] = [shortage.needs, shortage.free, shortage.most].map((it) => readable(resource, it));
  if (shortage.isBeyondReach) return `${flavor}: needs ${needs} ${resource}, and the queue can have at most ${most}`;
  const names = holders.map((holder) => {
    const from =
      holder.clusterQueue === clusterQueue ? '' : holder.borrows ? ', borrowing' : `, ${holder.clusterQueue}`;
    return `${label(holder.job, job.namespace)} (${readable(resource, holder.amount)}${from})`;
  });
  // The replicas of one job each hold a like amount.
  const alike = [...Map.groupBy(names, String)].map(([name, { length }]) =>
    length > 1 ? `${length} × ${name}` : name,
  );
  const held = holderCount > 0 ? `; held by ${some(alike, 3, holderCount - names.length + alike.length)}` : '';
  return `${flavor}: needs ${needs} ${resource}, with ${free} of ${most} free${held}`;
}

/** What it says of new nodes has a row of its own. */
function nodesText({ flavor, message }: NodeShortage, headroom: readonly PodSetHeadroom[]): string {
  const told = headroom.find((each) => each.flavor === flavor && message.startsWith(`${each.message}; `));
  const rest = told ? message.slice(told.message.length + 2) : message;
  return flavor ? `${flavor}: ${rest}` : rest;
}

function headroomTexts({ flavor, message, sources }: PodSetHeadroom): string[] {
  return [flavor ? `${flavor}: ${message}` : message, ...sources.map((source) => `  ${sourceText(source)}`)];
}

function missText(miss: Miss, verdict: NodeShortage['verdict'], here: string): string {
  const { node, obstacles, lacks, isShared, inTheWay } = miss;
  const amounts = some(
    lacks.map(
      ({ resource, needs, has }) => `${readable(resource, has)} of the ${readable(resource, needs)} ${resource}`,
    ),
  );
  const need = isShared ? `would have ${amounts} that the next pod needs` : `has ${amounts} that a pod needs`;
  const room = lacks.length > 0 ? [verdict === 'Never' ? `${need}, when empty` : need] : [];
  const names = inTheWay.map((other) => label(other, here));
  return `${node} ${some([...obstacles, ...room])}${names.length > 0 ? `; it runs ${some(names)}` : ''}`;
}

function victimText({ job, clusterQueue, priority, reason }: Victim, here: string): string {
  return `${label(job, here)}, ${reason ? GROUNDS[reason] : 'which is stopping'} (${clusterQueue}, priority ${priority})`;
}

function evictionText({ kind, at, before, why, by, clusterQueue, count = 1 }: PastEviction, here: string): string {
  const when = at ? `at ${at}` : `before ${before}`;
  if (kind === 'Evicted') return `Evicted ${when}: ${why}`;
  const who = `${by ? label(by, here) : 'a job'}${clusterQueue ? ` of ClusterQueue ${clusterQueue}` : ''}`;
  return `Preempted ${when} by ${who}, due to ${why}${count > 1 ? `; ${count} times in all` : ''}`;
}
