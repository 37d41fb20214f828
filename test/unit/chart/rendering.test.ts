import { cpSync, lstatSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { MANIFEST, renderManifest, VALUES_SCHEMA } from '../../../hack/generate-manifests.ts';
import { renderValuesSchema } from '../../../hack/values-schema.ts';
import { CONTROLLER_OPTIONS, controllerFlags } from '../../../src/cli/settings/flags.ts';
import { VERSION } from '../../../src/cli/version.ts';
import { CHART, helm, renderChart } from '../../harness/helm.ts';
import { readCrds } from '../../harness/manifests.ts';

async function render(values = {}) {
  const objects = await renderChart(values, 'queues', '--set', 'crds.install=false');
  const find = (kind, name = 'berth') => objects.find((each) => each.kind === kind && each.metadata.name === name);
  const { template, strategy } = find('Deployment').spec;
  const config = parse(find('ConfigMap').data['config.yaml']);
  return { objects, find, template, strategy, config, container: template.spec.containers[0] };
}

function flagsOf(args) {
  const command = new Command().exitOverride();
  for (const option of CONTROLLER_OPTIONS) command.addOption(option);
  return controllerFlags(command.parse(args, { from: 'user' }).opts());
}

test('the generated files are what `make manifests` writes', () => {
  expect(readFileSync(VALUES_SCHEMA, 'utf8')).toBe(renderValuesSchema());
  expect(readFileSync(MANIFEST, 'utf8')).toBe(renderManifest());
});

test("the chart passes Helm's linter, and has the package's version", async () => {
  expect(await helm(['lint', '--strict', CHART])).toContain('0 chart(s) failed');
  expect(parse(await helm(['show', 'chart', CHART]))).toMatchObject({ version: VERSION, appVersion: VERSION });
});

test('the CRDs are those of crds/', async () => {
  const definitions = (await renderChart()).filter(({ kind }) => kind === 'CustomResourceDefinition');
  expect(definitions.map(({ spec }) => spec)).toEqual(readCrds('berth').map(({ spec }) => spec));
});

test('a copy of the chart without links, as Flux makes one, is whole', async () => {
  const copy = mkdtempSync(join(tmpdir(), 'berth-chart-'));
  onTestFinished(() => rmSync(copy, { recursive: true }));
  cpSync(CHART, copy, { recursive: true, filter: (path) => !lstatSync(path).isSymbolicLink() });
  expect(await helm(['template', 'berth', copy])).toBe(await helm(['template', 'berth', CHART]));
});

test("the probe's Service alone routes to pods that are not ready", async () => {
  const { find } = await render();
  const { spec } = find('Service', 'berth-webhook');
  expect(spec.publishNotReadyAddresses).toBeUndefined();
  expect(find('Service', 'berth-webhook-probe').spec).toEqual({ ...spec, publishNotReadyAddresses: true });
});

test("on the host's network, an old pod may leave its ports to a new one", async () => {
  const [own, hosted] = await Promise.all([render(), render({ hostNetwork: true })]);
  expect([own.template.spec.hostNetwork, own.strategy.rollingUpdate.maxUnavailable]).toEqual([undefined, 0]);
  expect(hosted.template.spec).toMatchObject({ hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
  expect(hosted.strategy.rollingUpdate.maxUnavailable).toBe(1);
});

test('the ServiceMonitor names no file, which OpenShift refuses, but the token of an account that may scrape', async () => {
  const readers = [{ namespace: 'monitoring', name: 'prometheus' }];
  const { find } = await render({ metrics: { readers, serviceMonitor: { enabled: true } } });
  const [endpoint] = find('ServiceMonitor').spec.endpoints;
  expect(JSON.stringify(endpoint)).not.toMatch(/File"/);
  const { type, metadata } = find('Secret', endpoint.authorization.credentials.name);
  expect([type, endpoint.authorization.credentials.key]).toEqual(['kubernetes.io/service-account-token', 'token']);
  const { name, namespace } = find(
    'ServiceAccount',
    metadata.annotations['kubernetes.io/service-account.name'],
  ).metadata;
  expect(find('ClusterRoleBinding', 'berth-metrics-reader').subjects).toMatchObject([...readers, { name, namespace }]);
});

describe('flags', () => {
  test("each one that a pod needs has a value, with the command's own default", async () => {
    const [, ...args] = (await render()).container.args;
    const outOfCluster = ['--kubeconfig', '--context', '--webhook-url'];
    const wanted = CONTROLLER_OPTIONS.map(({ long }) => long).filter((name) => !outOfCluster.includes(name));
    expect(args.map((arg) => arg.split('=')[0]).sort()).toEqual(wanted.sort());
    expect(flagsOf(args)).toEqual({ ...flagsOf([]), config: '/etc/berth/config.yaml' });
  });

  test('a bare `off`, which YAML reads as false, turns the fit check off', async () => {
    const { container } = await render(
      'fit: off\nassumeExtendedTolerations: false\nholdAfter: 1m30s\npublishEstimates: false',
    );
    const tuning = { fit: 'off', assumesExtendedTolerations: false, holdAfterMs: 90_000, publishesEstimates: false };
    expect(flagsOf(container.args.slice(1)).tuning).toMatchObject(tuning);
  });
});

describe('config', () => {
  test("may be Kueue's own file, whose Service and Secret Berth leaves to Kueue", async () => {
    const { config, find } = await render({
      configFile: `apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
internalCertManagement: {enable: false, webhookServiceName: kueue-webhook-service}
clientConnection: {burst: 1000000}`,
    });
    expect(config).toMatchObject({ namespace: 'queues', clientConnection: { burst: 1_000_000 } });
    const names = { webhookServiceName: 'berth-webhook', webhookSecretName: 'berth-webhook-cert' };
    expect(config.internalCertManagement).toEqual({ enable: true, ...names });
    expect(find('Service', names.webhookServiceName).spec.ports).toMatchObject([{ port: 443, targetPort: 'webhook' }]);
  });

  test("overrides a file field by field, and keeps the file's other settings", async () => {
    const file = {
      waitForPodsReady: { timeout: '5m', blockAdmission: true, requeuingStrategy: { backoffLimitCount: 3 } },
      integrations: { frameworks: ['batch/job', 'deployment'], labelKeysToCopy: ['team'] },
    };
    const waitForPodsReady = { blockAdmission: false, requeuingStrategy: { backoffLimitCount: 0 } };
    const over = { waitForPodsReady, integrations: { frameworks: ['pod'] } };
    expect((await render({ configFile: JSON.stringify(file), config: over })).config).toMatchObject({
      waitForPodsReady: { timeout: '5m', ...waitForPodsReady },
      integrations: { frameworks: ['pod'], labelKeysToCopy: ['team'] },
    });
  });

  test('moves the ports and the probes, and replaces the pods', async () => {
    const health = { healthProbeBindAddress: '[::]:2', livenessEndpointName: 'up', readinessEndpointName: '/a/b' };
    const { container, template } = await render({
      config: { webhook: { port: 1 }, health, metrics: { bindAddress: '0.0.0.0:3' } },
    });
    expect(container.ports.map((port) => `${port.name} ${port.containerPort}`).join()).toBe(
      'webhook 1,health 2,metrics 3',
    );
    expect([container.livenessProbe.httpGet.path, container.readinessProbe.httpGet.path]).toEqual(['/up', '/a/b']);
    expect(template.metadata.annotations).not.toEqual((await render()).template.metadata.annotations);
  });

  test('without metrics leaves out their Service and role', async () => {
    const { objects } = await render({ config: { metrics: { bindAddress: '0' } } });
    expect(objects.filter(({ metadata }) => metadata.name.includes('metrics'))).toEqual([]);
  });

  test('without an election never has an old and a new pod at once', async () => {
    const { strategy } = await render({ replicas: 1, config: { leaderElection: { leaderElect: false } } });
    expect(strategy).toEqual({ type: 'Recreate' });
  });
});

test('a supplied certificate is mounted where Berth looks, and Prometheus trusts its authority', async () => {
  const { config, container, template, find } = await render({
    certificateSecret: 'mine',
    config: { webhook: { certDir: '/certs' } },
    metrics: { serviceMonitor: { enabled: true } },
  });
  expect(config.internalCertManagement.enable).toBe(false);
  const { name } = container.volumeMounts.find(({ mountPath }) => mountPath === '/certs');
  expect(template.spec.volumes).toContainEqual({ name, secret: { secretName: 'mine' } });
  expect(find('ServiceMonitor').spec.endpoints[0].tlsConfig).toEqual({
    serverName: 'berth-webhook.queues.svc',
    ca: { secret: { name: 'mine', key: 'ca.crt' } },
  });
});

test('the ServiceMonitor selects the metrics Service alone, and the alerts select its job', async () => {
  const monitoring = { enabled: true, labels: { release: 'prometheus' } };
  const { objects, find } = await render({ metrics: { serviceMonitor: monitoring, alerts: monitoring } });
  const { selector, endpoints } = find('ServiceMonitor').spec;
  const selected = objects.filter(
    ({ kind, metadata }) =>
      kind === 'Service' && Object.entries(selector.matchLabels).every(([key, text]) => metadata.labels[key] === text),
  );
  expect(selected).toMatchObject([{ spec: { ports: [{ name: endpoints[0].port }] } }]);
  const { rules } = find('PrometheusRule').spec.groups[0];
  const jobs = rules.map(({ expr }) => /job="(.*?)"/.exec(expr)[1]);
  expect(new Set(jobs)).toEqual(new Set([selected[0].metadata.name]));
  for (const kind of ['ServiceMonitor', 'PrometheusRule'])
    expect(find(kind).metadata.labels.release).toBe('prometheus');
});

test("pod settings reach the pod, and cannot take it out of its Services' sight", async () => {
  const spec = {
    imagePullSecrets: [{ name: 'pull' }],
    priorityClassName: 'high',
    nodeSelector: { pool: 'system' },
    tolerations: [{ operator: 'Exists' }],
    affinity: { nodeAffinity: {} },
  };
  const { template, container } = await render({
    ...spec,
    image: { repository: 'team/berth', tag: 'next' },
    env: [{ name: 'A', value: 'b' }],
    podLabels: { team: 'a', 'app.kubernetes.io/name': 'other' },
    podAnnotations: { note: 'a: b' },
    podSecurityContext: { runAsUser: null },
  });
  expect(template).toMatchObject({
    metadata: { labels: { team: 'a', 'app.kubernetes.io/name': 'berth' }, annotations: { note: 'a: b' } },
    spec,
  });
  expect(template.spec.securityContext).not.toHaveProperty('runAsUser');
  expect(container).toMatchObject({ image: 'team/berth:next', env: [{ name: 'A', value: 'b' }] });
  expect(container.securityContext.readOnlyRootFilesystem).toBe(true);
});

test.for([
  [{ replica: 3 }, /replica/],
  [{ crds: { enabled: false } }, /enabled/],
  [{ fit: 'advice' }, /fit/],
  [{ holdAfter: '10' }, /holdAfter/],
  [{ config: { waitForPodsReady: { timeOut: '1m' } } }, /timeOut/],
  [{ config: { integrations: { frameworks: ['batch/jobs'] } } }, /"batch\/jobs" is not one of batch\/job, /],
  [{ configFile: 'kueue.yaml' }, /configFile is not a YAML map/],
  [{ configFile: '' }, /configFile is an empty file/],
  [{ configFile: '# nothing\n' }, /configFile is an empty file/],
  [{ configFile: 'apiVersion: v1\nkind: ConfigMap' }, /"ConfigMap" of "v1", but must be a Configuration/],
  [{ configFile: 'apiVersion: config.kueue.x-k8s.io/v1beta1' }, /must be a Configuration of .*v1beta2/],
  [{ config: 'fairSharing: {}' }, /--set-file configFile=/],
  [{ config: { webhook: { host: '127.0.0.1' } } }, /webhook.host .* loopback/],
  [{ config: { health: { healthProbeBindAddress: 'localhost:8081' } } }, /healthProbeBindAddress .* loopback/],
  [{ config: { namespace: 'other' } }, /install Berth in that namespace/],
  [{ config: { leaderElection: { leaderElect: false } } }, /set replicas to 1/],
  [{ config: { health: { healthProbeBindAddress: '0' } } }, /probes need it/],
  [{ config: { metrics: { bindAddress: '0' } }, metrics: { alerts: { enabled: true } } }, /need metrics/],
])('%j is refused', async ([values, message]) => {
  await expect(renderChart(values)).rejects.toMatchObject({ stderr: expect.stringMatching(message) });
});
