/** The building blocks of the schemas: Kubernetes' scalar formats, its list types and its common structures. */
import { z } from 'zod';
import type { Condition } from '../conditions.ts';
import type { Taint, Toleration } from '../core.ts';
import type { LabelSelector } from '../selectors.ts';

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const SUBDOMAIN = `${LABEL}(\\.${LABEL})*`;
const NUMBER = '(\\+|-)?(([0-9]+(\\.[0-9]*)?)|(\\.[0-9]+))';

export const text = z.string();
export const textMap = z.record(text, text);
export const dnsLabel = text.max(63).regex(new RegExp(`^${LABEL}$`));
export const dnsSubdomain = text.max(253).regex(new RegExp(`^${SUBDOMAIN}$`));
export const labelKey = text.regex(new RegExp(`^(${SUBDOMAIN}/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$`));
export const time = text.meta({ format: 'date-time' });
export const int32 = z.int().meta({ format: 'int32' });
export const int64 = z.int().meta({ format: 'int64' });
export const quantity = z.union([z.int(), text]).meta({
  'x-kubernetes-int-or-string': true,
  pattern: `^${NUMBER}(([KMGTPE]i)|[numkMGTPE]|([eE]${NUMBER}))?$`,
});
export const resourceList = z.record(text, quantity);

/** A list that server-side apply merges item by item, and in which the keys are unique. */
export function keyedList<T extends z.ZodType>(item: T, ...keys: (keyof z.input<T> & string)[]): z.ZodArray<T> {
  return z.array(item).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': keys });
}

/** A list that server-side apply replaces whole. */
export function atomicList<T extends z.ZodType>(item: T): z.ZodArray<T> {
  return z.array(item).meta({ 'x-kubernetes-list-type': 'atomic' });
}

export function setOf<T extends z.ZodType>(item: T): z.ZodArray<T> {
  return z.array(item).meta({ 'x-kubernetes-list-type': 'set' });
}

export const ATOMIC_MAP = { 'x-kubernetes-map-type': 'atomic' };

/** CEL rules for `.meta()`, each under the message that its failure gives. */
export function rules(byMessage: Record<string, string>): z.GlobalMeta {
  return { 'x-kubernetes-validations': Object.entries(byMessage).map(([message, rule]) => ({ rule, message })) };
}

/** CEL: an optional field is as it was. Comparing with `?.` is shorter, but the API server prices that as unbounded. */
export function unchanged(path: string): string {
  return `(has(self.${path}) ? has(oldSelf.${path}) && self.${path} == oldSelf.${path} : !has(oldSelf.${path}))`;
}

export const IMMUTABLE = rules({ 'cannot be changed': 'self == oldSelf' });

const condition: z.ZodType<Condition, Condition> = z.object({
  type: labelKey.max(316).describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: text
    .min(1)
    .max(1024)
    .regex(/^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$/)
    .describe('Why, as one word for programs.'),
  message: text.max(32768).describe('Why, for people.'),
  lastTransitionTime: time.describe('When the status last changed.'),
  observedGeneration: int64.min(0).optional().describe('The generation of the object that was judged.'),
});

export const conditions = keyedList(condition, 'type').max(16);

export const labelSelector: z.ZodType<LabelSelector, LabelSelector> = z
  .object({
    matchLabels: textMap.optional().describe('Labels that must all be present with these values.'),
    matchExpressions: atomicList(
      z.object({
        key: text.describe('The label to test.'),
        operator: text.describe('In, NotIn, Exists or DoesNotExist.'),
        values: atomicList(text).optional().describe('The values for In and NotIn.'),
      }),
    )
      .optional()
      .describe('Tests that must all pass.'),
  })
  .meta(ATOMIC_MAP);

const EFFECTS = "['NoSchedule', 'PreferNoSchedule', 'NoExecute']";
const BAD_EFFECT = 'effect must be NoSchedule, PreferNoSchedule or NoExecute';

export const taint: z.ZodType<Taint, Taint> = z
  .object({
    key: text.describe('The key of the taint.'),
    value: text.optional().describe('The value of the taint.'),
    effect: text.describe('NoSchedule, PreferNoSchedule or NoExecute.'),
    timeAdded: time.optional().describe('When the taint was put on.'),
  })
  .meta(rules({ [BAD_EFFECT]: `self.effect in ${EFFECTS}` }));

const toleration: z.ZodType<Toleration, Toleration> = z
  .object({
    key: text.optional().describe('The taint key to tolerate; every key if left out.'),
    operator: text.optional().describe('Equal (the default) or Exists.'),
    value: text.optional().describe('The taint value that Equal matches.'),
    effect: text.optional().describe('The effect to tolerate; every effect if left out.'),
    tolerationSeconds: int64.optional().describe('How long a pod stays on a node after a NoExecute taint appears.'),
  })
  .meta(
    rules({
      'use operator Equal with a key, or operator Exists with no value':
        "has(self.operator) && self.operator != 'Equal' ? self.operator == 'Exists' && !has(self.value) : has(self.key)",
      [BAD_EFFECT]: `!has(self.effect) || self.effect in ${EFFECTS}`,
      'tolerationSeconds needs effect NoExecute':
        "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
    }),
  );

export const tolerations = atomicList(toleration).max(8);
