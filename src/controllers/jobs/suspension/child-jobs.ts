import type { Job } from '../../../api/core.ts';
import { sameJson } from '../../../api/json.ts';
import { POD_SET, WORKLOAD } from '../../../api/keys.ts';
import type { Workload } from '../../../api/kueue/index.ts';
import { controllerOf, keyOf } from '../../../api/meta.ts';
import { batchJob } from '../../../jobs/batch-job.ts';
import { withoutEarlierStart } from '../../../jobs/child-job.ts';
import type { Role } from '../../../jobs/kind.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import type { Context } from '../../context.ts';
import { patchJob, unlock } from './writes.ts';

/** The Jobs that operators have made of started jobs. Berth sees them only where `batch/job` is enabled. */
export class ChildJobs {
  readonly #context: Context;
  readonly #informer: Informer<Job> | undefined;
  readonly #byWorkload: ((key: string) => Job[]) | undefined;

  constructor(context: Context) {
    this.#context = context;
    this.#informer = context.caches.jobs.get(batchJob) as Informer<Job> | undefined;
    this.#byWorkload = this.#informer?.index(workloadKeys);
  }

  /** Calls back with a Workload's key whenever {@link areReadyButForFailedIndexes} may have changed. */
  onFailedIndexes(handler: (workload: string) => void): void {
    this.#informer?.onChange((next, old) => {
      const child = next ?? old;
      if (child?.status?.failedIndexes) workloadKeys(child).forEach(handler);
    });
  }

  /** A JobSet never counts a Job as ready once one of its indexes has failed for good. */
  areReadyButForFailedIndexes(workload: Workload): boolean {
    const live = this.#liveOf(workload);
    return live.some(({ status }) => status?.failedIndexes) && live.every((child) => batchJob.isReady(child));
  }

  /** Takes what an earlier start left out of the suspended Jobs of a parent that is at rest. */
  async reset(parentRoles: readonly Role[], workload: Workload): Promise<void> {
    const { client } = this.#context;
    const informer = this.#informer;
    if (!informer) return;
    for (const child of this.#liveOf(workload).filter((each) => batchJob.isSuspended(each))) {
      const role = parentRoles.find(({ name }) => name === child.spec.template.metadata?.labels?.[POD_SET]);
      if (!role || sameJson(withoutEarlierStart(child, role.template), child)) continue;
      await unlock(client, informer, batchJob, child);
      const unlocked = informer.get(keyOf(child.metadata));
      if (unlocked) await patchJob(client, informer, unlocked, withoutEarlierStart(unlocked, role.template));
    }
  }

  #liveOf({ metadata }: Workload): Job[] {
    const all = this.#byWorkload?.(keyOf(metadata)) ?? [];
    return all.filter((child) => !child.metadata.deletionTimestamp && !batchJob.outcome(child));
  }
}

function workloadKeys({ metadata, spec }: Job): string[] {
  const name = spec.template.metadata?.annotations?.[WORKLOAD];
  return name && controllerOf(metadata) ? [keyOf({ namespace: metadata.namespace, name })] : [];
}
