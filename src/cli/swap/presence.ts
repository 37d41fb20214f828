/** Which of the two controllers run, in the cluster or outside it. */
import { defaultConfiguration } from '../../api/configuration/index.ts';
import { isTerminal, PODS } from '../../api/core.ts';
import { keyOf } from '../../api/meta.ts';
import { LEASES, type Lease, OWN_HOLDER } from '../../kube/election/lease-lock.ts';
import {
  type Installation,
  installations,
  isController,
  PRODUCT_SELECTOR,
  productOf,
} from '../cluster/installation.ts';
import type { Reader } from './reader.ts';

export type Product = Installation['product'];

export interface Presence {
  readonly state: 'running' | 'stopped' | 'unknown';
  /** Why it is taken to run. */
  readonly signs: readonly string[];
  readonly installation: Installation | undefined;
  /** The key of the Lease that it holds now. */
  readonly lease: string | undefined;
  /** When that runs out; 0 if it holds none. */
  readonly leaseEnd: number;
  readonly hasPod: boolean;
}

export type Presences = Readonly<Record<Product, Presence>>;

export async function presences(reader: Reader): Promise<Presences> {
  const [installed, pods, leases] = await Promise.all([
    installations(reader.session),
    reader.list(PODS, { labelSelector: PRODUCT_SELECTOR }),
    reader.list(LEASES, { fieldSelector: 'metadata.namespace!=kube-node-lease' }),
  ]);
  const presence = (product: Product): Presence => {
    const installation = installed?.find((each) => each.product === product);
    const held = leases?.find((each) => Date.now() < endOf(each) && holderOf(each) === product);
    const lease = held && keyOf(held.metadata);
    const signs: string[] = [];
    // A pod outlives its Deployment by its grace period.
    const pod = pods?.find(
      (it) => productOf(it) === product && !isTerminal(it) && it.spec.containers.some(isController),
    );
    if (installation?.replicas) signs.push(`Deployment ${keyOf(installation)} is scaled to ${installation.replicas}`);
    else if (pod) signs.push(`pod ${keyOf(pod.metadata)} has not ended`);
    if (lease) signs.push(`it holds Lease ${lease}`);
    const state = signs.length > 0 ? 'running' : installed && pods && leases ? 'stopped' : 'unknown';
    return { state, signs, installation, lease, leaseEnd: held ? endOf(held) : 0, hasPod: pod !== undefined };
  };
  return { berth: presence('berth'), kueue: presence('kueue') };
}

function endOf({ spec: { holderIdentity, renewTime = '', leaseDurationSeconds = 0 } = {} }: Lease): number {
  return holderIdentity ? Date.parse(renewTime) + leaseDurationSeconds * 1000 : 0;
}

/** A Kueue with a Lease of another name is known only by its Deployment and its pods. */
function holderOf({ metadata, spec }: Lease): Product | undefined {
  if (spec?.holderIdentity?.startsWith(OWN_HOLDER)) return 'berth';
  return metadata.name === defaultConfiguration().leaderElection.resourceName ? 'kueue' : undefined;
}
