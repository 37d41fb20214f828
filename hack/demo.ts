import assert from 'node:assert/strict';
import {
  type Cluster,
  cli,
  condition,
  eventually,
  podsOf,
  startBerth,
  until,
  workloadOf,
} from '../test/harness/index.ts';
import { addGpuNode, GPUS_PER_NODE, NODES, onStage } from './stage.ts';

function step(text: string): void {
  console.log(`\n${text}`);
}

function show(text: string): void {
  console.log(`     ${text}`);
}

async function submit(cluster: Cluster, file: string): Promise<void> {
  show(`$ kubectl apply -f examples/${file}`);
  await cluster.kubectl('apply', '-f', `examples/${file}`);
}

async function showRunning(cluster: Cluster, name: string): Promise<void> {
  const job = await cluster.api.get('Job', name);
  const pods = await eventually(
    async () => {
      const running = (await podsOf(cluster, job)).filter((pod) => pod.status.phase === 'Running');
      return running.length === job.spec.parallelism && running;
    },
    { what: `the pods of ${name} to run` },
  );
  const workload = await workloadOf(cluster, job);
  assert.equal(condition(workload, 'QuotaReserved')?.status, 'True', `${name} runs without quota`);
  assert.equal(condition(workload, 'NodesFit')?.reason, 'Fits', `${name} runs without the verdict Fits`);
  const nodes = pods.map((pod) => pod.spec.nodeName).sort();
  show(`${name} runs on ${nodes.join(', ')} (QuotaReserved: True, NodesFit: Fits)`);
}

async function showWaiting(cluster: Cluster, name: string, lacking: 'quota' | 'a node'): Promise<void> {
  const job = await cluster.api.get('Job', name);
  const why = await until(
    async () => {
      const workload = await workloadOf(cluster, job);
      const [quota, fit] = [condition(workload, 'QuotaReserved'), condition(workload, 'NodesFit')];
      if (quota?.status !== 'False') return undefined;
      return lacking === 'quota' ? /quota/i.test(quota.message) && quota : fit?.reason === 'NotNow' && fit;
    },
    { what: `${name} to say that it waits for ${lacking}` },
  );
  assert.ok(job.spec.suspend, `${name} was not suspended`);
  assert.equal((await podsOf(cluster, job)).length, 0, `${name} has pods while it waits`);
  show(`${name} waits for ${lacking}, suspended and with no pods. Its Workload says:`);
  show(`  ${why.type}: ${why.status} (${why.reason}): ${why.message}`);
}

async function explain(cluster: Cluster, name: string): Promise<void> {
  const { code, stdout, stderr } = await cli(cluster.kubeconfig, ['explain', `job/${name}`]);
  assert.ok(code === 0 && stdout.startsWith(`job/${name} waits for room`), stdout + stderr);
  show(`$ berth explain job/${name}`);
  for (const line of stdout.trimEnd().split('\n')) show(line);
}

async function finish(cluster: Cluster, name: string): Promise<void> {
  const job = await cluster.kubelet.finishJob(name);
  assert.equal(condition(job, 'Complete')?.status, 'True', `${name} failed`);
  await eventually(async () => condition(await workloadOf(cluster, job), 'Finished')?.status === 'True', {
    what: `the Workload of ${name} to finish`,
  });
  show(`${name} is complete, and its quota is free again`);
}

await onStage({}, async (cluster) => {
  await Promise.all(NODES.map((name) => addGpuNode(cluster, name)));
  console.log('Starting Berth ...');
  await startBerth(cluster);

  step(`1. ${NODES.join(' and ')} are simulated nodes of ${GPUS_PER_NODE} GPUs each. A queue gets quota for all 16.`);
  await submit(cluster, '0-queues.yaml');

  step('2. train asks for 2 pods of 5 GPUs. There is quota, and there are nodes.');
  await submit(cluster, '1-train.yaml');
  await showRunning(cluster, 'train');

  step('3. sweep asks for 4 pods of 2 GPUs, but the queue has only 6 GPUs of quota left.');
  await submit(cluster, '2-sweep.yaml');
  await showWaiting(cluster, 'sweep', 'quota');

  step('4. finetune asks for 1 pod of 6 GPUs. Quota alone would start it, but each node has only 3 free.');
  await submit(cluster, '3-finetune.yaml');
  await showWaiting(cluster, 'finetune', 'a node');
  await explain(cluster, 'finetune');

  step('5. A third node, gpu-3, joins. That helps finetune; sweep still lacks quota.');
  await addGpuNode(cluster, 'gpu-3');
  await showRunning(cluster, 'finetune');
  await showWaiting(cluster, 'sweep', 'quota');

  step('6. train finishes, which makes room for sweep.');
  await finish(cluster, 'train');
  await showRunning(cluster, 'sweep');

  step('7. The others finish.');
  await finish(cluster, 'finetune');
  await finish(cluster, 'sweep');

  const stranded = cluster.unschedulable.map((pod) => pod.metadata.name);
  assert.equal(stranded.length, 0, `kube-scheduler found no node for ${stranded.join(', ')}`);
  step('kube-scheduler never marked a pod Unschedulable. `make dev` keeps this cluster up for you to try.');
});
