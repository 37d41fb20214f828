import { describe, expect, test } from 'vitest';
import { keyOf } from '../../../src/api/meta.ts';
import { BIND_COMPLETED, DEFAULT_CLASS, SELECTED_NODE } from '../../../src/api/storage.ts';
import { describeVerdict } from '../../../src/fit/model/describe.ts';
import { merge, pod } from '../../harness/builders.ts';
import { scene, shape } from './scene.ts';

const ZONE = 'topology.kubernetes.io/zone';
const HOST = 'kubernetes.io/hostname';
const DRIVER = 'disk.example.com';
const DELETED = '2026-01-01T00:00:00Z';

const object = (kind, name, fields, over?) => merge({ kind, metadata: { name }, ...fields }, over);
const on = (key, ...values) => ({
  nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values }] }] } },
});
const wants = (storage = '1Gi') => ({ accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } });
const claim = (name, spec = {}, over?) =>
  object(
    'PersistentVolumeClaim',
    name,
    { metadata: { name, namespace: 'default' }, spec: { storageClassName: 'disk', ...wants(), ...spec } },
    over,
  );
const volume = (name, spec = {}, over?) =>
  object(
    'PersistentVolume',
    name,
    {
      spec: {
        storageClassName: 'disk',
        accessModes: ['ReadWriteOnce'],
        capacity: { storage: '1Gi' },
        csi: { driver: DRIVER, volumeHandle: name },
        ...spec,
      },
      status: { phase: 'Available' },
    },
    over,
  );
const bound = (name, ofVolume = {}, ofClaim = {}) => [
  merge(volume(name, { claimRef: { namespace: 'default', name } }), ofVolume),
  merge(claim(name, { volumeName: name }, { metadata: { annotations: { [BIND_COMPLETED]: 'yes' } } }), ofClaim),
];
const storageClass = (over?) =>
  object('StorageClass', 'disk', { provisioner: DRIVER, volumeBindingMode: 'WaitForFirstConsumer' }, over);
const STATIC = storageClass({ provisioner: 'kubernetes.io/no-provisioner' });
const limits = (count, name = DRIVER) =>
  [...'ab'].map((node) => object('CSINode', node, { spec: { drivers: [{ name, allocatable: { count } }] } }));
const scratch = (spec = {}) => ({ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: { ...wants(), ...spec } } } });

/** A string stands for the claim of that name. */
const mounting = (volumes) => ({
  cpu: 1,
  podSpec: {
    volumes: volumes.map((v) => (typeof v === 'string' ? { name: v, persistentVolumeClaim: { claimName: v } } : v)),
  },
});
const template = (volumes) => ({ ...shape(mounting(volumes)), podName: undefined });

/** Node a is in the east and node b in the west. */
function world(...objects) {
  const occupancy = scene({ a: { labels: { [ZONE]: 'east' } }, b: { labels: { [ZONE]: 'west' } } });
  const { engine } = occupancy;
  for (const each of objects.flat()) occupancy.setStorage(each.kind, keyOf(each.metadata), each);
  const check = (count, ...volumes) => engine.check([{ name: 'main', count, shape: template(volumes) }]);
  return {
    occupancy,
    check,
    says: (...volumes) => describeVerdict(check(1, ...volumes)),
    run: (name, node, volumes, namespace?) => occupancy.setPod(pod({ name, node, namespace, ...mounting(volumes) })),
    /** What refuses a real pod named p on a and on b. */
    refusals: (...volumes) =>
      [...'ab'].map((node) => engine.objection(shape({ name: 'p', ...mounting(volumes) }), node)?.predicate),
  };
}

const PASS = undefined;

