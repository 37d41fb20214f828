import type { Logger } from 'pino';
import type { Configuration } from '../api/configuration.ts';
import { tlsOptionsOf } from '../api/configuration-tls.ts';
import type { KubeClient } from '../kube/client.ts';
import { messageOf } from '../kube/errors.ts';
import { CertificateSecret } from '../webhooks/certificate-secret.ts';
import {
  type CertificateSource,
  type Certificates,
  followCertificates,
  suppliedCertificates,
} from '../webhooks/certificates.ts';
import { watchDefaultQueues } from '../webhooks/default-queues.ts';
import { jobHooks } from '../webhooks/job-hooks.ts';
import { KUEUE_HOOKS } from '../webhooks/kueue-hooks.ts';
import { podHooks } from '../webhooks/pod-hooks.ts';
import { PROBE_HOOKS } from '../webhooks/probe.ts';
import { Registrar } from '../webhooks/registrar.ts';
import { webhookListener } from '../webhooks/server.ts';
import { standby } from '../webhooks/standby.ts';
import { steeringHook } from '../webhooks/steering-hook.ts';
import type { Endpoints } from './endpoints.ts';
import { Failure } from './failure.ts';
import type { Listeners } from './listeners.ts';

export interface WebhookOptions {
  client: KubeClient;
  config: Configuration;
  endpoints: Endpoints;
  listeners: Listeners;
  username: string;
  log: Logger;
  signal: AbortSignal;
}

/** Resolves once the webhooks are served and registered. Certificates and registrations are then kept current. */
export async function startWebhooks(o: WebhookOptions): Promise<Registrar> {
  const { client, config, listeners, username, log, signal } = o;
  const source = certificateSource(o);
  let registrar: Registrar | undefined;
  let caBundle: string | undefined;
  const install = (certificates: Certificates): void => {
    const options = { ...tlsOptionsOf(config.tls), cert: certificates.cert, key: certificates.key };
    listeners.webhook.secure(options);
    listeners.metrics?.secure(options);
    caBundle = certificates.caBundle;
    registrar?.refresh();
  };

  const [certificates, defaults] = await Promise.all([
    source.load().catch((error) => {
      throw new Failure(`cannot get the webhooks' certificate from ${source.origin}: ${messageOf(error)}`);
    }),
    watchDefaultQueues({ client, log, signal }, () => registrar?.refresh()),
  ]);
  install(certificates);
  void followCertificates(source, certificates, { log, signal, onChange: install });

  const isStandby = standby(client, config.leaderElection, () => registrar?.leads === true);
  const options = { client, config, defaults, isStandby };
  const hooks = [...jobHooks(options), ...podHooks(options), steeringHook(isStandby), ...KUEUE_HOOKS, ...PROBE_HOOKS];
  listeners.webhook.serve(webhookListener(hooks, log));
  const { destination } = o.endpoints;
  registrar = new Registrar({
    client,
    enrolment: () => ({ hooks, destination, caBundle, username }),
    isStandby,
    log,
    signal,
  });
  await registrar.start().catch(cannotRegister);
  return registrar;
}

export function cannotRegister(error: unknown): never {
  throw new Failure(`cannot register the webhooks: ${messageOf(error)}`);
}

function certificateSource({ client, config, endpoints: { host } }: WebhookOptions): CertificateSource {
  const { enable, webhookSecretName } = config.internalCertManagement;
  if (!enable) return suppliedCertificates(config.webhook.certDir, host, Date.now);
  return new CertificateSecret(client, { namespace: config.namespace, name: webhookSecretName }, host, Date.now);
}
