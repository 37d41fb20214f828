import { PASSED } from './scheduler.ts';

/** kube-scheduler's filters in its order, each with the reasons that it gives. */
const REASONS: Record<string, RegExp> = {
  NodeUnschedulable: /were unschedulable/,
  TaintToleration: /untolerated taint/,
  NodeAffinity: /Pod's node affinity\/selector|pod affinity terms conflict/,
  NodePorts: /free ports/,
  NodeResourcesFit: /^Insufficient |^Too many pods/,
  VolumeRestrictions: /no available disk|ReadWriteOncePod|^persistentvolumeclaim "[^"]*" not found/,
  NodeVolumeLimits: /max volume count/,
  VolumeBinding:
    /PersistentVolume's node affinity|persistent volumes to bind|enough free storage|unbound immediate|being deleted|non-existent p/,
  VolumeZone: /no available volume zone|^persistentvolume "[^"]*" not found/,
  PodTopologySpread: /topology spread constraints/,
  InterPodAffinity: /pod affinity rules|anti-affinity rules/,
};

export const PREDICATES = Object.keys(REASONS);

export interface Diagnosis {
  /** The filter that rejected the pod as a whole, before any node was tried. */
  rejectedBy?: string;
  /** How many nodes were not tried, because the pod's node affinity names others. */
  untried: number;
  /** How many nodes gave each reason, by filter. */
  reasons: Map<string, Map<string, number>>;
}

/** Reads the message of a PodScheduled condition. Throws on any text that it does not know. */
export function diagnose(message: string): Diagnosis {
  const body = /^0\/\d+ nodes are available: (.*)\.$/.exec(message)?.[1];
  if (!body) throw new Error(`kube-scheduler did not finish filtering: ${message}`);
  const diagnosis: Diagnosis = { untried: 0, reasons: new Map() };
  if (!/^\d/.test(body)) return { ...diagnosis, rejectedBy: predicateOf(body) };
  for (const part of body.split(/, (?=\d+ )/)) {
    const nodes = Number.parseInt(part, 10);
    const reason = part.slice(part.indexOf(' ') + 1);
    if (reason === PASSED) continue;
    if (reason === "node(s) didn't satisfy plugin(s) [NodeAffinity]") {
      diagnosis.untried = nodes;
      continue;
    }
    const predicate = predicateOf(reason);
    diagnosis.reasons.set(predicate, (diagnosis.reasons.get(predicate) ?? new Map()).set(reason, nodes));
  }
  return diagnosis;
}

function predicateOf(reason: string): string {
  const predicate = PREDICATES.find((name) => REASONS[name]?.test(reason));
  if (!predicate) throw new Error(`kube-scheduler gave a reason of no known filter: ${reason}`);
  return predicate;
}
