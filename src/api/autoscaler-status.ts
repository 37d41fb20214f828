/** Cluster Autoscaler's status ConfigMap, which is YAML since version 1.30 and plain text before. */
import { z } from 'zod';
import type { ConfigMap } from './core.ts';
import { readDocuments } from './documents.ts';
import type { KubeObject } from './meta.ts';
import { clipped } from './printable.ts';

const LAST_UPDATED = 'cluster-autoscaler.kubernetes.io/last-updated';
const TEXT_FORMAT = /^\s*Cluster-autoscaler status at (.*):/;
/** As Go prints a time, such as `2026-01-31 09:05:07.123456789 +0000 UTC`. */
const GO_TIME = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(\.\d{1,3})?\d* ([+-]\d\d)(\d\d)\b/;

export interface NodeGroupStatus {
  /** The provider's id, which on GKE is a URL. */
  readonly name: string;
  readonly maxSize: number;
  /** Nodes asked for, whether or not they have arrived. */
  readonly target: number;
  readonly registered: number;
  readonly ready: number;
  readonly notStarted: number;
  readonly unready: number;
  readonly beingDeleted: number;
  readonly longUnregistered: number;
  readonly isHealthy: boolean;
  /** Set during a back-off. It is the provider's error, which may be empty. */
  readonly backoff: string | undefined;
}

export interface GroupsReport {
  readonly groups: readonly NodeGroupStatus[];
  /** If not, nothing is scaled. */
  readonly isHealthy: boolean;
  /** All the nodes of the cluster that it has seen. */
  readonly registered: number;
}

export interface AutoscalerStatus extends KubeObject {
  readonly updatedAt: number | undefined;
  readonly report: GroupsReport | 'initializing' | 'unreadable';
}

const count = z.int().nonnegative();
const health = z.object({
  status: z.string().optional(),
  nodeCounts: z
    .object({
      registered: z
        .object({
          ...{ total: count, ready: count, notStarted: count, beingDeleted: count },
          unready: z.object({ total: count }).partial(),
        })
        .partial(),
      longUnregistered: count,
    })
    .partial()
    .optional(),
});
const group = z.object({
  name: z.coerce.string(),
  health: health.extend({ maxSize: count, cloudProviderTarget: count.default(0) }),
  scaleUp: z
    .object({
      status: z.string(),
      backoffInfo: z.object({ errorCode: z.unknown(), errorMessage: z.unknown() }).partial(),
    })
    .partial()
    .optional(),
});
const document = z.object({
  time: z.string().optional(),
  autoscalerStatus: z.enum(['Running', 'Initializing']),
  clusterWide: z.object({ health: health.optional() }).optional(),
  nodeGroups: z.array(group).default([]),
});

export function autoscalerStatusOf({ metadata, data }: ConfigMap): AutoscalerStatus {
  const { name, namespace, uid, resourceVersion, annotations } = metadata;
  const text = data?.status ?? '';
  const read = TEXT_FORMAT.test(text) ? { documents: [fromText(text)] } : readDocuments(text);
  const status = document.safeParse('documents' in read ? read.documents[0] : undefined).data;
  return {
    metadata: { name, namespace, uid, resourceVersion },
    updatedAt: timeOf(annotations?.[LAST_UPDATED]) ?? timeOf(status?.time),
    report: !status ? 'unreadable' : status.autoscalerStatus === 'Running' ? reportOf(status) : 'initializing',
  };
}

function reportOf({ clusterWide, nodeGroups }: z.infer<typeof document>): GroupsReport {
  const groups = nodeGroups.map(groupOf);
  const inGroups = groups.reduce((sum, { registered }) => sum + registered, 0);
  return {
    groups,
    isHealthy: clusterWide?.health?.status !== 'Unhealthy',
    registered: clusterWide?.health?.nodeCounts?.registered?.total ?? inGroups,
  };
}

function groupOf({ name, health, scaleUp }: z.infer<typeof group>): NodeGroupStatus {
  const { status, nodeCounts, maxSize, cloudProviderTarget: target } = health;
  const { total, ready = total ?? target, notStarted = 0, unready, beingDeleted = 0 } = nodeCounts?.registered ?? {};
  const error = [scaleUp?.backoffInfo?.errorCode, scaleUp?.backoffInfo?.errorMessage].filter(Boolean).join(': ');
  return {
    ...{ name, maxSize, target, ready, notStarted, beingDeleted },
    registered: total ?? ready,
    unready: unready?.total ?? 0,
    longUnregistered: nodeCounts?.longUnregistered ?? 0,
    isHealthy: status !== 'Unhealthy' && scaleUp?.status !== 'Unhealthy',
    backoff: scaleUp?.status === 'Backoff' ? clipped(error) : undefined,
  };
}

/** The same document, from lines such as `Health: Healthy (ready=1 unready=0 … (minSize=0, maxSize=3))`. */
function fromText(text: string): unknown {
  const [head = '', ...groups] = text.split(/^[ \t]*Name:/m);
  const stateIn = (part: string, line: string): string | undefined =>
    new RegExp(`\\b${line}:\\s+(\\w+)`).exec(part)?.[1];
  const healthIn = (part: string): unknown => {
    const figures = (/\bHealth:.*/.exec(part)?.[0] ?? '').matchAll(/\b([a-zA-Z]+)=(\d+)/g);
    const { registered, ready, notStarted, unready, longUnregistered, ...sizes } = Object.fromEntries(
      figures.map(([, key, value]) => [key, Number(value)]),
    );
    const nodes = { total: registered, ready, notStarted, unready: { total: unready } };
    return { ...sizes, status: stateIn(part, 'Health'), nodeCounts: { registered: nodes, longUnregistered } };
  };
  return {
    time: TEXT_FORMAT.exec(head)?.[1],
    autoscalerStatus: /Cluster-wide:|NodeGroups:/.test(head) ? 'Running' : 'Initializing',
    clusterWide: { health: healthIn(head) },
    nodeGroups: groups.map((part) => ({
      name: part.split('\n', 1)[0]?.trim(),
      health: healthIn(part),
      scaleUp: { status: stateIn(part, 'ScaleUp') },
    })),
  };
}

function timeOf(text: string | undefined): number | undefined {
  const [, day, time, fraction = '', hours, minutes] = GO_TIME.exec(text ?? '') ?? [];
  const ms = Date.parse(`${day}T${time}${fraction}${hours}:${minutes}`);
  return Number.isNaN(ms) ? undefined : ms;
}
