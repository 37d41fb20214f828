import { QUEUE_NAME } from '../../api/keys.ts';
import { inactiveQueue, missingQueue, unnamedQueue } from '../../api/phrases.ts';
import { inactivityOf } from '../catalog/activity.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { Cohorts, weightOf } from '../quota/cohorts.ts';
import { QuotaNode, quotasOf } from '../quota/quota-tree.ts';
import { ClusterQueueInfo, LocalQueueInfo } from './queue-info.ts';

/** All ClusterQueues, LocalQueues and cohorts, and how they hang together. */
export class Queues {
  readonly byName = new Map<string, ClusterQueueInfo>();
  readonly localQueues = new Map<string, LocalQueueInfo>();
  cohorts: ReadonlyMap<string, QuotaNode> = new Map();
  #byRoot = new Map<QuotaNode, ClusterQueueInfo[]>();
  readonly #catalog: Catalog;
  readonly #onPendingChange: (queue: ClusterQueueInfo) => void;

  constructor(catalog: Catalog, onPendingChange: (queue: ClusterQueueInfo) => void) {
    this.#catalog = catalog;
    this.#onPendingChange = onPendingChange;
  }

  queue(name: string): ClusterQueueInfo {
    const queue = this.byName.get(name) ?? new ClusterQueueInfo(name, this.#onPendingChange);
    this.byName.set(name, queue);
    return queue;
  }

  localQueue(key: string): LocalQueueInfo {
    let localQueue = this.localQueues.get(key);
    if (!localQueue) {
      localQueue = new LocalQueueInfo(key);
      localQueue.obstacle = obstacleOf(localQueue);
      this.localQueues.set(key, localQueue);
    }
    return localQueue;
  }

  /** Forgets a LocalQueue that nothing defines or uses. */
  prune(localQueue: LocalQueueInfo): void {
    if (!localQueue.object && localQueue.waiting.size + localQueue.usage.workloads.size === 0)
      this.localQueues.delete(localQueue.key);
  }

  /** The queues that share quota with this one, itself included. */
  inCohortTree(queue: ClusterQueueInfo): readonly ClusterQueueInfo[] {
    return this.#byRoot.get(queue.node.root) ?? [queue];
  }

  /** Whether a tree is of the present configuration. */
  isCurrent(root: QuotaNode): boolean {
    return this.#byRoot.has(root);
  }

  /** Takes up the catalog's objects, and returns the LocalQueues whose Workloads now go elsewhere or nowhere. */
  rebuild(): LocalQueueInfo[] {
    for (const name of this.#catalog.clusterQueues.keys()) this.queue(name);
    for (const key of this.#catalog.localQueues.keys()) this.localQueue(key);
    const cohorts = new Cohorts(this.#catalog.cohorts);
    for (const queue of this.byName.values()) this.#configure(queue, cohorts);
    for (const queue of this.byName.values()) queue.node.charge(queue.usage.reserved, 1);
    const rerouted = [...this.localQueues.values()].filter((localQueue) => this.#route(localQueue));
    for (const { name, object, localQueues, usage } of this.byName.values()) {
      if (!object && localQueues.size + usage.workloads.size === 0) this.byName.delete(name);
    }
    this.cohorts = cohorts.nodes;
    this.#byRoot = Map.groupBy(this.byName.values(), ({ node }) => node.root);
    return rerouted;
  }

  #configure(queue: ClusterQueueInfo, cohorts: Cohorts): void {
    queue.object = this.#catalog.clusterQueues.get(queue.name);
    const { cohortName, resourceGroups, fairSharing } = queue.spec;
    const above = cohortName ? cohorts.resolve(cohortName) : undefined;
    const [parent, cycle] = above instanceof QuotaNode ? [above, undefined] : [undefined, above?.cycle];
    queue.node = new QuotaNode(queue.name, parent, quotasOf(resourceGroups), weightOf(fairSharing));
    queue.inactivity = queue.object
      ? inactivityOf(queue.object, this.#catalog, cycle)
      : { reason: 'NotFound', message: "doesn't exist" };
    queue.localQueues.clear();
  }

  #route(localQueue: LocalQueueInfo): boolean {
    const { queue, obstacle } = localQueue;
    const stopPolicy = localQueue.object?.spec?.stopPolicy;
    localQueue.object = this.#catalog.localQueues.get(localQueue.key);
    localQueue.queue = localQueue.object && this.queue(localQueue.object.spec?.clusterQueue ?? '');
    localQueue.queue?.localQueues.add(localQueue);
    localQueue.obstacle = obstacleOf(localQueue);
    this.prune(localQueue);
    return (
      localQueue.queue !== queue ||
      localQueue.obstacle !== obstacle ||
      localQueue.object?.spec?.stopPolicy !== stopPolicy
    );
  }
}

/** Why the Workloads of a LocalQueue cannot stand in line. */
export function obstacleOf({ key, object, queue, isStopped }: LocalQueueInfo): string | undefined {
  const name = key.slice(key.indexOf('/') + 1);
  if (!object) return name ? missingQueue('LocalQueue', name) : unnamedQueue(QUEUE_NAME);
  if (isStopped) return inactiveQueue('LocalQueue', name);
  if (!queue?.object) return missingQueue('ClusterQueue', queue?.name ?? '');
  return queue.inactivity && inactiveQueue('ClusterQueue', queue.name);
}
