import { expect, test } from 'vitest';
import { EMPTY_CONFIGURATION, parseConfiguration } from '../../../src/api/configuration/index.ts';
import { endpointsOf } from '../../../src/cli/controller/endpoints.ts';

function endpoints({ body = '', url, inCluster = false }) {
  const { config, written } = parseConfiguration(EMPTY_CONFIGURATION + body);
  return endpointsOf(config, written, url && new URL(url), inCluster);
}

test('in a cluster, the webhooks are behind the Service', () => {
  expect(endpoints({ inCluster: true })).toMatchObject({
    destination: { kind: 'service', namespace: 'kueue-system', name: 'kueue-webhook-service' },
    host: 'kueue-webhook-service.kueue-system.svc',
    webhook: { host: '', port: 9443 },
  });
});

test('out of cluster, a URL is required', () => {
  expect(() => endpoints({})).toThrow(/out of cluster/);
});

test.each([
  ['https://127.0.0.1:7000', '127.0.0.1'],
  ['https://localhost:7000', '127.0.0.1'],
  ['https://[::1]:7000', '::1'],
  ['https://127.example.com:7000', ''],
])('%s binds every server to %j', (url, host) => {
  expect(endpoints({ url })).toMatchObject({ webhook: { host, port: 7000 }, health: { host }, metrics: { host } });
});

test('the file wins over the URL', () => {
  const body = 'webhook: {port: 9443}\nhealth: {healthProbeBindAddress: "0.0.0.0:1"}\nmetrics: {bindAddress: "0"}';
  expect(endpoints({ body, url: 'https://127.0.0.1:7000' })).toMatchObject({
    webhook: { port: 9443 },
    health: { host: '0.0.0.0', port: 1 },
    metrics: undefined,
  });
});
