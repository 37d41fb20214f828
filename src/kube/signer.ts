/** Turns a kubeconfig's cluster and user into TLS material and headers. */
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { Cluster, KubeConfig, User } from '@kubernetes/client-node';

/** With the keys that kubectl honours and the library drops. */
export type FullUser = User & { tokenFile?: string | undefined; impersonateGroups?: string[] | undefined };

export class Signer {
  readonly #cluster: Cluster;
  readonly #user: FullUser;
  /** Holds what a plugin returned, until that expires. */
  #plugins: KubeConfig | undefined;

  constructor(cluster: Cluster, user: FullUser) {
    this.#cluster = cluster;
    this.#user = user;
  }

  /** Files are read on every call, so that a rotated token or certificate is picked up. */
  async sign(): Promise<RequestOptions> {
    const [cluster, user] = [this.#cluster, this.#user];
    const token = user.token || (user.tokenFile && (await readFile(user.tokenFile, 'utf8')));
    const options: RequestOptions = {
      ca: await material(cluster.caFile, cluster.caData),
      cert: await material(user.certFile, user.certData),
      key: await material(user.keyFile, user.keyData),
      servername: cluster.tlsServerName,
      rejectUnauthorized: !cluster.skipTLSVerify,
      auth: user.username ? `${user.username}:${user.password}` : undefined,
      headers: {
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(user.impersonateUser && { 'Impersonate-User': user.impersonateUser }),
        ...(user.impersonateGroups && { 'Impersonate-Group': user.impersonateGroups }),
      },
    };
    if (user.exec || (user.authProvider && !user.tokenFile)) {
      this.#plugins ??= await pluginsFor(cluster, user);
      await this.#plugins.applyToHTTPSOptions(options);
    }
    return options;
  }
}

async function material(file: string | undefined, base64: string | undefined): Promise<Buffer | undefined> {
  if (file) return readFile(file);
  return base64 ? Buffer.from(base64, 'base64') : undefined;
}

/** The whole library costs a second and 75 MB to import, so only users of a credential plugin pay for it. */
async function pluginsFor(cluster: Cluster, user: User): Promise<KubeConfig> {
  const library = await import('@kubernetes/client-node');
  const config = new library.KubeConfig();
  // The library refuses plain http unless TLS checks are off.
  const skipTLSVerify = cluster.skipTLSVerify || cluster.server.startsWith('http:');
  config.loadFromClusterAndUser({ ...cluster, proxyUrl: undefined, skipTLSVerify }, withExecInfo(user, cluster));
  return config;
}

/** Credential plugins learn from `KUBERNETES_EXEC_INFO` which API version to answer in. */
function withExecInfo(user: User, cluster: Cluster): User {
  if (!user.exec) return user;
  const info = { server: cluster.server, 'certificate-authority-data': cluster.caData };
  const spec = { interactive: false, cluster: user.exec.provideClusterInfo ? info : undefined };
  const value = JSON.stringify({ apiVersion: user.exec.apiVersion, kind: 'ExecCredential', spec });
  return { ...user, exec: { ...user.exec, env: [...(user.exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }] } };
}
