/** The objects that an AppWrapper creates. */
import type { Json } from '../api.ts';

export const WRAPPER = 'workload.codeflare.dev/appwrapper';

/** The components with their `podSetInfos` merged in. A key that would change its value is a conflict. */
export function componentsOf({ metadata, spec }: Json): { components: Json[]; hasConflict: boolean } {
  let hasConflict = false;
  const add = (holder: Json, field: string, more: Json = {}): void => {
    const held = holder[field] ?? {};
    hasConflict ||= Object.entries(more).some(([key, value]) => (held[key] ?? value) !== value);
    holder[field] = { ...more, ...held };
  };
  const components = structuredClone(spec.components).map((component: Json) => {
    for (const [index, { path }] of podSetsOf(component).entries()) {
      const { labels, annotations, nodeSelector, ...lists } = component.podSetInfos?.[index] ?? {};
      const pod = (path.match(/[^.[\]]+/g) ?? []).reduce((value, key) => value[key], component);
      pod.metadata ??= {};
      add(pod.metadata, 'labels', { ...labels, [WRAPPER]: metadata.name });
      add(pod.metadata, 'annotations', annotations);
      add(pod.spec, 'nodeSelector', nodeSelector);
      const { tolerations = [], schedulingGates = [] } = pod.spec;
      const gates = [...schedulingGates, ...(lists.schedulingGates ?? [])].map(({ name }) => name);
      pod.spec.tolerations = [...tolerations, ...(lists.tolerations ?? [])];
      pod.spec.schedulingGates = [...new Set(gates)].map((name) => ({ name }));
    }
    const { template } = component;
    const labels = { ...template.metadata.labels, [WRAPPER]: metadata.name };
    return { ...template, metadata: { ...template.metadata, namespace: metadata.namespace, labels } };
  });
  return { components, hasConflict };
}

export function expectedPods({ spec }: Json): number {
  return spec.components.flatMap(podSetsOf).reduce((sum: number, { replicas = 1 }: Json) => sum + replicas, 0);
}

/** A component of any other kind has to declare its pod sets here, though the real operator knows a few more. */
function podSetsOf({ podSets, template: { kind, spec } }: Json): { path: string; replicas?: number }[] {
  const path = 'template.spec.template';
  if (podSets?.length) return podSets;
  if (kind === 'Pod') return [{ path: 'template' }];
  if (kind === 'Job') return [{ path, replicas: Math.min(spec.parallelism ?? 1, spec.completions ?? Infinity) }];
  return kind === 'Deployment' || kind === 'StatefulSet' ? [{ path, replicas: spec.replicas }] : [];
}
