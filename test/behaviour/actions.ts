/** What people and their tools do to jobs, nodes and queues. */
import { ignore, type Json, pod as podOf } from '../harness/index.ts';
import type { Dice } from '../oracle/dice.ts';
import { NODES, PRIORITIES, QUEUES } from './site.ts';
import type { Submission, Users } from './users.ts';
import { holdsQuota, isInactive, isLive, isQueued, isRunning, JOB_ID, K, requestOf, type World } from './world.ts';

export interface Turn {
  users: Users;
  world: World;
  dice: Dice;
}

interface JobTurn extends Turn {
  job: Submission;
  object: Json;
  pods: Json[];
  workloads: Json[];
}

export interface JobAction {
  weight: number;
  suits(turn: JobTurn): unknown;
  run(turn: JobTurn): Promise<unknown>;
}

export interface SiteAction {
  weight: number;
  run(turn: Turn): Promise<unknown>;
}

const RESTARTED_AT = 'kubectl.kubernetes.io~1restartedAt';
const runs = ({ pods }: JobTurn): boolean => pods.some(isRunning);
const runsToAnEnd = (turn: JobTurn): boolean => runs(turn) && !turn.job.kind.serves;
const valueAt = (object: Json, pointer: string): Json =>
  pointer.split('/').reduce((it, key) => it?.[key], { '': object });

export function turnOf(turn: Turn, job: Submission): JobTurn {
  const { world } = turn;
  return { ...turn, job, object: job.objects[0], pods: world.podsOf(job.id), workloads: world.all('Workload', job.id) };
}

function edit({ users, job, object }: JobTurn, action: string, path: string, value: Json): Promise<boolean> {
  const patch = [{ op: 'add', path, value }];
  return users.attempt({ action, job: job.id, detail: `${value}` }, () => users.cluster.api.patch(object, patch));
}

function setActive({ users, job }: JobTurn, workload: Json, active: boolean): Promise<boolean> {
  const act = { action: active ? 'reactivate' : 'deactivate', job: job.id, detail: workload.metadata.name };
  const patch = { metadata: { uid: workload.metadata.uid }, spec: { active } };
  return users.attempt(act, () => users.cluster.api.patch(workload, patch));
}

export function reactivate(turn: JobTurn): Promise<unknown> {
  return Promise.all(turn.workloads.filter(isInactive).map((each) => setActive(turn, each, true)));
}

function someWorkload({ workloads, dice }: JobTurn): Json {
  return dice.pick(...(workloads.some(holdsQuota) ? workloads.filter(holdsQuota) : workloads));
}

async function scale(turn: JobTurn): Promise<void> {
  const { users, world, job, object, dice } = turn;
  const { count = '', hasScaleSubresource, suspend } = job.kind;
  const now = valueAt(world.job(job.id), count);
  const size = dice.pick(...[suspend ? 1 : 0, 1, 2, 3, 3].filter((each) => each !== now));
  if (!hasScaleSubresource || dice.chance(25)) return void (await edit(turn, 'scale', count, size));
  const { api } = users.cluster;
  const request = { body: { spec: { replicas: size } }, headers: { 'content-type': 'application/merge-patch+json' } };
  await users.attempt({ action: 'scale', job: job.id, detail: `${size}, as kubectl scale does` }, async () =>
    api.request('PATCH', `${await api.path(object)}/scale`, request),
  );
}

/** The kubelet is told through the pod, so that a namesake is never ended in its place. */
function end({ users, job }: JobTurn, action: string, pods: Json[]): Promise<boolean> {
  const fails = action !== 'succeed';
  if (fails) users.unlucky.add(job.id);
  const annotations = { 'sim.berth.dev/run-for': '0', 'sim.berth.dev/fail': `${fails}` };
  const patch = (pod: Json): Promise<unknown> =>
    users.cluster.api.patch(pod, { metadata: { uid: pod.metadata.uid, annotations } }).catch(ignore(404, 409, 422));
  const act = { action, job: job.id, pods: pods.map(({ metadata }) => metadata.name) };
  return users.attempt(act, () => Promise.all(pods.map(patch)));
}

function relabel({ users, job, pods, object }: JobTurn, action: string, key: string, value: string): Promise<unknown> {
  const patch = (each: Json): Promise<boolean> =>
    users.attempt({ action, job: job.id, detail: value }, async () => {
      await users.cluster.api.patch(each, { metadata: { labels: { [`${K}/${key}`]: value } } });
    });
  return Promise.all((object.kind === 'Pod' ? pods : [object]).map(patch));
}

