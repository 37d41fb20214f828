import { isTerminal, type Pod } from '../../../api/core.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import { conditionOf, hasLostRoom, is, isReserved, podSetsOf, since } from '../../../api/workload-state.ts';
import { isIrreplaceable } from '../../../fit/slots/pins.ts';
import { refersTo } from '../../../jobs/pods/composition.ts';
import { PodGroup, type Size } from '../../../jobs/pods/group.ts';
import { IS_GROUP_WORKLOAD } from '../../../jobs/pods/keys.ts';
import { groupNameOf, hasSucceeded, isDeleted, isGated, isLive, isWaiting, runsUntil } from '../../../jobs/pods/pod.ts';
import { areNewer, lastBinding, lastStep } from '../../../jobs/pods/readiness.ts';
import { admittedCount, isAddition, resizedAdmission } from '../../../jobs/pods/scaling.ts';
import {
  type GroupedKind,
  groupSize,
  isAmongFirst,
  replicasOf,
  type Serving,
  statefulSet,
} from '../../../jobs/pods/serving.ts';
import { ownersAmong } from '../../../jobs/pods/upkeep.ts';
import { prebuiltWorkloadOf } from '../../../jobs/settings.ts';
import type { JobReport } from '../../../lifecycle/facts.ts';
import { ON_HOLD } from '../../../lifecycle/steps/pod-group.ts';
import type { GatedCaches } from '../../../watch/gated-caches.ts';
import type { Context } from '../../context.ts';
import { Additions } from '../serving/additions.ts';
import { Starts } from '../starts.ts';

export interface Parent {
  readonly kind: GroupedKind;
  readonly object: Serving;
}

const DELETED = { reason: 'OwnerNotFound', message: 'The pod was deleted' };
const ORPHANED = { reason: 'OwnerNotFound', message: 'The StatefulSet was deleted' };

/** Which pods belong to a Workload, and what they report. */
export class Groups {
  readonly gated: GatedCaches;
  readonly starts: Starts<Pod>;
  readonly additions: Additions;
  readonly #context: Context;

  constructor(context: Context, gated: GatedCaches) {
    this.#context = context;
    this.gated = gated;
    this.starts = new Starts(context, gated.pods);
    this.additions = new Additions(context);
  }

  /** The pods that run on this Workload. Others that name it have found its name taken. */
  membersOf(workload: Workload): Pod[] {
    const pods = this.gated.podsOf(keyOf(workload.metadata));
    const controller = controllerOf(workload.metadata);
    if (controller) return pods.filter((pod) => pod.metadata.uid === controller.uid);
    return pods.filter((pod) => groupNameOf(pod) && (isOfGroup(workload) || prebuiltWorkloadOf(pod)));
  }

  parentOf({ metadata: { namespace, ownerReferences } }: Workload): Parent | undefined {
    for (const [kind, informer] of this.gated.parents) {
      const owner = ownerReferences?.find((each) => refersTo(kind.resource, each));
      const object = owner && informer.get(keyOf({ namespace, name: owner.name }));
      if (object && object.metadata.uid === owner.uid && kind.roles(object).length > 0) return { kind, object };
    }
    return undefined;
  }

  isOfBarePods(workload: Workload): boolean {
    return this.membersOf(workload).length > 0 && !this.parentOf(workload);
  }

  /** The places that the group's pods may fill. A StatefulSet may want more than it holds, or less. */
  sizesOf(workload: Workload, parent: Parent | undefined): Size[] {
    return podSetsOf(workload).map(({ name, count }) => {
      if (!parent) return { name, count };
      if (parent.kind !== statefulSet) return { name, count, byParent: { held: count, hasPlace: () => true } };
      const held = Math.min(count, admittedCount(workload));
      const places = Math.min(held, replicasOf(parent.object));
      return { name, count: places, byParent: { held, hasPlace: (pod) => isAmongFirst(parent.object, places, pod) } };
    });
  }

