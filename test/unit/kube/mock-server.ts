import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import pino from 'pino';
import { onTestFinished, vi } from 'vitest';
import { KubeClient } from '../../../src/kube/client.ts';

export const log = pino({ level: 'silent' });
export const THINGS = { group: 'example.com', version: 'v1', kind: 'Thing', plural: 'things', namespaced: true };

// The client loads this on first use, which on a busy machine could use up a test's time.
await import('@kubernetes/client-node');

export const until = (assertion) => vi.waitFor(assertion, { timeout: 10_000, interval: 5 });

export function thing(name, version, uid = name) {
  return { metadata: { namespace: 'ns', name, uid, resourceVersion: String(version) } };
}

export function lifetime() {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  return controller;
}

export function scratchFile(name, content) {
  const directory = mkdtempSync(join(tmpdir(), 'berth-kube-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

export function kubeconfigFor(cluster, user = {}) {
  const config = {
    'current-context': 'test',
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'ns' } }],
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
  };
  return scratchFile('kubeconfig', JSON.stringify(config));
}

/** A loopback server that hands each call to `answer`, and a client connected to it. */
export async function mockServer(answer, { prefix = '', user, ...options } = {}) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, 'http://mock');
    const raw = await text(request);
    const call = {
      method: request.method,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers: request.headers,
      port: request.socket.remotePort,
      body: raw ? JSON.parse(raw) : undefined,
      response,
      reply: (body, status = 200, headers = {}) => response.writeHead(status, headers).end(JSON.stringify(body)),
      emit: (type, object) => response.write(`${JSON.stringify({ type, object })}\n`),
      cut: () => request.socket.destroy(),
    };
    answer(call, calls.push(call));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const client = await KubeClient.connect({ kubeconfig: kubeconfigFor({ server: url + prefix }, user), ...options });
  onTestFinished(async () => {
    await client.close();
    server.close().closeAllConnections();
  });
  return { client, calls, server, url };
}
