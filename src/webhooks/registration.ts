/** The two webhook configurations that Berth wants in the cluster. */
import { hash } from 'node:crypto';
import { MANAGER } from '../api/keys.ts';
import { apiVersionOf, type KubeObject, type Resource } from '../api/meta.ts';
import { type Hook, pathOf, type Scope } from './hook.ts';

export const REGISTRATION_NAME = 'berth';
/**
 * The API server runs mutating configurations in the order of their names, and never goes back to a webhook that did
 * not match. So Berth's must come after any that may add a queue label. Earlier releases named it `berth` too.
 */
export const LAST_NAME = 'zz-berth';
export const REGISTRATION_NAMES = [REGISTRATION_NAME, LAST_NAME];
/** Annotation: a digest of the webhooks, which the readiness probe uses to tell this registration from an older one. */
export const REVISION = 'berth.dev/revision';

export type HookType = Hook['type'];
export const HOOK_TYPES: readonly HookType[] = ['mutating', 'validating'];

export type Destination = { kind: 'url'; origin: string } | { kind: 'service'; namespace: string; name: string };

export interface Webhook extends Scope {
  clientConfig: { url?: string; service?: { namespace: string; name: string; path: string }; caBundle?: string };
  rules: { apiGroups: string[]; apiVersions: string[]; resources: string[]; operations: string[] }[];
  failurePolicy: Hook['failurePolicy'];
  sideEffects: 'None';
  admissionReviewVersions: ['v1'];
  timeoutSeconds: number;
}

export interface Registration extends KubeObject {
  webhooks?: Webhook[];
}

export interface Enrolment {
  hooks: readonly Hook[];
  destination: Destination;
  /** In PEM. Undefined leaves it to whoever supplies the certificates. */
  caBundle: string | undefined;
  /** Berth's own user. */
  username: string;
  /** One of `REGISTRATION_NAMES`. */
  mutatingName: string;
}

export const REGISTRATIONS: Record<HookType, Resource<Registration>> = {
  mutating: registrationResource('MutatingWebhookConfiguration'),
  validating: registrationResource('ValidatingWebhookConfiguration'),
};

/** The label that sends a readiness probe to the registration of this type whose revision is its value. */
export function probeLabel(type: HookType): string {
  return `berth.dev/${type}-probe`;
}

export const PROBE_PATH: Record<HookType, string> = { mutating: '/mutate-probe', validating: '/validate-probe' };

/** The webhook that is called through the Service `NAME-probe`, which routes to pods that are not ready as well. */
export const KNOCK = { name: 'knock.workloads.kueue.x-k8s.io.berth.dev', label: 'berth.dev/knock' };

/** AKS adds terms to the selectors of every configuration that lacks this, and adds them again when they are removed. */
const NO_ENFORCER = { 'admissions.enforcer/disabled': 'true' };

export function nameOf(type: HookType, { mutatingName }: Pick<Enrolment, 'mutatingName'>): string {
  return type === 'mutating' ? mutatingName : REGISTRATION_NAME;
}

export function registrationOf(type: HookType, enrolment: Enrolment): Registration {
  const hooks = enrolment.hooks.filter((hook) => hook.type === type);
  const ordinary = hooks.flatMap((hook) => hook.scopes().map((scope) => webhookOf(hook, scope, enrolment)));
  const revision = hash('sha256', JSON.stringify([ordinary, enrolment.destination, enrolment.caBundle])).slice(0, 32);
  const probeScope = { name: 'probe', objectSelector: { matchLabels: { [probeLabel(type)]: revision } } };
  const probes = hooks
    .filter((hook) => hook.path === PROBE_PATH[type])
    .map((hook) => ({ ...webhookOf(hook, probeScope, enrolment), timeoutSeconds: 3 }));
  const knocks = type === 'validating' ? probes.flatMap(knockOf) : [];
  const resource = REGISTRATIONS[type];
  return {
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    metadata: { name: nameOf(type, enrolment), annotations: { ...NO_ENFORCER, [REVISION]: revision } },
    webhooks: [...ordinary, ...probes, ...knocks],
  };
}

/** `wanted` as a replacement for `live`, keeping what belongs to others: metadata, and a CA that Berth does not know. */
export function replacementOf(live: Registration, wanted: Registration): Registration {
  const injected = live.webhooks?.find(({ clientConfig }) => clientConfig.caBundle)?.clientConfig.caBundle;
  const { managedFields: _, ...metadata } = live.metadata;
  return {
    ...wanted,
    metadata: { ...metadata, annotations: { ...metadata.annotations, ...wanted.metadata.annotations } },
    webhooks: wanted.webhooks?.map((webhook) => ({
      ...webhook,
      clientConfig: { ...webhook.clientConfig, caBundle: webhook.clientConfig.caBundle ?? injected },
    })),
  };
}

/** It alone sees Berth's own writes, so no other webhook's failure can hide its own. */
function knockOf(probe: Webhook): Webhook[] {
  const { service, caBundle } = probe.clientConfig;
  if (!service) return [];
  const clientConfig = { service: { ...service, name: `${service.name}-probe` }, caBundle };
  const objectSelector = { matchLabels: { [KNOCK.label]: 'true' } };
  return [{ ...probe, name: KNOCK.name, clientConfig, objectSelector, matchConditions: [] }];
}

function webhookOf(hook: Hook, scope: Scope, { destination, caBundle, username }: Enrolment): Webhook {
  const { group, version, plural } = hook.resource;
  const path = pathOf(hook);
  const { failurePolicy = hook.failurePolicy } = scope;
  return {
    ...scope,
    name: `${scope.name}.${plural}.${group || 'core'}.berth.dev`,
    clientConfig: {
      ...(destination.kind === 'url'
        ? { url: `${destination.origin}${path}` }
        : { service: { namespace: destination.namespace, name: destination.name, path } }),
      caBundle: caBundle && Buffer.from(caBundle).toString('base64'),
    },
    rules: [
      {
        apiGroups: [group],
        apiVersions: [version],
        resources: [plural, ...(hook.subresources ?? []).map((name) => `${plural}/${name}`)],
        operations: hook.operations,
      },
    ],
    matchConditions: [...exemptions(hook, username), ...(scope.matchConditions ?? [])],
    failurePolicy,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    // A hook that fails open holds up every write in its scope for this long while Berth hangs.
    timeoutSeconds: failurePolicy === 'Ignore' ? 5 : 10,
  };
}

function exemptions(hook: Hook, username: string): NonNullable<Scope['matchConditions']> {
  // The user alone is not enough: out of cluster, people share Berth's kubeconfig.
  const ownWrite = [
    `request.userInfo.username == ${JSON.stringify(username)}`,
    'has(request.options.fieldManager)',
    `request.options.fieldManager in ${JSON.stringify(Object.values(MANAGER))}`,
  ].join(' && ');
  // Finalizers must be able to go while Berth is down.
  const notDeleted = 'oldObject == null || !has(oldObject.metadata.deletionTimestamp)';
  return [
    { name: 'berth.dev/not-own-write', expression: `!(${ownWrite})` },
    ...(hook.operations.includes('UPDATE') ? [{ name: 'berth.dev/not-being-deleted', expression: notDeleted }] : []),
  ];
}

function registrationResource(kind: string): Resource<Registration> {
  return {
    group: 'admissionregistration.k8s.io',
    version: 'v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: false,
  };
}
