/** What Kueue's manager needs in order to run outside a cluster. */
import { execFileSync } from 'node:child_process';
import { createPrivateKey } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Api, BERTH_NAMESPACE, type Json, KUEUE } from '../harness/index.ts';

const CONVERTED = ['localqueues', 'clusterqueues', 'workloads', 'cohorts', 'multikueueclusters'];
const HOOKED: Hooked[] = [
  { apiVersion: 'batch/v1', kind: 'Job' },
  ...['Workload', 'ClusterQueue', 'ResourceFlavor', 'Cohort'].map((kind) => ({ apiVersion: KUEUE, kind })),
];
const MUTATED_ON_UPDATE = ['Deployment', 'StatefulSet', 'LeaderWorkerSet'];

interface Hooked {
  apiVersion: string;
  kind: string;
}

/** Kueue keeps a certificate that is valid for its Service; this one is valid for loopback too. */
function issueCertificates(dir: string): Record<string, string> {
  mkdirSync(dir, { recursive: true });
  const issue = (name: string, ...args: string[]): void => {
    const common = `req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`;
    execFileSync('openssl', [...common.split(' '), ...args], { cwd: dir, stdio: 'pipe' });
  };
  issue('ca', '-addext', 'subjectAltName=DNS:kueue-ca');
  // Kueue reads the authority's key as PKCS #1 only.
  const key = join(dir, 'ca.key');
  writeFileSync(key, createPrivateKey(readFileSync(key)).export({ type: 'pkcs1', format: 'pem' }));
  const names = `subjectAltName=IP:127.0.0.1,DNS:kueue-webhook-service.${BERTH_NAMESPACE}.svc`;
  issue('tls', '-CA', 'ca.crt', '-CAkey', 'ca.key', '-addext', names, '-addext', 'basicConstraints=CA:FALSE');
  const files = ['ca.crt', 'ca.key', 'tls.crt', 'tls.key'];
  return Object.fromEntries(files.map((file) => [file, readFileSync(join(dir, file), 'base64')]));
}

function registration(type: 'Mutating' | 'Validating', hooked: Hooked[], origin: string, caBundle?: string): Json {
  const mutating = type === 'Mutating';
  const served = hooked.filter(({ kind }) => kind !== 'Cohort' || !mutating);
  const webhooks = served.map(({ apiVersion, kind }) => {
    const [version, group = ''] = apiVersion.split('/').reverse();
    const name = kind.toLowerCase();
    const path = `/${mutating ? 'mutate' : 'validate'}-${group.replaceAll('.', '-')}-${version}-${name}`;
    const resources = kind === 'Workload' && !mutating ? [`${name}s`, `${name}s/status`] : [`${name}s`];
    const operations = mutating && !MUTATED_ON_UPDATE.includes(kind) ? ['CREATE'] : ['CREATE', 'UPDATE'];
    return {
      name: `${name}.kueue.x-k8s.io`,
      clientConfig: { url: origin + path, caBundle },
      rules: [{ apiGroups: [group], apiVersions: [version], resources, operations }],
      failurePolicy: 'Fail',
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
  });
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${type}WebhookConfiguration`,
    metadata: { name: `kueue-${type.toLowerCase()}-webhook-configuration` },
    webhooks,
  };
}

/**
 * With its certificate management off, Kueue reads a fixed path under /etc. With it on, Kueue does not start until
 * five CRDs name a conversion webhook. Returns what registers its other webhooks, for Jobs and for `moreKinds`.
 */
export async function prepareKueue(
  api: Api,
  origin: string,
  certDir: string,
  moreKinds: Hooked[] = [],
): Promise<() => Promise<void>> {
  const data = issueCertificates(certDir);
  const metadata = { name: 'kueue-webhook-server-cert', namespace: BERTH_NAMESPACE };
  await api.create({ apiVersion: 'v1', kind: 'Secret', metadata, data });
  const clientConfig = { url: `${origin}/convert`, caBundle: data['ca.crt'] };
  const conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
  for (const plural of CONVERTED)
    await api.patch('CustomResourceDefinition', `${plural}.kueue.x-k8s.io`, { spec: { conversion } });
  return async () => {
    for (const type of ['Mutating', 'Validating'] as const)
      await api.apply(registration(type, [...HOOKED, ...moreKinds], origin, data['ca.crt']));
  };
}

/** How long the latest start waited on certificate management, which an installation can turn off. */
export function certificateWaitMs(log: Json[]): number {
  const timeOf = (start: string): number => Date.parse(log.findLast(({ msg }) => msg?.startsWith(start))?.ts);
  return timeOf('Certificate bootstrap complete') - timeOf('Creating bootstrap manager');
}
