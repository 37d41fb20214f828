/** The parts of Karpenter's NodePool that Berth reads, as they are on the wire. */
import type { Taint } from './core.ts';
import type { KubeObject, Labels, Resource } from './meta.ts';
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

export interface NodePool extends KubeObject {
  spec?: {
    template?: NodeTemplate;
    /** Caps the total capacity of the pool's nodes, not their pods' requests. It may include `nodes`. */
    limits?: ResourceList | undefined;
    /** Makes the pool static: it keeps this many nodes and launches none for pods. */
    replicas?: number | undefined;
  };
  status?: {
    conditions?: { type: string; status: string; reason?: string | undefined }[];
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
    },
    status: {
      conditions: ready ? [{ type: 'Ready', status: ready.status, reason: ready.reason }] : [],
      resources: Object.fromEntries(limited),
    },
  };
}

export function readyCondition(
  status: NodePool['status'],
): { status: string; reason?: string | undefined } | undefined {
  return Array.isArray(status?.conditions) ? status.conditions.find((each) => each?.type === 'Ready') : undefined;
}
