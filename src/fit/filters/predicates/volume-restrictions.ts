import type { Volume } from '../../../api/core.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { PodShape } from '../../model/shape.ts';
import { Pace } from '../../model/task.ts';
import { isSeen, type NodeFilter, type View } from '../filter.ts';
import { Neighbours } from './neighbours.ts';

/** An inline disk has one writer on a node, and a ReadWriteOncePod claim one pod in the cluster. */
export function volumeRestrictions(shape: PodShape, view: View): NodeFilter | undefined {
  const disks = (shape.spec.volumes ?? []).filter(isInlineDisk);
  const users = usersOfSoleClaims(shape, view);
  if (disks.length === 0 && users.size === 0) return undefined;

  const { ledger } = view;
  const isOnePerNode = disks.some((disk) => clash(disk, disk));
  const neighbours = new Neighbours(view);

  const count = ({ namespace, spec: { volumes = [] } }: PodShape, change: number): void => {
    if (namespace !== shape.namespace) return;
    ledger.budget.count(2 * volumes.length);
    for (const name of new Set(volumes.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? ''))) {
      const pods = users.get(name);
      if (pods !== undefined) users.set(name, pods + change);
    }
  };
  const isTaken = (disk: Volume, node: NodeInfo): boolean =>
    neighbours.withVolumesOn(node).some(([{ spec }]) => spec.volumes?.some((other) => clash(disk, other)));

  return {
    predicate: 'VolumeRestrictions',
    *prepare() {
      const pace = new Pace(ledger.budget);
      for (const occupant of users.size > 0 ? [...ledger.withVolumes] : []) {
        if (isSeen(view, occupant) && ledger.node(occupant.node)) count(occupant.shape, occupant.pods ?? 1);
        if (pace.after(3)) yield;
      }
    },
    test(node) {
      ledger.budget.count(4 + users.size);
      const causes = disks
        .filter((disk) => isTaken(disk, node))
        .map(({ name }) => `the disk of volume ${JSON.stringify(name)} is in use`);
      for (const [name, pods] of users) {
        if (pods > 0) causes.push(`ReadWriteOncePod claim ${JSON.stringify(name)} is in use`);
      }
      return causes.length > 0 ? causes : undefined;
    },
    inARow: () => (isOnePerNode || users.size > 0 ? 1 : Infinity),
    tracker: (other) =>
      other.spec.volumes &&
      ((node, change) => {
        count(other, change);
        neighbours.add(other, node, change);
      }),
    limit(capacity) {
      if (isOnePerNode) for (const [node, pods] of capacity) capacity.set(node, Math.min(pods, 1));
      return users.size > 0 ? 1 : Infinity;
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
