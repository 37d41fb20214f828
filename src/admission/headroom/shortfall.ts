/** How far new nodes fall short of a gang that has yet to start. */
import { timestamp } from '../../api/meta.ts';
import { outOfStock, tooFewNewNodes } from '../../api/phrases.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { probeFor } from '../../fit/filters/probe.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import { Account } from './account.ts';
import type { Bookings } from './bookings.ts';
import { allOf, type Demand, NODES, type NodeSource, type Offer } from './source.ts';
import type { Answer, Sources } from './sources.ts';
import { concerns, endOfBar, kindOf, type StockOut, type StockOuts } from './stock-outs.ts';

const MAX_SOURCES_NAMED = 3;
const KEPT_NODE_WORK = 10;
const KEPT_FOR_ANOTHER = 'it may not wait for new nodes, as its pods would take nodes that are kept for another job';

/** The pods of a pod set that no new node can take. */
export interface Shortfall {
  readonly pods: number;
  /** Those of them that none could take even if no other job were in the way, and all had stock. */
  readonly lasting: number;
  /** Whether it may well be none, once another gang has got its nodes. Nothing is then evicted or cut down for it. */
  readonly isInDoubt: boolean;
  /** Names each source and what stands in its way. It is empty if no source has anything to do with such pods. */
  readonly why: string;
  /** Set if there is headroom, but the pods would take room that is kept for another gang. */
  readonly isKeptOff?: boolean;
  /** When it may become smaller although nothing happens. */
  readonly retryAt: number;
}

/** Room that is kept for another gang. */
export interface Kept {
  readonly isBrief: boolean;
  readonly until: number;
  room(): Iterable<Occupant>;
}

export interface ShortfallContext {
  readonly engine: Engine;
  readonly workload: string;
  readonly sources: Sources;
  readonly bookings: Bookings;
  readonly stockOuts: StockOuts;
  readonly kept: readonly Kept[];
  /** Infinity for a gang that is to take no long shot. */
  readonly waitingSince: number;
  /** Whether it may count on nodes that are on their way for no gang. */
  readonly countsComing: boolean;
  readonly now: number;
}

/** A source that could add nodes for a pod set, and on what terms. */
interface Lead extends Answer<Offer> {
  /** Why it may not be counted on at all. */
  readonly bar: string | undefined;
  /** Whether the gang may count on as much as the limits alone allow. */
  readonly mayTry: boolean;
  /** Whether another gang is finding out what it can add. */
  readonly isInDoubt: boolean;
  readonly isRuledOut: boolean;
  readonly retryAt: number;
}

/** For each pod set of a gang. */
export function shortfallsOf(context: ShortfallContext, gang: readonly Demand[]): (Shortfall | undefined)[] {
  const { engine, bookings, countsComing } = context;
  const accounts = new Map<NodeSource, Account>();
  const sets = gang.map((demand) => {
    const leads = leadsFor(context, demand);
    return { demand, leads, left: demand.count };
  });
  // Pod sets share the headroom, so it goes first to the pods that no node could hold, and then to those without room now.
  for (const view of gang.length > 1 ? [engine.emptied, engine.now, undefined] : [undefined]) {
    for (const set of sets) {
      const { shape, count } = set.demand;
      const spared = view && set.leads.length > 0 ? probeFor(view, set.demand).scan().total(count) : 0;
      for (const { source, offer, bar, mayTry } of set.leads) {
        if (bar || set.left <= spared) continue;
        const account =
          accounts.get(source) ?? (countsComing ? bookings.openWithComing(source) : bookings.open(source));
        const limits = countsComing ? allOf(source) : source.spare;
        accounts.set(source, account);
        if (mayTry) set.left -= account.takeAtBest(limits, shape, set.left - spared);
        else if (offer.isLikely) set.left -= account.take(limits, offer, shape, set.left - spared);
      }
    }
  }
  return sets.map(({ demand, leads, left }) => {
    const keeper = left < demand.count ? keeperAgainst(context, demand) : undefined;
    const pods = keeper ? demand.count : left;
    if (pods === 0) return undefined;
    const ever = leads.reduce(
      (sum, { isRuledOut, offer }) => (isRuledOut || sum >= demand.count ? sum : sum + podsEver(demand, offer)),
      0,
    );
    const isInDoubt = leads.some((lead) => lead.isInDoubt);
    const lasting = Math.min(pods, Math.max(0, demand.count - ever));
    const retryAt = leads.reduce((soonest, lead) => Math.min(soonest, lead.retryAt), Infinity);
    if (keeper)
      return {
        pods,
        lasting,
        isInDoubt: keeper.isBrief,
        why: KEPT_FOR_ANOTHER,
        isKeptOff: true,
        retryAt: Math.min(retryAt, keeper.until),
      };
    return { pods, lasting, isInDoubt, why: explain(context, demand, leads, pods), retryAt };
  });
}

