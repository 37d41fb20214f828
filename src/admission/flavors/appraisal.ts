import { preempts, type Victim } from '../preemption/candidates.ts';
import { withVictims } from '../preemption/victims.ts';
import type { Queue } from '../queues/queue-info.ts';
import type { Wait } from '../queues/workload-info.ts';
import type { Cell, Usage } from '../quota/quota-tree.ts';
import { choicesOf, type Pick, usageOfPicks } from '../requests/group-requests.ts';
import { bindingPart, checkNever, checkNodes, type NodeAnswer, type NodeRefusal } from '../requests/node-check.ts';
import { gangOf, type Member } from '../requests/pod-set-fits.ts';
import type { Bid } from '../state/attempt.ts';
import { type Cause, quotaCause, withheldCause } from './causes.ts';

/** A way to run. */
export interface Offer {
  readonly kind: 'offer';
  readonly picks: readonly Pick[];
  /** How far up the cohort tree it borrows. */
  readonly level: number;
  /** Present once every need has its flavor. */
  readonly nodes: Extract<NodeAnswer, { kind: 'go' }> | undefined;
  /** Present if it must wait for others to leave. Those that are leaving anyway are not among them. */
  readonly victims: readonly Victim[] | undefined;
}

export type Appraisal = Offer | { readonly kind: 'refused'; readonly causes: readonly Cause[] };

/** Judges flavors against quota and, if they are all that the Workload needs, against the nodes. */
export function appraise(bid: Bid, picks: readonly Pick[], isComplete: boolean): Appraisal {
  const { state, entry, queue } = bid;
  const podSet = (picks.at(-1)?.need.podSets ?? bid.podSets)[0]?.name ?? '';
  const usage = usageOfPicks(picks);
  const short = queue.node.shortOf(usage);
  const isRemediable = short.every((cell) => preemptionApplies(bid, cell, usage.get(cell.pair) ?? 0));
  const offer = (nodes: Offer['nodes'], victims: Offer['victims']): Offer => ({
    kind: 'offer',
    picks,
    level: levelOf(bid, usage),
    nodes,
    victims,
  });
  if (bid.reach === 'rank' && isRemediable) return offer(undefined, short.length > 0 ? [] : undefined);

  const asksNodes = isComplete && bid.reach !== 'rank';
  const gang = asksNodes ? gangOf(state, entry.workload, queue.name, choicesOf(bid.podSets, picks)) : [];
  if ('conflict' in gang) return refused({ kind: 'mismatch', podSet, text: gang.conflict });
  const beyond = short.filter((cell) => (usage.get(cell.pair) ?? 0) > cell.ceiling);
  const lacking = (cells: readonly Cell[], claimable?: Wait['claimable']): Appraisal =>
    refused(...cells.map((cell) => quotaCause(podSet, cell, usage.get(cell.pair) ?? 0, claimable)));
  if (bid.reach === 'ever' || beyond.length > 0) {
    const never = checkNever(state, gang);
    if (never) return refused(nodeCause(bid, podSet, gang, never, usage));
    return beyond.length > 0 ? lacking(beyond) : offer(undefined, undefined);
  }
  const isKept = short.length === 0 && isWithheld(bid, picks);
  const isPromised = short.length === 0 && isNominated(bid, usage);
  const nodes = short.length > 0 || isKept || isPromised ? checkNever(state, gang) : checkNodes(state, gang);
  if (nodes?.kind === 'go') return offer(asksNodes ? nodes : undefined, undefined);
  if (nodes && !isCurable(nodes)) return refused(nodeCause(bid, podSet, gang, nodes, usage));
  if (isKept) return refused(withheldCause(podSet));

  if (isRemediable && bid.reach !== 'free' && preempts(queue)) {
    const preempting = withVictims(bid, usage, bindingPart(gang), (victims) => {
      const after = checkNodes(state, gang);
      return after.kind === 'go' && !isWithheld(bid, picks) ? offer(asksNodes ? after : undefined, victims) : undefined;
    });
    if (preempting) return preempting;
  }
  if (nodes) return refused(nodeCause(bid, podSet, gang, nodes, usage));
  if (isPromised) return refused(withheldCause(podSet));
  return lacking(short, isRemediable ? { usage, level: levelOf(bid, usage) } : undefined);
}

