import { z } from 'zod';
import { atomicList, int32, rules, text } from './fields.ts';

const MAX_DOMAINS = 100_000;
const ONE_FORM = rules({
  'set either universal or individual': 'has(self.individual) ? !has(self.universal) : has(self.universal)',
});
const labelValue = text.max(63);

const levelValues = z
  .object({
    universal: labelValue.optional().describe('The value that every domain of the slice has.'),
    individual: z
      .object({
        prefix: labelValue.optional().describe('What every value starts with.'),
        roots: atomicList(labelValue).min(1).max(MAX_DOMAINS).describe('The rest of the value, one per domain.'),
        suffix: labelValue.optional().describe('What every value ends with.'),
      })
      .optional()
      .describe('A value for each domain.'),
  })
  .meta(ONE_FORM);

const podCounts = z
  .object({
    universal: int32.min(1).optional().describe('The count that every domain of the slice has.'),
    individual: atomicList(int32.min(1)).min(1).max(MAX_DOMAINS).optional().describe('A count for each domain.'),
  })
  .meta(ONE_FORM);

const slice = z
  .object({
    domainCount: int32.min(1).describe('How many domains the slice has.'),
    valuesPerLevel: atomicList(levelValues).min(1).max(16).describe("The domains' label values, one entry per level."),
    podCounts: podCounts.describe('How many pods go to each domain.'),
  })
  .meta(
    rules({
      'podCounts.individual needs domainCount entries':
        'has(self.podCounts.individual) ? self.domainCount == size(self.podCounts.individual) : true',
      'individual.roots needs domainCount entries':
        '!self.valuesPerLevel.exists(level, has(level.individual) && self.domainCount != size(level.individual.roots))',
    }),
  );

export const topologyAssignment = z
  .object({
    levels: atomicList(text.max(317)).min(1).max(16).describe('The node labels that name a domain, widest first.'),
    slices: atomicList(slice).max(1000).describe('The domains, in runs that are stored compactly.'),
  })
  .meta(
    rules({
      'valuesPerLevel needs one entry per level':
        '!self.slices.exists(slice, size(self.levels) != size(slice.valuesPerLevel))',
    }),
  );

export type TopologyAssignment = z.input<typeof topologyAssignment>;
