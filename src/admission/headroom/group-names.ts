/** Cluster Autoscaler's status gives only the names of its groups. This is what the providers' naming tells of them. */
import type { Node } from '../../api/core.ts';
import { own } from '../../api/meta.ts';

const EKS_LABEL = 'eks.amazonaws.com/nodegroup';
export const GKE_LABEL = 'cloud.google.com/gke-nodepool';
const AKS_LABELS = ['kubernetes.azure.com/agentpool', 'agentpool'];

const CLUSTER_API_NAMESPACE = 'cluster.x-k8s.io/cluster-namespace';
const CLUSTER_API_OWNER = 'cluster.x-k8s.io/owner-name';
const OPENSHIFT_MACHINE = 'machine.openshift.io/machine';

/** The annotations of a node that name its group. */
export const GROUP_ANNOTATIONS = [CLUSTER_API_NAMESPACE, CLUSTER_API_OWNER, OPENSHIFT_MACHINE];

/** GKE cuts a pool's name short, but to no fewer characters than this. */
const MIN_GKE_PREFIX = 8;

export interface GroupName {
  readonly provider: 'AKS' | 'GKE' | 'EKS' | 'Cluster API' | undefined;
  /** The name without the URL that GKE puts before it. */
  readonly short: string;
  /** The node pool, of which there may be a group in each zone. On GKE it begins with the cluster's name. */
  readonly pool: string;
  readonly zone?: string | undefined;
  /** What one of its nodes has among its `marksOf`. */
  readonly marks: readonly string[];
}

export function readGroupName(name: string): GroupName {
  const gke = /\/zones\/([^/]+)\/instanceGroup(?:Manager)?s\/(([^/]+?)(-[0-9a-f]{8})?)-grp$/.exec(name);
  if (gke) {
    const [, zone, base, pool = ''] = gke;
    return { provider: 'GKE', short: `${base}-grp`, pool, zone, marks: [`gce ${zone}/${base}`, `gce /${base}`] };
  }
  const aks = /^aks-([a-z0-9]+)-\d+-vmss$/i.exec(name) ?? /^([a-z0-9]+)\/Standard_\w+$/i.exec(name);
  if (aks)
    return { provider: 'AKS', short: name, pool: aks[1]?.toLowerCase() ?? '', marks: [`azure ${name.toLowerCase()}`] };
  const eks = /^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.exec(name);
  if (eks) return { provider: 'EKS', short: name, pool: eks[1] ?? '', marks: [`eks ${eks[1]}`] };
  const machines = /^Machine(?:Set|Deployment|Pool)\/([^/]+)\/([^/]+)$/.exec(name);
  if (machines) {
    const [, namespace, pool = ''] = machines;
    return { provider: 'Cluster API', short: name, pool, marks: [`machines ${namespace}/${pool}`] };
  }
  return { provider: undefined, short: name, pool: name, marks: [`azure ${name.toLowerCase()}`, `named ${name}`] };
}

/** The marks of the groups that a node may belong to, the surest first. */
export function marksOf({ metadata: { name, labels = {}, annotations }, spec }: Node): string[] {
  const providerID = spec?.providerID?.toLowerCase() ?? '';
  const scaleSet = /\/virtualmachinescalesets\/([^/]+)/.exec(providerID)?.[1];
  const size = labels['node.kubernetes.io/instance-type'];
  const zone = labels['topology.kubernetes.io/zone'] ?? /^gce:\/\/[^/]*\/([^/]+)\//.exec(providerID)?.[1];
  const [base] = stemsOf(name);
  const owner = own(annotations, CLUSTER_API_OWNER);
  const machine = own(annotations, OPENSHIFT_MACHINE) ?? `${own(annotations, CLUSTER_API_NAMESPACE)}/${owner}`;
  return [
    `azure ${scaleSet}`,
    ...AKS_LABELS.map((key) => `azure ${labels[key]}/${size}`.toLowerCase()),
    `gce ${zone}/${base}`,
    `gce /${base}`,
    `eks ${labels[EKS_LABEL]}`,
    // A MachineSet is named after its MachineDeployment, and a Machine after its MachineSet.
    ...[machine, ...stemsOf(machine)].map((stem) => `machines ${stem}`),
    ...[...stemsOf(name), ...Object.values(labels)].map((text) => `named ${text}`),
  ];
}

/** Whether the group's nodes have this label. Undefined unless it is the provider's label for the node pool. */
export function hasPoolLabel({ provider, pool }: GroupName, key: string, value: string): boolean | undefined {
  if (provider === 'EKS' && key === EKS_LABEL) return pool === value;
  if (provider === 'AKS' && AKS_LABELS.includes(key)) return pool === value.toLowerCase();
  if (provider !== 'GKE' || key !== GKE_LABEL) return undefined;
  if (value.includes('*')) return false;
  for (let length = value.length; length >= Math.min(value.length, MIN_GKE_PREFIX); length--)
    if (pool.endsWith(`-${value.slice(0, length)}`)) return true;
  return false;
}

/** Whether GKE made the group by itself, and may therefore make others that no status lists yet. */
export function isAutoProvisioned({ provider, pool }: GroupName): boolean {
  return provider === 'GKE' && (pool.startsWith('gk3-') || pool.includes('-nap-'));
}

/** The name without its last word, without its last two, and so on. */
function stemsOf(name: string): string[] {
  const stems: string[] = [];
  for (let end = name.lastIndexOf('-'); end > 0; end = name.lastIndexOf('-', end - 1)) stems.push(name.slice(0, end));
  return stems;
}
