import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { Cluster, KubeConfig, User } from '@kubernetes/client-node';
import { parse } from 'yaml';
import { messageOf } from './errors.ts';

/** Which cluster to talk to, and as whom. */
export interface ClusterAccess {
  readonly server: string;
  readonly proxyUrl: string | undefined;
  readonly namespace: string | undefined;
  readonly inCluster: boolean;
  /** TLS material and headers. `afresh` reads the kubeconfig again and drops what a plugin returned before. */
  authenticate(afresh: boolean): Promise<RequestOptions>;
}

type Library = typeof import('@kubernetes/client-node');

/** Keys of a kubeconfig user that kubectl honours and the library drops. */
interface UnreadKeys {
  tokenFile?: string;
  'as-groups'?: string[];
}

type FullUser = User & { impersonateGroups?: string[] };

export async function loadClusterAccess(o: {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}): Promise<ClusterAccess> {
  const files = kubeconfigFiles(o.kubeconfig);
  // The import takes about a second, which commands that need no cluster should not pay.
  const library = await import('@kubernetes/client-node');
  const config = load(library, files);
  const context = o.context || config.currentContext;
  const { cluster, user, namespace } = select(config, context);
  let signer = signerFor(library, cluster, user);
  return {
    server: cluster.server,
    proxyUrl: cluster.proxyUrl,
    namespace,
    inCluster: files === 'in-cluster',
    async authenticate(afresh) {
      if (afresh) {
        const latest = select(load(library, files), context);
        // Credentials that the file now holds for another server must not be sent to this one.
        if (latest.cluster.server === cluster.server) signer = signerFor(library, latest.cluster, latest.user);
      }
      const groups = (signer.getCurrentUser() as FullUser).impersonateGroups;
      const options: RequestOptions = { headers: groups ? { 'Impersonate-Group': groups } : {} };
      await signer.applyToHTTPSOptions(options);
      return options;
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
function load(library: Library, files: string[] | 'in-cluster'): KubeConfig {
  const config = new library.KubeConfig();
  if (files === 'in-cluster') {
    config.loadFromCluster();
    return config;
  }
  const parts = files.map((file) => loadFile(library, file));
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  return config;
}

function loadFile(library: Library, file: string): KubeConfig {
  const config = new library.KubeConfig();
  try {
    const raw: { users?: { user?: UnreadKeys }[] } | null = parse(readFileSync(file, 'utf8'));
    if (raw === null) return config;
    config.loadFromFile(file);
    config.users = config.users.map((user, i) => withUnreadKeys(user, raw.users?.[i]?.user ?? {}, file));
    return config;
  } catch (error) {
    // Only the first line: a YAML error goes on to quote the file, which holds secrets.
    throw new Error(`cannot read kubeconfig ${JSON.stringify(file)}: ${messageOf(error).split('\n', 1)[0]}`);
  }
}

/** The library re-reads a token file every minute if an auth provider names it. */
function withUnreadKeys(user: User, { tokenFile, 'as-groups': impersonateGroups }: UnreadKeys, file: string): FullUser {
  const authProvider = tokenFile ? { config: { tokenFile: resolve(dirname(file), tokenFile) } } : user.authProvider;
  return { ...user, authProvider, impersonateGroups };
}

function select(config: KubeConfig, name: string): { cluster: Cluster; user: User; namespace: string | undefined } {
  if (!name) throw new Error('the kubeconfig has no current context: set one with `kubectl config use-context`');
  const context = config.getContextObject(name);
  if (!context) throw new Error(`the kubeconfig has no context ${JSON.stringify(name)}`);
  const cluster = config.getCluster(context.cluster);
  if (!cluster) throw new Error(`the kubeconfig has no cluster ${JSON.stringify(context.cluster)}`);
  if (!/^https?:$/.test(URL.parse(cluster.server)?.protocol ?? '')) {
    throw new Error(`the kubeconfig's server ${JSON.stringify(cluster.server)} is not an http or https URL`);
  }
  const user = context.user ? config.getUser(context.user) : { name: 'anonymous' };
  if (!user) throw new Error(`the kubeconfig has no user ${JSON.stringify(context.user)}`);
  return { cluster, user, namespace: context.namespace?.trim() || undefined };
}

/** A config used for credentials alone. The library refuses plain http unless TLS checks are off. */
function signerFor(library: Library, cluster: Cluster, user: User): KubeConfig {
  const signer = new library.KubeConfig();
  const skipTLSVerify = cluster.skipTLSVerify || cluster.server.startsWith('http:');
  signer.loadFromClusterAndUser({ ...cluster, proxyUrl: undefined, skipTLSVerify }, withExecInfo(user, cluster));
  return signer;
}

/** Credential plugins learn from `KUBERNETES_EXEC_INFO` which API version to answer in. */
function withExecInfo(user: User, cluster: Cluster): User {
  if (!user.exec) return user;
  const info = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const spec = { interactive: false, cluster: user.exec.provideClusterInfo ? info : undefined };
  const value = JSON.stringify({ apiVersion: user.exec.apiVersion, kind: 'ExecCredential', spec });
  return { ...user, exec: { ...user.exec, env: [...(user.exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] } };
}