describe('a claim that cannot be used', () => {
  test.each([
    ['does not exist', 'VolumeRestrictions', []],
    ['has lost its volume', 'VolumeBinding', bound('data', {}, { status: { phase: 'Lost' } })],
    ['is being deleted', 'VolumeBinding', bound('data', {}, { metadata: { deletionTimestamp: DELETED } })],
    ['is not bound', 'VolumeBinding', [claim('data')]],
    ['is not bound', 'VolumeBinding', [storageClass(), volume('v'), claim('data', { volumeName: 'v' })]],
    ['is bound to a volume that does not exist', 'VolumeZone', bound('data').slice(1)],
  ])('one that %s is refused everywhere by %s', (flaw, predicate, objects) => {
    expect(world(objects).says('data')).toContain(`2 ${predicate} (claim "data" ${flaw})`);
  });

  test('one that a provisioner is about to serve is a doubt for a template and a refusal for a pod', () => {
    const { check, refusals } = world(storageClass({ volumeBindingMode: 'Immediate' }), claim('data'));
    expect(check(1, 'data')).toMatchObject({ kind: 'Unknown', reason: 'claim "data" has yet to be provisioned' });
    expect(refusals('data')).toEqual(['VolumeBinding', 'VolumeBinding']);
  });
});

describe('a bound volume', () => {
  test('confines a gang to its node affinity', () => {
    const { check } = world(bound('data', { spec: on(ZONE, 'west') }));
    expect(check(2, 'data')).toEqual({ kind: 'Fits', placement: [['b', 'b']] });
    expect(check(9, 'data').kind).toBe('Never');
  });

  test.each([
    [{ [ZONE]: 'east' }, [PASS, 'VolumeZone']],
    [{ [ZONE]: 'east__west' }, [PASS, PASS]],
    [{ 'failure-domain.beta.kubernetes.io/zone': 'west' }, ['VolumeZone', PASS]],
    [{ 'topology.kubernetes.io/region': 'eu' }, ['VolumeZone', 'VolumeZone']],
    [{ [ZONE]: 'north____south' }, [PASS, PASS]],
  ])('with labels %j', (labels, expected) => {
    expect(world(bound('data', { metadata: { labels } })).refusals('data')).toEqual(expected);
  });
});

describe('exclusive use', () => {
  const sole = bound('data', {}, { spec: { accessModes: ['ReadWriteOncePod'] } });

  test('a ReadWriteOncePod claim serves one pod, of its own namespace', () => {
    const { check, run, occupancy } = world(sole);
    expect(check(2, 'data').kind).toBe('Never');
    run('namesake', 'a', ['data'], 'other');
    expect(check(1, 'data').kind).toBe('Fits');
    run('user', 'a', ['data']);
    expect(check(1, 'data').kind).toBe('NotNow');
    occupancy.deletePod('default/user');
    expect(check(1, 'data').kind).toBe('Fits');
  });

  test('two pod sets cannot share one', () => {
    const gang = ['x', 'y'].map((name) => ({ name, count: 1, shape: template(['data']) }));
    expect(world(sole).occupancy.engine.check(gang).kind).toBe('Never');
  });

  const gce = (readOnly) => ({ gcePersistentDisk: { pdName: 'd', readOnly } });
  const rbd = (...monitors) => ({ rbd: { image: 'i', monitors } });
  const ebs = { awsElasticBlockStore: { volumeID: 'v', readOnly: true } };
  test.each([
    [gce(true), gce(true), PASS],
    [gce(true), gce(false), 'VolumeRestrictions'],
    [ebs, ebs, 'VolumeRestrictions'],
    [{ iscsi: { iqn: 'x' } }, { iscsi: { iqn: 'x' } }, 'VolumeRestrictions'],
    [{ iscsi: { iqn: 'x' } }, { iscsi: { iqn: 'y' } }, PASS],
    [rbd('m', 'n'), rbd('n'), 'VolumeRestrictions'],
    [rbd('m'), rbd('n'), PASS],
  ])('inline %j beside %j', (held, wanted, expected) => {
    const { run, refusals } = world();
    run('user', 'a', [{ name: 'd', ...held }]);
    expect(refusals({ name: 'd', ...wanted })).toEqual([expected, PASS]);
  });

  test('a gang that writes one inline disk needs a node for each pod', () => {
    const disk = { name: 'd', ...gce(false) };
    expect(world().check(2, disk).placement[0].toSorted()).toEqual(['a', 'b']);
    expect(world().check(3, disk).kind).toBe('Never');
  });
});

