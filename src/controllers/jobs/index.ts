/**
 * One path for every kind of job. reconciler.ts drives the interface of job.ts, which has two implementations:
 * suspension/ for the kinds that can be suspended, and gates/ for pods. serving/ only asks for the Workloads of
 * StatefulSets and LeaderWorkerSets, whose pods are gated like any others.
 */
import { PODS } from '../../api/core.ts';
import { JOB_UID } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { controllerOf } from '../../api/meta.ts';
import { refersTo } from '../../jobs/pods/composition.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { Context } from '../context.ts';
import { Gates } from './gates/source.ts';
import type { Revisit } from './job.ts';
import { JobReconciler } from './reconciler.ts';
import { EnrolmentReconciler } from './serving/enrolment.ts';
import { ServingGroups } from './serving/source.ts';
import { ChildJobs } from './suspension/child-jobs.ts';
import { type Owner, Suspension } from './suspension/source.ts';

/** Runs the reconciler of each kind, and reports on a Workload's job. It writes no Workload's status itself. */
export class Jobs {
  readonly #context: Context;
  readonly #suspensions: JobReconciler<Suspension>[];
  readonly #gates: JobReconciler<Gates> | undefined;
  readonly #serving: { start(): Promise<void> }[] = [];

  /** Call before the caches start. */
  constructor(context: Context, revisit: Revisit) {
    this.#context = context;
    const { jobs, gated } = context.caches;
    const childJobs = new ChildJobs(context);
    this.#suspensions = [...jobs].map(([kind, informer]) => {
      const parts = { context, kind, informer, childJobs, revisit };
      return new JobReconciler(context, kind.framework, revisit, (queue) => new Suspension({ ...parts, queue }));
    });
    if (!gated) return;
    this.#gates = new JobReconciler(
      context,
      'pod-group',
      revisit,
      (queue) => new Gates(context, gated, queue, revisit),
    );
    const gates = this.#gates.source;
    const groups = [...gated.parents.keys()].map(
      (kind) =>
        new JobReconciler(context, kind.framework, revisit, (queue) => new ServingGroups(context, gates, kind, queue)),
    );
    this.#serving = [...groups, new EnrolmentReconciler(context, gated)];
  }

  async start(): Promise<void> {
    for (const reconciler of [...this.#suspensions, this.#gates, ...this.#serving]) await reconciler?.start();
  }

  /** Undefined if Berth does not manage the Workload's job. */
  async reportOn(workload: Workload): Promise<JobReport | undefined> {
    const { labels, ownerReferences = [] } = workload.metadata;
    if (labels?.[JOB_UID] !== undefined && ownerReferences.length === 0) return gone('job');
    return (this.#suspensionOf(workload) ?? this.#gates)?.report(workload) ?? this.#confirmGone(workload);
  }

  /** The Workload's controller, if that is of a kind that Berth suspends. */
  ownerOf(workload: Workload): Owner | undefined {
    return this.#suspensionOf(workload)?.source.ownerOf(workload);
  }

  /** Whether it has pods, and no StatefulSet or LeaderWorkerSet that would make them again. */
  isOfBarePods(workload: Workload): boolean {
    return this.#gates?.source.groups.isOfBarePods(workload) === true;
  }

  /** A pod group's Workload has no controller among its many owners, so they are searched only once. */
  #suspensionOf(workload: Workload): JobReconciler<Suspension> | undefined {
    return controllerOf(workload.metadata) && this.#suspensions.find(({ source }) => source.ownerOf(workload));
  }

  /** A cache can lag, and finishing cannot be undone, so the API server is asked. */
  async #confirmGone(workload: Workload): Promise<JobReport | undefined> {
    const controller = controllerOf(workload.metadata);
    const isPod = this.#gates && controller && refersTo(PODS, controller);
    const resource = isPod ? PODS : this.ownerOf(workload)?.kind.resource;
    if (!controller || !resource) return undefined;
    const ref = { namespace: workload.metadata.namespace, name: controller.name };
    const found = await this.#context.client.get(resource, ref);
    return found?.metadata.uid === controller.uid ? undefined : gone(isPod ? 'pod' : 'job');
  }
}

function gone(what: string): JobReport {
  const end = { reason: 'OwnerNotFound', message: `The ${what} was deleted` };
  return { end, isStopped: true, isReady: false, reclaimable: [] };
}
