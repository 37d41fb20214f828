import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimPort, condition, GPU, type Json, readCrds } from '../../harness/index.ts';
import { type Autoscaler, NODE_SIZE, POOL_LABEL, type Pool } from './autoscaler.ts';

export const ZONE = 'topology.kubernetes.io/zone';
const CAPACITY_TYPE = 'karpenter.sh/capacity-type';
const NODE_CLASS = { group: 'karpenter.kwok.sh', kind: 'KWOKNodeClass', name: 'default' };

function is(key: string, value: string): Json {
  return { key, operator: 'In', values: [value] };
}

/** The only one. It is offered on demand, in two zones. */
const INSTANCE_TYPE = {
  name: 'gpu.large',
  architecture: 'amd64',
  operatingSystems: ['linux'],
  resources: { cpu: NODE_SIZE.cpu, memory: NODE_SIZE.memory, [GPU]: NODE_SIZE.gpu },
  offerings: ['a', 'b'].map((zone) => ({ Price: 1, Requirements: [is(CAPACITY_TYPE, 'on-demand'), is(ZONE, zone)] })),
};

function nodePool({ name, maxNodes, isUnsuited }: Pool, idleSeconds: number): Json {
  const requirements = [is(CAPACITY_TYPE, isUnsuited ? 'spot' : 'on-demand')];
  return {
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodePool',
    metadata: { name },
    spec: {
      limits: { [GPU]: String(maxNodes * NODE_SIZE.gpu) },
      // The default policy would evict running pods to repack them.
      disruption: { consolidationPolicy: 'WhenEmpty', consolidateAfter: `${idleSeconds}s` },
      template: { metadata: { labels: { [POOL_LABEL]: name } }, spec: { nodeClassRef: NODE_CLASS, requirements } },
    },
  };
}

export const KARPENTER: Autoscaler = {
  name: 'Karpenter',
  variable: 'KARPENTER_BIN',
  needs: ['KARPENTER_CRDS'],
  delaysNodes: true,
  crds: () => readCrds(process.env.KARPENTER_CRDS ?? false),

  async prepare({ api, dir }, { pools, bootSeconds, idleSeconds }) {
    const { group, kind, name } = NODE_CLASS;
    const spec = { nodeRegistrationDelay: `${bootSeconds}s` };
    await api.create({ apiVersion: `${group}/v1alpha1`, kind, metadata: { name }, spec });
    for (const pool of pools) await api.create(nodePool(pool, idleSeconds));
    const instanceTypes = join(dir, 'instance-types.json');
    writeFileSync(instanceTypes, JSON.stringify([INSTANCE_TYPE]));
    // No flag chooses the address of these two ports, so the build must keep them on loopback.
    const ports = [`--metrics-port=${await claimPort()}`, `--health-probe-port=${await claimPort()}`];
    return { args: [...ports, '--disable-leader-election', `--instance-types-file-path=${instanceTypes}`] };
  },

  async hasReported(api) {
    const pools = await api.list('NodePool');
    return pools.every((pool) => condition(pool, 'Ready')?.status === 'True' && pool.status.resources);
  },
};
