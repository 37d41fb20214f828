import type { Admission, Workload } from '../api/kueue/index.ts';
import type { Amounts } from '../api/quantity.ts';
import type { RefusedGang } from '../fit/changes.ts';
import type { Verdict } from '../fit/verdict.ts';
import type { Heaped } from './heap.ts';
import type { Group } from './line.ts';
import type { Local, Queue } from './queue.ts';
import type { Usage } from './quota-tree.ts';

/** A Workload that waits for quota or holds it. */
export interface Entry extends Heaped {
  readonly key: string;
  readonly uid: string;
  workload: Workload;
  local: Local;
  priority: number;
  queuedAt: number;
  /** Where it stands in line, while it is eligible and its queues are active. */
  group: Group | undefined;
  grant: Grant | undefined;
  /** An eviction that has been decided, until the Workload shows it. */
  eviction: Eviction | undefined;
  /** Why it is kept out of line for now, after the API server refused its admission. */
  setAside: string | undefined;
  /** It stands in a group of its own, because a refusal depended on its own labels. */
  solitary: boolean;
}

/** The quota that a Workload holds. */
export interface Grant {
  readonly queue: Queue;
  readonly admission: Admission;
  readonly usage: Usage;
  readonly reservedAt: number;
  readonly isAdmitted: boolean;
  /** Present until the Workload shows the admission. */
  readonly assumed: { readonly generation: number | undefined; readonly verdict: Verdict | undefined } | undefined;
}

export interface Eviction {
  readonly reason: string;
  readonly underlyingCause?: string;
  readonly message: string;
  /** What the nodes said, if that is the cause. */
  readonly nodesFit?: NodesFit;
}

export interface NodesFit {
  readonly kind: Verdict['kind'];
  readonly message: string;
}

/** Why a Workload waits, and what could end the wait. */
export interface Wait {
  readonly reason: 'Pending' | 'Inadmissible';
  readonly message: string;
  readonly nodesFit?: NodesFit | undefined;
  /** The quota that each pod set needs. */
  readonly requests?: readonly { name: string; amounts: Amounts }[] | undefined;
  /** Whether, at the head of a StrictFIFO queue, it keeps the rest waiting. */
  readonly blocks?: boolean;
  /** Whether quota that is freed in the cohort could help. */
  readonly lacksQuota?: boolean;
  readonly refused?: readonly RefusedGang[];
  /** Whether it is to be shown even where only its figures are new. */
  readonly isNews?: boolean;
}

/** Whether two explanations differ in more than their figures. */
export function differsInSubstance(a: string | undefined, b: string | undefined): boolean {
  const substance = (message = ''): string => message.replace(/(?<=^|[ (/])\d+[a-zA-Z]{0,2}(?=$|[ ,;)/])/g, '#');
  return a !== b && substance(a) !== substance(b);
}

export type Ranked = Pick<Entry, 'priority' | 'queuedAt' | 'uid'>;

/** Higher priority, then longer in the queue, then by UID. */
export function byQueueOrder(a: Ranked, b: Ranked): number {
  return b.priority - a.priority || a.queuedAt - b.queuedAt || (a.uid < b.uid ? -1 : 1);
}

/** Whether an affinity or anti-affinity term played a part, so that labels did. */
export function isRefusedByPods(wait: Wait | undefined): boolean {
  const tallies = wait?.refused?.flatMap(({ verdict }) => verdict.refusal.tallies) ?? [];
  return tallies.some(({ predicate }) => predicate === 'InterPodAffinity');
}
