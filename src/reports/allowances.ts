/** How to judge a cluster that is seen only in part. What is unseen is never held against a job. */

import { type Core, checkNamesOf, flavorNamesOf } from '../admission/index.ts';
import { addUsage, flavorResourceOf, type Usage } from '../admission/quota/quota-tree.ts';
import { refresh } from '../admission/state/refresh.ts';
import { STATE, type State } from '../admission/state/state.ts';
import { ELASTIC, FIT_MODE } from '../api/keys.ts';
import type { AdmissionCheck, Workload } from '../api/kueue/index.ts';
import { amountOrZero } from '../api/quantity.ts';
import { podSetsOf } from '../api/workload-state.ts';
import { type Access, isWhole } from './access.ts';
import { learnStockOuts } from './told-stock-outs.ts';

/**
 * Readies a core that has been given what a user may see, so that it can be viewed and explained without deciding
 * first. This changes the core, so it must be the caller's own: one that a command has built, or a fork.
 */
export function readyForReports(core: Core, access: Access, now: number): void {
  const state = core[STATE];
  if (!isWhole(access)) {
    relaxCatalog(core, access, now);
    for (const { key, workload, reservation } of [...state.workloads.values()]) {
      if (reservation) continue;
      core.apply({ kind: 'Workload', key, object: undefined }, now);
      core.apply({ kind: 'Workload', key, object: asFarAsSeen(workload, access) }, now);
    }
  }
  readySources(core, now);
  learnStockOuts(state, now);
  if (!access.workloads) chargeUnseenWorkloads(state);
  state.meter.sample(now);
  if (access.nodes) core.adoptHolds(now);
}

/** The sources of nodes are surveyed only once the gangs that have started have their room again. */
export function readySources(core: Core, now: number): void {
  do refresh(core[STATE], now);
  while (core[STATE].occupancy.isRestoring || core[STATE].scaleUps.hasWork);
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

/** Takes out of the queues and flavors whatever refers to objects that the user cannot see. */
function relaxCatalog(core: Core, access: Access, now: number): void {
  const checkedFlavors = new Set<string>();
  for (const [key, queue] of [...core.catalog.clusterQueues]) {
    const spec = { ...queue.spec };
    if (!access.namespaces) spec.namespaceSelector = {};
    if (!access.checks && spec.admissionChecksStrategy) {
      for (const flavor of flavorNamesOf(spec)) checkedFlavors.add(flavor);
      for (const name of checkNamesOf(spec))
        core.apply({ kind: 'AdmissionCheck', key: name, object: standIn(name) }, now);
    }
    core.apply({ kind: 'ClusterQueue', key, object: { ...queue, spec } }, now);
  }
  for (const [key, flavor] of [...core.catalog.flavors]) {
    const annotations = {
      // A check may be one that brings nodes.
      ...(checkedFlavors.has(key) && { [ELASTIC]: 'true' }),
      ...flavor.metadata.annotations,
      ...(!access.nodes && { [FIT_MODE]: 'off' }),
    };
    const spec = seesDomains(access) ? flavor.spec : { ...flavor.spec, topologyName: undefined };
    core.apply({ kind: 'ResourceFlavor', key, object: { metadata: { ...flavor.metadata, annotations }, spec } }, now);
  }
}

/** A queue's status tells what the Workloads of other namespaces hold. */
function chargeUnseenWorkloads(state: State): void {
  for (const queue of state.queues.byName.values()) {
    const unseen: Usage = new Map();
    for (const { name: flavor, resources } of queue.object?.status?.flavorsReservation ?? []) {
      for (const { name, total = 0 } of resources) {
        const flavorResource = flavorResourceOf(flavor, name);
        const seen = queue.usage.reserved.get(flavorResource) ?? 0;
        unseen.set(flavorResource, Math.max(0, amountOrZero(name, total) - seen));
      }
    }
    queue.quotaNode.charge(unseen, 1);
    addUsage(queue.usage.reserved, unseen);
    state.clusterQueueChanged(queue);
  }
}

/** For a check that cannot be read. If it is inactive, its queue's status says so. */
function standIn(name: string): AdmissionCheck {
  const active = { type: 'Active', status: 'True', reason: '', message: '', lastTransitionTime: '' } as const;
  return { metadata: { name }, spec: { controllerName: '' }, status: { conditions: [active] } };
}

function seesDomains({ nodes, topologies }: Access): boolean {
  return nodes && topologies;
}
