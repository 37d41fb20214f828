import type { Configuration } from '../api/configuration/index.ts';
import type { KubeClient } from '../kube/client.ts';
import { LEASES, OWN_HOLDER } from '../kube/election/lease-lock.ts';

/**
 * Whether a program other than Berth holds the Lease, as Kueue does during a swap. The hooks must then let it start
 * jobs, and add no gate that it would not lift.
 */
export type Standby = () => Promise<boolean>;

/** A follower reads the Lease each time: a start that is undone on a stale answer is one that Kueue never retries. */
export function standby(client: KubeClient, election: Configuration['leaderElection'], leads: () => boolean): Standby {
  const ref = { namespace: election.resourceNamespace, name: election.resourceName };
  return async () => {
    if (!election.leaderElect || leads()) return false;
    const holder = (await client.get(LEASES, ref))?.spec?.holderIdentity;
    return !!holder && !holder.startsWith(OWN_HOLDER);
  };
}
