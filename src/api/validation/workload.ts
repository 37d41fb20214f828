import { trueCondition } from '../conditions.ts';
import { expectedDurationErrors } from '../expected-duration.ts';
import { ADMISSION_GATED_BY, ELASTIC_JOB } from '../keys.ts';
import type { Admission, PodSet, PodSetAssignment, Workload, WorkloadStatus } from '../kueue/index.ts';
import type { FieldError } from '../meta.ts';
import { nanosOf } from '../quantity.ts';
import { validateAdmissionGates } from './admission-gates.ts';
import { equivalent } from './equivalence.ts';
import { introduced, keyStep, quoted } from './errors.ts';
import { annotations, labels, tolerationKeys } from './labels.ts';
import { validatePodTemplate } from './pod-template.ts';
import { amount, check, integer, listOf, mapOf, object, text, where } from './shape.ts';

const REPLACEMENT_FOR = 'kueue.x-k8s.io/workload-slice-replacement-for';
const DEFAULT_POD_SET = 'main';

const positive = where((value) => Number.isInteger(value) && Number(value) > 0, 'must be more than 0');
const topologyRequest = object(
  {},
  { podSetSliceSize: positive, podsetSliceRequiredTopologyConstraints: listOf(object({ size: positive })) },
);
const podSetUpdate = object({}, { labels, annotations, nodeSelector: labels, tolerations: tolerationKeys });

/** What the rules below rely on. The CRD guarantees all of it for a stored Workload. */
const outline = object(
  { metadata: object({}, { annotations: mapOf(text, text) }) },
  {
    spec: object({}, { podSets: listOf(object({}, { name: text, count: integer })) }),
    status: object(
      {},
      {
        conditions: listOf(object({ type: text, status: text })),
        admission: object({}, { podSetAssignments: listOf(object({}, { name: text, count: integer })) }),
        reclaimablePods: listOf(object({ name: text, count: integer })),
        admissionChecks: listOf(object({ name: text }, { podSetUpdates: listOf(object({ name: text })) })),
        clusterName: text,
        nominatedClusterNames: listOf(text),
      },
    ),
  },
);

/** Checks a new Workload, or with `old` a change to one or to its status. */
export function validateWorkload(next: Workload, old?: Workload): FieldError[] {
  if (outline(next)) return check(outline, next);
  const stored = outline(old) ? undefined : old;
  const gates = [next, stored].map((workload) => workload?.metadata.annotations?.[ADMISSION_GATED_BY]);
  return [
    ...introduced((workload) => [...specErrors(workload), ...statusErrors(workload, stored)], next, stored),
    ...validateAdmissionGates(gates[0], gates[1], stored !== undefined),
    ...expectedDurationErrors(next, stored),
    ...(stored ? changeErrors(next, stored) : []),
  ];
}

function* specErrors(workload: Workload): Generator<FieldError> {
  const podSets = podSetsOf(workload);
  if (podSets.length === 0) yield { path: 'spec.podSets', message: 'needs at least one pod set' };
  const partial = podSets.filter((podSet) => podSet.minCount !== undefined).length;
  if (partial > 1) yield { path: 'spec.podSets', message: 'only one pod set can have minCount' };
  if (partial > 0 && isElastic(workload))
    yield { path: 'spec.podSets', message: 'an elastic job cannot have minCount' };
  for (const [i, podSet] of podSets.entries()) {
    yield* validatePodTemplate(podSet.template, `spec.podSets[${i}].template`);
    yield* sliceErrors(podSet, `spec.podSets[${i}].topologyRequest`);
  }
}

function sliceErrors({ topologyRequest: request }: PodSet, path: string): FieldError[] {
  if (request === undefined) return [];
  if (topologyRequest(request)) return check(topologyRequest, request, path);
  if ((request.podSetSliceSize === undefined) === (request.podSetSliceRequiredTopology === undefined)) return [];
  return [{ path: `${path}.podSetSliceSize`, message: 'must be set together with podSetSliceRequiredTopology' }];
}

function* statusErrors(workload: Workload, old: Workload | undefined): Generator<FieldError> {
  const { admission, admissionChecks = [], reclaimablePods = [] } = workload.status ?? {};
  const counts = countsOf(workload);
  if (isReserved(workload)) yield* admissionErrors(admission, counts);
  for (const [c, { podSetUpdates = [] }] of admissionChecks.entries()) {
    for (const [u, update] of podSetUpdates.entries()) {
      const path = `status.admissionChecks[${c}].podSetUpdates[${u}]`;
      yield* referenceErrors(update.name, counts, path);
      yield* check(podSetUpdate, update, path);
    }
  }
  for (const { name, count } of reclaimablePods) {
    const path = `status.reclaimablePods${keyStep(name)}`;
    yield* referenceErrors(name, counts, path);
    // A scale-down is written to the spec first, which leaves this count behind for a moment.
    if (isElastic(workload) && reclaimed(old, name) === count) continue;
    const limit = counts.get(name) ?? count;
    if (count > limit) yield { path: `${path}.count`, message: `${count} exceeds the pod set's count of ${limit}` };
  }
}

