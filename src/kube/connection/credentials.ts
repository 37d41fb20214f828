import type { RequestOptions } from 'node:https';
import type { ConnectionOptions } from 'node:tls';
import { isatty } from 'node:tty';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../errors.ts';
import { pause } from '../pacing.ts';
import type { ClusterAccess } from './kubeconfig.ts';

export interface Credential {
  readonly headers: Record<string, string | string[]>;
  readonly tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'servername' | 'rejectUnauthorized'>;
}

/** A file could not be read, or a plugin failed. */
export class CredentialError extends Error {
  override readonly name = 'CredentialError';
}

/** How soon a rotated token or certificate file is picked up. */
const REUSE_MS = 10_000;
/** Unless there is a terminal: a person may take any time to log in. */
const PLUGIN_TIMEOUT_MS = 60_000;

/** The current credential. However many requests need a new one, it is fetched once. */
export class Credentials {
  readonly #access: ClusterAccess;
  #current: Credential | undefined;
  #fetching: Promise<Credential> | undefined;
  #staleAt = 0;
  /** Until a new one has been asked for, or has come. */
  #rejected: Credential | undefined;

  constructor(access: ClusterAccess) {
    this.#access = access;
  }

  /** Waits only when there is no usable credential: a slow plugin must not hold up a lease renewal. */
  async get(): Promise<Credential> {
    if (!this.#current) return this.#refresh();
    // If the refresh fails, the old credential serves until the server rejects it; the failure surfaces then.
    if (performance.now() >= this.#staleAt) this.#refresh().catch(() => {});
    return this.#current;
  }

  /** The server answered 401 to `credential`. */
  reject(credential: Credential): void {
    if (credential !== this.#current) return;
    this.#current = undefined;
    this.#rejected = credential;
  }

  #refresh(): Promise<Credential> {
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    return this.#fetching;
  }

  async #fetch(): Promise<Credential> {
    const afresh = this.#rejected !== undefined;
    const done = new AbortController();
    this.#staleAt = performance.now() + REUSE_MS;
    try {
      const limit = isatty(0) || isatty(2) ? [] : [pause(PLUGIN_TIMEOUT_MS, done.signal)];
      const options = await Promise.race([this.#access.authenticate(afresh, done.signal), ...limit]);
      if (!options) throw new Error('the credential plugin did not answer');
      this.#current = credentialOf(options);
      if (afresh || !isDeepStrictEqual(this.#current, this.#rejected)) this.#rejected = undefined;
      return this.#current;
    } catch (error) {
      throw new CredentialError(`cannot get credentials for ${this.#access.server}: ${messageOf(error).trim()}`);
    } finally {
      done.abort();
    }
  }
}

function credentialOf({
  headers: given,
  auth,
  ca,
  cert,
  key,
  servername,
  rejectUnauthorized,
}: RequestOptions): Credential {
  const headers: Record<string, string | string[]> = { accept: 'application/json', 'user-agent': 'berth' };
  if (auth) headers.authorization = `Basic ${Buffer.from(auth).toString('base64')}`;
  for (const [name, value] of Object.entries(given ?? {})) {
    headers[name.toLowerCase()] = Array.isArray(value) ? value : String(value).trim();
  }
  return { headers, tls: { ca, cert, key, servername, rejectUnauthorized: rejectUnauthorized ?? true } };
}
