import { matchesSelector } from '../api/selectors.ts';
import type { Bid, Offer } from './appraisal.ts';
import { waitFor } from './causes.ts';
import { demandOf } from './demand.ts';
import type { Wait } from './entry.ts';
import { searchFlavors } from './flavor-search.ts';
import type { Group } from './line.ts';
import { totalsOf } from './needs.ts';
import type { Queue } from './queue.ts';
import type { State } from './state.ts';

export type Assessment = { kind: 'run'; bid: Bid; offer: Offer } | { kind: 'wait'; wait: Wait };

/** What would happen to the head of a group if it were its turn. It changes nothing. */
export function assess(state: State, queue: Queue, group: Group): Assessment {
  const bid = bidOf(state, queue, group);
  if (!('entry' in bid)) return { kind: 'wait', wait: bid };
  const result = searchFlavors(bid);
  if (result.kind === 'offer') return { kind: 'run', bid, offer: result };
  const requests = bid.podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
  return { kind: 'wait', wait: { ...waitFor(result.causes), requests } };
}

export function bidOf(state: State, queue: Queue, group: Group): Bid | Wait {
  const entry = group.head;
  const namespace = state.catalog.namespaces.get(entry.workload.metadata.namespace ?? '');
  if (!matchesSelector(queue.spec.namespaceSelector, namespace?.metadata.labels)) {
    const hint = queue.spec.namespaceSelector ? '' : '; it has none, and only {} matches every namespace';
    return { reason: 'Pending', message: `workload namespace doesn't match ClusterQueue selector${hint}` };
  }
  group.demand ??= demandOf(entry.workload, state.catalog, state.policy);
  const { demand } = group;
  if (demand.kind === 'invalid') return { reason: demand.reason, message: demand.message };
  return { state, entry, queue, podSets: demand.podSets };
}
