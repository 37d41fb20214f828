/** The pure core over random trees, nodes and orders of events. BERTH_WORLDS and BERTH_SEED run other worlds. */
import { expect, test } from 'vitest';
import { auditLimits, auditMissedPreemptions, auditPlans, auditPreemption, auditRebuild } from '../../model/audit.ts';
import { build, contest, forWorlds, play, scenario } from '../../model/scenarios.ts';

/** Plays and audits worlds, and counts what happened in them. */
async function explore(worlds, runs) {
  const seen = { admitted: 0, preempts: 0, holds: 0, waits: 0, waitsRightly: 0 };
  await forWorlds(worlds, runs, (given) => {
    const world = build(given);
    const plans = auditPlans(world);
    world.onDecision = (decision) => {
      plans(decision);
      seen[decision.kind]++;
      if (decision.kind === 'preempts') auditPreemption(world, decision.workload, decision.victims);
    };
    for (const [index, each] of given.events.entries()) {
      const isUnwritten = world.state.leaving.values().some(({ eviction }) => eviction);
      if (each.do === 'reprioritise' || (each.do === 'restart' && isUnwritten)) plans.forget();
      play(world, each, index, given.queues.length);
      auditLimits(world);
      if (each.do === 'settle') auditRebuild(world);
    }
    // From here on the set of jobs is fixed, and victims stop at once. `settle` throws on an eviction loop.
    world.options.slowStops = false;
    world.wait(0);
    auditLimits(world);
    auditRebuild(world);
    seen.waitsRightly += auditMissedPreemptions(world);
    expect([world.state.leaving.size, world.state.pendingReservations.nominations.size]).toEqual([0, 0]);
    expect(world.all('Pod').filter(({ spec }) => !spec.nodeName)).toEqual([]);
    const unexplained = world.all('Workload').filter(({ metadata }) => world.why(metadata.name) === undefined);
    expect(unexplained).toEqual([]);
  });
  if (process.env.BERTH_WORLDS) console.log(seen);
  return seen;
}

test('no limit is passed, every eviction is allowed and needed, a rebuild agrees, and all comes to rest', async () => {
  expect(Math.min(...Object.values(await explore(scenario, 150)))).toBeGreaterThan(20);
}, 600_000);

test('under contention no allowed preemption is missed, and a preemptor keeps what it paid for', async () => {
  const { preempts, waitsRightly } = await explore(contest, 80);
  expect(Math.min(preempts, waitsRightly)).toBeGreaterThan(20);
}, 600_000);
