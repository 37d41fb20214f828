/** A seeded stream of gangs against one capped pool that starts from zero, judged by pods. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, clusterQueue, type Json, job, localQueue } from '../../harness/index.ts';
import { isTrue } from '../../harness/operators/status.ts';
import { Dice } from '../../oracle/dice.ts';
import { type Cloud, flavorOf, NODE_SIZE, type Pool } from './autoscaler.ts';

export const POOL: Pool = { name: 'gpu', maxNodes: 8 };
export const CLOUD: Cloud = { pools: [POOL], bootSeconds: 5, idleSeconds: 60 };
export const GANGS = 100;
export const CAP = POOL.maxNodes * NODE_SIZE.gpu;

export interface Gang {
  name: string;
  pods: number;
  /** For each pod. */
  gpu: number;
  /** Milliseconds, from the start of the stream. */
  arrival: number;
  /** For how many milliseconds all of its pods must run together. */
  work: number;
}

export interface Outcome {
  finished: number;
  /** Until the last Job was complete, or the time ran out. */
  seconds: number;
  /** From a gang's arrival until it was first whole, or the time ran out. */
  meanWaitSeconds: number;
  /** Held by the running pods of gangs that were not whole. */
  partialGpuSeconds: number;
  longestPartialSeconds: number;
  requeues: number;
  peakNodes: number;
}

/** Gangs of 1 to 32 GPUs, which arrive over about a minute: faster than the pool can run them. */
export function drawGangs(seed: number): Gang[] {
  const dice = new Dice(String(seed));
  let arrival = 0;
  return Array.from({ length: GANGS }, (_, index) => {
    const gpu = dice.pick(1, 2, 4, 8);
    const pods = dice.pick(...[1, 2, 3, 4, 6, 8].filter((count) => count * gpu <= CAP / 2));
    arrival += dice.between(0, 1200);
    return { name: `gang-${index}`, pods, gpu, arrival, work: dice.between(3000, 8000) };
  });
}

export function streamQueues(quota = 4 * CAP): Json[] {
  return [flavorOf(POOL), clusterQueue({ flavor: POOL.name, gpu: quota }), localQueue()];
}

/** A gang works only while it is whole, and starts its work afresh if it loses a pod. */
class Progress {
  partialGpuMs = 0;
  longestPartialMs = 0;
  firstWholeAt: number | undefined;
  readonly #gang: Gang;
  readonly #finish: () => void;
  readonly #running = new Set<string>();
  #countedAt = 0;
  #partialMs = 0;
  #work: NodeJS.Timeout | undefined;
  #isOver = false;

  constructor(gang: Gang, finish: () => void) {
    this.#gang = gang;
    this.#finish = finish;
  }

  see(uid: string, isRunning: boolean, now: number): void {
    if (this.#isOver || this.#running.has(uid) === isRunning) return;
    this.#count(now);
    if (isRunning) this.#running.add(uid);
    else this.#running.delete(uid);
    clearTimeout(this.#work);
    if (this.#running.size < this.#gang.pods) return;
    this.firstWholeAt ??= now;
    this.#work = setTimeout(() => {
      this.#isOver = true;
      this.#finish();
    }, this.#gang.work);
  }

  stop(now: number): void {
    this.#count(now);
    clearTimeout(this.#work);
    this.#isOver = true;
  }

  #count(now: number): void {
    const { size } = this.#running;
    const elapsed = now - this.#countedAt;
    const isPartial = size > 0 && size < this.#gang.pods;
    this.#countedAt = now;
    this.#partialMs = isPartial ? this.#partialMs + elapsed : 0;
    this.longestPartialMs = Math.max(this.longestPartialMs, this.#partialMs);
    if (isPartial) this.partialGpuMs += size * this.#gang.gpu * elapsed;
  }
}

/** Needs `streamQueues`, a controller and an autoscaler on `CLOUD`. Returns what was reached by `limitSeconds`. */
export async function runStream(cluster: Cluster, gangs: Gang[], limitSeconds: number): Promise<Outcome> {
  const { api, kubelet } = cluster;
  const start = performance.now();
  const clock = (): number => performance.now() - start;
  const ended = Promise.withResolvers<void>();
  // A Job that is requeued just as its work ends completes only after its next start, which the watch below waits for.
  const finish = (name: string): void => void kubelet.finishJob(name).catch(() => {});
  const progress = new Map(gangs.map((gang) => [gang.name, new Progress(gang, () => finish(gang.name))]));
  const [complete, started, nodes] = [new Set<string>(), new Set<string>(), new Set<string>()];
  let [requeues, peakNodes] = [0, 0];
  const watches = await Promise.all([
    api.watch('Pod', (type, { metadata, status }) => {
      const gang = progress.get(metadata.labels['batch.kubernetes.io/job-name']);
      gang?.see(metadata.uid, type !== 'DELETED' && status.phase === 'Running', clock());
    }),
    api.watch('Job', (_, seen) => {
      const { name } = seen.metadata;
      if (!seen.spec.suspend) started.add(name);
      else if (started.delete(name)) requeues++;
      if (isTrue(seen, 'Complete') && complete.add(name).size === gangs.length) ended.resolve();
    }),
    api.watch('Node', (type, node) => {
      if (type !== 'DELETED' && isTrue(node, 'Ready')) nodes.add(node.metadata.name);
      else nodes.delete(node.metadata.name);
      peakNodes = Math.max(peakNodes, nodes.size);
    }),
  ]);
  const submit = async (): Promise<void> => {
    for (const { name, pods, gpu, arrival } of gangs) {
      await sleep(Math.max(0, arrival - clock()));
      await api.create(job({ name, pods, gpu }));
    }
  };
  const limit = setTimeout(ended.resolve, limitSeconds * 1000);
  try {
    await Promise.all([submit(), ended.promise]);
  } finally {
    clearTimeout(limit);
    for (const each of [...watches, ...progress.values()]) each.stop(clock());
  }
  const end = clock();
  const all = [...progress.values()];
  const waits = gangs.map(({ name, arrival }) => (progress.get(name)?.firstWholeAt ?? end) - arrival);
  return {
    finished: complete.size,
    seconds: end / 1000,
    meanWaitSeconds: waits.reduce((sum, wait) => sum + wait, 0) / waits.length / 1000,
    partialGpuSeconds: all.reduce((sum, each) => sum + each.partialGpuMs, 0) / 1000,
    longestPartialSeconds: Math.max(...all.map((each) => each.longestPartialMs)) / 1000,
    requeues,
    peakNodes,
  };
}
