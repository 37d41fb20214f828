/** `make bench-cli`: the built command, beside Node starting and beside kubectl listing what it reads. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { tool } from '../harness/child.ts';
import { clusterQueue, flavor, localQueue, node, pod, ROOT, startCluster, workload } from '../harness/index.ts';
import { createAll } from './rig.ts';
import { percentile } from './statistics.ts';

const [NODES, PODS_PER_NODE, QUEUES, WAITING] = [1500, 7, 30, 3000];
const BERTH = [process.execPath, join(ROOT, 'dist/cli/bin.js')];
const times = <T>(count: number, make: (index: number) => T): T[] => Array.from({ length: count }, (_, i) => make(i));

/** The commands take turns, so that a slow spell of the machine hits all alike. The first is the yardstick. */
function compare(commands: Record<string, string[]>, rounds: number, env: NodeJS.ProcessEnv = {}): void {
  const options = { env: { ...process.env, ...env }, maxBuffer: 2 ** 30 };
  const samples = times(rounds, () =>
    Object.values(commands).map(([program = '', ...args]) => {
      const start = performance.now();
      execFileSync(program, args, options);
      return performance.now() - start;
    }),
  );
  const median = (column: number): number =>
    percentile(
      samples.map((round) => round[column] ?? 0),
      50,
    );
  for (const [column, name] of Object.keys(commands).entries())
    console.log(
      `${name.padEnd(48)}${median(column).toFixed(0).padStart(6)} ms  ${(median(column) / median(0)).toFixed(2)}×`,
    );
}

compare({ 'node, with nothing to do': [process.execPath, '-e', ''], 'berth --help': [...BERTH, '--help'] }, 21);

const cluster = await startCluster({ apiServerOnly: true, kubelet: false });
try {
  console.log(
    `\n${NODES} nodes, ${NODES * PODS_PER_NODE} pods, and ${WAITING} Workloads that wait in ${QUEUES} queues`,
  );
  await createAll(cluster.api, [
    flavor(),
    ...times(QUEUES, (i) => [
      clusterQueue({ name: `q${i}`, gpu: 400, cohort: 'all' }),
      localQueue({ name: `q${i}` }),
    ]).flat(),
    ...times(NODES, (i) => node({ name: `n${i}`, gpu: 8 })),
    ...times(NODES * PODS_PER_NODE, (i) => pod({ name: `p${i}`, node: `n${i % NODES}`, gpu: 1 })),
    ...times(WAITING, (i) =>
      workload({ name: `w${i}`, queue: `q${i % QUEUES}`, pods: 1 + (i % 11), gpu: 2 + (i % 7) }),
    ),
  ]);
  const commands = ['explain workload/w0', 'explain -A', 'nodes', 'queues', 'check'];
  compare(
    {
      'kubectl get nodes,pods,workloads -A -o name': [
        tool('kubectl'),
        'get',
        'nodes,pods,workloads',
        '-A',
        '-o',
        'name',
      ],
      ...Object.fromEntries(commands.map((line) => [`berth ${line}`, [...BERTH, ...line.split(' ')]])),
    },
    3,
    { KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: join(cluster.dir, 'kubectl-cache') },
  );
} finally {
  await cluster.stop();
}
