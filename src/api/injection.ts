/** What is added to a pod template when its Workload is admitted. */
import type { PodTemplate, Toleration } from './core.ts';
import { CLUSTER_QUEUE_NAME, LOCAL_QUEUE_NAME, POD_SET, WORKLOAD } from './keys.ts';
import type { AdmissionCheckState, ResourceFlavor, Workload } from './kueue/index.ts';
import { type Labels, own } from './meta.ts';
import { mergeTolerations } from './taints.ts';
import { isDnsLabel } from './validation/index.ts';

export interface Injection {
  labels?: Labels | undefined;
  annotations?: Labels | undefined;
  nodeSelector?: Labels | undefined;
  tolerations?: Toleration[] | undefined;
  schedulingGates?: { name: string }[] | undefined;
}

/** The labels and the annotation that tie a pod to its Workload. */
export function identityInjection({ metadata, spec }: Workload, podSet: string, clusterQueue: string): Injection {
  const labels: Labels = { [POD_SET]: podSet };
  if (spec.queueName && isDnsLabel(spec.queueName)) labels[LOCAL_QUEUE_NAME] = spec.queueName;
  if (isDnsLabel(clusterQueue)) labels[CLUSTER_QUEUE_NAME] = clusterQueue;
  return { labels, annotations: { [WORKLOAD]: metadata.name } };
}

export function flavorInjection({ spec }: ResourceFlavor): Injection {
  return { nodeSelector: spec?.nodeLabels, tolerations: spec?.tolerations };
}

export function checkInjections(checks: readonly AdmissionCheckState[], podSet: string): Injection[] {
  return checks.flatMap(({ podSetUpdates = [] }) => podSetUpdates.filter(({ name }) => name === podSet));
}

/** Merges injections into a copy of a template, or names the first key that already holds another value. */
export function inject(template: PodTemplate, injections: readonly Injection[]): PodTemplate | { conflict: string } {
  const { labels, annotations } = template.metadata ?? {};
  const maps = { labels, annotations, nodeSelector: template.spec.nodeSelector };
  let { tolerations, schedulingGates } = template.spec;
  for (const injection of injections) {
    for (const field of ['labels', 'annotations', 'nodeSelector'] as const) {
      for (const [key, value] of Object.entries(injection[field] ?? {})) {
        const held = own(maps[field], key) ?? value;
        if (held !== value)
          return { conflict: `${field} ${key} is ${JSON.stringify(held)}, not ${JSON.stringify(value)}` };
        maps[field] = { ...maps[field], [key]: value };
      }
    }
    if (injection.tolerations?.length) tolerations = mergeTolerations(tolerations, injection.tolerations);
    for (const gate of injection.schedulingGates ?? []) {
      if (!schedulingGates?.some(({ name }) => name === gate.name))
        schedulingGates = [...(schedulingGates ?? []), gate];
    }
  }
  return {
    metadata: { ...template.metadata, labels: maps.labels, annotations: maps.annotations },
    spec: { ...template.spec, nodeSelector: maps.nodeSelector, tolerations, schedulingGates },
  };
}

/** The labels that the API server puts on the template of a Job without a manual selector. */
export function jobControllerLabels(name: string, uid: string): Labels {
  return {
    'batch.kubernetes.io/job-name': name,
    'batch.kubernetes.io/controller-uid': uid,
    'job-name': name,
    'controller-uid': uid,
  };
}
