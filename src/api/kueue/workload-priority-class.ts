import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { int32, text } from './fields.ts';
import { WORKLOAD_PRIORITY_CLASSES } from './resources.ts';

const schema = z
  .object({
    value: int32.describe('The priority. Higher goes first.'),
    description: text.max(2048).optional().describe('What the class is for.'),
  })
  .describe('A priority for queueing and preemption that leaves the priority of pods alone.');

export interface WorkloadPriorityClass extends KubeObject, z.input<typeof schema> {}

export const workloadPriorityClassDefinition: KindDefinition = {
  resource: WORKLOAD_PRIORITY_CLASSES,
  shortNames: ['wpc'],
  schema,
  columns: [{ name: 'Value', type: 'integer', jsonPath: '.value', description: 'Higher goes first' }],
};
