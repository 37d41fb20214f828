/** Serves and registers other projects' admission webhooks, whether simulated or real. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { type Api, ignore, type Json } from '../api.ts';
import type { Cluster } from '../cluster.ts';
import { eventually } from '../eventually.ts';
import { claimPort } from '../ports.ts';
import type { Webhook, WebhookRule } from './operator.ts';

/** A port that the API server can reach, and a certificate for it. All in PEM. */
export interface Endpoint {
  listen: string;
  port: number;
  origin: string;
  authority: string;
  cert: string;
  key: string;
}

const PROBE = 'sim.berth.dev/probe';

export async function openEndpoint(cluster: Cluster): Promise<Endpoint> {
  // Slow to import, and most tests need none of it.
  const { issueAuthority, issueServing } = await import('../../../src/webhooks/certificates/issuer.ts');
  const port = await claimPort();
  const { listen, host } = await cluster.backend.exposeWebhook(port);
  const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 7 * 86_400_000) };
  const authority = await issueAuthority(validity);
  const serving = await issueServing(authority, [host], validity);
  return { listen, port, origin: `https://${host}:${port}`, authority: authority.cert, ...serving };
}

/**
 * Returns once the API server calls the endpoint. It calls configurations in the order of their names, so these have
 * the names that the operators' manifests give them.
 */
export async function registerWebhooks(
  cluster: Cluster,
  operator: string,
  endpoint: Endpoint,
  rules: (WebhookRule & { path: string })[],
): Promise<void> {
  for (const [type, ofType] of Map.groupBy(rules, (rule) => rule.type)) {
    const name = `${operator}-${type.toLowerCase()}-webhook-configuration`;
    const label = `${PROBE}-${operator}-${type}`;
    const probe = { group: '', resource: 'configmaps', operations: ['CREATE'], label, path: '/probe' };
    const webhooks = [...ofType, probe].map(({ group, resource, operations, label, path }, index) => ({
      name: `${resource}-${index}.${operator}.example.com`,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      failurePolicy: 'Fail',
      clientConfig: { url: endpoint.origin + path, caBundle: btoa(endpoint.authority) },
      objectSelector: label ? { matchExpressions: [{ key: label, operator: 'Exists' }] } : undefined,
      rules: [{ apiGroups: [group], apiVersions: ['*'], resources: [resource], operations }],
    }));
    const kind = `${type}WebhookConfiguration`;
    const configuration = await cluster.api.apply({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind,
      metadata: { name },
      webhooks,
    });
    // It lasts as long as the operator, and no reset may take it.
    cluster.api.created.delete(configuration.metadata.uid);
    if (cluster.backend.shared) cluster.onStop(() => cluster.api.delete(kind, name).catch(ignore(404)));
    await eventually(() => isCalled(cluster.api, label), { what: name, timeout: 90_000 });
  }
}

/** No server knows the probe's path, and only one that the API server has reached can say so. */
function isCalled(api: Api, label: string): Promise<boolean> {
  const probe = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', labels: { [label]: '' } } };
  return api.request('POST', '/api/v1/namespaces/default/configmaps', { body: probe, query: { dryRun: 'All' } }).then(
    () => false,
    (error) => error.message.includes('could not find the requested resource') || Promise.reject(error),
  );
}

export async function serveWebhooks(cluster: Cluster, operator: string, webhooks: Webhook[]): Promise<void> {
  const endpoint = await openEndpoint(cluster);
  const routes = webhooks.map((webhook, index) => ({ ...webhook, path: `/${index}` }));
  const server = createServer({ cert: endpoint.cert, key: endpoint.key }, async (incoming, outgoing) => {
    const webhook = routes.find(({ path }) => path === incoming.url?.split('?')[0]);
    const review: Json = await json(incoming).catch(() => undefined);
    if (!webhook || !review) return void outgoing.writeHead(404).end();
    const { apiVersion, kind, request } = review;
    const response = { uid: request.uid, ...(await answer(webhook, request, cluster.api)) };
    outgoing.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(endpoint.port, endpoint.listen), 'listening');
  cluster.onStop(async () => server.close().closeAllConnections());
  await registerWebhooks(cluster, operator, endpoint, routes);
}

async function answer(webhook: Webhook, { object, oldObject }: Json, api: Api): Promise<Json> {
  try {
    await webhook.review(object, { old: oldObject ?? undefined, api });
  } catch (error) {
    return { allowed: false, status: { code: 403, message: (error as Error).message } };
  }
  if (webhook.type === 'Validating') return { allowed: true };
  const patch = ['metadata', 'spec'].map((field) => ({ op: 'add', path: `/${field}`, value: object[field] }));
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') };
}
