import type { PodTemplate } from '../../api/core.ts';
import type { MinValuesPolicy, NodePool } from '../../api/karpenter.ts';
import { futurePod, type PodDefaults } from '../model/future-pod.ts';
import { shapeOf } from '../model/shape.ts';
import { judgePool, type PoolVerdict } from '../pools/node-pool.ts';
import type { Loose } from './checker.ts';

export interface PoolOptions {
  /** `strict` by default, as in Karpenter. */
  minValuesPolicy?: MinValuesPolicy;
  defaults?: Loose<PodDefaults>;
}

/** Whether a Karpenter NodePool is ruled out for a pod, or for the pods that a template will become. */
export function checkPool(
  pool: Loose<NodePool>,
  pod: Loose<PodTemplate> | undefined,
  { minValuesPolicy = 'strict', defaults = {} }: PoolOptions = {},
): PoolVerdict {
  const { metadata, spec } = (pod ?? {}) as Partial<PodTemplate>;
  if (!pool.metadata?.name) throw new TypeError('a NodePool has no metadata.name');
  if (!Array.isArray(spec?.containers)) throw new TypeError('the pod has no spec.containers');
  if (minValuesPolicy !== 'strict' && minValuesPolicy !== 'best-effort') {
    throw new RangeError(`minValuesPolicy must be strict or best-effort, not ${JSON.stringify(minValuesPolicy)}`);
  }
  // Copies, since what is read is remembered per object and a caller may change theirs between calls.
  const shape = shapeOf('default', metadata?.labels ?? {}, { ...futurePod(spec, defaults as PodDefaults) });
  return judgePool({ ...pool } as NodePool, shape, minValuesPolicy);
}
