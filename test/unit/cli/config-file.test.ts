import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { defaultConfiguration, EMPTY_CONFIGURATION } from '../../../src/api/configuration/index.ts';
import { tlsOptionsOf } from '../../../src/api/configuration/tls.ts';
import { matchesSelector } from '../../../src/api/selectors.ts';
import { Failure } from '../../../src/cli/failure.ts';
import { checkConfigFile } from '../../../src/cli/settings/config-file.ts';

const check = (text, namespace) => checkConfigFile({ name: 'f.yaml', text }, namespace);
const load = (body, namespace) => check(EMPTY_CONFIGURATION + body, namespace);

function failureOf(text) {
  try {
    check(text);
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
  throw new Error('the file was accepted');
}

const badPaths = (body) => failureOf(EMPTY_CONFIGURATION + body).details.map((line) => line.split(': ')[0]);

describe('a valid file', () => {
  test('gets every default, with durations in milliseconds', () => {
    const { config, warnings } = load('');
    expect(warnings).toEqual([]);
    expect(config).toEqual(defaultConfiguration());
    expect(config).toMatchObject({
      namespace: 'kueue-system',
      webhook: { port: 9443, host: '' },
      leaderElection: { resourceNamespace: 'kueue-system', leaseDuration: 15_000, renewDeadline: 10_000 },
      waitForPodsReady: { timeout: 1_800_000, recoveryTimeout: 1_800_000 },
      metrics: { bindAddress: ':8443', localQueueMetrics: { enable: true } },
      integrations: { frameworks: ['batch/job'] },
    });
    expect(config.fairSharing).toBeUndefined();
  });

  test("manages every namespace but kube-system and Berth's own", () => {
    const managed = ({ config }) =>
      ['kube-system', 'pod', 'named'].filter((name) =>
        matchesSelector(config.managedJobsNamespaceSelector, { 'kubernetes.io/metadata.name': name }),
      );
    expect(managed(load('', 'pod'))).toEqual(['named']);
    expect(managed(load('namespace: named', 'pod'))).toEqual(['pod']);
  });

  test('reads nulls, empty strings and zero durations as absent', () => {
    const body = `fairSharing:\nwebhook: {port: null, certDir: ""}\nleaderElection: {leaseDuration: 0s, resourceName: ""}`;
    expect(load(body).config).toEqual(defaultConfiguration());
  });

  test('turns local queue metrics off when their block does not turn them on', () => {
    expect(load('metrics: {localQueueMetrics: {}}').config.metrics.localQueueMetrics.enable).toBe(false);
  });

  test.each(['90s', '90000000000'])('reads cacheSyncTimeout %s', (value) => {
    expect(load(`controller: {cacheSyncTimeout: ${value}}`).config.controller.cacheSyncTimeout).toBe(90_000);
  });

  const plain = `${EMPTY_CONFIGURATION}health:\n  healthProbeBindAddress: :9000\nleaderElection:\n  leaderElect: false\n`;
  test.each(
    Object.entries({
      'a byte order mark': `\uFEFF${plain}`,
      CRLF: plain.replaceAll('\n', '\r\n'),
      comments: `# top\n${plain.replaceAll('\n', ' # why\n')}`,
      'empty documents': `---\n# nothing\n---\n${plain}---\n`,
      JSON: JSON.stringify(parse(plain), null, '\t'),
      'YAML 1.1 booleans': plain.replace('false', 'no'),
    }),
  )('means the same with %s', (_, text) => {
    expect(check(text).config).toEqual(check(plain).config);
  });

  test('gives TLS options that Node accepts', () => {
    const body = 'tls: {cipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256], curvePreferences: [4588, 29, 23]}';
    const options = tlsOptionsOf(load(body).config.tls);
    expect(options.ciphers.split(':').filter((name) => !name.startsWith('TLS_'))).toEqual([
      'ECDHE-ECDSA-AES128-GCM-SHA256',
    ]);
    expect(() => createSecureContext(options)).not.toThrow();
  });

  test('is what the docs show', () => {
    const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync('docs/configuration.md', 'utf8'));
    expect(check(example).config.namespace).toBe('berth-system');
  });
});

