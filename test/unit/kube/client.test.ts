import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { KubeClient } from '../../../src/kube/client.ts';
import { ApiError, isAlreadyExists, isConflict, isRefusal, mayHaveLanded } from '../../../src/kube/errors.ts';
import { RateLimiter } from '../../../src/kube/pacing.ts';
import { kubeconfigFor, lifetime, mockServer, scratchFile, THINGS, thing, until } from './mock-server.ts';

const a = thing('a', 1);
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
afterEach(() => vi.unstubAllEnvs());

describe('finding the cluster', () => {
  test('there is no fallback server', async () => {
    vi.stubEnv('KUBECONFIG', '');
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '');
    vi.stubEnv('HOME', dirname(scratchFile('empty', '')));
    await expect(KubeClient.connect({})).rejects.toThrow('pass --kubeconfig');
  });

  test('the first file in KUBECONFIG wins, and missing or empty ones are skipped', async () => {
    const { url } = await mockServer((call) => call.reply(a));
    const files = ['first', 'second'].map((prefix) => kubeconfigFor({ server: `${url}/${prefix}` }));
    vi.stubEnv('KUBECONFIG', [`${files[0]}.missing`, scratchFile('empty', ''), ...files].join(delimiter));
    expect(await KubeClient.connect({})).toMatchObject({ server: `${url}/first`, namespace: 'ns', inCluster: false });
    await expect(KubeClient.connect({ context: 'other' })).rejects.toThrow('no context "other"');
  });

  test('a broken file is named but not quoted', async () => {
    const kubeconfig = scratchFile('kubeconfig', 'users: [{token: hunter2\n');
    const { message } = await failureOf(KubeClient.connect({ kubeconfig }));
    expect(message).toContain(kubeconfig);
    expect(message).not.toContain('hunter2');
  });

  test('proxy-url is used', async () => {
    const origin = await mockServer((call) => call.reply({ from: 'origin' }));
    const proxy = await mockServer((call) => call.reply({ from: 'proxy' }));
    const client = await KubeClient.connect({
      kubeconfig: kubeconfigFor({ server: origin.url, 'proxy-url': proxy.url }),
    });
    expect(await client.get(THINGS, a.metadata)).toEqual({ from: 'proxy' });
    await client.close();
  });
});

describe('credentials', () => {
  test('concurrent calls run an exec plugin once, and once more after a 401', async () => {
    const runs = scratchFile('runs', '');
    const script = `fs.appendFileSync(process.argv[1], 'x');
      const token = fs.readFileSync(process.argv[1], 'utf8');
      console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status: { token } }))`;
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: process.execPath,
      args: ['-e', script, runs],
    };
    const { client } = await mockServer(
      (call) => call.reply(a, call.headers.authorization === 'Bearer xx' ? 200 : 401),
      { user: { exec } },
    );
    await Promise.all(Array.from({ length: 10 }, () => client.get(THINGS, a.metadata)));
    expect(readFileSync(runs, 'utf8')).toBe('xx');
  });

  test('a rotated token file is read again after a 401', async () => {
    const tokenFile = scratchFile('token', 'old\n');
    let valid = 'Bearer old';
    const { client } = await mockServer((call) => call.reply(a, call.headers.authorization === valid ? 200 : 401), {
      user: { tokenFile },
    });
    await client.get(THINGS, a.metadata);
    valid = 'Bearer new';
    await expect(client.get(THINGS, a.metadata)).rejects.toMatchObject({ status: 401 });
    writeFileSync(tokenFile, 'new\n');
    expect(await client.get(THINGS, a.metadata)).toEqual(a);
  });
});

