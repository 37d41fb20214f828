/** Follows one job until it reaches its goal, or waiting for that is pointless. */
import { pino } from 'pino';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import { DEPLOYMENTS, LEADER_WORKER_SETS, STATEFUL_SETS } from '../../jobs/pods/resources.ts';
import { replicasOf } from '../../jobs/pods/serving.ts';
import { ApiError, isRefusal, TransportError } from '../../kube/errors.ts';
import { Informer } from '../../kube/informers/informer.ts';
import { pause } from '../../kube/pacing.ts';
import { type Explanation, isPointless, type Summary } from '../../reports/explanation.ts';
import { hasOwnOutcome, outcomeOf } from '../../reports/status/outcome.ts';
import { endOf, summaryOf, UNTOLD } from '../../reports/status/summary.ts';
import type { Session } from '../cluster/session.ts';
import type { Subject } from '../cluster/subject.ts';
import type { JobExplainer } from '../explain/job-explainer.ts';

/** A status may lag behind a queue or a node that has just come, so a hopeless one is given this long to change. */
const GRACE_MS = 1000;
/** Looking into it reads the whole cluster, so one that proved false is not looked into again for this long, doubling. */
const RECHECK_MS = 60_000;
const RETRY_MS = 1000;
const DELETED: Summary = { outlook: 'Never', summary: 'was deleted' };

export type Goal = 'admitted' | 'finished';

export interface Progress {
  readonly explanation: Explanation;
  /** `doubtful` calls for a look at the cluster. */
  readonly state: 'reached' | 'pointless' | 'doubtful' | 'open';
}

interface Recheck {
  readonly about: string;
  readonly dueAt: number;
  readonly restMs: number;
  readonly found?: Progress | undefined;
}

export interface WatchOptions {
  readonly goal: Goal;
  /** Kueue's statuses do not tell of every hopeless wait. */
  readonly isKueues: boolean;
  /** Reads the whole cluster afresh. */
  explainer(): Promise<JobExplainer>;
  warn(cause: string): void;
}

export class JobWatcher {
  readonly #subject: Subject;
  readonly #o: WatchOptions;
  readonly #objects: Informer<KubeObject>;
  readonly #workloads: Informer<Workload>;
  /** Kept when they go, since a job may be removed the moment that it ends. */
  #lastObject: KubeObject;
  readonly #finished = new Map<string, Workload>();
  #changed = new AbortController();