function* admissionErrors(admission: Admission | undefined, counts: Map<string, number>): Generator<FieldError> {
  if (!admission) yield { path: 'status.admission', message: 'is required while QuotaReserved is True' };
  for (const [i, assignment] of (admission?.podSetAssignments ?? []).entries()) {
    const path = `status.admission.podSetAssignments[${i}]`;
    yield* referenceErrors(assignment.name ?? DEFAULT_POD_SET, counts, path);
    yield* usageErrors(assignment, `${path}.resourceUsage`);
  }
}

const usage = mapOf(text, amount);

/** Counts in bigint, since a large gang's bytes can pass the range in which a number is exact. */
function usageErrors({ resourceUsage = {}, count = 0 }: PodSetAssignment, path: string): FieldError[] {
  if (usage(resourceUsage)) return check(usage, resourceUsage, path);
  return Object.entries(resourceUsage).flatMap(([resource, quantity]) => {
    const unit = resource === 'cpu' ? 1_000_000n : 1_000_000_000n;
    if (count <= 0 || ((nanosOf(quantity) + unit - 1n) / unit) % BigInt(count) === 0n) return [];
    return { path: path + keyStep(resource), message: `${quantity} does not divide evenly among ${count} pods` };
  });
}

function* referenceErrors(name: string, counts: Map<string, number>, path: string): Generator<FieldError> {
  if (!counts.has(name)) yield { path: `${path}.name`, message: `there is no pod set ${quoted(name)}` };
}

function* changeErrors(next: Workload, old: Workload): Generator<FieldError> {
  if (isReserved(old)) yield* podSetChangeErrors(podSetsOf(next), podSetsOf(old));
  if (isReserved(old) && isReserved(next)) yield* reclaimChangeErrors(next, old);
  const [after, before] = [next.status ?? {}, old.status ?? {}];
  if (after.admission && before.admission && !equivalent(quotaOf(after.admission), quotaOf(before.admission))) {
    yield { path: 'status.admission', message: 'can be set or removed, but only its topology fields can change' };
  }
  yield* checkChangeErrors(after, before);
  const chosen = before.clusterName === undefined ? after.clusterName : undefined;
  const isReplacement = next.metadata.annotations?.[REPLACEMENT_FOR] !== undefined;
  if (chosen !== undefined && !isReplacement && !before.nominatedClusterNames?.includes(chosen)) {
    yield { path: 'status.clusterName', message: `${quoted(chosen)} was not among nominatedClusterNames` };
  }
}

function* podSetChangeErrors(next: PodSet[], old: PodSet[]): Generator<FieldError> {
  if (next.length !== old.length) {
    yield { path: 'spec.podSets', message: 'cannot be added to or removed from while quota is reserved' };
    return;
  }
  for (const [i, { count = 1, ...rest }] of next.entries()) {
    const { count: oldCount = 1, ...oldRest } = old[i] ?? {};
    if (count > oldCount) yield { path: `spec.podSets[${i}].count`, message: 'cannot rise while quota is reserved' };
    if (!equivalent(rest, oldRest))
      yield { path: `spec.podSets[${i}]`, message: 'cannot change while quota is reserved' };
  }
}

function* reclaimChangeErrors(next: Workload, old: Workload): Generator<FieldError> {
  for (const { name, count } of old.status?.reclaimablePods ?? []) {
    if ((reclaimed(next, name) ?? -1) >= count || isScaledDown(next, name)) continue;
    const message = `cannot be removed or fall below ${count} while quota is reserved`;
    yield { path: `status.reclaimablePods${keyStep(name)}`, message };
  }
}

function* checkChangeErrors(next: WorkloadStatus, old: WorkloadStatus): Generator<FieldError> {
  for (const [i, { name, state, podSetUpdates }] of (next.admissionChecks ?? []).entries()) {
    const before = old.admissionChecks?.find((check) => check.name === name);
    if (state !== 'Ready' || before?.state !== 'Ready' || equivalent(podSetUpdates, before.podSetUpdates)) continue;
    yield { path: `status.admissionChecks[${i}].podSetUpdates`, message: 'cannot change while the check stays Ready' };
  }
}

function quotaOf({ clusterQueue, podSetAssignments = [] }: Admission): unknown {
  return [clusterQueue, podSetAssignments.map(({ topologyAssignment, delayedTopologyRequest, ...quota }) => quota)];
}

function podSetsOf(workload: Workload): PodSet[] {
  return workload.spec?.podSets ?? [];
}

function countsOf(workload: Workload): Map<string, number> {
  return new Map(podSetsOf(workload).map(({ name = DEFAULT_POD_SET, count = 1 }) => [name, count]));
}

function reclaimed(workload: Workload | undefined, podSet: string): number | undefined {
  return workload?.status?.reclaimablePods?.find(({ name }) => name === podSet)?.count;
}

function isReserved(workload: Workload): boolean {
  return trueCondition(workload.status?.conditions, 'QuotaReserved') !== undefined;
}

function isElastic(workload: Workload): boolean {
  return workload.metadata.annotations?.[ELASTIC_JOB] === 'true';
}

function isScaledDown(workload: Workload, podSet: string): boolean {
  const admitted = workload.status?.admission?.podSetAssignments?.find(({ name = DEFAULT_POD_SET }) => name === podSet);
  return isElastic(workload) && (admitted?.count ?? 0) > (countsOf(workload).get(podSet) ?? 0);
}
