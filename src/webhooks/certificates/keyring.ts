/** Berth's own certificates and when they are replaced. */
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { KeyPair, Validity } from './issuer.ts';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const AUTHORITY_LIFE = 3650 * DAY;
const SERVING_LIFE = 365 * DAY;
/** How long a new authority is only published, so that every API server trusts it before it signs. */
const SETTLING = DAY;
const CLOCK_SKEW = HOUR;
const MAX_HOSTS = 16;

export interface Keyring {
  /** Newest first. All are trusted until they expire. */
  authorities: KeyPair[];
  serving: KeyPair;
}

/** The keyring that should be in use at `now`: the same object, if nothing is due. */
export async function renew(ring: Keyring | undefined, host: string, now: number): Promise<Keyring> {
  const authorities = await renewAuthorities(ring?.authorities ?? [], now);
  const serving = await renewServing(ring?.serving, authorities, host, now);
  const sameAuthorities = ring !== undefined && bundleOf(ring) === bundleOf({ authorities });
  return sameAuthorities && serving === ring.serving ? ring : { authorities, serving };
}

export function bundleOf({ authorities }: Pick<Keyring, 'authorities'>): string {
  return authorities.map(({ cert }) => cert).join('');
}

export function isPair({ cert, key }: KeyPair): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

export function covers(cert: X509Certificate, host: string): boolean {
  return (isIP(host) ? cert.checkIP(host) : cert.checkHost(host, { subject: 'never' })) !== undefined;
}

async function renewAuthorities(authorities: KeyPair[], now: number): Promise<KeyPair[]> {
  const live = authorities.filter((pair) => endOf(pair) > now);
  if (live[0] && !isDue(live[0], now)) return live;
  const { issueAuthority } = await import('./issuer.ts');
  return [await issueAuthority(validity(now, now + AUTHORITY_LIFE)), ...live];
}

async function renewServing(
  old: KeyPair | undefined,
  authorities: KeyPair[],
  host: string,
  now: number,
): Promise<KeyPair> {
  const cert = old && new X509Certificate(old.cert);
  const trusted = authorities.some((pair) => cert?.verify(new X509Certificate(pair.cert).publicKey));
  if (old && cert && trusted && covers(cert, host) && !isDue(old, now)) return old;

  // Other hosts stay, or replicas that are reached at different ones would take turns to reissue.
  const hosts = [...new Set([host, ...(cert ? hostsOf(cert) : [])])].slice(0, MAX_HOSTS);
  const settled = authorities.find((pair) => startOf(pair) + SETTLING < now && now + SETTLING < endOf(pair));
  const signer = settled ?? (authorities[0] as KeyPair);
  const { issueServing } = await import('./issuer.ts');
  return issueServing(signer, hosts, validity(now, Math.min(now + SERVING_LIFE, endOf(signer))));
}

function hostsOf(cert: X509Certificate): string[] {
  return cert.subjectAltName?.split(', ').map((name) => name.replace(/^(DNS|IP Address):/, '')) ?? [];
}

/** A certificate is replaced when two thirds of its life are gone. */
function isDue(pair: KeyPair, now: number): boolean {
  return now > startOf(pair) + ((endOf(pair) - startOf(pair)) * 2) / 3;
}

function startOf({ cert }: KeyPair): number {
  return new X509Certificate(cert).validFromDate.getTime();
}

function endOf({ cert }: KeyPair): number {
  return new X509Certificate(cert).validToDate.getTime();
}

function validity(from: number, to: number): Validity {
  return { notBefore: new Date(from - CLOCK_SKEW), notAfter: new Date(to) };
}
