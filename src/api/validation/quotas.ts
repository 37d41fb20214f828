import type { ClusterQueue, ClusterQueueSpec, Cohort, ResourceGroup } from '../kueue/index.ts';
import type { FieldError } from '../meta.ts';
import { nanosOf, type Quantity } from '../quantity.ts';
import { equivalent } from './equivalence.ts';
import { introduced, quoted } from './errors.ts';
import { labelKey, labelSelector } from './labels.ts';
import { amount, check, listOf, object, type Shape, text, wrong } from './shape.ts';

const MAX_FLAVORS = 256;
const MAX_RESOURCES = 256;
const MAX_PAIRS = 512;

type Quota = ResourceGroup['flavors'][number]['resources'][number];
type QuotaRule = (quota: Quota, path: string) => Iterable<FieldError>;

/** Quantities round up to a billionth, so every positive weight up to that is exactly one. */
const weight: Shape = (value) =>
  amount(value) ?? (nanosOf(value as Quantity) === 1n ? wrong('must be 0 or more than 1n') : undefined);

const quota = object({ name: text, nominalQuota: amount }, { borrowingLimit: amount, lendingLimit: amount });
const group = object({
  coveredResources: listOf(labelKey),
  flavors: listOf(object({ name: text, resources: listOf(quota) })),
});
const shared = { resourceGroups: listOf(group), fairSharing: object({}, { weight }) };
const checks = object({ admissionChecks: listOf(object({ name: text }, { onFlavors: listOf(text) })) });

const cohortShape = object({}, { spec: object({}, { ...shared, parentName: text }) });
const queueShape = object(
  {},
  {
    spec: object(
      {},
      { ...shared, cohortName: text, namespaceSelector: labelSelector, admissionChecksStrategy: checks },
    ),
  },
);

export function validateCohort(next: Cohort, old?: Cohort): FieldError[] {
  return introduced(cohortErrors, next, old);
}

export function validateClusterQueue(next: ClusterQueue, old?: ClusterQueue): FieldError[] {
  const errors = introduced(queueErrors, next, old);
  if (old && !equivalent(next?.spec?.concurrentAdmissionPolicy, old.spec?.concurrentAdmissionPolicy)) {
    errors.push({ path: 'spec.concurrentAdmissionPolicy', message: 'cannot be changed' });
  }
  if (queueShape(next)) return errors;
  return [...errors, ...checkFlavorErrors(next.spec ?? {}, queueShape(old) ? undefined : old?.spec)];
}

function cohortErrors(cohort: Cohort): FieldError[] {
  if (cohortShape(cohort)) return check(cohortShape, cohort);
  const { resourceGroups = [], parentName } = cohort.spec ?? {};
  return [...groupErrors(resourceGroups, parentName ? () => [] : limitsNeed('spec.parentName'))];
}

function queueErrors(queue: ClusterQueue): FieldError[] {
  if (queueShape(queue)) return check(queueShape, queue);
  const { resourceGroups = [], cohortName } = queue.spec ?? {};
  return [
    ...groupErrors(resourceGroups, cohortName ? lendingErrors : limitsNeed('spec.cohortName')),
    ...sizeErrors(resourceGroups),
  ];
}

function* groupErrors(groups: ResourceGroup[], quotaErrors: QuotaRule): Generator<FieldError> {
  const resources = new Set<string>();
  const flavors = new Set<string>();
  for (const [g, group] of groups.entries()) {
    const path = `spec.resourceGroups[${g}]`;
    for (const [r, name] of group.coveredResources.entries())
      yield* claim(resources, name, `${path}.coveredResources[${r}]`);
    for (const [f, flavor] of group.flavors.entries()) {
      yield* claim(flavors, flavor.name, `${path}.flavors[${f}].name`);
      const listPath = `${path}.flavors[${f}].resources`;
      yield* orderErrors(flavor.resources, group.coveredResources, listPath);
      for (const [r, quota] of flavor.resources.entries()) yield* quotaErrors(quota, `${listPath}[${r}]`);
    }
  }
}

function* claim(seen: Set<string>, name: string, path: string): Generator<FieldError> {
  if (seen.has(name)) yield { path, message: `${quoted(name)} can be listed only once, in one resource group` };
  seen.add(name);
}

function* orderErrors(quotas: Quota[], covered: string[], path: string): Generator<FieldError> {
  if (quotas.length !== covered.length) yield { path, message: 'needs exactly one quota per covered resource' };
  for (const [r, name] of covered.slice(0, quotas.length).entries()) {
    if (quotas[r]?.name === name) continue;
    yield { path: `${path}[${r}].name`, message: `must be ${quoted(name)}, in the order of coveredResources` };
  }
}

function limitsNeed(field: string): QuotaRule {
  return (quota, path) =>
    (['borrowingLimit', 'lendingLimit'] as const)
      .filter((limit) => quota[limit] !== undefined)
      .map((limit) => ({ path: `${path}.${limit}`, message: `needs ${field}, since there is nobody to share with` }));
}

function* lendingErrors({ lendingLimit = 0, nominalQuota }: Quota, path: string): Generator<FieldError> {
  if (nanosOf(lendingLimit) <= nanosOf(nominalQuota)) return;
  yield { path: `${path}.lendingLimit`, message: `${lendingLimit} exceeds the nominalQuota of ${nominalQuota}` };
}

function* sizeErrors(groups: ResourceGroup[]): Generator<FieldError> {
  const path = 'spec.resourceGroups';
  yield* atMost(MAX_FLAVORS, groups.flatMap((group) => group.flavors).length, 'flavors', path);
  yield* atMost(MAX_RESOURCES, groups.flatMap((group) => group.coveredResources).length, 'covered resources', path);
  for (const [g, { flavors, coveredResources }] of groups.entries()) {
    yield* atMost(MAX_PAIRS, flavors.length * coveredResources.length, 'pairs of flavor and resource', `${path}[${g}]`);
  }
}

function* atMost(limit: number, count: number, what: string, path: string): Generator<FieldError> {
  if (count > limit) yield { path, message: `has ${count} ${what}; the most is ${limit}` };
}

/** A rule that names a missing flavor is let stand until the rule or the queue's flavors change. */
function* checkFlavorErrors(spec: ClusterQueueSpec, old: ClusterQueueSpec | undefined): Generator<FieldError> {
  const flavors = flavorsOf(spec);
  const oldRules = old && sameMembers(flavors, flavorsOf(old)) ? old.admissionChecksStrategy?.admissionChecks : [];
  for (const [i, { name, onFlavors = [] }] of (spec.admissionChecksStrategy?.admissionChecks ?? []).entries()) {
    if (oldRules?.some((rule) => rule.name === name && sameMembers(new Set(rule.onFlavors), new Set(onFlavors))))
      continue;
    for (const [f, flavor] of onFlavors.entries()) {
      if (flavors.has(flavor)) continue;
      const path = `spec.admissionChecksStrategy.admissionChecks[${i}].onFlavors[${f}]`;
      yield { path, message: `${quoted(flavor)} is not a flavor of this queue` };
    }
  }
}

function flavorsOf({ resourceGroups = [] }: ClusterQueueSpec): Set<string> {
  return new Set(resourceGroups.flatMap((group) => group.flavors.map((flavor) => flavor.name)));
}

function sameMembers(a: Set<string>, b: Set<string>): boolean {
  return a.size === b.size && a.isSubsetOf(b);
}
