import { type KubeObject, keyOf, type ObjectRef, type Resource } from '../../api/meta.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasStatus } from '../../kube/errors.ts';
import type { CertificateSource, Certificates } from './certificates.ts';
import { bundleOf, isPair, type Keyring, renew } from './keyring.ts';

interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export const SECRETS: Resource<Secret> = {
  group: '',
  version: 'v1',
  kind: 'Secret',
  plural: 'secrets',
  namespaced: true,
};

/** Kueue uses the same names without the prefix, in the same Secret, and needs them again after a swap back. */
const KEYS = { caCerts: 'berth-ca.crt', caKeys: 'berth-ca.key', cert: 'berth-tls.crt', key: 'berth-tls.key' } as const;
const PEM_BLOCK = /-----BEGIN [^-]+-----[^-]+-----END [^-]+-----\n/g;
const ATTEMPTS = 5;

/** Self-managed certificates. Any replica may renew them: the first write wins and the others adopt it. */
export class CertificateSecret implements CertificateSource {
  readonly origin: string;
  readonly refreshMs = 10_000;
  readonly #client: KubeClient;
  readonly #ref: ObjectRef;
  readonly #host: string;
  readonly #now: () => number;
  /** Written back if the Secret is lost, so that the authority does not change under the API server. */
  #known: Keyring | undefined;

  constructor(client: KubeClient, ref: ObjectRef, host: string, now: () => number) {
    this.origin = `Secret ${keyOf(ref)}`;
    this.#client = client;
    this.#ref = ref;
    this.#host = host;
    this.#now = now;
  }

  async load(): Promise<Certificates> {
    for (let attempt = 1; ; attempt++) {
      try {
        this.#known = await this.#settle();
        return { ...this.#known.serving, caBundle: bundleOf(this.#known) };
      } catch (error) {
        if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  async #settle(): Promise<Keyring> {
    const secret = await this.#client.get(SECRETS, this.#ref);
    const stored = secret && keyringOf(secret);
    const ring = await renew(stored ?? this.#known, this.#host, this.#now());
    if (ring === stored) return ring;
    const data = { ...secret?.data, ...dataOf(ring) };
    if (secret) await this.#client.update(SECRETS, { ...secret, data });
    else await this.#client.create(SECRETS, { metadata: this.#ref, data });
    return ring;
  }
}

function keyringOf({ data }: Secret): Keyring | undefined {
  const read = (key: string): string => Buffer.from(data?.[key] ?? '', 'base64').toString();
  const keys = read(KEYS.caKeys).match(PEM_BLOCK) ?? [];
  const certs: string[] = read(KEYS.caCerts).match(PEM_BLOCK) ?? [];
  const authorities = certs.map((cert, index) => ({ cert, key: keys[index] ?? '' }));
  const serving = { cert: read(KEYS.cert), key: read(KEYS.key) };
  return authorities.length > 0 && [...authorities, serving].every(isPair) ? { authorities, serving } : undefined;
}

function dataOf(ring: Keyring): Record<string, string> {
  return {
    [KEYS.caCerts]: btoa(bundleOf(ring)),
    [KEYS.caKeys]: btoa(ring.authorities.map(({ key }) => key).join('')),
    [KEYS.cert]: btoa(ring.serving.cert),
    [KEYS.key]: btoa(ring.serving.key),
  };
}
