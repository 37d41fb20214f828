/** How far new nodes fall short of a gang that has yet to start. */
import { timestamp } from '../../api/meta.ts';
import { outOfStock, tooFewNewNodes } from '../../api/phrases.ts';
import type { Engine } from '../../fit/engine/engine.ts';
import { probeFor } from '../../fit/filters/probe.ts';
import { Account } from './account.ts';
import { BOOKING_WORK, type Bookings } from './bookings.ts';
import type { Demand, NodeSource, Offer } from './source.ts';
import type { Answer, Sources } from './sources.ts';
import { concerns, kindOf, type StockOut, type StockOuts } from './stock-outs.ts';

const MAX_SOURCES_NAMED = 3;

/** The pods of a pod set that no new node can take. */
export interface Shortfall {
  readonly pods: number;
  /** Those of them that none could take even if no other job were in the way, and all had stock. */
  readonly lasting: number;
  /** Names each source and what stands in its way. It is empty if no source has anything to do with such pods. */
  readonly why: string;
  /** When it may become smaller although nothing happens. */
  readonly retryAt: number;
}

export interface ShortfallContext {
  readonly engine: Engine;
  readonly sources: Sources;
  readonly bookings: Bookings;
  readonly stockOuts: StockOuts;
  readonly waitingSince: number;
  readonly now: number;
}

/** A source that could add nodes for a pod set, and on what terms. */
interface Lead extends Answer<Offer> {
  /** Why it may not be counted on at all. */
  readonly bar: string | undefined;
  /** Whether the gang may count on as much as the limits alone allow. */
  readonly mayTry: boolean;
  readonly isRuledOut: boolean;
  readonly retryAt: number;
}

/** For each pod set of a gang. */
export function shortfallsOf(context: ShortfallContext, gang: readonly Demand[]): (Shortfall | undefined)[] {
  const { engine, bookings } = context;
  const accounts = new Map<NodeSource, Account>();
  const sets = gang.map((demand) => {
    const leads = leadsFor(context, demand);
    engine.ledger.budget.spend(BOOKING_WORK * (1 + leads.length));
    return { demand, leads, left: demand.count };
  });
  // Pod sets share the headroom, so it goes first to the pods that no node could hold, and then to those without room now.
  for (const view of gang.length > 1 ? [engine.emptied, engine.now, undefined] : [undefined]) {
    for (const set of sets) {
      const { shape, count } = set.demand;
      const spared = view && set.leads.length > 0 ? probeFor(view, set.demand).scan().total(count) : 0;
      for (const { source, offer, bar, mayTry } of set.leads) {
        if (bar || set.left <= spared) continue;
        const account = accounts.get(source) ?? bookings.open(source);
        accounts.set(source, account);
        if (mayTry) set.left -= account.takeAtBest(source.spare, shape, set.left - spared);
        else if (offer.isLikely) set.left -= account.take(source.spare, offer, shape, set.left - spared);
      }
    }
  }
  return sets.map(({ demand, leads, left: pods }) => {
    if (pods === 0) return undefined;
    const ever = leads.reduce((sum, lead) => sum + (lead.isRuledOut ? 0 : podsEver(demand, lead.offer)), 0);
    const lasting = Math.min(pods, Math.max(0, demand.count - ever));
    const retryAt = leads.reduce((soonest, lead) => Math.min(soonest, lead.retryAt), Infinity);
    return { pods, lasting, why: explain(context, demand, leads, pods), retryAt };
  });
}

function leadsFor({ sources, bookings, stockOuts, waitingSince, now }: ShortfallContext, demand: Demand): Lead[] {
  const offers = sources.offersTo(demand);
  const refusals = offers.map(({ source }) => stockOuts.find(source.title, demand, now));
  const avoidedUntil = refusals.reduce((latest, each) => Math.max(latest, each?.until ?? 0), 0);
  const isAwaited = (stockOut?: StockOut): boolean =>
    bookings.has(kindOf(demand), (other) => !stockOut || concerns(stockOut, other));
  return offers.map(({ source, offer }, index) => {
    const stockOut = refusals[index];
    const isAvoided = stockOut !== undefined && now < stockOut.until;
    const until = isAvoided ? timestamp(Math.ceil(stockOut.until / 1000) * 1000) : undefined;
    const isBarred = stockOut !== undefined && (isAvoided || isAwaited(stockOut));
    // Pods cannot be sent to one source, so a try at one would be a try at those that are avoided as well.
    const triesAt = offer.tryAfterMs > 0 ? Math.max(waitingSince + offer.tryAfterMs, avoidedUntil) : 0;
    return {
      source,
      offer,
      bar: source.halt?.why ?? (isBarred ? outOfStock(stockOut.message, until) : undefined),
      mayTry: now >= triesAt && !bookings.open(source).isBooked && (triesAt === 0 || !isAwaited()),
      isRuledOut: isAvoided && !stockOut.isPassing,
      retryAt: isAvoided ? stockOut.until : now < triesAt ? triesAt : Infinity,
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
  const ofLeads = leads.map(({ source, offer, bar, mayTry }) => {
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
  const more = causes.length > MAX_SOURCES_NAMED ? [`and ${causes.length - MAX_SOURCES_NAMED} more`] : [];
  return tooFewNewNodes(count - pods, count, [...causes.slice(0, MAX_SOURCES_NAMED), ...more].join('; '));
}
