import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { Child } from '../harness/child.ts';
import { BERTH_NAMESPACE, type Cluster, claimPort, type Json, merge } from '../harness/index.ts';
import { prepareKueue } from './kueue.ts';

export interface ControllerOptions {
  /** Berth runs if this is left out. */
  kueueBin?: string;
  /** Where Berth was built. */
  checkout: string;
  hasDefaultLease: boolean;
  /** Merged over the Configuration. */
  config?: Json;
  kubeconfig: string;
  logFile: string;
  /** Called if the process ends without having been stopped. */
  onDeath(error: Error): void;
}

interface Launch {
  command: string[];
  readyUrl: string;
  metricsOrigin: string;
  /** Registers the webhooks, for a controller that does not do so itself. */
  register?: () => Promise<void>;
}

/** The same for both controllers, with every server on loopback. */
function configuration([webhook, health, metrics]: number[], certDir: string, hasDefaultLease: boolean): Json {
  return {
    apiVersion: 'config.kueue.x-k8s.io/v1beta2',
    kind: 'Configuration',
    namespace: BERTH_NAMESPACE,
    webhook: { host: '127.0.0.1', port: webhook, certDir },
    health: { healthProbeBindAddress: `127.0.0.1:${health}` },
    metrics: { bindAddress: `127.0.0.1:${metrics}` },
    // Kueue's renewals wait in its rate limiter, so with the default lease it can lose it and exit in a burst.
    leaderElection: {
      leaderElect: true,
      resourceNamespace: BERTH_NAMESPACE,
      ...(!hasDefaultLease && { leaseDuration: '90s', renewDeadline: '60s' }),
    },
    clientConnection: { qps: 1000, burst: 2000 },
    integrations: { frameworks: ['batch/job'] },
    controller: {
      groupKindConcurrency: {
        'Job.batch': 5,
        Pod: 5,
        'Workload.kueue.x-k8s.io': 10,
        'LocalQueue.kueue.x-k8s.io': 5,
        'ClusterQueue.kueue.x-k8s.io': 5,
        'Cohort.kueue.x-k8s.io': 1,
        'ResourceFlavor.kueue.x-k8s.io': 1,
      },
    },
  };
}

/** Berth or Kueue. Either logs JSON at level info straight to a file, so that the driver pays for neither's output. */
export class Controller {
  readonly #launch: Launch;
  readonly #o: ControllerOptions;
  #child: Child | undefined;

  constructor(launch: Launch, o: ControllerOptions) {
    this.#launch = launch;
    this.#o = o;
    writeFileSync(o.logFile, '');
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get metricsOrigin(): string {
    return this.#launch.metricsOrigin;
  }

  /** Resolves, once the controller is ready, to the time at which it was spawned. */
  async start(args: string[] = []): Promise<number> {
    const { command, readyUrl, register } = this.#launch;
    await register?.();
    const spawnedAt = performance.now();
    const child = new Child('/bin/sh', ['-c', 'exec "$@" >>"$0" 2>&1', this.#o.logFile, ...command, ...args]);
    this.#child = child;
    const death = new Error(`the controller ended or never became ready: see ${this.#o.logFile}`);
    void child.exited.then(() => this.#child === child && this.#o.onDeath(death));
    await child
      .waitFor('/readyz', async () => (await fetch(readyUrl, { signal: AbortSignal.timeout(5000) })).ok)
      .catch(() => Promise.reject(death));
    return spawnedAt;
  }

  async stop(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    const child = this.#child;
    this.#child = undefined;
    await child?.stop(signal);
  }

  log(): Json[] {
    const lines = readFileSync(this.#o.logFile, 'utf8').split('\n');
    return lines.filter((line) => line.startsWith('{"') && line.endsWith('}')).map((line) => JSON.parse(line));
  }

  /** How often each error was logged. */
  errors(): Record<string, number> {
    // Kueue logs a reconciler's conflicts at a lower level, though they too are retried.
    const errors = this.log().filter(({ level, msg }) => level === 'error' || msg === 'Reconciler error');
    return Object.fromEntries([...Map.groupBy(errors, ({ msg }) => msg)].map(([msg, all]) => [msg, all.length]));
  }
}

export async function prepareController(cluster: Cluster, o: ControllerOptions): Promise<Controller> {
  const ports = await Promise.all([claimPort(), claimPort(), claimPort()]);
  const certDir = join(cluster.dir, 'serving-certs');
  const configPath = join(cluster.dir, 'configuration.yaml');
  writeFileSync(configPath, stringify(merge(configuration(ports, certDir, o.hasDefaultLease), o.config)));
  const origin = `https://127.0.0.1:${ports[0]}`;
  const readyUrl = `http://127.0.0.1:${ports[1]}/readyz`;
  const metricsOrigin = `https://127.0.0.1:${ports[2]}`;
  const flags = ['--kubeconfig', o.kubeconfig, '--config', configPath];
  if (!o.kueueBin) {
    const command = [join(o.checkout, 'hack/berth'), 'controller', ...flags, '--webhook-url', origin];
    return new Controller({ command, readyUrl, metricsOrigin }, o);
  }
  // The visibility server would listen on all addresses and write under /.
  const command = [o.kueueBin, ...flags, '--zap-log-level=info', '--feature-gates=VisibilityOnDemand=false'];
  return new Controller(
    { command, readyUrl, metricsOrigin, register: await prepareKueue(cluster.api, origin, certDir) },
    o,
  );
}
