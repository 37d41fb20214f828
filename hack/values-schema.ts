/** The chart's values, as the JSON Schema with which Helm refuses a typo. */
import { z } from 'zod';
import { configurationSchema } from '../src/api/configuration/schema.ts';

type Schema = z.core.JSONSchema.JSONSchema;

const duration = z.string().regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/);
const text = z.record(z.string(), z.string());
const object = z.record(z.string(), z.unknown());

/** The names of the Configuration's fields, and nothing else. Berth judges their values, which may be null. */
function fieldNames({ properties, items }: Schema): Schema {
  if (items) return { items: fieldNames(items as Schema) };
  if (!properties) return {};
  const fields = Object.entries(properties).map(([name, field]) => [name, fieldNames(field as Schema)]);
  return { properties: Object.fromEntries(fields), additionalProperties: false };
}

/** `helm upgrade --reuse-values` brings no new defaults, so a value that an earlier release lacked is optional. */
const values = z.strictObject({
  image: z.strictObject({
    repository: z.string().min(1),
    tag: z.string(),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
  }),
  imagePullSecrets: z.array(z.strictObject({ name: z.string() })),
  // YAML reads a bare `off` as false.
  fit: z.literal(['enforce', 'advise', 'off', false]),
  assumeExtendedTolerations: z.boolean(),
  minValuesPolicy: z.enum(['strict', 'best-effort']),
  holdAfter: duration,
  holdExpiry: duration,
  publishEstimates: z.boolean().optional(),
  raceTimeout: duration,
  roomGrace: duration.optional(),
  scaleUpGrace: duration.optional(),
  stockOutBackoff: duration.optional(),
  autoscalerTimeout: duration.optional(),
  slotLapse: duration,
  logLevel: z.enum(['trace', 'debug', 'info', 'warn', 'error']),
  configFile: z.string().nullish(),
  config: z
    .unknown()
    .optional()
    .meta(fieldNames(z.toJSONSchema(configurationSchema, { io: 'input', unrepresentable: 'any' }))),
  certificateSecret: z.string(),
  crds: z.strictObject({ install: z.boolean() }),
  userRoles: z.strictObject({ install: z.boolean() }),
  metrics: z.strictObject({
    readers: z.array(z.strictObject({ namespace: z.string(), name: z.string() })),
    serviceMonitor: z.strictObject({ enabled: z.boolean(), interval: duration, labels: text }),
    alerts: z.strictObject({ enabled: z.boolean(), labels: text }),
  }),
  replicas: z.int32().min(0),
  hostNetwork: z.boolean().optional(),
  protectNodes: z.boolean().optional(),
  progressDeadlineSeconds: z.int32().min(1).optional(),
  resources: object.optional(),
  podSecurityContext: object.optional(),
  podAnnotations: text,
  podLabels: text,
  priorityClassName: z.string(),
  nodeSelector: text,
  tolerations: z.array(object),
  affinity: object,
  env: z.array(object),
  // Helm adds this when the chart is another's dependency.
  global: object.optional(),
});

export function renderValuesSchema(): string {
  return `${JSON.stringify(z.toJSONSchema(values, { target: 'draft-7' }), null, 2)}\n`;
}
