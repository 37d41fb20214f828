/** Turns a kubeconfig's cluster and user into TLS material and headers. */
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { type PluginCredential, runPlugin } from './exec-plugin.ts';
import type { Cluster, User } from './kubeconfig-file.ts';

export class Signer {
  readonly #cluster: Cluster;
  readonly #user: User;
  /** What the plugin returned, until that expires. */
  #issued: PluginCredential | undefined;
  #provider: KubeConfig | undefined;

  constructor(cluster: Cluster, user: User) {
    this.#cluster = cluster;
    this.#user = user;
  }

  /** Files are read on every call, so that a rotated token or certificate is picked up. */
  async sign(signal: AbortSignal): Promise<RequestOptions> {
    const [cluster, user] = [this.#cluster, this.#user];
    const ca = await material(cluster['certificate-authority'], cluster['certificate-authority-data']);
    const cert = await material(user['client-certificate'], user['client-certificate-data']);
    const key = await material(user['client-key'], user['client-key-data']);
    const ownToken = user.token || (user.tokenFile && (await readFile(user.tokenFile, 'utf8')));
    // As in kubectl, a user who has a credential already is not asked to log in.
    const isIdentified = ownToken || user.username || (cert && key);
    if (user.exec && !isIdentified && (!this.#issued || hasExpired(this.#issued)))
      this.#issued = await runPlugin(user.exec, cluster, ca, signal);
    const token = ownToken || this.#issued?.token;
    const options: RequestOptions = {
      ca,
      cert: this.#issued?.clientCertificateData ?? cert,
      key: this.#issued?.clientKeyData ?? key,
      servername: cluster['tls-server-name'] || undefined,
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      auth: user.username ? `${user.username}:${user.password ?? ''}` : undefined,
      headers: { ...(token && { Authorization: `Bearer ${token}` }), ...impersonation(user) },
    };
    if (user['auth-provider'] && !token) {
      this.#provider ??= await providerFor(cluster, user);
      await this.#provider.applyToHTTPSOptions(options);
    }
    return options;
  }
}

function hasExpired({ expirationTimestamp = '' }: PluginCredential): boolean {
  return Date.parse(expirationTimestamp) <= Date.now();
}

async function material(file: string | undefined, base64: string | undefined): Promise<Buffer | undefined> {
  if (file) return readFile(file);
  return base64 ? Buffer.from(base64, 'base64') : undefined;
}

function impersonation(user: User): Record<string, string | string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'Impersonate-User': user.as }),
    ...(user['as-uid'] && { 'Impersonate-Uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'Impersonate-Group': user['as-groups'] }),
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}

/** The whole library costs a second and 75 MB to import, so only users of an `auth-provider` pay for it. */
async function providerFor(cluster: Cluster, user: User): Promise<KubeConfig> {
  const library = await import('@kubernetes/client-node');
  const config = new library.KubeConfig();
  // The library refuses plain http unless TLS checks are off.
  const skipTLSVerify = cluster['insecure-skip-tls-verify'] || cluster.server.startsWith('http:');
  config.loadFromClusterAndUser(
    { name: 'cluster', server: cluster.server, skipTLSVerify, tlsServerName: cluster['tls-server-name'] },
    { name: 'user', authProvider: user['auth-provider'] },
  );
  return config;
}
