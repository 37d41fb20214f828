import { matchesSelector } from '../../api/selectors.ts';
import { contestable, covers, rivalsOf } from '../preemption/takeover.ts';
import type { Group } from '../queues/pending-queue.ts';
import type { Hold, Nomination } from '../queues/pending-reservations.ts';
import type { Queue } from '../queues/queue-info.ts';
import { isLeaving, type Wait } from '../queues/workload-info.ts';
import { needsOf, totalsOf, usageOfPicks } from '../requests/group-requests.ts';
import type { Ask } from '../requests/pod-set-requests.ts';
import { mayUse } from '../scheduler/holds.ts';
import type { Bid } from '../state/attempt.ts';
import type { State } from '../state/state.ts';
import type { Appraisal, Offer } from './appraisal.ts';
import { type Cause, waitFor } from './causes.ts';
import { searchFlavors } from './flavor-search.ts';

/** With victims in the offer, the Workload runs once they have left. */
export type Assessment =
  /** `takesOver` are others' nominations, which end in its favour. */
  | { kind: 'run'; bid: Bid; offer: Offer; takesOver?: readonly Nomination[] }
  /** `refusal` is absent if no flavor was tried. */
  | { kind: 'wait'; wait: Wait; refusal?: { bid: Bid; causes: readonly Cause[] } };

type Refused = Extract<Appraisal, { kind: 'refused' }>;

/** What would happen to the head of a group if it were its turn. It changes nothing. Claims must be raised. */
export function assess(state: State, queue: Queue, group: Group, now: number): Assessment {
  const bid = bidOf(state, queue, group, now);
  if (!('entry' in bid)) return { kind: 'wait', wait: bid };
  const own = state.claims.of(group);
  if (!own) return asFormerNominee(bid, group) ?? afresh(bid, group);
  return state.claims.without(
    [own],
    () => (own.kind === 'nomination' && asNominee(bid, group, own)) || afresh(bid, group),
  );
}

export function bidOf(state: State, queue: Queue, group: Group, now: number): Bid | Wait {
  const entry = group.head;
  const namespace = state.catalog.namespaces.get(entry.workload.metadata.namespace ?? '');
  if (!matchesSelector(queue.spec.namespaceSelector, namespace?.metadata.labels)) {
    const hint = queue.spec.namespaceSelector ? '' : '; it has none, and only {} matches every namespace';
    const message = `workload namespace doesn't match ClusterQueue selector${hint}`;
    return { reason: 'Pending', message, isHopeless: true };
  }
  const demand = state.demands.of(entry.asks as Ask, entry.workload, state.catalog, state.policy);
  if (demand.kind === 'invalid') return { reason: demand.reason, message: demand.message, isHopeless: true };
  return { state, entry, queue, podSets: demand.podSets, now, reach: 'victims' };
}

/** A preemptor sticks to its plan for as long as that works, so that it never picks further victims needlessly. */
function asNominee(bid: Bid, group: Group, nomination: Nomination): Assessment | undefined {
  const { claims, entries } = bid.state;
  const podSets = bid.podSets.map((podSet, i) => ({ ...podSet, count: nomination.podSets[i]?.count ?? podSet.count }));
  const planned: Bid = { ...bid, podSets, only: nomination.flavors, paidFor: nomination.flavors };
  const isStopping = (key: string): boolean => {
    const victim = entries.get(key);
    return victim?.grant !== undefined && isLeaving(victim);
  };
  // Nominees all fit together in the end, so one whose victims have gone need not wait for another's.
  const others = nomination.victims.some(isStopping) ? [] : [...claims.nominations];
  const usable = usableHolds(bid, group);
  // It starts elsewhere only if its queue would choose that over the flavors that are being cleared for it.
  const choice = claims.without(usable, () => run({ ...planned, only: undefined, reach: 'leaving' }));
  if (choice?.kind === 'run' && !choice.offer.victims) return choice;
  return (
    claims.without([...usable, ...others], () => onOwnRoom(run({ ...planned, reach: 'free' }), nomination)) ??
    claims.without(usable, () => run({ ...planned, reach: 'leaving' }))
  );
}

/** The plan is lost with the leader, but the victims are not: what they release comes before any new ones. */
function asFormerNominee(bid: Bid, group: Group): Assessment | undefined {
  const { claims, formerVictims } = bid.state;
  if (formerVictims.of(bid.entry).length === 0) return undefined;
  return claims.without(usableHolds(bid, group), () => run({ ...bid, reach: 'leaving' }));
}

/** The same way to run, but on exactly the nominated room, if that is free by now. Other room may be spoken for. */
function onOwnRoom(result: Assessment | undefined, { room }: Nomination): Assessment | undefined {
  if (result?.kind !== 'run' || !result.offer.nodes) return undefined;
  const { bid, offer } = result;
  const { engine } = bid.state.occupancy;
  const sets = result.offer.nodes.reservations;
  if (sets.reduce((sum, { nodes = [] }) => sum + nodes.length, 0) !== room.length || !engine.takesAll(room))
    return undefined;
  const nodes = room.map(({ node }) => node);
  const reservations = sets.map((set) => ({ ...set, nodes: nodes.splice(0, set.nodes?.length ?? 0) }));
  return { kind: 'run', bid, offer: { ...offer, nodes: { ...result.offer.nodes, reservations } } };
}

