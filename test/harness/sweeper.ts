import { type Api, FIELD_MANAGER, ignore, type Json } from './api.ts';
import { eventually } from './eventually.ts';

/** Kinds that controllers or kubectl create, and so are looked for. Owners come before what they own. */
const LISTED = [
  ...['CronJob', 'Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job', 'Pod', 'PodTemplate'],
  ...['LimitRange', 'ResourceQuota', 'PriorityClass', 'RuntimeClass'],
  ...['PersistentVolumeClaim', 'PersistentVolume', 'StorageClass', 'Node', 'Namespace', 'Event'],
];

const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

/** Removes what tests made, without waiting for finalizers, grace periods or the namespace controller. */
export class Sweeper {
  readonly #api: Api;
  readonly #shared: boolean;
  /** Uids of what was there before the tests. */
  readonly #foreign = new Set<string>();
  /** Uids of what outlasts a reset. */
  readonly #kept = new Set<string>();

  constructor(api: Api, shared: boolean) {
    this.#api = api;
    this.#shared = shared;
  }

  async start(): Promise<void> {
    for (const { metadata } of await this.#inventory()) this.#foreign.add(metadata.uid);
  }

  async keep(): Promise<void> {
    for (const { metadata } of await this.#inventory()) this.#kept.add(metadata.uid);
  }

  /** Repeats until a whole pass finds nothing, since controllers may still be creating things. */
  async sweep(scope: 'since-keep' | 'all'): Promise<void> {
    const made = new Set(this.#api.created.keys());
    // Taking a CRD away would break whatever is watching it.
    const spared = ({ kind, metadata }: Json): boolean =>
      scope === 'since-keep' && (this.#kept.has(metadata.uid) || kind === 'CustomResourceDefinition');
    const pass = async (): Promise<void> => {
      const found = this.#madeByTests(await this.#inventory(), made).filter((object) => !spared(object));
      // Namespaces wait until the rest is gone: an object in a missing namespace cannot be patched.
      const crowded = found.some(({ kind }) => kind !== 'Namespace' && kind !== 'Event');
      const due = found.filter(({ kind }) => !crowded || kind !== 'Namespace');
      const failures: unknown[] = [];
      for (const objects of Map.groupBy(due, ({ kind }) => kind).values()) {
        await Promise.all(objects.map((object) => this.#remove(object).catch((error) => failures.push(error))));
      }
      if (failures.length > 0) throw failures[0];
      const left = found.filter(({ kind }) => kind !== 'Event');
      if (left.length > 0) throw new Error(`${left[0].kind} ${left[0].metadata.name} is still there`);
    };
    await eventually(pass, { what: 'the cluster to be clean', timeout: 60_000 });
  }

  async #inventory(): Promise<Json[]> {
    const definitions = await this.#api.request('GET', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      headers: { accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' },
    });
    const custom = (definitions.items ?? []).map(({ metadata }: Json) => metadata.name);
    const lists = await Promise.all([...LISTED, ...custom].map((kind) => this.#api.list(kind).catch(ignore(404))));
    const listed = lists.flatMap((items) => items ?? []);
    const seen = new Set(listed.map(({ metadata }) => metadata.uid));
    return [...listed, ...this.#api.created.values().filter(({ metadata }) => !seen.has(metadata.uid))];
  }

  /** On a shared cluster: what the tests created, and what that owns or contains. `made` gathers their uids. */
  #madeByTests(objects: Json[], made: Set<string>): Json[] {
    const fresh = objects.filter(({ kind, metadata }) => {
      return !this.#foreign.has(metadata.uid) && !(kind === 'Namespace' && SYSTEM_NAMESPACES.includes(metadata.name));
    });
    if (!this.#shared) return fresh;
    const namespaces = new Map(
      fresh.filter((o) => o.kind === 'Namespace').map((o) => [o.metadata.name, o.metadata.uid]),
    );
    const isMade = ({ metadata, involvedObject }: Json): boolean =>
      metadata.managedFields?.some(({ manager }: Json) => manager === FIELD_MANAGER) ||
      metadata.ownerReferences?.some(({ uid }: Json) => made.has(uid)) ||
      made.has(involvedObject?.uid) ||
      made.has(namespaces.get(metadata.namespace));
    for (let size = -1; size !== made.size; ) {
      size = made.size;
      for (const object of fresh.filter(isMade)) made.add(object.metadata.uid);
    }
    return fresh.filter(({ metadata }) => made.has(metadata.uid));
  }

  async #remove(object: Json): Promise<void> {
    const { uid, name } = object.metadata;
    const api = this.#api;
    const left = await api.delete(object, { gracePeriodSeconds: 0, preconditions: { uid } }).catch(ignore(404, 409));
    if (left?.metadata?.finalizers && object.kind !== 'CustomResourceDefinition') {
      await api.patch(object, { metadata: { uid, finalizers: null } }).catch(ignore(404));
    }
    if (object.kind === 'Namespace') {
      await this.#empty(name);
      const body = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, uid }, spec: { finalizers: [] } };
      await api.request('PUT', `${await api.path(object)}/finalize`, { body }).catch(ignore(404, 409));
    }
    api.created.delete(uid);
  }

  /** Whatever a namespace holds when it is finalized by hand would turn up again in its namesake. */
  async #empty(namespace: string): Promise<void> {
    const kinds = ['ConfigMap', 'Secret', 'Service', 'ServiceAccount', 'Role', 'RoleBinding', 'Lease'];
    const contents = await Promise.all(kinds.map((kind) => this.#api.list(kind, { namespace })));
    await Promise.all(contents.flat().map((object) => this.#remove(object)));
  }
}
