import type { Workload } from '../../../api/kueue/index.ts';
import { keyOf, type Labels, own } from '../../../api/meta.ts';
import { allotmentsOf } from '../../../api/topology.ts';
import { localQueueKey, podSetsOf } from '../../../api/workload-state.ts';
import type { Desired } from '../../../jobs/desired.ts';
import { runsUntil } from '../../../jobs/pods/pod.ts';
import { additionTo, admittedCount, assignmentIn, lacksQuota, wantedCount } from '../../../jobs/pods/scaling.ts';
import { isAmongFirst, replicasOf, type Serving } from '../../../jobs/pods/serving.ts';
import { reshapedTo } from '../../../jobs/pods/upkeep.ts';
import type { Context } from '../../context.ts';
import type { Groups } from '../gates/groups.ts';

/** Works out the size that the Workload of a running StatefulSet needs, and the addition for the quota that it lacks. */
export class Scaler {
  readonly #context: Context;
  readonly #groups: Groups;

  constructor(context: Context, groups: Groups) {
    this.#context = context;
    this.#groups = groups;
  }

  /** The Workload must hold quota. */
  scaled(parent: Serving, workload: Workload): Workload {
    const [count, shown] = [this.#podsNeeded(parent, workload), wantedCount(workload)];
    // Quota is charged for the lower of the two counts, so what was given back must leave the admission first.
    if (count === shown || (count > shown && admittedCount(workload) > shown)) return workload;
    const podSets = workload.spec.podSets?.map((podSet) => ({ ...podSet, count }));
    return { ...workload, spec: { ...workload.spec, podSets } };
  }

  /** The addition that there is, and what it should be. Undefined if none is called for. */
  additionFor(parent: Serving, workload: Workload): { workload?: Workload; desired: Desired } | undefined {
    const { caches, settings } = this.#context;
    if (!lacksQuota(workload) || this.#podsNeeded(parent, workload) !== wantedCount(workload)) return undefined;
    const domain = this.#domainOf(workload);
    const queue = caches.localQueues.get(localQueueKey(workload))?.spec?.clusterQueue;
    const held = workload.status?.admission?.clusterQueue;
    if (!domain || (queue !== undefined && queue !== held)) {
      const why = domain ? `its LocalQueue no longer leads to ClusterQueue ${held}` : 'its nodes are gone';
      return { desired: { kind: 'blocked', message: `The added pods wait, since ${why}` } };
    }
    const wanted = additionTo(workload, parent, domain, settings.config.integrations.labelKeysToCopy);
    const additions = this.#groups.additions.of(keyOf(workload.metadata));
    const addition = additions.find(({ metadata }) => metadata.name === wanted.metadata.name);
    if (!addition) return { desired: { kind: 'new', workload: wanted } };
    return { workload: addition, desired: { kind: 'kept', workload: reshapedTo(addition, parent, podSetsOf(wanted)) } };
  }

  /** Its replicas, and the pods that it no longer wants for as long as they may run. */
  #podsNeeded(parent: Serving, workload: Workload): number {
    const now = this.#context.now();
    const leaving = this.#groups
      .membersOf(workload)
      .filter((pod) => !isAmongFirst(parent, replicasOf(parent), pod))
      .filter((pod) => runsUntil(pod) > now || this.#groups.starts.isInDoubt(pod));
    return replicasOf(parent) + leaving.length;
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
