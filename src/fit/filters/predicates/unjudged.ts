import type { PodSpec } from '../../../api/core.ts';

/** What a pod needs its node to list in `status.declaredFeatures`, as of Kubernetes 1.36. */
const DECLARED_FEATURES: Readonly<Record<string, (spec: PodSpec) => boolean>> = {
  RestartAllContainersOnContainerExits: ({ containers, initContainers = [] }) =>
    [...initContainers, ...containers].some(({ restartPolicyRules }) =>
      restartPolicyRules?.some(({ action }) => action === 'RestartAllContainers'),
    ),
  UserNamespacesHostNetworkSupport: ({ hostNetwork, hostUsers }) => hostNetwork === true && hostUsers === false,
};

/**
 * What kube-scheduler may ask of this pod's node besides the filters that Berth has. Whether it compares declared
 * features depends on a feature gate of its own, which no object shows.
 */
export function unjudgedIn(spec: PodSpec): string | undefined {
  if (spec.resourceClaims?.length) return 'the pods claim devices';
  if (spec.schedulingGroup ?? spec.workloadRef) return 'kube-scheduler places the pods as a group';
  const feature = Object.keys(DECLARED_FEATURES).find((name) => DECLARED_FEATURES[name]?.(spec));
  return feature && `the pods need a node that declares the feature ${feature}`;
}
