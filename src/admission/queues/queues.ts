import { QUEUE_NAME } from '../../api/keys.ts';
import type { ClusterQueueSpec } from '../../api/kueue/index.ts';
import { inactiveQueue, missingQueue, unnamedQueue } from '../../api/phrases.ts';
import { firstErrorOf, inactivityOf } from '../catalog/activity.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Inactivity } from '../catalog/checks.ts';
import { Cohorts, weightOf } from '../quota/cohorts.ts';
import { type FlavorResource, type Quota, QuotaNode, quotasOf } from '../quota/quota-tree.ts';
import { ClusterQueueInfo, LocalQueueInfo } from './queue-info.ts';

/** The objects that have changed in the catalog since the queues last followed it, by key. */
export class Edits {
  readonly clusterQueues = new Set<string>();
  readonly cohorts = new Set<string>();
  readonly localQueues = new Set<string>();
  /** ClusterQueues that are the same, but name a flavor, a check or a Topology that has changed. */
  readonly dependents = new Set<ClusterQueueInfo>();

  get isEmpty(): boolean {
    return this.clusterQueues.size + this.cohorts.size + this.localQueues.size + this.dependents.size === 0;
  }
}

export interface Reconfigured {
  /** The ClusterQueues whose Workloads may now be judged otherwise. */
  readonly queues: ReadonlySet<ClusterQueueInfo>;
  /** The LocalQueues whose Workloads now go elsewhere or nowhere. */
  readonly rerouted: readonly LocalQueueInfo[];
}

const NO_LOCAL_QUEUES: ReadonlySet<LocalQueueInfo> = new Set();

/** A whole cohort tree is built anew when one of its queues changes, so the others' quantities are not read again. */
const quotas = new WeakMap<ClusterQueueSpec, ReadonlyMap<FlavorResource, Quota>>();

/** All ClusterQueues, LocalQueues and cohorts, and how they hang together. */
export class Queues {
  readonly byName = new Map<string, ClusterQueueInfo>();
  readonly localQueues = new Map<string, LocalQueueInfo>();
  cohorts: ReadonlyMap<string, QuotaNode> = new Map();
  /** What `reconfigure` has yet to take up. */
  edits = new Edits();
  readonly #byRoot = new Map<QuotaNode, ClusterQueueInfo[]>();
  readonly #byNamespace = new Map<string, Set<LocalQueueInfo>>();
  /** ClusterQueues that are only named. They are forgotten once nothing names them. */
  readonly #undefined = new Set<ClusterQueueInfo>();
  readonly #reordered = new Set<ClusterQueueInfo>();
  readonly #catalog: Catalog;
  readonly #onPendingChange: (queue: ClusterQueueInfo) => void;

