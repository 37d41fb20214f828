import type { Condition } from '../../api/conditions.ts';
import { sameJson } from '../../api/json.ts';
import { MANAGER } from '../../api/keys.ts';
import type { KubeObject } from '../../api/meta.ts';
import { isNotFound } from '../../kube/errors.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import { applyStatus } from '../../kube/status.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import { type View, viewOf } from '../../reports/view/index.ts';
import { RESERVING, sumOf } from '../../reports/view/phases.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { setFinalizer } from '../patching.ts';
import { consumptionStatus, onTheWire, type Share, shareStatus } from './fair-sharing.ts';
import { guardInUse } from './finalizers.ts';
import { clusterQueueStatus, localQueueStatus } from './status.ts';

/** Counts change with every Workload, so all the changes of this long go into one write. */
const COALESCE_MS = 1000;

interface Status {
  conditions?: Condition[] | undefined;
  fairSharing?: Share | undefined;
}

/** Writes the status of ClusterQueues, LocalQueues and Cohorts, and keeps what is in use from being deleted. */
export class QueueReconciler {
  readonly #context: Context;
  readonly #clusterQueues: WorkQueue;
  readonly #localQueues: WorkQueue;
  readonly #cohorts: WorkQueue;

  constructor(context: Context) {
    this.#context = context;
    this.#clusterQueues = context.workers.queue('clusterqueue', (name) => this.#reconcileClusterQueue(name));
    this.#localQueues = context.workers.queue('localqueue', (key) => this.#reconcileLocalQueue(key));
    this.#cohorts = context.workers.queue('cohort', (name) => this.#reconcileCohort(name));
  }

  async start(): Promise<void> {
    const { caches, log } = this.#context;
    const isEdited = (next: KubeObject | undefined, old: KubeObject | undefined): boolean =>
      next !== undefined &&
      !sameJson({ ...next.metadata, resourceVersion: '' }, { ...old?.metadata, resourceVersion: '' });
    await follow(caches.clusterQueues, log, (name, next, old) => {
      if (isEdited(next, old)) this.#clusterQueues.add(name, WritePriority.start);
      else this.queueChanged(name);
      if (old && next?.metadata.generation !== old.metadata.generation) this.#treeChanged();
    });
    await follow(caches.localQueues, log, (key, next, old) => {
      if (isEdited(next, old)) this.#localQueues.add(key, WritePriority.start);
      else this.localChanged(key);
    });
    await follow(caches.cohorts, log, (name, next, old) => {
      this.#cohortChanged(name);
      if (old && next?.metadata.generation !== old.metadata.generation) this.#treeChanged();
    });
    await guardInUse(this.#context);
  }

  queueChanged(name: string): void {
    const { core, settings, now } = this.#context;
    this.#clusterQueues.addAfter(name, WritePriority.status, COALESCE_MS);
    if (!settings.config.fairSharing) return;
    for (const cohort of viewOf(core, now()).cohortsAbove(name)) this.#cohortChanged(cohort);
  }

  localChanged(key: string): void {
    this.#localQueues.addAfter(key, WritePriority.status, COALESCE_MS);
  }

  #cohortChanged(name: string): void {
    this.#cohorts.addAfter(name, WritePriority.status, COALESCE_MS);
  }

  /** A cohort that has lost a member is no longer above any queue that changed. */
  #treeChanged(): void {
    const { caches, settings } = this.#context;
    if (!settings.config.fairSharing) return;
    for (const { metadata } of caches.cohorts.values()) this.#cohortChanged(metadata.name);
  }

  /** An edited queue is reconciled at once, which may be before the scheduler has next run. */
  #currentView(): View {
    const { core, now } = this.#context;
    core.configure();
    return viewOf(core, now());
  }

  async #reconcileCohort(name: string): Promise<void> {
    const { caches, settings } = this.#context;
    const object = caches.cohorts.get(name);
    const fairSharing = shareStatus(settings.config, this.#currentView().cohort(name));
    if (object) await this.#write(caches.cohorts, object, { fairSharing });
  }

  async #reconcileClusterQueue(name: string): Promise<void> {
    const { client, caches, settings, now } = this.#context;
    const object = caches.clusterQueues.get(name);
    const queue = this.#currentView().clusterQueue(name);
    if (!object || !queue) return;
    const isInUse = !object.metadata.deletionTimestamp || sumOf(queue.counts, RESERVING) > 0;
    if (await setFinalizer(client, caches.clusterQueues, object, isInUse)) return;
    const fairSharing = shareStatus(settings.config, queue);
    await this.#write(caches.clusterQueues, object, { ...clusterQueueStatus(object, queue, now()), fairSharing });
  }

  async #reconcileLocalQueue(key: string): Promise<void> {
    const { caches, settings, now } = this.#context;
    const object = caches.localQueues.get(key);
    const localQueue = this.#currentView().localQueue(key);
    if (!object || !localQueue) return;
    const fairSharing = consumptionStatus(settings.config, object, localQueue);
    await this.#write(caches.localQueues, object, { ...localQueueStatus(object, localQueue, now()), fairSharing });
  }

  async #write<T extends KubeObject & { status?: Status }>(
    informer: Informer<T>,
    object: T,
    desired: Status,
  ): Promise<void> {
    if (sameJson(object.status ?? {}, desired)) return;
    const conditions = desired.conditions?.filter(({ type }) => type === 'Active');
    const status = { ...desired, conditions, fairSharing: onTheWire(desired.fairSharing) };
    try {
      await applyStatus(this.#context.client, informer, object, { fieldManager: MANAGER.berth, status, desired });
    } catch (error) {
      if (!isNotFound(error)) throw error;
    }
  }
}
