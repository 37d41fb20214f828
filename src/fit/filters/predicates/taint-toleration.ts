import { untolerated } from '../../../api/taints.ts';
import type { SiteFilter } from '../filter.ts';

export const taintToleration: SiteFilter = {
  predicate: 'TaintToleration',
  passes: (spec, node) => untolerated(node.taints, spec.tolerations) === undefined,
};
