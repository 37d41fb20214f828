import type { Json } from '../api.ts';
import { merge } from '../builders.ts';

/** A pod of this template, with `more` merged over it. */
export function podFrom({ metadata, spec }: Json, name: string, more: Json = {}): Json {
  const { labels, annotations } = metadata ?? {};
  return merge({ apiVersion: 'v1', kind: 'Pod', metadata: { name, labels, annotations }, spec }, more);
}

/** The template with one more init container, which runs last. */
export function withInitContainer(template: Json, name: string, requests: Json): Json {
  const { containers, initContainers = [] } = template.spec;
  const added = { name, image: containers[0].image, resources: { requests } };
  return merge(template, { spec: { initContainers: [...initContainers, added] } });
}

export function indexes(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** For names that differ from one attempt to the next. */
export function randomSuffix(): string {
  return crypto.randomUUID().slice(0, 5);
}
