/** The arithmetic of the pods that share one Workload. A single Pod is a group of one. */
import { isTerminal, type Pod } from '../../api/core.ts';
import type { ReclaimablePod } from '../../api/kueue/index.ts';
import { FAST_ADMISSION, RETRIABLE, SERVING } from './keys.ts';
import { groupNameOf, hasPodFinalizer, hasSucceeded, isGated, isLive, isReady, roleOf, runsUntil } from './pod.ts';

export interface Size {
  readonly name: string;
  readonly count: number;
  /** Set where a parent says which pods are wanted. It ends the others itself, and `held` covers them until it has. */
  readonly byParent?: { readonly held: number; hasPlace(pod: Pod): boolean };
}

/** How the pods of a group fill the pod sets of its Workload. */
export interface Roster {
  /** Gated pods that have a place, and that no pod which is still ending keeps from it. */
  readonly startable: Pod[];
  /** Live pods beyond their pod set's count: the gated and the newest. A parent would only make gated ones again. */
  readonly surplus: Pod[];
  /** Live pods of a role that the Workload does not have. */
  readonly strays: Pod[];
  /** Pods that are over, and whose place another pod has. */
  readonly replaced: Pod[];
  /** Places without a pod. */
  readonly absent: number;
  readonly isReady: boolean;
  readonly reclaimable: ReclaimablePod[];
}

export class PodGroup {
  /** In the order in which they get a place: those that were started, then the oldest. */
  readonly pods: readonly Pod[];
  readonly isSingle: boolean;
  readonly isServing: boolean;
  readonly isFast: boolean;

  constructor(pods: readonly Pod[]) {
    const says = (key: string): boolean => pods.some(({ metadata }) => metadata.annotations?.[key] === 'true');
    this.pods = bySeniority(pods);
    this.isSingle = pods.some((pod) => groupNameOf(pod) === undefined);
    this.isServing = !this.isSingle && says(SERVING);
    this.isFast = !this.isSingle && says(FAST_ADMISSION);
  }

  /** Whether the pod fills a place. A success counts for as long as the finalizer keeps it from being forgotten. */
  isActive(pod: Pod): boolean {
    return isLive(pod) || (!this.isServing && hasSucceeded(pod) && hasPodFinalizer(pod));
  }

  isRunning(now: number): boolean {
    return this.pods.some((pod) => runsUntil(pod) > now);
  }

  /** When the next pod that is being deleted is given up on. */
  nextDeadline(now: number): number {
    return this.pods.map(runsUntil).reduce((first, end) => (end > now ? Math.min(first, end) : first), Infinity);
  }

  roster(sizes: readonly Size[], now: number): Roster {
    const byRole = Map.groupBy(this.pods, roleOf);
    const roles = sizes.map((size) => this.#fill(byRole.get(size.name) ?? [], size, now));
    const others = [...byRole].flatMap(([role, pods]) => (sizes.some(({ name }) => name === role) ? [] : pods));
    return {
      startable: roles.flatMap((role) => role.startable),
      surplus: roles.flatMap((role) => role.surplus),
      strays: others.filter(isLive),
      replaced: [...roles.flatMap((role) => role.replaced), ...others.filter((pod) => !isLive(pod))],
      absent: roles.reduce((sum, role) => sum + role.absent, 0),
      isReady: roles.every((role) => role.isReady),
      reclaimable: this.isSingle ? [] : roles.flatMap((role) => role.reclaimable),
    };
  }

  /** How a group of this many pods ended, if it has. Kueue calls an unretriable group's end a success too. */
  ending(total: number, now: number): string | undefined {
    if (this.isServing || this.isRunning(now)) return undefined;
    const succeeded = this.pods.filter((pod) => hasSucceeded(pod) && hasPodFinalizer(pod)).length;
    const isFinal = this.pods.some(({ metadata }) => metadata.annotations?.[RETRIABLE] === 'false');
    const isOver = succeeded >= total || (isFinal && !this.pods.some(isLive) && this.pods.some(isTerminal));
    return isOver ? `Pods succeeded: ${Math.min(succeeded, total)}/${total}.` : undefined;
  }

  #fill(pods: readonly Pod[], { name, count, byParent }: Size, now: number): Omit<Roster, 'strays'> {
    const active = pods.filter((pod) => this.isActive(pod));
    const over = pods.filter((pod) => !this.isActive(pod));
    const { held = count, hasPlace = () => true } = byParent ?? {};
    const placed = active.filter(hasPlace).slice(0, count);
    const contenders = byParent ? [...new Set([...placed, ...active])].filter((pod) => !isGated(pod)) : active;
    const succeeded = placed.filter(hasSucceeded).length;
    const free = held - succeeded - pods.filter((pod) => runsUntil(pod) > now).length;
    const vacant = count - placed.length;
    const remembered = over.filter(hasPodFinalizer);
    return {
      startable: placed.filter(isGated).slice(0, Math.max(0, free)),
      surplus: contenders.slice(held).filter(isLive),
      replaced: remembered.slice(0, Math.max(0, remembered.length - vacant)),
      // Under fast admission the later pods come only once the first ones run.
      absent: this.isFast && placed.length > 0 ? 0 : vacant,
      isReady: vacant === 0 && placed.every((pod) => isReady(pod) || hasSucceeded(pod)),
      reclaimable: succeeded > 0 ? [{ name, count: succeeded }] : [],
    };
  }
}

function bySeniority(pods: readonly Pod[]): Pod[] {
  const ranked = pods.map((pod) => {
    const { creationTimestamp = '', name } = pod.metadata;
    return { pod, gated: Number(isGated(pod)), createdAt: Date.parse(creationTimestamp) || 0, name };
  });
  ranked.sort((a, b) => a.gated - b.gated || a.createdAt - b.createdAt || (a.name < b.name ? -1 : 1));
  return ranked.map(({ pod }) => pod);
}
