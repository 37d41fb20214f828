import type { PodTemplate } from '../../api/core.ts';
import { globalDefault } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import { KUEUE_GROUP, PRIORITY_CLASS } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import { isReserved } from '../../api/workload-state.ts';
import type { JobKind } from '../../jobs/kind.ts';
import type { Priority } from '../../jobs/workload.ts';
import type { Caches } from '../../watch/caches.ts';

export function priorityOf(caches: Caches, kind: JobKind, job: KubeObject): Priority | { missing: string } {
  const templates = kind.roles(job).map(({ template }) => template);
  return priorityFor(caches, job, templates, kind.priorityClass?.(job));
}

/** The job's WorkloadPriorityClass, else its gang's or its pods' PriorityClass, else the global default, else 0. */
export function priorityFor(
  caches: Caches,
  job: KubeObject,
  templates: readonly PodTemplate[],
  gangClass?: string,
): Priority | { missing: string } {
  const label = job.metadata.labels?.[PRIORITY_CLASS];
  if (label) {
    const found = caches.workloadPriorityClasses.get(label);
    if (!found) return { missing: `WorkloadPriorityClass ${label}` };
    return {
      priority: found.value,
      priorityClassRef: { group: KUEUE_GROUP, kind: 'WorkloadPriorityClass', name: label },
    };
  }
  const name = gangClass || templates.map(({ spec }) => spec.priorityClassName).find(Boolean);
  const found = name ? caches.priorityClasses.get(name) : globalDefault(caches.priorityClasses.values());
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
