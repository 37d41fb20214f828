/**
 * A StatefulSet keeps its one Workload when it is scaled. The pod set has the count that is wanted, and the admission
 * the count that has quota. An addition is a second Workload that queues for the difference, and hands over what it gets.
 */
import type { Pod } from '../../api/core.ts';
import type { Admission, PodSetAssignment, TopologyAssignment, Workload } from '../../api/kueue/index.ts';
import type { Labels } from '../../api/meta.ts';
import { own } from '../../api/meta.ts';
import { ADDS_TO, ONLY_FLAVORS } from '../../api/pod-set-notes.ts';
import { amountOrZero, formatAmount } from '../../api/quantity.ts';
import { allotmentsOf, assignmentOf } from '../../api/topology.ts';
import { is, isReserved, type NamedPodSet, podSetsOf } from '../../api/workload-state.ts';
import { workloadName } from '../workload.ts';
import { STATEFUL_SETS } from './resources.ts';
import { firstOrdinal, type Serving, servingPodSets, servingWorkload, statefulSet } from './serving.ts';

/** On an addition: how many pods had quota when it was made. Once that has changed, it must not be added again. */
const ADDS_FROM = 'berth.dev/adds-from';

export function wantedCount(workload: Workload): number {
  return podSetsOf(workload)[0]?.count ?? 0;
}

export function admittedCount(workload: Workload): number {
  return assignmentIn(workload)?.count ?? wantedCount(workload);
}

export function isAddition({ metadata }: Workload): boolean {
  return metadata.annotations?.[ADDS_TO] !== undefined;
}

/** Whether it holds quota, and nothing has set about taking that away. */
export function keepsQuota(workload: Workload): boolean {
  const isOver = workload.metadata.deletionTimestamp ?? is(workload, 'Finished') ?? is(workload, 'Evicted');
  return isReserved(workload) && !isOver;
}

export function lacksQuota(workload: Workload): boolean {
  return keepsQuota(workload) && wantedCount(workload) > admittedCount(workload);
}

/** Whether the addition stands for the pods that the Workload now lacks quota for. */
export function isMeantFor(addition: Workload, workload: Workload): boolean {
  const { annotations, deletionTimestamp } = addition.metadata;
  const sourceOf = (each: Workload): string =>
    JSON.stringify([each.status?.admission?.clusterQueue, Object.entries(assignmentIn(each)?.flavors ?? {}).sort()]);
  return (
    !deletionTimestamp &&
    !is(addition, 'Finished') &&
    lacksQuota(workload) &&
    annotations?.[ADDS_FROM] === String(admittedCount(workload)) &&
    (!isReserved(addition) || sourceOf(addition) === sourceOf(workload))
  );
}

/** `domain` selects the nodes of the domain that the running pods are required to share. */
export function additionTo(
  workload: Workload,
  parent: Serving,
  domain: Labels,
  labelKeysToCopy: readonly string[],
): Workload {
  const from = admittedCount(workload);
  const { metadata, spec } = servingWorkload(statefulSet, parent, 0, labelKeysToCopy);
  const ordinals = { start: firstOrdinal(parent) + from };
  const added = { ...parent, spec: { ...parent.spec, replicas: wantedCount(workload) - from, ordinals } };
  const flavors = [...new Set(Object.values(assignmentIn(workload)?.flavors ?? {}))].sort().join();
  const podSets = servingPodSets(statefulSet, added).map(({ template, ...podSet }): NamedPodSet => {
    const annotations = { ...template.metadata?.annotations, [ONLY_FLAVORS]: flavors };
    const nodeSelector = { ...template.spec.nodeSelector, ...domain };
    return {
      ...podSet,
      template: { metadata: { ...template.metadata, annotations }, spec: { ...template.spec, nodeSelector } },
    };
  });
  return {
    metadata: {
      ...metadata,
      name: workloadName(STATEFUL_SETS, { ...parent.metadata, name: `${parent.metadata.name}-scale-up` }),
      annotations: { ...metadata.annotations, [ADDS_TO]: workload.metadata.name, [ADDS_FROM]: String(from) },
    },
    spec: { ...spec, queueName: workload.spec.queueName, podSets },
  };
}

/** The admission with what an addition was given, and without what is no longer wanted. Undefined if that is the same. */
export function resizedAdmission(
  workload: Workload,
  addition: Workload | undefined,
  running: readonly Pod[],
): Admission | undefined {
  const held = assignmentIn(workload);
  const added = addition && assignmentIn(addition);
  const count = Math.min(wantedCount(workload), admittedCount(workload) + (addition ? admittedCount(addition) : 0));
  if (!held || !keepsQuota(workload) || count === admittedCount(workload) || count === 0) return undefined;
  const resourceUsage: Record<string, string> = {};
  for (const resource of Object.keys(held.resourceUsage ?? {})) {
    const perPod = (each: Workload): number =>
      Math.ceil(amountOrZero(resource, own(assignmentIn(each)?.resourceUsage, resource) ?? 0) / admittedCount(each));
    resourceUsage[resource] = formatAmount(
      resource,
      count * Math.max(perPod(workload), addition ? perPod(addition) : 0),
    );
  }
  const assignment: PodSetAssignment = {
    ...held,
    count,
    resourceUsage: held.resourceUsage && resourceUsage,
    topologyAssignment:
      held.topologyAssignment && reassigned(held.topologyAssignment, added?.topologyAssignment, count, running),
  };
  return { ...workload.status?.admission, podSetAssignments: [assignment] };
}

/** Added places get the next ranks. Those that are given up are the last in which no pod runs. */
function reassigned(
  held: TopologyAssignment,
  added: TopologyAssignment | undefined,
  count: number,
  running: readonly Pod[],
): TopologyAssignment {
  const { levels } = held;
  const places = [...allotmentsOf(held), ...(added ? allotmentsOf(added) : [])].flatMap(({ values, count }) =>
    Array.from({ length: count }, () => values),
  );
  const pods = Map.groupBy(running, ({ spec }) => levels.map((level) => own(spec.nodeSelector, level)).join());
  const isTaken = places.map((values) => pods.get(values.join())?.pop() !== undefined);
  let spare = count - isTaken.filter(Boolean).length;
  const allotments: { values: readonly string[]; count: number }[] = [];
  for (const values of places.filter((_, rank) => isTaken[rank] || spare-- > 0).slice(0, count)) {
    const last = allotments.at(-1);
    if (last?.values.join() === values.join()) last.count++;
    else allotments.push({ values, count: 1 });
  }
  return assignmentOf(levels, allotments);
}

export function assignmentIn({ status }: Workload): PodSetAssignment | undefined {
  return status?.admission?.podSetAssignments?.[0];
}
