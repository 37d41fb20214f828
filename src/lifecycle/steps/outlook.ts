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
  else if (estimate && estimateHasMoved(publishedEstimate(workload), estimate, now))
    show(draft, estimateCondition(estimate));
  if (!waits || hold === 'none') drop(draft, NODES_HELD);
  else if (hold && holdHasMoved(publishedHold(workload), hold, now)) show(draft, holdCondition(hold));
}

export function estimateHasMoved(shown: StartEstimate | undefined, next: StartEstimate, now: number): boolean {
  if (shown?.kind === 'later' && next.kind === 'later') return hasMoved(shown.after, next.after, now);
  if (shown?.kind !== 'starts' || next.kind !== 'starts') return true;
  // The ends of a range swing more than its middle, and are read less closely.
  const slack = Math.max(0, shown.start - now) * MATERIAL_SHARE;
  return (
    hasMoved(shown.start, next.start, now) ||
    hasMoved(shown.earliest, next.earliest, now, slack) ||
    hasMoved(shown.latest, next.latest, now, slack)
  );
}

function holdHasMoved(shown: NodeHold | undefined, next: NodeHold, now: number): boolean {
  return (
    shown?.nodeCount !== next.nodeCount ||
    !sameJson(shown.nodes, namedNodes(next.nodes)) ||
    hasMoved(shown.until, next.until, now)
  );
}

function hasMoved(shown: number | undefined, next: number | undefined, now: number, slack = 0): boolean {
  if (shown === undefined || next === undefined) return shown !== next;
  return Math.abs(next - shown) > Math.max(MATERIAL_MS, slack, (Math.min(shown, next) - now) * MATERIAL_SHARE);
}

function show(draft: StatusDraft, { type, status, reason, message }: ConditionChange): void {
  draft.inform(type, status, reason, message);
}

function drop(draft: StatusDraft, type: string): void {
  if (conditionOf(draft.workload, type)) draft.unset(type);
}
