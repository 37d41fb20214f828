import { X509Certificate } from 'node:crypto';
import { expect, test } from 'vitest';
import { covers, isPair, renew } from '../../../src/webhooks/certificates/keyring.ts';

const DAY = 86_400_000;
const START = Date.UTC(2030, 0);

function trusts(ring, serving, now) {
  const cert = new X509Certificate(serving.cert);
  const valid = (it) => it.validFromDate <= now && now < it.validToDate;
  const authorities = ring.authorities.map((pair) => new X509Certificate(pair.cert));
  return valid(cert) && authorities.some((ca) => valid(ca) && cert.checkIssued(ca) && cert.verify(ca.publicKey));
}

test.each(['127.0.0.1', '::1', 'berth.example.svc'])('a new keyring serves %s and is then left alone', async (host) => {
  const ring = await renew(undefined, host, START);
  expect(isPair(ring.serving) && trusts(ring, ring.serving, START)).toBe(true);
  expect(covers(new X509Certificate(ring.serving.cert), host)).toBe(true);
  expect(await renew(ring, host, START + DAY)).toBe(ring);
});

test('replicas at different hosts settle on one certificate under the same authority', async () => {
  const first = await renew(undefined, '::1', START);
  const both = await renew(first, 'b.example', START);
  expect(both.authorities).toEqual(first.authorities);
  expect(await renew(both, '::1', START)).toBe(both);
  expect(await renew(both, 'b.example', START)).toBe(both);
});

test('over twenty years, the bundle and the certificate may each lag a step behind the other', async () => {
  let ring = await renew(undefined, 'a.example', START);
  const seen = new Set();
  for (let now = START; now < START + 7300 * DAY; now += 50 * DAY) {
    const next = await renew(ring, 'a.example', now);
    expect([trusts(ring, next.serving, now), trusts(next, ring.serving, now)]).toEqual([true, true]);
    expect(next.authorities.length).toBeLessThanOrEqual(2);
    seen.add(next.authorities[0].cert);
    ring = next;
  }
  expect(seen.size).toBeGreaterThan(2);
});

test('an expired keyring is replaced whole', async () => {
  const later = START + 5000 * DAY;
  const ring = await renew(await renew(undefined, 'a.example', START), 'a.example', later);
  expect(ring.authorities).toHaveLength(1);
  expect(trusts(ring, ring.serving, later)).toBe(true);
});
