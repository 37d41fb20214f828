import { NODE_GROUPS } from '../keys.ts';
import type { ResourceFlavor } from '../kueue/index.ts';
import type { FieldError } from '../meta.ts';
import { introduced } from './errors.ts';
import { labelKey, labels, labelValue, tolerationKeys } from './labels.ts';
import { check, listOf, object, where } from './shape.ts';

const MAX_NODE_GROUPS_LENGTH = 4096;
const EFFECTS = new Set<unknown>(['NoSchedule', 'PreferNoSchedule', 'NoExecute']);

const effect = where((value) => EFFECTS.has(value), 'must be NoSchedule, PreferNoSchedule or NoExecute');
const taint = object({ key: labelKey, effect }, { value: labelValue });
const shape = object(
  {},
  { spec: object({}, { nodeLabels: labels, nodeTaints: listOf(taint), tolerations: tolerationKeys }) },
);

export function validateResourceFlavor(next: ResourceFlavor, old?: ResourceFlavor): FieldError[] {
  return introduced(flavorErrors, next, old);
}

/** The names and patterns in its annotation. Undefined if it has none. */
export function nodeGroupsListedBy(flavor: ResourceFlavor): string[] | undefined {
  const value = flavor.metadata?.annotations?.[NODE_GROUPS];
  return typeof value === 'string' ? value.split(/[\s,]+/).filter(Boolean) : undefined;
}

export function nodeGroupsErrors(flavor: ResourceFlavor): FieldError[] {
  const path = `metadata.annotations[${NODE_GROUPS}]`;
  const listed = nodeGroupsListedBy(flavor);
  if (listed?.length === 0) return [{ path, message: 'must list at least one node group, as in "gpu-a,gpu-b*"' }];
  const message = `must have at most ${MAX_NODE_GROUPS_LENGTH} characters; a * stands for any part of a name`;
  return listed && listed.join().length > MAX_NODE_GROUPS_LENGTH ? [{ path, message }] : [];
}

function* flavorErrors(flavor: ResourceFlavor): Generator<FieldError> {
  if (shape(flavor)) {
    yield* check(shape, flavor);
    return;
  }
  yield* nodeGroupsErrors(flavor);
  const seen = new Set<string>();
  for (const [i, { key, effect }] of (flavor.spec?.nodeTaints ?? []).entries()) {
    const id = `${key}:${effect}`;
    if (seen.has(id)) yield { path: `spec.nodeTaints[${i}]`, message: `repeats the key and effect ${id}` };
    seen.add(id);
  }
}
