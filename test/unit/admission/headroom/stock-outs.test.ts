import { expect, test } from 'vitest';
import { admissionCheck, flavor, GPU, localQueue, namespace, node } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';

const NO_STOCK = "pod didn't trigger scale-up: 1 in backoff after failed scale-up";
const GANG = { pods: 2, gpu: 8 };
const groups = (spot = {}) => [
  { name: 'spot', max: 9, ...spot },
  { name: 'owned', max: 9 },
];
const world = (tiers = ['spot', 'owned']) =>
  new AutoscaledWorld({ autoscalerTimeoutMs: Infinity })
    .put(...['spot', 'owned'].map((name) => flavor({ name, nodeLabels: { tier: name } })))
    .queue({ flavors: tiers.map((name) => ({ name, gpu: 1000 })) })
    .groups(groups());
const flavorOf = (it, name) => it.assignments(name)[0]?.flavors[GPU];
const refuse = (it, name, message = NO_STOCK) => it.event(name, 'NotTriggerScaleUp', message).wait(21);
const supply = (it, count, first = 0) => {
  for (let i = first; i < first + count; i++) it.put(node({ name: `spot-${i}`, gpu: 8, labels: { tier: 'spot' } }));
  return it.groups(groups({ target: first + count }));
};

test.each([
  ['an Event', (it) => it.event('w', 'NotTriggerScaleUp', NO_STOCK), /1 in backoff/],
  [
    'a back-off',
    (it) => it.groups(groups({ scaleUp: 'Backoff', backoffInfo: { errorCode: 'RESOURCE_POOL_EXHAUSTED' } })),
    /node group spot: .*RESOURCE_POOL_EXHAUSTED/,
  ],
])('a gang that is refused by %s says so at once, and soon takes the next flavor', (_, fail, why) => {
  const it = world().submit('w', GANG);
  fail(it);
  expect([it.why('w', 'NodesFit'), flavorOf(it.wait(15), 'w')]).toEqual([expect.stringMatching(why), 'spot']);
  expect(flavorOf(it.submit('next', GANG), 'next')).toBe('owned');
  expect([flavorOf(it.wait(6), 'w'), it.why('w', 'Evicted')]).toEqual(['owned', expect.stringMatching(why)]);
  expect(it.workload('w').status.schedulingStats.evictions).toEqual([
    { reason: 'NodeFailures', underlyingCause: 'ScaleUpFailed', count: 1 },
  ]);
});

test('the flavor is avoided for twice as long each time, probed by one gang, and open to all once that has its nodes', () => {
  const it = world(['spot']);
  for (const name of ['a', 'b', 'c']) it.submit(name, GANG);
  for (const name of ['a', 'b']) it.event(name, 'NotTriggerScaleUp', NO_STOCK);
  refuse(it, 'c');
  for (const seconds of [60, 120]) {
    expect(it.wait(seconds - 5).running).toEqual([]);
    expect(it.fork().wait(6).running).toHaveLength(1);
    refuse(it, it.running[0]);
  }
  expect([it.wait(230).running, it.wait(11).running.length]).toEqual([[], 1]);
  expect(supply(it, 1).running).toHaveLength(1);
  expect(supply(it, 1, 1).running).toEqual(['a', 'b', 'c']);
  expect(it.decisions.filter(({ kind }) => kind === 'stockOut')).toHaveLength(3);
});

test('a refusal that the autoscaler takes back in time leaves no trace', () => {
  const it = world().submit('w', GANG).event('w', 'NotTriggerScaleUp', NO_STOCK).wait(10);
  it.event('w', 'TriggeredScaleUp', 'pod triggered scale-up').wait(60).submit('next', GANG);
  expect([it.evictions, flavorOf(it, 'next'), it.reason('w', 'NodesFit')]).toEqual([[], 'spot', 'Unknown']);
});

test.each([
  ['is too large', { gpu: 64 }, '1 in backoff after failed scale-up, 1 Insufficient example.com/gpu', 'NotNow'],
  [
    'has a selector of its own',
    { gpu: 1, nodeSelector: { odd: 'yes' } },
    "1 node(s) didn't match Pod's node affinity",
    'Never',
  ],
])('a job that %s keeps nobody else from the flavor', (_, odd, message, verdict) => {
  const it = refuse(world(['spot']).submit('odd', odd), 'odd', message);
  expect([it.submit('w', GANG).running, it.reason('odd', 'NodesFit')]).toEqual([['w'], verdict]);
});

test('a refusal for lack of stock concerns smaller pods too, but their success proves nothing for larger ones', () => {
  const it = refuse(world(['spot']).submit('large', GANG), 'large').finish('large');
  it.submit('small', { gpu: 1 }).submit('smaller', { pods: 9, gpu: 1 });
  expect([it.running, it.wait(60).running]).toEqual([[], ['small']]);
  expect(supply(it, 1).running).toEqual(['small', 'smaller']);
  expect(it.submit('a', GANG).submit('b', GANG).running).toEqual(['a', 'small', 'smaller']);
});

test('a gang that is refused because the group is full is no stock-out', () => {
  const it = supply(world(['spot']), 1)
    .groups(groups({ max: 2, target: 1 }))
    .submit('w', GANG);
  refuse(it.groups(groups({ max: 1, target: 1 })), 'w', 'max node group size reached');
  expect([it.running, it.groups(groups({ max: 2, target: 1 })).running]).toEqual([[], ['w']]);
});

test.each([
  ['an Event, which a tenant may write, concerns its own namespace', () => {}, ['w']],
  ['a back-off concerns all', (it) => it.groups(groups({ scaleUp: 'Backoff' })), []],
])('a refusal by %s', (_, confirm, running) => {
  const it = world(['spot']).put(namespace('odd'), localQueue({ namespace: 'odd' }));
  confirm(it.submit('odd', { ...GANG, namespace: 'odd' }).event('odd', 'NotTriggerScaleUp', NO_STOCK, 'odd'));
  expect(it.wait(21).groups(groups()).submit('w', GANG).running).toEqual(running);
});

test('a gang whose nodes are on their way is left alone, although other pods have got its pods refused', () => {
  const it = world(['spot'])
    .submit('w', GANG)
    .groups(groups({ max: 2, target: 2, ready: 0 }));
  it.event('w', 'NotTriggerScaleUp', '1 in backoff after failed scale-up, 1 max node group size reached').wait(300);
  expect([it.evictions, it.reason('w', 'NodesFit')]).toEqual([[], 'Unknown']);
});

test('a gang whose probe has failed lets another go first', () => {
  const it = refuse(world(['spot']).submit('big', { pods: 9, gpu: 8 }), 'big').submit('small', { gpu: 8 });
  expect(it.wait(60).running).toEqual(['big']);
  expect(refuse(it, 'big').wait(120).running).toEqual(['small']);
});

test('a gang that waits for an admission check is no probe', () => {
  const check = { ...admissionCheck('approval'), status: { conditions: [{ type: 'Active', status: 'True' }] } };
  const spec = { admissionChecksStrategy: { admissionChecks: [{ name: 'approval' }] } };
  const it = world(['spot'])
    .put(check)
    .queue({ name: 'checked', flavors: [{ name: 'spot', gpu: 99 }], spec });
  refuse(it.submit('first', GANG), 'first').finish('first').wait(61);
  expect(it.submit('slow', { ...GANG, queue: 'checked' }).submit('w', GANG).running).toEqual(['slow', 'w']);
});
