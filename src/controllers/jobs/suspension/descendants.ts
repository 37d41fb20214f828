import type { Workload } from '../../../api/kueue/index.ts';
import { type KubeObject, keyOf } from '../../../api/meta.ts';
import { is } from '../../../api/workload-state.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import {
  type Ancestor,
  ancestorOf,
  isSuspendedAncestor,
  type JobLookup,
  kindOfAncestor,
  mayHaveAncestor,
} from '../../../jobs/parents.ts';
import { queueOf } from '../../../jobs/settings.ts';
import { mayRun } from '../../../jobs/stop.ts';
import { switchedOff } from '../../../jobs/transitions.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import { ownerKey } from '../../../watch/owner-keys.ts';
import type { Context } from '../../context.ts';
import { Waiters } from '../waiters.ts';
import { patchJob } from './writes.ts';

/** The jobs of one kind that have no Workload, because they run on the quota of an ancestor. */
export class Descendants {
  readonly #context: Context;
  readonly #kind: JobKind;
  readonly #informer: Informer<KubeObject>;
  readonly #queue: WorkQueue;
  readonly #byNamespace = new Waiters();

  constructor(context: Context, kind: JobKind, informer: Informer<KubeObject>, queue: WorkQueue) {
    this.#context = context;
    this.#kind = kind;
    this.#informer = informer;
    this.#queue = queue;
  }

  watch(): void {
    const { caches, settings } = this.#context;
    const recheck = ({ metadata }: KubeObject): void =>
      this.#queue.addAll(this.#byNamespace.of(metadata.namespace), WritePriority.start);
    caches.workloads.onChange((next, old) => {
      if (old && is(old, 'Admitted') && progress(old) !== (next && progress(next))) recheck(old);
    });
    for (const [kind, parents] of caches.jobs) {
      parents.onChange((next, old) => {
        if (!next || !old) return;
        const isStopped = kind.isSuspended(next) && !kind.isSuspended(old) && !mayHaveAncestor(settings.config, next);
        if (isStopped || queueOf(next) !== queueOf(old)) recheck(next);
      });
    }
  }

  forget(key: string): void {
    this.#byNamespace.delete(key);
  }

  /** Suspends the job if its ancestor has no quota for it. Returns false if it has no ancestor that Berth knows. */
  async supervise(job: KubeObject): Promise<boolean> {
    const { caches, client, settings, recorder } = this.#context;
    if (!mayHaveAncestor(settings.config, job)) return false;
    this.#byNamespace.add(keyOf(job.metadata), job.metadata.namespace);
    // A child can reach the cache before its parent does.
    const lookUp: JobLookup = async (resource, ref) => {
      const informer = caches.jobs.values().find((each) => each.resource === resource);
      return informer?.get(keyOf(ref)) ?? client.get(resource, ref);
    };
    const ancestor = await ancestorOf(settings.config, job, lookUp);
    if (ancestor?.type !== 'managed') return ancestor !== undefined;
    if (this.#kind.isSuspended(job) || this.#letsChildrenRun(ancestor)) return true;
    // Resuming it is left to its parent.
    await patchJob(client, this.#informer, job, switchedOff(this.#kind, job));
    const message = `${ancestor.resource.kind} ${ancestor.job.metadata.name}, which this job belongs to, is not admitted`;
    recorder.record(this.#kind.resource, job, 'Normal', 'Suspended', message);
    return true;
  }

  #letsChildrenRun(ancestor: Extract<Ancestor, { type: 'managed' }>): boolean {
    const { caches } = this.#context;
    const { metadata } = ancestor.job;
    // An operator may need a last Job to clean up before it lets the ancestor go.
    if (metadata.deletionTimestamp) return true;
    // An ancestor that has ended cannot be suspended, so an eviction has to reach its children directly.
    const hasEnded = kindOfAncestor(ancestor)?.outcome(ancestor.job) !== undefined;
    const isStopped = (workload: Workload): boolean =>
      isSuspendedAncestor(ancestor) ? !mayRun(workload) : hasEnded && is(workload, 'Evicted') !== undefined;
    const admitsIt = (workload: Workload): boolean =>
      is(workload, 'Admitted') !== undefined &&
      !isStopped(workload) &&
      workload.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid) === true;
    if (caches.workloadsOwnedBy(ownerKey(ancestor.resource.kind, keyOf(metadata))).some(admitsIt)) return true;
    // The Workload of a pod group or a StatefulSet has owners but no controller, so the index lacks it.
    const isGated = !caches.jobs.keys().some(({ resource }) => resource === ancestor.resource);
    return isGated && caches.workloads.values().some(admitsIt);
  }
}

/** Changes whenever the children of the Workload's job may have to stop. */
function progress(workload: Workload): string {
  return [mayRun(workload), !!is(workload, 'Admitted'), !!is(workload, 'Evicted')].join();
}
