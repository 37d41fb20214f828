import { tolerates } from '../../../api/taints.ts';
import type { SiteFilter } from '../filter.ts';

export const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export const nodeUnschedulable: SiteFilter = {
  predicate: 'NodeUnschedulable',
  passes: (spec, node) => !node.unschedulable || tolerates(spec.tolerations, CORDON),
};
