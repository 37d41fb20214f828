/** What a refused Workload lacks, and who has it. */

import type { Cause } from '../../admission/flavors/causes.ts';
import { searchFlavors } from '../../admission/flavors/flavor-search.ts';
import type { WorkloadInfo } from '../../admission/queues/workload-info.ts';
import { type FlavorResource, splitFlavorResource } from '../../admission/quota/quota-tree.ts';
import type { AdmissionAttempt } from '../../admission/state/attempt.ts';
import type { State } from '../../admission/state/state.ts';
import { resourceQuotaIn } from '../../api/phrases.ts';
import { formatAmount } from '../../api/quantity.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import { type NearMiss, nearestMiss } from '../../fit/engine/near-miss.ts';
import type { Occupant } from '../../fit/ledger/ledger.ts';
import type { Miss, NodeShortage, PodSetHeadroom, QuotaShortage } from '../explanation.ts';
import { type JobRef, jobOf } from '../job-ref.ts';
import { obstacleOn } from '../node-obstacles.ts';
import { shortfallOf } from './new-nodes.ts';
import type { WorkLimit } from './work-limit.ts';

const MAX_HOLDERS = 20;

/** A job or a foreign pod that has something which the Workload needs. */
export interface Competitor {
  readonly job: JobRef;
  readonly info: WorkloadInfo | undefined;
  readonly occupants: readonly Occupant[];
}

export interface Shortages {
  readonly quota: QuotaShortage[];
  readonly nodes: NodeShortage[];
  readonly headroom: PodSetHeadroom[];
  /** Whether each refusal by the nodes that can pass needs nodes that do not exist yet. */
  needsNewNodes: boolean;
  /** Why flavors are of no use to it at all. */
  readonly others: string[];
  /** The one in its way, as `ResourceQuota NAME`. What it lacks is among `others`. */
  resourceQuota?: { readonly name: string | undefined; readonly isBeyondReach: boolean };
  readonly misses: NearMiss[];
  readonly competitors: Competitor[];
}

export function shortagesOf(attempt: AdmissionAttempt, causes: readonly Cause[], limit: WorkLimit): Shortages {
  const { state } = attempt;
  const found: Shortages = {
    quota: [],
    nodes: [],
    headroom: [],
    needsNewNodes: true,
    others: [],
    misses: [],
    competitors: [],
  };
  const all = [...causes, ...(limit.ask(() => hiddenByQuota(attempt, causes)) ?? [])];
  for (const cause of new Map(all.map((it) => [identity(it), it])).values()) {
    if (cause.kind === 'nodes') {
      const miss = limit.ask(() => missOf(state, cause.gang));
      const competitors = miss && cause.gang.verdict.kind === 'NotNow' ? competitorsOn(state, miss) : [];
      found.nodes.push(nodeShortage(cause, miss && describeMiss(miss, competitors)));
      found.headroom.push(...(limit.ask(() => shortfallOf(state, cause, attempt.now)) ?? []));
      found.needsNewNodes &&= cause.gang.verdict.kind === 'Never' || needsNewNodes(cause.gang);
      found.misses.push(...(miss ? [miss] : []));
      found.competitors.push(...competitors);
    } else if (cause.kind === 'quota' && cause.short) {
      const holders = cause.isBeyondReach ? [] : holdersOf(attempt, cause.short.flavorResource, cause.short.amount);
      found.quota.push(quotaShortage(attempt, cause.short.flavorResource, cause.short.amount, holders));
      found.competitors.push(...holders.slice(0, MAX_HOLDERS).map((info) => competitorOf(state, info)));
    } else found.others.push(cause.text);
    if (cause.kind === 'resourceQuota')
      found.resourceQuota = { name: resourceQuotaIn(cause.text), isBeyondReach: cause.isBeyondReach };
  }
  return found;
}

export function nodeShortage(
  {
    flavor,
    podSet,
    text,
    gang: { verdict },
  }: Pick<Extract<Cause, { kind: 'nodes' }>, 'flavor' | 'podSet' | 'text' | 'gang'>,
  nearest: Miss | undefined,
): NodeShortage {
  return {
    flavor,
    podSet,
    verdict: verdict.kind,
    message: text,
    placed: verdict.refusal.placed,
    refusals: verdict.refusal.tallies,
    nearestMiss: nearest,
    outages: verdict.refusal.outages?.length ? verdict.refusal.outages : undefined,
  };
}

/** The nodes that exist would not be enough even if they were empty, but an autoscaler may yet add more. */
function needsNewNodes({ verdict, shortfall }: RefusedGang & { shortfall?: string | undefined }): boolean {
  return shortfall !== undefined && verdict.refusal.outages?.length === 0;
}

/** A lack of closeness or of new nodes has no one node to blame, and nodes that are out of service are named as such. */
export function missOf({ occupancy }: State, refused: RefusedGang): NearMiss | undefined {
  const { names, shapes, counts, verdict } = refused;
  const { confinement, outages, placed, podSet } = verdict.refusal;
  if (confinement || outages?.length || needsNewNodes(refused)) return undefined;
  const { engine } = occupancy;
  const gang = shapes.map((shape, index) => ({ name: names[index] ?? '', shape, count: counts[index] ?? 0 }));
  if (verdict.kind === 'NotNow') return nearestMiss(engine.now, gang, podSet);
  const miss = nearestMiss(engine.outages.view, engine.outages.overlooking(gang), podSet);
  // A selector that finds nodes for some of the pods is not at fault for leaving out the rest of the cluster.
  return placed > 0 && miss?.objections.some(({ predicate }) => predicate === 'NodeAffinity') ? undefined : miss;
}

