import { describe, expect, test } from 'vitest';
import { judge } from '../../behaviour/observer.ts';
import { describe as tell } from '../../behaviour/report.ts';
import { admitted, condition, edit, evicted, job, pod, waiting } from './objects.ts';

const gone = (object) => ({ gone: object });
const act = (action, job?, more = {}) => ({ action, job, ...more });
const rest = act('rest');

function record(steps) {
  const numbered = steps.flat(2).map((step, index) => [step, index + 1]);
  const changes = numbered
    .filter(([step]) => !step.action)
    .map(([step, revision]) => {
      const object = step.gone ?? step;
      return { revision, kind: object.kind, isDeleted: !!step.gone, object };
    });
  return [changes, numbered.filter(([step]) => step.action).map(([step, revision]) => ({ ...step, revision }))];
}

const broken = (...steps) => judge(...record(steps)).violations.map(({ rule, jobs }) => `${rule} ${jobs[0]}`);
const running = (id, options = {}) => [job(id, options), admitted(id, options), pod(id, options)];

describe('quota', () => {
  const full = running('a', { cpu: 6 });

  test('may be filled, and borrowed up to the limit', () => {
    expect(broken(full, running('b', { cpu: 2 }))).toEqual([]);
  });

  test('is passed by a pod beyond the borrowing limit, whatever the Workloads say', () => {
    expect(broken(full, job('b'), pod('b', { cpu: 3 }))).toEqual(['quota b']);
  });

  test('is passed by a cohort whose queues are each within their limits', () => {
    expect(broken(running('a', { cpu: 8 }), running('b', { cpu: 5, queue: 'green' }))).toEqual(['quota b']);
  });

  test('is passed on a flavor that the queue does not have', () => {
    expect(broken(running('a', { node: 'elastic-0' }))).toEqual(['quota a']);
  });

  test('counts the pods of a job that is suspended or whose Workload is inactive', () => {
    const stopping = [edit(admitted('a'), { spec: { active: false } }), job('a', { suspend: true })];
    expect(broken(full, act('deactivate', 'a'), stopping, running('b', { cpu: 6 }))).toEqual(['quota b']);
  });

  test('counts the pods that a finished job leaves running', () => {
    const over = edit(job('a'), { status: { conditions: [condition('Succeeded')] } });
    expect(broken(full, over, running('b', { cpu: 6 }))).toEqual(['quota b']);
  });

  test.each([
    ['is terminating', edit(pod('a', { cpu: 6 }), { metadata: { deletionTimestamp: 'now' } })],
    ['has succeeded', edit(pod('a', { cpu: 6 }), { status: { phase: 'Succeeded' } })],
    ['belongs to a deleted job', gone(job('a'))],
  ])('does not count a pod that %s', (_, ending) => {
    expect(broken(full, ending, running('b', { cpu: 6 }))).toEqual([]);
  });

  test('counts a resize in place only against jobs that come once Berth knows of it', () => {
    const grown = [running('a', { cpu: 2 }), pod('a', { cpu: 7 })];
    expect(broken(grown, running('b', { cpu: 2 }))).toEqual([]);
    expect(broken(grown, job('b'), rest, pod('b', { cpu: 2 }))).toEqual([]);
    expect(broken(grown, rest, running('b', { cpu: 2 }))).toEqual(['quota b']);
  });

  test('counts at once the resize of a pod that is gated', () => {
    const gated = [2, 7].map((cpu) => pod('b', { cpu, gate: 'admission' }));
    expect(broken(running('a', { cpu: 2 }), job('b'), gated, pod('b', { cpu: 7 }))).toEqual(['quota b']);
  });
});

