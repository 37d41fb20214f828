/** The parts of Kubernetes' storage kinds that bear on where a pod can run. */
import type { ClaimSpec, NodeSelector } from './core.ts';
import { controllerOf, type KubeObject, type ObjectMeta, type Resource } from './meta.ts';
import type { Quantity, ResourceList } from './quantity.ts';
import type { LabelSelector } from './selectors.ts';

export const BIND_COMPLETED = 'pv.kubernetes.io/bind-completed';
export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
export const DEFAULT_CLASS = [
  'storageclass.kubernetes.io/is-default-class',
  'storageclass.beta.kubernetes.io/is-default-class',
];
const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';
const ANNOTATIONS = [BIND_COMPLETED, SELECTED_NODE, BETA_CLASS, ...DEFAULT_CLASS];

export interface PersistentVolume extends KubeObject {
  spec?: {
    accessModes?: string[];
    capacity?: ResourceList;
    claimRef?: { namespace?: string; name?: string; uid?: string };
    nodeAffinity?: { required?: NodeSelector };
    storageClassName?: string;
    volumeAttributesClassName?: string;
    volumeMode?: string;
    csi?: { driver: string; volumeHandle: string };
    awsElasticBlockStore?: { volumeID: string };
    gcePersistentDisk?: { pdName: string };
    azureDisk?: { diskURI: string };
    cinder?: { volumeID: string };
    portworxVolume?: { volumeID: string };
  };
  status?: { phase?: string };
}

export interface PersistentVolumeClaim extends KubeObject {
  spec?: ClaimSpec & { volumeAttributesClassName?: string };
  status?: { phase?: string };
}

export interface StorageClass extends KubeObject {
  provisioner: string;
  volumeBindingMode?: string;
  allowedTopologies?: { matchLabelExpressions?: { key: string; values: string[] }[] }[];
}

export interface CSINode extends KubeObject {
  spec?: { drivers?: { name: string; allocatable?: { count?: number } }[] | null };
}

export interface CSIDriver extends KubeObject {
  spec?: { storageCapacity?: boolean };
}

export interface CSIStorageCapacity extends KubeObject {
  storageClassName: string;
  nodeTopology?: LabelSelector;
  capacity?: Quantity;
  maximumVolumeSize?: Quantity;
}

export interface VolumeAttachment extends KubeObject {
  spec: { attacher: string; nodeName: string; source: { persistentVolumeName?: string } };
}

export interface StorageObjects {
  PersistentVolume: PersistentVolume;
  PersistentVolumeClaim: PersistentVolumeClaim;
  StorageClass: StorageClass;
  CSINode: CSINode;
  CSIDriver: CSIDriver;
  CSIStorageCapacity: CSIStorageCapacity;
  VolumeAttachment: VolumeAttachment;
}

export type StorageKind = keyof StorageObjects;
export type StorageResource = Resource & { readonly kind: StorageKind };

function served(group: string, kind: StorageKind, plural: string, namespaced = false): StorageResource {
  return { group, version: 'v1', kind, plural, namespaced };
}

export const STORAGE_RESOURCES: readonly StorageResource[] = [
  served('', 'PersistentVolume', 'persistentvolumes'),
  served('', 'PersistentVolumeClaim', 'persistentvolumeclaims', true),
  served('storage.k8s.io', 'StorageClass', 'storageclasses'),
  served('storage.k8s.io', 'CSINode', 'csinodes'),
  served('storage.k8s.io', 'CSIDriver', 'csidrivers'),
  served('storage.k8s.io', 'CSIStorageCapacity', 'csistoragecapacities', true),
  served('storage.k8s.io', 'VolumeAttachment', 'volumeattachments'),
];

/** The old annotation still wins over the field. The empty name is no class. */
export function classNameOf({ metadata, spec }: PersistentVolume | PersistentVolumeClaim): string {
  return metadata.annotations?.[BETA_CLASS] ?? spec?.storageClassName ?? '';
}

export function canProvision({ provisioner }: StorageClass): boolean {
  return provisioner !== '' && provisioner !== 'kubernetes.io/no-provisioner';
}

/** A storage object cut down to what the filters read, so that two with equal views are interchangeable. */
export function storageView<K extends StorageKind>(kind: K, object: KubeObject): StorageObjects[K] {
  return VIEWS[kind](object as StorageObjects[K]);
}

const VIEWS: { [K in StorageKind]: (object: StorageObjects[K]) => StorageObjects[K] } = {
  PersistentVolume: ({ metadata, spec = {}, status }) => ({
    metadata: { ...metadataView(metadata), labels: metadata.labels },
    spec: {
      accessModes: spec.accessModes,
      capacity: spec.capacity,
      claimRef: spec.claimRef && pick(spec.claimRef, 'namespace', 'name', 'uid'),
      ...pick(spec, 'nodeAffinity', 'storageClassName', 'volumeAttributesClassName', 'volumeMode'),
      ...pick(spec, 'awsElasticBlockStore', 'gcePersistentDisk', 'azureDisk', 'cinder', 'portworxVolume'),
      csi: spec.csi && pick(spec.csi, 'driver', 'volumeHandle'),
    },
    status: { phase: status?.phase },
  }),
  PersistentVolumeClaim: ({ metadata, spec = {}, status }) => {
    const owner = controllerOf(metadata);
    return {
      metadata: { ...metadataView(metadata), ownerReferences: owner && [owner] },
      spec: {
        ...pick(spec, 'accessModes', 'resources', 'selector', 'storageClassName'),
        ...pick(spec, 'volumeAttributesClassName', 'volumeMode', 'volumeName'),
      },
      status: { phase: status?.phase },
    };
  },
  StorageClass: (object) => ({
    metadata: { ...metadataView(object.metadata), creationTimestamp: object.metadata.creationTimestamp },
    ...pick(object, 'provisioner', 'volumeBindingMode', 'allowedTopologies'),
  }),
  CSINode: ({ metadata, spec }) => ({
    metadata: metadataView(metadata),
    spec: { drivers: spec?.drivers?.map((driver) => pick(driver, 'name', 'allocatable')) },
  }),
  CSIDriver: ({ metadata, spec }) => ({
    metadata: metadataView(metadata),
    spec: { storageCapacity: spec?.storageCapacity },
  }),
  CSIStorageCapacity: (object) => ({
    metadata: metadataView(object.metadata),
    ...pick(object, 'storageClassName', 'nodeTopology', 'capacity', 'maximumVolumeSize'),
  }),
  VolumeAttachment: ({ metadata, spec }) => ({
    metadata: metadataView(metadata),
    spec: { ...pick(spec, 'attacher', 'nodeName'), source: pick(spec.source, 'persistentVolumeName') },
  }),
};

function metadataView(metadata: ObjectMeta): ObjectMeta {
  return {
    ...pick(metadata, 'name', 'namespace', 'uid', 'deletionTimestamp'),
    annotations: pick(metadata.annotations ?? {}, ...ANNOTATIONS),
  };
}

function pick<T extends object, K extends keyof T>(object: T, ...keys: K[]): Pick<T, K> {
  const picked = {} as Pick<T, K>;
  for (const key of keys) {
    if (object[key] !== undefined) picked[key] = object[key];
  }
  return picked;
}
