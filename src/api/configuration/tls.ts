import type { SecureContextOptions } from 'node:tls';
import { z } from 'zod';
import { sound } from './fields.ts';

/** The file names suites as IANA does and Node as OpenSSL does. */
const SUITES = new Map<string, string>([
  ...['AES_128_GCM_SHA256', 'AES_256_GCM_SHA384', 'CHACHA20_POLY1305_SHA256'].map(
    (cipher) => [`TLS_${cipher}`, `TLS_${cipher}`] as const,
  ),
  ...Object.entries({ ECDHE_ECDSA: 'ECDHE-ECDSA-', ECDHE_RSA: 'ECDHE-RSA-', RSA: '' }).flatMap(([exchange, prefix]) =>
    Object.entries({
      AES_128_GCM_SHA256: 'AES128-GCM-SHA256',
      AES_256_GCM_SHA384: 'AES256-GCM-SHA384',
      AES_128_CBC_SHA: 'AES128-SHA',
      AES_128_CBC_SHA256: 'AES128-SHA256',
      AES_256_CBC_SHA: 'AES256-SHA',
      ...(prefix && { CHACHA20_POLY1305: 'CHACHA20-POLY1305', CHACHA20_POLY1305_SHA256: 'CHACHA20-POLY1305' }),
    }).map(([cipher, name]) => [`TLS_${exchange}_WITH_${cipher}`, `${prefix}${name}`] as const),
  ),
]);

/** By their number in IANA's registry of TLS groups. */
const CURVES = new Map([
  [23, 'P-256'],
  [24, 'P-384'],
  [25, 'P-521'],
  [29, 'X25519'],
  [4587, 'SecP256r1MLKEM768'],
  [4588, 'X25519MLKEM768'],
  [4589, 'SecP384r1MLKEM1024'],
]);

export const tlsSchema = z
  .strictObject({
    minVersion: z
      .preprocess((value) => (value === '' ? 'VersionTLS12' : value), z.enum(['VersionTLS12', 'VersionTLS13']))
      .default('VersionTLS12'),
    cipherSuites: z
      .array(
        z
          .string()
          .refine((name) => SUITES.has(name), 'must be an AES or ChaCha20 suite such as TLS_AES_128_GCM_SHA256'),
      )
      .default([]),
    curvePreferences: z
      .array(z.int().refine((id) => CURVES.has(id), `must be one of ${[...CURVES.keys()].join(', ')}`))
      .default([]),
  })
  .refine((tls) => tls.minVersion !== 'VersionTLS13' || tls.cipherSuites.length === 0, {
    path: ['cipherSuites'],
    error: 'cannot be set when minVersion is VersionTLS13',
    when: sound('minVersion', 'cipherSuites'),
  });

/** As in Kueue, `cipherSuites` restricts TLS 1.2 and leaves TLS 1.3 as it is. */
export function tlsOptionsOf({
  minVersion,
  cipherSuites,
  curvePreferences,
}: z.output<typeof tlsSchema>): SecureContextOptions {
  const tls13 = [...SUITES.values()].filter((name) => name.startsWith('TLS_'));
  const ciphers = new Set([...tls13, ...cipherSuites.map((name) => SUITES.get(name))]);
  const curves = new Set(curvePreferences.map((id) => CURVES.get(id)));
  return {
    minVersion: minVersion === 'VersionTLS13' ? 'TLSv1.3' : 'TLSv1.2',
    ...(cipherSuites.length > 0 && { ciphers: [...ciphers].join(':') }),
    ...(curves.size > 0 && { ecdhCurve: [...curves].join(':') }),
  };
}
