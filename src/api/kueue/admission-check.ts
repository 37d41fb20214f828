import { z } from 'zod';
import type { KubeObject } from '../meta.ts';
import type { KindDefinition } from './definition.ts';
import { conditions, dnsLabel, dnsSubdomain, IMMUTABLE, text } from './fields.ts';
import { ADMISSION_CHECKS } from './resources.ts';

const parameters = z.object({
  apiGroup: dnsSubdomain.min(1).describe('The API group of the object.'),
  // The pattern is in the API server's syntax, which JavaScript cannot compile.
  kind: text.min(1).max(63).meta({ pattern: '^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$' }).describe('Its kind.'),
  name: dnsLabel.min(1).describe('Its name.'),
});

const spec = z.object({
  controllerName: text.min(1).max(253).meta(IMMUTABLE).describe('The controller that runs the check.'),
  parameters: parameters.optional().describe("An object that holds the check's settings."),
});

const status = z.object({
  conditions: conditions.optional().describe("Active says whether the check's controller is ready to run it."),
});

const schema = z
  .object({
    spec: spec.optional().describe('Who runs the check, and how.'),
    status: status.optional().describe("What the check's controller reports."),
  })
  .describe('A test that a Workload must pass after it gets quota and before it starts.');

export interface AdmissionCheck extends KubeObject, z.input<typeof schema> {}

export const admissionCheckDefinition: KindDefinition = { resource: ADMISSION_CHECKS, shortNames: ['ac'], schema };
