import type { Admission, Workload } from '../../api/kueue/index.ts';
import type { Amounts } from '../../api/quantity.ts';
import { is } from '../../api/workload-state.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import type { PodSetRequest } from '../../fit/model/shape.ts';
import type { Verdict } from '../../fit/model/verdict.ts';
import type { PreemptionReason } from '../preemption/candidates.ts';
import type { FlavorResource, Usage } from '../quota/quota-tree.ts';
import type { PodSetResources, SharedRequests } from '../requests/pod-set-requests.ts';
import type { Heaped } from './heap.ts';
import type { EquivalenceClass } from './pending-queue.ts';
import type { ClusterQueueInfo, LocalQueueInfo } from './queue-info.ts';

/** A Workload that waits for quota or holds it. */
export interface WorkloadInfo extends Heaped {
  readonly key: string;
  readonly uid: string;
  workload: Workload;
  localQueue: LocalQueueInfo;
  priority: number;
  queuedAt: number;
  /** What it asks for, once it has stood in line. */
  sharedRequests: SharedRequests | undefined;
  /** Where it stands in line, while it is eligible and its queues are active. */
  eqClass: EquivalenceClass | undefined;
  reservation: QuotaReservation | undefined;
  /** An eviction that has been decided, until the Workload shows it. */
  eviction: Eviction | undefined;
  /** Its job is over, and it finishes once the pods have been deleted. */
  isEnding?: boolean;
  /** Its room was found again after its checks passed, so it may be admitted. */
  fitRecheck: FitRecheck | undefined;
  /** Why it is kept out of line for now, after the API server refused its admission. */
  setAside: string | undefined;
  /** It stands in a group of its own, because it has a claim or a refusal depended on its own labels. */
  isIsolated: boolean;
}

/** The quota that a Workload holds. */
export interface QuotaReservation {
  readonly queue: ClusterQueueInfo;
  readonly admission: Admission;
  readonly usage: Usage;
  readonly reservedAt: number;
  readonly isAdmitted: boolean;
  /** Its topology assignment has been changed, and the Workload has yet to show that. */
  readonly isRevised: boolean;
  /** Present until the Workload shows the admission. */
  readonly assumed: { readonly generation: number | undefined; readonly verdict: Verdict | undefined } | undefined;
}

export interface FitRecheck {
  /** What the checks said at the time. */
  readonly terms: string;
  readonly verdict: Verdict | undefined;
  /** Set while the nodes that were provisioned for it have yet to come. */
  readonly awaitsNodes?: boolean;
}

/** The underlying cause of an eviction for room that was planned and then lost. */
export const ROOM_LOST = 'RoomLost';

export interface Eviction {
  readonly reason: string;
  readonly underlyingCause?: string;
  readonly message: string;
  /** What the nodes said, if that is the cause. */
  readonly nodesFit?: NodesFit;
  readonly preemption?: {
    readonly reason: PreemptionReason;
    readonly preemptor: string;
    readonly clusterQueue: string;
  };
}

export interface NodesFit {
  readonly kind: Verdict['kind'];
  readonly message: string;
}

/** A way to run for which there is quota, but no room yet. */
export interface MissingRoom {
  readonly gang: readonly PodSetRequest[];
  readonly usage: Usage;
  readonly level: number;
}

/** Why a Workload waits, and what could end the wait. */
export interface Wait {
  readonly reason: 'Pending' | 'Inadmissible' | 'Waiting';
  readonly message: string;
  /** What the message adds to the causes. */
  readonly note?: string;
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
  readonly refused?: readonly RefusedGang[];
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

export type Ranked = Pick<WorkloadInfo, 'priority' | 'queuedAt' | 'uid'>;

/** Higher priority, then longer in the queue, then by UID. */
export function byQueueOrder(a: Ranked, b: Ranked): number {
  return b.priority - a.priority || a.queuedAt - b.queuedAt || (a.uid < b.uid ? -1 : 1);
}

/** Whether an affinity or anti-affinity term played a part, so that labels did. */
export function isRefusedByPods(wait: Wait | undefined): boolean {
  const tallies = wait?.refused?.flatMap(({ verdict }) => verdict.refusal.tallies) ?? [];
  return tallies.some(({ predicate }) => predicate === 'InterPodAffinity');
}

/** Whether a Workload that holds quota is being evicted, or is about to finish. */
export function isLeaving({ eviction, isEnding, reservation, workload }: WorkloadInfo): boolean {
  return (
    eviction !== undefined || isEnding === true || (!reservation?.assumed && is(workload, 'Evicted') !== undefined)
  );
}
