import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { mismatch } from '../catalog/flavor-match.ts';
import { topologyMismatch } from '../catalog/topology.ts';
import { hasPreempted } from '../preemption/victims.ts';
import { type Need, needsOf, type Pick, usageOfPicks } from '../requests/group-requests.ts';
import type { Bid } from '../state/attempt.ts';
import { barOf } from '../state/resource-quotas/check.ts';
import { type Appraisal, appraise, type Offer } from './appraisal.ts';
import type { Cause } from './causes.ts';

/** How often the search may start over because the nodes refused a combination of flavors. */
const MAX_ROUNDS = 32;

/** The best way to run. A ResourceQuota is no reason to preempt, but what victims give back of it counts. */
export function searchFlavors(bid: Bid): Appraisal {
  const bar = bid.reach === 'rank' ? undefined : barOf(bid);
  if (bar?.isBeyondReach) return { kind: 'refused', causes: [bar] };
  const result = searchNeeds(bid);
  if (!bar || bid.reach === 'ever') return result;
  if (result.kind === 'refused') return { kind: 'refused', causes: [bar, ...result.causes] };
  if (result.victims) return result;
  const isComing = bid.reach !== 'free' && hasPreempted(bid) && !barOf(bid, []);
  return isComing ? { ...result, victims: [] } : { kind: 'refused', causes: [bar] };
}

/**
 * Chooses a flavor for each need in turn. The nodes can be asked only about the whole gang, that is, at the last
 * need. So when they refuse it, the search starts over without one of the earlier choices.
 */
function searchNeeds(bid: Bid): Appraisal {
  const needs = needsOf(bid.podSets, bid.queue, bid.state.policy);
  if ('uncovered' in needs) {
    const text = `resource ${needs.uncovered} unavailable in ClusterQueue`;
    return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: needs.podSet, text }] };
  }
  if (needs.length === 0) return appraise(bid, [], true);
  const causes: Cause[] = [];
  let rounds = 0;

  function attempt(all: readonly Need[], excluded: readonly Pick[]): Offer | undefined {
    let offer: Offer | undefined;
    for (const need of all) {
      const picks = offer?.picks ?? [];
      const isLast = need === all.at(-1);
      const result = chooseFlavor(bid, need, offer, excluded, isLast);
      if (result.kind === 'offer') {
        offer = result;
        continue;
      }
      causes.push(...result.causes);
      if (!isLast) return undefined;
      for (const suspect of suspects(picks, result.causes)) {
        const other = ++rounds < MAX_ROUNDS && attempt(all, [...excluded, suspect]);
        if (other) return other;
      }
      return undefined;
    }
    return offer;
  }

  return attempt(needs, []) ?? { kind: 'refused', causes };
}

/** How good an offer is for the need that was met last. Lower is better. */
interface Merit {
  readonly offer: Offer;
  /** 0 if it fits, 1 if it waits for what is leaving anyway, 2 if it evicts in other queues only, 3 if in its own. */
  readonly harm: number;
  readonly level: number;
}

function chooseFlavor(
  bid: Bid,
  need: Need,
  earlier: Offer | undefined,
  excluded: readonly Pick[],
  isLast: boolean,
): Appraisal {
  const { whenCanBorrow, whenCanPreempt = 'TryNextFlavor', preference } = bid.queue.spec.flavorFungibility ?? {};
  const picks = earlier?.picks ?? [];
  const causes: Cause[] = [];
  const merits: Merit[] = [];
  for (const { name } of need.group.flavors) {
    const flavor = bid.state.catalog.flavors.get(name) as ResourceFlavor;
    const isBarred = excluded.some((pick) => pick.need === need && pick.flavor === flavor);
    if (isBarred || (bid.only && bid.only[picks.length] !== name)) continue;
    const result = mismatchOf(bid, need, flavor) ?? appraise(bid, [...picks, { need, flavor }], isLast);
    if (result.kind === 'refused') {
      causes.push(...result.causes);
      continue;
    }
    const merit = meritOf(bid, result, earlier);
    const looksOn =
      (merit.harm > 0 && whenCanPreempt === 'TryNextFlavor') || (merit.level > 0 && whenCanBorrow === 'TryNextFlavor');
    if (!looksOn) return result;
    merits.push(merit);
  }
  const byLevelFirst = preference === 'PreemptionOverBorrowing';
  merits.sort((a, b) => (byLevelFirst && a.level - b.level) || a.harm - b.harm || a.level - b.level);
  return merits[0]?.offer ?? { kind: 'refused', causes };
}

/** An offer covers the earlier needs too. What they already cost is not held against this one. */
function meritOf({ queue }: Bid, offer: Offer, earlier: Offer | undefined): Merit {
  const cells = earlier
    ? [...usageOfPicks(offer.picks.slice(-1))].map(([pair, amount]) => ({ cell: queue.node.cell(pair), amount }))
    : [];
  const isFree =
    earlier?.victims !== undefined && cells.every(({ cell, amount }) => amount <= Math.max(0, cell.available));
  const isWithin =
    earlier !== undefined &&
    earlier.level >= offer.level &&
    cells.every(({ cell, amount }) => cell.borrowLevel(amount) === 0);
  const preemptsOwn = offer.victims?.some(({ reason }) => reason === 'InClusterQueue');
  const harm = !offer.victims || isFree ? 0 : offer.victims.length === 0 ? 1 : preemptsOwn ? 3 : 2;
  return { offer, harm, level: isWithin ? 0 : offer.level };
}

function mismatchOf({ state, queue }: Bid, { podSets, group }: Need, flavor: ResourceFlavor): Appraisal | undefined {
  const { name } = flavor.metadata;
  for (const podSet of podSets) {
    const text =
      podSet.onlyFlavors?.includes(name) === false
        ? `flavor ${name} is not that of the running pods`
        : (mismatch(podSet.pod, flavor) ?? topologyMismatch(podSet, group, flavor, queue, state.catalog));
    if (text) return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: podSet.name, text }] };
  }
  return undefined;
}

/** The earlier choices that may be to blame for a refusal, those of the refused pod set first. */
function suspects(picks: readonly Pick[], causes: readonly Cause[]): Pick[] {
  const refused = new Set(causes.filter(({ kind }) => kind !== 'quota').map(({ podSet }) => podSet));
  if (refused.size === 0) return [];
  const isOwn = ({ need }: Pick): number => Number(need.podSets.some(({ name }) => refused.has(name)));
  return picks.filter(({ need }) => need.group.flavors.length > 1).sort((a, b) => isOwn(b) - isOwn(a));
}
