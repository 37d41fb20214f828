import { isIP } from 'node:net';
import { type Address, parseAddress } from '../../api/configuration/fields.ts';
import { type Configuration, type Written, writtenAt } from '../../api/configuration/index.ts';
import type { Destination } from '../../webhooks/registration.ts';
import { Failure } from '../failure.ts';

export interface Endpoints {
  destination: Destination;
  /** The name that the API server expects on the webhooks' certificate. */
  host: string;
  webhook: Address;
  /** Undefined when turned off. */
  health: Address | undefined;
  metrics: Address | undefined;
}

/** Where Berth listens, and where it tells the API server to call. What the file says always wins. */
export function endpointsOf(
  config: Configuration,
  written: Written,
  url: URL | undefined,
  inCluster: boolean,
): Endpoints {
  if (!url && !inCluster) {
    throw new Failure('out of cluster, the API server needs an address for the webhooks:', [
      'pass --webhook-url https://HOST:PORT, such as https://127.0.0.1:9443 if it runs on this machine',
    ]);
  }
  const service = { namespace: config.namespace, name: config.internalCertManagement.webhookServiceName };
  const host = url ? url.hostname.replace(/^\[|\]$/g, '') : `${service.name}.${service.namespace}.svc`;
  const direct = inCluster ? undefined : url;
  const loopback = direct && loopbackOf(host);
  const address = (text: string): Address | undefined => {
    const parsed = parseAddress(text);
    // A bare port names no address, so it does not open a local run to the network.
    return parsed && { ...parsed, host: parsed.host || loopback || '' };
  };
  return {
    destination: url ? { kind: 'url', origin: url.origin } : { kind: 'service', ...service },
    host,
    webhook: {
      host: config.webhook.host || loopback || '',
      port:
        direct && writtenAt(written, 'webhook.port') === undefined ? Number(direct.port || 443) : config.webhook.port,
    },
    health: address(config.health.healthProbeBindAddress),
    metrics: address(config.metrics.bindAddress),
  };
}

function loopbackOf(host: string): string | undefined {
  if (host === 'localhost') return '127.0.0.1';
  return host === '::1' || (isIP(host) === 4 && host.startsWith('127.')) ? host : undefined;
}
