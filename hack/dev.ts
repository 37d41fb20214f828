import { copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setInterval } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { type Cluster, ROOT, startBerth } from '../test/harness/index.ts';
import { addGpuNode, GPUS_PER_NODE, NODES, onStage } from './stage.ts';

const { bare } = parseArgs({ options: { bare: { type: 'boolean' } } }).values;
const kubeconfig = join(ROOT, '.dev/kubeconfig');
const logFile = join(ROOT, '.dev/berth.log');

function quote(path: string): string {
  return `'${path.replaceAll("'", `'\\''`)}'`;
}

/** The file appears only once the cluster is ready, so a script can wait for it. */
function announce(cluster: Cluster, summary: string, commands: string[]): void {
  copyFileSync(cluster.kubeconfig, kubeconfig);
  process.once('exit', () => rmSync(kubeconfig, { force: true }));
  const setup = `export KUBECONFIG=${quote(kubeconfig)} PATH=${quote(join(ROOT, '.tools/env/bin'))}:"$PATH"`;
  console.log(`\n${summary}\nIn another terminal:\n\n  ${[setup, ...commands].join('\n  ')}\n\nCtrl-C takes it down.`);
}

async function serveBare(cluster: Cluster): Promise<void> {
  announce(cluster, 'The control plane is up, with no Berth, CRDs or nodes.', ['make test-kind']);
  for await (const _ of setInterval(5000)) await cluster.api.request('GET', '/livez');
}

async function serve(cluster: Cluster): Promise<void> {
  await Promise.all(NODES.map((name) => addGpuNode(cluster, name)));
  const berth = await startBerth(cluster, { logFile });
  const summary = `Berth is up, with ${NODES.length} simulated nodes of ${GPUS_PER_NODE} GPUs. It logs to .dev/berth.log.`;
  announce(cluster, summary, ['kubectl apply -f examples/', 'kubectl get workloads,jobs,pods']);
  throw new Error(`Berth ended (${(await berth.exited) ?? 'killed'}):\n${berth.output.slice(-20).join('\n')}`);
}

mkdirSync(join(ROOT, '.dev'), { recursive: true });
for (const stale of [kubeconfig, logFile]) rmSync(stale, { force: true });
await (bare ? onStage({ crds: false, kubelet: false }, serveBare) : onStage({}, serve));
