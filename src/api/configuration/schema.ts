/** Kueue's Configuration file, with its defaults. Durations come out as milliseconds. */
import { z } from 'zod';
import * as field from './fields.ts';
import { tlsSchema } from './tls.ts';

export const CONFIG_API_VERSION = 'config.kueue.x-k8s.io/v1beta2';

const SECOND = 1000;
const MINUTE = 60 * SECOND;

export const FRAMEWORKS = [
  'batch/job',
  'pod',
  'deployment',
  'statefulset',
  'leaderworkerset.x-k8s.io/leaderworkerset',
  'jobset.x-k8s.io/jobset',
  ...['rayjob', 'raycluster', 'rayservice'].map((kind) => `ray.io/${kind}`),
  ...['mpijob', 'tfjob', 'pytorchjob', 'paddlejob', 'xgboostjob', 'jaxjob'].map((kind) => `kubeflow.org/${kind}`),
  'trainer.kubeflow.org/trainjob',
  'workload.codeflare.dev/appwrapper',
  'sparkoperator.k8s.io/sparkapplication',
];

const groupVersionKind = z.string().regex(/^\w+\.\w+\.[-\w.]+$/, 'must be written as Kind.version.group');
const endpoint = z.string().regex(/^\/?[-\w./]+$/, 'must be a path such as /healthz');
const opaque = z.record(z.string(), z.unknown());

const webhook = z.strictObject({
  port: field.port.default(9443),
  host: field.text(field.host, ''),
  certDir: field.text(z.string(), '/tmp/k8s-webhook-server/serving-certs'),
});

const internalCertManagement = z.strictObject({
  enable: z.boolean().default(true),
  webhookServiceName: field.text(field.dnsLabel, 'kueue-webhook-service'),
  webhookSecretName: field.text(field.objectName, 'kueue-webhook-server-cert'),
});

const health = z.strictObject({
  healthProbeBindAddress: field.text(field.bindAddress, ':8081'),
  livenessEndpointName: field.text(endpoint, '/healthz'),
  readinessEndpointName: field.text(endpoint, '/readyz'),
});

const metrics = z.strictObject({
  bindAddress: field.text(field.bindAddress, ':8443'),
  enableClusterQueueResources: z.boolean().default(false),
  localQueueMetrics: z
    .strictObject({ enable: z.boolean().default(false), localQueueSelector: field.labelSelector.default({}) })
    .prefault({ enable: true }),
  customLabels: z
    .array(
      z.strictObject({
        name: z.string(),
        sourceLabelKey: z.string().optional(),
        sourceAnnotationKey: z.string().optional(),
        sourceKind: z.string().optional(),
        trackedValues: z.array(z.string()).optional(),
      }),
    )
    .default([]),
});

const leaderElection = z
  .strictObject({
    leaderElect: z.boolean().default(true),
    resourceLock: field.text(z.literal('leases'), 'leases'),
    resourceName: field.text(field.objectName, 'c1f6bfd2.kueue.x-k8s.io'),
    resourceNamespace: field.text(field.dnsLabel.or(z.literal('')), ''),
    leaseDuration: field.nonZero(field.delay, 15 * SECOND),
    renewDeadline: field.nonZero(field.delay, 10 * SECOND),
    retryPeriod: field.nonZero(field.delay, 2 * SECOND),
  })
  .refine((lease) => lease.renewDeadline < lease.leaseDuration, {
    path: ['renewDeadline'],
    error: 'must be shorter than leaseDuration',
    when: field.sound('renewDeadline', 'leaseDuration'),
  })
  .refine((lease) => lease.retryPeriod < lease.renewDeadline, {
    path: ['retryPeriod'],
    error: 'must be shorter than renewDeadline',
    when: field.sound('retryPeriod', 'renewDeadline'),
  });

const controller = z.strictObject({
  groupKindConcurrency: z.record(z.string(), field.count).default({}),
  // Alone among the durations, Kueue reads this one as a number of nanoseconds.
  cacheSyncTimeout: field.nonZero(
    z.preprocess((value) => (typeof value === 'number' ? `${value}ns` : value), field.delay),
    2 * MINUTE,
  ),
});

const clientConnection = z
  .strictObject({
    qps: z
      .number()
      .refine((qps) => qps !== 0, 'must be positive, or negative for no limit')
      .default(300),
    burst: field.count.default(500),
  })
  .refine(({ qps, burst }) => qps < 0 || burst > 0, {
    path: ['burst'],
    error: 'must be at least 1',
    when: field.sound('qps', 'burst'),
  });

const waitForPodsReady = z
  .strictObject({
    timeout: field.nonZero(field.duration, 30 * MINUTE),
    recoveryTimeout: field.duration.optional(),
    blockAdmission: z.boolean().default(false),
    requeuingStrategy: z
      .strictObject({
        timestamp: z.enum(['Eviction', 'Creation']).default('Eviction'),
        backoffLimitCount: field.count.optional(),
        backoffBaseSeconds: field.count.default(60),
        backoffMaxSeconds: field.count.default(3600),
      })
      .prefault({}),
  })
  .transform((wait) => ({ ...wait, recoveryTimeout: wait.recoveryTimeout ?? wait.timeout }));

