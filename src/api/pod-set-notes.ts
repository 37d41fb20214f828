/** What a Workload says of a pod set beyond Kueue's schema, in annotations: those of the template unless noted. */
import type { ClaimSpec, OrdinalRange, PodSpec, PodTemplate } from './core.ts';
import { schedulingView } from './scheduling-view.ts';

/** {@link ClaimTemplates} as JSON. */
export const CLAIM_TEMPLATES = 'berth.dev/claim-templates';
/** The only flavors that the pod set may have, with commas between them. */
export const ONLY_FLAVORS = 'berth.dev/only-flavors';
/** Workload annotation: the Workload of the StatefulSet whose added pods this one asks quota for. */
export const ADDS_TO = 'berth.dev/adds-to';

/** A StatefulSet gives each of these pods a claim of its own from each template. */
export interface ClaimTemplates {
  templates: { name: string; spec: ClaimSpec }[];
  pods: OrdinalRange[];
}

/** The scheduling view of a valid template. A claim template takes the place of a volume of the same name. */
export function templateView({ metadata, spec }: PodTemplate): PodSpec {
  const view = schedulingView(spec);
  const noted = metadata?.annotations?.[CLAIM_TEMPLATES];
  if (noted === undefined) return view;
  const { templates, pods } = JSON.parse(noted) as ClaimTemplates;
  const kept = view.volumes?.filter((volume) => !templates.some(({ name }) => name === volume.name)) ?? [];
  return { ...view, volumes: [...kept, ...templates.map(({ name, spec }) => ({ name, perPod: { spec, pods } }))] };
}

export function onlyFlavorsOf({ metadata }: PodTemplate): string[] | undefined {
  return metadata?.annotations?.[ONLY_FLAVORS]?.split(',');
}
