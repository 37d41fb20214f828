/** The parts of Karpenter's NodePool and NodeClaim that Berth reads, as they are on the wire. */
import { findCondition } from './conditions.ts';
import type { StatusCondition, Taint } from './core.ts';
import type { KubeObject, Labels, Resource } from './meta.ts';
import { clipped } from './printable.ts';
import type { ResourceList } from './quantity.ts';
import type { Requirement } from './selectors.ts';

/** Karpenter's `--min-values-policy`, which none of its resources shows. */
export type MinValuesPolicy = 'strict' | 'best-effort';

export interface PoolRequirement extends Requirement {
  minValues?: number | undefined;
}

export interface NodeTemplate {
  metadata?: { labels?: Labels | undefined };
  spec?: {
    requirements?: PoolRequirement[] | undefined;
    taints?: Taint[] | undefined;
    nodeClassRef?: { group?: string; kind?: string; name?: string } | undefined;
  };
}

interface PoolCondition {
  type: string;
  status: string;
  reason?: string | undefined;
  lastTransitionTime?: string | undefined;
}

export interface NodePool extends KubeObject {
  spec?: {
    template?: NodeTemplate;
    /** Caps the total capacity of the pool's nodes, not their pods' requests. It may include `nodes`. */
    limits?: ResourceList | undefined;
    /** Makes the pool static: it keeps this many nodes and launches none for pods. */
    replicas?: number | undefined;
    /** Karpenter tries heavier pools first. */
    weight?: number | undefined;
  };
  status?: {
    conditions?: PoolCondition[];
    /** The total capacity of the pool's nodes, those still launching included. */
    resources?: ResourceList;
  };
}

export const NODE_POOLS: Resource<NodePool> = {
  group: 'karpenter.sh',
  version: 'v1',
  kind: 'NodePool',
  plural: 'nodepools',
  namespaced: false,
};

/** Keeps only what verdicts depend on. Usage of a resource that has no limit, which changes with every node, is dropped. */
export function nodePoolView({ metadata, spec, status }: NodePool): NodePool {
  const { name, uid, resourceVersion, deletionTimestamp } = metadata;
  const { requirements, taints, nodeClassRef } = spec?.template?.spec ?? {};
  const ready = readyCondition(status);
  const unhealthy = registrationFailure(status);
  const limited = Object.entries(status?.resources ?? {}).filter(([resource]) =>
    Object.hasOwn(spec?.limits ?? {}, resource),
  );
  return {
    metadata: {
      name,
      ...(uid && { uid }),
      ...(resourceVersion && { resourceVersion }),
      ...(deletionTimestamp && { deletionTimestamp }),
    },
    spec: {
      template: {
        metadata: { labels: spec?.template?.metadata?.labels },
        spec: { requirements, taints, nodeClassRef },
      },
      limits: spec?.limits,
      replicas: spec?.replicas,
      weight: spec?.weight,
    },
    status: {
      conditions: [
        ...(ready ? [{ type: 'Ready', status: ready.status, reason: ready.reason }] : []),
        ...(unhealthy
          ? [{ type: unhealthy.type, status: 'False', lastTransitionTime: unhealthy.lastTransitionTime }]
          : []),
      ],
      resources: Object.fromEntries(limited),
    },
  };
}

export function readyCondition(status: NodePool['status']): PoolCondition | undefined {
  return conditionIn(status, 'Ready');
}

/** Set while the pool's nodes are launched and do not join the cluster. Karpenter goes on launching them. */
export function registrationFailure(status: NodePool['status']): PoolCondition | undefined {
  const condition = conditionIn(status, 'NodeRegistrationHealthy');
  return condition?.status === 'False' ? condition : undefined;
}

function conditionIn(status: NodePool['status'], type: string): PoolCondition | undefined {
  return Array.isArray(status?.conditions) ? status.conditions.find((each) => each?.type === type) : undefined;
}

/** Once it is launched, its labels and its status describe the node to come. */
export interface NodeClaim extends KubeObject {
  status?: {
    nodeName?: string | undefined;
    providerID?: string | undefined;
    capacity?: ResourceList | undefined;
    allocatable?: ResourceList | undefined;
    conditions?: StatusCondition[];
  };
}

export const NODE_CLAIMS: Resource<NodeClaim> = { ...NODE_POOLS, kind: 'NodeClaim', plural: 'nodeclaims' };

/** Of one whose node is initialized, nothing is kept: the node says it all. */
export function nodeClaimView({ metadata, status = {} }: NodeClaim): NodeClaim {
  const { name, uid, resourceVersion, labels, creationTimestamp, deletionTimestamp } = metadata;
  const { nodeName, providerID, capacity, allocatable, conditions } = status;
  if (deletionTimestamp || findCondition(conditions, 'Initialized')?.status === 'True')
    return { metadata: { name, uid, resourceVersion } };
  const launched = findCondition(conditions, 'Launched');
  return {
    metadata: { name, uid, resourceVersion, labels, creationTimestamp },
    status: { nodeName, providerID, capacity, allocatable, conditions: launched ? [launched] : [] },
  };
}

/** The provider's error, if Karpenter has tried to launch it and goes on trying. */
export function launchError({ status }: NodeClaim): string | undefined {
  const { status: state = 'True', reason, message } = findCondition(status?.conditions, 'Launched') ?? {};
  const isError = state !== 'True' && reason !== undefined && reason !== 'AwaitingReconciliation';
  return isError ? clipped([reason, message].filter(Boolean).join(': ')) : undefined;
}
