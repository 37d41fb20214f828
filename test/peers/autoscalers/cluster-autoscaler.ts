import { parse } from 'yaml';
import { type Api, claimPort, eventually, ignore, type Json, merge, node } from '../../harness/index.ts';
import { type Autoscaler, NODE_SIZE, NOT_READY, POOL_LABEL, type Pool } from './autoscaler.ts';

const NAMESPACE = 'kube-system';
export const STATUS = ['ConfigMap', 'cluster-autoscaler-status', NAMESPACE] as const;

/** The provider copies this for each new node, so the hostname label is left for the boot to set. */
function template({ name, maxNodes, isUnsuited }: Pool): Json {
  const annotations = { 'cluster-autoscaler.kwok.nodegroup/max-count': String(maxNodes) };
  const made = node({ name, annotations, ...NODE_SIZE, ...(isUnsuited && { gpu: 1 }), taints: [NOT_READY] });
  made.metadata.labels = { [POOL_LABEL]: name };
  return merge(made, { status: { conditions: [{ type: 'Ready', status: 'False', reason: 'KubeletNotReady' }] } });
}

function configMap(name: string, key: string, value: Json): Json {
  const data = { [key]: JSON.stringify(value) };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: NAMESPACE }, data };
}

export const CLUSTER_AUTOSCALER: Autoscaler = {
  name: 'Cluster Autoscaler',
  variable: 'CLUSTER_AUTOSCALER_BIN',
  needs: [],
  delaysNodes: false,
  crds: () => [],

  async prepare({ api, kubeconfig }, { pools, idleSeconds }) {
    const config = {
      apiVersion: 'v1alpha1',
      readNodesFrom: 'configmap',
      configmap: { name: 'kwok-provider-templates' },
      nodegroups: { fromNodeLabelKey: POOL_LABEL },
      nodes: { skipTaint: true },
    };
    const templates = { apiVersion: 'v1', kind: 'List', items: pools.map(template) };
    await api.create(configMap('kwok-provider-config', 'config', config));
    await api.create(configMap(config.configmap.name, 'templates', templates));
    const flags = {
      kubeconfig,
      address: `127.0.0.1:${await claimPort()}`,
      'cloud-provider': 'kwok',
      'leader-elect': false,
      'kube-client-qps': 100,
      'kube-client-burst': 200,
      'scan-interval': '1s',
      'scale-down-unneeded-time': `${idleSeconds}s`,
      'scale-down-delay-after-add': `${idleSeconds}s`,
      'unremovable-node-recheck-timeout': `${idleSeconds / 2}s`,
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    return { args, env: { KWOK_PROVIDER_MODE: 'local', POD_NAMESPACE: NAMESPACE } };
  },

  async hasReported(api, pools) {
    const { data } = await api.get(...STATUS);
    return parse(data.status).nodeGroups?.length === pools.length;
  },
};

/** Has the API server refuse to make or remove a pool's nodes, which the provider takes for the cloud's refusal. */
export async function refuseNodes(api: Api, operation: 'CREATE' | 'DELETE', pool: Pool, message: string) {
  const name = `refuse-${operation.toLowerCase()}`;
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const matchConstraints = {
    objectSelector: { matchLabels: { [POOL_LABEL]: pool.name } },
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['nodes'], operations: [operation] }],
  };
  const validations = [{ expression: 'false', message }];
  await api.create({ ...head, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints, validations } });
  const spec = { policyName: name, validationActions: ['Deny'] };
  await api.create({ ...head, kind: 'ValidatingAdmissionPolicyBinding', spec });
  const tryOut = async (): Promise<unknown> => {
    if (operation === 'CREATE') {
      return api.request('POST', '/api/v1/nodes', { body: template(pool), query: { dryRun: 'All' } });
    }
    const [existing] = await api.list('Node', { labelSelector: `${POOL_LABEL}=${pool.name}` });
    return api.delete(existing, { dryRun: ['All'] });
  };
  await eventually(async () => (await tryOut().catch(ignore(422))) === undefined, { what: `the policy ${name}` });
}