describe('an eviction', () => {
  const healthy = [running('a', { priority: 20 }), rest];
  const by = (reason, message?) => evicted('a', reason, message, { priority: 20 });
  const preempted = by('Preempted', '(UID: workload-b, JobUID: b)');
  const rival = (options) => [job('b'), waiting('b', options)];

  test.each([
    ['a preemptor of higher priority', [rival({ priority: 30 }), preempted]],
    ['a preemptor of the same cohort', [rival({ queue: 'green' }), preempted]],
    ['a deactivation', [act('deactivate', 'a'), by('Deactivated')]],
    ['a stop policy', [act('drain-queue', undefined, { queue: 'red', detail: 'LocalQueue' }), by('LocalQueueStopped')]],
    ['a pod without a node', [pod('a', { name: 'a-1', node: null }), by('NodeFailures')]],
    ['a drained pod', [act('drain', 'a', { pods: ['a-0'] }), gone(pod('a')), by('NodeFailures')]],
    [
      'a time limit',
      [
        edit(job('a'), { metadata: { labels: { 'kueue.x-k8s.io/max-exec-time-seconds': '1' } } }),
        by('DeactivatedDueToMaximumExecutionTimeExceeded'),
      ],
    ],
  ])('is accounted for by %s', (_, steps) => {
    expect(broken(healthy, steps, job('a', { suspend: true }))).toEqual([]);
  });

  test.each([
    ['a preemptor that does not exist', [preempted]],
    ['a preemptor of equal priority', [rival({ priority: 20 }), preempted]],
    ['a preemptor outside the cohort', [rival({ priority: 30, queue: 'blue' }), preempted]],
    ['a preemptor that had quota', [job('b'), admitted('b', { priority: 30 }), preempted]],
    ['the deactivation of another job', [act('deactivate', 'b'), by('Deactivated')]],
    ['a deactivation that was dealt with', [act('deactivate', 'a'), rest, by('Deactivated')]],
    ['an edit that was refused', [act('refused', 'a'), by('Deactivated')]],
    ['the stop policy of another queue', [act('drain-queue', undefined, { queue: 'blue' }), by('ClusterQueueStopped')]],
    ['a hold', [act('hold-queue', undefined, { queue: 'red', detail: 'ClusterQueue' }), by('ClusterQueueStopped')]],
    ['a time limit that the job does not have', [by('DeactivatedDueToMaximumExecutionTimeExceeded')]],
    ['readiness, when every pod runs', [by('PodsReadyTimeout')]],
    ['lost room, when every pod runs', [act('cordon'), by('NodeFailures')]],
    ['an unknown reason', [by('Whim')]],
  ])('is not accounted for by %s', (_, steps) => {
    expect(broken(healthy, steps)).toEqual(['eviction a']);
  });

  test('shows in a suspension without one, unless the user asked for that', () => {
    const suspended = job('a', { suspend: true });
    expect(broken(healthy, suspended)).toEqual(['eviction a']);
    expect(broken(healthy, act('relabel-priority', 'a'), suspended)).toEqual(['eviction a']);
    for (const action of ['suspend', 'scale']) expect(broken(healthy, act(action, 'a'), suspended)).toEqual([]);
  });

  test('shows in the pods of a StatefulSet that was only scaled', () => {
    const marked = edit(pod('a'), { status: { conditions: [condition('TerminationTarget')] } });
    expect(broken(running('a', { kind: 'StatefulSet' }), act('scale', 'a'), marked)).toEqual(['eviction a']);
  });

  test('shows in a bare Pod that is deleted, even for lost room if it never ran', () => {
    const bare = pod('a', { isBare: true });
    expect(broken(bare, gone(bare))).toEqual(['eviction a']);
    expect(broken(bare, act('delete', 'a'), gone(bare))).toEqual([]);
    const pinned = pod('a', { isBare: true, node: null });
    expect(broken(pinned, evicted('a', 'NodeFailures'), gone(pinned))).toEqual(['eviction a']);
  });
});

test('a violation is told with its seed, and the history of its jobs alone', () => {
  const other = running('c', { queue: 'blue', node: 'elastic-0' });
  const [changes, acts] = record([running('a', { cpu: 6 }), other, act('deactivate', 'a'), running('b', { cpu: 3 })]);
  const text = tell(7, judge(changes, acts).violations[0], changes, acts);
  expect(text).toMatch(/^Seed 7, quota at revision 10: .* 9 of 8 on north/);
  expect(text).toMatch(/Pod a-0: cpu=6 Running on north-0.*\n.*> deactivate a\n/);
  expect(text).not.toContain('c-0');
});
