/** How JobSet and LeaderWorkerSet give a group of pods a topology domain to itself. */
import { createHash } from 'node:crypto';
import type { Api, Json } from '../api.ts';
import { merge } from '../builders.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

export function sha1(text: string): string {
  return createHash('sha1').update(text).digest('hex');
}

export interface Claim {
  topologyKey: string;
  /** The label whose value tells one group from another. */
  key: string;
  /** What else marks the groups to keep away from. */
  rivals?: Json[];
  namespaceSelector?: Json;
}

/** Only a group's leader gets these rules. The others follow it by a node selector. */
export function claimDomain(leader: Json, { topologyKey, key, rivals = [], namespaceSelector }: Claim): void {
  const values = [leader.metadata.labels[key]];
  const rules = {
    podAffinity: [{ key, operator: 'In', values }],
    podAntiAffinity: [{ key, operator: 'Exists' }, { key, operator: 'NotIn', values }, ...rivals],
  };
  for (const [field, matchExpressions] of Object.entries(rules)) {
    const term = { topologyKey, namespaceSelector, labelSelector: { matchExpressions } };
    const terms = [...(leader.spec.affinity?.[field]?.[REQUIRED] ?? []), term];
    leader.spec.affinity = merge(leader.spec.affinity, { [field]: { [REQUIRED]: terms } });
  }
}

/** The node selector of a bound leader's followers. */
export async function besideLeader(api: Api, leader: Json, topologyKey: string): Promise<Record<string, string>> {
  const { name, labels } = (await api.get('Node', leader.spec.nodeName)).metadata;
  if (labels[topologyKey] === undefined) throw new Error(`node ${name} has no label ${topologyKey}`);
  return { [topologyKey]: labels[topologyKey] };
}
