import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
// The library's parser alone: its entry point would load a client for every API group.
import {
  type Cluster,
  type Context,
  newClusters,
  newContexts,
  newUsers,
} from '@kubernetes/client-node/dist/config_types.js';
import { parse } from 'yaml';
import { messageOf } from './errors.ts';
import { type FullUser, Signer } from './signer.ts';

/** Which cluster to talk to, and as whom. */
export interface ClusterAccess {
  readonly server: string;
  readonly proxyUrl: string | undefined;
  readonly namespace: string | undefined;
  readonly inCluster: boolean;
  /** TLS material and headers. `afresh` reads the kubeconfig again and drops what a plugin returned before. */
  authenticate(afresh: boolean): Promise<RequestOptions>;
}

interface Config {
  clusters: Cluster[];
  users: FullUser[];
  contexts: Context[];
  currentContext: string;
}

interface ConfigFile {
  clusters?: unknown;
  users?: { user?: { tokenFile?: string; 'as-groups'?: string[] } }[];
  contexts?: unknown;
  'current-context'?: string;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const PLAIN_HTTP_PORTS = ['80', '8080', '8001'];

export async function loadClusterAccess(o: {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}): Promise<ClusterAccess> {
  const files = kubeconfigFiles(o.kubeconfig);
  const config = load(files);
  const context = o.context || config.currentContext;
  const { cluster, user, namespace } = select(config, context);
  let signer = new Signer(cluster, user);
  return {
    server: cluster.server,
    proxyUrl: cluster.proxyUrl,
    namespace,
    inCluster: files === 'in-cluster',
    async authenticate(afresh) {
      if (afresh) {
        const latest = select(load(files), context);
        // Credentials that the file now holds for another server must not be sent to this one.
        if (latest.cluster.server === cluster.server) signer = new Signer(latest.cluster, latest.user);
      }
      return signer.sign();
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
function load(files: string[] | 'in-cluster'): Config {
  if (files === 'in-cluster') return podConfig();
  const parts = files.map(loadFile);
  return {
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  };
}

function podConfig(): Config {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '' } = process.env;
  const server = `${PLAIN_HTTP_PORTS.includes(port) ? 'http' : 'https'}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = join(SERVICE_ACCOUNT, 'namespace');
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8') : undefined;
  const name = 'in-cluster';
  return {
    clusters: [{ name, server, caFile: join(SERVICE_ACCOUNT, 'ca.crt'), skipTLSVerify: false }],
    users: [{ name, tokenFile: join(SERVICE_ACCOUNT, 'token') }],
    contexts: [{ name, cluster: name, user: name, namespace }],
    currentContext: name,
  };
}

function loadFile(file: string): Config {
  const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
  try {
    const raw: ConfigFile = parse(readFileSync(file, 'utf8'), { merge: true }) ?? {};
    return {
      clusters: newClusters(raw.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
      users: newUsers(raw.users).map((user, i) => ({
        ...user,
        certFile: beside(user.certFile),
        keyFile: beside(user.keyFile),
        tokenFile: beside(raw.users?.[i]?.user?.tokenFile),
        exec: user.exec?.command?.includes('/') ? { ...user.exec, command: beside(user.exec.command) } : user.exec,
        impersonateGroups: raw.users?.[i]?.user?.['as-groups'],
      })),
      contexts: newContexts(raw.contexts),
      currentContext: raw['current-context'] ?? '',
    };
  } catch (error) {
    // Only the first line: a YAML error goes on to quote the file, which holds secrets.
    throw new Error(`cannot read kubeconfig ${JSON.stringify(file)}: ${messageOf(error).split('\n', 1)[0]}`);
  }
}

function select(config: Config, name: string): { cluster: Cluster; user: FullUser; namespace: string | undefined } {
  if (!name) throw new Error('the kubeconfig has no current context: set one with `kubectl config use-context`');
  const context = config.contexts.find((each) => each.name === name);
  if (!context) throw new Error(`the kubeconfig has no context ${JSON.stringify(name)}`);
  const cluster = config.clusters.find((each) => each.name === context.cluster);
  if (!cluster) throw new Error(`the kubeconfig has no cluster ${JSON.stringify(context.cluster)}`);
  if (!/^https?:$/.test(URL.parse(cluster.server)?.protocol ?? '')) {
    throw new Error(`the kubeconfig's server ${JSON.stringify(cluster.server)} is not an http or https URL`);
  }
  const user = context.user ? config.users.find((each) => each.name === context.user) : { name: 'anonymous' };
  if (!user) throw new Error(`the kubeconfig has no user ${JSON.stringify(context.user)}`);
  return { cluster, user, namespace: context.namespace?.trim() || undefined };
}
