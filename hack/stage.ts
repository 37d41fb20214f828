import { constants } from 'node:os';
import { type Cluster, type ClusterOptions, startCluster } from '../test/harness/index.ts';

/** The nodes that `examples/` is written for. */
export const NODES = ['gpu-1', 'gpu-2'];
export const GPUS_PER_NODE = 8;

export async function addGpuNode(cluster: Cluster, name: string): Promise<void> {
  await cluster.addNode({ name, cpu: 16, memory: '64Gi', gpu: GPUS_PER_NODE });
}

/** Runs `play` on a fresh local cluster, then takes the cluster down and exits, also on an error or a signal. */
export async function onStage(options: ClusterOptions, play: (cluster: Cluster) => Promise<void>): Promise<never> {
  const interrupted = new Promise<number>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => resolve(128 + constants.signals[signal]));
    }
  });
  let cluster: Cluster | undefined;
  const played = async (): Promise<number> => {
    console.log('Starting etcd, the API server, the controller manager and kube-scheduler on 127.0.0.1 ...');
    cluster = await startCluster({ ...options, backend: 'local' });
    await play(cluster);
    return 0;
  };
  const code = await Promise.race([played(), interrupted]).catch((error: Error) => {
    console.error(`\nFailed: ${error.message}`);
    return 1;
  });
  // A cluster that is still starting goes with this process.
  await cluster?.stop();
  console.log('\nThe cluster is gone.');
  process.exit(code);
}
