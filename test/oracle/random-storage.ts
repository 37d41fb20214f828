import type { Json } from '../harness/api.ts';
import type { Dice } from './dice.ts';
import { DRIVERS, HOST, REGION, ZONE, ZONES } from './vocabulary.ts';

const STORAGE = 'storage.k8s.io/v1';

/** No volume controller runs, so each object is drawn in a state in which that controller could have left it. */
export function randomStorage(dice: Dice, nodes: string[]): Json[] {
  return [
    ...classes(dice),
    ...DRIVERS.map((name) => ({
      apiVersion: STORAGE,
      kind: 'CSIDriver',
      metadata: { name },
      spec: { storageCapacity: dice.chance(40) },
    })),
    ...dice.several(0, 3, (index) => capacity(dice, `capacity-${index}`)),
    ...nodes.filter(() => dice.chance(85)).map((name) => csiNode(dice, name)),
    ...dice.several(5, 7, (index) => boundPair(dice, `bound-${index}`, nodes)).flat(),
    ...dice.several(2, 4, (index) => unboundClaim(dice, `unbound-${index}`)),
    ...dice.several(1, 4, (index) => freeVolume(dice, `free-${index}`, nodes)),
  ];
}

function classes(dice: Dice): Json[] {
  const storageClass = (name: string, provisioner: string, rest: Json = {}): Json => ({
    apiVersion: STORAGE,
    kind: 'StorageClass',
    metadata: { name },
    provisioner,
    volumeBindingMode: 'WaitForFirstConsumer',
    ...rest,
  });
  const allowedTopologies = dice.maybe(50, () => [
    { matchLabelExpressions: [{ key: ZONE, values: dice.some(ZONES) }] },
  ]);
  return [
    storageClass('static', 'kubernetes.io/no-provisioner'),
    storageClass('dynamic', dice.pick(...DRIVERS), { allowedTopologies }),
    storageClass('immediate', dice.pick(...DRIVERS), { volumeBindingMode: 'Immediate' }),
  ];
}

function capacity(dice: Dice, name: string): Json {
  return {
    apiVersion: STORAGE,
    kind: 'CSIStorageCapacity',
    metadata: { name, namespace: 'red' },
    storageClassName: 'dynamic',
    nodeTopology: dice.maybe(90, () => dice.pick<Json>({}, { matchLabels: { [ZONE]: dice.pick(...ZONES) } })),
    capacity: dice.maybe(90, () => dice.pick('1Gi', '10Gi')),
    maximumVolumeSize: dice.maybe(30, () => dice.pick('1Gi', '2Gi')),
  };
}

function csiNode(dice: Dice, name: string): Json {
  const drivers = DRIVERS.filter(() => dice.chance(90)).map((driver) => ({
    name: driver,
    nodeID: name,
    allocatable: dice.maybe(70, () => ({ count: dice.pick(0, 1, 1, 2) })),
  }));
  return { apiVersion: STORAGE, kind: 'CSINode', metadata: { name }, spec: { drivers } };
}

function volume(dice: Dice, name: string, nodes: string[]): Json {
  const where = dice.pick({ key: ZONE, values: dice.some(ZONES) }, { key: HOST, values: dice.some(nodes, 4) });
  const zonal = (): Json =>
    dice.pick<Json>(
      { [ZONE]: dice.some(ZONES).join('__') },
      { 'failure-domain.beta.kubernetes.io/zone': dice.pick(...ZONES) },
      { [REGION]: dice.pick('r1', 'r2') },
    );
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name, labels: { tier: dice.pick('fast', 'slow'), ...dice.maybe(40, zonal) } },
    spec: {
      capacity: { storage: dice.pick('1Gi', '2Gi', '4Gi') },
      accessModes: ['ReadWriteOnce'],
      csi: { driver: dice.pick(...DRIVERS), volumeHandle: name },
      nodeAffinity: dice.maybe(40, () => ({
        required: { nodeSelectorTerms: [{ matchExpressions: [{ ...where, operator: 'In' }] }] },
      })),
    },
  };
}

function claim(dice: Dice, name: string, spec: Json): Json {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace: dice.pick('red', 'red', 'red', 'blue') },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: dice.pick('1Gi', '2Gi') } }, ...spec },
  };
}

function boundPair(dice: Dice, name: string, nodes: string[]): Json[] {
  const accessModes = [dice.pick('ReadWriteOnce', 'ReadWriteOnce', 'ReadWriteMany', 'ReadWriteOncePod')];
  const pvc = claim(dice, name, { accessModes, volumeName: name, storageClassName: 'immediate' });
  pvc.metadata.annotations = { 'pv.kubernetes.io/bind-completed': 'yes' };
  if (dice.chance(3)) pvc.metadata.deletionGracePeriodSeconds = 0;
  const pv = volume(dice, name, nodes);
  Object.assign(pv.spec, {
    accessModes,
    storageClassName: 'immediate',
    claimRef: { name, namespace: pvc.metadata.namespace },
  });
  if (dice.chance(3)) return [{ ...pvc, status: { phase: 'Lost' } }];
  return [pv, pvc].map((object) => ({ ...object, status: { phase: 'Bound' } }));
}

function unboundClaim(dice: Dice, name: string): Json {
  return claim(dice, name, {
    storageClassName: dice.chance(12) ? dice.pick('immediate', 'absent', '') : dice.pick('static', 'dynamic'),
    selector: dice.maybe(15, () => ({ matchLabels: { tier: 'fast' } })),
  });
}

function freeVolume(dice: Dice, name: string, nodes: string[]): Json {
  const pv = volume(dice, name, nodes);
  Object.assign(pv.spec, {
    storageClassName: dice.pick('static', 'static', 'static', 'dynamic'),
    volumeMode: dice.maybe(10, () => 'Block'),
    accessModes: dice.chance(15) ? ['ReadOnlyMany'] : ['ReadWriteOnce', 'ReadWriteMany'],
  });
  return { ...pv, status: { phase: dice.chance(90) ? 'Available' : 'Released' } };
}
