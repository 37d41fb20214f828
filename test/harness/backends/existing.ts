import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { Api, type Json } from '../api.ts';
import { tool } from '../child.ts';
import type { Access } from '../kubeconfig.ts';
import type { Backend } from './backend.ts';

/** KUBECONFIG must be given: tests should never land on whatever cluster `~/.kube/config` points at. */
function readAccess(): Access {
  if (!process.env.KUBECONFIG) throw new Error('Set KUBECONFIG to the cluster that the tests may use.');
  const view = ['config', 'view', '--minify', '--flatten', '--output=json'];
  const { clusters, users } = JSON.parse(execFileSync(tool('kubectl'), view, { encoding: 'utf8', stdio: 'pipe' }));
  const { user } = users[0];
  if (user.token || user['client-key-data']) return { cluster: clusters[0].cluster, user };
  throw new Error(
    'The user in KUBECONFIG needs a token or a client certificate; credential plugins are not supported.',
  );
}

function repelsPods(node: Json): boolean {
  return node.spec.unschedulable || node.spec.taints?.some((taint: Json) => taint.effect !== 'PreferNoSchedule');
}

/** Tests count on their simulated nodes being the only room, and on their Berth being the only queue. */
async function requireVacant(api: Api): Promise<void> {
  const configurations = await api.list('MutatingWebhookConfiguration');
  const rival = configurations.find(({ metadata }) => /berth|kueue/.test(metadata.name));
  if (rival) {
    throw new Error(
      `The cluster already has a job queue (webhook configuration ${rival.metadata.name}): remove it, or use \`make dev BARE=1\`.`,
    );
  }
  const open = (await api.list('Node')).filter((node) => !repelsPods(node)).map((node) => node.metadata.name);
  if (open.length > 0) {
    throw new Error(
      `Test pods could land on nodes that are not the tests' own: run \`kubectl cordon ${open.join(' ')}\`.`,
    );
  }
}

/** Where the API server finds this machine: kind's is in a container, whose gateway we are. */
async function defaultWebhookHost(api: Api): Promise<string> {
  const kind = (await api.list('Node')).some((node) => node.spec.providerID?.startsWith('kind://'));
  if (!kind) return '127.0.0.1';
  if (process.platform !== 'linux') return 'host.docker.internal';
  const [network] = JSON.parse(execFileSync('docker', ['network', 'inspect', 'kind'], { encoding: 'utf8' }));
  const gateway = network.IPAM.Config.find((range: Json) => range.Gateway?.includes('.'))?.Gateway;
  if (!gateway) throw new Error('Set BERTH_WEBHOOK_HOST to the address at which the cluster reaches this machine.');
  return gateway;
}

function isOwnAddress(host: string): boolean {
  return Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ address }) => address === host));
}

/** The cluster that KUBECONFIG names. */
export async function connectExisting(): Promise<Backend> {
  const access = readAccess();
  const api = new Api(access);
  try {
    await requireVacant(api);
    const host = process.env.BERTH_WEBHOOK_HOST || (await defaultWebhookHost(api));
    const listen = process.env.BERTH_WEBHOOK_LISTEN || (isOwnAddress(host) ? host : '127.0.0.1');
    return {
      access,
      shared: true,
      monitorsNodes: true,
      pids: () => ({}),
      exposeWebhook: async () => ({ listen, host }),
      restartApiServer: () => Promise.reject(new Error('Only the local back end can restart the API server.')),
      stop: async () => {},
    };
  } finally {
    await api.close();
  }
}
