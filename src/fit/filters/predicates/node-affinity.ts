import type { NodeSelector, NodeSelectorTerm } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import { matchesSelector, type Requirement, satisfies } from '../../../api/selectors.ts';
import type { NodeInfo } from '../../ledger/ledger.ts';
import type { SiteFilter } from '../filter.ts';

export const nodeAffinity: SiteFilter = {
  predicate: 'NodeAffinity',
  passes(spec, node) {
    const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    return (
      matchesSelector({ matchLabels: spec.nodeSelector }, node.labels) && (!required || selectsNode(required, node))
    );
  },
};

export function selectsNode({ nodeSelectorTerms }: NodeSelector, node: Pick<NodeInfo, 'name' | 'labels'>): boolean {
  return nodeSelectorTerms.some((term) => matchesTerm(term, node));
}

/** An empty term matches nothing. */
export function isEmptyTerm({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean {
  return matchExpressions.length + matchFields.length === 0;
}

function matchesTerm(term: NodeSelectorTerm, node: Pick<NodeInfo, 'name' | 'labels'>): boolean {
  return (
    !isEmptyTerm(term) &&
    (term.matchExpressions ?? []).every((expression) => satisfies(expression, own(node.labels, expression.key))) &&
    (term.matchFields ?? []).every((field) => matchesField(field, node.name))
  );
}

function matchesField(field: Requirement, name: string): boolean {
  const isWellFormed = field.values?.length === 1 && (field.operator === 'In' || field.operator === 'NotIn');
  return isWellFormed && satisfies(field, field.key === 'metadata.name' ? name : '');
}
