import { type Json, type PodShape, pod, QUEUE } from '../harness/index.ts';

export interface QueuedOptions {
  annotations?: Record<string, string>;
  /** The name of a WorkloadPriorityClass. */
  priorityClass?: string;
}

export function queued(apiVersion: string, kind: string, name: string, spec: Json, options: QueuedOptions = {}): Json {
  const labels = { 'kueue.x-k8s.io/queue-name': QUEUE, 'kueue.x-k8s.io/priority-class': options.priorityClass };
  return { apiVersion, kind, metadata: { name, namespace: 'default', labels, annotations: options.annotations }, spec };
}

export function template(shape: PodShape): Json {
  const { metadata, spec } = pod(shape);
  return { metadata: { labels: metadata.labels, annotations: metadata.annotations }, spec };
}

/** Whether Berth has told the pod which node to take. */
export function isSteered({ spec }: Json): boolean {
  return spec.affinity?.nodeAffinity !== undefined;
}

export function nodesOf(pods: Json[]): string[] {
  return pods.map(({ spec }) => spec.nodeName).sort();
}
