import { isTerminal, type Node, type Pod, type PodSpec, type PodTemplate } from '../../api/core.ts';
import { type KubeObject, keyOf, type Labels } from '../../api/meta.ts';
import { Engine } from '../engine/engine.ts';
import type { Occupant } from '../ledger/ledger.ts';
import { occupantOf, shapeOfPod } from '../ledger/occupant.ts';
import type { StorageKind } from '../ledger/storage.ts';
import { futurePod, type PodDefaults } from '../model/future-pod.ts';
import { type PodSetRequest, shapeOf } from '../model/shape.ts';
import type { Verdict } from '../model/verdict.ts';
import { type FitError, NodeNotFoundError, PodNotFoundError, PredicateError } from './errors.ts';

// biome-ignore lint/suspicious/noExplicitAny: no other index signature admits both literals and a client library's classes.
type OtherFields = Record<string, any>;

/** `T` with every field optional, at any depth, and with any fields besides. */
export type Loose<T> = T extends readonly (infer Item)[]
  ? readonly Loose<Item>[]
  : T extends object
    ? { [K in keyof T]?: Loose<T[K]> | undefined } & OtherFields
    : T;

/** Loose enough for plain JSON and for a client library's types alike. The name must be there all the same. */
export type ObjectLike = Loose<{ kind: string; metadata: { name: string; namespace: string; labels: Labels } }>;

export interface ClusterObjects {
  nodes?: Iterable<ObjectLike>;
  pods?: Iterable<ObjectLike>;
  /** Needed only for affinity terms with a namespace selector. */
  namespaces?: Iterable<ObjectLike>;
  /** PersistentVolumes, their claims, StorageClasses, CSINodes, CSIDrivers, CSIStorageCapacities and VolumeAttachments, each with its `kind`. */
  storage?: Iterable<ObjectLike>;
}

export interface PodSet {
  /** `main` by default. */
  name?: string;
  /** 1 by default. */
  count?: number;
  namespace?: string;
  /** It must have `spec.containers`, though client libraries declare those optional. */
  template: Loose<PodTemplate> | undefined;
}

/** Whether each kind of storage object is namespaced. */
const STORAGE_KINDS: Record<StorageKind, boolean> = {
  PersistentVolume: false,
  PersistentVolumeClaim: true,
  StorageClass: false,
  CSINode: false,
  CSIDriver: false,
  CSIStorageCapacity: true,
  VolumeAttachment: false,
};

/** Says whether pods fit nodes, as kube-scheduler's default filters would. It needs no cluster, and changes no object. */
export class FitChecker {
  readonly #engine = new Engine();
  readonly #pods = new Map<string, { pod: Pod; occupant: Occupant | undefined }>();

  constructor({ nodes = [], pods = [], namespaces = [], storage = [] }: ClusterObjects = {}) {
    for (const node of nodes) this.setNode(node);
    for (const pod of pods) this.setPod(pod);
    for (const namespace of namespaces) this.setNamespace(namespace);
    for (const object of storage) this.setStorage(object);
  }

  setNode(node: ObjectLike): void {
    this.#engine.ledger.setNode(named<Node>(node, 'Node', false));
  }

  deleteNode(name: string): void {
    this.#engine.ledger.deleteNode(name);
  }

  /** A pod takes room if it is bound to a node and has not ended. Any pod can be asked about. */
  setPod(object: ObjectLike): void {
    const given = named<Pod>(object, 'Pod', true);
    const key = keyOf(given.metadata);
    if (!Array.isArray(given.spec?.containers)) throw new TypeError(`Pod ${key} has no spec.containers`);
    // A pod without a UID is a manifest, which has yet to get the API server's defaults.
    const pod = { ...given, spec: withOwnAffinity(given.metadata.uid ? given.spec : futurePod(given.spec)) };
    const occupant = pod.spec.nodeName && !isTerminal(pod) ? occupantOf(pod, pod.spec.nodeName) : undefined;
    this.deletePod(key);
    this.#pods.set(key, { pod, occupant });
    if (occupant) this.#engine.ledger.add(occupant);
  }

  /** `pod` is `namespace/name`, or a name in `default`. */
  deletePod(pod: string): void {
    const occupant = this.#pods.get(podKey(pod))?.occupant;
    if (occupant) this.#engine.ledger.remove(occupant);
    this.#pods.delete(podKey(pod));
  }

