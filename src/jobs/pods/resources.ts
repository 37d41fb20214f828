/** The kinds that have no suspend field, and whose pods are held by a scheduling gate instead. */
import type { Resource } from '../../api/meta.ts';

export { PODS } from '../../api/core.ts';

export const DEPLOYMENTS = namespaced('apps', 'Deployment');
export const REPLICA_SETS = namespaced('apps', 'ReplicaSet');
export const STATEFUL_SETS = namespaced('apps', 'StatefulSet');
export const LEADER_WORKER_SETS = namespaced('leaderworkerset.x-k8s.io', 'LeaderWorkerSet');

function namespaced(group: string, kind: string): Resource {
  return { group, version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
}
