import { type Api, ApiError, type Json } from './api.ts';
import { until } from './eventually.ts';
import { condition } from './queues.ts';

export type Outcome = 'Succeeded' | 'Failed';

export interface KubeletOptions {
  /** Multiplies the N of a `sleep N` command: 0.1 runs such pods ten times as fast. */
  timeScale: number;
  /** Whether pods bound to this node are ours to run. */
  simulates(node: string): boolean;
}

interface Tracked {
  pod: Json;
  writing: boolean;
  startedAt?: number;
  deletedAt?: number;
  timer?: NodeJS.Timeout;
}

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const LONGEST_TIMER = 2 ** 31 - 1;

function setting(pod: Json, name: string): string | undefined {
  return pod.metadata.annotations?.[`sim.berth.dev/${name}`];
}

/** A bare number is seconds. `forever`, like anything else that is not a time, never elapses. */
function milliseconds(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  return amount ? Number(amount) * (UNITS[unit] ?? 1) : Number.POSITIVE_INFINITY;
}

function isTerminal(pod: Json): boolean {
  return pod.status.phase === 'Succeeded' || pod.status.phase === 'Failed';
}

function podStatus(pod: Json, phase: 'Running' | Outcome, ready: boolean): Json {
  const now = new Date().toISOString();
  const startedAt = pod.status.startTime ?? now;
  const exitCode = phase === 'Succeeded' ? 0 : Number(setting(pod, 'exit-code') ?? 1);
  const state =
    phase === 'Running'
      ? { running: { startedAt } }
      : { terminated: { exitCode, reason: exitCode ? 'Error' : 'Completed', startedAt, finishedAt: now } };
  const conditions = Object.entries({ Initialized: true, ContainersReady: ready, Ready: ready });
  return {
    phase,
    startTime: startedAt,
    conditions: conditions.map(([type, met]) => ({ type, status: met ? 'True' : 'False', lastTransitionTime: now })),
    containerStatuses: pod.spec.containers.map(({ name, image }: Json) => {
      return { name, image, imageID: '', ready, started: phase === 'Running', restartCount: 0, state };
    }),
  };
}

/** Plays the kubelet of every simulated node, from one watch. It runs nothing and checks no resources. */
export class Kubelet {
  /** Every pod that kube-scheduler has marked Unschedulable since the last reset, as first seen so. */
  readonly unschedulable: Json[] = [];
  readonly #api: Api;
  readonly #options: KubeletOptions;
  readonly #pods = new Map<string, Tracked>();
  readonly #refused = new Set<string>();
  /** Outcomes that a test has ordered, by the uid of a pod or of its owner. */
  readonly #orders = new Map<string, Outcome>();
  #watch: { stop(): void } | undefined;

  constructor(api: Api, options: KubeletOptions) {
    this.#api = api;
    this.#options = options;
  }