async function resize({ users, job, pods, dice }: JobTurn): Promise<boolean> {
  const pod = dice.pick(...pods.filter((each) => isRunning(each) || job.kind.name === 'pod'));
  const cpu = dice.pick(...[0.5, 1, 2, 3, 4].filter((each) => each !== requestOf(pod)));
  const { api } = users.cluster;
  // The API server lets a running pod be resized only if its kubelet reports the containers' resources.
  const support = [{ op: 'add', path: '/status/containerStatuses/0/resources', value: {} }];
  if (isRunning(pod)) await api.patchStatus(pod, support).catch(ignore(404, 422));
  const body = [
    { op: 'test', path: '/metadata/uid', value: pod.metadata.uid },
    { op: 'replace', path: '/spec/containers/0/resources/requests/cpu', value: `${cpu}` },
  ];
  return users.attempt({ action: 'resize', job: job.id, detail: `${pod.metadata.name} to ${cpu}` }, async () =>
    api.request('PATCH', `${await api.path(pod)}/resize`, {
      body,
      headers: { 'content-type': 'application/json-patch+json' },
    }),
  );
}

export const JOB_ACTIONS: Record<string, JobAction> = {
  deactivate: {
    weight: 2,
    suits: ({ workloads }) => workloads.length > 0,
    run: (turn) => setActive(turn, someWorkload(turn), false),
  },
  reactivate: {
    weight: 4,
    suits: ({ workloads }) => workloads.some(isInactive),
    run: reactivate,
  },
  'deactivate and reactivate': {
    weight: 4,
    suits: ({ workloads }) => workloads.some(holdsQuota),
    async run(turn) {
      const workload = someWorkload(turn);
      for (const active of [false, true]) await setActive(turn, workload, active);
    },
  },
  suspend: {
    weight: 3,
    suits: (turn) => turn.job.kind.suspend && runs(turn),
    run: (turn) => edit(turn, 'suspend', turn.job.kind.suspend ?? '', true),
  },
  unsuspend: {
    weight: 1,
    suits: ({ job }) => job.kind.suspend,
    run: (turn) => edit(turn, 'unsuspend', turn.job.kind.suspend ?? '', false),
  },
  scale: { weight: 6, suits: ({ job }) => job.kind.count, run: scale },
  'scale again and again': {
    weight: 3,
    suits: ({ job }) => job.kind.count && job.kind.serves,
    async run(turn) {
      for (let times = turn.dice.between(2, 3); times > 0; times--) await scale(turn);
    },
  },
  'roll out': {
    weight: 2,
    suits: ({ job }) => job.kind.rollsOut,
    run: (turn) =>
      edit(
        turn,
        'restart',
        `${turn.job.kind.rollsOut}/metadata/annotations/${RESTARTED_AT}`,
        `${turn.users.acts.length}`,
      ),
  },
  'succeed in part, then fail': {
    weight: 3,
    suits: (turn) => turn.job.kind.kind === 'JobSet' && turn.pods.filter(isRunning).length > 1,
    async run(turn) {
      const [last, ...others] = turn.pods.filter(isRunning);
      await end(turn, 'succeed', others);
      turn.users.later.push(() => end(turn, 'restart', [last]));
    },
  },
  'fail an index': {
    weight: 2,
    suits: (turn) => turn.job.kind.name === 'indexed' && runs(turn),
    run: (turn) => end(turn, 'fail-index', [turn.dice.pick(...turn.pods.filter(isRunning))]),
  },
  'fail a pod': {
    weight: 2,
    suits: runs,
    run: (turn) => end(turn, 'fail', [turn.dice.pick(...turn.pods.filter(isRunning))]),
  },
  succeed: {
    weight: 5,
    suits: runsToAnEnd,
    run: (turn) => end(turn, 'succeed', turn.dice.some(turn.pods.filter(isRunning), 4)),
  },
  'move to another queue': {
    weight: 3,
    // The pods of a group cannot be relabelled together, and a group whose pods differ is the user's to mend.
    suits: ({ job }) => job.kind.name !== 'group',
    run: (turn) => relabel(turn, 'relabel-queue', 'queue-name', turn.dice.pick(...Object.keys(QUEUES))),
  },
  'change priority': {
    weight: 3,
    suits: () => true,
    run: (turn) => relabel(turn, 'relabel-priority', 'priority-class', turn.dice.pick(...Object.keys(PRIORITIES))),
  },
  resize: {
    weight: 3,
    suits: (turn) => runs(turn) || (turn.job.kind.name === 'pod' && turn.pods.some(isQueued)),
    run: resize,
  },
  delete: {
    weight: 2,
    suits: () => true,
    run: ({ users, job, dice }) => users.delete(job, dice.pick('Background', 'Foreground', 'Orphan')),
  },
  'delete and recreate': {
    weight: 3,
    suits: () => true,
    async run({ users, job, dice }) {
      await users.delete(job, dice.pick('Background', 'Background', 'Background', 'Orphan'));
      await users.submit(dice, job);
    },
  },
  'delete the Workload': {
    weight: 2,
    suits: ({ workloads }) => workloads.length > 0,
    run(turn) {
      const { users, job } = turn;
      const workload = someWorkload(turn);
      const { name, uid } = workload.metadata;
      const act = { action: 'delete-workload', job: job.id, detail: name };
      return users.attempt(act, () => users.cluster.api.delete(workload, { preconditions: { uid } }));
    },
  },
};

