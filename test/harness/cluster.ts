import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Api, FIELD_MANAGER, ignore, type Json } from './api.ts';
import type { Backend, BackendOptions } from './backends/backend.ts';
import { connectExisting } from './backends/existing.ts';
import { startK3s } from './backends/k3s.ts';
import { startLocal } from './backends/local.ts';
import type { Berth } from './berth.ts';
import { type NodeOptions, namespace, node } from './builders.ts';
import { ROOT, type TempDir, tempDir, tool } from './child.ts';
import { eventually } from './eventually.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { Kubelet } from './kubelet.ts';
import { type Crds, installCrds, readCrds } from './manifests.ts';
import { Sweeper } from './sweeper.ts';

const BACKENDS: Record<string, (options: BackendOptions) => Promise<Backend>> = {
  local: startLocal,
  k3s: startK3s,
  existing: connectExisting,
};

export const BACKEND = process.env.BERTH_BACKEND || 'local';
export const BERTH_NAMESPACE = 'berth-system';

export interface ClusterOptions {
  /** Defaults to $BERTH_CRDS, then to `berth`. */
  crds?: Crds;
  /** More CRDs. They go in before the garbage collector starts, which is slow to notice later ones. */
  definitions?: Json[];
  /** On the local back end, starts no controller manager and no kube-scheduler. */
  apiServerOnly?: boolean;
  /** `false` leaves bound pods alone. */
  kubelet?: boolean;
  /** Multiplies the N of a pod's `sleep N`. */
  timeScale?: number;
  /** Defaults to $BERTH_BACKEND, then to `local`. */
  backend?: string;
}

/** A service account, created if need be, or a user, whom the kubeconfig impersonates. Neither is granted anything. */
export type Identity = { serviceAccount: string; namespace?: string } | { user: string; groups?: string[] };

export class Cluster {
  readonly api: Api;
  readonly kubelet: Kubelet;
  readonly backend: Backend;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** A scratch directory that goes with the cluster. */
  readonly dir: string;
  /** Every Berth started here and not yet cleared away by a reset. */
  readonly berths = new Set<Berth>();
  readonly #temp: TempDir;
  readonly #sweeper: Sweeper;
  readonly #companions: (() => Promise<unknown>)[] = [];
  #heartbeats: NodeJS.Timeout | undefined;
  #stopping: Promise<void> | undefined;

  constructor(backend: Backend, temp: TempDir, timeScale: number) {
    this.backend = backend;
    this.#temp = temp;
    this.dir = temp.path;
    this.kubeconfig = writeKubeconfig(join(this.dir, 'kubeconfig'), backend.access);
    this.api = new Api(backend.access);
    this.#sweeper = new Sweeper(this.api, backend.shared);
    const simulates = (name: string): boolean =>
      !backend.shared || this.#ownNodes().some(({ metadata }) => metadata.name === name);
    this.kubelet = new Kubelet(this.api, { timeScale, simulates });
  }

  /** By program name: `etcd`, `kube-apiserver`, `kube-controller-manager`, `kube-scheduler`. Local back end only. */
  get pids(): Record<string, number> {
    return this.backend.pids();
  }

  get unschedulable(): Json[] {
    return this.kubelet.unschedulable;
  }

  async prepare(definitions: Json[], { kubelet = true, apiServerOnly }: ClusterOptions): Promise<void> {
    if (this.backend.shared) await this.#sweeper.start();
    await Promise.all([
      installCrds(this.api, definitions),
      this.api.create(namespace(BERTH_NAMESPACE)).catch(ignore(409)),
      kubelet && this.kubelet.start(),
    ]);
    this.backend.startControllers?.();
    // The account is the controller manager's first sign of life.
    if (!apiServerOnly) await eventually(() => this.api.get('ServiceAccount', 'default'), { timeout: 90_000 });
    if (this.backend.monitorsNodes) this.#heartbeats = setInterval(() => void this.#renewLeases(), 10_000).unref();
    await this.keep();
    this.kubelet.reset();
  }

