import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { JOBS, PODS } from '../../../src/api/core.ts';
import { MAX_BODY_BYTES, webhookListener } from '../../../src/webhooks/server.ts';

const broken = () => {
  throw new Error('boom');
};
const hooks = [
  { type: 'mutating', resource: PODS, review: ({ object }) => ({ object: { ...object, spec: 1 }, warnings: ['w'] }) },
  { type: 'validating', resource: JOBS, review: () => ({ errors: [{ path: 'spec.a', message: 'is bad' }] }) },
  { type: 'validating', resource: JOBS, path: '/closed', failurePolicy: 'Fail', review: broken },
  { type: 'mutating', resource: JOBS, path: '/open', failurePolicy: 'Ignore', review: broken },
];
const server = createServer(webhookListener(hooks, pino({ enabled: false })));
const urlOf = (path) => `http://127.0.0.1:${server.address().port}${path}`;

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close().closeAllConnections());

async function review(path) {
  const asked = { uid: 'u', operation: 'CREATE', object: { metadata: { name: 'a' } }, oldObject: null };
  const reply = await fetch(urlOf(`${path}?timeout=10s`), { method: 'POST', body: JSON.stringify({ request: asked }) });
  return (await reply.json()).response;
}

test('a changed object becomes a patch', async () => {
  const response = await review('/mutate--v1-pod');
  expect(response).toMatchObject({ uid: 'u', allowed: true, warnings: ['w'], patchType: 'JSONPatch' });
  expect(JSON.parse(atob(response.patch))).toEqual([{ op: 'add', path: '/spec', value: 1 }]);
});

test('errors refuse the write', async () => {
  expect(await review('/validate-batch-v1-job')).toMatchObject({
    allowed: false,
    status: { message: 'spec.a: is bad' },
  });
});

test('a hook that throws fails as its policy says, with the cause', async () => {
  expect(await review('/closed')).toMatchObject({
    allowed: false,
    status: { message: expect.stringContaining('boom') },
  });
  expect(await review('/open')).toMatchObject({ allowed: true, warnings: [expect.stringContaining('boom')] });
});

test.each([
  ['/absent', 'POST', '{}', 404],
  ['/closed', 'GET', undefined, 405],
  ['/closed', 'POST', '{', 400],
  ['/closed', 'POST', '{"request":{"uid":"u","operation":"CREATE","object":null}}', 400],
])('%s %s %s gives %i', async (path, method, body, status) => {
  expect((await fetch(urlOf(path), { method, body })).status).toBe(status);
});

test.each([
  ['declared', { 'content-length': MAX_BODY_BYTES + 1 }, 1],
  ['streamed', {}, MAX_BODY_BYTES + 1],
])('too large a %s body is refused before it ends', async (_, headers, sent) => {
  const call = request(urlOf('/closed'), { method: 'POST', headers });
  call.write(Buffer.alloc(sent));
  const [response] = await once(call, 'response');
  call.destroy();
  expect(response.statusCode).toBe(413);
});
