/** The kinds whose controllers make pods without end, and which Berth queues by way of those pods. */
import type { Configuration } from '../../api/configuration/index.ts';
import type { ClaimSpec, OrdinalRange, Pod, PodTemplate } from '../../api/core.ts';
import { JOB_UID, MANAGED, POD_INDEX_OFFSET, PREBUILT_WORKLOAD, PRIORITY_CLASS, QUEUE_NAME } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { apiVersionOf, controllerOf, type KubeObject, type Labels, type Resource } from '../../api/meta.ts';
import { CLAIM_TEMPLATES, type ClaimTemplates } from '../../api/pod-set-notes.ts';
import type { NamedPodSet } from '../../api/workload-state.ts';
import type { Ranks } from '../topology.ts';
import { filtered, workloadName } from '../workload.ts';
import { baseWorkload, podSetOf, refersTo, sharedOwnership } from './composition.ts';
import * as keys from './keys.ts';
import { DEPLOYMENTS, LEADER_WORKER_SETS, STATEFUL_SETS } from './resources.ts';

interface ClaimTemplate {
  metadata?: { name?: string };
  spec?: ClaimSpec;
}

export interface Serving extends KubeObject {
  spec?: {
    replicas?: number;
    template?: PodTemplate;
    ordinals?: { start?: number };
    volumeClaimTemplates?: ClaimTemplate[];
    leaderWorkerTemplate?: {
      size?: number;
      leaderTemplate?: PodTemplate;
      workerTemplate?: PodTemplate;
      volumeClaimTemplates?: ClaimTemplate[];
    };
  };
  status?: { readyReplicas?: number };
}

export interface ServingRole {
  readonly name: string;
  readonly count: number;
  /** The object's own template, not a copy. */
  readonly template: PodTemplate;
  readonly ranks?: Ranks;
}

export interface ServingKind {
  readonly framework: string;
  readonly resource: Resource<Serving>;
  /** Those of one group. */
  roles(parent: Serving): ServingRole[];
  /** What a template is given. Anything that Kueue does not give it too would restart every pod after a swap. */
  marks(parent: Serving, role: ServingRole): { labels?: Labels; annotations?: Labels };
  /** The pods of a role in one group, by the StatefulSets that make them. */
  ordinalsOf?(parent: Serving, index: number, role: ServingRole): OrdinalRange[];
}

/** A kind that owns the Workloads of its pods. */
export interface GroupedKind extends ServingKind {
  /** Whether it has many groups, each with its index in the name of its Workload. */
  readonly isIndexed: boolean;
  parentNameOf(pod: Pod): string | undefined;
  placeOf(parent: Serving, pod: Pod): { index: number; role: string; annotations?: Labels } | undefined;
}

export const LWS_NAME = 'leaderworkerset.sigs.k8s.io/name';
const LWS_GROUP_INDEX = 'leaderworkerset.sigs.k8s.io/group-index';
const LWS_WORKER_INDEX = 'leaderworkerset.sigs.k8s.io/worker-index';
const LWS_LEADER = 'leaderworkerset.sigs.k8s.io/leader-name';
export const ORDINAL = 'apps.kubernetes.io/pod-index';
const POD_SET_GROUP = 'kueue.x-k8s.io/podset-group-name';
/** Each replica of a LeaderWorkerSet is a Workload. */
export const MAX_GROUPS = 10_000;

export const deployment: ServingKind = {
  framework: 'deployment',
  resource: DEPLOYMENTS,
  roles: ({ spec }) => roleIf('main', 1, spec?.template),
  marks: (parent) => ({ labels: { ...queueLabels(parent), [MANAGED]: 'true' } }),
};

export const statefulSet: GroupedKind = {
  framework: 'statefulset',
  resource: STATEFUL_SETS,
  isIndexed: false,
  roles: (parent) => roleIf('main', replicasOf(parent), parent.spec?.template, { podIndexLabel: ORDINAL }),
  marks: () => ({}),
  parentNameOf({ metadata }) {
    const owner = controllerOf(metadata);
    return owner && refersTo(STATEFUL_SETS, owner) ? owner.name : undefined;
  },
  placeOf: () => ({
    index: 0,
    role: 'main',
    annotations: { [keys.FAST_ADMISSION]: 'true', [keys.POD_INDEX_SOURCE]: ORDINAL },
  }),
  ordinalsOf: (parent, _, { count }) => [{ set: parent.metadata.name, first: firstOrdinal(parent), count }],
};

