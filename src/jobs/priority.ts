import type { PodTemplate, PriorityClass } from '../api/core.ts';
import { globalDefault } from '../api/core.ts';
import { sameJson } from '../api/json.ts';
import { KUEUE_GROUP, PRIORITY_CLASS } from '../api/keys.ts';
import type { Workload, WorkloadPriorityClass } from '../api/kueue/index.ts';
import type { KubeObject } from '../api/meta.ts';
import { isReserved } from '../api/workload-state.ts';
import type { JobKind } from './kind.ts';
import type { Priority } from './workload.ts';

/** The priority classes that exist, by name. */
export interface PriorityClasses {
  readonly workloadPriorityClasses: { get(name: string): WorkloadPriorityClass | undefined };
  readonly priorityClasses: { get(name: string): PriorityClass | undefined; values(): IteratorObject<PriorityClass> };
}

export function priorityOf(classes: PriorityClasses, kind: JobKind, job: KubeObject): Priority | { missing: string } {
  const templates = kind.roles(job).map(({ template }) => template);
  return priorityFor(classes, job, templates, kind.priorityClass?.(job));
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
  const name = gangClass || templates.map(({ spec }) => spec.priorityClassName).find(Boolean);
  const found = name ? classes.priorityClasses.get(name) : globalDefault(classes.priorityClasses.values());
  if (!found) return name ? { missing: `PriorityClass ${name}` } : { priority: 0 };
  const priorityClassRef = { group: 'scheduling.k8s.io', kind: 'PriorityClass', name: found.metadata.name } as const;
  return { priority: found.value, priorityClassRef };
}

/** Only a WorkloadPriorityClass is followed, and while quota is reserved only from one to another. */
export function isNewClass(ref: Workload['spec']['priorityClassRef'], workload: Workload): boolean {
  const old = workload.spec.priorityClassRef;
  return (
    ref?.kind === 'WorkloadPriorityClass' && !sameJson(ref, old) && (!isReserved(workload) || old?.kind === ref.kind)
  );
}