describe('attach limits', () => {
  test('count distinct volumes', () => {
    const { run, refusals, check } = world(limits(1), bound('x'), bound('y'));
    run('user', 'a', ['x']);
    expect(refusals('x')).toEqual([PASS, PASS]);
    expect(refusals('y')).toEqual(['NodeVolumeLimits', PASS]);
    expect(check(8, 'y').kind).toBe('Fits');
    expect(check(9, 'y').kind).toBe('NotNow');
    expect(check(1, 'x', 'y').kind).toBe('Never');
  });

  test('count a volume that has yet to be detached, which is never a reason for Never', () => {
    const spec = { attacher: DRIVER, nodeName: 'a', source: { persistentVolumeName: 'x' } };
    const { refusals, check } = world(limits(1), bound('x'), bound('y'), object('VolumeAttachment', 'va', { spec }));
    expect(refusals('y')).toEqual(['NodeVolumeLimits', PASS]);
    expect(check(9, 'y').kind).toBe('NotNow');
  });

  test('count an in-tree disk against the driver that took it over', () => {
    const { run, refusals } = world(limits(1, 'ebs.csi.aws.com'));
    run('user', 'a', [{ name: 'd', awsElasticBlockStore: { volumeID: 'vol-1' } }]);
    expect(refusals({ name: 'd', awsElasticBlockStore: { volumeID: 'vol-2' } })).toEqual(['NodeVolumeLimits', PASS]);
  });

  test('count an ephemeral volume, of the default class, once for each pod', () => {
    const { check } = world(limits(2), storageClass({ metadata: { annotations: { [DEFAULT_CLASS[0]]: 'true' } } }));
    expect(check(4, scratch())).toMatchObject({ kind: 'Unknown', reason: expect.stringContaining('volume "tmp"') });
    expect(check(5, scratch()).kind).toBe('Never');
  });
});

describe('a claim that waits for its pod', () => {
  const ONLY_B = ['VolumeBinding', PASS];
  const pool = (zone, sizes) =>
    object('CSIStorageCapacity', zone, {
      storageClassName: 'disk',
      nodeTopology: { matchLabels: { [ZONE]: zone } },
      ...sizes,
    });

  test.each([
    ['a free local volume', [STATIC, claim('data'), volume('v', on(HOST, 'b'))]],
    [
      'a volume set aside for it',
      [
        STATIC,
        claim('data'),
        volume('free'),
        volume('v', { ...on(ZONE, 'west'), claimRef: { namespace: 'default', name: 'data' } }),
      ],
    ],
    ['a selected node', [storageClass(), claim('data', {}, { metadata: { annotations: { [SELECTED_NODE]: 'b' } } })]],
    [
      'allowed topologies',
      [
        storageClass({ allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ['west'] }] }] }),
        claim('data'),
      ],
    ],
    [
      'storage capacity',
      [
        storageClass(),
        claim('data'),
        object('CSIDriver', DRIVER, { spec: { storageCapacity: true } }),
        pool('east', { capacity: '9Gi', maximumVolumeSize: '512Mi' }),
        pool('west', { capacity: '1Gi' }),
      ],
    ],
  ])('is confined by %s, and doubted', (_name, objects) => {
    const { refusals, check } = world(objects);
    expect(refusals('data')).toEqual(ONLY_B);
    expect(check(1, 'data').kind).toBe('Unknown');
    expect(check(9, 'data').kind).toBe('Never');
  });

  test.each([
    { spec: { capacity: { storage: '1G' } } },
    { spec: { accessModes: ['ReadOnlyMany'] } },
    { spec: { volumeMode: 'Block' } },
    { spec: { storageClassName: 'other' } },
    { spec: { volumeAttributesClassName: 'gold' } },
    { spec: { claimRef: { namespace: 'default', name: 'other' } } },
    { status: { phase: 'Released' } },
    { metadata: { deletionTimestamp: DELETED } },
  ])('does not take a volume with %j', (over) => {
    expect(world(STATIC, claim('data'), volume('v', {}, over)).says('data')).toContain('"data" finds no free volume');
  });

  test('two claims need two volumes', () => {
    const volumes = [volume('any'), volume('local', on(HOST, 'b'))];
    expect(world(STATIC, claim('x'), claim('y'), volumes).refusals('x', 'y')).toEqual(ONLY_B);
  });

  test("a real pod's ephemeral claim must exist and be its own", () => {
    const ownedBy = (name) =>
      claim('p-tmp', {}, { metadata: { ownerReferences: [{ kind: 'Pod', name, controller: true }] } });
    expect(world(storageClass()).refusals(scratch())).toEqual(['VolumeBinding', 'VolumeBinding']);
    expect(world(storageClass(), ownedBy('q')).refusals(scratch())).toEqual(['VolumeBinding', 'VolumeBinding']);
    expect(world(storageClass(), ownedBy('p')).refusals(scratch())).toEqual([PASS, PASS]);
  });
});