export const leaderWorkerSet: GroupedKind = {
  framework: 'leaderworkerset.x-k8s.io/leaderworkerset',
  resource: LEADER_WORKER_SETS,
  isIndexed: true,
  roles({ spec }) {
    const { size = 1, leaderTemplate, workerTemplate } = spec?.leaderWorkerTemplate ?? {};
    const ranks = { podIndexLabel: LWS_WORKER_INDEX };
    if (!leaderTemplate) return roleIf('main', size, workerTemplate, ranks);
    return [...roleIf('leader', 1, leaderTemplate), ...roleIf('worker', size - 1, workerTemplate, ranks)];
  },
  marks(parent, { name, template }) {
    // Workers are numbered from 1. In a pod set group the leader is ranked with them, as 0.
    const isOffset = name === 'worker' && template.metadata?.annotations?.[POD_SET_GROUP] === undefined;
    const annotations = { [keys.SERVING]: 'true', ...(isOffset && { [POD_INDEX_OFFSET]: '1' }) };
    return { labels: queueLabels(parent), annotations };
  },
  parentNameOf: ({ metadata }) => metadata.labels?.[LWS_NAME],
  placeOf({ spec }, { metadata: { labels, annotations } }) {
    const isLeader = annotations?.[LWS_LEADER] === undefined;
    // A leader gets its group's index, which is its ordinal, from a webhook that may run after Berth's.
    const index = labels?.[LWS_GROUP_INDEX] ?? (isLeader ? labels?.[ORDINAL] : undefined);
    if (!/^\d{1,9}$/.test(index ?? '')) return undefined;
    const role = isLeader ? 'leader' : 'worker';
    return { index: Number(index), role: spec?.leaderWorkerTemplate?.leaderTemplate ? role : 'main' };
  },
  ordinalsOf({ metadata: { name } }, index, role) {
    const leaders = role.name === 'worker' ? 0 : 1;
    return [
      { set: name, first: index, count: leaders },
      { set: `${name}-${index}`, first: 1, count: role.count - leaders },
    ].filter(({ count }) => count > 0);
  },
};

const GROUPED_KINDS = [statefulSet, leaderWorkerSet];

export const SERVING_KINDS: readonly ServingKind[] = [deployment, ...GROUPED_KINDS];

export function groupedKinds({ integrations }: Configuration): GroupedKind[] {
  return GROUPED_KINDS.filter(({ framework }) => integrations.frameworks.includes(framework));
}

export function servingKinds({ integrations }: Configuration): ServingKind[] {
  return SERVING_KINDS.filter(({ framework }) => integrations.frameworks.includes(framework));
}

export function queuesPlainPods({ integrations }: Configuration): boolean {
  return integrations.frameworks.includes('pod');
}

export function queuesPods(config: Configuration): boolean {
  return queuesPlainPods(config) || servingKinds(config).length > 0;
}

export function replicasOf({ spec }: Serving): number {
  return spec?.replicas ?? 1;
}

export function firstOrdinal({ spec }: Serving): number {
  return spec?.ordinals?.start ?? 0;
}

/** Whether a pod has one of a StatefulSet's first so many ordinals. Its name tells, since that cannot be edited. */
export function isAmongFirst(parent: Serving, count: number, { metadata: { name } }: Pod): boolean {
  const rank = Number(name.slice(name.lastIndexOf('-') + 1)) - firstOrdinal(parent);
  return rank >= 0 && rank < count;
}

/** The framework that has marked a pod or a template as its own. */
export function frameworkOf({ metadata }: Pick<PodTemplate, 'metadata'>): string | undefined {
  return metadata?.annotations?.[keys.SUSPENDING_PARENT];
}

/** The object with its templates marked, so that its pods are held. */
export function marked(kind: ServingKind, parent: Serving): Serving {
  const draft = structuredClone(parent);
  for (const role of kind.roles(draft)) {
    const { labels, annotations } = kind.marks(draft, role);
    const { metadata } = role.template;
    role.template.metadata = {
      ...metadata,
      ...(labels && { labels: { ...metadata?.labels, ...labels } }),
      annotations: { ...metadata?.annotations, ...annotations, [keys.SUSPENDING_PARENT]: kind.framework },
    };
  }
  return draft;
}

export function isMarked(kind: ServingKind, parent: Serving): boolean {
  return kind.roles(parent).some(({ template }) => frameworkOf(template) === kind.framework);
}

