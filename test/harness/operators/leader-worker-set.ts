/** LeaderWorkerSet 0.8. It makes no Services or ControllerRevisions, and knows no subgroups. */
import type { Json } from '../api.ts';
import { merge } from '../builders.ts';
import type { Client } from './client.ts';
import { besideLeader, claimDomain, sha1 } from './exclusive.ts';
import type { Operator } from './operator.ts';
import { isReady, withCondition } from './status.ts';

const KEY = 'leaderworkerset.sigs.k8s.io';
const NAME = `${KEY}/name`;
const REVISION = `${KEY}/template-revision-hash`;
const GROUP_INDEX = `${KEY}/group-index`;
const GROUP_KEY = `${KEY}/group-key`;
const WORKER_INDEX = `${KEY}/worker-index`;
const EXCLUSIVE = `${KEY}/exclusive-topology`;

/** Every `leaderWorkerTemplate` seen, by its hash. Workers are made from their leader's, which may be an old one. */
const revisions = new Map<string, Json>();

interface Group {
  leader: Json | undefined;
  pods: Json[];
  ready: boolean;
  updated: boolean;
}

export const leaderWorkerSetOperator: Operator = {
  name: 'lws',
  crds: [
    {
      group: 'leaderworkerset.x-k8s.io',
      version: 'v1',
      kind: 'LeaderWorkerSet',
      plural: 'leaderworkersets',
      namespaced: true,
    },
  ],
  controllers: [{ kind: 'LeaderWorkerSet', reads: ['StatefulSet', 'Pod'], reconcile }],
  webhooks: [{ type: 'Mutating', group: '', resource: 'pods', operations: ['CREATE'], label: NAME, review: labelPod }],
};

async function reconcile(set: Json, client: Client): Promise<void> {
  const { name, namespace } = set.metadata;
  const { replicas = 1, leaderWorkerTemplate } = set.spec;
  const revision = sha1(JSON.stringify(leaderWorkerTemplate)).slice(0, 10);
  revisions.set(revision, leaderWorkerTemplate);
  const leaders = client.find('StatefulSet', name, namespace);
  if (leaders?.metadata.deletionTimestamp) return;
  const length = Math.max(replicas, leaders?.spec.replicas ?? 0);
  const groups = Array.from({ length }, (_, index) => groupOf(set, index, revision, client));
  await Promise.all([
    applyLeaders(set, leaders, revision, rollout(set, leaders, revision, groups), client),
    ...groups.map((group) => tend(set, group, client)),
  ]);
  const isAvailable = groups.slice(0, replicas).every(({ ready, updated }) => ready && updated);
  await client.setStatus(set, {
    ...set.status,
    replicas: leaders?.status.replicas ?? 0,
    readyReplicas: groups.filter(({ ready }) => ready).length,
    updatedReplicas: groups.filter(({ updated }) => updated).length,
    conditions: withCondition(set.status?.conditions, 'Available', isAvailable, 'AllGroupsReady'),
  });
}

function sizeOf({ spec }: Json): number {
  return spec.leaderWorkerTemplate.size ?? 1;
}

function groupOf(set: Json, index: number, revision: string, client: Client): Group {
  const { name, namespace } = set.metadata;
  const pods = client.list('Pod', namespace, { [NAME]: name, [GROUP_INDEX]: String(index) });
  const leader = pods.find(({ metadata }) => metadata.labels[WORKER_INDEX] === '0');
  const workers = client.find('StatefulSet', `${name}-${index}`, namespace);
  const parts = sizeOf(set) > 1 ? [leader, workers] : [leader];
  const areWorkersReady =
    sizeOf(set) === 1 || (!!workers && workers.status.availableReplicas === workers.spec.replicas);
  return {
    leader,
    pods,
    ready: !!leader && isReady(leader) && areWorkersReady,
    updated: parts.every((part) => part?.metadata.labels[REVISION] === revision),
  };
}

interface Rollout {
  replicas: number;
  /** Groups from this index up get the newest template. */
  partition: number;
}

/** Groups are replaced from the highest index down. Spare ones come first, and go as the last are replaced. */
function rollout({ spec }: Json, leaders: Json | undefined, revision: string, groups: Group[]): Rollout {
  const { replicas: wanted = 1 } = spec;
  const configuration = spec.rolloutStrategy?.rollingUpdateConfiguration ?? {};
  const { maxSurge = 0, maxUnavailable = 1, partition: floor = 0 } = configuration;
  if (!leaders) return { replicas: wanted, partition: floor };
  const amount = (value: number | string): number =>
    typeof value === 'number' ? value : (Number.parseInt(value, 10) * wanted) / 100;
  const surge = Math.min(wanted, Math.ceil(amount(maxSurge)));
  const behind = groups.slice(0, wanted).filter(({ ready, updated }) => !ready || !updated).length;
  const replicas = wanted + Math.min(surge, Math.max(0, behind - 1));
  const had = leaders.spec.replicas;
  if (leaders.metadata.labels[REVISION] !== revision) {
    return { replicas, partition: Math.max(floor, Math.min(wanted, had)) };
  }
  let partition = Math.min(leaders.spec.updateStrategy.rollingUpdate.partition, groups.length);
  if (partition === 0 && had === wanted) return { replicas: wanted, partition: floor };
  const serving = groups.filter(({ ready, updated }, index) => ready && (updated || index < partition)).length;
  let spare = serving - (wanted - Math.floor(amount(maxUnavailable)));
  for (const { ready, updated } of groups.slice(0, partition).reverse()) {
    if (ready && !updated && spare-- <= 0) break;
    partition--;
  }
  return { replicas, partition: Math.max(floor, partition) };
}

