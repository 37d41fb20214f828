/** What exactly a filter has against a pod on one node, and what would overcome it. */
import { own } from '../api/meta.ts';
import { untolerated } from '../api/taints.ts';
import type { NearMiss } from '../fit/near-miss.ts';
import type { Objection } from '../fit/verdict.ts';

export interface Obstacle {
  /** Follows the node's name in a sentence. */
  readonly text: string;
  readonly remedy?: string;
}

export function obstacleOn(
  { node, shape: { spec } }: Pick<NearMiss, 'node' | 'shape'>,
  { predicate, causes }: Objection,
): Obstacle {
  if (predicate === 'NodeUnschedulable') return { text: 'is cordoned', remedy: `Have ${node.name} uncordoned` };
  const taint = predicate === 'TaintToleration' && untolerated(node.taints, spec.tolerations);
  if (taint) {
    const name = `${taint.key}${taint.value ? `=${taint.value}` : ''}:${taint.effect}`;
    // Kubernetes sets these on a node that is unwell.
    const isSymptom = taint.key.startsWith('node.kubernetes.io/');
    return { text: `has the taint ${name}`, ...(!isSymptom && { remedy: `Tolerate the taint ${name}` }) };
  }
  if (predicate !== 'NodeAffinity')
    return { text: `fails ${predicate}${causes.length > 0 ? ` (${causes.join(', ')})` : ''}` };
  const [key, value] = Object.entries(spec.nodeSelector ?? {}).find(([k, v]) => own(node.labels, k) !== v) ?? [];
  if (key === undefined) return { text: 'does not match the node affinity', remedy: 'Widen the node affinity' };
  const has = own(node.labels, key);
  return {
    text: has === undefined ? `lacks the label ${key}=${value}` : `has the label ${key}=${has}, not ${value}`,
    remedy: `Check ${key}=${value} in the node selector of the job or its flavor`,
  };
}
