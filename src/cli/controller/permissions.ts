import type { Configuration } from '../../api/configuration/index.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import type { Resource } from '../../api/meta.ts';
import { type Permission, requiredPermissions } from '../../controllers/index.ts';
import { LEASES } from '../../kube/election/lease-lock.ts';
import { SECRETS } from '../../webhooks/certificates/certificate-secret.ts';
import { LAST_NAME, REGISTRATION_NAME, REGISTRATIONS } from '../../webhooks/registration.ts';

const METRICS_AUTH: Permission[] = [
  { group: 'authentication.k8s.io', resource: 'tokenreviews', verbs: ['create'] },
  { group: 'authorization.k8s.io', resource: 'subjectaccessreviews', verbs: ['create'] },
];

const { group, plural: resource } = REGISTRATIONS.mutating;

/** To keep the mutating webhooks under the name that puts them last, in place of the one that earlier releases used. */
export const TO_RUN_LAST: Permission[] = [
  { group, resource, verbs: ['get', 'list', 'watch', 'update'], name: LAST_NAME, isOptional: true },
  { group, resource, verbs: ['delete'], name: REGISTRATION_NAME, isOptional: true },
];

/** Everything that `berth controller` does with this configuration. */
export function permissionsFor(config: Configuration): Permission[] {
  const { namespace, leaderElection: lease, internalCertManagement: certs } = config;
  return [
    ...requiredPermissions(config),
    ...Object.values(REGISTRATIONS).flatMap((kind) => keeping(kind, REGISTRATION_NAME, undefined, ['list', 'watch'])),
    ...TO_RUN_LAST,
    // The readiness probe is a dry-run Workload.
    { group: WORKLOADS.group, resource: WORKLOADS.plural, verbs: ['create'], namespace },
    ...(certs.enable ? keeping(SECRETS, certs.webhookSecretName, namespace) : []),
    ...(lease.leaderElect ? keeping(LEASES, lease.resourceName, lease.resourceNamespace) : []),
    ...(config.metrics.bindAddress === '0' ? [] : METRICS_AUTH),
  ];
}

/** To keep one object. RBAC cannot narrow `create` to a name. */
function keeping({ group, plural }: Resource, name: string, namespace?: string, more: string[] = []): Permission[] {
  return [
    { group, resource: plural, verbs: ['create'], namespace },
    { group, resource: plural, verbs: ['get', ...more, 'update'], namespace, name },
  ];
}
