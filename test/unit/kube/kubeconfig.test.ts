import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../../src/kube/client.ts';
import { loadClusterAccess } from '../../../src/kube/connection/kubeconfig.ts';
import { proxyFor } from '../../../src/kube/connection/proxy.ts';
import { kubeconfigFor, mockServer, scratchFile, THINGS, thing } from './mock-server.ts';

const a = thing('a', 1);

describe('a kubeconfig', () => {
  const text = `current-context: e2
contexts:
- {name: e2, context: {cluster: e2, user: e2, namespace: e2}}
- {name: half-made, context: {cluster: "", user: ""}}
clusters:
- name: e2
  cluster: {server: "https://127.0.0.1:1",
insecure-skip-tls-verify: yes}
- {name: half-made, cluster: {server: ""}}
users:
- name: e2
  user: {token: 12:30:00, as: ada, as-uid: u1, as-user-extra: {a.b/c: [d]}}
`;

  test.for(['utf8', 'utf16le'])('in %s is read as by kubectl, whatever its unused entries lack', async (encoding) => {
    const access = await loadClusterAccess({
      kubeconfig: scratchFile('config', Buffer.from(`\ufeff${text}`, encoding)),
    });
    expect(access).toMatchObject({ server: 'https://127.0.0.1:1', namespace: 'e2' });
    expect(await access.authenticate(false, new AbortController().signal)).toMatchObject({
      rejectUnauthorized: false,
      headers: { Authorization: 'Bearer 12:30:00', 'Impersonate-Uid': 'u1', 'Impersonate-Extra-a.b%2Fc': ['d'] },
    });
  });

  test('names a field of the wrong type', async () => {
    const kubeconfig = scratchFile('config', text.replace('namespace: e2', 'namespace: no'));
    await expect(loadClusterAccess({ kubeconfig })).rejects.toThrow(
      /contexts\[0\].context.namespace: .*expected string/,
    );
  });
});