  constructor(session: Session, subject: Subject, o: WatchOptions) {
    const log = pino({ level: 'warn' }, { write: (line) => o.warn(JSON.parse(line).error) });
    const { namespace, name } = subject.job;
    this.#subject = subject;
    this.#o = o;
    this.#lastObject = subject.object;
    this.#objects = new Informer(session.client, subject.resource, {
      log,
      namespace,
      fieldSelector: `metadata.name=${name}`,
    });
    this.#workloads = new Informer(session.client, WORKLOADS, { log, ...subject.selection });
    this.#objects.onChange((next) => {
      if (next && next.metadata.uid === subject.object.metadata.uid) this.#lastObject = next;
      this.#changed.abort();
    });
    this.#workloads.onChange((next, old) => {
      if (!next && old && is(old, 'Finished')?.reason === 'Succeeded') this.#finished.set(keyOf(old.metadata), old);
      this.#changed.abort();
    });
  }

  /** Looks at least once, and then until `deadline`. */
  async watch(deadline: number, signal: AbortSignal, onProgress: (progress: Progress) => void): Promise<Progress> {
    await Promise.all([this.#objects.start(signal), this.#workloads.start(signal)]);
    let recheck: Recheck = { about: '', dueAt: Infinity, restMs: RECHECK_MS };
    for (;;) {
      this.#changed = new AbortController();
      const progress = await this.#persist(() => this.#look(), signal);
      if (progress.state === 'reached' || progress.state === 'pointless') return progress;
      const about = progress.state === 'doubtful' ? progress.explanation.summary : '';
      const dueAt = about ? Math.min(Date.now() + GRACE_MS, deadline) : Infinity;
      if (about !== recheck.about) recheck = { about, dueAt, restMs: RECHECK_MS };
      if (Date.now() >= recheck.dueAt) {
        const found = await this.#persist(() => this.#lookInto(), signal);
        if (found?.state === 'pointless') return found;
        // What the status says of a job that has a Workload stays the more current.
        const isNews = isPointless(progress.explanation) || !progress.explanation.workload;
        recheck = {
          about,
          dueAt: Date.now() + recheck.restMs,
          restMs: 2 * recheck.restMs,
          found: isNews ? found : undefined,
        };
      }
      onProgress(recheck.found ?? progress);
      if (Date.now() >= deadline) return recheck.found ?? progress;
      const rest = Math.min(recheck.dueAt, deadline, Date.now() + RECHECK_MS) - Date.now();
      await pause(rest, AbortSignal.any([signal, this.#changed.signal]));
      signal.throwIfAborted();
    }
  }

  /** Outlasts an outage of the API server, as the watches do. */
  async #persist<T>(read: () => Promise<T>, signal: AbortSignal): Promise<T> {
    for (;;) {
      try {
        return await read();
      } catch (error) {
        if (!(error instanceof TransportError || error instanceof ApiError) || isRefusal(error)) throw error;
        this.#o.warn(error.message);
        await pause(RETRY_MS, signal);
        signal.throwIfAborted();
      }
    }
  }

  async #look(): Promise<Progress> {
    const { resource, job, queued, workloadsAmong } = this.#subject;
    const say = (state: Progress['state'], told: Summary, workload?: Workload): Progress => ({
      state,
      explanation: { job, workload: workload?.metadata.name, ...told },
    });
    const workloads = await workloadsAmong([...this.#workloads.values(), ...this.#finished.values()]);
    const ends = workloads.map(endOf);
    const outcome = outcomeOf(resource, this.#lastObject);
    // The end of a Workload is that of the object only where nothing else tells of it.
    const isOver = ends.length > 0 && ends.every((end) => end?.outlook === 'Succeeded') && !hasOwnOutcome(resource);
    if (outcome?.outlook === 'Succeeded' || isOver)
      return say('reached', (isOver ? ends[0] : outcome) as Summary, workloads[0]);
    const isGone = this.#objects.get(keyOf(job))?.metadata.uid !== this.#lastObject.metadata.uid;
    if (outcome || isGone)
      return say('pointless', outcome?.outlook === 'Failed' || !isGone ? (outcome as Summary) : DELETED);
    const ended = ends.findIndex((end) => end && isPointless(end));
    if (ended >= 0) return say('pointless', ends[ended] as Summary, workloads[ended]);

    const whole = queued.resource === resource ? this.#lastObject : queued.object;
    const isReplicated = queued.resource === DEPLOYMENTS || queued.resource === LEADER_WORKER_SETS;
    const needed = resource === DEPLOYMENTS ? podsAfterRollout(whole) : isReplicated ? replicasOf(whole) : 1;
    const admitted = workloads.filter((workload) => is(workload, 'Admitted') && !is(workload, 'Evicted'));
    // A StatefulSet that is scaled up keeps its admission while the added pods wait for theirs.
    const isWhole = resource !== STATEFUL_SETS || podsAdmitted(admitted) >= replicasOf(whole);
    if (this.#o.goal === 'admitted' && admitted.length >= needed && isWhole)
      return say('reached', { outlook: 'Admitted', summary: 'is admitted' }, workloads[0]);
    const summaries = workloads.map((workload) => ({ workload, told: summaryOf(workload, Date.now()) }));
    const worst =
      summaries.find(({ told }) => isPointless(told)) ??
      summaries.find(({ told }) => told.outlook === 'Waits') ??
      summaries[0];
    if (!worst) return say('doubtful', { outlook: 'Waits', summary: 'has no Workload yet' });
    const { workload, told } = worst;
    const isDoubtful = isPointless(told) || told.summary === UNTOLD || (this.#o.isKueues && !is(workload, 'PodsReady'));
    return say(isDoubtful ? 'doubtful' : 'open', told, workload);
  }

  async #lookInto(): Promise<Progress | undefined> {
    const { queued, resource } = this.#subject;
    const object = this.#lastObject;
    const subject = { ...this.#subject, object, queued: queued.resource === resource ? { resource, object } : queued };
    const explanations = await (await this.#o.explainer()).subject(subject);
    // A job that is not queued is never admitted, but may well finish.
    const end = explanations.find(
      (it) => isPointless(it) || (it.outlook === 'Unqueued' && this.#o.goal === 'admitted'),
    );
    const explanation = end ?? explanations[0];
    return explanation && { explanation, state: end ? 'pointless' : 'open' };
  }
}

/** During a Deployment's rollout, its old pods' Workloads must not stand in for the new ones'. */
function podsAfterRollout(object: KubeObject): number {
  const { observedGeneration, replicas = 0, updatedReplicas = 0 } = Object(Reflect.get(object, 'status'));
  const isRolledOut = observedGeneration === object.metadata.generation && updatedReplicas >= replicasOf(object);
  return isRolledOut ? Math.max(replicas, replicasOf(object)) : Infinity;
}

function podsAdmitted(workloads: readonly Workload[]): number {
  const assignments = workloads.flatMap(({ status }) => status?.admission?.podSetAssignments ?? []);
  return assignments.reduce((sum, { count = Infinity }) => sum + count, 0);
}
