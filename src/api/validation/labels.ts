import type { LabelSelector, Requirement } from '../selectors.ts';
import { isLabelKey, isLabelValue } from './names.ts';
import { everyField, listOf, mapOf, object, type Shape, text, where, wrong } from './shape.ts';

const NAME = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end";
const KEY = `the key must be ${NAME}, after an optional prefix such as example.com/`;
const MAX_ANNOTATION_BYTES = 256 * 1024;

export const labelKey = where(isLabelKey, KEY);
export const labelValue = where(isLabelValue, `the value must be empty or ${NAME}`);
export const labels = mapOf(labelKey, labelValue);

/** Unlike a label's, the prefix of an annotation's key may have capitals. */
const annotationEntries = mapOf((key) => labelKey(String(key).toLowerCase()), text);

export const annotations: Shape = (value) => annotationEntries(value) ?? sizeError(value as Record<string, string>);

function sizeError(entries: Record<string, string>): ReturnType<Shape> {
  const bytes = Object.entries(entries).reduce((sum, [key, value]) => sum + key.length + Buffer.byteLength(value), 0);
  return bytes > MAX_ANNOTATION_BYTES ? wrong('must not exceed 256 KiB in all') : undefined;
}

/** An empty key tolerates every taint. */
export const tolerationKeys = listOf(object({}, { key: (key) => (key === '' ? undefined : labelKey(key)) }));

const requirementFields = everyField<Requirement>({ key: labelKey, operator: text }, { values: listOf(labelValue) });

function operatorError({ operator, values = [] }: Requirement): ReturnType<Shape> {
  if (operator === 'In' || operator === 'NotIn') {
    return values.length > 0 ? undefined : [{ path: '.values', message: `is required with operator ${operator}` }];
  }
  if (operator === 'Exists' || operator === 'DoesNotExist') {
    return values.length === 0 ? undefined : [{ path: '.values', message: `must be empty with operator ${operator}` }];
  }
  return [{ path: '.operator', message: 'must be In, NotIn, Exists or DoesNotExist' }];
}

export const labelSelector = everyField<LabelSelector>(
  {},
  {
    matchLabels: labels,
    matchExpressions: listOf((value) => requirementFields(value) ?? operatorError(value as Requirement)),
  },
);
