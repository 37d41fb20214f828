import type { SiteFilter } from '../filter.ts';

export const nodeName: SiteFilter = {
  predicate: 'NodeName',
  passes: (spec, node) => !spec.nodeName || spec.nodeName === node.name,
};
