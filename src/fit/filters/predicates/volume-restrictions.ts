import type { Volume } from '../../../api/core.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { isSeen, type NodeFilter, type View } from '../filter.ts';

/** An inline disk has one writer on a node, and a ReadWriteOncePod claim one pod in the cluster. */
export function volumeRestrictions(shape: PodShape, view: View): NodeFilter | undefined {
  const disks = (shape.spec.volumes ?? []).filter(isInlineDisk);
  const users = usersOfSoleClaims(shape, view);
  if (disks.length === 0 && users.size === 0) return undefined;

  const count = ({ namespace, spec }: PodShape, change: number): void => {
    if (namespace !== shape.namespace) return;
    for (const [name, pods] of users) {
      if (spec.volumes?.some((v) => v.persistentVolumeClaim?.claimName === name)) users.set(name, pods + change);
    }
  };
  for (const occupant of users.size > 0 ? view.ledger.withVolumes : []) {
    if (isSeen(view, occupant) && view.ledger.node(occupant.node)) count(occupant.shape, 1);
  }

  return {
    predicate: 'VolumeRestrictions',
    test(node) {
      const causes = disks
        .filter((disk) => isTaken(disk, node, view))
        .map(({ name }) => `the disk of volume ${JSON.stringify(name)} is in use`);
      for (const [name, pods] of users) {
        if (pods > 0) causes.push(`ReadWriteOncePod claim ${JSON.stringify(name)} is in use`);
      }
      return causes.length > 0 ? causes : undefined;
    },
    track: (other, _node, change) => count(other, change),
    limit(capacity) {
      if (disks.some((disk) => clash(disk, disk))) {
        for (const [node, pods] of capacity) capacity.set(node, Math.min(pods, 1));
      }
      return users.size > 0 ? 1 : Number.POSITIVE_INFINITY;
    },
  };
}

function usersOfSoleClaims(shape: PodShape, { storage }: View): Map<string, number> {
  const sole = storage
    .claimsOf(shape)
    .filter((use) => !use.ephemeral && 'claim' in use && use.claim.spec?.accessModes?.includes('ReadWriteOncePod'));
  return new Map(sole.map(({ name }) => [name, 0]));
}

function isInlineDisk({ gcePersistentDisk, awsElasticBlockStore, iscsi, rbd }: Volume): boolean {
  return Boolean(gcePersistentDisk ?? awsElasticBlockStore ?? iscsi ?? rbd);
}

function isTaken(disk: Volume, node: NodeInfo, view: View): boolean {
  return node.occupants
    .values()
    .some((occupant) => isSeen(view, occupant) && occupant.shape.spec.volumes?.some((other) => clash(disk, other)));
}

function clash(a: Volume, b: Volume): boolean {
  if (a.awsElasticBlockStore) return a.awsElasticBlockStore.volumeID === b.awsElasticBlockStore?.volumeID;
  if (isReadOnly(a) && isReadOnly(b)) return false;
  if (a.gcePersistentDisk) return a.gcePersistentDisk.pdName === b.gcePersistentDisk?.pdName;
  if (a.iscsi) return a.iscsi.iqn === b.iscsi?.iqn;
  if (!a.rbd || !b.rbd) return false;
  const { image, pool = 'rbd', monitors } = b.rbd;
  return a.rbd.image === image && (a.rbd.pool ?? 'rbd') === pool && a.rbd.monitors.some((m) => monitors.includes(m));
}

function isReadOnly({ gcePersistentDisk, iscsi, rbd }: Volume): boolean {
  return (gcePersistentDisk ?? iscsi ?? rbd)?.readOnly === true;
}
