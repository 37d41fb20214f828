import { describe, expect, test } from 'vitest';
import { isEligible, isReserved } from '../../../src/api/workload-state.ts';
import { requiredPermissions } from '../../../src/controllers/permissions.ts';
import { awaitsDeactivation } from '../../../src/lifecycle/steps/activation.ts';
import { Subject } from './subject.ts';

const PREEMPTION = { reason: 'Preempted', message: 'made way', preemption: { reason: 'InCohortReclamation' } };

const impatient = (more = {}) => new Subject({ waitForPodsReady: { timeout: '10s', ...more } }).admit();
const limited = (config = {}) => new Subject(config, { maximumExecutionTimeSeconds: 100 }).admit();

describe('eviction', () => {
  test('a victim keeps its quota until it stops, and queues again at once', () => {
    const it = new Subject().admit().at(7).step({ eviction: PREEMPTION }).step();
    expect([it.shows('Preempted'), isReserved(it.workload)]).toEqual(['True InCohortReclamation', true]);
    expect(isEligible(it.stop().workload)).toBe(true);
    expect(it.status.accumulatedPastExecutionTimeSeconds).toBe(7);
    expect(it.admit().shows('Preempted')).toBe('False QuotaReserved');
  });

  test('it resets checks and placement', () => {
    const it = new Subject().admit();
    const admissionChecks = [
      { name: 'a', state: 'Ready', retryCount: 2, podSetUpdates: [{ name: 'main' }] },
      { name: 'b', state: 'Retry', retryCount: 2, requeueAfterSeconds: 5, lastTransitionTime: '2030-01-01T00:00:00Z' },
      { name: 'c', state: 'Pending', message: 'as it was' },
    ];
    Object.assign(it.checkedBy(admissionChecks).status, { clusterName: 'far', unhealthyNodes: [{ name: 'n' }] });
    const { status } = it.step({ eviction: PREEMPTION });
    const reset = (was) => ({
      state: 'Pending',
      message: expect.stringContaining(was),
      lastTransitionTime: '2030-01-01T00:00:00Z',
    });
    expect(status.admissionChecks).toEqual([
      { name: 'a', ...reset('Ready') },
      { name: 'b', ...reset('Retry'), retryCount: 3, requeueAfterSeconds: 5 },
      admissionChecks[2],
    ]);
    expect([status.clusterName, status.unhealthyNodes]).toEqual([undefined, undefined]);
    expect(it.stop().shows('Admitted')).toBe('False NoReservationUnsatisfiedChecks');
  });
});

describe('waitForPodsReady', () => {
  test('it is on by default', () => {
    const it = new Subject().admit();
    expect(it.wakesAt).toBe(1800);
    expect(it.at(1799).shows('Evicted')).toBeUndefined();
    expect(it.at(1800).shows('Evicted')).toBe('True PodsReadyTimeout');
  });

  test('pods that got ready unobserved are spared, and the timer then changes nothing', () => {
    const it = impatient().at(99, { isReady: true });
    const { status } = it;
    expect([it.shows('Evicted'), it.wakesAt]).toEqual([undefined, Infinity]);
    expect(it.at(999).status).toEqual(status);
  });

  test('back-offs double up to the maximum, and past the limit the Workload is deactivated', () => {
    const it = impatient({
      requeuingStrategy: { backoffBaseSeconds: 20, backoffMaxSeconds: 50, backoffLimitCount: 3 },
    });
    for (const [index, seconds] of [20, 40, 50].entries()) {
      const end = it.wakesAt + seconds;
      expect(it.at(it.wakesAt).stop().wakesAt).toBe(end);
      expect(isEligible(it.at(end - 1).workload)).toBe(false);
      expect(it.at(end).shows('Requeued')).toBe('True BackoffFinished');
      expect(it.status.requeueState).toEqual({ count: index + 1 });
      it.admit();
    }
    expect(awaitsDeactivation(it.at(it.wakesAt).workload)).toBe(true);
    expect(it.setActive(false).shows('Evicted')).toBe('True DeactivatedDueToRequeuingLimitExceeded');
    expect([it.shows('DeactivationTarget'), it.status.requeueState]).toEqual([undefined, undefined]);
    expect(it.stop().setActive(true).shows('Requeued')).toBe('True Reactivated');
    expect(isEligible(it.workload)).toBe(true);
  });

  test('a back-off of 0 stays 0 however often it doubles', () => {
    const it = impatient({ requeuingStrategy: { backoffBaseSeconds: 0 } });
    it.status.requeueState = { count: 5000 };
    expect(isEligible(it.at(10).stop().workload)).toBe(true);
  });

  test('recovery counts from each loss of readiness', () => {
    const it = impatient({ recoveryTimeout: '5s' }).at(1, { isReady: true }).at(50, { isReady: false });
    expect(it.wakesAt).toBe(55);
    expect(it.at(54, { isReady: true }).at(60, { isReady: false }).at(64).shows('Evicted')).toBeUndefined();
    expect(it.at(65).status.schedulingStats.evictions).toEqual([
      { reason: 'PodsReadyTimeout', underlyingCause: 'WaitForRecovery', count: 1 },
    ]);
  });

  test('a recoveryTimeout of 0 waits for ever', () => {
    const it = impatient({ recoveryTimeout: '0s' }).at(1, { isReady: true }).at(2, { isReady: false }).at(9999);
    expect([it.shows('Evicted'), it.wakesAt]).toEqual([undefined, Infinity]);
  });
});

