import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import type { Logger } from 'pino';
import { TimeSlice } from '../kube/pacing.ts';
import { type Hook, pathOf } from './hook.ts';
import { admissionReview, respond } from './review.ts';

/** The API server takes objects of up to 3 MiB, and the review of an update carries two. */
export const MAX_BODY_BYTES = 7 * 2 ** 20;

/** Answers AdmissionReviews, each hook at its path. */
export function webhookListener(hooks: readonly Hook[], log: Logger): RequestListener {
  const routes = new Map(hooks.map((hook) => [pathOf(hook), hook]));
  if (routes.size < hooks.length) throw new Error('two webhooks share a path');
  return (request, response) => {
    const hook = routes.get(request.url?.split('?', 1)[0] ?? '');
    if (!hook) return refuse(response, 404, 'Berth has no webhook at this path');
    if (request.method !== 'POST') return refuse(response, 405, 'a webhook takes POST only');
    readBody(request, response, (body) => void answer(hook, body, response, log));
  };
}

function readBody(request: IncomingMessage, response: ServerResponse, done: (body: Buffer) => void): void {
  const tooLarge = (): void => refuse(response, 413, `Berth reviews at most ${MAX_BODY_BYTES / 2 ** 20} MiB at a time`);
  const chunks: Buffer[] = [];
  let size = 0;
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) tooLarge();
  request.on('data', (chunk: Buffer) => {
    if (response.headersSent) return;
    size += chunk.length;
    if (size > MAX_BODY_BYTES) tooLarge();
    else chunks.push(chunk);
  });
  request.on('end', () => response.headersSent || done(Buffer.concat(chunks)));
}

async function answer(hook: Hook, body: Buffer, response: ServerResponse, log: Logger): Promise<void> {
  const slice = new TimeSlice();
  const review = admissionReview.safeParse(parseJson(body));
  if (!review.success) return refuse(response, 400, 'the body is not an AdmissionReview of a create or an update');
  if (slice.spent) await slice.next();
  const verdict = await respond(hook, review.data.request, log);
  response.setHeader('content-type', 'application/json');
  response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
}

function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

function refuse(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${message}\n`);
}
