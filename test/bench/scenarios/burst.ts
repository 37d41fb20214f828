/** Waiting Workloads get quota at once. */
import { clusterQueue, flavor, type Json, KUEUE } from '../../harness/index.ts';
import { holds } from '../observer.ts';
import { createAll, inParallel, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { admit } from '../status.ts';
import { names, nodes, POOL, queuePair, queuesReport, waiting } from './fleet.ts';

const WORKLOADS = 1500;
const CEILING_CONCURRENCIES = [8, 24, 64];
const TRIAL = 300;
const TOPOLOGY = {
  apiVersion: KUEUE,
  kind: 'Topology',
  metadata: { name: 'hosts' },
  spec: { levels: [{ nodeLabel: 'kubernetes.io/hostname' }] },
};

interface Shape {
  queues: number;
  nodes: number;
  kueueTopology: boolean;
}

/**
 * Finds the best concurrency on Workloads of its own, then times as many admissions as the other subjects make. The
 * best of the short trials would be no yardstick: on a noisy machine it is mostly the luckiest.
 */
async function ceiling(rig: Rig, count: number): Promise<Measurement> {
  const client = rig.connect('controller');
  const all = [...rig.observer.sightings.values().map(({ workload }) => workload)];
  const rateOf = async (workloads: Json[], concurrency: number): Promise<number> => {
    const start = performance.now();
    await inParallel(workloads, concurrency, (workload) => admit(client, workload));
    return workloads.length / ((performance.now() - start) / 1000);
  };
  // Discovery, the TLS handshakes and a cold server are not part of any rate.
  await rateOf(all.splice(0, rig.scaled(TRIAL)), Math.max(...CEILING_CONCURRENCIES));
  const trials: [concurrency: number, rate: number][] = [];
  for (const each of CEILING_CONCURRENCIES) trials.push([each, await rateOf(all.splice(0, rig.scaled(TRIAL)), each)]);
  const [concurrency] = trials.reduce((best, trial) => (trial[1] > best[1] ? trial : best));
  const stop = await rig.profile();
  const rate = await rateOf(all, concurrency);
  const profile = await stop(count);
  await rig.observer.until('every admission', () => rig.observer.counts.admitted === rig.observer.sightings.size);
  return { figures: { rate, ...Object.fromEntries(trials.map(([each, at]) => [`rateAt${each}`, at])) }, profile };
}

/** A rate counts only if the subject did the work that it is compared on. */
function assertPlaced({ subject, observer }: Rig, topology: boolean): void {
  const placed = (workload: Json): boolean =>
    subject === 'kueue'
      ? !topology || workload.status.admission.podSetAssignments[0].topologyAssignment
      : holds(workload, 'NodesFit');
  const unplaced = observer.sightings.values().find(({ workload }) => !placed(workload));
  if (unplaced) throw new Error(`${unplaced.workload.metadata.name} was admitted without a check of the nodes`);
}

async function run(rig: Rig, shape: Shape): Promise<Measurement> {
  const { api, observer, subject } = rig;
  const count = rig.scaled(WORKLOADS);
  const queues = names('queue', shape.queues);
  const spare = subject === 'ceiling' ? (1 + CEILING_CONCURRENCIES.length) * rig.scaled(TRIAL) : 0;
  await createAll(api, waiting(count + spare, queues));
  await observer.start(api);
  if (subject === 'ceiling') return ceiling(rig, count);

  const topology = shape.kueueTopology && subject === 'kueue';
  await createAll(api, [
    ...(topology ? [TOPOLOGY] : []),
    flavor({ nodeLabels: POOL, spec: topology ? { topologyName: TOPOLOGY.metadata.name } : {} }),
    ...nodes(rig.scaled(shape.nodes)),
    ...queues.flatMap((name) => queuePair(name, { cpu: 0 })),
  ]);
  await rig.controller.start();
  await queuesReport(rig, count);
  await observer.until('a first reason', () => observer.counts.explained > 0);
  await observer.quiet(1500);

  const stop = await rig.profile();
  const start = performance.now();
  await Promise.all(queues.map((name) => api.patch('ClusterQueue', name, { spec: clusterQueue({ cpu: count }).spec })));
  await observer.until('every admission', () => observer.counts.admitted === count);
  const profile = await stop(count);
  assertPlaced(rig, topology);
  return { figures: { rate: count / ((observer.latest('admittedAt') - start) / 1000) }, profile };
}

function scenario(title: string, timesKueue: number, shape: Shape): Scenario {
  return {
    title,
    hasCeiling: true,
    figures: {
      rate: {
        label: 'admissions/s',
        targets: [
          { against: 'kueue', is: '>=', bound: timesKueue },
          { against: 'ceiling', is: '>=', bound: 0.7 },
        ],
      },
      ...Object.fromEntries(CEILING_CONCURRENCIES.map((n) => [`rateAt${n}`, { label: `  trial with ${n} in flight` }])),
    },
    run: (rig) => run(rig, shape),
  };
}

export const burst = scenario('1,500 Workloads in 30 queues get quota at once; 200 nodes', 2, {
  queues: 30,
  nodes: 200,
  kueueTopology: false,
});

export const manyNodes = scenario('1,500 Workloads in one queue; 1,500 nodes; Kueue with a hostname Topology', 4, {
  queues: 1,
  nodes: 1500,
  kueueTopology: true,
});
