import { generateKeyPairSync, randomUUID, X509Certificate } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Api } from '../api.ts';
import { Child, tool } from '../child.ts';
import { type Access, writeKubeconfig } from '../kubeconfig.ts';
import { claimPort } from '../ports.ts';
import type { Backend, BackendOptions } from './backend.ts';

// No node lifecycle controller: simulated nodes stay Ready without heartbeats.
const CONTROLLERS =
  'job,cronjob,ttl-after-finished,deployment,replicaset,statefulset,daemonset,garbagecollector,namespace,podgc,' +
  'serviceaccount,clusterrole-aggregation,resourcequota,persistentvolume-binder,pv-protection,pvc-protection';
// Binding a claim can wait for a resync, and two at the default of 15 s would use up a test's time-out.
const VOLUME_RESYNC = '--pvclaimbinder-sync-period=1s';

/** Each component has a user of its own, so that audit logs and metrics tell them apart. */
const USERS = ['admin', 'kube-controller-manager', 'kube-scheduler'] as const;

function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

function etcdFlags(dir: string, url: string, peerUrl: string): string[] {
  return flags({
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': url,
    'advertise-client-urls': url,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `default=${peerUrl}`,
    'unsafe-no-fsync': true,
    'heartbeat-interval': 20,
    'election-timeout': 200,
    'quota-backend-bytes': 8 * 2 ** 30,
    logger: 'zap',
    'log-level': 'error',
  });
}

function apiServerFlags(dir: string, port: number, etcdUrl: string): string[] {
  return flags({
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': dir,
    'etcd-servers': etcdUrl,
    'token-auth-file': join(dir, 'tokens.csv'),
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': join(dir, 'service-account.key'),
    'service-account-signing-key-file': join(dir, 'service-account.key'),
    'service-cluster-ip-range': '10.96.0.0/16',
    'allow-privileged': true,
    // A pod need not wait for its namespace's default account, nor a new node for its not-ready taint to go.
    'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition',
    // The pinned etcd lacks the progress notifications that streaming lists need.
    'feature-gates': 'WatchList=false',
  });
}

function clientFlags(kubeconfig: string): string[] {
  return flags({ kubeconfig, 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 5000, 'kube-api-burst': 5000 });
}

/** Writes the API server's credentials and returns each user's token. */
function writeCredentials(dir: string): Record<string, string> {
  const tokens = USERS.map((user) => [user, randomUUID()]);
  const rows = tokens.map(([user, token]) => `${token},${user},${user},system:masters\n`);
  writeFileSync(join(dir, 'tokens.csv'), rows.join(''));
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(join(dir, 'service-account.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  return Object.fromEntries(tokens);
}

/** The API server writes its own certificate, followed by that of its CA. Throws until both are there. */
function readAuthority(dir: string): string {
  const chain = readFileSync(join(dir, 'apiserver.crt'), 'utf8');
  const authority = new X509Certificate(chain.slice(chain.indexOf('-----BEGIN', 1)));
  return Buffer.from(authority.toString()).toString('base64');
}

async function awaitReady(apiServer: Child, access: Access): Promise<void> {
  const api = new Api(access);
  try {
    await apiServer.waitFor('the API server', async () => {
      await api.request('GET', '/readyz');
      await api.request('GET', '/api/v1/namespaces/default');
    });
  } finally {
    await api.close();
  }
}

/** etcd, the API server, the controller manager and kube-scheduler as child processes on loopback. */
export async function startLocal({ dir, apiServerOnly }: BackendOptions): Promise<Backend> {
  if (!existsSync(tool('kube-apiserver'))) throw new Error('The control plane is not installed: run `make tools`.');
  const [etcdPort, peerPort, port] = await Promise.all([claimPort(), claimPort(), claimPort()]);
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const tokens = writeCredentials(dir);
  const children = new Map<string, Child>();
  const run = (name: string, args: string[]): Child => {
    const child = new Child(tool(name), args);
    children.set(name, child);
    return child;
  };
  const stop = async (): Promise<void> => {
    await Promise.all(children.values().map((child) => child.stop('SIGKILL')));
  };
  const runApiServer = (): Child => run('kube-apiserver', apiServerFlags(dir, port, etcdUrl));

  try {
    const etcd = run('etcd', etcdFlags(dir, etcdUrl, `http://127.0.0.1:${peerPort}`));
    const apiServer = runApiServer();
    await etcd.waitFor('etcd', async () => (await fetch(`${etcdUrl}/health`)).ok);
    const authority = await apiServer.waitFor('a serving certificate', () => readAuthority(dir));
    const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority-data': authority };
    const access = { cluster, user: { token: tokens.admin } };
    await awaitReady(apiServer, access);
    const runClient = (name: string, ...args: string[]): Child => {
      const kubeconfig = writeKubeconfig(join(dir, `${name}.kubeconfig`), { cluster, user: { token: tokens[name] } });
      return run(name, [...clientFlags(kubeconfig), ...args]);
    };
    if (!apiServerOnly) runClient('kube-scheduler');
    return {
      access,
      shared: false,
      monitorsNodes: false,
      startControllers() {
        if (!apiServerOnly) runClient('kube-controller-manager', `--controllers=${CONTROLLERS}`, VOLUME_RESYNC);
      },
      pids: () => Object.fromEntries(children.entries().map(([name, child]) => [name, child.pid])),
      exposeWebhook: async () => ({ listen: '127.0.0.1', host: '127.0.0.1' }),
      async restartApiServer(whileDown) {
        await children.get('kube-apiserver')?.stop('SIGKILL');
        try {
          await whileDown?.();
        } finally {
          await awaitReady(runApiServer(), access);
        }
      },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