/** Taking over from a nominee comes after starting at once, and before evicting anybody. */
function afresh(bid: Bid, group: Group): Assessment {
  const result = amongHolds(bid, group);
  const isSettled = result.kind === 'run' ? !result.offer.victims?.length : result.wait.isHopeless;
  if (isSettled || rivalsOf(bid).length === 0) return result;
  const likely = result.kind === 'run' ? result.offer : searchFlavors({ ...bid, reach: 'rank' });
  const rivals = likely.kind === 'offer' ? contestable(bid, usageOfPicks(likely.picks)) : [];
  const usable = rivals.length > 0 ? usableHolds(bid, group) : [];
  for (const index of rivals.keys()) {
    const takesOver = rivals.slice(0, index + 1);
    const offer = bid.state.claims.without([...usable, ...takesOver], () =>
      searchFlavors({ ...bid, reach: 'leaving' }),
    );
    if (offer.kind === 'offer' && offer.victims && covers(usageOfPicks(offer.picks), takesOver))
      return { kind: 'run', bid, offer, takesOver };
  }
  return result;
}

/** Held room is a last resort for those who may use it, and the others are told that it is what they wait for. */
function amongHolds(bid: Bid, group: Group): Assessment {
  const { claims } = bid.state;
  if (claims.holds.size === 0) return atAnySize(bid);
  const usable = usableHolds(bid, group);
  const result = (usable.length > 0 && run({ ...bid, reach: 'free' })) || claims.without(usable, () => atAnySize(bid));
  if (result.kind === 'run' || !result.wait.blocks) return result;
  const others = [...claims.holds.values()].filter((hold) => hold.group !== group);
  if (
    others.length === usable.length ||
    claims.without(others, () => atAnySize({ ...bid, reach: 'free' })).kind !== 'run'
  )
    return result;
  const { wait } = result;
  const note =
    'the room that it needs is on hold for a Workload that has waited longer; only a job whose time limit ends before that one can start may use it';
  const nodesFit = wait.nodesFit && { ...wait.nodesFit, message: `${wait.nodesFit.message}; ${note}` };
  return { ...result, wait: { ...wait, message: `${wait.message}; ${note}`, note, nodesFit } };
}

function usableHolds(bid: Bid, group: Group): Hold[] {
  const holds = [...bid.state.claims.holds.values()].filter((hold) => hold.group !== group);
  const likely = holds.some(({ level }) => level > 0) ? searchFlavors({ ...bid, reach: 'rank' }) : undefined;
  return holds.filter((hold) => mayUse(hold, group, likely?.kind === 'offer' ? likely.level : Infinity, bid.now));
}

/** The full count first, with preemption. Failing that, the largest count that a pod set's minimum allows. */
function atAnySize(bid: Bid): Assessment {
  const full = searchFlavors(bid);
  if (full.kind === 'offer') return { kind: 'run', bid, offer: full };
  const elastic = bid.podSets.find(({ minCount = Infinity, count }) => minCount < count);
  if (!elastic) return waiting(bid, bid, full);
  const sized = (count: number): Bid => ({
    ...bid,
    podSets: bid.podSets.map((p) => (p === elastic ? { ...p, count } : p)),
  });
  let [low, high] = [elastic.minCount as number, elastic.count];
  const smallest = sized(low);
  const least = searchFlavors(smallest);
  if (least.kind === 'refused') return waiting(bid, smallest, least);
  let best: Assessment = { kind: 'run', bid: smallest, offer: least };
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    const larger = run(sized(middle));
    if (larger) [best, low] = [larger, middle];
    else high = middle;
  }
  return best;
}

function run(bid: Bid): Assessment | undefined {
  const result = searchFlavors(bid);
  return result.kind === 'offer' ? { kind: 'run', bid, offer: result } : undefined;
}

/** `least` is the bid with as few pods as it allows. */
function waiting({ podSets }: Bid, least: Bid, refused: Refused): Assessment {
  const requests = podSets.map((podSet) => ({ name: podSet.name, amounts: totalsOf(podSet) }));
  const { causes } = laterObstacle(least, refused) ?? refused;
  const wait = waitFor(causes);
  // With several pod sets, what one is short of depends on the flavors that the others get.
  const shortOf = podSets.length === 1 ? wait.shortOf : undefined;
  return { kind: 'wait', wait: { ...wait, requests, shortOf }, refusal: { bid: least, causes } };
}

/** The search stops at the first need that lacks quota, which must not hide a later one that can never be met. */
function laterObstacle(bid: Bid, { causes }: Refused): Refused | undefined {
  const needs = needsOf(bid.podSets, bid.queue, bid.state.policy);
  if ('uncovered' in needs || needs.length < 2 || !causes.some(({ kind }) => kind === 'quota')) return undefined;
  const ever = searchFlavors({ ...bid, reach: 'ever' });
  return ever.kind === 'refused' ? ever : undefined;
}