  constructor(catalog: Catalog, onPendingChange: (queue: ClusterQueueInfo) => void) {
    this.#catalog = catalog;
    this.#onPendingChange = (queue) => {
      this.#reordered.add(queue);
      onPendingChange(queue);
    };
  }

  queue(name: string): ClusterQueueInfo {
    let queue = this.byName.get(name);
    if (!queue) {
      queue = new ClusterQueueInfo(name, this.#onPendingChange);
      this.byName.set(name, queue);
      this.#undefined.add(queue);
    }
    return queue;
  }

  localQueue(key: string): LocalQueueInfo {
    let localQueue = this.localQueues.get(key);
    if (!localQueue) {
      localQueue = new LocalQueueInfo(key);
      localQueue.obstacle = obstacleOf(localQueue);
      this.localQueues.set(key, localQueue);
      const namespace = namespaceIn(key);
      this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? new Set<LocalQueueInfo>()).add(localQueue));
    }
    return localQueue;
  }

  localQueuesIn(namespace: string): ReadonlySet<LocalQueueInfo> {
    return this.#byNamespace.get(namespace) ?? NO_LOCAL_QUEUES;
  }

  /** Forgets a LocalQueue that nothing defines or uses. */
  prune(localQueue: LocalQueueInfo): void {
    const { key, object, waiting, usage } = localQueue;
    if (object || waiting.size + usage.workloads.size > 0) return;
    const siblings = this.#byNamespace.get(namespaceIn(key));
    if (!siblings?.delete(localQueue)) return;
    if (siblings.size === 0) this.#byNamespace.delete(namespaceIn(key));
    this.localQueues.delete(key);
  }

  /** The queues that share quota with this one, itself included. */
  inCohortTree(queue: ClusterQueueInfo): readonly ClusterQueueInfo[] {
    return this.#byRoot.get(queue.quotaNode.root) ?? [queue];
  }

  /** Whether a tree is of the present configuration. */
  isCurrent(root: QuotaNode): boolean {
    return this.#byRoot.has(root);
  }

  /** The queues whose waiting classes have been woken, parked or moved since the last call. */
  takeReordered(): ClusterQueueInfo[] {
    if (this.#reordered.size === 0) return [];
    const queues = [...this.#reordered];
    this.#reordered.clear();
    return queues;
  }

  /** Reads the object at once, so that the thousands which come at the start are not all read in one call. */
  clusterQueueEdited(name: string): void {
    const object = this.#catalog.clusterQueues.get(name);
    if (object?.spec && !firstErrorOf(object)) ownQuotasOf(object.spec);
    this.edits.clusterQueues.add(name);
  }

  /** Takes up the edits. Only the cohort trees that they touch are built anew. */
  reconfigure(): Reconfigured {
    const { edits } = this;
    this.edits = new Edits();
    const edited = new Set(edits.clusterQueues.values().map((name) => this.queue(name)));
    for (const queue of edited) queue.object = this.#catalog.clusterQueues.get(queue.name);
    const cohorts = edited.size + edits.cohorts.size > 0 ? new Cohorts(this.#catalog.cohorts) : undefined;
    const rebuilt = cohorts ? this.#rebuild(cohorts, edited, edits.cohorts) : [];
    const judged = new Set([...(edits.cohorts.size > 0 ? rebuilt : edited), ...edited, ...edits.dependents]);
    const toRoute = new Set(edits.localQueues.values().map((key) => this.localQueue(key)));
    for (const queue of judged) {
      queue.inactivity = this.#inactivityOf(queue, cohorts);
      if (!queue.object) this.#undefined.add(queue);
      for (const localQueue of queue.localQueues) toRoute.add(localQueue);
    }
    const rerouted = [...toRoute].filter((localQueue) => this.#route(localQueue));
    this.#forgetUnnamed();
    return { queues: new Set([...rebuilt, ...judged]), rerouted };
  }

  /** Returns the queues of every tree that an edited queue or cohort was in, or is in now. */
  #rebuild(
    cohorts: Cohorts,
    edited: ReadonlySet<ClusterQueueInfo>,
    editedCohorts: ReadonlySet<string>,
  ): ClusterQueueInfo[] {
    const roots = new Set<string>();
    const touch = (name: string): void => {
      for (const node of [this.cohorts.get(name), nodeOf(cohorts, name)]) if (node) roots.add(node.root.name);
    };
    const mayMendCycle = editedCohorts.size > 0;
    for (const name of editedCohorts) touch(name);
    for (const { quotaNode: node, spec } of edited)
      for (const name of [node.parent?.name, spec.cohortName]) if (name) touch(name);
    const isTouched = (queue: ClusterQueueInfo): boolean =>
      edited.has(queue) ||
      (queue.quotaNode.parent ? roots.has(queue.quotaNode.root.name) : mayMendCycle && Boolean(queue.spec.cohortName));
    // A queue that leaves a cycle of cohorts joins a tree that no edit need have named.
    for (const queue of mayMendCycle ? this.byName.values() : [])
      if (!queue.quotaNode.parent && queue.spec.cohortName) touch(queue.spec.cohortName);
    const queues = [...this.byName.values().filter(isTouched)];
    // Looking a cohort up makes it exist, so the trees are built apart from those look-ups.
    const next = new Cohorts(this.#catalog.cohorts);
    for (const queue of queues) {
      const { name, spec } = queue;
      this.#byRoot.delete(queue.quotaNode.root);
      queue.quotaNode = new QuotaNode(
        name,
        nodeOf(next, spec.cohortName),
        ownQuotasOf(spec),
        weightOf(spec.fairSharing),
      );
    }
    for (const { quotaNode, usage } of queues) quotaNode.charge(usage.reserved, 1);
    for (const [root, tree] of Map.groupBy(queues, ({ quotaNode }) => quotaNode.root)) this.#byRoot.set(root, tree);
    this.cohorts = new Map([
      ...this.cohorts.entries().filter(([, { root }]) => !roots.has(root.name)),
      ...next.nodes.entries().filter(([, { root }]) => roots.has(root.name)),
    ]);
    return queues;
  }

  #inactivityOf(
    { object, spec, quotaNode: node }: ClusterQueueInfo,
    cohorts: Cohorts | undefined,
  ): Inactivity | undefined {
    if (!object) return { reason: 'NotFound', message: "doesn't exist" };
    const above =
      spec.cohortName && !node.parent ? (cohorts ?? new Cohorts(this.#catalog.cohorts)).resolve(spec.cohortName) : node;
    return inactivityOf(object, this.#catalog, above instanceof QuotaNode ? undefined : above.cycle);
  }

  #route(localQueue: LocalQueueInfo): boolean {
    const { queue, obstacle } = localQueue;
    const stopPolicy = localQueue.object?.spec?.stopPolicy;
    localQueue.object = this.#catalog.localQueues.get(localQueue.key);
    localQueue.queue = localQueue.object && this.queue(localQueue.object.spec?.clusterQueue ?? '');
    if (localQueue.queue !== queue) queue?.localQueues.delete(localQueue);
    localQueue.queue?.localQueues.add(localQueue);
    localQueue.obstacle = obstacleOf(localQueue);
    this.prune(localQueue);
    return (
      localQueue.queue !== queue ||
      localQueue.obstacle !== obstacle ||
      localQueue.object?.spec?.stopPolicy !== stopPolicy
    );
  }

  #forgetUnnamed(): void {
    for (const queue of this.#undefined) {
      const { name, object, localQueues, usage, quotaNode: node } = queue;
      if (!object && localQueues.size + usage.workloads.size > 0) continue;
      this.#undefined.delete(queue);
      if (object) continue;
      this.byName.delete(name);
      this.#byRoot.delete(node);
    }
  }
}

function ownQuotasOf(spec: ClusterQueueSpec): ReadonlyMap<FlavorResource, Quota> {
  const own = quotas.get(spec) ?? quotasOf(spec.resourceGroups);
  quotas.set(spec, own);
  return own;
}

/** Undefined where the cohort's parents lead into a cycle. */
function nodeOf(cohorts: Cohorts, name: string | undefined): QuotaNode | undefined {
  const node = name ? cohorts.resolve(name) : undefined;
  return node instanceof QuotaNode ? node : undefined;
}

export function namespaceIn(key: string): string {
  return key.slice(0, key.indexOf('/'));
}

/** Why the Workloads of a LocalQueue cannot be queued. */
export function obstacleOf({ key, object, queue, isStopped }: LocalQueueInfo): string | undefined {
  const name = key.slice(key.indexOf('/') + 1);
  if (!object) return name ? missingQueue('LocalQueue', name) : unnamedQueue(QUEUE_NAME);
  if (isStopped) return inactiveQueue('LocalQueue', name);
  if (!queue?.object) return missingQueue('ClusterQueue', queue?.name ?? '');
  return queue.inactivity && inactiveQueue('ClusterQueue', queue.name);
}
