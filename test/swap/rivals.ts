/** Kueue and Berth on one cluster, with one configuration and so one Lease. */
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { JOB_KINDS } from '../../src/jobs/index.ts';
import { Controller } from '../bench/controller.ts';
import { prepareKueue } from '../bench/kueue.ts';
import { BERTH_NAMESPACE, type Cluster, claimPort, type Json, ROOT, startBerth } from '../harness/index.ts';
import { SPECIMENS } from '../harness/kinds/specimens.ts';

export const LEASE = 'c1f6bfd2.kueue.x-k8s.io';
export const PATCHING = 'WorkloadRequestUseMergePatch';
const BACKOFF_SECONDS = 90;

const GATED_KINDS = [
  { framework: 'pod', apiVersion: 'v1', kind: 'Pod' },
  { framework: 'deployment', apiVersion: 'apps/v1', kind: 'Deployment' },
  { framework: 'statefulset', apiVersion: 'apps/v1', kind: 'StatefulSet' },
  {
    framework: 'leaderworkerset.x-k8s.io/leaderworkerset',
    apiVersion: 'leaderworkerset.x-k8s.io/v1',
    kind: 'LeaderWorkerSet',
  },
];

const SHARED = {
  apiVersion: 'config.kueue.x-k8s.io/v1beta2',
  kind: 'Configuration',
  namespace: BERTH_NAMESPACE,
  leaderElection: { leaderElect: true, resourceNamespace: BERTH_NAMESPACE, leaseDuration: '30s', renewDeadline: '25s' },
  integrations: { frameworks: [...JOB_KINDS, ...GATED_KINDS].map(({ framework }) => framework) },
  fairSharing: { preemptionStrategies: ['LessThanOrEqualToFinalShare'] },
  waitForPodsReady: { timeout: '1h', requeuingStrategy: { backoffBaseSeconds: BACKOFF_SECONDS } },
};

export interface Rival {
  name: string;
  /** Resolves once it is ready and its webhooks are registered, whether it leads or not. */
  start(): Promise<void>;
  /** Whether the pods of a group outlast their namespace's deletion, which waits for them before it deletes Workloads. */
  keepsGroups: boolean;
  /** Whether an admission leaves `status.resourceRequests` standing, whoever wrote it. */
  keepsRequests: boolean;
  /** Whether a start may end a back-off early, as Kueue's does if it sees the Workload before the queues. */
  forgetsBackoffs: boolean;
  /**
   * Takes it out of the cluster in the order of docs/kueue.md, or else kills it with its webhooks still registered.
   * `unhooked` runs if there is a time at which it leads without them.
   */
  leave(how: 'stop' | 'kill', unhooked: () => Promise<void>): Promise<void>;
  /** Whether this process has ever led. */
  hasLed(): boolean;
  /** Removes what it left behind when it was killed. */
  clearUp(): Promise<void>;
}

export function berthRival(cluster: Cluster, logs: string, fit: 'advise' | 'enforce'): Rival {
  let berth: Awaited<ReturnType<typeof startBerth>>;
  const clearUp = async (): Promise<void> => {
    const env = { ...process.env, KUBECONFIG: cluster.kubeconfig };
    await promisify(execFile)(process.execPath, [join(ROOT, 'src/cli/bin.ts'), 'release'], { env });
  };
  return {
    name: `Berth (${fit})`,
    keepsGroups: false,
    keepsRequests: false,
    forgetsBackoffs: false,
    async start() {
      // Under one user name, Kueue's writes would pass for Berth's own and skip its hooks.
      const kubeconfig = await cluster.kubeconfigFor({ user: 'berth', groups: ['system:masters'] });
      const logFile = join(logs, 'berth.log');
      berth = await startBerth(cluster, { kubeconfig, config: SHARED, args: ['--fit', fit], logFile });
    },
    async leave(how) {
      if (how === 'kill') return berth.kill();
      await berth.stop();
      await clearUp();
    },
    hasLed: () => berth.logs.some(({ msg }) => msg === 'became the leader'),
    clearUp,
  };
}

/** Returns a maker of Kueues. They share their ports, so only one may run at a time. */
export async function kueueRivals(cluster: Cluster, logs: string, bin: string): Promise<(gate?: string) => Rival> {
  const [port, health] = await Promise.all([claimPort(), claimPort()]);
  const certDir = join(cluster.dir, 'serving-certs');
  const config = join(cluster.dir, 'kueue.yaml');
  const ports: Json = {
    webhook: { host: '127.0.0.1', port, certDir },
    health: { healthProbeBindAddress: `127.0.0.1:${health}` },
    metrics: { bindAddress: '0' },
  };
  writeFileSync(config, stringify({ ...SHARED, ...ports }));
  const register = await prepareKueue(cluster.api, `https://127.0.0.1:${port}`, certDir, [
    ...GATED_KINDS,
    ...SPECIMENS,
  ]);
  const clearUp = async (): Promise<void> => {
    for (const type of ['mutating', 'validating'])
      await cluster.kubectl('delete', `${type}webhookconfiguration`, `kueue-${type}-webhook-configuration`);
  };
  let count = 0;
  return (gate) => {
    // The visibility server would listen on all addresses and write under /.
    const gates = ['VisibilityOnDemand=false', 'SparkApplicationIntegration=true', ...(gate ? [`${gate}=true`] : [])];
    const command = [bin, '--kubeconfig', cluster.kubeconfig, '--config', config, `--feature-gates=${gates}`];
    const logFile = join(logs, `kueue-${++count}.log`);
    const kueue = new Controller(
      { command: [...command, '--zap-log-level=info'], readyUrl: `http://127.0.0.1:${health}/readyz`, register },
      { kubeconfig: cluster.kubeconfig, logFile, onDeath: console.error },
    );
    return {
      name: gate ? `Kueue (${gate})` : 'Kueue',
      start: async () => void (await kueue.start()),
      keepsGroups: true,
      keepsRequests: gate === PATCHING,
      forgetsBackoffs: true,
      async leave(how, unhooked) {
        if (how === 'stop') await clearUp().then(unhooked);
        await kueue.stop(how === 'stop' ? 'SIGTERM' : 'SIGKILL');
      },
      hasLed: () => readFileSync(logFile, 'utf8').includes('Successfully acquired lease'),
      clearUp,
    };
  };
}
