/** One process of `berth controller`, from its first call to the cluster until it stops. */
import { once, setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { Configuration } from '../../api/configuration/index.ts';
import { formatDuration } from '../../api/duration.ts';
import { CacheHealth, Metrics, runControllers } from '../../controllers/index.ts';
import type { Settings } from '../../controllers/settings.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Term } from '../../kube/election/lease.ts';
import { probeWebhooks } from '../../webhooks/probe.ts';
import type { Registrar } from '../../webhooks/registrar.ts';
import { connect } from '../connection.ts';
import { Failure } from '../failure.ts';
import type { CheckedConfig } from '../settings/config-file.ts';
import type { ControllerFlags } from '../settings/flags.ts';
import { VERSION } from '../version.ts';
import { endpointsOf } from './endpoints.ts';
import { healthListener, Readiness } from './health.ts';
import { runLeadership } from './leadership.ts';
import { type Listeners, openListeners } from './listeners.ts';
import { MetricsGate, metricsListener, processRegistry } from './metrics-endpoint.ts';
import { permissionsFor } from './permissions.ts';
import { preflight } from './preflight.ts';
import { cannotRegister, startWebhooks, unreachable } from './webhook-service.ts';

/** Long enough for a new pod's address to reach every node. */
const UNREACHABLE_MS = 45_000;

export interface ReplicaOptions {
  flags: ControllerFlags;
  /** The configuration, given the namespace that is Berth's by default. */
  configure(namespace: string | undefined): CheckedConfig;
  /** As checked before the namespace was known. */
  provisional: Configuration;
  log: Logger;
  signal: AbortSignal;
}

interface Replica {
  client: KubeClient;
  settings: Settings;
  metrics: Metrics;
  watchHealth: CacheHealth;
  readiness: Readiness;
  log: Logger;
  /** Aborted by a signal to the process, or by `fail`. */
  signal: AbortSignal;
  fail(failure: Failure): void;
}

export async function runReplica({ flags, configure, provisional, log, signal: stop }: ReplicaOptions): Promise<void> {
  const client = await connect({
    kubeconfig: flags.kubeconfig,
    context: flags.context,
    ...provisional.clientConnection,
  });
  const { config, written } = configure(client.inCluster ? client.namespace : undefined);
  const endpoints = endpointsOf(config, written, flags.webhookUrl, client.inCluster);
  const settings = { ...flags.tuning, config, namespace: config.namespace };
  log.info({ version: VERSION, server: client.server, namespace: config.namespace, ...flags.tuning }, 'starting');

  const failed = new AbortController();
  const signal = AbortSignal.any([stop, failed.signal]);
  setMaxListeners(0, signal);
  const listeners = await openListeners(endpoints, log);
  const readiness = new Readiness(signal, () => log.info('ready'));
  listeners.health?.serve(healthListener(config.health, readiness));
  const metrics = serveMetrics(listeners, client, config, log);
  const watchHealth = new CacheHealth(client, config, log);
  const replica: Replica = {
    client,
    settings,
    metrics,
    watchHealth,
    readiness,
    log,
    signal,
    fail: (it) => failed.abort(it),
  };

  try {
    const username = await unlessAborted(preflight(client, config, permissionsFor(config), log), signal);
    const synced = syncDeadline(replica, signal);
    const started = startWebhooks({
      client,
      config,
      endpoints,
      listeners,
      username,
      vitals: metrics.vitals,
      log,
      signal,
    });
    const registrar = await unlessAborted(started, signal);
    synced();
    readiness.done('hooks');
    await campaign(replica, registrar);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  await Promise.all(Object.values(listeners).map((listener) => listener?.close()));
  failed.signal.throwIfAborted();
}

function serveMetrics(listeners: Listeners, client: KubeClient, config: Configuration, log: Logger): Metrics {
  const registry = processRegistry();
  const metrics = new Metrics(registry, config);
  metrics.role = config.leaderElection.leaderElect ? 'follower' : 'standalone';
  listeners.metrics?.serve(metricsListener(registry, new MetricsGate(client.unthrottled(), Date.now), log));
  return metrics;
}

async function campaign(replica: Replica, registrar: Registrar): Promise<void> {
  const { client, settings, watchHealth, readiness, log, signal } = replica;
  const election = settings.config.leaderElection;
  // Until the role is known, the registration may be a predecessor's that this replica is about to replace.
  const registered = Promise.withResolvers<void>();
  void registered.promise.then(() =>
    probeWebhooks({
      client,
      namespace: settings.namespace,
      inForce: (type) => registrar.inForce(type),
      behindService: client.inCluster,
      patienceMs: UNREACHABLE_MS,
      onReady: () => readiness.done('probe'),
      onUnreachable: (cause) => replica.fail(unreachable(cause, settings.config.webhook.port)),
      log,
      signal,
    }),
  );
  const onFollowing = (): void => {
    registered.resolve();
    readiness.done('role');
  };
  await runLeadership({ client, election, watchHealth: watchHealth, onFollowing, log, signal }, async (term) => {
    // Pods of the first admitted job must meet the steering webhook.
    await registrar.lead(term).catch(cannotRegister);
    registered.resolve();
    return lead(replica, term);
  });
  if (!signal.aborted) throw new Error('the controllers stopped of their own accord');
}

async function lead(replica: Replica, { client, signal, handover }: Term): Promise<string | undefined> {
  const { settings, metrics, watchHealth, readiness, log } = replica;
  const idleRole = metrics.role;
  const synced = syncDeadline(replica, signal);
  const onSynced = (): void => {
    synced();
    readiness.done('role');
  };
  if (idleRole === 'follower') metrics.role = 'leader';
  try {
    const forNext = await runControllers({ client, settings, metrics, watchHealth, log, signal, handover, onSynced });
    // A term lost before its caches were synced leaves a follower, which needs none.
    readiness.done('role');
    return forNext;
  } finally {
    synced();
    metrics.role = idleRole;
  }
}

/**
 * Stops the replica unless the returned function is called in time, or `signal` is aborted first. One that is ready
 * goes on, since the webhooks need it.
 */
function syncDeadline({ settings, readiness, fail }: Replica, signal: AbortSignal): () => void {
  const limit = settings.config.controller.cacheSyncTimeout;
  const failure = new Failure(`the caches did not sync within ${formatDuration(limit)}`, [
    'check the health of the API server, or raise controller.cacheSyncTimeout',
  ]);
  const timer = setTimeout(() => signal.aborted || !readiness.obstacle || fail(failure), limit);
  return () => clearTimeout(timer);
}

/** For start-up work that holds nothing to release, and so need not be waited for. */
async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const aborted = signal.aborted ? Promise.resolve() : once(signal, 'abort');
  return Promise.race([work, aborted.then(() => Promise.reject(signal.reason))]);
}
