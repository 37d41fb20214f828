import { expect, test } from 'vitest';
import { MetricsGate } from '../../../src/cli/controller/metrics-endpoint.ts';

function gateOver(status) {
  const world = { now: 0, calls: 0, status };
  const request = async () => {
    world.calls++;
    return { status: await world.status };
  };
  return { world, gate: new MetricsGate({ request }, () => world.now) };
}

const user = { authenticated: true, user: { username: 'a' } };

test('a yes is remembered, but not for ever', async () => {
  const { world, gate } = gateOver({ ...user, allowed: true });
  expect(await gate.check('t')).toBe('allowed');
  world.status = { ...user, allowed: false };
  expect([await gate.check('t'), world.calls]).toEqual(['allowed', 2]);
  expect(await gate.check('another')).toBe('forbidden');
  world.now += 60_000;
  expect(await gate.check('t')).toBe('forbidden');
});

test('many callers at once do not become as many calls to the API server', async () => {
  const { world, gate } = gateOver({ authenticated: false });
  const answers = await Promise.all(Array.from({ length: 100 }, (_, index) => gate.check(`t${index}`)));
  expect(new Set(answers)).toEqual(new Set(['unauthenticated', 'busy']));
  expect(world.calls).toBeLessThan(20);
  expect(await gate.check('later')).toBe('unauthenticated');
});