/**
 * A pod that waits for a new node is not steered, so kube-scheduler would bind it to any node that has been emptied for
 * another job. This gives the first whose room it could take, unless it would fit beside that.
 */
function keeperAgainst({ engine, kept }: ShortfallContext, { shape }: Demand): Kept | undefined {
  const { ledger } = engine;
  const site = kept.length > 0 ? engine.now.sites.of(shape.spec) : undefined;
  const couldTake = ({ node, shape: other, pods = 1 }: Occupant): boolean => {
    const info = ledger.node(node);
    ledger.budget.count(KEPT_NODE_WORK);
    if (!info || !site?.admits(info)) return false;
    const needs = [...shape.requests].map(([resource, amount]) => ({
      spare: (ledger.floor.column(resource)?.[info.index] ?? 0) - amount,
      kept: pods * (other.requests.get(resource) ?? 0),
    }));
    return needs.every(({ spare }) => spare >= 0) && needs.some(({ spare, kept }) => spare < kept);
  };
  return kept.find(({ room }) => Iterator.from(room()).some(couldTake));
}

function leadsFor(context: ShortfallContext, demand: Demand): Lead[] {
  const { workload, sources, bookings, stockOuts, waitingSince, now } = context;
  const offers = sources.offersTo(demand);
  const refusals = offers.map(({ source }) => stockOuts.find(source.title, demand, now, workload));
  const avoidedUntil = refusals.reduce((latest, each) => Math.max(latest, each?.until ?? 0), 0);
  const isProbed = (stockOut: StockOut | undefined): boolean =>
    stockOut !== undefined && bookings.has(kindOf(demand), (other) => concerns(stockOut, other));
  // Which source a gang will get its nodes from is not known, so one gang at a time tries them all.
  const isTried = offers.some(({ source }) => bookings.isTried(source));
  return offers.map(({ source, offer }, index) => {
    const stockOut = refusals[index];
    const isAvoided = stockOut !== undefined && now < stockOut.until;
    const until = isAvoided ? timestamp(Math.ceil(stockOut.until / 1000) * 1000) : undefined;
    const isBarred = stockOut !== undefined && (isAvoided || isProbed(stockOut));
    // Pods cannot be sent to one source, so a try at one would be a try at those that are avoided as well.
    const isLongShot = offer.tryAfterMs > 0;
    const triesAt = isLongShot ? Math.max(waitingSince + offer.tryAfterMs, avoidedUntil) : 0;
    const mayTry = now >= triesAt && !isTried && !(isLongShot && refusals.some(isProbed));
    const isUnsized = !mayTry && !isLongShot && offer.doubt !== undefined;
    return {
      source,
      offer,
      bar: source.halt?.why ?? (isBarred ? outOfStock(stockOut.message, until) : undefined),
      mayTry,
      isInDoubt: !source.halt && allOf(source).get(NODES) !== 0 && (isBarred ? !isAvoided : isUnsized),
      isRuledOut: isAvoided && !stockOut.isPassing,
      retryAt: isBarred ? endOfBar(stockOut, now) : now < triesAt ? triesAt : Infinity,
    };
  });
}

function podsEver({ shape, count }: Demand, offer: Offer): number {
  const account = new Account();
  return offer.tryAfterMs < Infinity
    ? account.takeAtBest(offer.ever, shape, count)
    : account.take(offer.ever, offer, shape, count);
}

function explain(
  { sources, bookings }: ShortfallContext,
  demand: Demand,
  leads: readonly Lead[],
  pods: number,
): string {
  const { count } = demand;
  // Those that are avoided come first, as `berth explain` learns of them from this text.
  const named = leads.toSorted((a, b) => Number(!a.bar) - Number(!b.bar)).slice(0, MAX_SOURCES_NAMED);
  const ofLeads = named.map(({ source, offer, bar, mayTry }) => {
    const canGrow = source.spare.values().every((amount) => amount > 0);
    const isBooked =
      canGrow &&
      bookings
        .open(source)
        .paid.entries()
        .some(([name, paid]) => paid > 0 && source.spare.has(name));
    const notes = [isBooked && 'other jobs count on nodes that can still come', canGrow && !mayTry && offer.doubt];
    return `${source.title}: ${bar ?? [source.standing, ...notes].filter(Boolean).join(', and ')}`;
  });
  const ofOthers = sources.answersTo(demand).flatMap(({ offer }) => (offer.kind === 'unsuited' && offer.why) || []);
  const causes = [...new Set([...ofLeads, ...ofOthers])];
  if (causes.length === 0) return '';
  const others = causes.length + leads.length - named.length - MAX_SOURCES_NAMED;
  const more = others > 0 ? [`and ${others} more`] : [];
  return tooFewNewNodes(count - pods, count, [...causes.slice(0, MAX_SOURCES_NAMED), ...more].join('; '));
}
