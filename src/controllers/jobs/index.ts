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
import type { WorkQueue } from '../../kube/workers/work-queue.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { Context } from '../context.ts';
import { Gates } from './gates/source.ts';
import type { JobSource, Revisit } from './job.ts';
import { JobReconciler } from './reconciler.ts';
import { EnrolmentReconciler } from './serving/enrolment.ts';
import { ServingGroups } from './serving/source.ts';
import { ChildJobs } from './suspension/child-jobs.ts';
import { type Owner, Suspension } from './suspension/source.ts';

/** Runs the reconciler of each kind, and says how a Workload's job stands. It writes no Workload's status itself. */
export class Jobs {
  readonly #context: Context;
  readonly #reconcilers: JobReconciler[] = [];
  readonly #suspensions: Suspension[];
  readonly #gates: Gates | undefined;
  readonly #enrolment: EnrolmentReconciler | undefined;

  /** Call before the caches start. */
  constructor(context: Context, revisit: Revisit) {
    this.#context = context;
    const add = <S extends JobSource>(name: string, sourceFor: (queue: WorkQueue) => S): S => {
      const reconciler = new JobReconciler(context, name, revisit, sourceFor);
      this.#reconcilers.push(reconciler);
      return reconciler.source;
    };
    const { jobs, gated } = context.caches;
    const childJobs = new ChildJobs(context);
    this.#suspensions = [...jobs].map(([kind, informer]) =>
      add(kind.framework, (queue) => new Suspension({ context, kind, informer, childJobs, queue, revisit })),
    );
    if (!gated) return;
    const gates = add('pod-group', (queue) => new Gates(context, gated, queue, revisit));
    for (const [kind, informer] of gated.parents)
      add(kind.framework, (queue) => new ServingGroups(context, gates, kind, informer, queue));
    this.#gates = gates;
    this.#enrolment = new EnrolmentReconciler(context, gated);
  }

  async start(): Promise<void> {
    for (const reconciler of this.#reconcilers) await reconciler.start();
    await this.#enrolment?.start();
  }

  /** Undefined if Berth does not manage the Workload's job. */
  async reportOn(workload: Workload): Promise<JobReport | undefined> {
    const { labels, ownerReferences = [] } = workload.metadata;
    if (labels?.[JOB_UID] !== undefined && ownerReferences.length === 0) return gone('job');
    for (const reconciler of this.#reconcilers) {
      const report = reconciler.report(workload);
      if (report) return report;
    }
    return this.#confirmGone(workload);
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

  /** The Workload's controller, if that is of a kind that Berth suspends. */
  ownerOf(workload: Workload): Owner | undefined {
    for (const suspension of this.#suspensions) {
      const owner = suspension.ownerOf(workload);
      if (owner) return owner;
    }
    return undefined;
  }

  /** Whether it has pods, and no StatefulSet or LeaderWorkerSet that would make them again. */
  isOfBarePods(workload: Workload): boolean {
    return this.#gates?.groups.isOfBarePods(workload) === true;
  }
}

function gone(what: string): JobReport {
  const end = { reason: 'OwnerNotFound', message: `The ${what} was deleted` };
  return { end, isStopped: true, isReady: false, reclaimable: [] };
}
