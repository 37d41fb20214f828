import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { Json } from '../harness/api.ts';
import { Child, tool } from '../harness/child.ts';
import type { Cluster } from '../harness/cluster.ts';

/** The reason that the extender gives for each node that passed all filters. */
export const PASSED = 'passed every filter';

export interface Scheduler {
  process: Child;
  /** The nodes that passed every filter, by pod uid. A pod with no such node has no entry. */
  feasible: Map<string, string[]>;
  stop(): Promise<void>;
}

/**
 * A kube-scheduler with the default filters that changes nothing but pod conditions. Its extender is told which nodes
 * passed the filters and refuses them all, so no pod is bound and no probe can affect another.
 */
export async function startScheduler(cluster: Cluster): Promise<Scheduler> {
  const feasible = new Map<string, string[]>();
  const extender = createServer(async (request, response) => {
    const { Pod, NodeNames }: Json = await json(request);
    feasible.set(Pod.metadata.uid, NodeNames);
    const FailedNodes = Object.fromEntries(NodeNames.map((name: string) => [name, PASSED]));
    response.end(JSON.stringify({ NodeNames: [], FailedNodes }));
  });
  await once(extender.listen(0, '127.0.0.1'), 'listening');
  const path = join(cluster.dir, 'scheduler.json');
  writeFileSync(path, JSON.stringify(configuration(cluster.kubeconfig, (extender.address() as AddressInfo).port)));
  // An idle scheduler would otherwise cut the back-off short and try the same pods for ever.
  const flags = [`--config=${path}`, '--secure-port=0', '--feature-gates=SchedulerPopFromBackoffQ=false'];
  const process = new Child(tool('kube-scheduler'), flags);
  const stop = async (): Promise<void> => {
    await process.stop('SIGKILL');
    await once(extender.close(), 'close');
  };
  return { process, feasible, stop };
}

function configuration(kubeconfig: string, port: number): Json {
  return {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig, qps: 5000, burst: 5000 },
    leaderElection: { leaderElect: false },
    podInitialBackoffSeconds: 3600,
    podMaxBackoffSeconds: 3600,
    profiles: [{ schedulerName: 'default-scheduler', plugins: { postFilter: { disabled: [{ name: '*' }] } } }],
    extenders: [{ urlPrefix: `http://127.0.0.1:${port}`, filterVerb: 'filter', nodeCacheCapable: true }],
  };
}