test('only a change that a filter could see is reported', () => {
  const { storage } = world().occupancy.engine;
  const set = (value) => storage.set('PersistentVolume', 'v', value);
  expect(set(volume('v'))).toBe(true);
  expect(set(volume('v', {}, { metadata: { resourceVersion: '2', annotations: { note: 'x' } } }))).toBe(false);
  expect(set(volume('v', on(ZONE, 'east')))).toBe(true);
  expect([set(undefined), set(undefined)]).toEqual([true, false]);
  expect(storage.volumesOfClass('disk')).toEqual([]);
});

describe("a StatefulSet's claim templates", () => {
  const own = (count, first = 0) => ({
    name: 'data',
    perPod: { spec: { storageClassName: 'disk', ...wants() }, pods: [{ set: 'db', first, count }] },
  });
  const inZone = (ordinal, zone) => bound(`data-db-${ordinal}`, { spec: on(ZONE, zone) });
  const onlyWest = storageClass({ allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: ['west'] }] }] });

  test('put each pod where its own claim is bound', () => {
    const { check, occupancy } = world(inZone(5, 'west'), inZone(6, 'east'), inZone(7, 'west'));
    expect(check(3, own(3, 5))).toEqual({ kind: 'Fits', placement: [['b', 'a', 'b']] });
    expect(occupancy.engine.doubt(template([own(3, 5)]))).toBeUndefined();
  });

  test('make it wait while one of those zones is full, and say so at once if one has no node', () => {
    const { check, occupancy } = world(inZone(0, 'east'), inZone(1, 'west'), inZone(2, 'north'));
    occupancy.setPod(pod({ node: 'b', cpu: 8 }));
    expect(check(2, own(2)).kind).toBe('NotNow');
    expect(describeVerdict(occupancy.engine.never([{ name: 'main', count: 3, shape: template([own(3)]) }]))).toContain(
      'the volume of claim "data-db-2" is out of reach',
    );
  });

  test('confine the pods that have no claim yet to where one can be made', () => {
    const { check } = world(onlyWest, inZone(0, 'east'));
    expect(check(3, own(3))).toMatchObject({ kind: 'Unknown', placement: [['a', 'b', 'b']] });
    expect(check(10, own(10)).kind).toBe('Never');
  });

  test('are Unknown for a very large set', () => {
    const { occupancy } = world(inZone(0, 'east'));
    expect(occupancy.engine.doubt(template([own(1e9)]))).toMatch(/more than 128 pods/);
  });
});
