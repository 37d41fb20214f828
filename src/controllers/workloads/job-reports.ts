import type { Workload } from '../../api/kueue/index.ts';
import type { JobReport } from '../../lifecycle/facts.ts';
import type { Owner, Owners } from '../job/owners.ts';
import type { PodReports } from '../pod-group/reports.ts';

/** What the Workload reconciler asks about a Workload's job, be that an object that is suspended or a group of pods. */
export class JobReports {
  readonly #owners: Owners;
  readonly #pods: PodReports | undefined;

  constructor(owners: Owners, pods: PodReports | undefined) {
    this.#owners = owners;
    this.#pods = pods;
  }

  /** Undefined if Berth does not manage its job. The API server is asked about a job that is not in the cache. */
  async reportOn(workload: Workload): Promise<JobReport | undefined> {
    const source = this.ownerOf(workload) ? this.#owners : this.#pods;
    return this.#owners.report(workload) ?? this.#pods?.report(workload) ?? source?.confirmGone(workload);
  }

  /** Its job, if that is of a kind that is suspended. */
  ownerOf(workload: Workload): Owner | undefined {
    return this.#owners.ownerOf(workload);
  }

  isOfBarePods(workload: Workload): boolean {
    return this.#pods?.isOfBarePods(workload) === true;
  }
}
