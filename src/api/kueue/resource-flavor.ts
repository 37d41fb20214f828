import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { ATOMIC_MAP, atomicList, dnsSubdomain, rules, taint, textMap, tolerations, unchanged } from './fields.ts';
import { RESOURCE_FLAVORS } from './resources.ts';

const FROZEN_BY_TOPOLOGY = ['topologyName', 'nodeLabels', 'tolerations'].map((field) => [
  `${field} cannot change once topologyName is set`,
  `!has(oldSelf.topologyName) || ${unchanged(field)}`,
]);

const spec = z
  .object({
    nodeLabels: textMap
      .meta({ ...ATOMIC_MAP, maxProperties: 8 })
      .optional()
      .describe("The labels of this flavor's nodes. They are added to the node selector of admitted pods."),
    nodeTaints: atomicList(taint).max(8).optional().describe('Taints that a pod set must tolerate to get this flavor.'),
    tolerations: tolerations.optional().describe('Tolerations that are added to admitted pods.'),
    topologyName: dnsSubdomain.optional().describe("The Topology of this flavor's nodes."),
  })
  .meta(
    rules({
      'topologyName needs at least one entry in nodeLabels':
        '!has(self.topologyName) || (has(self.nodeLabels) && size(self.nodeLabels) > 0)',
      ...Object.fromEntries(FROZEN_BY_TOPOLOGY),
    }),
  );

const schema = z
  .object({ spec: spec.optional().describe('Which nodes these are; every node if left out.') })
  .describe('A kind of node, such as a GPU model or a price class, in which quota is given.');

export interface ResourceFlavor extends KubeObject, z.input<typeof schema> {}

export const resourceFlavorDefinition: KindDefinition = {
  resource: RESOURCE_FLAVORS,
  shortNames: ['flavor', 'flavors', 'rf'],
  schema,
};
