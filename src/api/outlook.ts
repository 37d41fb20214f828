/**
 * The two conditions in which the leader tells what only it knows of a waiting Workload: when it should start, and
 * which nodes it holds. Programs parse their messages. Times are milliseconds, and are written in whole seconds.
 */
import type { ConditionChange } from './conditions.ts';
import type { Workload } from './kueue/index.ts';
import { timestamp } from './meta.ts';
import { is, wantsQuota } from './workload-state.ts';

export const START_ESTIMATED = 'StartEstimated';
export const NODES_HELD = 'NodesHeld';

/** The reason of `StartEstimated`, by the weakest source of run times that the estimate rests on. */
const REASONS = { 'expected-duration': 'ExpectedDuration', history: 'History', limit: 'TimeLimit' } as const;
type Basis = keyof typeof REASONS;

export type StartEstimate =
  /** There is no `latest` if that lies beyond the forecast's horizon. */
  | {
      readonly kind: 'starts';
      readonly start: number;
      readonly earliest: number;
      readonly latest: number | undefined;
      readonly basis: Basis;
    }
  | { readonly kind: 'later'; readonly after: number; readonly basis: Basis };

export interface NodeHold {
  /** In a condition, only as many as fit its message. */
  readonly nodes: readonly string[];
  readonly nodeCount: number;
  /** When the hold ends, unless its nodes drain further by then. */
  readonly until: number;
}

/** Leaves room for the sentence within the length of a message. */
const MAX_NAMES_LENGTH = 1800;
const STARTS = /^Should start at (\S+), (?:between (\S+) and (\S+)|no sooner than (\S+), and perhaps much later)$/;
const LATER = /^Should start later than (\S+)$/;
const HOLDS = /^Holds (\d+) nodes? until (\S+), or longer if draining goes on: (.*?)(?: and \d+ more)?$/;

/** The one time that stands for an estimate. */
export function timeOf(estimate: StartEstimate): number {
  return estimate.kind === 'starts' ? estimate.start : estimate.after;
}

export function estimateCondition(estimate: StartEstimate): ConditionChange {
  const condition = { type: START_ESTIMATED, status: 'True', reason: REASONS[estimate.basis] } as const;
  if (estimate.kind === 'later')
    return { ...condition, message: `Should start later than ${timestamp(estimate.after)}` };
  const { start, earliest, latest } = estimate;
  const range =
    latest === undefined
      ? `no sooner than ${timestamp(earliest)}, and perhaps much later`
      : `between ${timestamp(earliest)} and ${timestamp(latest)}`;
  return { ...condition, message: `Should start at ${timestamp(start)}, ${range}` };
}

/** The estimate that a waiting Workload shows. */
export function publishedEstimate(workload: Workload): StartEstimate | undefined {
  const condition = is(workload, START_ESTIMATED);
  const basis = (Object.keys(REASONS) as Basis[]).find((each) => REASONS[each] === condition?.reason);
  if (!condition || !basis || !wantsQuota(workload)) return undefined;
  const after = Date.parse(LATER.exec(condition.message)?.[1] ?? '');
  if (!Number.isNaN(after)) return { kind: 'later', after, basis };
  const [, at = '', from, to, notBefore = ''] = STARTS.exec(condition.message) ?? [];
  const [start, earliest] = [Date.parse(at), Date.parse(from ?? notBefore)];
  const latest = to === undefined ? undefined : Date.parse(to);
  return [start, earliest, latest].some(Number.isNaN) ? undefined : { kind: 'starts', start, earliest, latest, basis };
}

export function holdCondition({ nodes, nodeCount, until }: NodeHold): ConditionChange {
  const named = namedNodes(nodes);
  const list = `${named.join(', ')}${nodeCount > named.length ? ` and ${nodeCount - named.length} more` : ''}`;
  const count = `${nodeCount} node${nodeCount === 1 ? '' : 's'}`;
  const message = `Holds ${count} until ${timestamp(until)}, or longer if draining goes on: ${list}`;
  return { type: NODES_HELD, status: 'True', reason: 'Draining', message };
}

/** Those of a hold's nodes that its condition names. */
export function namedNodes(nodes: readonly string[]): string[] {
  let length = 0;
  return nodes.toSorted().filter((node) => {
    length += node.length + ', '.length;
    return length <= MAX_NAMES_LENGTH;
  });
}

/** The hold that a waiting Workload shows, and since when it has shown one. */
export function publishedHold(workload: Workload): (NodeHold & { readonly since: number }) | undefined {
  const condition = is(workload, NODES_HELD);
  const [, count, time = '', names] = HOLDS.exec(condition?.message ?? '') ?? [];
  const until = Date.parse(time);
  if (!condition || !names || Number.isNaN(until) || !wantsQuota(workload)) return undefined;
  return { nodes: names.split(', '), nodeCount: Number(count), since: Date.parse(condition.lastTransitionTime), until };
}
