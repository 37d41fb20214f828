import { afterEach, beforeEach, describe, onTestFinished } from 'vitest';
import { type BerthOptions, type Fixture, ignore, startBerth, useCluster } from '../../harness/vitest.ts';
import { Witness } from '../witness.ts';
import { type Autoscaler, absenceOf, type Cloud, type RunningAutoscaler, startAutoscaler } from './autoscaler.ts';
import { STATUS } from './cluster-autoscaler.ts';

export interface AutoscaledFixture extends Fixture {
  witness: Witness;
  /** Runs the autoscaler until the test ends. */
  autoscale(cloud: Cloud): Promise<RunningAutoscaler>;
}

/** Declares scenarios that only `make test-peers` runs, and only if the autoscaler's variables are set. */
export function underAutoscaler(
  autoscaler: Autoscaler,
  berth: BerthOptions,
  declare: (fixture: AutoscaledFixture) => void,
): void {
  const isReal = process.env.BERTH_OPERATORS === 'real';
  const absence = absenceOf(autoscaler);
  const isSkipped = !isReal || absence !== undefined;
  if (isReal && absence) process.stderr.write(`Skipped the scenarios of ${autoscaler.name}: ${absence}.\n`);

  describe.skipIf(isSkipped)(`under ${autoscaler.name}`, () => {
    const witness = new Witness();
    const definitions = isSkipped ? [] : autoscaler.crds();
    const fixture = useCluster({ backend: 'local', definitions, setup: ({ api }) => witness.start(api) });
    let running: RunningAutoscaler | undefined;

    // Berth remembers an autoscaler's last status and its refusals, so each test has a Berth of its own.
    beforeEach(async () => {
      witness.reset();
      await startBerth(fixture.cluster, berth);
    }, 120_000);
    afterEach(({ task }) => {
      if (task.result?.state !== 'fail') return;
      console.error([witness.describe(), ...(running?.lines.slice(-30) ?? [])].join('\n'));
    });

    async function autoscale(cloud: Cloud): Promise<RunningAutoscaler> {
      running = await startAutoscaler(fixture.cluster, autoscaler, cloud);
      onTestFinished(async () => {
        await running?.stop();
        await fixture.api.delete(...STATUS).catch(ignore(404));
      });
      return running;
    }
    declare({ ...fixture, witness, autoscale });
  });
}
