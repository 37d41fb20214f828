import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, condition, eventually, ignore, type Json, job, podsOf } from '../harness/index.ts';
import { writeKubeconfig } from '../harness/kubeconfig.ts';
import { Dice } from '../oracle/dice.ts';
import { type Fault, Faults } from './faults.ts';
import { type Change, History } from './history.ts';
import { type Findings, judge } from './observer.ts';
import { FaultProxy } from './proxy.ts';
import { Replicas } from './replicas.ts';
import { CAPACITY, furnish, randomJob } from './scenario.ts';

export interface Outcome extends Findings {
  hits: Record<Fault, number>;
  history: Change[];
  /** What the replicas logged. */
  output: string[];
}

const MAX_UNFINISHED = 12;
const SETTLE = { timeout: 150_000, interval: 250 };

const isUnfinished = (it: Json): boolean => condition(it, 'Complete')?.status !== 'True';

/** Creation is refused while Berth or the API server is away, and a try that got no answer may have landed. */
function create({ api }: Cluster, object: Json): Promise<unknown> {
  return eventually(() => api.create(object).catch(ignore(409)), SETTLE);
}

/** Most Jobs are deleted soon after they finish; the rest stay to be inspected. */
async function submit(cluster: Cluster, history: History, dice: Dice, signal: AbortSignal): Promise<void> {
  for (let index = 0; !signal.aborted; await sleep(200)) {
    if (history.jobs.filter(isUnfinished).length >= MAX_UNFINISHED) continue;
    const next = randomJob(dice, index++);
    if (dice.chance(90)) next.spec.ttlSecondsAfterFinished = 2;
    await create(cluster, next);
  }
}

async function drain({ api }: Cluster): Promise<void> {
  const isOpen = (workload: Json): boolean => !condition(workload, 'Finished') || !!workload.metadata.finalizers;
  const isUsed = ({ status }: Json): boolean => status.reservingWorkloads > 0 || status.pendingWorkloads > 0;
  for (const [kind, isLeft] of Object.entries({ Job: isUnfinished, Workload: isOpen, ClusterQueue: isUsed })) {
    await eventually(async () => !(await api.list(kind)).some(isLeft), { ...SETTLE, what: `every ${kind} to settle` });
  }
}

/** Slots live in the leader's memory. None is left over if every GPU can be used at once. */
async function fillCluster(cluster: Cluster): Promise<void> {
  const jobs = Object.keys(CAPACITY.queues).map((queue) => job({ name: `fill-${queue}`, queue, pods: 2, gpu: 4 }));
  for (const each of jobs) await create(cluster, each);
  const runs = async (each: Json): Promise<boolean> =>
    (await podsOf(cluster, each)).filter(({ status }) => status.phase === 'Running').length === 2;
  for (const each of jobs) await eventually(() => runs(each), { ...SETTLE, what: 'all the room to be free' });
  await Promise.all(jobs.map((each) => cluster.kubelet.finishJob(each)));
}

async function settle(cluster: Cluster): Promise<void> {
  for (const step of [drain, fillCluster, drain]) await step(cluster);
}

/** Runs Jobs through two replicas on an empty local cluster until that many faults have hit, and judges the history. */
export async function runChaos(cluster: Cluster, seed: number, count: number): Promise<Outcome> {
  const { access } = cluster.backend;
  const [proxy, history, replicas] = [new FaultProxy(access), new History(cluster), new Replicas(cluster)];
  const faults = new Faults(cluster, proxy, replicas);
  const [calm, over] = [new AbortController(), new AbortController()];
  try {
    const proxied = { cluster: { server: await proxy.listen() }, user: access.user };
    await replicas.start(writeKubeconfig(join(cluster.dir, 'proxied.kubeconfig'), proxied), over.signal);
    await furnish(cluster);
    await history.start();
    // A run that gets stuck is judged too, as its history tells why.
    const stuck = await Promise.all([
      faults.inflict(seed, count).finally(() => calm.abort()),
      submit(cluster, history, new Dice(`${seed}/jobs`), calm.signal),
    ])
      .then(() => settle(cluster))
      .catch((error: Error) => error);
    const changes = await history.complete();
    const { violations, tally } = judge(changes, CAPACITY);
    const revision = changes.at(-1)?.revision ?? 0;
    if (stuck) violations.push({ rule: 'leftover', revision, detail: stuck.message });
    for (const detail of replicas.crashes) violations.push({ rule: 'crash', revision, detail });
    return { violations, tally, hits: faults.hits, history: changes, output: replicas.output };
  } finally {
    calm.abort();
    over.abort();
    await Promise.all(cluster.berths.values().map((berth) => berth.kill()));
    await Promise.all([history.stop(), proxy.close()]);
  }
}
