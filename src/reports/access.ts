/** How to judge a cluster that is seen only in part. What is unseen is never held against a job. */
import { checkNamesOf, flavorNamesOf } from '../admission/catalog/checks.ts';
import { addUsage, flavorResourceOf, type Usage } from '../admission/quota/quota-tree.ts';
import type { State } from '../admission/state/state.ts';
import { ELASTIC, FIT_MODE } from '../api/keys.ts';
import type { AdmissionCheck, ClusterQueueStatus, Workload } from '../api/kueue/index.ts';
import { amountOrZero } from '../api/quantity.ts';
import { podSetsOf } from '../api/workload-state.ts';

/** What the user may read. */
export interface Access {
  /** ClusterQueues, cohorts and flavors. */
  readonly queues: boolean;
  /** The Workloads and LocalQueues of every namespace. */
  readonly workloads: boolean;
  /** The one whose LocalQueues were seen, failing that. */
  readonly namespace: string | undefined;
  /** Nodes, and the pods on them. */
  readonly nodes: boolean;
  readonly namespaces: boolean;
  readonly checks: boolean;
  readonly topologies: boolean;
  readonly priorities: boolean;
  readonly runtimes: boolean;
  readonly storage: boolean;
  /** LimitRanges, and ResourceQuotas. */
  readonly limits: boolean;
  readonly autoscalers: boolean;
  /** The controller's Configuration. */
  readonly settings: boolean;
  /** Set if the user may look for it, but none that can be used was found. */
  readonly assumesSettings?: boolean;
}

/** Whether a decision would be the controller's own. */
export function isWhole({ namespace: _, assumesSettings: __, ...parts }: Access): boolean {
  return Object.values(parts).every(Boolean);
}

export function seesLocalQueuesIn(access: Access, namespace: string | undefined): boolean {
  return access.workloads || access.namespace === namespace;
}

export function makeAllowances(state: State, access: Access): void {
  if (isWhole(access)) return;
  const { admissionChecks, clusterQueues, flavors } = state.catalog;
  const checked = new Set<string>();
  for (const [name, queue] of clusterQueues) {
    const spec = { ...queue.spec };
    if (!access.namespaces) spec.namespaceSelector = {};
    if (!access.checks && spec.admissionChecksStrategy) {
      for (const flavor of flavorNamesOf(spec)) checked.add(flavor);
      for (const check of checkNamesOf(spec)) admissionChecks.set(check, standIn(check));
    }
    clusterQueues.set(name, { ...queue, spec });
    // The queue's status tells what the unseen Workloads hold.
    if (access.workloads) continue;
    const { reserved } = state.queues.queue(name).usage;
    for (const [flavorResource, amount] of usageIn(queue.status))
      reserved.set(flavorResource, Math.max(amount, reserved.get(flavorResource) ?? 0));
  }
  for (const [name, flavor] of flavors) {
    const annotations = {
      // A check may be one that brings nodes.
      ...(checked.has(name) && { [ELASTIC]: 'true' }),
      ...flavor.metadata.annotations,
      ...(!access.nodes && { [FIT_MODE]: 'off' }),
    };
    const spec = seesDomains(access) ? flavor.spec : { ...flavor.spec, topologyName: undefined };
    flavors.set(name, { metadata: { ...flavor.metadata, annotations }, spec });
  }
  state.isReconfigured = true;
  for (const { key, workload, reservation } of [...state.workloads.values()]) {
    if (reservation) continue;
    state.deleteWorkload(key);
    state.setWorkload(asFarAsSeen(workload, access));
  }
}

/** The Workload without what only unseen objects could satisfy. */
export function asFarAsSeen(workload: Workload, access: Access): Workload {
  if (isWhole(access)) return workload;
  const podSets = podSetsOf(workload).map(({ template, topologyRequest, ...podSet }) => ({
    ...podSet,
    topologyRequest: seesDomains(access) ? topologyRequest : undefined,
    template: {
      ...template,
      spec: {
        ...template?.spec,
        ...(!access.storage && { volumes: undefined }),
        ...(!access.runtimes && { runtimeClassName: undefined }),
      },
    },
  }));
  return { ...workload, spec: { ...workload.spec, podSets } };
}

/** What a ClusterQueue's or a LocalQueue's status says is reserved. */
export function usageIn(status: Pick<ClusterQueueStatus, 'flavorsReservation'> | undefined): Usage {
  const usage: Usage = new Map();
  for (const { name: flavor, resources } of status?.flavorsReservation ?? []) {
    addUsage(
      usage,
      new Map(resources.map(({ name, total = 0 }) => [flavorResourceOf(flavor, name), amountOrZero(name, total)])),
    );
  }
  return usage;
}

/** For a check that cannot be read. If it is inactive, its queue's status says so. */
function standIn(name: string): AdmissionCheck {
  const active = { type: 'Active', status: 'True', reason: '', message: '', lastTransitionTime: '' } as const;
  return { metadata: { name }, spec: { controllerName: '' }, status: { conditions: [active] } };
}

function seesDomains({ nodes, topologies }: Access): boolean {
  return nodes && topologies;
}
