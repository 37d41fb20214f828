/**
 * The leader's wiring. The caches feed the core, the scheduling loop lets it decide, and the reconcilers write:
 * jobs/ makes Workloads and starts and stops their jobs, workloads/ writes their status, pods/ steers pods to their
 * nodes, provisioning/ asks for new nodes, nodes/ keeps promised ones from scale-down, and queues/ writes the
 * status of queues. In the time that is left, forecasts/ works out when waiting Workloads should start.
 */
import { once } from 'node:events';
import type { Logger } from 'pino';
import type { Core, Dirty } from '../admission/index.ts';
import type { KubeClient } from '../kube/client.ts';
import { Recorder } from '../kube/events.ts';
import { Workers, WritePriority } from '../kube/workers/work-queue.ts';
import type { Metrics } from '../metrics/index.ts';
import type { CacheHealth } from '../watch/cache-health.ts';
import { Caches } from '../watch/caches.ts';
import { feed } from '../watch/feed.ts';
import type { Context } from './context.ts';
import { Forecaster } from './forecasts/forecaster.ts';
import { Jobs } from './jobs/index.ts';
import { ProtectionReconciler } from './nodes/reconciler.ts';
import { SteeringReconciler } from './pods/steering.ts';
import { CheckActivityReconciler } from './provisioning/activity.ts';
import { RequestReconciler } from './provisioning/reconciler.ts';
import { QueueReconciler } from './queues/reconciler.ts';
import { withRebuilds } from './rebuilds.ts';
import { SchedulingLoop } from './scheduling-loop.ts';
import type { Settings } from './settings.ts';
import { WorkloadReconciler } from './workloads/reconciler.ts';

export { Metrics } from '../metrics/index.ts';
export { CacheHealth } from '../watch/cache-health.ts';
export { type Permission, requiredPermissions } from './permissions.ts';
export type { Settings } from './settings.ts';

/** Writes in flight at once. More only queue up inside the API server, where they can no longer be ordered by priority. */
const CONCURRENCY = 16;

export interface Term {
  client: KubeClient;
  settings: Settings;
  metrics: Metrics;
  watchHealth: CacheHealth;
  log: Logger;
  signal: AbortSignal;
  /** What the last term returned, if nobody has led since. */
  handover?: string | undefined;
  onSynced(): void;
}

/**
 * Leads until the signal is aborted. It returns a resourceVersion at which the Workloads show every decision so far,
 * unless one may yet land.
 */
export function runControllers(term: Term): Promise<string | undefined> {
  let { handover } = term;
  return withRebuilds(term, (core, signal) => {
    const next = { ...term, signal, handover };
    // A later term has to see the writes of this one.
    handover = undefined;
    return runTerm(next, core);
  });
}

/** Lists everything afresh, and admits nothing until the core has been given all of it. */
async function runTerm(term: Term, core: Core): Promise<string | undefined> {
  const { client, settings, metrics, watchHealth, log, signal, handover, onSynced } = term;
  const caches = new Caches(client, settings.config, log, handover);
  const workers = new Workers({ concurrency: CONCURRENCY, log, signal });
  let isFed = false;
  const context: Context = {
    client,
    caches,
    core,
    workers,
    recorder: new Recorder(client, workers, { component: 'berth', log }),
    metrics,
    settings,
    log,
    now: Date.now,
    apply(event) {
      core.apply(event, context.now());
      context.schedule();
    },
    schedule: () => isFed && loop.wake(),
  };
  const reconcilers = reconcilersFor(context, () => loop.isIdle, signal);
  const loop: SchedulingLoop = new SchedulingLoop(context, reconcilers.revisit, signal);

  watchHealth.caches = caches;
  const unfollow = metrics.vitals.follow({ caches: caches.all, failing: () => workers.failing() });
  try {
    await caches.start(signal);
    await feed(caches, context.apply, log);
    signal.throwIfAborted();
    // Every reconciler begins by going through all its objects, so the keys that are dirty by now can be dropped.
    core.takeDirty();
    isFed = true;
    metrics.watch({ core, workloads: caches.workloads });
    loop.start();
    await reconcilers.start();
    const sizes = { nodes: caches.nodes.size, pods: caches.pods.size, workloads: caches.workloads.size };
    log.info(sizes, 'caches are synced');
    onSynced();
    if (!signal.aborted) await once(signal, 'abort');
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    metrics.watch(undefined);
    unfollow();
    watchHealth.caches = undefined;
    await workers.idle();
  }
  return isFed && !core.hasUnwrittenDecisions ? caches.workloads.newest : undefined;
}

/** They add indexes to the caches, so they are made before those start. `revisit` hands them the core's news. */
function reconcilersFor(
  context: Context,
  isIdle: () => boolean,
  signal: AbortSignal,
): { start(): Promise<void>; revisit(dirty: Dirty): void } {
  const revisitWorkload = (key: string): void => workloads.queue.add(key, WritePriority.start);
  const jobs = new Jobs(context, revisitWorkload);
  const requests = new RequestReconciler(context, revisitWorkload);
  const checks = new CheckActivityReconciler(context, (name) => requests.checkChanged(name));
  const forecaster = new Forecaster(context, isIdle, (keys) => workloads.explainLater(keys), signal);
  const workloads: WorkloadReconciler = new WorkloadReconciler(context, jobs, requests.facts, forecaster);
  const queues = new QueueReconciler(context);
  const steering = new SteeringReconciler(context, workloads.queue);
  const protection = new ProtectionReconciler(context);
  return {
    async start() {
      for (const reconciler of [steering, jobs, workloads, requests, checks, queues, protection, forecaster])
        await reconciler.start();
    },
    revisit(dirty) {
      workloads.revisit(dirty);
      for (const name of dirty.clusterQueues) queues.queueChanged(name);
      for (const key of dirty.localQueues) queues.localChanged(key);
      if (dirty.hasNewRoom) steering.roomChanged();
      protection.coreChanged();
      forecaster.coreChanged(dirty);
    },
  };
}
