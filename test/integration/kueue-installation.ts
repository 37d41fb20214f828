/** What a cluster holds when Kueue is installed, with a stand-in for its conversion webhook. */
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { bundleOf, renew } from '../../src/webhooks/certificates/keyring.ts';
import { BERTH_NAMESPACE, claimPort, KUEUE, pod, readCrds } from '../harness/index.ts';
import { K } from './as-kueue.ts';

export const OLD = `${K}/v1beta1`;

/** The controller's Deployment, ConfigMap and registrations. Its Services are left out, so nothing is ever called. */
export function kueueObjects(config, args = []) {
  const namespace = BERTH_NAMESPACE;
  const labels = { 'app.kubernetes.io/name': 'kueue' };
  const volumeMounts = [{ name: 'config', mountPath: '/manager.yaml', subPath: 'manager.yaml' }];
  const { spec } = pod({
    container: { args: ['--config=/manager.yaml', ...args], volumeMounts },
    podSpec: { restartPolicy: 'Always', volumes: [{ name: 'config', configMap: { name: 'kueue' } }] },
  });
  const metadata = { name: 'kueue', namespace, labels };
  const service = { name: 'absent', namespace };
  const webhook = { name: `job.${K}`, clientConfig: { service }, sideEffects: 'None', admissionReviewVersions: ['v1'] };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'manager.yaml': config } },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata,
      spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
    ...['Mutating', 'Validating'].map((type) => ({
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: `${type}WebhookConfiguration`,
      metadata: { name: `kueue-${type.toLowerCase()}-webhook-configuration` },
      webhooks: [webhook],
    })),
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1beta2.visibility.${K}` },
      spec: { group: `visibility.${K}`, version: 'v1beta2', service, groupPriorityMinimum: 1, versionPriority: 1 },
    },
  ];
}

function renamed(map, from, to) {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key === from ? to : key, value]));
}

/** Berth's CRD, with a v1beta1 that has `cohort` for `cohortName` and no selectable fields. */
export function twoVersionCrd(plural, conversion, stored) {
  const crd = readCrds('berth').find(({ spec }) => spec.names.plural === plural);
  const [current] = crd.spec.versions;
  const old = { ...structuredClone(current), name: 'v1beta1', selectableFields: undefined };
  const { openAPIV3Schema: schema } = old.schema;
  const { type, properties } = schema.properties.spec;
  schema.properties.spec = { type, properties: renamed(properties, 'cohortName', 'cohort') };
  const versions = [old, current].map((version) => ({ ...version, storage: version.name === stored }));
  return { ...crd, spec: { ...crd.spec, versions, conversion } };
}

export async function startConverter() {
  const ring = await renew(undefined, '127.0.0.1', Date.now());
  const server = createServer(ring.serving, async (incoming, outgoing) => {
    const { request, ...review } = await json(incoming);
    const { uid, objects, desiredAPIVersion: apiVersion } = request;
    const names = apiVersion === KUEUE ? ['cohort', 'cohortName'] : ['cohortName', 'cohort'];
    const convertedObjects = objects.map((it) => ({ ...it, apiVersion, spec: it.spec && renamed(it.spec, ...names) }));
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(JSON.stringify({ ...review, response: { uid, convertedObjects, result: { status: 'Success' } } }));
  });
  const port = await claimPort();
  const start = () => once(server.listen(port, '127.0.0.1'), 'listening');
  await start();
  const clientConfig = { url: `https://127.0.0.1:${port}/convert`, caBundle: btoa(bundleOf(ring)) };
  return {
    conversion: { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } },
    start,
    stop: () => server.close().closeAllConnections(),
  };
}
