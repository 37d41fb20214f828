import { inactivityOf, obstacleOf } from '../catalog/activity.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { Cohorts, weightOf } from '../quota/cohorts.ts';
import { QuotaNode, quotasOf } from '../quota/quota-tree.ts';
import { Local, Queue } from './queue-info.ts';

/** All ClusterQueues, LocalQueues and cohorts, and how they hang together. */
export class Queues {
  readonly byName = new Map<string, Queue>();
  readonly locals = new Map<string, Local>();
  cohorts: ReadonlyMap<string, QuotaNode> = new Map();
  #byRoot = new Map<QuotaNode, Queue[]>();
  readonly #catalog: Catalog;
  readonly #onLineChange: (queue: Queue) => void;

  constructor(catalog: Catalog, onLineChange: (queue: Queue) => void) {
    this.#catalog = catalog;
    this.#onLineChange = onLineChange;
  }

  queue(name: string): Queue {
    const queue = this.byName.get(name) ?? new Queue(name, this.#onLineChange);
    this.byName.set(name, queue);
    return queue;
  }

  local(key: string): Local {
    let local = this.locals.get(key);
    if (!local) {
      local = new Local(key);
      local.obstacle = obstacleOf(local);
      this.locals.set(key, local);
    }
    return local;
  }

  /** Forgets a LocalQueue that nothing defines or uses. */
  prune(local: Local): void {
    if (!local.object && local.waiting.size + local.holdings.entries.size === 0) this.locals.delete(local.key);
  }

  /** The queues that share quota with this one, itself included. */
  kin(queue: Queue): readonly Queue[] {
    return this.#byRoot.get(queue.node.root) ?? [queue];
  }

  /** Whether a tree is of the present configuration. */
  isCurrent(root: QuotaNode): boolean {
    return this.#byRoot.has(root);
  }

  /** Takes up the catalog's objects, and returns the LocalQueues whose Workloads now go elsewhere or nowhere. */
  rebuild(): Local[] {
    for (const name of this.#catalog.clusterQueues.keys()) this.queue(name);
    for (const key of this.#catalog.localQueues.keys()) this.local(key);
    const cohorts = new Cohorts(this.#catalog.cohorts);
    for (const queue of this.byName.values()) this.#configure(queue, cohorts);
    for (const queue of this.byName.values()) queue.node.charge(queue.holdings.reserved, 1);
    const rerouted = [...this.locals.values()].filter((local) => this.#route(local));
    for (const { name, object, locals, holdings } of this.byName.values()) {
      if (!object && locals.size + holdings.entries.size === 0) this.byName.delete(name);
    }
    this.cohorts = cohorts.nodes;
    this.#byRoot = Map.groupBy(this.byName.values(), ({ node }) => node.root);
    return rerouted;
  }

  #configure(queue: Queue, cohorts: Cohorts): void {
    queue.object = this.#catalog.clusterQueues.get(queue.name);
    const { cohortName, resourceGroups, fairSharing } = queue.spec;
    const above = cohortName ? cohorts.resolve(cohortName) : undefined;
    const [parent, cycle] = above instanceof QuotaNode ? [above, undefined] : [undefined, above?.cycle];
    queue.node = new QuotaNode(queue.name, parent, quotasOf(resourceGroups), weightOf(fairSharing));
    queue.inactivity = queue.object
      ? inactivityOf(queue.object, this.#catalog, cycle)
      : { reason: 'NotFound', message: "doesn't exist" };
    queue.locals.clear();
  }

  #route(local: Local): boolean {
    const { queue, obstacle } = local;
    const stopPolicy = local.object?.spec?.stopPolicy;
    local.object = this.#catalog.localQueues.get(local.key);
    local.queue = local.object && this.queue(local.object.spec?.clusterQueue ?? '');
    local.queue?.locals.add(local);
    local.obstacle = obstacleOf(local);
    this.prune(local);
    return local.queue !== queue || local.obstacle !== obstacle || local.object?.spec?.stopPolicy !== stopPolicy;
  }
}
