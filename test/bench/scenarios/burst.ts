/** Waiting Workloads get quota at once. */
import { clusterQueue, flavor, type Json, KUEUE } from '../../harness/index.ts';
import { holds } from '../observer.ts';
import { createAll, inParallel, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { admit } from '../status.ts';
import { names, nodes, POOL, queuePair, queuesReport, waiting } from './fleet.ts';

const WORKLOADS = 1500;
const CEILING_CONCURRENCIES = [8, 24, 64];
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

/** Admits an equal share at each concurrency. The best rate is the ceiling. */
async function ceiling(rig: Rig, count: number): Promise<Measurement> {
  const client = rig.connect('controller');
  const all = [...rig.observer.sightings.values().map(({ workload }) => workload)];
  // Discovery and the TLS handshakes are not part of the rate.
  await Promise.all(all.slice(0, Math.max(...CEILING_CONCURRENCIES)).map((workload) => client.get(workload)));
  const stop = await rig.profile();
  const rates: Record<string, number> = {};
  for (const [turn, concurrency] of CEILING_CONCURRENCIES.entries()) {
    const share = all.filter((_, index) => index % CEILING_CONCURRENCIES.length === turn);
    const start = performance.now();
    await inParallel(share, concurrency, (workload) => admit(client, workload));
    rates[`rateAt${concurrency}`] = share.length / ((performance.now() - start) / 1000);
  }
  await rig.observer.until('every admission', () => rig.observer.counts.admitted === count);
  return { figures: { rate: Math.max(...Object.values(rates)), ...rates }, profile: await stop(count) };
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
  const count = rig.scaled(WORKLOADS, CEILING_CONCURRENCIES.length);
  const queues = names('queue', shape.queues);
  await createAll(api, waiting(count, queues));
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
      ...Object.fromEntries(CEILING_CONCURRENCIES.map((n) => [`rateAt${n}`, { label: `  with ${n} in flight` }])),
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
