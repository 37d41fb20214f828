import { expect, test } from 'vitest';
import { isGarbage } from '../../../src/jobs/pods/finalizers.ts';

const POD = { apiVersion: 'v1', kind: 'Pod', uid: 'old' };
const deletionTimestamp = '2030-01-01T00:00:00Z';
const old = (phase, metadata) => [{ metadata: { uid: 'old', ...metadata }, spec: {}, status: { phase } }];
const replacement = { metadata: { uid: 'new' }, spec: {}, status: { phase: 'Pending' } };

test.each([
  ['its pods have gone', true, [POD], []],
  ['its last pod has ended, and nothing holds it', true, [POD], old('Failed', { deletionTimestamp })],
  ['a pod is still stopping', false, [POD], old('Running', { deletionTimestamp })],
  [
    'the finalizer holds a pod',
    false,
    [POD],
    old('Failed', { deletionTimestamp, finalizers: ['kueue.x-k8s.io/managed'] }),
  ],
  ['a StatefulSet owns it too', false, [POD, { apiVersion: 'apps/v1', kind: 'StatefulSet', uid: 'set' }], []],
  ['it is prebuilt, and has no owner yet', false, [], []],
])("a group's Workload is left to the garbage collector when %s: %s", (_, expected, ownerReferences, pods) => {
  expect(isGarbage({ metadata: { ownerReferences } }, [...pods, replacement])).toBe(expected);
});
