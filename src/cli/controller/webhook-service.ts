import type { Logger } from 'pino';
import type { Configuration } from '../../api/configuration/index.ts';
import { tlsOptionsOf } from '../../api/configuration/tls.ts';
import type { KubeClient } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import type { Vitals } from '../../metrics/vitals.ts';
import { CertificateSecret } from '../../webhooks/certificates/certificate-secret.ts';
import {
  type CertificateSource,
  type Certificates,
  followCertificates,
  suppliedCertificates,
} from '../../webhooks/certificates/certificates.ts';
import { watchDefaultQueues } from '../../webhooks/hooks/default-queues.ts';
import { jobHooks } from '../../webhooks/hooks/job-hooks.ts';
import { KUEUE_HOOKS } from '../../webhooks/hooks/kueue-hooks.ts';
import { podHooks } from '../../webhooks/hooks/pod-hooks.ts';
import { steeringHook } from '../../webhooks/hooks/steering-hook.ts';
import { PROBE_HOOKS } from '../../webhooks/probe.ts';
import { Registrar } from '../../webhooks/registrar.ts';
import { LAST_NAME, REGISTRATION_NAME } from '../../webhooks/registration.ts';
import { webhookListener } from '../../webhooks/server.ts';
import { standby } from '../../webhooks/standby.ts';
import { Failure } from '../failure.ts';
import type { Endpoints } from './endpoints.ts';
import type { Listeners } from './listeners.ts';
import { TO_RUN_LAST } from './permissions.ts';
import { missingPermissions } from './preflight.ts';

export interface WebhookOptions {
  client: KubeClient;
  config: Configuration;
  endpoints: Endpoints;
  listeners: Listeners;
  username: string;
  vitals: Vitals;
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

  const [certificates, defaults, mutatingName] = await Promise.all([
    source.load().catch((error) => {
      throw new Failure(`cannot get the webhooks' certificate from ${source.origin}: ${messageOf(error)}`);
    }),
    watchDefaultQueues({ client, log, signal }, () => registrar?.refresh()),
    mutatingNameFor(o).catch(cannotRegister),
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
    enrolment: () => ({ hooks, destination, caBundle, username, mutatingName }),
    isStandby,
    log,
    signal,
  });
  await registrar.start().catch(cannotRegister);
  o.vitals.follow(registrar);
  o.vitals.follow({ caches: [defaults.cache], failing: () => [] });
  return registrar;
}

async function mutatingNameFor({ client, username, log }: WebhookOptions): Promise<string> {
  const missing = await missingPermissions(client, TO_RUN_LAST, username);
  if (missing.length === 0) return LAST_NAME;
  log.warn({ error: missing.join('') }, 'a job whose queue label comes from another webhook may start unqueued');
  return REGISTRATION_NAME;
}

export function unreachable(cause: string, port: number): Failure {
  return new Failure(`the API server cannot reach the webhooks on port ${port} of Berth's pods. The usual causes:`, [
    `a firewall between the control plane and the nodes, as in a private GKE cluster: allow TCP port ${port}`,
    "a pod network that the control plane has no route to, as on EKS with Calico or Cilium: set the chart's hostNetwork=true",
    `a NetworkPolicy in Berth's namespace: allow ingress to port ${port}`,
    `the API server says: ${cause}`,
  ]);
}

export function cannotRegister(error: unknown): never {
  throw new Failure(`cannot register the webhooks: ${messageOf(error)}`);
}

function certificateSource({ client, config, endpoints: { host } }: WebhookOptions): CertificateSource {
  const { enable, webhookSecretName } = config.internalCertManagement;
  if (!enable) return suppliedCertificates(config.webhook.certDir, host, Date.now);
  return new CertificateSecret(client, { namespace: config.namespace, name: webhookSecretName }, host, Date.now);
}
