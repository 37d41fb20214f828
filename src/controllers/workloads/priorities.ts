/** A WorkloadPriorityClass's new value is passed on to its Workloads. At other times their priority may be edited. */
import type { Workload, WorkloadPriorityClass } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import { WritePriority } from '../../kube/workers/work-queue.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';

export function followPriorityClasses({ client, caches, workers, log }: Context): Promise<void> {
  const queue = workers.queue('workload-priority', async (key) => {
    const workload = caches.workloads.get(key);
    const priority = workload && newPriorityOf(workload, caches.workloadPriorityClasses);
    if (workload && priority !== undefined)
      await patchObserved(client, caches.workloads, workload, { spec: { priority } });
  });
  return follow(caches.workloadPriorityClasses, log, (name, next, old) => {
    if (!next || next.value === old?.value) return;
    const users = caches.workloads.values().filter(({ spec }) => spec.priorityClassRef?.name === name);
    const keys = users.map(({ metadata }) => keyOf(metadata));
    queue.addAll(keys, WritePriority.start);
  });
}

/** The value of an unfinished Workload's class, if that is not its priority yet. */
export function newPriorityOf(
  workload: Workload,
  classes: { get(name: string): WorkloadPriorityClass | undefined },
): number | undefined {
  const { priorityClassRef: ref, priority } = workload.spec;
  const value = ref?.kind === 'WorkloadPriorityClass' ? classes.get(ref.name)?.value : undefined;
  return value === priority || is(workload, 'Finished') ? undefined : value;
}
