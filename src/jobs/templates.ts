/** Reading pod templates out of other projects' objects, and writing the five fields that a start changes. */
import { z } from 'zod';
import type { PodTemplate, Toleration } from '../api/core.ts';
import { type Labels, own } from '../api/meta.ts';

/** The fields of a pod template that a start changes. */
export interface Overlay {
  labels?: Labels | undefined;
  annotations?: Labels | undefined;
  nodeSelector?: Labels | undefined;
  tolerations?: Toleration[] | undefined;
  schedulingGates?: { name: string }[] | undefined;
}

/** The template itself. One that is absent or has no list of containers reads as empty, and is reported as such. */
export function templateIn(template: Partial<PodTemplate> | undefined): PodTemplate {
  return Array.isArray(template?.spec?.containers) ? (template as PodTemplate) : { spec: { containers: [] } };
}

const strings = z.record(z.string(), z.string()).optional();
const objects = z.array(z.looseObject({})).optional();
// YAML makes a number of `cpu: 0.5`. A Pod may have that, but a Workload may not.
const amounts = z.record(z.string(), z.union([z.string(), z.number().transform(String)])).optional();
const resources = z.looseObject({ requests: amounts, limits: amounts }).optional();
const containers = z.array(z.looseObject({ name: z.string(), resources, env: objects, ports: objects }));
const rawTemplate = z.object({
  metadata: z.object({ labels: strings, annotations: strings }).optional(),
  spec: z.looseObject({
    containers: containers.default([]),
    initContainers: containers.optional(),
    resources,
    nodeSelector: strings,
    priorityClassName: z.string().optional(),
    tolerations: objects,
    volumes: objects,
    schedulingGates: z.array(z.looseObject({ name: z.string() })).optional(),
  }),
});

/** A copy of a template that no schema has checked. One of the wrong shape reads as empty. */
export function uncheckedTemplate(value: unknown): PodTemplate {
  const withoutNulls: unknown = JSON.parse(JSON.stringify(value ?? {}, (_, item: unknown) => item ?? undefined));
  return templateIn(rawTemplate.safeParse(withoutNulls).data as PodTemplate | undefined);
}

export function overlayOf({ metadata, spec }: PodTemplate): Overlay {
  const { nodeSelector, tolerations, schedulingGates } = spec;
  return { labels: metadata?.labels, annotations: metadata?.annotations, nodeSelector, tolerations, schedulingGates };
}

/** Sets the five fields of `target` to those of `source`. */
export function overwrite(target: PodTemplate, source: PodTemplate): void {
  const { labels, annotations, ...placement } = overlayOf(source);
  const metadata = { ...target.metadata, labels, annotations };
  target.metadata = Object.values(metadata).some((value) => value !== undefined) ? metadata : undefined;
  Object.assign(target.spec, placement);
}

/** A copy of the template in which the overlay's keys win and its list items follow the template's. */
export function overlaid(template: PodTemplate, overlay: Overlay | undefined): PodTemplate {
  const base = overlayOf(template);
  const map = (key: 'labels' | 'annotations' | 'nodeSelector'): Labels | undefined =>
    overlay?.[key] ? { ...base[key], ...overlay[key] } : base[key];
  const list = <T>(held: T[] | undefined, more: T[] | undefined): T[] | undefined =>
    nonEmpty([...(held ?? []), ...(newItems(held, more) ?? [])]);
  return {
    metadata: { labels: map('labels'), annotations: map('annotations') },
    spec: {
      ...template.spec,
      nodeSelector: map('nodeSelector'),
      tolerations: list(base.tolerations, overlay?.tolerations),
      schedulingGates: list(base.schedulingGates, overlay?.schedulingGates),
    },
  };
}

/** What `next` has and `base` lacks. */
export function additions(base: Overlay, next: Overlay): Overlay {
  const map = (key: 'labels' | 'annotations' | 'nodeSelector'): Labels | undefined => {
    const added = Object.entries(next[key] ?? {}).filter(([name, value]) => own(base[key], name) !== value);
    return added.length > 0 ? Object.fromEntries(added) : undefined;
  };
  return {
    labels: map('labels'),
    annotations: map('annotations'),
    nodeSelector: map('nodeSelector'),
    tolerations: newItems(base.tolerations, next.tolerations),
    schedulingGates: newItems(base.schedulingGates, next.schedulingGates),
  };
}

export function nonEmpty<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}

/** For flat objects. */
function newItems<T>(held: T[] | undefined, items: T[] | undefined): T[] | undefined {
  const text = (item: T): string => JSON.stringify(item, Object.keys(item as object).sort());
  const known = new Set(held?.map(text));
  return nonEmpty(items?.filter((item) => !known.has(text(item))));
}
