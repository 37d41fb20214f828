/** When a waiting Workload should start, and which nodes it holds. Both only inform, so small changes are not written. */
import type { ConditionChange } from '../../api/conditions.ts';
import { sameJson } from '../../api/json.ts';
import {
  estimateCondition,
  holdCondition,
  NODES_HELD,
  type NodeHold,
  namedNodes,
  publishedEstimate,
  publishedHold,
  START_ESTIMATED,
  type StartEstimate,
  timeOf,
} from '../../api/outlook.ts';
import { conditionOf, wantsQuota } from '../../api/workload-state.ts';
import type { StatusDraft } from '../draft.ts';

/** A time has moved once it is off by this share of the time left until it, and by at least so long. */
const MATERIAL_SHARE = 0.2;
const MATERIAL_MS = 30_000;

export function showOutlook(draft: StatusDraft): void {
  const { workload, facts } = draft;
  const { estimate, hold, now } = facts;
  const waits = facts.isQueued && wantsQuota(workload);
  if (!waits || estimate === 'none') drop(draft, START_ESTIMATED);
  else if (estimate && draft.hasReached(estimateMovesAt(publishedEstimate(workload), estimate, now)))
    show(draft, estimateCondition(estimate));
  if (!waits || hold === 'none') drop(draft, NODES_HELD);
  else if (hold && draft.hasReached(holdMovesAt(publishedHold(workload), hold, now))) show(draft, holdCondition(hold));
}

/** From when a new estimate is worth a write. A difference that is slight now becomes material as the start nears. */
export function estimateMovesAt(shown: StartEstimate | undefined, next: StartEstimate, now: number): number {
  // One that is about to start would pay for a write that nobody reads.
  if (!shown) return timeOf(next) - now > MATERIAL_MS ? now : Infinity;
  const start = movesAt(timeOf(shown), timeOf(next));
  if (shown.kind !== 'starts' || next.kind !== 'starts') return shown.kind === next.kind ? start : now;
  // A range that has begun begins now, and its beginning is judged by the time left until the start.
  const earliest = movesAt(Math.max(now, shown.earliest), Math.max(now, next.earliest), shown.start);
  if (shown.latest === undefined || next.latest === undefined)
    return shown.latest === next.latest ? Math.min(start, earliest) : now;
  return Math.min(start, earliest, movesAt(shown.latest, next.latest));
}

function holdMovesAt(shown: NodeHold | undefined, next: NodeHold, now: number): number {
  const isSame = shown?.nodeCount === next.nodeCount && sameJson(shown.nodes, namedNodes(next.nodes));
  return isSame ? movesAt(shown.until, next.until) : now;
}

function movesAt(shown: number, next: number, deadline = Math.min(shown, next)): number {
  const difference = Math.abs(next - shown);
  return difference > MATERIAL_MS ? deadline - difference / MATERIAL_SHARE : Infinity;
}

function show(draft: StatusDraft, { type, status, reason, message }: ConditionChange): void {
  draft.inform(type, status, reason, message);
}

function drop(draft: StatusDraft, type: string): void {
  if (conditionOf(draft.workload, type)) draft.unset(type);
}
