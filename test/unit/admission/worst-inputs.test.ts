import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { WORK_PER_MS } from '../../../src/fit/model/budget.ts';
import { type Input, inputs, NAMED, plainlyFits } from '../../worst/inputs.ts';
import { play } from '../../worst/play.ts';

/** Work is counted in the milliseconds that it stands for. A step is meant to take 4, and at most 16 once resumed. */
const MAX_STEP = 30;
const MAX_LIGHT_WAIT = 100;
const MAX_TOTAL = 10_000;
const SLICE = 5;

const { BERTH_SEED = 1 } = process.env;
const SMALL = { nodes: [20, 40], podSets: [1, 2, 3], flavors: [2], workloads: 10 };
const LARGE = { nodes: [200, 1000], podSets: [1, 2, 7, 18], flavors: [2, 8], workloads: 1 };
const VERDICT =
  /^(admitted$|the search for a way to admit it reached its limit|no flavor can take pod set set-\d+: |waiting behind an earlier Workload)/;

/** Plays an input as the scheduling loop would, with slices that are counted and not timed. */
function check(input: Input) {
  const meter = {
    total: 0,
    limit: MAX_TOTAL,
    longestStep: 0,
    call: (_what, _phase, call) => call(),
    slice(core, now, onDecision) {
      const end = this.total + SLICE;
      let before = core.work;
      for (const decision of core.decide(now)) {
        const step = (core.work - before) / WORK_PER_MS;
        before = core.work;
        this.total += step;
        this.longestStep = Math.max(this.longestStep, step);
        if (decision) onDecision(decision);
        if (this.total >= end) return false;
      }
      return true;
    },
  };
  const { verdicts, lightWaits, cutShortIn } = play(input, meter);
  expect(cutShortIn).toBeUndefined();
  expect(meter.longestStep).toBeLessThan(MAX_STEP);
  expect(Object.entries(lightWaits).filter(([, wait]) => wait > MAX_LIGHT_WAIT)).toEqual([]);
  expect(verdicts.filter((verdict) => !VERDICT.test(verdict))).toEqual([]);
  return verdicts;
}

async function drawn(arbitrary: fc.Arbitrary<Input>, numRuns: number) {
  const sample = await fc.sample(arbitrary, { seed: Number(BERTH_SEED), numRuns });
  return sample.map((input) => [JSON.stringify(input), input]);
}

describe("no step is long, each Workload gets its answer, and another tenant's is soon admitted", async () => {
  test.each(await drawn(inputs(SMALL), 20))('beside %s', (_, input) => void check(input));

  test.each(await drawn(inputs(LARGE).filter(plainlyFits), 12))('and what plainly fits is admitted: %s', (_, input) => {
    expect(check(input)[0]).toBe('admitted');
  });

  test('beside pod sets that avoid each other and have more pods than there are CPUs', () => {
    expect(check(NAMED.apart)).toEqual([expect.stringMatching(/0\/1001 nodes fit pod set/)]);
  });

  test('beside 100,000 spread pods, which are admitted', () => {
    expect(check(NAMED.huge)).toEqual(['admitted']);
  });

  test('beside hundreds of shapes that wait for full nodes', () => {
    const verdicts = check({ ...NAMED.shapes, workloads: 500 });
    expect(verdicts).toEqual(Array(500).fill(expect.stringMatching(/200 NodeResourcesFit \(insufficient cpu\)/)));
  });
});
