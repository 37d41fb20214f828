import { hash } from 'node:crypto';
import type { IncomingMessage, RequestListener } from 'node:http';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { KubeClient } from '../../kube/client.ts';
import { messageOf } from '../../kube/errors.ts';
import { exposition } from '../../metrics/exposition.ts';
import { BUILD_DATE, GIT_COMMIT, VERSION } from '../version.ts';

type Access = 'allowed' | 'unauthenticated' | 'forbidden' | 'busy';

const PATH = '/metrics';
const ALLOWED_MS = 60_000;
const DENIED_MS = 5000;
const MAX_REMEMBERED = 1000;
/** Anyone who can reach the port can make Berth ask the API server, so the number of open questions is bounded. */
const MAX_REVIEWS = 16;

const REFUSALS: Record<Exclude<Access, 'allowed'>, [number, string]> = {
  unauthenticated: [401, 'send a bearer token that the cluster accepts'],
  forbidden: [403, `this user may not get the non-resource URL ${PATH}`],
  busy: [429, 'too many callers are being checked; try again'],
};

export function processRegistry(): Registry {
  const register = new Registry();
  collectDefaultMetrics({ register });
  // The labels are Kueue's, so that dashboards keep working; those that do not apply are empty.
  const labels = {
    git_version: `v${VERSION}`,
    git_commit: GIT_COMMIT,
    build_date: BUILD_DATE,
    go_version: '',
    compiler: `node${process.versions.node}`,
    platform: `${process.platform}/${process.arch}`,
  };
  const help = 'The build of Berth that is running, in its labels. Always 1.';
  new Gauge({ name: 'kueue_build_info', help, labelNames: Object.keys(labels), registers: [register] }).set(labels, 1);
  return register;
}

export function metricsListener(registry: Registry, gate: MetricsGate, log: Logger): RequestListener {
  const answer = async ({ url, method, headers }: IncomingMessage): Promise<[number, string]> => {
    if (url?.split('?', 1)[0] !== PATH) return [404, 'not found'];
    if (method !== 'GET') return [405, 'use GET'];
    const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1];
    const access = token ? await gate.check(token) : 'unauthenticated';
    return access === 'allowed' ? [200, await exposition(registry)] : REFUSALS[access];
  };
  return async (request, response) => {
    const [status, body] = await answer(request).catch((error): [number, string] => {
      log.warn({ error: messageOf(error) }, 'cannot serve metrics');
      return [503, 'cannot serve metrics now; see the log'];
    });
    response.writeHead(status, { 'content-type': registry.contentType }).end(body.endsWith('\n') ? body : `${body}\n`);
  };
}

/** Asks the cluster who may scrape, and remembers the answer for a short while. */
export class MetricsGate {
  readonly #client: Pick<KubeClient, 'request'>;
  readonly #now: () => number;
  /** By the token's digest, oldest first. */
  readonly #remembered = new Map<string, { access: Access; until: number }>();
  #reviews = 0;

  constructor(client: Pick<KubeClient, 'request'>, now: () => number) {
    this.#client = client;
    this.#now = now;
  }

  async check(token: string): Promise<Access> {
    const key = hash('sha256', token);
    const known = this.#remembered.get(key);
    if (known && this.#now() < known.until) return known.access;
    if (this.#reviews >= MAX_REVIEWS) return 'busy';
    this.#reviews++;
    const access = await this.#review(token).finally(() => this.#reviews--);
    this.#remembered.delete(key);
    this.#remembered.set(key, { access, until: this.#now() + (access === 'allowed' ? ALLOWED_MS : DENIED_MS) });
    if (this.#remembered.size > MAX_REMEMBERED) this.#remembered.delete(this.#remembered.keys().next().value ?? '');
    return access;
  }

  async #review(token: string): Promise<Access> {
    const { status } = await this.#client.request<{
      status: { authenticated?: boolean; user: { username: string; uid?: string; groups?: string[]; extra?: object } };
    }>({ method: 'POST', path: '/apis/authentication.k8s.io/v1/tokenreviews', body: { spec: { token } } });
    if (!status.authenticated) return 'unauthenticated';
    const { username, ...identity } = status.user;
    const review = await this.#client.request<{ status: { allowed: boolean } }>({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      body: { spec: { user: username, ...identity, nonResourceAttributes: { path: PATH, verb: 'get' } } },
    });
    return review.status.allowed ? 'allowed' : 'forbidden';
  }
}
