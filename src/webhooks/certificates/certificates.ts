import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { messageOf } from '../../kube/errors.ts';
import { pause } from '../../kube/pacing.ts';
import type { KeyPair } from './issuer.ts';
import { covers, isPair } from './keyring.ts';

export interface Certificates extends KeyPair {
  /** The authorities that the API server should trust, if Berth knows them. */
  caBundle: string | undefined;
}

export interface CertificateSource {
  /** Where they come from, for messages. */
  readonly origin: string;
  readonly refreshMs: number;
  load(): Promise<Certificates>;
}

/** Files that someone else keeps fresh. They are polled, as a mounted Secret changes by swapping a link. */
export function suppliedCertificates(directory: string, host: string, now: () => number): CertificateSource {
  const read = (name: string): Promise<string> => readFile(join(directory, name), 'utf8');
  return {
    origin: `webhook.certDir (${directory})`,
    refreshMs: 1000,
    async load() {
      const [cert, key, ca] = await Promise.all([
        read('tls.crt'),
        read('tls.key'),
        read('ca.crt').catch(ignoreAbsence),
      ]);
      if (!isPair({ cert, key })) throw new Error('tls.crt and tls.key must be a certificate and its key, in PEM');
      const leaf = new X509Certificate(cert);
      if (!covers(leaf, host)) throw new Error(`tls.crt must have ${host} among its subject alternative names`);
      if (leaf.validToDate.getTime() < now()) throw new Error(`tls.crt expired on ${leaf.validTo}`);
      if (ca?.trim() && !ca.includes('-----BEGIN CERTIFICATE-----')) throw new Error('ca.crt must be in PEM');
      return { cert, key, caBundle: ca?.trim() ? ca : undefined };
    },
  };
}

/** Reports each change from `current` until `signal` is aborted. While the source is broken, the last ones serve. */
export async function followCertificates(
  source: CertificateSource,
  current: Certificates,
  { log, signal, onChange }: { log: Logger; signal: AbortSignal; onChange(next: Certificates): void },
): Promise<void> {
  let last = current;
  let complaint: string | undefined;
  for (await pause(source.refreshMs, signal); !signal.aborted; await pause(source.refreshMs, signal)) {
    try {
      const next = await source.load();
      if (!isDeepStrictEqual(next, last)) {
        onChange(next);
        log.info({ origin: source.origin }, 'reloaded the certificates');
      }
      [last, complaint] = [next, undefined];
    } catch (error) {
      if (signal.aborted || complaint === messageOf(error)) continue;
      complaint = messageOf(error);
      log.warn({ origin: source.origin, error: complaint }, 'cannot reload the certificates; keeping the old ones');
    }
  }
}

function ignoreAbsence(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
  return undefined;
}
