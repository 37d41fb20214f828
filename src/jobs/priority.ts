/** The priority that a job gives its Workload. */
import { globalDefault, type PodTemplate, type PriorityClass } from '../api/core.ts';
import { sameJson } from '../api/json.ts';
import { KUEUE_GROUP, PRIORITY_CLASS } from '../api/keys.ts';
import type { Workload, WorkloadPriorityClass } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { isReserved, podSetsOf } from '../api/workload-state.ts';
import type { Priority } from './workload.ts';

/** The priority classes that exist, by name. */
export interface PriorityClasses {
  readonly workloadPriorityClasses: { get(name: string): WorkloadPriorityClass | undefined };
  readonly priorityClasses: { get(name: string): PriorityClass | undefined; values(): IteratorObject<PriorityClass> };
}

/** The job's WorkloadPriorityClass, else its gang's or its pods' PriorityClass, else the global default, else 0. */
export function priorityFor(
  classes: PriorityClasses,
  job: KubeObject,
  templates: readonly PodTemplate[],
  gangClass?: string,
): Priority | { missing: string } {
  const label = job.metadata.labels?.[PRIORITY_CLASS];
  if (label) {
    const found = classes.workloadPriorityClasses.get(label);
    if (!found) return { missing: `WorkloadPriorityClass ${label}` };
    return {
      priority: found.value,
      priorityClassRef: { group: KUEUE_GROUP, kind: 'WorkloadPriorityClass', name: label },
    };
  }
  const name = namedClass(templates, gangClass);
  const found = name ? classes.priorityClasses.get(name) : globalDefault(classes.priorityClasses.values());
  if (!found) return name ? { missing: `PriorityClass ${name}` } : { priority: 0 };
  const priorityClassRef = { group: 'scheduling.k8s.io', kind: 'PriorityClass', name: found.metadata.name } as const;
  return { priority: found.value, priorityClassRef };
}

/**
 * `next`, the new version of a Workload, with its job's priority if the job has changed its class. While quota is
 * reserved, the only change that counts is from one WorkloadPriorityClass to another.
 */
export function reprioritised(next: Workload, old: Workload, priority: Priority, gangClass?: string): Workload {
  const [ref, oldRef] = [priority.priorityClassRef, old.spec.priorityClassRef];
  if (sameJson(ref, oldRef)) return next;
  const [isByLabel, wasByLabel] = [ref, oldRef].map((each) => each?.kind === 'WorkloadPriorityClass');
  // A new global default reaches only a Workload whose pod sets change.
  const isNamed = !wasByLabel && namedClass(templatesOf(next), gangClass) !== undefined;
  const isChanged = isReserved(old)
    ? isByLabel && wasByLabel
    : isByLabel || isNamed || !sameJson(next.spec.podSets, old.spec.podSets);
  return isChanged ? { ...next, spec: { ...next.spec, priorityClassRef: undefined, ...priority } } : next;
}

export function templatesOf(workload: Workload): PodTemplate[] {
  return podSetsOf(workload).map(({ template }) => template);
}

/** The CRD lets a Workload's template be stored without a spec. */
function namedClass(templates: readonly PodTemplate[], gangClass: string | undefined): string | undefined {
  return gangClass || templates.map((template) => template?.spec?.priorityClassName).find(Boolean);
}