function groupWorkloadName(kind: GroupedKind, { metadata }: KubeObject, index: number): string {
  if (kind.isIndexed) return workloadName(kind.resource, { ...metadata, name: `${metadata.name}-${index}` });
  return metadata.annotations?.[keys.INHERITED_WORKLOAD] ?? workloadName(kind.resource, metadata);
}

/** The name that older versions of Kueue gave a StatefulSet's Workload: one made without its UID. */
export function olderWorkloadName(kind: GroupedKind, { metadata: { name } }: KubeObject): string | undefined {
  return kind.isIndexed ? undefined : groupWorkloadName(kind, { metadata: { name } }, 0);
}

/** A group keeps the name of the `older` Workload, if that is its parent's. */
export function groupNameIn(kind: GroupedKind, parent: KubeObject, index: number, older: Workload | undefined): string {
  const isOwn = older?.metadata.ownerReferences?.some(({ uid }) => uid === parent.metadata.uid);
  return older && isOwn ? older.metadata.name : groupWorkloadName(kind, parent, index);
}

/** The pod as a member of its group. */
export function enrolled(kind: GroupedKind, parent: Serving, pod: Pod, older: Workload | undefined): Pod | undefined {
  const place = kind.placeOf(parent, pod);
  if (!place) return undefined;
  const group = groupNameIn(kind, parent, place.index, older);
  const annotations = {
    ...pod.metadata.annotations,
    ...place.annotations,
    [keys.GROUP_NAME]: group,
    [PREBUILT_WORKLOAD]: group,
    [keys.GROUP_TOTAL]: String(Math.max(1, groupSize(kind, parent))),
    [keys.SERVING]: 'true',
    [keys.ROLE_HASH]: place.role,
  };
  const labels = { ...pod.metadata.labels, ...queueLabels(parent), [MANAGED]: 'true' };
  return { ...pod, metadata: { ...pod.metadata, labels, annotations } };
}

export function groupSize(kind: ServingKind, parent: Serving): number {
  return kind.roles(parent).reduce((sum, { count }) => sum + count, 0);
}

export function servingPodSets(kind: ServingKind, parent: Serving, index = 0): NamedPodSet[] {
  const templates = ((parent.spec?.leaderWorkerTemplate ?? parent.spec)?.volumeClaimTemplates ?? []).map(
    ({ metadata, spec = {} }) => ({ name: metadata?.name ?? '', spec }),
  );
  return kind.roles(parent).map((role) => {
    const podSet = podSetOf(role.name, role.count, role.template, role.ranks);
    if (templates.length === 0 || !kind.ordinalsOf) return podSet;
    const { metadata, spec } = podSet.template;
    const claims: ClaimTemplates = { templates, pods: kind.ordinalsOf(parent, index, role) };
    const annotations = { ...metadata?.annotations, [CLAIM_TEMPLATES]: JSON.stringify(claims) };
    return { ...podSet, template: { metadata: { ...metadata, annotations }, spec } };
  });
}

export function servingWorkload(
  kind: GroupedKind,
  parent: Serving,
  index: number,
  labelKeysToCopy: readonly string[],
): Workload {
  const { resource } = kind;
  const name = groupWorkloadName(kind, parent, index);
  const { metadata, spec } = baseWorkload(name, parent, servingPodSets(kind, parent, index), labelKeysToCopy);
  return {
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [JOB_UID]: parent.metadata.uid ?? '' },
      annotations: {
        ...metadata.annotations,
        [keys.IS_GROUP_WORKLOAD]: 'true',
        [keys.OWNER_GVK]: `${apiVersionOf(resource)}, Kind=${resource.kind}`,
        [keys.OWNER_NAME]: parent.metadata.name,
        ...(kind.isIndexed && { [keys.COMPONENT_INDEX]: String(index) }),
      },
      ownerReferences: [sharedOwnership(resource, parent)],
    },
    spec,
  };
}

function queueLabels({ metadata }: KubeObject): Labels {
  return filtered(metadata.labels, (key) => key === QUEUE_NAME || key === PRIORITY_CLASS) ?? {};
}

/** A CRD may let a template be stored without containers. */
function roleIf(name: string, count: number, template: PodTemplate | undefined, ranks?: Ranks): ServingRole[] {
  return template && Array.isArray(template.spec?.containers)
    ? [{ name, count, template, ...(ranks && { ranks }) }]
    : [];
}