  async start(): Promise<void> {
    this.#watch = await this.#api.watch('Pod', (type, pod) => {
      this.#noteRefusal(pod);
      if (type === 'DELETED') this.#forget(pod.metadata.uid);
      else if (pod.spec.nodeName && this.#options.simulates(pod.spec.nodeName)) this.#track(pod);
    });
  }

  /** Ends a pod once it is bound, cutting short a slow termination, and waits until the cluster shows it. */
  async finish(pod: Json | string, outcome: Outcome = 'Succeeded'): Promise<void> {
    const target = await this.#get('Pod', pod);
    const { metadata } = target;
    this.#order(target, outcome);
    const ended = async (): Promise<boolean> => {
      const now = await this.#api.find('Pod', metadata.name, metadata.namespace);
      return now?.metadata.uid !== metadata.uid || isTerminal(now);
    };
    await until(ended, { what: `pod ${metadata.name} to end` });
  }

  /**
   * Ends a Job's pods, present and future, and returns the Job once it is Complete or Failed.
   * Failing takes every retry, each with its back-off, unless `backoffLimit` is 0.
   */
  async finishJob(job: Json | string, outcome: Outcome = 'Succeeded'): Promise<Json> {
    const target = await this.#get('Job', job);
    const { name, namespace } = target.metadata;
    let finished: Json;
    // A Job with a time to live can end and be gone between two polls.
    const watch = await this.#api.watch(
      'Job',
      (_, now) => {
        if (['Complete', 'Failed'].some((type) => condition(now, type)?.status === 'True')) finished = now;
      },
      { namespace, fieldSelector: `metadata.name=${name}` },
    );
    this.#order(target, outcome);
    return until(() => finished, { what: `Job ${name} to finish` }).finally(watch.stop);
  }

  reset(): void {
    this.unschedulable.length = 0;
    this.#orders.clear();
  }

  stop(): void {
    this.#watch?.stop();
    for (const uid of this.#pods.keys()) this.#forget(uid);
  }

  #get(kind: string, target: Json | string): Promise<Json> {
    return this.#api.get(typeof target === 'string' ? { kind, metadata: { name: target } } : target);
  }

  #order({ metadata }: Json, outcome: Outcome): void {
    this.#orders.set(metadata.uid, outcome);
    for (const tracked of this.#pods.values()) if (this.#ordered(tracked.pod)) void this.#sync(tracked);
  }

  #ordered({ metadata }: Json): Outcome | undefined {
    return this.#orders.get(metadata.uid) ?? this.#orders.get(metadata.ownerReferences?.[0]?.uid);
  }

  #noteRefusal(pod: Json): void {
    if (condition(pod, 'PodScheduled')?.reason !== 'Unschedulable' || this.#refused.has(pod.metadata.uid)) return;
    this.#refused.add(pod.metadata.uid);
    this.unschedulable.push(pod);
  }

  #track(pod: Json): void {
    const tracked = this.#pods.get(pod.metadata.uid) ?? { pod, writing: false };
    tracked.pod = pod;
    this.#pods.set(pod.metadata.uid, tracked);
    void this.#sync(tracked);
  }

  #forget(uid: string): void {
    clearTimeout(this.#pods.get(uid)?.timer);
    this.#pods.delete(uid);
    this.#refused.delete(uid);
  }

  /** At most one write per pod is in flight; its watch event brings the next step. */
  async #sync(tracked: Tracked): Promise<void> {
    const { pod } = tracked;
    if (tracked.writing || !this.#pods.has(pod.metadata.uid)) return;
    clearTimeout(tracked.timer);
    tracked.writing = true;
    try {
      await (pod.metadata.deletionTimestamp ? this.#terminate(tracked) : this.#run(tracked));
    } catch (error) {
      // After a 404 or a 409 the watch has news; anything else is an outage to wait out.
      if (!(error instanceof ApiError && [404, 409].includes(error.status))) this.#isDue(tracked, Date.now() + 200);
    }
    tracked.writing = false;
    if (tracked.pod !== pod) void this.#sync(tracked);
  }

  async #run(tracked: Tracked): Promise<void> {
    const { pod } = tracked;
    if (isTerminal(pod)) return;
    const ready = setting(pod, 'never-ready') !== 'true';
    if (pod.status.phase === 'Pending') return this.#write(pod, 'Running', ready);
    tracked.startedAt ??= Date.now();
    const ordered = this.#ordered(pod);
    if (ordered) return this.#write(pod, ordered, false);
    if (this.#isDue(tracked, tracked.startedAt + this.#runTime(pod))) {
      return this.#write(pod, setting(pod, 'fail') === 'true' ? 'Failed' : 'Succeeded', false);
    }
    if (ready !== (condition(pod, 'Ready')?.status === 'True')) return this.#write(pod, 'Running', ready);
  }

  async #terminate(tracked: Tracked): Promise<void> {
    const { pod } = tracked;
    const { uid, deletionGracePeriodSeconds } = pod.metadata;
    tracked.deletedAt ??= Date.now();
    if (isTerminal(pod)) {
      if (deletionGracePeriodSeconds) await this.#api.delete(pod, { gracePeriodSeconds: 0, preconditions: { uid } });
      return;
    }
    const ordered = this.#ordered(pod);
    const endsAt = tracked.deletedAt + milliseconds(setting(pod, 'terminate-for') ?? '0');
    if (ordered || this.#isDue(tracked, endsAt)) await this.#write(pod, ordered ?? 'Failed', false);
  }

  #runTime(pod: Json): number {
    const runFor = setting(pod, 'run-for') ?? (setting(pod, 'fail') === 'true' ? '0' : undefined);
    if (runFor !== undefined) return milliseconds(runFor);
    const { command = [], args = [] } = pod.spec.containers[0];
    const sleep = /\bsleep (\d+(?:\.\d+)?[smh]?)\b/.exec([...command, ...args].join(' '))?.[1];
    return sleep ? milliseconds(sleep) * this.#options.timeScale : Number.POSITIVE_INFINITY;
  }

  /** Whether `time` has come. If not, the pod is looked at again when it does. */
  #isDue(tracked: Tracked, time: number): boolean {
    const wait = time - Date.now();
    if (wait <= 0) return true;
    clearTimeout(tracked.timer);
    if (wait < LONGEST_TIMER) tracked.timer = setTimeout(() => void this.#sync(tracked), wait).unref();
    return false;
  }

  async #write(pod: Json, phase: 'Running' | Outcome, ready: boolean): Promise<void> {
    await this.#api.request('PATCH', `${await this.#api.path(pod)}/status`, {
      body: { metadata: { resourceVersion: pod.metadata.resourceVersion }, status: podStatus(pod, phase, ready) },
      query: { fieldManager: 'kubelet' },
      headers: { 'content-type': 'application/strategic-merge-patch+json' },
    });
  }
}