describe('requests', () => {
  test('the path prefix is kept and names are encoded', async () => {
    const { client, calls } = await mockServer((call) => call.reply({}, 404), { prefix: '/k8s/c-1/' });
    expect(await client.get(THINGS, { namespace: 'ns', name: 'a?b#c' })).toBeUndefined();
    expect(await client.get(THINGS, { namespace: 'ns', name: '..' })).toBeUndefined();
    await expect(client.delete(THINGS, { namespace: 'ns', name: '' })).rejects.toThrow('not a valid name');
    expect(calls.map((call) => call.path)).toEqual(['/k8s/c-1/apis/example.com/v1/namespaces/ns/things/a%3Fb%23c']);
  });

  test('connections are reused', async () => {
    const { client, calls } = await mockServer((call) => call.reply(a));
    for (let i = 0; i < 20; i++) await client.create(THINGS, a);
    expect(new Set(calls.map((call) => call.port)).size).toBeLessThanOrEqual(2);
    expect(calls[0]).toMatchObject({ query: { fieldManager: 'berth' }, body: { kind: 'Thing' } });
  });

  test('a list of huge objects is read in smaller pages', async () => {
    const all = Array.from({ length: 80 }, (_, i) => ({ ...thing(`t${i}`, 1), filler: 'x'.repeat(240_000) }));
    const { client, calls } = await mockServer(({ query, reply }) => {
      const from = Number(query.continue ?? 0);
      const to = from + Number(query.limit);
      reply({ items: all.slice(from, to), metadata: { continue: to < all.length ? String(to) : '' } });
    });
    expect((await client.list(THINGS)).map(({ metadata }) => metadata)).toEqual(all.map(({ metadata }) => metadata));
    // The first two pages are abandoned, and those that follow have about 3 MiB.
    expect(calls.map(({ query }) => Number(query.limit))).toEqual([500, 63, 8, 14, 14, 14, 14, 14, 14]);
  });

  test('429 is retried, but not for ever', async () => {
    const { client, calls } = await mockServer((call, n) => call.reply(a, n === 3 ? 200 : 429, { 'retry-after': '0' }));
    expect(await client.create(THINGS, a)).toEqual(a);
    await expect(client.create(THINGS, a)).rejects.toMatchObject({ status: 429 });
    expect(calls).toHaveLength(8);
  });

  test.each([
    ['a lost reply', (call) => call.cut()],
    ['a stall', () => {}],
    ['a stall inside the body', (call) => call.response.write('{')],
    ['a 502 from a proxy', (call) => call.response.writeHead(502).end('bad gateway')],
  ])('a write that meets %s may have landed, and is not sent again', async (_, fault) => {
    const { client, calls } = await mockServer(fault, { timeoutMs: 500 });
    expect(mayHaveLanded(await failureOf(client.create(THINGS, a)))).toBe(true);
    await until(() => expect(calls).toHaveLength(1));
  });

  test('a write that could not connect has not landed', async () => {
    const { client, server } = await mockServer(() => {});
    server.close();
    const error = await failureOf(client.create(THINGS, a));
    expect([error.message.includes('ECONNREFUSED'), mayHaveLanded(error), isRefusal(error)]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('failures are told apart', () => {
    const refusals = [400, 401, 403, 404, 408, 409, 422, 429, 500].filter((code) =>
      isRefusal(new ApiError(code, '', '')),
    );
    expect(refusals).toEqual([400, 403, 404, 422]);
    const errors = [new ApiError(409, 'Conflict', ''), new ApiError(409, 'AlreadyExists', '')];
    expect([errors.map(isConflict), errors.map(isAlreadyExists)]).toEqual([
      [true, false],
      [false, true],
    ]);
  });

  test('the rate limit lets a burst through and spaces the rest', () => {
    vi.useFakeTimers();
    const limiter = new RateLimiter(10, 2);
    const waits = Array.from({ length: 4 }, () => limiter.reserve());
    vi.useRealTimers();
    expect(waits).toEqual([0, 0, 100, 200]);
  });
});

describe('a fence', () => {
  test('is checked again after a retry wait, and does not stop reads', async () => {
    const { client, calls } = await mockServer((call, n) => call.reply(a, n === 1 ? 429 : 200, { 'retry-after': '0' }));
    const check = () => {
      if (calls.length > 0) throw new Error('deposed');
    };
    const fenced = client.fenced({ check, signal: lifetime().signal, timeoutMs: 5000 });
    await expect(fenced.create(THINGS, a)).rejects.toThrow('deposed');
    await fenced.get(THINGS, a.metadata);
    expect(calls.map((call) => [call.method, call.query.timeout])).toEqual([
      ['POST', '5000ms'],
      ['GET', undefined],
    ]);
  });

  test('lets a write that was sent finish, and sends no other', async () => {
    const term = lifetime();
    const { client, calls } = await mockServer((call) => {
      term.abort();
      call.reply(a);
    });
    const fenced = client.fenced({ check() {}, signal: term.signal, timeoutMs: 5000 });
    expect(await fenced.create(THINGS, a)).toEqual(a);
    expect(mayHaveLanded(await failureOf(fenced.create(THINGS, a)))).toBe(false);
    expect(calls).toHaveLength(1);
  });
});
