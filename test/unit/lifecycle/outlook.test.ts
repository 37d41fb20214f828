import { describe, expect, test } from 'vitest';
import { estimateCondition, holdCondition, publishedEstimate, publishedHold } from '../../../src/api/outlook.ts';
import type { StatusFacts } from '../../../src/lifecycle/facts.ts';
import { nextStatus } from '../../../src/lifecycle/status.ts';
import { World } from '../../model/world.ts';

const MINUTE = 60_000;
const NOON = Date.parse('2030-01-01T12:00:00Z');
const showing = (condition) => ({
  metadata: { name: 'a' },
  spec: {},
  status: { conditions: [{ ...condition, lastTransitionTime: '2030-01-01T12:00:00Z' }] },
});

/** Publishes holds as the leader does, and whatever estimate a test sets. */
class Leader extends World {
  estimate: unknown;
  override moreFacts(_name, known) {
    return { pods: undefined, hold: known.heldNodes ?? 'none', estimate: this.estimate };
  }
}

describe('the messages', () => {
  test.each([
    { kind: 'starts', start: NOON, earliest: NOON - MINUTE, latest: NOON + MINUTE, basis: 'history' },
    { kind: 'starts', start: NOON, earliest: NOON, latest: undefined, basis: 'expected-duration' },
    { kind: 'later', after: NOON, basis: 'limit' },
  ] as const)('give an estimate back: %j', (estimate) => {
    expect(publishedEstimate(showing(estimateCondition(estimate)))).toEqual(estimate);
  });

  test('of a large hold name some nodes, and count all', () => {
    const nodes = Array.from({ length: 2000 }, (_, i) => `node-${1000 + i}.zone.example`);
    const condition = holdCondition({ nodes, nodeCount: 2000, until: NOON + MINUTE });
    expect(condition.message.length).toBeLessThan(2048);
    const expected = { nodes: nodes.slice(0, 75), nodeCount: 2000, since: NOON, until: NOON + MINUTE };
    expect(publishedHold(showing(condition))).toEqual(expected);
  });

  test.each([
    '',
    'Should start at noon, no sooner than then, and perhaps much later',
    'Holds 1 node until dusk, or longer if draining goes on: a',
  ])('mean nothing in other words: %j', (message) => {
    const condition = { status: 'True', reason: 'History', message };
    expect(publishedEstimate(showing({ ...condition, type: 'StartEstimated' }))).toBeUndefined();
    expect(publishedHold(showing({ ...condition, type: 'NodesHeld' }))).toBeUndefined();
  });
});

describe('an estimate', () => {
  function waiting() {
    const world = new Leader().nodes(1, { cpu: 4 }).queue({ name: 'main', cpu: 4 });
    world.submit('first', { cpu: 4 }).submit('next', { cpu: 4 });
    const zero = world.now;
    const tell = (minutes) => {
      const start = zero + minutes * MINUTE;
      world.estimate = { kind: 'starts', start, earliest: start, latest: start, basis: 'history' };
      const shown = publishedEstimate(world.wait(0).workload('next'));
      return shown?.kind === 'starts' && (shown.start - zero) / MINUTE;
    };
    return { world, tell };
  }

  test('is rewritten once it has moved by a fifth of the time left, and by half a minute', () => {
    const { world, tell } = waiting();
    expect([100, 115, 85, 125].map(tell)).toEqual([100, 100, 100, 125]);
    world.wait(124 * 60);
    expect([125.25, 126].map(tell)).toEqual([125, 126]);
  });

  test('that was slightly off is put right as the start nears', () => {
    const { world, tell } = waiting();
    expect([100, 110].map(tell)).toEqual([100, 100]);
    const facts = { ...world.core.factsOf('default/next'), now: world.now, estimate: world.estimate };
    const { wakeAt } = nextStatus(world.workload('next'), { ...facts, config: world.policy.config } as StatusFacts);
    expect(wakeAt).toBe(world.now + 50 * MINUTE);
    world.wait(50 * 60);
    expect(tell(110)).toBe(110);
  });

  test('is not written for a job that is about to start', () => {
    expect([0.25, 1].map(waiting().tell)).toEqual([false, 1]);
  });

  test('stands while there is no word, and goes when there is none', () => {
    const { world, tell } = waiting();
    tell(10);
    world.estimate = undefined;
    expect(world.wait(1).why('next', 'StartEstimated')).toMatch(/^Should start at 2030-01-01T00:10:02Z, between /);
    world.estimate = 'none';
    expect(world.wait(1).why('next', 'StartEstimated')).toBeUndefined();
  });

  test('goes in the write that admits', () => {
    const { world, tell } = waiting();
    tell(10);
    world.remove('Workload', 'default/first').decide().reconcile('default/next');
    expect(world.running).toEqual(['next']);
    expect(world.why('next', 'StartEstimated')).toBeUndefined();
  });
});

describe('a hold', () => {
  const on = (index) => ({ nodeSelector: { 'kubernetes.io/hostname': `node-${index}` } });

  /** Three nodes that are half taken, and a Workload that needs two whole. */
  function held() {
    const world = new Leader({ holdAfterMs: MINUTE, holdExpiryMs: 10 * MINUTE });
    world.nodes(3, { cpu: 4 }).queue({ name: 'main', cpu: 99 }).queue({ name: 'other', cpu: 99 });
    for (const index of [0, 1, 2]) world.submit(`on-${index}`, { cpu: 2, ...on(index) });
    world.submit('big', { cpu: 4, pods: 2 });
    world.now += MINUTE;
    return world.settle();
  }

  test('is shown from its start until it expires', () => {
    const world = held();
    const hold = { nodes: ['node-0', 'node-1'], nodeCount: 2, since: world.now, until: world.now + 10 * MINUTE };
    expect(publishedHold(world.workload('big'))).toEqual(hold);
    world.now += 5 * MINUTE;
    expect(publishedHold(world.finish('on-0').workload('big'))).toEqual({ ...hold, until: world.now + 10 * MINUTE });
    world.now += 10 * MINUTE;
    expect(world.settle().why('big', 'NodesHeld')).toBeUndefined();
  });

  test('goes when its holder starts', () => {
    const world = held().finish('on-0').finish('on-1');
    expect(world.running).toContain('big');
    expect(world.why('big', 'NodesHeld')).toBeUndefined();
  });

  test('is adopted as it was by a core that has only the objects', () => {
    const world = held().wait(100);
    const holds = () =>
      [...world.state.pendingReservations.holds.values()].map(({ room, since, startsBy, expiresAt }) => {
        return { nodes: room.map(({ node }) => node).sort(), since, startsBy, expiresAt };
      });
    // A new plan would prefer the node that has come free.
    world.finish('on-2').submit('small', { cpu: 1, queue: 'other', ...on(1) });
    const original = holds();
    expect(original).toMatchObject([{ nodes: ['node-0', 'node-1'] }]);
    world.restart().core.adoptHolds(world.now);
    expect(holds()).toEqual(original);
    expect(world.fork().settle().running).toEqual(['on-0', 'on-1']);
    expect(holds()).toEqual(original);
  });
});
