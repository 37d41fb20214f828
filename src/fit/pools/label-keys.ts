export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';

/** Karpenter sets these to `true` on each of its nodes as it starts. */
export const LIFECYCLE_LABELS = ['karpenter.sh/registered', 'karpenter.sh/initialized'];

const BETA_SPELLINGS = new Map([
  ['failure-domain.beta.kubernetes.io/zone', 'topology.kubernetes.io/zone'],
  ['failure-domain.beta.kubernetes.io/region', 'topology.kubernetes.io/region'],
  ['beta.kubernetes.io/arch', 'kubernetes.io/arch'],
  ['beta.kubernetes.io/os', 'kubernetes.io/os'],
  ['beta.kubernetes.io/instance-type', 'node.kubernetes.io/instance-type'],
]);

/**
 * Where Karpenter and its providers keep their well-known keys, besides domains with `karpenter` in them. Providers
 * add such keys in code, so no object in the cluster lists them.
 */
const PROVIDER_DOMAINS = [
  'kubernetes.io',
  'k8s.io',
  'k8s.aws',
  'amazonaws.com',
  'aws.com',
  'azure.com',
  'google.com',
  'gke.io',
  'k8s.gcp',
  'projectcalico.org',
];

/** Under a provider's domain, but the mark of a node that something other than Karpenter made. */
const NODE_GROUP_KEYS = ['eks.amazonaws.com/nodegroup', 'cloud.google.com/gke-nodepool'];
const ROLE_DOMAIN = 'node-role.kubernetes.io';

export function normalKey(key: string): string {
  return BETA_SPELLINGS.get(key) ?? key;
}

/** Karpenter launches nothing for a pod that requires such a key. */
export function isRestricted(key: string): boolean {
  if (key === NODE_POOL_LABEL || key === 'karpenter.sh/capacity-type') return false;
  return key === 'kubernetes.io/hostname' || isUnder(domainOf(key), 'karpenter.sh');
}

/** Whether a provider might give the key a value on a node whose pool does not mention it. */
export function mayBeWellKnown(key: string, nodeClassGroup: string | undefined): boolean {
  const domain = domainOf(key);
  if (isRestricted(key) || NODE_GROUP_KEYS.includes(key) || domain === ROLE_DOMAIN) return false;
  if (domain.includes('karpenter') || (nodeClassGroup && isUnder(domain, nodeClassGroup))) return true;
  return PROVIDER_DOMAINS.some((parent) => isUnder(domain, parent));
}

function domainOf(key: string): string {
  return key.slice(0, Math.max(0, key.indexOf('/')));
}

function isUnder(domain: string, parent: string): boolean {
  return domain === parent || domain.endsWith(`.${parent}`);
}
