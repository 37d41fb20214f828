/** What exactly a filter has against a pod on one node, and what would overcome it. */
import type { Taint } from '../api/core.ts';
import { own } from '../api/meta.ts';
import { taintText, untolerated } from '../api/taints.ts';
import type { NearMiss } from '../fit/engine/near-miss.ts';
import type { Objection, Outage } from '../fit/model/verdict.ts';
import { some } from './job-ref.ts';

export interface Obstacle {
  /** Follows the node's name in a sentence. */
  readonly text: string;
  readonly remedy?: string;
  /** One that a job might tolerate. */
  readonly taint?: Taint | undefined;
}

export function obstacleOn(
  { node, shape: { spec } }: Pick<NearMiss, 'node' | 'shape'>,
  { predicate, causes }: Objection,
): Obstacle {
  if (predicate === 'NodeUnschedulable') return { text: 'is cordoned', remedy: `Have ${node.name} uncordoned` };
  const taint = predicate === 'TaintToleration' && untolerated(node.taints, spec.tolerations);
  if (taint) return { text: `has the taint ${taintText(taint)}`, taint: isSymptom(taint) ? undefined : taint };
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

export function outageText({ state, nodes, names }: Outage): string {
  return `${nodes === 1 ? 'Node' : 'Nodes'} ${some(names, 3, nodes)} ${nodes === 1 ? 'is' : 'are'} ${state}`;
}

export function outageRemedy({ state, nodes, names }: Outage): string[] {
  return state === 'cordoned' ? [`Have ${some(names, 3, nodes)} uncordoned`] : [];
}

/** Kubernetes sets these on a node that is unwell. */
function isSymptom({ key }: Taint): boolean {
  return key.startsWith('node.kubernetes.io/');
}