function statefulSet(set: Json, template: Json, selector: Json, labels: Json, over: Json): Json {
  const { volumeClaimTemplates } = set.spec.leaderWorkerTemplate;
  const annotations = { [`${KEY}/size`]: String(sizeOf(set)), [EXCLUSIVE]: set.metadata.annotations?.[EXCLUSIVE] };
  const spec = {
    serviceName: set.metadata.name,
    podManagementPolicy: 'Parallel',
    selector: { matchLabels: selector },
    template: merge(template, { metadata: { labels: { ...selector, ...labels }, annotations } }),
    volumeClaimTemplates,
  };
  return merge({ apiVersion: 'apps/v1', kind: 'StatefulSet', metadata: { labels }, spec }, over);
}

async function applyLeaders(set: Json, old: Json, revision: string, next: Rollout, client: Client): Promise<void> {
  const { name } = set.metadata;
  const { workerTemplate, leaderTemplate = workerTemplate } = set.spec.leaderWorkerTemplate;
  const updateStrategy = { type: 'RollingUpdate', rollingUpdate: { partition: next.partition } };
  const leaders = statefulSet(
    set,
    leaderTemplate,
    { [NAME]: name, [WORKER_INDEX]: '0' },
    { [NAME]: name, [REVISION]: revision },
    { metadata: { name }, spec: { replicas: next.replicas, updateStrategy } },
  );
  if (!old) return client.create(set, leaders);
  await client.update(old, ({ metadata, spec }) => {
    if (metadata.labels[REVISION] !== revision) spec.template = leaders.spec.template;
    metadata.labels[REVISION] = revision;
    spec.replicas = next.replicas;
    spec.updateStrategy.rollingUpdate.partition = next.partition;
  });
}

/** The workers' StatefulSet belongs to the leader pod, so deleting that pod restarts the group. */
async function tend(set: Json, group: Group, client: Client): Promise<void> {
  const { leader } = group;
  if (!leader || leader.metadata.deletionTimestamp) return;
  if (mustRestart(set, group)) return client.delete(leader, { propagationPolicy: 'Foreground' });
  const { name, namespace, labels } = leader.metadata;
  const topologyKey = set.metadata.annotations?.[EXCLUSIVE];
  const isEarly =
    (set.spec.startupPolicy === 'LeaderReady' && !isReady(leader)) || (topologyKey && !leader.spec.nodeName);
  if (sizeOf(set) === 1 || isEarly || client.find('StatefulSet', name, namespace)) return;
  const selector = Object.fromEntries([NAME, GROUP_INDEX, GROUP_KEY].map((key) => [key, labels[key]]));
  const template = {
    metadata: { annotations: { [`${KEY}/leader-name`]: name } },
    spec: { nodeSelector: topologyKey && (await besideLeader(client.api, leader, topologyKey)) },
  };
  const workers = statefulSet(
    set,
    revisions.get(labels[REVISION]).workerTemplate,
    selector,
    { ...selector, [REVISION]: labels[REVISION] },
    { metadata: { name }, spec: { replicas: sizeOf(set) - 1, ordinals: { start: 1 }, template } },
  );
  await client.create(leader, workers);
}

/** A worker is matched to its leader by name and revision alone, so an old one that is slow to stop takes a new leader along. */
function mustRestart(set: Json, { leader, pods }: Group): boolean {
  const { restartPolicy = 'RecreateGroupOnPodRestart' } = set.spec.leaderWorkerTemplate;
  const hasStarted = pods.length === sizeOf(set) && pods.every(({ status }) => status.phase !== 'Pending');
  const isBroken = pods.some(
    ({ metadata, status }) =>
      metadata.labels[REVISION] === leader.metadata.labels[REVISION] &&
      (metadata.deletionTimestamp || status.containerStatuses?.some(({ restartCount }: Json) => restartCount > 0)),
  );
  return (
    isBroken &&
    (restartPolicy === 'RecreateGroupOnPodRestart' || (restartPolicy === 'RecreateGroupAfterStart' && hasStarted))
  );
}

/** A pod's place in its group is known only from its name, so the templates cannot carry it. */
function labelPod(pod: Json): void {
  const { name, namespace, labels, annotations } = pod.metadata;
  const ordinal = name.split('-').at(-1);
  if (labels[WORKER_INDEX] !== '0') {
    labels[WORKER_INDEX] = ordinal;
    return;
  }
  labels[GROUP_INDEX] ??= ordinal;
  labels[GROUP_KEY] ??= sha1(`${namespace}/${name}`);
  if (annotations[EXCLUSIVE]) claimDomain(pod, { topologyKey: annotations[EXCLUSIVE], key: GROUP_KEY });
}
