/** Cluster Autoscaler's status ConfigMap: YAML since 1.30, and text before. */
import { stringify } from 'yaml';
import type { Json } from '../api.ts';

export const STATUS = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace: 'kube-system', name: 'cluster-autoscaler-status' },
};

export type StatusFormat = 'yaml' | 'text';

export interface NodeCounts {
  ready: number;
  notStarted: number;
  /** Still without their GPUs after 15 minutes. Until then they are `notStarted`. */
  resourceUnready: number;
  unregistered: number;
  longUnregistered: number;
}

export interface GroupStatus {
  name: string;
  min: number;
  max: number;
  target: number;
  counts: NodeCounts;
  isHealthy: boolean;
  scaleUp: 'InProgress' | 'Unhealthy' | 'Backoff' | 'NoActivity';
  backoffInfo?: { errorCode: string; errorMessage: string };
  candidates: number;
}

export interface Status {
  isHealthy: boolean;
  counts: NodeCounts;
  groups: GroupStatus[];
}

const health = (isHealthy: boolean): string => (isHealthy ? 'Healthy' : 'Unhealthy');
const scaleDown = (candidates: number): string => (candidates > 0 ? 'CandidatesPresent' : 'NoCandidates');
const registered = (counts: NodeCounts): number => counts.ready + counts.notStarted + counts.resourceUnready;

function overall({ groups }: Status): Pick<GroupStatus, 'scaleUp' | 'candidates'> {
  return {
    scaleUp: groups.some(({ scaleUp }) => scaleUp === 'InProgress') ? 'InProgress' : 'NoActivity',
    candidates: groups.reduce((total, { candidates }) => total + candidates, 0),
  };
}

function asYaml(status: Status | undefined, time: string, at: Date): string {
  if (!status) return stringify({ time, autoscalerStatus: 'Initializing' });
  const probed = { lastProbeTime: at.toISOString(), lastTransitionTime: at.toISOString() };
  const sections = (it: Omit<GroupStatus, 'name' | 'min' | 'max' | 'target'>, bounds = {}): Json => {
    const { ready, notStarted, resourceUnready, unregistered, longUnregistered } = it.counts;
    const unready = { total: resourceUnready, resourceUnready };
    const nodeCounts = {
      registered: { total: registered(it.counts), ready, notStarted, suspended: 0, unready },
      longUnregistered,
      unregistered,
    };
    return {
      health: { status: health(it.isHealthy), nodeCounts, ...bounds, ...probed },
      scaleUp: { status: it.scaleUp, backoffInfo: it.backoffInfo ?? {}, ...probed },
      scaleDown: { status: scaleDown(it.candidates), candidates: it.candidates || undefined, ...probed },
    };
  };
  const nodeGroups = status.groups.map((group) => ({
    name: group.name,
    ...sections(group, { cloudProviderTarget: group.target, minSize: group.min, maxSize: group.max }),
  }));
  const clusterWide = sections({ ...status, ...overall(status) });
  return stringify({ time, autoscalerStatus: 'Running', clusterWide, nodeGroups }, { indentSeq: false });
}

function asText(status: Status | undefined, time: string): string {
  const heading = `Cluster-autoscaler status at ${time}:\n`;
  if (!status) return `${heading}Initializing`;
  const line = (type: string, state: string, detail: string): string =>
    [
      `  ${`${type}:`.padEnd(12)} ${state} (${detail})`,
      `${' '.repeat(15)}LastProbeTime:      ${time}`,
      `${' '.repeat(15)}LastTransitionTime: ${time}\n`,
    ].join('\n');
  const nodes = (it: NodeCounts): string =>
    `ready=${it.ready} unready=${it.resourceUnready} (resourceUnready=${it.resourceUnready}) notStarted=${it.notStarted} ` +
    `longNotStarted=0 registered=${registered(it)} longUnregistered=${it.longUnregistered}`;
  const groups = status.groups.map(({ name, min, max, target, counts, isHealthy, scaleUp, candidates }) => [
    `  Name:        ${name}\n`,
    line(
      'Health',
      health(isHealthy),
      `${nodes(counts)} cloudProviderTarget=${target} (minSize=${min}, maxSize=${max})`,
    ),
    line('ScaleUp', scaleUp.replace('Unhealthy', 'Backoff'), `ready=${counts.ready} cloudProviderTarget=${target}`),
    line('ScaleDown', scaleDown(candidates), `candidates=${candidates}`),
    '\n',
  ]);
  const { scaleUp, candidates } = overall(status);
  return [
    `${heading}Cluster-wide:\n`,
    line('Health', health(status.isHealthy), nodes(status.counts)),
    line('ScaleUp', scaleUp, `ready=${status.counts.ready} registered=${registered(status.counts)}`),
    line('ScaleDown', scaleDown(candidates), `candidates=${candidates}`),
    '\nNodeGroups:\n',
    ...groups.flat(),
  ].join('');
}

/** Without a status, it says Initializing. */
export function statusConfigMap(status: Status | undefined, format: StatusFormat = 'yaml', at = new Date()): Json {
  // Go's layout, which drops the trailing zeros of the fraction.
  const time = `${at
    .toISOString()
    .replace('T', ' ')
    .replace(/\.?0*Z$/, '')} +0000 UTC`;
  return {
    ...STATUS,
    metadata: { ...STATUS.metadata, annotations: { 'cluster-autoscaler.kubernetes.io/last-updated': time } },
    data: { status: format === 'yaml' ? asYaml(status, time, at) : asText(status, time) },
  };
}
