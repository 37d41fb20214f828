import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { type Cluster, type Kubeconfig, readKubeconfig, type User } from './kubeconfig-file.ts';
import { proxyFor } from './proxy.ts';
import { Signer } from './signer.ts';

/** Which cluster to talk to, and as whom. */
export interface ClusterAccess {
  readonly server: string;
  readonly proxyUrl: string | undefined;
  readonly namespace: string | undefined;
  readonly inCluster: boolean;
  /** TLS material and headers. `afresh` reads the kubeconfig again and drops what a plugin returned before. */
  authenticate(afresh: boolean, signal: AbortSignal): Promise<RequestOptions>;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const PLAIN_HTTP_PORTS = ['80', '8080', '8001'];

export async function loadClusterAccess(o: {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}): Promise<ClusterAccess> {
  const files = kubeconfigFiles(o.kubeconfig);
  const config = load(files);
  const context = o.context || config['current-context'];
  const { cluster, user, namespace } = select(config, context);
  let signer = new Signer(cluster, user);
  return {
    server: cluster.server,
    proxyUrl: proxyFor(cluster.server, cluster['proxy-url'], process.env),
    namespace,
    inCluster: files === 'in-cluster',
    async authenticate(afresh, signal) {
      if (afresh) {
        const latest = select(load(files), context);
        // Credentials that the file now holds for another server must not be sent to this one.
        if (latest.cluster.server === cluster.server) signer = new Signer(latest.cluster, latest.user);
      }
      return signer.sign(signal);
    },
  };
}

function kubeconfigFiles(flag: string | undefined): string[] | 'in-cluster' {
  if (flag) return [flag];
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT } = process.env;
  if (KUBECONFIG) {
    const files = KUBECONFIG.split(delimiter).filter((file) => existsSync(file));
    if (files.length === 0) throw new Error(`KUBECONFIG is ${JSON.stringify(KUBECONFIG)}, but no such file exists`);
    return files;
  }
  if (KUBERNETES_SERVICE_HOST && KUBERNETES_SERVICE_PORT) return 'in-cluster';
  const file = join(homedir(), '.kube', 'config');
  if (existsSync(file)) return [file];
  throw new Error(`no cluster to connect to: pass --kubeconfig, set KUBECONFIG, run in a pod, or create ${file}`);
}

/** As in kubectl, the first file to define a name or a current context wins. */
function load(files: string[] | 'in-cluster'): Kubeconfig {
  if (files === 'in-cluster') return podConfig();
  const parts = files.map(readKubeconfig);
  return {
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    'current-context': parts.map((part) => part['current-context']).find(Boolean),
  };
}

function podConfig(): Kubeconfig {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '' } = process.env;
  const server = `${PLAIN_HTTP_PORTS.includes(port) ? 'http' : 'https'}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = join(SERVICE_ACCOUNT, 'namespace');
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8') : undefined;
  const name = 'in-cluster';
  return {
    clusters: [{ name, cluster: { server, 'certificate-authority': join(SERVICE_ACCOUNT, 'ca.crt') } }],
    users: [{ name, user: { tokenFile: join(SERVICE_ACCOUNT, 'token') } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    'current-context': name,
  };
}

function select(config: Kubeconfig, name = ''): { cluster: Cluster; user: User; namespace: string | undefined } {
  if (!name) throw new Error('the kubeconfig has no current context: set one with `kubectl config use-context`');
  const context = config.contexts.find((each) => each.name === name)?.context;
  if (!context) throw new Error(`the kubeconfig has no context ${JSON.stringify(name)}`);
  const cluster = config.clusters.find((each) => each.name === context.cluster)?.cluster;
  if (!cluster) throw new Error(`the kubeconfig has no cluster ${JSON.stringify(context.cluster ?? '')}`);
  const server = cluster.server?.replace(/\/$/, '') ?? '';
  if (!/^https?:$/.test(URL.parse(server)?.protocol ?? '')) {
    throw new Error(`the kubeconfig's server ${JSON.stringify(server)} is not an http or https URL`);
  }
  const user = context.user ? config.users.find((each) => each.name === context.user)?.user : {};
  if (!user) throw new Error(`the kubeconfig has no user ${JSON.stringify(context.user)}`);
  return { cluster: { ...cluster, server }, user, namespace: context.namespace?.trim() || undefined };
}
