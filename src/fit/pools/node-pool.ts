/**
 * The cluster does not show instance types, prices or stock. So a NodePool can be proved unable to launch a node for a
 * pod, but never able.
 */
import { type MinValuesPolicy, type NodePool, readyCondition } from '../../api/karpenter.ts';
import type { Labels } from '../../api/meta.ts';
import type { Amounts } from '../../api/quantity.ts';
import { untolerated } from '../../api/taints.ts';
import type { PodShape } from '../model/shape.ts';
import { demandOf } from './demand.ts';
import { mayBeWellKnown } from './label-keys.ts';
import { type NodeTemplate, templateOf } from './node-template.ts';
import type { PoolRefutation } from './refutation.ts';
import { allowsAbsence, countValues, describeValueSet, intersect, overlaps } from './requirement.ts';
import { labelExpressions, type Requirements, requirementsOf } from './requirements.ts';

export { describePoolRefutation, type PoolRefutation } from './refutation.ts';

export type PoolVerdict =
  /** The room under the pool's limits holds at most `pods` such pods, at least 1. `limit` is the one that bounds it. */
  { kind: 'possible'; pods: number; limit?: PoolRefutation } | { kind: 'refuted'; cause: PoolRefutation };

const UNBOUNDED: PoolVerdict = Object.freeze({ kind: 'possible', pods: Number.POSITIVE_INFINITY });

/** Every node has some of these, whether or not its pods ask for any. */
const ON_EVERY_NODE = new Set(['cpu', 'memory']);

/** The work of `judgePool` for a pod. */
export function judgingWork({ spec }: PodShape): number {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  let work =
    50 + (spec.tolerations?.length ?? 0) + 10 * Object.keys(spec.nodeSelector ?? {}).length * (terms.length || 1);
  for (const { matchExpressions = [] } of terms)
    for (const { values = [] } of matchExpressions) work += 20 + values.length;
  return work;
}

/** Whether the pool could ever make a node with these labels. Readiness, limits, taints and `minValues` play no part. */
export function canLaunch(pool: NodePool, nodeLabels: Labels | undefined): boolean {
  if (whyRetired(pool)) return false;
  const template = templateOf(pool);
  const wanted = requirementsOf(labelExpressions(nodeLabels));
  return !template || !wanted || !conflict(template, wanted);
}

/** Lasting causes come first, so `not-ready` and `limit` mean that the pool suits the pod otherwise. */
export function judgePool(pool: NodePool, shape: PodShape, policy: MinValuesPolicy): PoolVerdict {
  const template = templateOf(pool);
  const cause = whyRetired(pool) ?? (template && (whyUnsuited(template, shape, policy) ?? whyUnready(pool)));
  if (cause) return { kind: 'refuted', cause };
  return template ? roomUnderLimits(template, shape.requests) : UNBOUNDED;
}

function whyRetired({ metadata, spec }: NodePool): PoolRefutation | undefined {
  if (metadata.deletionTimestamp) return { kind: 'deleting' };
  return typeof spec?.replicas === 'number' ? { kind: 'static' } : undefined;
}

/** A pool that Karpenter has yet to report on is given the benefit of the doubt. */
function whyUnready({ status }: NodePool): PoolRefutation | undefined {
  const ready = readyCondition(status);
  return ready && ready.status !== 'True' ? { kind: 'not-ready', reason: ready.reason } : undefined;
}

function whyUnsuited(template: NodeTemplate, { spec }: PodShape, policy: MinValuesPolicy): PoolRefutation | undefined {
  const demand = demandOf(spec);
  if (demand.kind === 'refuted') return demand.cause;
  const taint = untolerated(template.taints, spec.tolerations);
  if (taint) return { kind: 'taint', taint };
  const causes = demand.choices.map(
    (choice) => conflict(template, choice) ?? (policy === 'strict' ? tooFewValues(template, choice) : undefined),
  );
  if (causes.includes(undefined)) return undefined;
  // A term that fails on minValues alone came closest.
  return causes.find((cause) => cause?.kind === 'min-values') ?? causes[0];
}

function conflict({ requirements, nodeClassGroup }: NodeTemplate, wanted: Requirements): PoolRefutation | undefined {
  for (const [key, set] of wanted) {
    const allowed = requirements.get(key);
    if (allowed && !overlaps(allowed, set)) {
      return { kind: 'no-overlap', key, pool: describeValueSet(allowed), pod: describeValueSet(set) };
    }
    if (!allowed && !allowsAbsence(set) && !mayBeWellKnown(key, nodeClassGroup)) return { kind: 'undefined-key', key };
  }
  return undefined;
}

function tooFewValues({ requirements }: NodeTemplate, wanted: Requirements): PoolRefutation | undefined {
  for (const [key, allowed] of requirements) {
    if (allowed.minValues <= 0) continue;
    const remaining = countValues(intersect(allowed, wanted.get(key) ?? allowed));
    if (remaining < allowed.minValues) return { kind: 'min-values', key, needed: allowed.minValues, remaining };
  }
  return undefined;
}

/**
 * Limits cap capacity, and a node is at least as large as its pods' requests. A pool that is over any limit launches
 * nothing. A limit on `nodes` bounds no number of pods until it is reached, since a node may be of any size.
 */
function roomUnderLimits({ limits }: NodeTemplate, requests: Amounts): PoolVerdict {
  let tightest: Extract<PoolVerdict, { kind: 'possible' }> = { kind: 'possible', pods: Number.POSITIVE_INFINITY };
  for (const { resource, limit, used } of limits) {
    const needed = resource === 'nodes' ? 1 : (requests.get(resource) ?? 0);
    const cause: PoolRefutation = { kind: 'limit', resource, limit, used, needed };
    const room = limit - used;
    if (room < needed || (room === 0 && ON_EVERY_NODE.has(resource))) return { kind: 'refuted', cause };
    if (resource === 'nodes' || needed === 0) continue;
    const pods = Math.floor(room / needed);
    if (pods < tightest.pods) tightest = { kind: 'possible', pods, limit: cause };
  }
  return tightest;
}
