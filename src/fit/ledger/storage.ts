import type { Volume } from '../../api/core.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import {
  BIND_COMPLETED,
  type CSIStorageCapacity,
  classNameOf,
  DEFAULT_CLASS,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type StorageClass,
  type StorageKind,
  type StorageObjects,
  storageView,
  type VolumeAttachment,
} from '../../api/storage.ts';
import type { PodShape } from '../model/shape.ts';

export type { StorageKind };

/** A pod's use of a claim. For an ephemeral volume of a template, `name` is the volume's and the claim is foreseen. */
export type ClaimUse = { readonly name: string; readonly ephemeral: boolean } & (
  | { readonly state: 'missing' }
  | { readonly state: 'bound' | 'unbound' | 'foreseen'; readonly claim: PersistentVolumeClaim }
);

/** The objects of one kind, by key and by one of their fields. */
class Shelf<T> {
  readonly #byKey = new Map<string, T>();
  readonly #groups = new Map<string, Set<T>>();
  readonly #groupOf: (object: T) => string;

  constructor(groupOf: (object: T) => string = () => '') {
    this.#groupOf = groupOf;
  }

  get(key: string): T | undefined {
    return this.#byKey.get(key);
  }

  group(name = ''): T[] {
    return [...(this.#groups.get(name) ?? [])];
  }

  set(key: string, next: T | undefined): boolean {
    const old = this.#byKey.get(key);
    if (JSON.stringify(old) === JSON.stringify(next)) return false;
    if (old) this.#remove(key, old);
    if (next) this.#add(key, next);
    return true;
  }

  #add(key: string, object: T): void {
    const name = this.#groupOf(object);
    this.#byKey.set(key, object);
    this.#groups.set(name, (this.#groups.get(name) ?? new Set<T>()).add(object));
  }

  #remove(key: string, object: T): void {
    const name = this.#groupOf(object);
    const group = this.#groups.get(name);
    this.#byKey.delete(key);
    group?.delete(object);
    if (group?.size === 0) this.#groups.delete(name);
  }
}

/** The cluster's volumes, its claims and what provisions and attaches them. */
export class Storage {
  readonly #shelves: { [K in StorageKind]: Shelf<StorageObjects[K]> } = {
    PersistentVolume: new Shelf<PersistentVolume>(classNameOf),
    PersistentVolumeClaim: new Shelf(),
    StorageClass: new Shelf(),
    CSINode: new Shelf(),
    CSIDriver: new Shelf(),
    CSIStorageCapacity: new Shelf(({ storageClassName }) => storageClassName),
    VolumeAttachment: new Shelf(({ spec }) => spec.nodeName),
  };

  /** Returns whether anything changed that a filter could see. */
  set<K extends StorageKind>(kind: K, key: string, object: KubeObject | undefined): boolean {
    return this.#shelves[kind].set(key, object && storageView(kind, object));
  }

  get<K extends StorageKind>(kind: K, key: string): StorageObjects[K] | undefined {
    return this.#shelves[kind].get(key);
  }

  classOf(claim: PersistentVolumeClaim): StorageClass | undefined {
    return this.get('StorageClass', classNameOf(claim));
  }

  volumeOf(claim: PersistentVolumeClaim): PersistentVolume | undefined {
    return this.get('PersistentVolume', claim.spec?.volumeName ?? '');
  }

  volumesOfClass(name: string): PersistentVolume[] {
    return this.#shelves.PersistentVolume.group(name);
  }

  capacitiesOfClass(name: string): CSIStorageCapacity[] {
    return this.#shelves.CSIStorageCapacity.group(name);
  }

  attachmentsOn(node: string): VolumeAttachment[] {
    return this.#shelves.VolumeAttachment.group(node);
  }

  /** Whether the claim gets its volume only once kube-scheduler has chosen a node. */
  waitsForPod(claim: PersistentVolumeClaim): boolean {
    return !claim.spec?.volumeName && this.classOf(claim)?.volumeBindingMode === 'WaitForFirstConsumer';
  }

  claimsOf(shape: PodShape): ClaimUse[] {
    return (shape.spec.volumes ?? []).flatMap((volume) => this.#useOf(shape, volume) ?? []);
  }

  /**
   * Why the pod's volumes cannot be judged, if they cannot. Where an unbound claim will bind is not Berth's to
   * choose, and it confines every pod that shares the claim.
   */
  doubt(shape: PodShape): string | undefined {
    if (!shape.spec.volumes) return undefined;
    const use = this.claimsOf(shape).find(({ state, ephemeral }) =>
      state === 'missing' ? ephemeral : state !== 'bound',
    );
    if (!use) return undefined;
    const what = use.state === 'foreseen' ? 'ephemeral volume' : 'claim';
    return `${what} ${JSON.stringify(use.name)} has yet to be provisioned`;
  }

  #useOf({ namespace, podName }: PodShape, volume: Volume): ClaimUse | undefined {
    if (volume.persistentVolumeClaim) return this.#lookUp(namespace, volume.persistentVolumeClaim.claimName, false);
    if (!volume.ephemeral) return undefined;
    if (podName !== undefined) return this.#lookUp(namespace, `${podName}-${volume.name}`, true);
    const spec = volume.ephemeral.volumeClaimTemplate?.spec;
    const storageClassName = spec?.storageClassName ?? this.#defaultClassName();
    const claim = { metadata: { namespace, name: '' }, spec: { ...spec, storageClassName } };
    return { name: volume.name, ephemeral: true, state: 'foreseen', claim };
  }

  #lookUp(namespace: string, name: string, ephemeral: boolean): ClaimUse {
    const claim = this.get('PersistentVolumeClaim', keyOf({ namespace, name }));
    if (!claim) return { name, ephemeral, state: 'missing' };
    const isBound = claim.spec?.volumeName && claim.metadata.annotations?.[BIND_COMPLETED] !== undefined;
    return { name, ephemeral, state: isBound ? 'bound' : 'unbound', claim };
  }

  /** Of several defaults the API server gives a claim the newest, and of those the first by name. */
  #defaultClassName(): string | undefined {
    const created = ({ creationTimestamp = '' }: KubeObject['metadata']): number => Date.parse(creationTimestamp) || 0;
    return this.#shelves.StorageClass.group()
      .map(({ metadata }) => metadata)
      .filter(({ annotations }) => DEFAULT_CLASS.some((key) => annotations?.[key] === 'true'))
      .sort((a, b) => created(b) - created(a) || (a.name < b.name ? -1 : 1))[0]?.name;
  }
}