const integrations = z.strictObject({
  frameworks: z
    .array(z.enum(FRAMEWORKS))
    .transform((names) => (names.length > 0 ? [...new Set(names)] : ['batch/job']))
    .prefault([]),
  externalFrameworks: z.array(groupVersionKind).default([]),
  labelKeysToCopy: z.array(field.qualifiedName).default([]),
});

const fairSharing = z.strictObject({
  preemptionStrategies: z
    .array(z.enum(['LessThanOrEqualToFinalShare', 'LessThanInitialShare']))
    .refine(
      (list) => list.length === 1 || list.join() === 'LessThanOrEqualToFinalShare,LessThanInitialShare',
      'must be LessThanOrEqualToFinalShare, LessThanInitialShare, or both in that order',
    ),
});

const admissionFairSharing = z.strictObject({
  usageHalfLifeTime: field.duration.default(0),
  usageSamplingInterval: field.nonZero(field.delay, 5 * MINUTE),
  resourceWeights: z.record(field.qualifiedName, z.number().min(0, 'must not be negative')).default({}),
});

const transformations = z
  .array(
    z.strictObject({
      input: field.qualifiedName,
      strategy: z
        .preprocess((value) => (value === '' ? 'Retain' : value), z.enum(['Retain', 'Replace']))
        .default('Retain'),
      multiplyBy: field.qualifiedName.optional(),
      outputs: z.record(field.qualifiedName, field.quantity).default({}),
    }),
  )
  .superRefine(
    (list, context) => {
      const inputs = list.map((entry) => entry?.input);
      for (const [index, input] of inputs.entries()) {
        if (input === undefined || inputs.indexOf(input) === index) continue;
        context.addIssue({ code: 'custom', path: [index, 'input'], message: 'repeats an earlier input' });
      }
    },
    { when: ({ value }) => Array.isArray(value) },
  );

const resources = z
  .strictObject({
    quotaCheckStrategy: z.enum(['BlockUndeclared', 'IgnoreUndeclared']).default('BlockUndeclared'),
    excludeResourcePrefixes: z.array(z.string()).default([]),
    transformations: transformations.default([]),
    deviceClassMappings: z
      .array(
        z.strictObject({
          name: z.string(),
          deviceClassNames: z.array(z.string()),
          sources: z.array(opaque).default([]),
        }),
      )
      .default([]),
  })
  .refine((it) => it.quotaCheckStrategy !== 'IgnoreUndeclared' || it.excludeResourcePrefixes.length === 0, {
    path: ['excludeResourcePrefixes'],
    error: 'cannot be set when quotaCheckStrategy is IgnoreUndeclared',
    when: field.sound('quotaCheckStrategy', 'excludeResourcePrefixes'),
  });

const objectRetentionPolicies = z.strictObject({
  workloads: z
    .strictObject({ afterFinished: field.duration.optional(), afterDeactivatedByKueue: field.duration.optional() })
    .default({}),
});

const multiKueue = z.strictObject({
  gcInterval: field.duration.default(MINUTE),
  origin: field.text(field.labelValue, 'multikueue'),
  workerLostTimeout: field.duration.default(15 * MINUTE),
  dispatcherName: z.string().default('kueue.x-k8s.io/multikueue-dispatcher-all-at-once'),
  incrementalDispatcherConfig: z.strictObject({ stepSize: field.count.min(1).default(3) }).prefault({}),
  externalFrameworks: z.array(z.strictObject({ name: groupVersionKind })).default([]),
  clusterProfile: z
    .strictObject({ accessProviders: z.array(opaque).default([]), credentialsProviders: z.array(opaque).default([]) })
    .prefault({}),
});

const visibilityServer = z.strictObject({
  bindAddress: field.text(field.host, '0.0.0.0'),
  bindPort: field.port.default(8082),
});

export const configurationSchema = z.strictObject({
  apiVersion: z.literal(CONFIG_API_VERSION, `must be ${CONFIG_API_VERSION}`),
  kind: z.literal('Configuration', 'must be Configuration'),
  namespace: field.dnsLabel.optional(),
  manageJobsWithoutQueueName: z.boolean().default(false),
  managedJobsNamespaceSelector: field.labelSelector.optional(),
  webhook: webhook.prefault({}),
  internalCertManagement: internalCertManagement.prefault({}),
  health: health.prefault({}),
  metrics: metrics.prefault({}),
  tls: tlsSchema.prefault({}),
  leaderElection: leaderElection.prefault({}),
  controller: controller.prefault({}),
  clientConnection: clientConnection.prefault({}),
  waitForPodsReady: waitForPodsReady.prefault({}),
  integrations: integrations.prefault({}),
  fairSharing: fairSharing.optional(),
  admissionFairSharing: admissionFairSharing.optional(),
  resources: resources.prefault({}),
  objectRetentionPolicies: objectRetentionPolicies.prefault({}),
  multiKueue: multiKueue.prefault({}),
  visibilityServer: visibilityServer.prefault({}),
  pprofBindAddress: field.text(field.bindAddress, '0'),
  featureGates: z.record(z.string(), z.boolean()).default({}),
});
