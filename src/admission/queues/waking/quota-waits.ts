import type { PodSpec } from '../../../api/core.ts';
import { type FlavorResource, splitFlavorResource } from '../../quota/quota-tree.ts';
import { podSpecsOf } from '../../requests/pod-set-requests.ts';
import type { EquivalenceClass } from '../pending-queue.ts';
import { type ClusterQueueInfo, preempts } from '../queue-info.ts';
import type { Wait } from '../wait.ts';
import type { Candidates, Steps } from './candidates.ts';
import type { UpperBounds } from './upper-bounds.ts';

type Shortage = NonNullable<Wait['shortOf']>[number];

/** Classes of one ClusterQueue that wait for the same thing, in different amounts. */
interface Bucket {
  readonly key: string;
  /** Whether a member that needs this amount may be helped now. */
  readonly isMet: (amount: number) => boolean;
  readonly amounts: Map<EquivalenceClass, number>;
  /** No member needs less. */
  least: number;
}

/** The parked classes that freed quota could help, by what they are short of. */
export class QuotaWaits {
  /** By ClusterQueue, the classes that lack its quota or a ResourceQuota's. */
  readonly lacking = new Map<ClusterQueueInfo, Set<EquivalenceClass>>();
  /** Those of them that are entitled to preempt for it. */
  readonly preempting = new Set<EquivalenceClass>();
  /** And those that have to be near other pods. */
  readonly withPodAffinity = new Set<EquivalenceClass>();
  readonly #byQueue = new Map<ClusterQueueInfo, Map<string, Bucket>>();
  readonly #byClass = new Map<EquivalenceClass, { queue: ClusterQueueInfo; buckets: Bucket[] }>();

  add(eqClass: EquivalenceClass, queue: ClusterQueueInfo, wait: Wait): void {
    const { lacksQuota, shortOf, missingRoom, preemptible } = wait;
    if (!lacksQuota && !wait.overResourceQuota && !missingRoom?.level) return;
    const filed: Bucket[] = [];
    this.#byClass.set(eqClass, { queue, buckets: filed });
    const file = (key: string, amount: number, isMet: Bucket['isMet']): void => {
      const buckets = this.#byQueue.get(queue) ?? new Map<string, Bucket>();
      const bucket = buckets.get(key) ?? { key, isMet, amounts: new Map(), least: amount };
      this.#byQueue.set(queue, buckets.set(key, bucket));
      bucket.amounts.set(eqClass, Math.min(amount, bucket.amounts.get(eqClass) ?? amount));
      bucket.least = Math.min(bucket.least, amount);
      filed.push(bucket);
    };
    if (lacksQuota || wait.overResourceQuota)
      this.lacking.set(queue, (this.lacking.get(queue) ?? new Set<EquivalenceClass>()).add(eqClass));
    if (this.lacking.get(queue)?.has(eqClass) && podSpecsOf(eqClass.head.workload).some(hasPodAffinity))
      this.withPodAffinity.add(eqClass);
    if (preemptible && preempts(queue)) this.preempting.add(eqClass);
    if (lacksQuota && (!shortOf?.length || this.preempting.has(eqClass))) file('any', 0, always);
    else if (lacksQuota) {
      for (const [{ flavorResource, amount }] of waysOut(queue, wait))
        file(flavorResource, amount, isAvailable(queue, flavorResource));
    }
    const [flavorResource, amount] = missingRoom?.level ? (mostBorrowed(queue, missingRoom.usage) ?? []) : [];
    if (missingRoom && flavorResource !== undefined && amount !== undefined)
      file(`${missingRoom.level} ${flavorResource}`, amount, isBelow(queue, flavorResource, missingRoom.level));
  }

  delete(eqClass: EquivalenceClass): void {
    const filed = this.#byClass.get(eqClass);
    if (!filed) return;
    const { queue } = filed;
    const [buckets, lacking] = [this.#byQueue.get(queue), this.lacking.get(queue)];
    for (const { key, amounts } of filed.buckets)
      if (amounts.delete(eqClass) && amounts.size === 0) buckets?.delete(key);
    if (buckets?.size === 0) this.#byQueue.delete(queue);
    if (lacking?.delete(eqClass) && lacking.size === 0) this.lacking.delete(queue);
    this.#byClass.delete(eqClass);
    this.preempting.delete(eqClass);
    this.withPodAffinity.delete(eqClass);
  }

  /** Call after quota was freed in the queue's cohort tree. */
  *findHelped(queue: ClusterQueueInfo, candidates: Candidates): Steps {
    for (const bucket of [...(this.#byQueue.get(queue)?.values() ?? [])]) {
      yield 1;
      if (!bucket.isMet(bucket.least)) continue;
      bucket.least = Infinity;
      for (const [eqClass, amount] of bucket.amounts) {
        const bounds = yield 1;
        bucket.least = Math.min(bucket.least, amount);
        if (bucket.isMet(amount) && mayUseFreedQuota(eqClass, bounds)) candidates.add(eqClass, mayUseFreedQuota);
      }
    }
  }
}

function hasPodAffinity({ affinity }: PodSpec): boolean {
  return Boolean(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length);
}

function always(): boolean {
  return true;
}

function isAvailable(queue: ClusterQueueInfo, flavorResource: FlavorResource): Bucket['isMet'] {
  return (amount) => queue.quotaNode.cell(flavorResource).available >= amount;
}

function isBelow(queue: ClusterQueueInfo, flavorResource: FlavorResource, level: number): Bucket['isMet'] {
  return (amount) => queue.quotaNode.cell(flavorResource).borrowLevel(amount) < level;
}

function mostBorrowed(
  { quotaNode: node }: ClusterQueueInfo,
  usage: ReadonlyMap<FlavorResource, number>,
): [FlavorResource, number] | undefined {
  const levelOf = ([flavorResource, amount]: [FlavorResource, number]): number =>
    node.cell(flavorResource).borrowLevel(amount);
  return [...usage].sort((a, b) => levelOf(b) - levelOf(a))[0];
}

/** Each way needs all of its amounts. A queue that preempts may get the rest of a flavor from victims. */
function waysOut(queue: ClusterQueueInfo, { shortOf = [] }: Wait): [Shortage, ...Shortage[]][] {
  if (shortOf.length === 1 || preempts(queue)) return shortOf.map((shortage) => [shortage]);
  const byFlavor = Map.groupBy(shortOf, ({ flavorResource }) => splitFlavorResource(flavorResource)[0]);
  return [...byFlavor.values()] as [Shortage, ...Shortage[]][];
}

function mayUseFreedQuota(eqClass: EquivalenceClass, bounds: UpperBounds): boolean {
  const { wait, head } = eqClass;
  const { queue } = head.localQueue;
  if (!wait || !queue) return true;
  const { lacksQuota, shortOf, preemptible, missingRoom } = wait;
  const isFree = ({ flavorResource, amount }: Shortage): boolean =>
    queue.quotaNode.cell(flavorResource).available >= amount;
  if (lacksQuota && (!shortOf || (preemptible && bounds.mayHaveVictims(eqClass)))) return true;
  if (lacksQuota && shortOf?.some(isFree) && waysOut(queue, wait).some((way) => way.every(isFree))) return true;
  // Its place in its refusal group, and whom it may preempt, go by how far up the cohort tree it borrows.
  return (
    !!missingRoom?.level &&
    missingRoom.usage
      .entries()
      .every(([each, amount]) => queue.quotaNode.cell(each).borrowLevel(amount) < missingRoom.level)
  );
}
