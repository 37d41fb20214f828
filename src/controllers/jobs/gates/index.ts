import { type WorkQueue, WritePriority } from '../../../kube/workers/work-queue.ts';
import type { Context } from '../../context.ts';
import { EnrolmentReconciler } from '../serving/enrolment.ts';
import { ServingReconciler } from '../serving/reconciler.ts';
import { PodGroupReconciler } from './reconciler.ts';
import type { PodReports } from './reports.ts';

export { PodReports } from './reports.ts';

/** The reconcilers of the kinds that are held by a scheduling gate. */
export function gatedReconcilers(
  context: Context,
  reports: PodReports | undefined,
  workloadQueue: WorkQueue,
): { start(): Promise<void> }[] {
  if (!reports) return [];
  const { gated } = reports;
  const groups = new PodGroupReconciler(context, reports, workloadQueue);
  const revisit = (key: string): void => groups.queue.add(key, WritePriority.start);
  const parents = [...gated.parents.keys()].map((kind) => new ServingReconciler(context, reports, kind, revisit));
  const additions = { start: () => reports.additions.start(revisit) };
  return [additions, groups, ...parents, new EnrolmentReconciler(context, gated)];
}
