import type { Container, PodSpec, Volume } from './core.ts';

/**
 * The part of a pod spec that bears on where the pod can run. Two pods with equal views are interchangeable, and a
 * view is a small fraction of a spec, so it is what Berth compares and keeps.
 */
export function schedulingView(spec: PodSpec): PodSpec {
  const volumes = spec.volumes?.filter(bearsOnPlacement);
  return withoutAbsent({
    containers: spec.containers.map((container) => containerView(container, spec.hostNetwork)),
    initContainers: spec.initContainers?.map((container) => containerView(container, spec.hostNetwork)),
    resources: spec.resources,
    overhead: spec.overhead,
    runtimeClassName: spec.runtimeClassName,
    nodeName: spec.nodeName,
    nodeSelector: spec.nodeSelector,
    affinity: spec.affinity,
    tolerations: spec.tolerations,
    topologySpreadConstraints: spec.topologySpreadConstraints,
    hostNetwork: spec.hostNetwork,
    hostUsers: spec.hostNetwork ? spec.hostUsers : undefined,
    volumes: volumes?.length ? volumes : undefined,
    resourceClaims: spec.resourceClaims,
    priority: spec.priority,
    priorityClassName: spec.priorityClassName,
    preemptionPolicy: spec.preemptionPolicy,
    schedulerName: spec.schedulerName,
    workloadRef: spec.workloadRef,
    schedulingGroup: spec.schedulingGroup,
    schedulingGates: spec.schedulingGates,
  });
}

function containerView(container: Container, hostNetwork = false): Container {
  const { name, resources, ports, restartPolicy, restartPolicyRules } = container;
  const onHost = ports?.filter((port) => hostNetwork || port.hostPort);
  return withoutAbsent({
    name,
    resources,
    restartPolicy,
    restartPolicyRules,
    ports: onHost?.length ? onHost : undefined,
  });
}

function bearsOnPlacement(volume: Volume): boolean {
  const { persistentVolumeClaim, ephemeral, gcePersistentDisk, awsElasticBlockStore, iscsi, rbd } = volume;
  return Boolean(persistentVolumeClaim ?? ephemeral ?? gcePersistentDisk ?? awsElasticBlockStore ?? iscsi ?? rbd);
}

function withoutAbsent<T extends object>(fields: T): T {
  const present: Partial<T> = {};
  for (const key in fields) {
    if (fields[key] !== undefined && fields[key] !== null) present[key] = fields[key];
  }
  return present as T;
}
