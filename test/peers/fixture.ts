import { afterEach, beforeEach, type TestAPI, test } from 'vitest';
import type { Child } from '../harness/child.ts';
import { type Fixture, type FixtureOptions, useCluster } from '../harness/vitest.ts';
import { type Program, startProgram } from './program.ts';
import { Witness } from './witness.ts';

export interface PeerOptions extends FixtureOptions {
  operators: string[];
  /** What `make test-peers` runs. An operator that has no program here is simulated there too. */
  programs?: Program[];
  /** It runs these as well if their variables are set, and otherwise simulates them. */
  optionalPrograms?: Program[];
}

/**
 * `useCluster` for scenarios, which run against simulated operators unless $BERTH_OPERATORS is `real`. Declare them
 * with the `test` that this returns: it skips if a real program is wanted and absent.
 */
export function usePeers(options: PeerOptions): Fixture & { witness: Witness; test: TestAPI } {
  const isReal = process.env.BERTH_OPERATORS === 'real';
  const { present = [], absent = [] } = Object.groupBy(options.optionalPrograms ?? [], ({ variable }) =>
    process.env[variable] ? 'present' : 'absent',
  );
  const programs = isReal ? [...(options.programs ?? []), ...present] : [];
  const absence = isReal && absenceOf(programs);
  if (absence) process.stderr.write(`Skipped the scenarios of ${options.operators.join(', ')}: ${absence}.\n`);
  for (const { operator, variable } of isReal && !absence ? absent : []) {
    process.stderr.write(`Skipped the real ${operator}, and simulated it: set ${variable}.\n`);
  }

  const witness = new Witness();
  let children: Child[] = [];
  const fixture = useCluster({
    ...options,
    realOperators: programs.map(({ operator }) => operator),
    async setup(cluster) {
      children = await Promise.all(programs.map((program) => startProgram(cluster, program)));
      await witness.start(cluster.api);
      await options.setup?.(cluster);
    },
  });

  beforeEach(() => {
    witness.reset();
    for (const { lines } of children) lines.length = 0;
  });
  // This runs before the cluster is reset.
  afterEach(({ task }) => {
    if (task.result?.state !== 'fail') return;
    console.error([witness.describe(), ...children.flatMap(({ lines }) => lines.slice(-30))].join('\n'));
  });

  return { ...fixture, witness, test: test.skipIf(absence) as TestAPI };
}

function absenceOf(programs: Program[]): string | undefined {
  if (programs.length === 0) return 'no real program can be run for them';
  const unset = [...programs.flatMap(({ variable, needs = [] }) => [variable, ...needs]), 'BERTH_UPSTREAM'].filter(
    (name) => !process.env[name],
  );
  return unset.length > 0 ? `set ${[...new Set(unset)].join(' and ')}` : undefined;
}
