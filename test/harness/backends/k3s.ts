import { spawnSync } from 'node:child_process';
import { parse } from 'yaml';
import { claimPort } from '../ports.ts';
import type { Backend } from './backend.ts';

const IMAGE = process.env.BERTH_K3S_IMAGE ?? 'rancher/k3s:v1.34.3-k3s1';

// With no agent there is no real node, and with no cloud controller nobody deletes the simulated ones.
const COMMAND = [
  'server',
  '--disable-agent',
  '--disable-cloud-controller',
  '--disable-helm-controller',
  '--disable=traefik,servicelb,coredns,metrics-server,local-storage',
  '--egress-selector-mode=disabled',
  '--kube-apiserver-arg=disable-admission-plugins=ServiceAccount',
];

export function requireDocker(): void {
  if (spawnSync('docker', ['info'], { stdio: 'ignore', timeout: 20_000 }).status === 0) return;
  throw new Error('The k3s back end needs Docker, and `docker info` fails: start Docker, or run `make test`.');
}

/** k3s in a container. Webhooks stay on loopback, which the container reaches through testcontainers' tunnel. */
export async function startK3s(): Promise<Backend> {
  requireDocker();
  const [{ K3sContainer }, { TestContainers, Wait }] = await Promise.all([
    import('@testcontainers/k3s'),
    import('testcontainers'),
  ]);
  // A container learns the tunnel's host name only if the tunnel is there when it starts.
  await TestContainers.exposeHostPorts(await claimPort());
  const container = await new K3sContainer(IMAGE)
    .withCommand(COMMAND)
    .withWaitStrategy(Wait.forSuccessfulCommand('kubectl get namespace default'))
    .start();
  const { clusters, users } = parse(container.getKubeConfig());
  return {
    access: { cluster: clusters[0].cluster, user: users[0].user },
    shared: false,
    monitorsNodes: true,
    pids: () => ({}),
    async exposeWebhook(port) {
      await TestContainers.exposeHostPorts(port);
      return { listen: '127.0.0.1', host: 'host.testcontainers.internal' };
    },
    restartApiServer: () => Promise.reject(new Error('Only the local back end can restart the API server.')),
    stop: async () => void (await container.stop()),
  };
}
