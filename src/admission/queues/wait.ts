/** Why a Workload waits. */

import type { Amounts } from '../../api/quantity.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Verdict } from '../../fit/model/verdict.ts';
import type { Demand } from '../headroom/source.ts';
import type { FlavorResource, Usage } from '../quota/quota-tree.ts';
import type { PodSetResources } from '../requests/pod-set-requests.ts';

export interface NodesFit {
  readonly kind: Verdict['kind'];
  readonly message: string;
}

/** A way to run for which there is quota, but no room yet. */
export interface MissingRoom {
  /** The pods that need room on the nodes that exist, and those that count on new ones. */
  readonly gang: readonly PodSetRequest[];
  readonly awaited: readonly Demand[];
  readonly usage: Usage;
  /** How far up the cohort tree it would borrow. */
  readonly level: number;
}

/** Why a Workload waits, and what could end the wait. */
export interface Wait {
  readonly reason: 'Pending' | 'Inadmissible' | 'Waiting';
  readonly message: string;
  /** Set if another Workload's hold is in its way. The message ends with it. */
  readonly holdNote?: string;
  readonly nodesFit?: NodesFit | undefined;
  /** The quota that each pod set needs. */
  readonly requests?: readonly { name: string; amounts: Amounts }[] | undefined;
  /** Whether, at the head of a StrictFIFO queue, it keeps the rest waiting. */
  readonly blocks?: boolean;
  /** Whether it would wait even if every other Workload left. */
  readonly isHopeless?: boolean;
  /** Whether quota that is freed in the cohort could help. */
  readonly lacksQuota?: boolean;
  /** If set, freed quota helps only once one of these is available. */
  readonly shortOf?: readonly { flavorResource: FlavorResource; amount: number }[] | undefined;
  /** Quota that it is entitled to preempt for, but cannot get. */
  readonly preemptible?: Pick<MissingRoom, 'usage' | 'level'> | undefined;
  /** Its pods, for each combination of flavors on which the nodes refused them. */
  readonly refused?: readonly RefusedGang[];
  /** Set if more headroom could help: when that may come although nothing happens, or else Infinity. */
  readonly headroomAt?: number | undefined;
  /** The pods that a ResourceQuota of its namespace would refuse. */
  readonly overResourceQuota?: readonly PodSetResources[] | undefined;
  readonly missingRoom?: MissingRoom | undefined;
  /** Whether it is to be shown even where only its figures are new. */
  readonly isNews?: boolean;
}

/** Ends the message of a hopeless wait, so that `berth wait` can tell with no more than a tenant's rights. */
export const HOPELESS = '; it cannot start until the job or the cluster is changed';

/** Whether two explanations differ in more than their figures. */
export function differsInSubstance(a: string | undefined, b: string | undefined): boolean {
  const substance = (message = ''): string => message.replace(/(?<=^|[ (/])\d+[a-zA-Z]{0,2}(?=$|[ ,;)/])/g, '#');
  return a !== b && substance(a) !== substance(b);
}

/** Whether an affinity or anti-affinity term played a part, so that labels did. */
export function isRefusedByPods(wait: Wait | undefined): boolean {
  const tallies = wait?.refused?.flatMap(({ verdict }) => verdict.refusal.tallies) ?? [];
  return tallies.some(({ predicate }) => predicate === 'InterPodAffinity');
}
