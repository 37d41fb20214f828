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
import { hasOwnOutcome, outcomeOf } from '../../reports/outcome.ts';
import { endOf, summaryOf, UNTOLD } from '../../reports/summary.ts';
import type { Explainer } from './explainer.ts';
import type { Session } from './session.ts';
import type { Subject } from './subject.ts';

/** A status may lag behind a queue or a node that has just come, so a hopeless one is given this long to change. */
const GRACE_MS = 1000;
/** Looking into it reads the whole cluster, so one that proved false is not looked into again for this long, doubling. */
const RECHECK_MS = 60_000;
const RETRY_MS = 1000;
const DELETED: Summary = { outlook: 'Never', summary: 'was deleted' };

export type Goal = 'admitted' | 'finished';

export interface Sighting {
  readonly explanation: Explanation;
  /** `doubtful` calls for a look at the cluster. */
  readonly state: 'reached' | 'pointless' | 'doubtful' | 'open';
}

interface Doubt {
  readonly about: string;
  readonly dueAt: number;
  readonly restMs: number;
  readonly found?: Sighting | undefined;
}

export interface VigilOptions {
  readonly goal: Goal;
  /** Kueue's statuses do not tell of every hopeless wait. */
  readonly isKueues: boolean;
  /** Reads the whole cluster afresh. */
  explainer(): Promise<Explainer>;
  warn(cause: string): void;
}

export class Vigil {
  readonly #subject: Subject;
  readonly #o: VigilOptions;
  readonly #objects: Informer<KubeObject>;
  readonly #workloads: Informer<Workload>;
  /** Kept when they go, since a job may be removed the moment that it ends. */
  #lastObject: KubeObject;
  readonly #finished = new Map<string, Workload>();
  #changed = new AbortController();

  constructor(session: Session, subject: Subject, o: VigilOptions) {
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
  async keep(deadline: number, signal: AbortSignal, onSighting: (sighting: Sighting) => void): Promise<Sighting> {
    await Promise.all([this.#objects.start(signal), this.#workloads.start(signal)]);
    let doubt: Doubt = { about: '', dueAt: Infinity, restMs: RECHECK_MS };
    for (;;) {
      this.#changed = new AbortController();
      const sighting = await this.#persist(() => this.#look(), signal);
      if (sighting.state === 'reached' || sighting.state === 'pointless') return sighting;
      const about = sighting.state === 'doubtful' ? sighting.explanation.summary : '';
      const dueAt = about ? Math.min(Date.now() + GRACE_MS, deadline) : Infinity;
      if (about !== doubt.about) doubt = { about, dueAt, restMs: RECHECK_MS };
      if (Date.now() >= doubt.dueAt) {
        const found = await this.#persist(() => this.#lookInto(), signal);
        if (found?.state === 'pointless') return found;
        // What the status says of a job that has a Workload stays the more current.
        const isNews = isPointless(sighting.explanation) || !sighting.explanation.workload;
        doubt = {
          about,
          dueAt: Date.now() + doubt.restMs,
          restMs: 2 * doubt.restMs,
          found: isNews ? found : undefined,
        };
      }
      onSighting(doubt.found ?? sighting);
      if (Date.now() >= deadline) return doubt.found ?? sighting;
      const rest = Math.min(doubt.dueAt, deadline, Date.now() + RECHECK_MS) - Date.now();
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

  async #look(): Promise<Sighting> {
    const { resource, job, queued, workloadsAmong } = this.#subject;
    const say = (state: Sighting['state'], standing: Summary, workload?: Workload): Sighting => ({
      state,
      explanation: { job, workload: workload?.metadata.name, ...standing },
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
    const standings = workloads.map((workload) => ({ workload, standing: summaryOf(workload, Date.now()) }));
    const worst =
      standings.find(({ standing }) => isPointless(standing)) ??
      standings.find(({ standing }) => standing.outlook === 'Waits') ??
      standings[0];
    if (!worst) return say('doubtful', { outlook: 'Waits', summary: 'has no Workload yet' });
    const { workload, standing } = worst;
    const isDoubtful =
      isPointless(standing) || standing.summary === UNTOLD || (this.#o.isKueues && !is(workload, 'PodsReady'));
    return say(isDoubtful ? 'doubtful' : 'open', standing, workload);
  }

  async #lookInto(): Promise<Sighting | undefined> {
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
