import type { NodeSelectorTerm, PodSpec } from '../../api/core.ts';
import type { Requirement } from '../../api/selectors.ts';
import { isEmptyTerm } from '../filters/predicates/node-affinity.ts';
import { isRestricted, normalKey } from './label-keys.ts';
import type { PoolRefutation } from './refutation.ts';
import { countValues } from './requirement.ts';
import { labelExpressions, type Requirements, requirementsOf } from './requirements.ts';

/** What a pod asks of a new node's labels: any one of the choices, of which there is at least one. */
export type Demand = { kind: 'choices'; choices: Requirements[] } | { kind: 'refuted'; cause: PoolRefutation };

const demands = new WeakMap<PodSpec, Demand>();

/** Preferences play no part: Karpenter drops those that it cannot meet. */
export function demandOf(spec: PodSpec): Demand {
  const demand = demands.get(spec) ?? read(spec);
  demands.set(spec, demand);
  return demand;
}

function read(spec: PodSpec): Demand {
  const selector = labelExpressions(spec.nodeSelector);
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const ignored = whyIgnored(spec, selector, terms ?? []);
  if (ignored) return { kind: 'refuted', cause: ignored };
  const lists = terms?.filter((term) => !isEmptyTerm(term)).map((term) => term.matchExpressions ?? []) ?? [[]];
  const each = lists.map((expressions) => demandOfTerm([...selector, ...expressions]));
  const choices = each.flatMap((demand) => (demand.kind === 'choices' ? demand.choices : []));
  if (choices.length > 0) return { kind: 'choices', choices };
  return each[0] ?? { kind: 'refuted', cause: { kind: 'unsatisfiable' } };
}

/** Karpenter validates the whole pod first, so one bad term spoils the others. */
function whyIgnored(spec: PodSpec, selector: Requirement[], terms: NodeSelectorTerm[]): PoolRefutation | undefined {
  if (spec.nodeName) return { kind: 'names-node', field: 'nodeName' };
  if (terms.some((term) => term.matchFields?.length)) return { kind: 'names-node', field: 'matchFields' };
  const expressions = [...selector, ...terms.flatMap((term) => term.matchExpressions ?? [])];
  const restricted = expressions.find(({ key }) => isRestricted(key));
  return restricted && { kind: 'restricted-key', key: restricted.key };
}

/** The algebra reads a contradiction as DoesNotExist, but kube-scheduler would bind such a pod to no node. */
function demandOfTerm(expressions: Requirement[]): Demand {
  const requirements = requirementsOf(expressions);
  if (!requirements) return { kind: 'refuted', cause: { kind: 'unsatisfiable' } };
  const contradicted = expressions.find(({ key, operator }) => {
    const set = requirements.get(normalKey(key));
    return operator !== 'NotIn' && operator !== 'DoesNotExist' && set && countValues(set) === 0;
  });
  if (contradicted) return { kind: 'refuted', cause: { kind: 'unsatisfiable', key: contradicted.key } };
  return { kind: 'choices', choices: [requirements] };
}
