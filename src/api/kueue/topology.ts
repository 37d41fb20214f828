import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { atomicList, labelKey, rules } from './fields.ts';
import { TOPOLOGIES } from './resources.ts';

const level = z.object({
  nodeLabel: labelKey.min(1).max(316).describe('The node label whose value names a domain at this level.'),
});

const levels = atomicList(level)
  .min(1)
  .max(16)
  .meta(
    rules({
      'cannot be changed': 'self == oldSelf',
      'a node label can name only one level': 'self.all(a, self.exists_one(b, a.nodeLabel == b.nodeLabel))',
      'kubernetes.io/hostname can only be the last level':
        "self.all(level, level.nodeLabel != 'kubernetes.io/hostname' || level == self[size(self) - 1])",
    }),
  );

const schema = z
  .object({
    spec: z
      .object({ levels: levels.describe('The levels, widest first.') })
      .optional()
      .describe('The hierarchy.'),
  })
  .describe('How nodes nest into domains, such as blocks, racks and hosts.');

export interface Topology extends KubeObject, z.input<typeof schema> {}

export const topologyDefinition: KindDefinition = { resource: TOPOLOGIES, shortNames: ['topo'], schema };
