import type { ResourceFlavor } from '../kueue/index.ts';
import type { FieldError } from '../meta.ts';
import { introduced } from './errors.ts';
import { labelKey, labels, labelValue, tolerationKeys } from './labels.ts';
import { check, listOf, object, where } from './shape.ts';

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

function* flavorErrors(flavor: ResourceFlavor): Generator<FieldError> {
  if (shape(flavor)) {
    yield* check(shape, flavor);
    return;
  }
  const seen = new Set<string>();
  for (const [i, { key, effect }] of (flavor.spec?.nodeTaints ?? []).entries()) {
    const id = `${key}:${effect}`;
    if (seen.has(id)) yield { path: `spec.nodeTaints[${i}]`, message: `repeats the key and effect ${id}` };
    seen.add(id);
  }
}
