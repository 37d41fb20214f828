import { expect, test } from 'vitest';
import { conditionOf, isEligible } from '../../../src/api/workload-state.ts';
import { nextStatus } from '../../../src/lifecycle/status.ts';
import { workload } from '../../harness/builders.ts';

const LOST = { reason: 'NodeFailures', underlyingCause: 'RoomLost' };

const step = (seen, facts) => nextStatus(seen, { now: 0, raceTimeoutMs: 30_000, ...facts });

/** A Workload that lost its room for the n-th time at time 0, and whose job has stopped. */
function released(n, requeueState?) {
  const status = {
    admission: { clusterQueue: 'main' },
    conditions: [{ type: 'QuotaReserved', status: 'True' }],
    schedulingStats: { evictions: n > 1 ? [{ ...LOST, count: n - 1 }] : [] },
    requeueState,
  };
  const evicted = step({ ...workload(), status }, { eviction: { ...LOST, message: 'lost' } });
  return step(evicted.workload, { job: { isStopped: true, reclaimable: [] } });
}

test('after its first lost race a Workload queues again at once', () => {
  expect(isEligible(released(1).workload)).toBe(true);
});

test.each([
  [2, 30],
  [3, 60],
  [4, 120],
  [9, 3600],
  [5000, 3600],
])('after lost race %i it waits %i s', (n, seconds) => {
  const { workload: waiting, wakeAt } = released(n);
  expect([wakeAt, conditionOf(waiting, 'Requeued').status]).toEqual([seconds * 1000, 'False']);
  expect(isEligible(step(waiting, { now: wakeAt - 1 }).workload)).toBe(false);
  const requeued = step(waiting, { now: wakeAt }).workload;
  expect(conditionOf(requeued, 'Requeued')).toMatchObject({ status: 'True', reason: 'BackoffFinished' });
  expect(isEligible(requeued)).toBe(true);
});

test('the count that limits other back-offs is left as it was', () => {
  const { workload: waiting, wakeAt } = released(2, { count: 3 });
  expect(step(waiting, { now: wakeAt }).status.requeueState).toEqual({ count: 3 });
});
