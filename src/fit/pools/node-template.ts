import type { Taint } from '../../api/core.ts';
import type { NodePool, PoolRequirement } from '../../api/karpenter.ts';
import { own } from '../../api/meta.ts';
import { amountOrZero, parseNanos } from '../../api/quantity.ts';
import { LIFECYCLE_LABELS, NODE_POOL_LABEL } from './label-keys.ts';
import { labelExpressions, type Requirements, requirementsOf } from './requirements.ts';

export interface PoolLimit {
  readonly resource: string;
  readonly limit: number;
  readonly used: number;
}

/** What a NodePool says of the nodes that it may launch. */
export interface NodeTemplate {
  readonly requirements: Requirements;
  readonly taints: readonly Taint[];
  readonly nodeClassGroup: string | undefined;
  readonly limits: readonly PoolLimit[];
}

const templates = new WeakMap<NodePool, NodeTemplate | undefined>();

/** Undefined for a malformed pool. It is read once per object, which must therefore not be changed in place. */
export function templateOf(pool: NodePool): NodeTemplate | undefined {
  if (!templates.has(pool)) templates.set(pool, read(pool));
  return templates.get(pool);
}

function read(pool: NodePool): NodeTemplate | undefined {
  const template = pool.spec?.template;
  if (!template?.spec) return undefined;
  const { requirements: listed, taints, nodeClassRef } = template.spec;
  if (!isListOf(listed ?? [], isExpression) || !isListOf(taints ?? [], isTaint)) return undefined;
  const labels = labelExpressions(template.metadata?.labels);
  const { group, kind, name } = nodeClassRef ?? {};
  const classLabel = isText(group) && isText(kind) && isText(name) && { [`${group}/${kind.toLowerCase()}`]: name };
  const stamped = labelExpressions({
    ...Object.fromEntries(LIFECYCLE_LABELS.map((key) => [key, 'true'])),
    ...classLabel,
    [NODE_POOL_LABEL]: pool.metadata.name,
  });
  // Karpenter's own labels replace the template's.
  const kept = labels.filter(({ key }) => !stamped.some((label) => label.key === key));
  const requirements = kept.every(isExpression) ? requirementsOf([...(listed ?? []), ...kept, ...stamped]) : undefined;
  const nodeClassGroup = isText(group) ? group : undefined;
  return requirements && { requirements, taints: taints ?? [], nodeClassGroup, limits: limitsOf(pool) };
}

/** A limit that is no quantity limits nothing. */
function limitsOf({ spec, status }: NodePool): PoolLimit[] {
  return Object.entries(spec?.limits ?? {})
    .filter(([, limit]) => isQuantity(limit))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([resource, limit]) => {
      const used = own(status?.resources ?? {}, resource);
      return {
        resource,
        limit: amountOrZero(resource, limit),
        used: isQuantity(used) ? amountOrZero(resource, used) : 0,
      };
    });
}

function isQuantity(value: unknown): value is string | number {
  return (isText(value) || typeof value === 'number') && parseNanos(value) !== undefined;
}

function isExpression(expression: PoolRequirement): boolean {
  if (!isText(expression?.key)) return false;
  const { values = [], minValues = 0 } = expression;
  return isListOf(values, isText) && Number.isSafeInteger(minValues);
}

function isTaint(taint: Taint): boolean {
  return isText(taint?.key) && isText(taint.effect);
}

function isListOf<T>(list: readonly T[], isItem: (item: T) => boolean): boolean {
  return Array.isArray(list) && list.every(isItem);
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}
