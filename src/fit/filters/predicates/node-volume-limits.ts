import { keyOf } from '../../../api/meta.ts';
import type { PersistentVolume } from '../../../api/storage.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { ClaimUse, Storage } from '../../ledger/storage.ts';
import type { PodShape } from '../../model/shape.ts';
import type { NodeFilter, View } from '../filter.ts';
import { Neighbours } from './neighbours.ts';

/** A volume that counts against a driver's limit. Without a handle it is a new one for each pod of the shape. */
interface Attachable {
  readonly driver: string;
  readonly handle?: string;
}

/** What one pod needs of one driver. */
interface Demand {
  readonly shared: Set<string>;
  own: number;
}

/** The work of looking up one storage object. */
const LOOKUP_WORK = 10;

const EBS = 'ebs.csi.aws.com';
const GCE = 'pd.csi.storage.gke.io';
const AZURE = 'disk.csi.azure.com';
const CINDER = 'cinder.csi.openstack.org';
const PORTWORX = 'pxd.portworx.com';

/** The in-tree provisioners whose volumes count against the CSI driver that took them over. */
const SUCCESSORS = new Map([
  ['kubernetes.io/aws-ebs', EBS],
  ['kubernetes.io/gce-pd', GCE],
  ['kubernetes.io/azure-disk', AZURE],
  ['kubernetes.io/cinder', CINDER],
  ['kubernetes.io/portworx-volume', PORTWORX],
]);

/** A node attaches no more distinct volumes of a driver than its CSINode allows. */
export function nodeVolumeLimits(shape: PodShape, view: View): NodeFilter | undefined {
  const { storage, ledger } = view;
  const demands = demandsOf(shape, storage);
  if (demands.size === 0) return undefined;
  const neighbours = new Neighbours(view);
  const known = new Map([[shape, demands]]);
  const demandOf = (other: PodShape, driver: string): Demand | undefined => {
    if (!known.has(other)) {
      ledger.budget.count(LOOKUP_WORK * (other.spec.volumes?.length ?? 0));
      known.set(other, demandsOf(other, storage));
    }
    return known.get(other)?.get(driver);
  };

  /** How many more pods of the shape the driver can serve on the node. */
  const podsServed = (node: NodeInfo, driver: string, { shared, own }: Demand): number => {
    ledger.budget.count(LOOKUP_WORK + shared.size);
    const allowed = storage.get('CSINode', node.name)?.spec?.drivers?.find(({ name }) => name === driver)?.allocatable;
    if (allowed?.count === undefined) return Number.POSITIVE_INFINITY;
    const inUse: Demand = { shared: new Set(), own: 0 };
    for (const [other, pods] of neighbours.withVolumesOn(node)) {
      const demand = demandOf(other, driver);
      for (const handle of demand?.shared ?? []) inUse.shared.add(handle);
      inUse.own += (demand?.own ?? 0) * pods;
    }
    const added = [...shared].filter((handle) => !inUse.shared.has(handle)).length;
    if (added + own === 0) return Number.POSITIVE_INFINITY;
    // A volume that has yet to be detached counts, and counts again if this pod wants it, as in kube-scheduler.
    const lingering = view.emptied ? [] : [...attached(storage, node, driver)].filter((h) => !inUse.shared.has(h));
    ledger.budget.count(LOOKUP_WORK * (inUse.shared.size + lingering.length));
    const spare = allowed.count - inUse.shared.size - inUse.own - lingering.length - added;
    if (spare < 0) return 0;
    return own > 0 ? Math.floor(spare / own) : Number.POSITIVE_INFINITY;
  };

  return {
    predicate: 'NodeVolumeLimits',
    test(node) {
      const full = [...demands].filter(([driver, demand]) => podsServed(node, driver, demand) === 0);
      return full.length > 0 ? full.map(([driver]) => `too many volumes of ${driver}`) : undefined;
    },
    inARow: (node) => Math.min(...[...demands].map(([driver, demand]) => podsServed(node, driver, demand))),
    tracker: (other) => other.spec.volumes && ((node, change) => neighbours.add(other, node, change)),
    limit(capacity) {
      for (const [driver, demand] of demands) {
        if (demand.own === 0) continue;
        for (const [node, pods] of capacity) capacity.set(node, Math.min(pods, podsServed(node, driver, demand)));
      }
      return Number.POSITIVE_INFINITY;
    },
  };
}

function attached(storage: Storage, node: NodeInfo, driver: string): Set<string> {
  const handles = storage
    .attachmentsOn(node.name)
    .filter(({ spec }) => spec.attacher === driver)
    .map(
      ({ spec }) => storage.get('PersistentVolume', spec.source.persistentVolumeName ?? '')?.spec?.csi?.volumeHandle,
    );
  return new Set(handles.filter((handle) => handle !== undefined));
}

function demandsOf(shape: PodShape, storage: Storage): Map<string, Demand> {
  const inline = (shape.spec.volumes ?? []).map(ofSource);
  const claimed = storage.claimsOf(shape).map((use) => ofClaim(use, storage));
  const demands = new Map<string, Demand>();
  for (const { driver, handle } of [...inline, ...claimed].filter((volume) => volume !== undefined)) {
    const demand = demands.get(driver) ?? { shared: new Set(), own: 0 };
    demands.set(driver, demand);
    if (handle === undefined) demand.own++;
    else demand.shared.add(handle);
  }
  return demands;
}

/** A claim that has no volume yet counts against its class's provisioner. */
function ofClaim(use: ClaimUse, storage: Storage): Attachable | undefined {
  if (use.state === 'missing') return undefined;
  const volume = storage.volumeOf(use.claim);
  if (volume) {
    const csi = volume.spec?.csi;
    return csi ? { driver: csi.driver, handle: csi.volumeHandle } : ofSource(volume.spec ?? {});
  }
  const provisioner = storage.classOf(use.claim)?.provisioner;
  if (!provisioner) return undefined;
  const driver = SUCCESSORS.get(provisioner) ?? provisioner;
  return use.state === 'foreseen' ? { driver } : { driver, handle: `\0${keyOf(use.claim.metadata)}` };
}

/** An inline `csi` volume is never attached, so only in-tree sources are read here. */
function ofSource(source: Omit<NonNullable<PersistentVolume['spec']>, 'csi'>): Attachable | undefined {
  const { awsElasticBlockStore, gcePersistentDisk, azureDisk, cinder, portworxVolume } = source;
  // An EBS volume may be written as aws://zone/id.
  if (awsElasticBlockStore) return { driver: EBS, handle: awsElasticBlockStore.volumeID.split('/').at(-1) };
  if (gcePersistentDisk) return { driver: GCE, handle: gcePersistentDisk.pdName };
  if (azureDisk) return { driver: AZURE, handle: azureDisk.diskURI };
  if (cinder) return { driver: CINDER, handle: cinder.volumeID };
  return portworxVolume && { driver: PORTWORX, handle: portworxVolume.volumeID };
}