function refused(...causes: Cause[]): Appraisal {
  return { kind: 'refused', causes };
}

function levelOf({ queue }: Bid, usage: Usage): number {
  let level = 0;
  for (const [pair, amount] of usage)
    if (amount > 0) level = Math.max(level, queue.node.cell(pair).borrowLevel(amount));
  return level;
}

/** A queue may preempt for what is nominally its own, or its cohort's, and beyond that only if it is set up to. */
function preemptionApplies({ state, queue }: Bid, cell: Cell, amount: number): boolean {
  const { borrowWithinCohort, reclaimWithinCohort = 'Never' } = queue.spec.preemption ?? {};
  return (
    amount <= cell.ceiling &&
    (amount <= cell.own.nominal ||
      cell.holder(amount)?.parent !== undefined ||
      (borrowWithinCohort?.policy ?? 'Never') !== 'Never' ||
      (state.policy.config.fairSharing !== undefined && reclaimWithinCohort !== 'Never'))
  );
}

/** Whether the free quota will be needed once the nominees have taken their victims' places. */
function isNominated(bid: Bid, usage: Usage): boolean {
  const { claims, queues, entries, leaving } = bid.state;
  const nominations = claims.raisedIn(queues.kin(bid.queue));
  if (nominations.length === 0) return false;
  const awaited = new Set(nominations.flatMap(({ victims }) => victims));
  const releasing = [...awaited].flatMap((key) => {
    const victim = entries.get(key);
    return victim?.grant && leaving.has(victim) ? victim.grant : [];
  });
  return isShortWith(bid, usage, nominations, releasing);
}

type Charge = { readonly queue: Queue; readonly usage: Usage };

function isShortWith(bid: Bid, usage: Usage, coming: readonly Charge[], going: readonly Charge[] = []): boolean {
  const swap = (added: readonly Charge[], removed: readonly Charge[]): void => {
    for (const charge of removed) charge.queue.node.charge(charge.usage, -1);
    for (const charge of added) charge.queue.node.charge(charge.usage, 1);
  };
  swap(coming, going);
  const isShort = bid.queue.node.shortOf(usage).length > 0;
  swap(going, coming);
  return isShort;
}

/** Whether the free quota is needed by claims that rank ahead. */
function isWithheld(bid: Bid, picks: readonly Pick[]): boolean {
  // A nominee's plan has cost evictions already, so nothing that came later may upset it.
  if (bid.paidFor && picks.every(({ flavor }, index) => flavor.metadata.name === bid.paidFor?.[index])) return false;
  const usage = usageOfPicks(picks);
  const ahead = bid.state.claims.ahead(bid.queue, bid.entry, levelOf(bid, usage));
  return ahead.length > 0 && isShortWith(bid, usage, ahead);
}

/** Whether the end of other pods could help. It cannot while the gang needs nodes that are out of service. */
function isCurable({ verdict }: NodeRefusal): boolean {
  return verdict.kind === 'NotNow' && !verdict.refusal.outages;
}

function nodeCause(bid: Bid, podSet: string, gang: readonly Member[], nodes: NodeRefusal, usage: Usage): Cause {
  const stuck = gang.find(({ name }) => name === nodes.verdict.refusal.podSet);
  const flavor = stuck?.flavors.map(({ metadata }) => metadata.name).join('+') || undefined;
  const lack = isCurable(nodes) ? { gang: bindingPart(gang), usage, level: levelOf(bid, usage) } : undefined;
  return { kind: 'nodes', podSet: stuck?.name ?? podSet, text: nodes.message, flavor, gang: nodes, lack };
}