  /** Undefined if the Workload is not one of pods, or the cache does not hold its single pod. */
  report(workload: Workload): JobReport | undefined {
    const { ownerReferences = [], deletionTimestamp } = workload.metadata;
    if (isAddition(workload)) {
      const isStopped = !this.additions.isPledged(workload);
      const end = isStopped && ownerReferences.length === 0 ? ORPHANED : undefined;
      return { end, isStopped, isReady: false, reclaimable: [], unreadySince: Infinity };
    }
    const members = this.membersOf(workload);
    const isLeftBehind = isOfGroup(workload) && ownerReferences.length > 0 && !controllerOf(workload.metadata);
    if (members.length === 0 && !isLeftBehind) return undefined;
    const group = new PodGroup(members);
    const now = this.#context.now();
    const parent = this.parentOf(workload);
    const sizes = this.sizesOf(workload, parent);
    const { absent, isReady, reclaimable } = group.roster(sizes, now);
    // Gated pods go with their Workload. If it went first, they would be given a new one.
    const hasPodsToTake = deletionTimestamp && !parent && ownersAmong(group.pods, workload).some(isWaiting);
    const isStopped = !group.isRunning(now) && !group.pods.some((pod) => this.starts.isInDoubt(pod)) && !hasPodsToTake;
    const unreadySince = parent ? lastStep(group.pods) : this.#sparedUntil(group, workload);
    const progress = { end: undefined, isStopped, isReady, reclaimable, unreadySince };
    const [pod] = group.pods;
    if (pod && group.isSingle)
      return { ...progress, end: isStopped ? endOf(pod, workload) : undefined, isSpent: !isGated(pod) };
    if (parent) return { ...progress, ...this.#servingReport(group, workload, parent, now) };
    const total = sizes.reduce((sum, { count }) => sum + count, 0);
    const message = isStopped && pod ? group.ending(total, now) : undefined;
    return { ...progress, end: message ? { reason: 'Succeeded', message } : undefined, lacksPods: absent > 0 };
  }

  #servingReport({ pods }: PodGroup, workload: Workload, parent: Parent, now: number): Partial<JobReport> {
    const isScaledToZero = isOnHold(workload, parent);
    // A parent may make the rest of a group only once its first pod runs.
    const lacksPods = !isScaledToZero && is(workload, 'Evicted') !== undefined && !pods.some(isLive);
    if (parent.kind !== statefulSet) return { lacksPods, isScaledToZero };
    const running = pods.filter((pod) => runsUntil(pod) > now);
    const resized = resizedAdmission(workload, this.additions.pledgeTo(workload), running);
    return { lacksPods, isScaledToZero, resized, isStartingStep: areNewer(pods, since(workload, 'Admitted') ?? now) };
  }

  /**
   * A pod without a node is spared the time-outs while it waits for room that it lost. Otherwise only a lone one is, and
   * only if it keeps nobody waiting: groups that are half bound need the time-out to get out of each other's way.
   */
  #sparedUntil(group: PodGroup, workload: Workload): number {
    const boundAt = lastBinding(group.pods.filter(isIrreplaceable));
    const isHarmless = group.isSingle && !this.#context.settings.config.waitForPodsReady.blockAdmission;
    return boundAt < Infinity || isHarmless || hasLostRoom(workload) ? boundAt : (since(workload, 'NodesFit') ?? 0);
  }
}

/** A Workload stays `OnHold` until it has the size that its StatefulSet came back with, or it would be admitted at the old one. */
function isOnHold(workload: Workload, { kind, object }: Parent): boolean {
  const size = groupSize(kind, object);
  const wasHeld = conditionOf(workload, 'QuotaReserved')?.reason === ON_HOLD;
  return size === 0 || (wasHeld && size !== podSetsOf(workload)[0]?.count);
}

function isOfGroup({ metadata }: Workload): boolean {
  return metadata.annotations?.[IS_GROUP_WORKLOAD] === 'true';
}

/** An eviction is seen through to the release of quota first, since `Finished` leaves the rest of the status as it is. */
function endOf(pod: Pod, workload: Workload): JobReport['end'] {
  if (is(workload, 'Evicted') && isReserved(workload)) return undefined;
  if (!isTerminal(pod)) return isDeleted(pod) ? DELETED : undefined;
  return { reason: hasSucceeded(pod) ? 'Succeeded' : 'Failed', message: pod.status?.reason ?? '' };
}
