import { describe, expect } from 'vitest';
import { job } from '../harness/index.ts';
import { appWrapper } from '../harness/operators/framework-jobs.ts';
import { observe } from '../integration/observations.ts';
import { isSteered } from './builders.ts';
import { usePeers } from './fixture.ts';
import { APP_WRAPPER } from './framework-programs.ts';
import { isWorker, lifecycleScenarios, steps } from './lifecycle.ts';

const frameworks = ['batch/job', 'workload.codeflare.dev/appwrapper'];
const peers = usePeers({
  operators: ['appwrapper'],
  programs: [APP_WRAPPER],
  berth: { config: { integrations: { frameworks } } },
});
const { cluster, api, witness, test } = peers;
const { nodes, quota, submit, finish, ends } = steps(peers);
const { matches, shows } = observe(cluster);

const SETTING = 'workload.codeflare.dev.appwrapper';

describe('an AppWrapper', () => {
  lifecycleScenarios(peers, { build: appWrapper, others: 0, decides: isWorker });

  test('keeps its room while it pauses between tries, and gives it back when they are spent', async () => {
    await Promise.all([nodes('ab'), quota({ gpu: 32 })]);
    const pause = `${SETTING}/retryPausePeriodDuration`;
    const grace = `${SETTING}/failureGracePeriodDuration`;
    const annotations = { [`${SETTING}/retryLimit`]: '1', [pause]: '3600s', [grace]: '0s' };
    const train = await submit(appWrapper, { annotations });
    await finish((await witness.runs('train', 2)).slice(1), 'Failed');
    await shows(train, 'ResourcesDeployed', 'False');
    await matches(train, { status: { phase: 'Resetting' } });
    await shows(await api.create(job({ name: 'next', gpu: 8 })), 'NodesFit', 'False', 'NotNow');

    await api.patch(train, { metadata: { annotations: { [pause]: '0s' } } });
    const second = await witness.runs('train', 2, isSteered);
    expect(witness.everCreated('next')).toEqual([]);
    await finish(second.slice(1), 'Failed');
    await ends(train, 'Failed');
    await witness.runs('next', 1);
    expect(witness.evictions).toEqual([]);
  });
});
