/** Who gains and who loses between two replays of one trace. `-o json` prints this, so fields may only be added. */
import type { JobRecord } from './job-record.ts';
import { queueOf } from './summary.ts';
import { rounded, sum } from './usage.ts';

export interface JobChange {
  readonly name: string;
  readonly queue: string;
  readonly user: string | undefined;
  /** `stuck` is left waiting for good only with the changes, and `freed` only without them. */
  readonly effect: 'sooner' | 'later' | 'stuck' | 'freed' | 'same';
  /** How many seconds later it ends or, if its end is unknown, last starts. It is 0 unless `sooner` or `later`. */
  readonly delay: number;
  /** How many more times it is evicted. It is 0 if it never starts on one side. */
  readonly evictions: number;
}

export interface Balance {
  /** The jobs that are `sooner` or `freed`. */
  readonly gain: number;
  /** Those that are `later` or `stuck`. */
  readonly lose: number;
  /** How many of those are `freed`, and how many `stuck`. */
  readonly freed: number;
  readonly stuck: number;
  /** Over all the jobs but those that are `stuck` or `freed`. */
  readonly meanDelay: number;
}

export interface Comparison extends Balance {
  /** Those in which something changes, from the greatest gain to the greatest loss. */
  readonly byQueue: readonly (Balance & { readonly queue: string })[];
  readonly byUser: readonly (Balance & { readonly user: string })[];
  /** Those for which something changes, in the order of the replay. */
  readonly jobs: readonly JobChange[];
}

/** A job that only one side has is in neither count. */
export function compare(before: readonly JobRecord[], after: readonly JobRecord[]): Comparison {
  const earlier = new Map(before.map((record) => [idOf(record), record]));
  const changes = after.flatMap((record) => {
    const was = earlier.get(idOf(record));
    return was ? [changeOf(was, record)] : [];
  });
  const balances = (nameOf: (change: JobChange) => string | undefined): [string, Balance][] =>
    [...Map.groupBy(changes, nameOf)]
      .flatMap(([name, members]): [string, Balance][] => (name === undefined ? [] : [[name, balanceOf(members)]]))
      .filter(([, { gain, lose }]) => gain + lose > 0)
      .sort(([, a], [, b]) => a.meanDelay - b.meanDelay);
  return {
    ...balanceOf(changes),
    byQueue: balances(({ queue }) => queue).map(([queue, balance]) => ({ queue, ...balance })),
    byUser: balances(({ user }) => user).map(([user, balance]) => ({ user, ...balance })),
    jobs: changes.filter(({ effect, evictions }) => effect !== 'same' || evictions !== 0),
  };
}

/** A job whose queue only the other side has counts under that ClusterQueue on both. */
export function withQueuesOf(others: readonly JobRecord[], records: readonly JobRecord[]): JobRecord[] {
  const queues = new Map(others.map((record) => [idOf(record), record.clusterQueue]));
  return records.map((record) =>
    record.clusterQueue ? record : { ...record, clusterQueue: queues.get(idOf(record)) },
  );
}

function idOf({ job }: JobRecord): string {
  return `${job.line} ${job.namespace}/${job.name}`;
}

function changeOf(before: JobRecord, after: JobRecord): JobChange {
  const [wasStuck, isStuck] = [before, after].map((it) => it.start === undefined || it.neverBecause !== undefined);
  const hasEnds = before.end !== undefined && after.end !== undefined;
  const timeOf = ({ end, runs }: JobRecord): number => (hasEnds ? end : runs.at(-1)?.from) ?? 0;
  const delay = wasStuck || isStuck ? 0 : rounded(timeOf(after) - timeOf(before));
  const moved = delay < 0 ? 'sooner' : delay > 0 ? 'later' : 'same';
  return {
    name: after.job.name,
    queue: queueOf(after.clusterQueue === undefined ? before : after),
    user: after.job.user,
    effect: wasStuck === isStuck ? moved : isStuck ? 'stuck' : 'freed',
    delay,
    evictions: before.start === undefined || after.start === undefined ? 0 : after.evictions - before.evictions,
  };
}

function balanceOf(changes: readonly JobChange[]): Balance {
  const count = (...effects: JobChange['effect'][]): number =>
    changes.filter((it) => effects.includes(it.effect)).length;
  return {
    gain: count('sooner', 'freed'),
    lose: count('later', 'stuck'),
    freed: count('freed'),
    stuck: count('stuck'),
    meanDelay: rounded(sum(changes, ({ delay }) => delay) / Math.max(1, count('sooner', 'later', 'same'))),
  };
}
