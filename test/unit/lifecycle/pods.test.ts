import { describe, expect, test } from 'vitest';
import { conditionOf } from '../../../src/api/workload-state.ts';
import { nextStatus } from '../../../src/lifecycle/status.ts';
import { pod } from '../../harness/builders.ts';
import { Subject } from './subject.ts';

/** Takes one step some seconds later, with these facts about the pods. */
function later(it, seconds, { live = 0, loss = undefined, hasStaleCache = false }) {
  it.now += 1000 * seconds;
  const pod = { metadata: { labels: { 'kueue.x-k8s.io/podset': 'main' } } };
  const pods = {
    all: () => Array(live).fill(pod).values(),
    loss: () => loss,
    scaleUpRefusal() {},
    awaitNodes: () => false,
  };
  it.workload = nextStatus(it.workload, {
    now: it.now,
    config: it.config,
    roomGraceMs: 60_000,
    job: it.job,
    pods,
    hasStaleCache,
  }).workload;
  return it;
}

describe('a running gang that has lost room', () => {
  const verdict = { kind: 'NotNow', refusal: { podSet: 'main', nodes: 0, tallies: [] } };
  const lossFor = (metadata = {}) => ({ verdict, pod: { ...pod(), metadata: { name: 'p', ...metadata } } });
  const unready = (config?) => new Subject(config).admit().at(1, { isReady: true }).at(2, { isReady: false });

  test('says so before it has a replacement pod, and is requeued after the grace once it has one', () => {
    const it = later(unready(), 0, { loss: { verdict } });
    expect(conditionOf(it.workload, 'NodesFit').message).toMatch(
      /^The job has lost room, and is requeued .* within 1m/,
    );
    expect(later(it, 59, { loss: lossFor() }).shows('Evicted')).toBeUndefined();
    expect(later(it, 1, { loss: { verdict } }).shows('Evicted')).toBeUndefined();
    expect(later(it, 0, { loss: lossFor() }).shows('Evicted')).toBe('True NodeFailures');
  });

  test('is not requeued, for that or for unreadiness, while a cache is stale', () => {
    const it = later(unready(), 0, { loss: lossFor() });
    expect(later(it, 7200, { loss: lossFor(), hasStaleCache: true }).shows('Evicted')).toBeUndefined();
    expect(later(it, 1, { loss: lossFor() }).shows('Evicted')).toBe('True NodeFailures');
  });

  test('has the whole grace again after it has found room', () => {
    const it = later(unready(), 0, { loss: lossFor() });
    expect(later(it, 50, {}).shows('NodesFit')).toBe('True Fits');
    later(it, 5, { loss: lossFor() });
    expect(later(it, 59, { loss: lossFor() }).shows('Evicted')).toBeUndefined();
  });

  test.each([
    ['recoveryTimeout is 0', { waitForPodsReady: { timeout: '30m', recoveryTimeout: '0s' } }, {}],
    ['it is a StatefulSet', {}, { ownerReferences: [{ kind: 'StatefulSet', controller: true }] }],
    ['nothing would make its pod again', {}, { labels: { 'kueue.x-k8s.io/managed': 'true' } }],
  ])('waits if %s', (_, config, metadata) => {
    const it = later(later(unready(config), 0, { loss: lossFor(metadata) }), 600, { loss: lossFor(metadata) });
    expect([it.shows('NodesFit'), it.shows('Evicted')]).toEqual(['False NotNow', undefined]);
  });

  test('waits if recoveryTimeout is 0, also where earlier completions keep the job ready', () => {
    const it = new Subject({ waitForPodsReady: { timeout: '30m', recoveryTimeout: '0s' } })
      .admit()
      .at(1, { isReady: true });
    later(later(it, 0, { loss: lossFor() }), 600, { loss: lossFor() });
    expect([it.shows('NodesFit'), it.shows('Evicted')]).toEqual(['False NotNow', undefined]);
  });

  test('says nothing of room that no pod needs', () => {
    const it = new Subject().admit().at(1, { isReady: true });
    expect(later(it, 0, { loss: { verdict } }).shows('NodesFit')).toBeUndefined();
  });
});

test.each([
  ['reports them undone and makes their pods again', 'True Restarted', 0, 4],
  ['only reports them undone', undefined, 0, 1],
  ['has pods that are not yet seen to have ended', undefined, 3, 4],
])('a job with three of four pods finished that %s shows Evicted: %s', (_, evicted, reported, live) => {
  const it = new Subject();
  it.workload.spec.podSets[0].count = 4;
  it.admit().at(1, { reclaimable: [{ name: 'main', count: 3 }] });
  it.job.reclaimable = [{ name: 'main', count: reported }];
  expect(later(it, 1, { live }).shows('Evicted')).toBe(evicted);
  expect(it.status.reclaimablePods).toEqual([{ name: 'main', count: 3 }]);
});