  setNamespace(object: ObjectLike): void {
    const namespace = named(object, 'Namespace', false);
    this.#engine.namespaces.set(namespace.metadata.name, namespace);
  }

  setStorage(object: ObjectLike): void {
    const [kind, stored] = storageObject(object);
    this.#engine.storage.set(kind, keyOf(stored.metadata), stored);
  }

  deleteStorage(object: ObjectLike): void {
    const [kind, { metadata }] = storageObject(object);
    this.#engine.storage.set(kind, keyOf(metadata), undefined);
  }

  /**
   * Undefined if the pod fits the node. The error is returned, not thrown. A pod that is bound is not in its own way.
   * `pod` is `namespace/name`, or a name in `default`.
   */
  checkPodOnNode(pod: string, node: string): FitError | undefined {
    const known = this.#pods.get(podKey(pod));
    if (!known) return new PodNotFoundError(pod);
    const { ledger } = this.#engine;
    if (!ledger.node(node)) return new NodeNotFoundError(node);
    const itself = known.occupant ? [known.occupant] : [];
    const objection = ledger.without(itself, () => this.#engine.objection(shapeOfPod(known.pod), node));
    return objection && new PredicateError(pod, node, objection);
  }

  /** Whether all the pods that these templates will become have room at once. Nothing is reserved. */
  checkGang(podSets: readonly PodSet[], defaults: Loose<PodDefaults> = {}): Verdict {
    const gang = podSets.map((podSet) => requestOf(podSet, defaults as PodDefaults));
    const verdict = this.#engine.check(gang);
    const runtimeClass = gang.map(({ shape }) => shape.spec.runtimeClassName).find(Boolean);
    if (!runtimeClass || defaults.runtimeClass) return verdict;
    // A RuntimeClass can only make a pod harder to place, except by the tolerations that it adds.
    const best = 'placement' in verdict ? verdict : this.#engine.check(gang.map(withAnyRuntimeClass));
    if (best.kind !== 'Fits') return best;
    return { ...best, kind: 'Unknown', reason: `RuntimeClass ${JSON.stringify(runtimeClass)} was not given` };
  }
}

function requestOf(
  { name = 'main', count = 1, namespace = 'default', template }: PodSet,
  defaults: PodDefaults,
): PodSetRequest {
  const { metadata, spec } = (template ?? {}) as Partial<PodTemplate>;
  if (!Number.isSafeInteger(count) || count < 0) throw new RangeError(`pod set ${name} has a count of ${count}`);
  if (!Array.isArray(spec?.containers)) throw new TypeError(`pod set ${name} has no template.spec.containers`);
  return { name, count, shape: shapeOf(namespace, metadata?.labels ?? {}, withOwnAffinity(futurePod(spec, defaults))) };
}

/** What is read of the terms is remembered per object, and a caller may change theirs between calls. */
function withOwnAffinity(spec: PodSpec): PodSpec {
  return spec.affinity ? { ...spec, affinity: structuredClone(spec.affinity) } : spec;
}

function withAnyRuntimeClass(request: PodSetRequest): PodSetRequest {
  const { shape } = request;
  if (!shape.spec.runtimeClassName) return request;
  const spec: PodSpec = { ...shape.spec, tolerations: [{ operator: 'Exists' }] };
  return { ...request, shape: { ...shape, spec } };
}

function podKey(pod: string): string {
  return pod.includes('/') ? pod : `default/${pod}`;
}

function named<T extends KubeObject>(object: ObjectLike, kind: string, isNamespaced: boolean): T {
  const { metadata } = object;
  if (!metadata?.name) throw new TypeError(`a ${kind} has no metadata.name`);
  return {
    ...object,
    metadata: { ...metadata, namespace: isNamespaced ? metadata.namespace || 'default' : undefined },
  } as T;
}

function storageObject(object: ObjectLike): [StorageKind, KubeObject] {
  const kind = object.kind as StorageKind;
  if (!Object.hasOwn(STORAGE_KINDS, kind)) {
    throw new TypeError(`a storage object's kind must be one of ${Object.keys(STORAGE_KINDS).join(', ')}, not ${kind}`);
  }
  return [kind, named(object, kind, STORAGE_KINDS[kind])];
}
