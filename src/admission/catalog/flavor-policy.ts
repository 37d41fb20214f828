import { ELASTIC, FIT_MODE } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import type { FieldError } from '../../api/meta.ts';
import { nodeGroupsErrors } from '../../api/validation/resource-flavor.ts';
import type { Catalog, FitMode, Policy } from './catalog.ts';
import { type Elasticity, elasticityOf } from './elasticity.ts';

/** Weakest first. */
const MODES: readonly FitMode[] = ['off', 'advise', 'enforce'];

/** How the nodes are checked for a pod set on its flavors. */
export interface FitPolicy {
  readonly mode: FitMode;

  readonly elasticity: Elasticity;
}

/** An annotation beats the default. Where the flavors' annotations differ, the more lenient applies. */
export function fitPolicy(
  flavors: readonly ResourceFlavor[],
  clusterQueue: string,
  catalog: Catalog,
  policy: Policy,
): FitPolicy {
  const says = (key: string, value: string): boolean => flavors.some((f) => f.metadata.annotations?.[key] === value);
  return {
    mode: MODES.find((mode) => says(FIT_MODE, mode)) ?? policy.fit,
    elasticity: elasticityOf(flavors, clusterQueue, catalog),
  };
}

/** Whether lack of room keeps a pod set waiting, and its pods are steered. */
export function needsRoom({ mode, elasticity }: FitPolicy): boolean {
  return mode === 'enforce' && elasticity.kind === 'fixed';
}

export function annotationErrors(flavor: ResourceFlavor): FieldError[] {
  const allowed: Record<string, readonly string[]> = { [FIT_MODE]: MODES, [ELASTIC]: ['true', 'false'] };
  const errors = Object.entries(allowed).flatMap(([key, values]) => {
    const value = flavor.metadata.annotations?.[key];
    if (value === undefined || values.includes(value)) return [];
    return { path: `metadata.annotations[${key}]`, message: `must be one of ${values.join(', ')}` };
  });
  return [...errors, ...nodeGroupsErrors(flavor)];
}
