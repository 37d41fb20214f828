/** The way in: waiting, and being given quota. */

import { checkStatesOf, differsInSubstance, type FitRecheck, type NodesFit, type Wait } from '../../admission/index.ts';
import { HOPELESS, pastEviction } from '../../api/phrases.ts';
import { formatAmounts } from '../../api/quantity.ts';
import { admissionGates, conditionOf, is, isReserved, needsMorePods, wantsQuota } from '../../api/workload-state.ts';
import { describeRefusal, describeVerdict } from '../../fit/model/describe.ts';
import type { Verdict } from '../../fit/model/verdict.ts';
import type { StatusDraft } from '../draft.ts';

const FIT_STATUS = { Fits: 'True', NotNow: 'False', Never: 'False', Unknown: 'Unknown' } as const;
/** The longest valid name of a resource. An apply is read as YAML, where a far longer key would get the whole status refused. */
const MAX_RESOURCE_NAME = 317;

/** Writes the admission that the core has decided on and assumed. */
export function reserveQuota(draft: StatusDraft): void {
  const { reservation } = draft.facts;
  if (!reservation?.assumed || needsMorePods(draft.workload, draft.observed)) return;
  const nodesFit = summaryOf(reservation.assumed.verdict);
  const caveat = nodesFit && nodesFit.kind !== 'Fits' ? `. ${nodesFit.message}` : '';
  draft.status.admission = reservation.admission;
  draft.status.resourceRequests = undefined;
  draft.set(
    'QuotaReserved',
    'True',
    'QuotaReserved',
    `ClusterQueue ${reservation.clusterQueue.name} has reserved quota for it${caveat}`,
  );
  showFit(draft, nodesFit);
  for (const type of ['Evicted', 'Preempted']) {
    const past = is(draft.workload, type);
    if (past) draft.set(type, 'False', 'QuotaReserved', pastEviction(past.message, past.lastTransitionTime));
  }
}

/** Writes a new topology assignment. A failed node is replaced in the write that would have listed it as unhealthy. */
export function reviseTopology(draft: StatusDraft): void {
  const { reservation } = draft.facts;
  if (!reservation?.isRevised || !isReserved(draft.workload)) return;
  draft.status.admission = reservation.admission;
  draft.status.unhealthyNodes = undefined;
  draft.isUrgent = true;
}

function showAwaitedNodes(draft: StatusDraft, { verdict }: FitRecheck): void {
  const message = `Waiting for the provisioned nodes; for now ${verdict && 'refusal' in verdict ? describeRefusal(verdict.refusal) : ''}`;
  if (differsInSubstance(conditionOf(draft.workload, 'NodesFit')?.message, message))
    showFit(draft, { kind: 'NotNow', message });
}

/** A Workload with quota is admitted once its checks are Ready and, if it had to wait for them, its nodes still fit. */
export function admit(draft: StatusDraft): void {
  const { workload, status } = draft;
  if (!isReserved(workload) || is(workload, 'Admitted') || is(workload, 'Evicted')) return;
  const { reservation, fitRecheck } = draft.facts;
  if (is(workload, 'DeactivationTarget') || status.admissionChecks?.some(({ state }) => state !== 'Ready')) return;
  // Only a reservation that has no checks to wait for is as fresh as its placement.
  const isFresh = reservation?.assumed && !status.admissionChecks;
  if (!isFresh && (!fitRecheck || fitRecheck.terms !== checkStatesOf(workload))) return;
  if (fitRecheck?.awaitsNodes) {
    showAwaitedNodes(draft, fitRecheck);
    return;
  }
  if (!isFresh) showFit(draft, summaryOf(fitRecheck?.verdict));
  draft.set('Admitted', 'True', 'Admitted', 'Its pods may start');
}

/** An admission without its condition, as a release that was cut short leaves, would stand in the way of a real one. */
export function dropVoidAdmission(draft: StatusDraft): void {
  if (!draft.status.admission || isReserved(draft.workload)) return;
  draft.status.admission = undefined;
  draft.isUrgent = true;
}

/** `checks` says why admission checks keep it out of its queue, if they do. */
export function explainWait(draft: StatusDraft, checks: string | undefined): void {
  const { workload } = draft;
  if (!wantsQuota(workload)) return;
  const shown = conditionOf(workload, 'QuotaReserved');
  const gates = admissionGates(workload);
  if (gates) showGates(draft, gates);
  else if (checks) draft.inform('QuotaReserved', 'False', 'Pending', checks);
  // The write that releases quota keeps the eviction's message.
  else if (draft.facts.wait && !isReserved(draft.observed)) showWait(draft, draft.facts.wait);
  else if (shown?.reason === 'AdmissionGated')
    draft.inform('QuotaReserved', 'False', 'Pending', 'The gates were lifted');
}

/** The same gates in other words, such as Kueue's, are not worth a write. */
function showGates(draft: StatusDraft, gates: string): void {
  const shown = conditionOf(draft.workload, 'QuotaReserved');
  const isShown = shown?.reason === 'AdmissionGated' && shown.message.endsWith(`: ${gates}`);
  const message = isShown ? shown.message : `Waiting until these admission gates are lifted: ${gates}`;
  draft.inform('QuotaReserved', 'False', 'AdmissionGated', message);
}

/** Counts change all the time on a busy cluster, so a change in them alone is not worth a write. */
function showWait(draft: StatusDraft, { reason, message: why, nodesFit, requests, isNews, isHopeless }: Wait): void {
  // The verdict Never says as much.
  const message = isHopeless && !nodesFit ? why + HOPELESS : why;
  const shown = conditionOf(draft.workload, 'QuotaReserved');
  const isCurrent =
    shown?.reason === reason &&
    shown.observedGeneration === draft.observed.metadata.generation &&
    conditionOf(draft.workload, 'NodesFit')?.reason === nodesFit?.kind &&
    (isNews ? shown.message === message : !differsInSubstance(shown.message, message));
  if (isCurrent) return;
  draft.inform('QuotaReserved', 'False', reason, message);
  showFit(draft, nodesFit);
  draft.status.resourceRequests = requests?.map(({ name, amounts }) => ({
    name,
    resources: formatAmounts(new Map(amounts.entries().filter(([resource]) => resource.length <= MAX_RESOURCE_NAME))),
  }));
}

function summaryOf(verdict: Verdict | undefined): NodesFit | undefined {
  return verdict && { kind: verdict.kind, message: describeVerdict(verdict) };
}

export function showFit(draft: StatusDraft, nodesFit: NodesFit | undefined): void {
  if (nodesFit) draft.inform('NodesFit', FIT_STATUS[nodesFit.kind], nodesFit.kind, nodesFit.message);
  else draft.unset('NodesFit');
}
