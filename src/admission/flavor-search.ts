import type { ResourceFlavor } from '../api/kueue/index.ts';
import { type Appraisal, appraise, type Bid, type Offer } from './appraisal.ts';
import type { Cause } from './causes.ts';
import { mismatch } from './flavor-match.ts';
import { type Need, needsOf, type Pick } from './needs.ts';

/** How often the search may start over because the nodes refused a combination of flavors. */
const MAX_ROUNDS = 32;

/**
 * Chooses a flavor for each need in turn. The nodes can be asked only about the whole gang, that is, at the last
 * need. So when they refuse it, the search starts over without one of the earlier choices.
 */
export function searchFlavors(bid: Bid, asksNodes = true): Appraisal {
  const needs = needsOf(bid.podSets, bid.queue, bid.state.policy);
  if ('uncovered' in needs) {
    const text = `resource ${needs.uncovered} unavailable in ClusterQueue`;
    return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: needs.podSet, text }] };
  }
  if (needs.length === 0) return appraise(bid, [], asksNodes);
  const causes: Cause[] = [];
  let rounds = 0;

  function attempt(all: readonly Need[], excluded: readonly Pick[]): Offer | undefined {
    let offer: Offer | undefined;
    for (const need of all) {
      const picks = offer?.picks ?? [];
      const isLast = need === all.at(-1);
      const result = chooseFlavor(bid, need, picks, excluded, asksNodes && isLast);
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

function chooseFlavor(
  bid: Bid,
  need: Need,
  picks: readonly Pick[],
  excluded: readonly Pick[],
  asksNodes: boolean,
): Appraisal {
  const causes: Cause[] = [];
  const avoidsBorrowing = bid.queue.spec.flavorFungibility?.whenCanBorrow === 'TryNextFlavor';
  let best: Offer | undefined;
  for (const { name } of need.group.flavors) {
    const flavor = bid.state.catalog.flavors.get(name) as ResourceFlavor;
    if (excluded.some((pick) => pick.need === need && pick.flavor === flavor)) continue;
    const result = mismatchOf(need, flavor) ?? appraise(bid, [...picks, { need, flavor }], asksNodes);
    if (result.kind === 'refused') causes.push(...result.causes);
    else if (result.level === 0 || !avoidsBorrowing) return result;
    else if (!best || result.level < best.level) best = result;
  }
  return best ?? { kind: 'refused', causes };
}

function mismatchOf({ podSets }: Need, flavor: ResourceFlavor): Appraisal | undefined {
  for (const { name, pod } of podSets) {
    const text = mismatch(pod, flavor);
    if (text) return { kind: 'refused', causes: [{ kind: 'mismatch', podSet: name, text }] };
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
