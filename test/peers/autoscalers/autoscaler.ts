/** A real autoscaler on its kwok provider, which makes a Node object where a cloud would make a machine. */
import { resolve } from 'node:path';
import { Child } from '../../harness/child.ts';
import { type Api, type Cluster, condition, flavor, ignore, type Json } from '../../harness/index.ts';
import type { Command } from '../program.ts';

export const POOL_LABEL = 'example.com/pool';
export const NODE_SIZE = { cpu: 64, memory: '512Gi', gpu: 8 };
export const NOT_READY = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

/** A node group or a NodePool. It starts with no nodes. */
export interface Pool {
  name: string;
  maxNodes: number;
  /** It cannot supply a node of `NODE_SIZE`, for a reason that only the autoscaler can see. */
  isUnsuited?: boolean;
}

export interface Cloud {
  pools: Pool[];
  /** From the autoscaler's request for a node until that node is Ready. */
  bootSeconds: number;
  /** How long a node is unneeded before the autoscaler removes it. */
  idleSeconds: number;
}

export interface Autoscaler {
  name: string;
  /** The variable that gives its path. */
  variable: string;
  /** Other variables without which it cannot run. */
  needs: string[];
  /** Whether the provider waits out the boot before it makes the Node. If not, the Node is unready meanwhile. */
  delaysNodes: boolean;
  crds(): Json[];
  /** Creates the pools. Each port that the command opens is on loopback. */
  prepare(cluster: Cluster, cloud: Cloud): Promise<Command>;
  /** Whether the running program has reported on every pool. */
  hasReported(api: Api, pools: Pool[]): Promise<boolean>;
}

export interface RunningAutoscaler {
  /** Its output, across restarts. */
  lines: string[];
  /** Sends SIGTERM, runs `whileDown`, and returns once a new process has reported. */
  restart(whileDown: () => Promise<unknown>): Promise<void>;
  stop(): Promise<void>;
}

/** Why it cannot be run, if it cannot. */
export function absenceOf({ variable, needs }: Autoscaler): string | undefined {
  const unset = [variable, ...needs].filter((name) => !process.env[name]);
  return unset.length > 0 ? `set ${unset.join(' and ')}` : undefined;
}

export function flavorOf({ name }: Pool): Json {
  return flavor({ name, nodeLabels: { [POOL_LABEL]: name } });
}

/** Does what a kubelet and the node lifecycle controller do for a machine that has booted. */
async function markReady(api: Api, name: string): Promise<void> {
  const now = new Date().toISOString();
  const ready = { type: 'Ready', status: 'True', reason: 'KubeletReady', lastTransitionTime: now };
  let node = await api.patchStatus('Node', name, { status: { conditions: [ready] } });
  for (;;) {
    const { labels, resourceVersion } = node.metadata;
    const metadata = { resourceVersion, labels: { 'kubernetes.io/hostname': name, ...labels } };
    const taints = node.spec.taints?.filter(({ key }: Json) => key !== NOT_READY.key);
    if (await api.patch(node, { metadata, spec: { taints } }).catch(ignore(409))) return;
    node = await api.get(node);
  }
}

async function bootNodes(api: Api, seconds: number): Promise<() => void> {
  const timers: NodeJS.Timeout[] = [];
  const watch = await api.watch('Node', (type, node) => {
    if (type !== 'ADDED' || condition(node, 'Ready')?.status === 'True') return;
    timers.push(setTimeout(() => markReady(api, node.metadata.name).catch(ignore(404)), seconds * 1000));
  });
  return () => {
    watch.stop();
    for (const timer of timers) clearTimeout(timer);
  };
}

export async function startAutoscaler(
  cluster: Cluster,
  autoscaler: Autoscaler,
  cloud: Cloud,
): Promise<RunningAutoscaler> {
  const { args, env } = await autoscaler.prepare(cluster, cloud);
  const stopBooting = await bootNodes(cluster.api, autoscaler.delaysNodes ? 0 : cloud.bootSeconds);
  const lines: string[] = [];
  let child: Child;
  const start = async (): Promise<void> => {
    const options = { lines, env: { KUBECONFIG: cluster.kubeconfig, ...env } };
    child = new Child(resolve(process.env[autoscaler.variable] ?? ''), args, options);
    await child.waitFor(`${autoscaler.name} to report`, () => autoscaler.hasReported(cluster.api, cloud.pools));
  };
  const stop = async (): Promise<void> => {
    stopBooting();
    await child.stop('SIGKILL');
  };
  cluster.onStop(stop);
  await start();
  return {
    lines,
    stop,
    async restart(whileDown) {
      await child.stop('SIGTERM');
      await whileDown();
      await start();
    },
  };
}
