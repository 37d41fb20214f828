import { isDeepStrictEqual } from 'node:util';
import { ignore, type Json } from '../harness/api.ts';
import { type Cluster, startCluster } from '../harness/cluster.ts';
import { eventually } from '../harness/eventually.ts';
import type { Scenario } from './scenario.ts';
import { startScheduler } from './scheduler.ts';
import { FIXTURES } from './vocabulary.ts';

/** What kube-scheduler made of one probe. */
export interface Case {
  template: Json;
  /** The pod that the API server made of the template. */
  pod: Json;
  feasible: string[];
  /** The message of the PodScheduled condition. */
  message: string;
}

export interface Observation {
  seed: number;
  /** The cluster without the probes, as the API server stores it. */
  objects: Json[];
  cases: Case[];
}

/** Asks the real kube-scheduler about scenarios, one at a time, on an API server with no controllers. */
export class Oracle {
  readonly #cluster: Cluster;
  readonly #fixtures: Json[] = [];
  readonly #messages = new Map<string, string>();

  private constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  static async start(): Promise<Oracle> {
    const cluster = await startCluster({ backend: 'local', crds: false, apiServerOnly: true, kubelet: false });
    const oracle = new Oracle(cluster);
    for (const fixture of FIXTURES) oracle.#fixtures.push(await cluster.api.create(fixture));
    await cluster.api.watch('Pod', (_, { metadata, status }) => {
      const scheduled = status.conditions?.find(({ type }: Json) => type === 'PodScheduled');
      if (scheduled && !oracle.#messages.has(metadata.uid)) oracle.#messages.set(metadata.uid, scheduled.message);
    });
    return oracle;
  }

  async observe({ seed, objects, probes }: Scenario): Promise<Observation> {
    const kinds = [...new Set(objects.map(({ kind }) => kind))];
    const stored = (await Promise.all(objects.map((object) => this.#create(object)))).filter(Boolean);
    await Promise.all(kinds.map((kind) => this.#awaitWatchCache(stored.filter((object) => object.kind === kind))));
    const cases = await this.#ask(probes);
    await this.#clear(stored, probes);
    return { seed, objects: [...this.#fixtures, ...stored], cases };
  }

  stop(): Promise<void> {
    return this.#cluster.stop();
  }

  /** A new scheduler lists everything before it tries a pod, so its caches cannot be behind the set-up. */
  async #ask(templates: Json[]): Promise<Case[]> {
    const scheduler = await startScheduler(this.#cluster);
    try {
      const created = await Promise.all(
        templates.map(async (template) => ({ template, pod: await this.#create(template) })),
      );
      const probes = created.filter(({ pod }) => pod);
      await scheduler.process.waitFor('an answer for each probe', () =>
        probes.every(({ pod }) => this.#messages.has(pod.metadata.uid)),
      );
      return probes.map(({ template, pod }) => ({
        template,
        pod,
        feasible: scheduler.feasible.get(pod.metadata.uid)?.toSorted() ?? [],
        message: this.#messages.get(pod.metadata.uid) ?? '',
      }));
    } finally {
      await scheduler.stop();
    }
  }

  /** Returns undefined for a pod that is invalid, as when its containers ask for more than its pod-level resources. */
  async #create(object: Json): Promise<Json> {
    const { api } = this.#cluster;
    let stored = await api.create(object).catch(object.kind === 'Pod' ? ignore(422) : ignore());
    if (!stored) return undefined;
    if (object.status && object.kind !== 'Node') stored = await api.patchStatus(stored, { status: object.status });
    const gracePeriodSeconds = object.metadata.deletionGracePeriodSeconds;
    return gracePeriodSeconds === undefined ? stored : api.delete(stored, { gracePeriodSeconds });
  }

  /** The scheduler lists from the API server's watch cache, which may be behind a write that has returned. */
  async #awaitWatchCache(objects: Json[]): Promise<void> {
    const versions = (items: Json[]): Set<string> => new Set(items.map(({ metadata }) => metadata.resourceVersion));
    const { api } = this.#cluster;
    const path = (await api.path(objects[0])).replace(/(\/namespaces\/[^/]+)?(\/[^/]+)\/[^/]+$/, '$2');
    await eventually(async () => {
      const { items } = await api.request('GET', path, { query: { resourceVersion: 0 } });
      return isDeepStrictEqual(versions(items), versions(objects));
    });
  }

  async #clear(stored: Json[], probes: Json[]): Promise<void> {
    const { api } = this.#cluster;
    const guarded = stored.filter(({ metadata }) => metadata.finalizers);
    await Promise.all(guarded.map((object) => api.patch(object, { metadata: { finalizers: null } })));
    const paths = await Promise.all([...stored, ...probes].map((object) => api.path(object)));
    const collections = new Set(paths.map((path) => path.slice(0, path.lastIndexOf('/'))));
    await Promise.all(
      collections.values().map((path) => api.request('DELETE', path, { body: { gracePeriodSeconds: 0 } })),
    );
    api.created.clear();
    this.#messages.clear();
  }
}
