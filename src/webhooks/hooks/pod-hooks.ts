/** Holds each queued pod behind a scheduling gate. Like the job hooks, these fail closed for what Berth manages alone. */
import { PODS, type Pod } from '../../api/core.ts';
import { MANAGED, POD_SET } from '../../api/keys.ts';
import { WORKLOADS } from '../../api/kueue/index.ts';
import { SUSPENDING_PARENT } from '../../jobs/pods/keys.ts';
import { held } from '../../jobs/pods/pod.ts';
import {
  enrolled,
  frameworkOf,
  type GroupedKind,
  groupedKinds,
  olderWorkloadName,
  queuesPlainPods,
  queuesPods,
  servingKinds,
} from '../../jobs/pods/serving.ts';
import { validatePod } from '../../jobs/pods/validation.ts';
import { asksForQuota } from '../../jobs/settings.ts';
import { filtered } from '../../jobs/workload.ts';
import type { Answer, Hook, Review, Scope } from '../hook.ts';
import { changesAnyOf } from './conditions.ts';
import type { JobHookOptions } from './job-hooks.ts';
import { jobScopes } from './job-scopes.ts';
import { queued, servingHooks } from './serving-hooks.ts';

/** A static pod runs whatever the API server says. */
const IS_STATIC = 'has(object.metadata.annotations) && "kubernetes.io/config.mirror" in object.metadata.annotations';
const LOOKS_ADMITTED = `has(object.metadata.labels) && "${POD_SET}" in object.metadata.labels && has(object.metadata.ownerReferences)`;

export function podHooks(o: JobHookOptions): Hook[] {
  const { config } = o;
  if (!queuesPods(config)) return [];
  const hooks: Hook<Pod>[] = [
    {
      type: 'mutating',
      resource: PODS,
      operations: ['CREATE'],
      failurePolicy: 'Fail',
      scopes: () => gateScopes(o),
      review: (review) => gate(o, review),
    },
    {
      type: 'validating',
      resource: PODS,
      operations: ['CREATE', 'UPDATE'],
      failurePolicy: 'Fail',
      scopes: () => [
        {
          name: 'managed',
          objectSelector: { matchExpressions: [{ key: MANAGED, operator: 'Exists' }] },
          namespaceSelector: config.managedJobsNamespaceSelector,
          matchConditions: changesAnyOf('metadata.labels', 'metadata.annotations'),
        },
      ],
      review: ({ object, oldObject }) => ({ errors: validatePod(object, oldObject) }),
    },
  ];
  return [...hooks, ...servingHooks(o)];
}

/** A StatefulSet's pods are marked by an annotation alone, which no selector can match. */
function gateScopes({ config, defaults }: JobHookOptions): Scope[] {
  const frameworks = servingKinds(config).map(({ framework }) => framework);
  const annotations = 'object.metadata.annotations';
  const isServed =
    frameworks.length > 0
      ? `has(${annotations}) && "${SUSPENDING_PARENT}" in ${annotations} && ` +
        `${annotations}["${SUSPENDING_PARENT}"] in ${JSON.stringify(frameworks)}`
      : 'false';
  const serving: Scope = {
    name: 'serving',
    namespaceSelector: config.managedJobsNamespaceSelector,
    matchConditions: [{ name: 'berth.dev/of-serving-kind', expression: isServed }],
  };
  const narrowed = (scope: Scope, expression: string): Scope => ({
    ...scope,
    matchConditions: [
      ...(scope.matchConditions ?? []),
      { name: 'berth.dev/plain-pod', expression: `!(${isServed} || ${IS_STATIC}) && ${expression}` },
    ],
  });
  // The pods of an admitted job must start while Berth is down. While it is up, their claim to be such is checked.
  const plain = (queuesPlainPods(config) ? jobScopes(config, defaults.namespaces(), []) : []).flatMap(
    (scope): Scope[] => [
      narrowed(scope, `!(${LOOKS_ADMITTED})`),
      { ...narrowed(scope, LOOKS_ADMITTED), name: `${scope.name}-owned`, failurePolicy: 'Ignore' },
    ],
  );
  return frameworks.length > 0 ? [serving, ...plain] : plain;
}

async function gate(o: JobHookOptions, review: Review<Pod>): Promise<Answer<Pod>> {
  const { object } = review;
  const isOwn = ({ framework }: { framework: string }): boolean => framework === frameworkOf(object);
  const grouped = groupedKinds(o.config).find(isOwn);
  const isDeployed = !grouped && servingKinds(o.config).some(isOwn);
  const child = isDeployed ? object : grouped && (await enrol(o, grouped, review));
  const pod = child ?? (queuesPlainPods(o.config) ? await queued(o, review) : undefined);
  if (!pod || !asksForQuota(o.config, pod)) return { object: unmanaged(object) };
  if (!pod.spec.nodeName) return { object: held(pod, { finalizer: !child }) };
  return { errors: [{ path: 'spec.nodeName', message: 'cannot be set on a queued pod; use a node selector' }] };
}

async function enrol(
  { client }: JobHookOptions,
  kind: GroupedKind,
  { object, namespace }: Review<Pod>,
): Promise<Pod | undefined> {
  const name = kind.parentNameOf(object);
  const parent = name === undefined ? undefined : await client.get(kind.resource, { namespace, name });
  if (!parent) return undefined;
  const older = olderWorkloadName(kind, parent);
  return enrolled(kind, parent, object, older ? await client.get(WORKLOADS, { namespace, name: older }) : undefined);
}

/** The label may have come with a template or a copy, and would have the leader stop the pod. */
function unmanaged(pod: Pod): Pod {
  if (pod.metadata.labels?.[MANAGED] === undefined) return pod;
  return { ...pod, metadata: { ...pod.metadata, labels: filtered(pod.metadata.labels, (key) => key !== MANAGED) } };
}