export function describeMiss(miss: NearMiss, competitors: readonly Competitor[] = []): Miss {
  return {
    node: miss.node.name,
    obstacles: miss.objections.map((objection) => obstacleOn(miss, objection).text),
    lacks: miss.lacks.map(({ resource, needs, has }) => ({
      resource,
      needs: formatAmount(resource, needs),
      has: formatAmount(resource, has),
    })),
    isShared: miss.isShared === true,
    inTheWay: competitors.slice(0, MAX_HOLDERS).map(({ job }) => job),
  };
}

/** The nodes are not asked for room while quota is short, but more quota would be of no use without it. */
function hiddenByQuota(attempt: AdmissionAttempt, causes: readonly Cause[]): Cause[] {
  const { quotaNode: node } = attempt.queue;
  const short = causes.flatMap((cause) => (cause.kind === 'quota' && !cause.isBeyondReach && cause.short) || []);
  if (short.length === 0) return [];
  const missing = new Map(
    short.map(({ flavorResource, amount }) => [flavorResource, amount - node.cell(flavorResource).available]),
  );
  const result = node.charged(missing, -1, () => searchFlavors({ ...attempt, countsOn: 'free' }));
  return result.kind === 'refused' ? result.causes.filter(({ kind }) => kind === 'nodes') : [];
}

function identity(cause: Cause): string {
  if (cause.kind === 'nodes') return `nodes ${cause.flavor} ${cause.podSet}`;
  return (cause.kind === 'quota' && cause.short?.flavorResource) || cause.text;
}

/** Those whose end would free some: the queue's own and borrowers first, then the largest. */
function holdersOf({ state, queue }: AdmissionAttempt, flavorResource: FlavorResource, amount: number): WorkloadInfo[] {
  const { quota, own, used } = queue.quotaNode.cell(flavorResource);
  const isAtLimit = used + amount > quota + own.borrowingLimit;
  const lends = ({ quotaNode: node }: typeof queue): boolean =>
    node.cell(flavorResource).used > node.cell(flavorResource).kept;
  const queues = state.queues.inCohortTree(queue).filter((other) => other === queue || (!isAtLimit && lends(other)));
  const share = ({ reservation }: WorkloadInfo): number => reservation?.usage.get(flavorResource) ?? 0;
  const isFirst = ({ reservation }: WorkloadInfo): number =>
    Number(reservation?.queue === queue || reservation?.queue.quotaNode.cell(flavorResource).isBorrowing);
  return queues
    .flatMap(({ usage }) => [...usage.workloads].filter(share))
    .sort((a, b) => isFirst(b) - isFirst(a) || share(b) - share(a) || (a.key < b.key ? -1 : 1));
}

function quotaShortage(
  { queue }: AdmissionAttempt,
  flavorResource: FlavorResource,
  amount: number,
  holders: readonly WorkloadInfo[],
): QuotaShortage {
  const [flavor, resource] = splitFlavorResource(flavorResource);
  const show = (value: number): string => formatAmount(resource, Math.max(0, value));
  const { available, ceiling } = queue.quotaNode.cell(flavorResource);
  return {
    ...{ flavor, resource, needs: show(amount), free: show(available), most: show(ceiling) },
    isBeyondReach: amount > ceiling,
    holders: holders.slice(0, MAX_HOLDERS).map(({ workload, reservation }) => ({
      job: jobOf(workload),
      clusterQueue: reservation?.queue.name ?? '',
      amount: show(reservation?.usage.get(flavorResource) ?? 0),
      borrows: reservation?.queue.quotaNode.cell(flavorResource).isBorrowing === true,
    })),
    holderCount: holders.length,
  };
}

export function competitorOf({ occupancy }: State, info: WorkloadInfo): Competitor {
  return { job: jobOf(info.workload), info, occupants: occupancy.occupantsOf(info.key) };
}

function competitorsOn(state: State, { node, lacks }: NearMiss): Competitor[] {
  const weight = ({ shape, pods = 1 }: Occupant): number =>
    pods * lacks.reduce((sum, { resource, needs }) => sum + (shape.requests.get(resource) ?? 0) / needs, 0);
  const leavers = [...node.occupants].filter((occupant) => !occupant.permanent && weight(occupant) > 0);
  const owners = Map.groupBy(leavers, (occupant) => state.workloads.get(occupant.workload ?? '') ?? occupant);
  const total = (occupants: readonly Occupant[]): number => occupants.reduce((sum, each) => sum + weight(each), 0);
  return [...owners]
    .sort(([, a], [, b]) => total(b) - total(a))
    .flatMap(([owner, occupants]): Competitor | Competitor[] => {
      if ('key' in owner) return competitorOf(state, owner);
      const { namespace, podName: name } = owner.shape;
      return name ? { job: { kind: 'Pod', namespace, name }, info: undefined, occupants } : [];
    });
}