  /** Returns stdout. A failure throws, with stderr in the message. */
  async kubectl(...args: string[]): Promise<string> {
    const [verb = '', ...rest] = args;
    // The manager's name is how a reset tells these objects from other people's.
    const marked = this.backend.shared && ['apply', 'create', 'run'].includes(verb);
    const { stdout } = await promisify(execFile)(
      tool('kubectl'),
      marked ? [verb, `--field-manager=${FIELD_MANAGER}`, ...rest] : args,
      {
        cwd: ROOT,
        env: { ...process.env, KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.dir, 'kubectl-cache') },
        maxBuffer: 2 ** 28,
      },
    );
    return stdout;
  }

  /** Kills the API server, runs `whileDown`, and returns once a new one is ready on the same port. */
  restartApiServer(whileDown?: () => Promise<unknown>): Promise<void> {
    return this.backend.restartApiServer(whileDown);
  }

  async addNode(options: NodeOptions = {}): Promise<Json> {
    const created = await this.api.create(node({ name: `node-${this.#ownNodes().length + 1}`, ...options }));
    const taints = options.taints ?? [];
    // Admission may have added the not-ready taint.
    if ((created.spec.taints?.length ?? 0) === taints.length) return created;
    return this.api.patch(created, { spec: { taints } });
  }

  /** Returns the path of a kubeconfig. */
  async kubeconfigFor(identity: Identity): Promise<string> {
    const { cluster, user: admin } = this.backend.access;
    const user =
      'user' in identity
        ? { ...admin, as: identity.user, 'as-groups': identity.groups }
        : { token: await this.tokenFor(identity.serviceAccount, identity.namespace) };
    return writeKubeconfig(join(this.dir, `${randomUUID()}.kubeconfig`), { cluster, user });
  }

  async tokenFor(name: string, namespace = BERTH_NAMESPACE): Promise<string> {
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace } };
    await this.api.create(account).catch(ignore(409));
    const body = { spec: { expirationSeconds: 86_400 } };
    return (await this.api.request('POST', `${await this.api.path(account)}/token`, { body })).status.token;
  }

  /** A bearer token with every right, even where the administrator has only a client certificate. */
  async adminToken(): Promise<string> {
    const { token } = this.backend.access.user;
    if (token) return token;
    const name = 'berth-test-admin';
    await this.api.apply({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name, namespace: BERTH_NAMESPACE }],
    });
    return this.tokenFor(name);
  }

  /** Makes everything that exists now outlast `reset`. */
  keep(): Promise<void> {
    return this.#sweeper.keep();
  }

  /** Removes what was made since the start or the last `keep`, except CRDs. A running Berth carries on. */
  async reset(): Promise<void> {
    await this.#clearStoppedBerths();
    await this.#sweeper.sweep('since-keep');
    this.kubelet.reset();
  }

  /** Has `stop` end something that runs against this cluster. */
  onStop(end: () => Promise<unknown>): void {
    this.#companions.push(end);
  }

  stop(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    clearInterval(this.#heartbeats);
    this.kubelet.stop();
    try {
      await Promise.all(this.berths.values().map((berth) => berth.kill()));
      await Promise.all(this.#companions.map((end) => end()));
      if (this.backend.shared) {
        await this.#clearStoppedBerths();
        await this.#sweeper.sweep('all');
        // CRDs go slowly, and the next test file will want to install them afresh.
        await eventually(async () => {
          return (await this.api.list('CustomResourceDefinition')).every(({ metadata }) => !metadata.deletionTimestamp);
        });
      }
    } finally {
      await this.api.close();
      await this.backend.stop();
      await this.#temp.remove();
    }
  }

  /** The webhooks of a Berth that is gone fail closed, and would refuse the removal of finalizers. */
  async #clearStoppedBerths(): Promise<void> {
    const stopped = [...this.berths].filter((berth) => !berth.running);
    if (stopped.length === 0) return;
    const isDead = ({ clientConfig }: Json): boolean =>
      stopped.some(({ urls }) => clientConfig.url?.startsWith(urls.webhook));
    for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
      const dead = (await this.api.list(kind)).filter(({ webhooks }) => webhooks?.some(isDead));
      await Promise.all(dead.map((configuration) => this.api.delete(configuration).catch(ignore(404))));
    }
    for (const berth of stopped) this.berths.delete(berth);
    if (this.berths.size > 0) return;
    // A killed leader's Lease would make the next Berth wait for it to run out.
    const leases = await this.api.list('Lease', BERTH_NAMESPACE);
    await Promise.all(leases.map((lease) => this.api.delete(lease).catch(ignore(404))));
  }

  #ownNodes(): Json[] {
    return [...this.api.created.values().filter(({ kind }) => kind === 'Node')];
  }

  /** A missed heartbeat is made up for by the next. */
  async #renewLeases(): Promise<void> {
    const renewTime = new Date().toISOString().replace('Z', '000Z');
    const leases = this.#ownNodes().map(({ apiVersion, kind, metadata: { name, uid } }) => ({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name, namespace: 'kube-node-lease', ownerReferences: [{ apiVersion, kind, name, uid }] },
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime },
    }));
    await Promise.allSettled(leases.map((lease) => this.api.apply(lease)));
  }
}

export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { backend = BACKEND, crds = process.env.BERTH_CRDS || 'berth', apiServerOnly = false, timeScale = 1 } = options;
  const start = BACKENDS[backend];
  if (!start) throw new Error(`BERTH_BACKEND must be one of ${Object.keys(BACKENDS).join(', ')}, not "${backend}".`);
  const definitions = [...readCrds(crds), ...(options.definitions ?? [])];
  const temp = tempDir();
  let cluster: Cluster | undefined;
  try {
    cluster = new Cluster(await start({ dir: temp.path, apiServerOnly }), temp, timeScale);
    await cluster.prepare(definitions, options);
    return cluster;
  } catch (error) {
    await (cluster?.stop() ?? temp.remove());
    throw error;
  }
}