describe('an invalid file', () => {
  test('has every mistake named at once', () => {
    const body = `
bogus: 1
managedJobsNamespaceSelector: {}
webhook: {port: 70000, prot: 1}
metrics: {bindAddress: 8080}
leaderElection: {leaseDuration: 5s, retryPeriod: soon}
tls: {minVersion: VersionTLS13, cipherSuites: [TLS_AES_128_GCM_SHA256], curvePreferences: [1]}
integrations: {frameworks: [batch/jobs]}
resources:
  quotaCheckStrategy: IgnoreUndeclared
  excludeResourcePrefixes: [a]
  transformations: [{input: a, outputs: {example.com/b: lots}}, {input: a}]
  deviceClassMappings: [{name: a, deviceClassNames: [b]}]`;
    expect(badPaths(body).sort()).toEqual([
      'bogus',
      'integrations.frameworks[0]',
      'leaderElection.renewDeadline',
      'leaderElection.retryPeriod',
      'managedJobsNamespaceSelector',
      'metrics.bindAddress',
      'resources.deviceClassMappings',
      'resources.excludeResourcePrefixes',
      'resources.transformations[0].outputs["example.com/b"]',
      'resources.transformations[1].input',
      'tls.cipherSuites',
      'tls.curvePreferences[0]',
      'webhook.port',
      'webhook.prot',
    ]);
  });

  test.each(Object.keys(defaultConfiguration()).slice(2))('names %s when it has the wrong type', (field) => {
    expect(badPaths(`${field}: [[1]]`)).toContain(field);
  });

  test.each([
    ['', /is empty/],
    ['- a', /must be a map/],
    ['a: ]', /line 1/],
    ['a: *missing', /alias/],
    ['a: &a {b: *a}', /alias/],
    [`${EMPTY_CONFIGURATION}kind: Configuration`, /duplicated mapping key at line 3/],
    [`${EMPTY_CONFIGURATION}---\n${EMPTY_CONFIGURATION}`, /2 documents/],
    [EMPTY_CONFIGURATION.replace('v1beta2', 'v1beta1'), /v1beta1 is not supported/],
  ])('%j is explained', (text, message) => {
    expect(failureOf(text).render()).toMatch(message);
  });

  test('cannot write to the terminal', () => {
    expect(new Failure('a\u001b[2J', ['b\nc\u009b']).render()).toBe('berth: a\\u001b[2J\n  b\\u000ac\\u009b\n');
  });
});

describe('a setting that Berth does not act on', () => {
  test.each([
    ['visibilityServer: {bindPort: 1}', 'visibilityServer'],
    ['pprofBindAddress: ":8083"', 'pprofBindAddress'],
    ['controller: {groupKindConcurrency: {Pod: 5}}', 'controller.groupKindConcurrency'],
    ['multiKueue: {origin: a}', 'multiKueue'],
    ['featureGates: {PartialAdmission: true}', 'featureGates.PartialAdmission'],
  ])('%s is a warning', (body, path) => {
    expect(load(body).warnings.map((warning) => warning.path)).toEqual([path]);
  });

  test.each([
    ['featureGates: {PartialAdmission: false}', 'featureGates.PartialAdmission'],
    ['featureGates: {constructor: true}', 'featureGates.constructor'],
    ['resources: {deviceClassMappings: [{name: a, deviceClassNames: [b]}]}', 'resources.deviceClassMappings'],
  ])('%s is fatal', (body, path) => {
    expect(badPaths(body)).toEqual([path]);
  });

  test('is no matter while it asks for nothing', () => {
    const body = `pprofBindAddress: "0"\nresources: {deviceClassMappings: []}`;
    expect(load(body).warnings).toEqual([]);
  });
});

test.each([
  'fairSharing: {preemptionStrategies: [LessThanInitialShare]}',
  'admissionFairSharing: {usageHalfLifeTime: 1h}',
  'objectRetentionPolicies: {workloads: {afterFinished: 1h}}',
  'manageJobsWithoutQueueName: true',
  'waitForPodsReady: {timeout: 5m}',
  'integrations: {externalFrameworks: [Widget.v1.example.com]}',
])('%s is taken without a warning', (body) => {
  expect(load(body).warnings).toEqual([]);
});
