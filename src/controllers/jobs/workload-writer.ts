import { PODS } from '../../api/core.ts';
import { mergePatch, sameJson } from '../../api/json.ts';
import { ADMISSION_GATED_BY } from '../../api/keys.ts';
import { WORKLOADS, type Workload } from '../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../api/meta.ts';
import { podSetsOf } from '../../api/workload-state.ts';
import { adopted, annotated, type Desired, withForecastAnnotations } from '../../jobs/desired.ts';
import { priorityFor, reprioritised, templatesOf } from '../../jobs/priority.ts';
import type { Priority } from '../../jobs/workload.ts';
import { isRefusal, messageOf } from '../../kube/errors.ts';
import type { EventType } from '../../kube/events.ts';
import { type WorkQueue, WritePriority } from '../../kube/workers/work-queue.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';
import type { Job, Subject } from './job.ts';
import { Waiters } from './waiters.ts';

/** Creates, adopts, updates and deletes Workloads. A job that has to wait for something is queued when that changes. */
export class WorkloadWriter {
  readonly #context: Context;
  /** They wait for a Workload by its key, or for a priority class by its kind and name. */
  readonly #waiters = new Waiters();

  constructor(context: Context, queue: WorkQueue) {
    this.#context = context;
    const { workloads, priorityClasses, workloadPriorityClasses } = context.caches;
    const wake = (awaited: string): void => {
      const keys = this.#waiters.of(awaited);
      if (keys.length > 0) queue.addAll(keys, WritePriority.start);
    };
    workloads.onChange((next, old) => wake(keyOf(((next ?? old) as Workload).metadata)));
    for (const classes of [priorityClasses, workloadPriorityClasses])
      classes.onChange((next) => next && wake(`${classes.resource.kind} ${next.metadata.name}`));
  }

  /** Forgets what the jobs under a key were waiting for. */
  forget(key: string): void {
    this.#waiters.delete(key);
  }

  async write(key: string, { subject, workload }: Job, desired: Desired): Promise<void> {
    if (desired.kind === 'new') await this.#create(key, subject, desired.workload);
    else if (desired.kind === 'prebuilt') await this.#adopt(key, subject, desired.name);
    else if (desired.kind === 'blocked') this.#warn(subject, desired.message);
    else if (desired.kind === 'nameTaken') this.#awaitName(key, subject, desired.key);
    else if (desired.kind === 'deleted' && workload) await this.#delete(key, subject, workload, desired.why);
    else if (desired.kind === 'kept' && workload) {
      const next = desired.isPrebuilt ? desired.workload : this.#withSettings(key, subject, desired.workload, workload);
      await this.#update(subject, next, workload);
    }
  }

  async #create(key: string, subject: Subject, workload: Workload): Promise<void> {
    const { client, caches, metrics } = this.#context;
    const workloadKey = keyOf(workload.metadata);
    if (caches.workloads.get(workloadKey)) return this.#awaitName(key, subject, workloadKey);
    const priority = this.#priorityOf(key, subject, workload, 'the job is queued once it does');
    if (!priority) return;
    try {
      const created = await client.create(WORKLOADS, { ...workload, spec: { ...workload.spec, ...priority } });
      caches.workloads.observe(created);
      metrics.workloadCreated(subject.resource.kind, subject.object, created);
    } catch (error) {
      if (isRefusal(error)) this.#warn(subject, `Cannot create the Workload: ${messageOf(error)}`);
      throw error;
    }
    this.#record(subject, 'Normal', 'CreatedWorkload', `Workload ${workloadKey} now asks for the job's quota`);
  }

  async #adopt(key: string, subject: Subject, name: string): Promise<void> {
    const workloadKey = keyOf({ namespace: subject.object.metadata.namespace, name });
    const workload = this.#context.caches.workloads.get(workloadKey);
    if (workload && !controllerOf(workload.metadata) && !workload.metadata.deletionTimestamp)
      return this.#update(subject, adopted(workload, subject.resource, subject.object), workload);
    this.#waiters.add(key, workloadKey);
    this.#warn(subject, `Prebuilt Workload ${name} doesn't exist, or belongs to another job`);
  }

  #withSettings(key: string, subject: Subject, next: Workload, old: Workload): Workload {
    const told = withForecastAnnotations(next, subject.object);
    const gated = annotated(told, ADMISSION_GATED_BY, subject.object.metadata.annotations?.[ADMISSION_GATED_BY]);
    const priority = this.#priorityOf(key, subject, next, 'the Workload keeps its priority meanwhile');
    return priority ? reprioritised(gated, old, priority, subject.priorityClass) : gated;
  }

  async #update(subject: Subject, next: Workload, old: Workload): Promise<void> {
    const { client, caches, recorder } = this.#context;
    const patch = mergePatch({ metadata: old.metadata, spec: old.spec }, { metadata: next.metadata, spec: next.spec });
    if (!patch || !(await patchObserved(client, caches.workloads, old, { ...patch }))) return;
    const shapeOf = ({ spec }: Workload): unknown => [spec.podSets, spec.maximumExecutionTimeSeconds];
    if (!sameJson(shapeOf(next), shapeOf(old))) {
      const pods = podSetsOf(next).reduce((sum, { count }) => sum + count, 0);
      const message = `Workload ${keyOf(old.metadata)} follows a change in the job, and now asks for ${pods} pods`;
      this.#record(subject, 'Normal', 'UpdatedWorkload', message);
    }
    const owners = new Set(old.metadata.ownerReferences?.map(({ uid }) => uid));
    const added = next.metadata.ownerReferences?.filter(
      ({ kind, uid, controller }) => kind === PODS.kind && !controller && !owners.has(uid),
    );
    if (added?.length)
      recorder.record(WORKLOADS, old, 'Normal', 'OwnerReferencesAdded', `${added.length} more pods own it now`);
  }

  async #delete(key: string, subject: Subject, { metadata }: Workload, why: string | undefined): Promise<void> {
    this.#waiters.add(key, keyOf(metadata));
    if (metadata.deletionTimestamp) return;
    await this.#context.client.delete(WORKLOADS, metadata, { uid: metadata.uid });
    if (why) this.#record(subject, 'Normal', 'DeletedWorkload', `Workload ${keyOf(metadata)} is deleted, as ${why}`);
  }

  /** Undefined while the job's priority class is missing. `berth explain` reads the start of that Event. */
  #priorityOf(key: string, subject: Subject, workload: Workload, outlook: string): Priority | undefined {
    const priority = priorityFor(this.#context.caches, subject.object, templatesOf(workload), subject.priorityClass);
    if (!('missing' in priority)) return priority;
    this.#waiters.add(key, priority.missing);
    this.#warn(subject, `${priority.missing} doesn't exist; ${outlook}`);
    return undefined;
  }

  #awaitName(key: string, subject: Subject, workloadKey: string): void {
    this.#waiters.add(key, workloadKey);
    const message = `Workload ${workloadKey} exists, and belongs to another job`;
    this.#record(subject, 'Warning', 'WorkloadNameConflict', message);
  }

  #warn(subject: Subject, message: string): void {
    this.#record(subject, 'Warning', 'ErrWorkloadCompose', message);
  }

  #record({ resource, object }: Subject, type: EventType, reason: string, message: string): void {
    this.#context.recorder.record(resource, object, type, reason, message);
  }
}
