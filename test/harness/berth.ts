import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { stringify } from 'yaml';
import type { Json } from './api.ts';
import { merge } from './builders.ts';
import { Child } from './child.ts';
import { berthCommand } from './cli.ts';
import { BERTH_NAMESPACE, type Cluster } from './cluster.ts';
import { claimPort } from './ports.ts';

export interface BerthOptions {
  /** The program and its first arguments, in place of the Berth under test. */
  command?: [string, ...string[]];
  /** Appended to the command line. */
  args?: string[];
  /** Merged over the generated Configuration. */
  config?: Json;
  kubeconfig?: string;
  env?: NodeJS.ProcessEnv;
  /** The output is appended to this file as well. */
  logFile?: string;
  /** `false` returns as soon as the process is spawned, for tests of how it fails. */
  waitReady?: boolean;
}

/** Base URLs, without a path. */
export interface BerthUrls {
  webhook: string;
  health: string;
  metrics: string;
}

/** A `berth controller` process. A restart keeps its ports, its configuration and its output so far. */
export class Berth {
  readonly urls: BerthUrls;
  /** Raw lines of stdout and stderr. */
  readonly output: string[] = [];
  readonly #cluster: Cluster;
  readonly #spawn: () => Child;
  #child: Child;

  constructor(cluster: Cluster, urls: BerthUrls, args: string[], options: BerthOptions) {
    const { env, logFile } = options;
    const [command, ...prefix] = options.command ?? berthCommand();
    this.urls = urls;
    this.#cluster = cluster;
    this.#spawn = () => {
      cluster.berths.add(this);
      return new Child(command, [...prefix, ...args], { env, logFile, lines: this.output });
    };
    this.#child = this.#spawn();
  }

  get pid(): number {
    return this.#child.pid;
  }

  get running(): boolean {
    return this.#child.running;
  }

  /** The exit code, or null if a signal ended it. */
  get exited(): Promise<number | null> {
    return this.#child.exited;
  }

  /** The JSON lines of the output, parsed. */
  get logs(): Json[] {
    return this.output.filter((line) => line.startsWith('{"') && line.endsWith('}')).map((line) => JSON.parse(line));
  }

  async ready(): Promise<void> {
    await this.#child.waitFor("Berth's /readyz", async () => {
      const response = await fetch(`${this.urls.health}/readyz`, { signal: AbortSignal.timeout(5000) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${response.status} ${text}\n${this.output.slice(-30).join('\n')}`);
    });
  }

  /** SIGTERM. Returns the exit code. */
  stop(): Promise<number | null> {
    return this.#child.stop('SIGTERM');
  }

  async kill(): Promise<void> {
    await this.#child.stop('SIGKILL');
  }

  /** For SIGSTOP and SIGCONT. */
  signal(signal: NodeJS.Signals): void {
    this.#child.signal(signal);
  }

  async restart({ waitReady = true } = {}): Promise<void> {
    await this.stop();
    this.#child = this.#spawn();
    if (waitReady) await this.ready();
  }

  /** The text of /metrics, scraped as an administrator. */
  async metrics(): Promise<string> {
    const headers = { authorization: `Bearer ${await this.#cluster.adminToken()}` };
    // The endpoint is our own child on loopback, and its certificate is self-signed.
    const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
    try {
      const { statusCode, body } = await request(`${this.urls.metrics}/metrics`, { dispatcher, headers });
      const text = await body.text();
      if (statusCode !== 200) throw new Error(`GET /metrics: ${statusCode} ${text}`);
      return text;
    } finally {
      await dispatcher.destroy();
    }
  }
}

export async function startBerth(cluster: Cluster, options: BerthOptions = {}): Promise<Berth> {
  const [port, healthPort, metricsPort] = await Promise.all([claimPort(), claimPort(), claimPort()]);
  const { listen, host } = await cluster.backend.exposeWebhook(options.config?.webhook?.port ?? port);
  const defaults = {
    apiVersion: 'config.kueue.x-k8s.io/v1beta2',
    kind: 'Configuration',
    namespace: BERTH_NAMESPACE,
    webhook: { host: listen, port },
    health: { healthProbeBindAddress: `127.0.0.1:${healthPort}` },
    metrics: { bindAddress: `127.0.0.1:${metricsPort}` },
  };
  const config = merge(defaults, options.config);
  const configPath = join(cluster.dir, `berth-${port}.yaml`);
  writeFileSync(configPath, stringify(config));
  const urls = {
    webhook: `https://${host}:${config.webhook.port}`,
    health: `http://${config.health.healthProbeBindAddress}`,
    metrics: `https://${config.metrics.bindAddress}`,
  };
  const { kubeconfig = cluster.kubeconfig, args = [], waitReady = true } = options;
  const command = ['controller', '--kubeconfig', kubeconfig, '--config', configPath, '--webhook-url', urls.webhook];
  const berth = new Berth(cluster, urls, [...command, ...args], options);
  try {
    if (waitReady) await berth.ready();
    return berth;
  } catch (error) {
    await berth.kill();
    throw error;
  }
}
