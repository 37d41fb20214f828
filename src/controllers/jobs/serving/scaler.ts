import { WORKLOADS, type Workload } from '../../../api/kueue/index.ts';
import { keyOf, type Labels, own } from '../../../api/meta.ts';
import { allotmentsOf } from '../../../api/topology.ts';
import { localQueueKey, podSetsOf } from '../../../api/workload-state.ts';
import { runsUntil } from '../../../jobs/pods/pod.ts';
import { STATEFUL_SETS } from '../../../jobs/pods/resources.ts';
import { additionTo, admittedCount, assignmentIn, lacksQuota, wantedCount } from '../../../jobs/pods/scaling.ts';
import { isAmongFirst, replicasOf, type Serving } from '../../../jobs/pods/serving.ts';
import type { Context } from '../../context.ts';
import { patchObserved } from '../../patching.ts';
import type { PodReports } from '../gates/reports.ts';
import { createWorkload, updateWorkload } from '../gates/workload-upkeep.ts';

/** Keeps the Workload of a running StatefulSet at the size that it needs, and asks for the quota that this lacks. */
export class Scaler {
  readonly #context: Context;
  readonly #reports: PodReports;

  constructor(context: Context, reports: PodReports) {
    this.#context = context;
    this.#reports = reports;
  }

  /** Deletes the additions that are spent. Returns whether there was one: it must go before the size changes again. */
  async sweep(workload: string): Promise<boolean> {
    const { additions } = this.#reports;
    const spent = additions.of(workload).filter((addition) => additions.isSpent(addition));
    for (const { metadata } of spent) {
      if (!metadata.deletionTimestamp) await this.#context.client.delete(WORKLOADS, metadata, { uid: metadata.uid });
    }
    return spent.length > 0;
  }

  /** The Workload must hold quota. Returns false if it has to wait for a priority class. */
  async scale(parent: Serving, workload: Workload): Promise<boolean> {
    const { client, caches, recorder } = this.#context;
    const [count, shown] = [this.#needs(parent, workload), wantedCount(workload)];
    if (count === shown) return !lacksQuota(workload) || this.#add(parent, workload);
    // Quota is charged for the lower of the two counts, so what was given back must leave the admission first.
    if (count > shown && admittedCount(workload) > shown) return true;
    const podSets = workload.spec.podSets?.map((podSet) => ({ ...podSet, count }));
    await patchObserved(client, caches.workloads, workload, { spec: { podSets } });
    const message = `Workload ${keyOf(workload.metadata)} now asks for ${count} pods`;
    recorder.record(STATEFUL_SETS, parent, 'Normal', 'UpdatedWorkload', message);
    return true;
  }

  /** Its replicas, and the pods that it no longer wants for as long as they may run. */
  #needs(parent: Serving, workload: Workload): number {
    const now = this.#context.now();
    const leaving = this.#reports
      .membersOf(workload)
      .filter((pod) => !isAmongFirst(parent, replicasOf(parent), pod))
      .filter((pod) => runsUntil(pod) > now || this.#reports.isInDoubt(pod));
    return replicasOf(parent) + leaving.length;
  }

  async #add(parent: Serving, workload: Workload): Promise<boolean> {
    const { caches, settings, recorder } = this.#context;
    const domain = this.#domainOf(workload);
    const queue = caches.localQueues.get(localQueueKey(workload))?.spec?.clusterQueue;
    const held = workload.status?.admission?.clusterQueue;
    if (!domain || (queue !== undefined && queue !== held)) {
      const why = domain ? `its LocalQueue no longer leads to ClusterQueue ${held}` : 'its nodes are gone';
      recorder.record(STATEFUL_SETS, parent, 'Warning', 'ErrWorkloadCompose', `The added pods wait, since ${why}`);
      return true;
    }
    const speaker = { resource: STATEFUL_SETS, object: parent };
    const wanted = additionTo(workload, parent, domain, settings.config.integrations.labelKeysToCopy);
    const addition = caches.workloads.get(keyOf(wanted.metadata));
    if (!addition) return createWorkload(this.#context, speaker, wanted);
    const isOwn = this.#reports.additions.of(keyOf(workload.metadata)).includes(addition);
    return isOwn && updateWorkload(this.#context, speaker, addition, [...podSetsOf(wanted)]);
  }

  /** The label of the domain to which the pods are confined. An assignment may name only their hosts. */
  #domainOf(workload: Workload): Labels | undefined {
    const level = podSetsOf(workload)[0]?.topologyRequest?.required;
    const assigned = assignmentIn(workload)?.topologyAssignment;
    if (level === undefined || !assigned) return {};
    const places = new Set(allotmentsOf(assigned).map(({ values }) => values.join()));
    const node = this.#context.caches.nodes
      .values()
      .find(({ metadata: { labels } }) => places.has(assigned.levels.map((key) => own(labels, key)).join()));
    const value = own(node?.metadata.labels, level);
    return value === undefined ? undefined : { [level]: value };
  }
}
