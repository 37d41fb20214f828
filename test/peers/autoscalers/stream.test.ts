import { expect, test } from 'vitest';
import { CLUSTER_AUTOSCALER } from './cluster-autoscaler.ts';
import { underAutoscaler } from './fixture.ts';
import { KARPENTER } from './karpenter.ts';
import { CLOUD, drawGangs, GANGS, POOL, runStream, streamQueues } from './stream.ts';

const SEED = Number(process.env.SEED || 1);
const LIMIT_SECONDS = 600;

for (const autoscaler of [CLUSTER_AUTOSCALER, KARPENTER]) {
  underAutoscaler(autoscaler, {}, ({ cluster, api, autoscale }) => {
    const timeout = (LIMIT_SECONDS + 120) * 1000;

    test(`a stream of ${GANGS} gangs fills a capped pool and finishes, with none stranded`, { timeout }, async () => {
      await autoscale(CLOUD);
      for (const object of streamQueues()) await api.create(object);
      const outcome = await runStream(cluster, drawGangs(SEED), LIMIT_SECONDS);
      console.log(`${autoscaler.name}, seed ${SEED}: ${JSON.stringify(outcome)}`);
      expect(outcome).toMatchObject({ finished: GANGS, peakNodes: POOL.maxNodes });
      expect(outcome.longestPartialSeconds).toBeLessThan(60);
    });
  });
}