describe('the proxy', () => {
  const PROXY = 'http://proxy.test:3128';

  test.for([
    ['https://api.example.test', '', true],
    ['https://api.example.test', 'other.test, EXAMPLE.test', false],
    ['https://example.test', 'example.test', false],
    ['https://example.test', '.example.test', true],
    ['https://api.example.test', '*.example.test', false],
    ['https://notexample.test', 'example.test', true],
    ['https://example.test', 'example.test:443', false],
    ['https://example.test:6443', 'example.test:443', true],
    ['https://example.test', 'a,*', false],
    ['https://10.96.0.1', '10.96.0.0/12', false],
    ['https://10.112.0.1', '10.96.0.0/12,10.0.0.0/99,0.1', true],
    ['https://10.0.0.1:6443', '10.0.0.1:6443', false],
    ['https://[fd00::1]:6443', 'fd00::/8', false],
    ['https://[fd00::1]:6443', '[fd00:0::1]:6443', false],
    ['https://localhost:6443', '', false],
    ['https://127.0.0.2:6443', '', false],
    ['https://[::1]:6443', '', false],
  ])('to %s with NO_PROXY=%s is used: %s', ([server, NO_PROXY, isUsed]) => {
    expect(proxyFor(server, undefined, { HTTPS_PROXY: PROXY, NO_PROXY })).toBe(isUsed ? PROXY : undefined);
  });

  test.for([
    [{ HTTP_PROXY: PROXY }, undefined],
    [{ HTTPS_PROXY: '', https_proxy: 'proxy.test:3128' }, PROXY],
    [{ HTTPS_PROXY: PROXY, https_proxy: 'other.test' }, PROXY],
    [{ HTTPS_PROXY: PROXY, no_proxy: 'test' }, undefined],
    [{ HTTPS_PROXY: 'socks5h://proxy.test:1080' }, 'socks5://proxy.test:1080'],
  ])('of %j is %s', ([env, proxy]) => {
    expect(proxyFor('https://example.test', undefined, env)).toBe(proxy);
  });

  test('of the kubeconfig wins over the environment, and a bad one is named but not quoted', () => {
    expect(proxyFor('https://localhost', PROXY, { HTTPS_PROXY: 'other.test', NO_PROXY: '*' })).toBe(PROXY);
    expect(() => proxyFor('https://example.test', undefined, { HTTPS_PROXY: 'ftp://a:hunter2@b' })).toThrow(
      /^HTTPS_PROXY is not an http, https or socks5 URL$/,
    );
  });

  test('may be a SOCKS proxy', async () => {
    const { url, server } = await mockServer((call) => call.reply(a));
    const greetings = [];
    const proxy = createServer(async (socket) => {
      greetings.push((await once(socket, 'data'))[0][0]);
      socket.write(Uint8Array.of(5, 0));
      await once(socket, 'data');
      socket.write(Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
      pipeline(socket, connect(server.address().port, '127.0.0.1'), socket, () => {});
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const cluster = { server: url, 'proxy-url': `socks5://127.0.0.1:${proxy.address().port}` };
    const client = await KubeClient.connect({ kubeconfig: kubeconfigFor(cluster) });
    onTestFinished(() => client.close());
    expect([await client.get(THINGS, a.metadata), greetings]).toEqual([a, [5]]);
  });

  test('is named, without its password, when it fails', async () => {
    const { url } = await mockServer((call) => call.cut());
    const cluster = { server: url, 'proxy-url': url.replace('//', '//ada:hunter2@') };
    const client = await KubeClient.connect({ kubeconfig: kubeconfigFor(cluster) });
    onTestFinished(() => client.close());
    const { message } = await client.create(THINGS, a).catch((error) => error);
    expect(message).toContain(`through the proxy ${new URL(url).host}`);
    expect(message).not.toContain('hunter2');
  });
});

describe('a credential plugin', () => {
  const plugin = (script, more = {}) => ({
    apiVersion: 'client.authentication.k8s.io/v1beta1',
    command: process.execPath,
    args: ['-e', script],
    interactiveMode: 'Never',
    ...more,
  });

  test('is run again only once its credential has expired', async () => {
    const runs = scratchFile('runs', '');
    const script = `fs.appendFileSync(process.env.RUNS, 'x');
      const token = fs.readFileSync(process.env.RUNS, 'utf8');
      console.log(JSON.stringify({ status: { token, expirationTimestamp: token === 'x' ? '2001-01-01T00:00:00Z' : '2999-01-01T00:00:00Z' } }))`;
    const exec = plugin(script, { env: [{ name: 'RUNS', value: runs }] });
    const access = await loadClusterAccess({ kubeconfig: kubeconfigFor({ server: 'https://127.0.0.1:1' }, { exec }) });
    for (let i = 0; i < 3; i++) await access.authenticate(false, new AbortController().signal);
    expect(readFileSync(runs, 'utf8')).toBe('xx');
  });

  test('is not run for a user who has a token', async () => {
    const { client, calls } = await mockServer((call) => call.reply(a), {
      user: { token: 't', exec: plugin('process.exit(1)') },
    });
    await client.get(THINGS, a.metadata);
    expect(calls[0].headers.authorization).toBe('Bearer t');
  });

  test.for([
    ['fails', plugin('process.exit(7)'), /failed with exit code 7$/],
    [
      'prints no credential',
      plugin('console.log("hunter2")'),
      /printed no ExecCredential with a token, or with a certificate and its key$/,
    ],
    ['is absent', plugin('', { command: './absent', installHint: 'Install it' }), /absent was not found\nInstall it$/],
  ])('that %s is named', async ([, exec, message]) => {
    const { client } = await mockServer((call) => call.reply(a), { user: { exec } });
    await expect(client.get(THINGS, a.metadata)).rejects.toThrow(message);
  });
});
