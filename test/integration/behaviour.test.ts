import { expect, test } from 'vitest';
import { KINDS } from '../behaviour/kinds.ts';
import { describe } from '../behaviour/report.ts';
import { runBehaviour } from '../behaviour/run.ts';
import { BACKEND } from '../harness/index.ts';

const plan = { seed: 1, rounds: 6, kinds: KINDS, patienceMs: 120_000 };

test.runIf(BACKEND === 'local')(
  'whatever users do to jobs, their pods keep the rules',
  { timeout: 900_000 },
  async () => {
    const { violations, tally, changes, acts } = await runBehaviour(plan);
    for (const violation of violations) console.error(describe(plan.seed, violation, changes, acts));
    expect(violations).toEqual([]);

    const submitted = acts.filter(({ action }) => action === 'submit').map(({ detail }) => detail);
    expect(new Set(submitted)).toEqual(new Set(KINDS.map(({ name }) => name)));
    const met = [
      'pods bound: north',
      'pods bound: elastic',
      'deactivate',
      'scale',
      'delete',
      'cordon',
      'late',
      'merged',
    ];
    expect(Object.keys(tally)).toEqual(expect.arrayContaining(met));
  },
);
