import { amountOrZero } from '../../../api/quantity.ts';
import { matchesSelector } from '../../../api/selectors.ts';
import { classNameOf, type PersistentVolume, type PersistentVolumeClaim } from '../../../api/storage.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { Storage } from '../../ledger/storage.ts';
import type { Budget } from '../../model/budget.ts';
import { selectsNode } from './node-affinity.ts';

const HOSTNAME = 'kubernetes.io/hostname';

/** The work of judging and filing one volume for a claim, and of testing whether it reaches a node. */
const FILE_WORK = 40;
const REACH_WORK = 8;

/** The existing volume that a claim would get on a node, leaving out those of these names. */
export type Matcher = (node: NodeInfo, taken: ReadonlySet<string>) => PersistentVolume | undefined;

export function sizeOf(claim: PersistentVolumeClaim): number {
  return amountOrZero('storage', claim.spec?.resources?.requests?.storage ?? 0);
}

/** kube-scheduler matches a volume against the node's labels alone, so `matchFields` plays no part. */
export function reaches({ spec }: PersistentVolume, { labels }: NodeInfo): boolean {
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
  return (
    terms?.some(({ matchExpressions, matchFields }) =>
      matchExpressions?.length
        ? selectsNode({ nodeSelectorTerms: [{ matchExpressions }] }, { name: '', labels })
        : Boolean(matchFields?.length),
    ) ?? true
  );
}

/** A volume that is set aside for the claim is its only choice. Otherwise it gets the smallest that suits. */
export function matcherFor(claim: PersistentVolumeClaim, storage: Storage, budget: Budget): Matcher {
  const size = sizeOf(claim);
  const volumes = storage.volumesOfClass(classNameOf(claim));
  budget.count(FILE_WORK * volumes.length);
  const reserved = volumes.find((volume) => isReservedFor(volume, claim) && isCompatible(volume, claim, size));
  if (reserved) {
    return (node, taken) => (!taken.has(reserved.metadata.name) && reaches(reserved, node) ? reserved : undefined);
  }
  // Local volumes are filed by host, so that a node does not try those of every other.
  const byHost = new Map<string | undefined, PersistentVolume[]>();
  for (const volume of volumes.filter((each) => isFreeFor(each, claim) && isCompatible(each, claim, size))) {
    for (const host of hostsOf(volume) ?? [undefined]) {
      const filed = byHost.get(host) ?? [];
      byHost.set(host, filed);
      filed.push(volume);
    }
  }
  for (const filed of byHost.values()) filed.sort(bySize);
  return (node, taken) => {
    const suits = (volume: PersistentVolume): boolean => {
      budget.count(REACH_WORK);
      return !taken.has(volume.metadata.name) && reaches(volume, node);
    };
    return [node.labels[HOSTNAME], undefined].flatMap((host) => byHost.get(host)?.find(suits) ?? []).sort(bySize)[0];
  };
}

/** The only hostnames that the volume can reach, if it names them. */
function hostsOf({ spec }: PersistentVolume): string[] | undefined {
  const named = spec?.nodeAffinity?.required?.nodeSelectorTerms.map(
    ({ matchExpressions }) =>
      matchExpressions?.find(({ key, operator }) => key === HOSTNAME && operator === 'In')?.values,
  );
  return named?.every((hosts) => hosts !== undefined) ? named.flat() : undefined;
}

function capacityOf({ spec }: PersistentVolume): number {
  return amountOrZero('storage', spec?.capacity?.storage ?? 0);
}

function bySize(a: PersistentVolume, b: PersistentVolume): number {
  return capacityOf(a) - capacityOf(b) || (a.metadata.name < b.metadata.name ? -1 : 1);
}

function isReservedFor({ spec }: PersistentVolume, { metadata }: PersistentVolumeClaim): boolean {
  const ref = spec?.claimRef;
  return ref?.name === metadata.name && ref.namespace === metadata.namespace && (!ref.uid || ref.uid === metadata.uid);
}

function isCompatible(volume: PersistentVolume, { spec }: PersistentVolumeClaim, size: number): boolean {
  return (
    !volume.metadata.deletionTimestamp &&
    capacityOf(volume) >= size &&
    (volume.spec?.volumeMode ?? 'Filesystem') === (spec?.volumeMode ?? 'Filesystem') &&
    (volume.spec?.volumeAttributesClassName ?? '') === (spec?.volumeAttributesClassName ?? '')
  );
}

function isFreeFor(volume: PersistentVolume, { spec }: PersistentVolumeClaim): boolean {
  return (
    !volume.spec?.claimRef &&
    volume.status?.phase === 'Available' &&
    matchesSelector(spec?.selector ?? {}, volume.metadata.labels) &&
    (spec?.accessModes ?? []).every((mode) => volume.spec?.accessModes?.includes(mode))
  );
}
