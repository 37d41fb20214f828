import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { type Cluster, eventually, type Json } from '../harness/index.ts';

export interface Change {
  /** The etcd revision, which orders the changes of all kinds. */
  revision: number;
  kind: string;
  isDeleted: boolean;
  object: Json;
}

const COLLECTIONS = {
  Job: '/apis/batch/v1/jobs',
  Pod: '/api/v1/pods',
  Workload: '/apis/kueue.x-k8s.io/v1beta2/workloads',
};

/** Every change to one kind, straight from the API server. */
class Trail {
  readonly changes: Change[] = [];
  readonly current = new Map<string, Json>();
  readonly #cluster: Cluster;
  readonly #kind: string;
  readonly #path: string;
  #position = 0;

  constructor(cluster: Cluster, kind: string, path: string) {
    this.#cluster = cluster;
    this.#kind = kind;
    this.#path = path;
  }

  async begin(): Promise<void> {
    this.#reconcile(await this.#cluster.api.request('GET', this.#path));
  }

  async follow(pool: Pool): Promise<void> {
    while (!pool.destroyed) await this.#watch(pool).catch(() => sleep(100));
  }

  async isCurrent(): Promise<boolean> {
    const { items } = await this.#cluster.api.request('GET', this.#path);
    return items.length === this.current.size && items.every((item: Json) => this.#knows(item));
  }

  async #watch(pool: Pool): Promise<void> {
    const { statusCode, body } = await pool.request({
      method: 'GET',
      path: `${this.#path}?watch=true&allowWatchBookmarks=true&resourceVersion=${this.#position}`,
      headers: { authorization: `Bearer ${await this.#cluster.adminToken()}` },
    });
    if (statusCode !== 200) throw new Error(await body.text());
    const decoder = new TextDecoder();
    let partial = '';
    for await (const chunk of body) {
      const lines = (partial + decoder.decode(chunk, { stream: true })).split('\n');
      partial = lines.pop() ?? '';
      for (const { type, object } of lines.map((line) => JSON.parse(line))) {
        if (type === 'ERROR') return this.#bridge(object.message);
        this.#position = Number(object.metadata.resourceVersion);
        if (type !== 'BOOKMARK') this.#record(object, type === 'DELETED');
      }
    }
  }

  /** A new API server cannot replay what came before it. etcd still has it, and is read one revision at a time. */
  async #bridge(message: string): Promise<void> {
    const oldest = /too old resource version: \d+ \((\d+)\)/.exec(message)?.[1];
    if (!oldest) throw new Error(message);
    while (this.#position < Number(oldest)) {
      const query = { resourceVersion: this.#position + 1, resourceVersionMatch: 'Exact' };
      this.#reconcile(await this.#cluster.api.request('GET', this.#path, { query }));
    }
  }

  #reconcile({ items, metadata }: Json): void {
    this.#position = Number(metadata.resourceVersion);
    const listed = new Set(items.map((item: Json) => item.metadata.uid));
    for (const [uid, object] of this.current) if (!listed.has(uid)) this.#record(object, true);
    for (const item of items) if (!this.#knows(item)) this.#record(item, false);
  }

  #knows({ metadata }: Json): boolean {
    return this.current.get(metadata.uid)?.metadata.resourceVersion === metadata.resourceVersion;
  }

  #record(object: Json, isDeleted: boolean): void {
    // The items of a list of a built-in kind do not name it.
    object.kind = this.#kind;
    object.metadata.managedFields = undefined;
    if (isDeleted) this.current.delete(object.metadata.uid);
    else this.current.set(object.metadata.uid, object);
    this.changes.push({ revision: this.#position, kind: this.#kind, isDeleted, object });
  }
}

/** Records every version of every Job, pod and Workload, and of any more kinds, through restarts of the API server. */
export class History {
  readonly #trails: Trail[];
  readonly #pool: Pool;

  /** `more` gives the path of each further kind's collection. */
  constructor(cluster: Cluster, more: Record<string, string> = {}) {
    const { server, 'certificate-authority-data': ca = '' } = cluster.backend.access.cluster;
    this.#pool = new Pool(server, { allowH2: false, bodyTimeout: 0, connect: { ca: Buffer.from(ca, 'base64') } });
    this.#trails = Object.entries({ ...COLLECTIONS, ...more }).map(([kind, path]) => new Trail(cluster, kind, path));
  }

  async start(): Promise<void> {
    await Promise.all(this.#trails.map((trail) => trail.begin()));
    for (const trail of this.#trails) void trail.follow(this.#pool);
  }

  get jobs(): Json[] {
    return [...(this.#trails[0]?.current.values() ?? [])];
  }

  /** The latest version of every object, as far as the record goes. */
  get objects(): Json[] {
    return this.#trails.flatMap(({ current }) => [...current.values()]);
  }

  /** The revision of the last change to an object that `counts`. */
  latest(counts: (object: Json) => boolean): number {
    return Math.max(
      ...this.#trails.map(({ changes }) => changes.findLast(({ object }) => counts(object))?.revision ?? 0),
    );
  }

  /** The record so far. Each kind is watched apart, so its end can have gaps. */
  get changes(): Change[] {
    return this.#trails.flatMap(({ changes }) => changes).sort((a, b) => a.revision - b.revision);
  }

  /** Waits until the record agrees with the cluster, and returns it in the order in which it happened. */
  async complete(): Promise<Change[]> {
    for (const trail of this.#trails) await eventually(() => trail.isCurrent(), { what: 'the observer to catch up' });
    return this.changes;
  }

  stop(): Promise<void> {
    return this.#pool.destroy();
  }
}