describe('maximum execution time', () => {
  test('it adds up over admissions, and waiting does not count', () => {
    const it = limited().at(30).step({ eviction: PREEMPTION }).stop().at(500).admit();
    expect(it.wakesAt).toBe(570);
    expect(it.at(569).shows('DeactivationTarget')).toBeUndefined();
    expect(it.at(570).shows('DeactivationTarget')).toBe('True MaximumExecutionTimeExceeded');
  });

  test('reactivation grants all of it again, even before the job has stopped', () => {
    const it = limited().at(100).setActive(false).setActive(true);
    expect(it.shows('DeactivationTarget')).toBeUndefined();
    expect(it.stop().at(200).admit().wakesAt).toBe(300);
  });
});

describe.each(['ClusterQueue', 'LocalQueue'])('the stop policy of a %s', (kind) => {
  const STOPS = {
    Hold: (queues) => Object.assign(queues[kind].spec, { stopPolicy: 'Hold' }),
    missing: (queues) => delete queues[kind],
    terminating: (queues) => Object.assign(queues[kind].metadata, { deletionTimestamp: '2030-01-01T00:00:00Z' }),
  };

  test.each(Object.keys(STOPS))('%s lets the admitted run, and takes quota from the merely reserved', (how) => {
    const [running, reserved] = [new Subject().admit(), new Subject()];
    reserved.checkedBy([{ name: 'a', state: 'Pending' }]).admit();
    for (const it of [running, reserved]) {
      STOPS[how](it.queues);
      expect(it.step().shows('Evicted')).toBeUndefined();
    }
    expect(running.shows('Admitted')).toBe('True Admitted');
    expect([reserved.shows('QuotaReserved'), reserved.status.admission]).toEqual(['False Inadmissible', undefined]);
  });

  test('HoldAndDrain evicts, and only None requeues', () => {
    const it = new Subject().admit();
    const under = (stopPolicy) => Object.assign(it.queues[kind].spec, { stopPolicy }) && it.step();
    expect(under('HoldAndDrain').shows('Evicted')).toBe(`True ${kind}Stopped`);
    it.stop();
    expect(under('Hold').shows('Requeued')).toBe(`False ${kind}Stopped`);
    expect(under('None').shows('Requeued')).toBe(`True ${kind}Restarted`);
  });

  test.each(['None', 'Hold'])(
    'a drained Workload that is given quota is requeued in that write, under %s',
    (stopPolicy) => {
      const it = new Subject().admit();
      it.queues[kind].spec.stopPolicy = 'HoldAndDrain';
      expect([it.step().stop().shows('Requeued'), isEligible(it.workload)]).toEqual([`False ${kind}Stopped`, true]);
      it.queues[kind].spec.stopPolicy = stopPolicy;
      expect([it.admit().shows('Admitted'), it.shows('Requeued')]).toEqual(['True Admitted', `True ${kind}Restarted`]);
    },
  );
});

describe('retention', () => {
  const config = { objectRetentionPolicies: { workloads: { afterFinished: '1m', afterDeactivatedByKueue: '2m' } } };
  const end = (reason) => ({ end: { reason, message: '' } });

  test('it is off by default, and so is the right to delete jobs', () => {
    expect(limited().at(5, end('Succeeded')).expiry).toBeUndefined();
    expect(limited().at(100).setActive(false).expiry).toBeUndefined();
    const verbs = (it) => requiredPermissions(it.config).find(({ resource }) => resource === 'jobs').verbs;
    expect(verbs(limited())).not.toContain('delete');
    expect(verbs(limited(config))).toContain('delete');
  });

  test('a finished Workload expires, unless its job would get another', () => {
    expect(limited(config).at(5, end('Failed')).expiry).toEqual(['workload', 65]);
    const unstarted = limited(config).at(5, end('FailedToStart'));
    expect(unstarted.expiry).toBeUndefined();
    expect(unstarted.at(6, end('OwnerNotFound')).expiry).toEqual(['workload', 65]);
  });

  test('a job expires from its deactivation, not from an earlier eviction', () => {
    expect(limited(config).at(10).step({ eviction: PREEMPTION }).at(100).setActive(false).expiry).toEqual(['job', 220]);
  });

  test("a user's deactivation never deletes, even after one of Berth's", () => {
    expect(limited(config).setActive(false).expiry).toBeUndefined();
    const it = limited(config).at(100).setActive(false).stop().setActive(true);
    expect(it.expiry).toBeUndefined();
    expect([it.setActive(false).shows('Evicted'), it.expiry]).toEqual(['True Deactivated', undefined]);
    const { status } = it;
    expect(it.step().status).toEqual(status);
  });
});

test.for([true, false])('an admission that outlived its reservation is dropped, with active: %s', (active) => {
  const it = new Subject().admit();
  const { admission } = it.status;
  it.setActive(false).stop().setActive(active);
  it.status.admission = admission;
  expect(it.step().status.admission).toBeUndefined();
  expect(it.draft.isUrgent).toBe(true);
});