function cordon({ users }: Turn, node: string, unschedulable: boolean): Promise<boolean> {
  const act = { action: unschedulable ? 'cordon' : 'uncordon', detail: node };
  return users.attempt(act, () => users.cluster.api.patch('Node', node, { spec: { unschedulable } }));
}

function setPolicy({ users }: Turn, kind: string, queue: string, stopPolicy: string): Promise<boolean> {
  const action = { None: 'resume-queue', Hold: 'hold-queue' }[stopPolicy] ?? 'drain-queue';
  return users.attempt({ action, queue, detail: kind }, () =>
    users.cluster.api.patch(kind, queue, { spec: { stopPolicy } }),
  );
}

async function drain(turn: Turn): Promise<void> {
  const { users, dice } = turn;
  const { api } = users.cluster;
  const node = dice.pick(...NODES);
  await cordon(turn, node, true);
  for (const pod of (await api.list('Pod', { fieldSelector: `spec.nodeName=${node}` })).filter(isLive)) {
    const { name, namespace, uid, labels } = pod.metadata;
    const deleteOptions = { preconditions: { uid } };
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace }, deleteOptions };
    users.unlucky.add(labels?.[JOB_ID]);
    await users.attempt({ action: 'drain', job: labels?.[JOB_ID], pods: [name], detail: node }, async () =>
      api.request('POST', `${await api.path(pod)}/eviction`, { body }),
    );
  }
}

/** Undoes what was done to the nodes and queues, and deletes the pods that belong to no job. */
export async function tidy(turn: Turn): Promise<void> {
  const { users, world } = turn;
  for (const { metadata, spec } of world.all('Node')) if (spec.unschedulable) await cordon(turn, metadata.name, false);
  for (const { kind, metadata, spec } of [...world.all('ClusterQueue'), ...world.all('LocalQueue')])
    if ((spec.stopPolicy ?? 'None') !== 'None') await setPolicy(turn, kind, metadata.name, 'None');
  const isLeft = (it: Json): boolean => !users.submissions.has(world.idOf(it) ?? '') && !it.metadata.ownerReferences;
  for (const object of world.objects.filter((it) => it.metadata.namespace && it.kind !== 'LocalQueue' && isLeft(it))) {
    const { name, uid } = object.metadata;
    if (object.metadata.deletionTimestamp) continue;
    await users.attempt({ action: 'tidy', job: world.idOf(object), detail: `${object.kind} ${name}` }, () =>
      users.cluster.api.delete(object, { preconditions: { uid } }),
    );
  }
}

export const SITE_ACTIONS: Record<string, SiteAction> = {
  submit: { weight: 4, run: ({ users, dice }) => users.submit(dice) },
  cordon: { weight: 1, run: (turn) => cordon(turn, turn.dice.pick(...NODES), true) },
  drain: { weight: 2, run: drain },
  'stop a queue': {
    weight: 1,
    async run(turn) {
      const { dice, users } = turn;
      const [kind, queue] = [dice.pick('ClusterQueue', 'LocalQueue'), dice.pick(...Object.keys(QUEUES))];
      await setPolicy(turn, kind, queue, dice.pick('Hold', 'HoldAndDrain', 'HoldAndDrain'));
      users.later.push(() => setPolicy(turn, kind, queue, 'None'));
    },
  },
  'start a foreign pod': {
    weight: 1,
    run({ users, dice }) {
      const nodeSelector = { 'kubernetes.io/hostname': dice.pick(...NODES) };
      const pod = podOf({ name: `foreign-${users.acts.length}`, cpu: dice.between(2, 5), nodeSelector });
      return users.attempt({ action: 'foreign', detail: pod.metadata.name }, () => users.cluster.api.create(pod));
    },
  },
  tidy: { weight: 2, run: tidy },
};
