import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import type { Configuration } from '../../api/configuration/index.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Lead, runElected, type WatchHealth } from '../../kube/election/lease.ts';
import { LEASES, OWN_HOLDER } from '../../kube/election/lease-lock.ts';
import { isRefusal, messageOf } from '../../kube/errors.ts';
import { backOff, pause } from '../../kube/pacing.ts';
import { Failure } from '../failure.ts';

export interface LeadershipOptions {
  client: KubeClient;
  election: Configuration['leaderElection'];
  watchHealth: WatchHealth;
  /** Another process held the lease when this one started. */
  onFollowing(): void;
  log: Logger;
  signal: AbortSignal;
}

/** Runs `lead` for each term until `signal` is aborted. With no election there is one term. */
export async function runLeadership(o: LeadershipOptions, lead: Lead): Promise<void> {
  const { client, election, watchHealth, log, signal } = o;
  if (!election.leaderElect) return void (await lead({ client, signal }));

  const { resourceNamespace: namespace, resourceName: name } = election;
  const identity = `${OWN_HOLDER}${hostname()}_${randomUUID()}`;
  const won = new AbortController();
  const timing = {
    leaseDurationMs: election.leaseDuration,
    renewDeadlineMs: election.renewDeadline,
    retryPeriodMs: election.retryPeriod,
  };
  void noticeOtherLeader({ ...o, signal: AbortSignal.any([signal, won.signal]) }, identity);
  try {
    await runElected({ client, namespace, name, identity, ...timing, watchHealth, log, signal }, (term) => {
      won.abort();
      return lead(term);
    });
  } catch (error) {
    if (won.signal.aborted || !isRefusal(error)) throw error;
    throw new Failure(`cannot use the Lease ${namespace}/${name}: ${messageOf(error)}`, [
      'check leaderElection.resourceNamespace and leaderElection.resourceName',
    ]);
  }
}

async function noticeOtherLeader(
  { client, election, onFollowing, signal }: LeadershipOptions,
  identity: string,
): Promise<void> {
  const ref = { namespace: election.resourceNamespace, name: election.resourceName };
  for (let attempt = 1; !signal.aborted; attempt++) {
    // The election reads the same Lease, and reports what goes wrong with it.
    const holder = (await client.get(LEASES, ref).catch(() => undefined))?.spec?.holderIdentity;
    if (holder && holder !== identity && !signal.aborted) return onFollowing();
    await pause(backOff(attempt, 100, 1000), signal);
  }
}
