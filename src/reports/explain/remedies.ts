/** What would help a refused Workload. Each change to the job is first tried on the controller's own flavor search. */

import { flavorNamesOf } from '../../admission/catalog/checks.ts';
import { attemptFor } from '../../admission/flavors/assessment.ts';
import { searchFlavors } from '../../admission/flavors/flavor-search.ts';
import type { EquivalenceClass } from '../../admission/queues/pending-queue.ts';
import type { ClusterQueueInfo } from '../../admission/queues/queue-info.ts';
import { preempts } from '../../admission/queues/queue-info.ts';
import type { PodSetResources } from '../../admission/requests/pod-set-requests.ts';
import type { AdmissionAttempt } from '../../admission/state/attempt.ts';
import type { Taint } from '../../api/core.ts';
import { formatDuration } from '../../api/duration.ts';
import { MAX_EXEC_TIME } from '../../api/keys.ts';
import type { WorkloadPriorityClass } from '../../api/kueue/index.ts';
import { formatAmount, formatAmounts } from '../../api/quantity.ts';
import { mergeTolerations, taintText } from '../../api/taints.ts';
import { shapeOf } from '../../fit/model/shape.ts';
import { counted, jobOf, label, some } from '../job-ref.ts';
import { obstacleOn, outageRemedy } from '../node-obstacles.ts';
import { backfillLimit } from './backfill.ts';
import type { Endings } from './endings.ts';
import { headroomRemedies } from './new-nodes.ts';
import type { Shortages } from './shortages.ts';
import type { WorkLimit } from './work-limit.ts';

const MAX_TRIED = 16;
const GIB = 2 ** 30;

export interface Refusal {
  readonly attempt: AdmissionAttempt;
  readonly eqClass: EquivalenceClass;
  readonly shortages: Shortages;
  readonly isHopeless: boolean;
  readonly priorityClasses: readonly WorkloadPriorityClass[];
  readonly endings: Endings;
}

/** The earlier Workload, if any, that keeps those of a StrictFIFO queue waiting. */
export function blockerIn({ spec, pendingQueue }: ClusterQueueInfo): EquivalenceClass | undefined {
  return spec.queueingStrategy === 'StrictFIFO' && !pendingQueue.next ? pendingQueue.first : undefined;
}

export function remediesFor(refusal: Refusal, limit: WorkLimit): string[] {
  const { attempt, eqClass, shortages, isHopeless, endings } = refusal;
  const free: AdmissionAttempt = { ...attempt, countsOn: isHopeless ? 'ever' : 'free' };
  const isNext = isHopeless || (blockerIn(attempt.queue) ?? eqClass) === eqClass;
  const found = (search: () => string[]): string[] => limit.ask(search) ?? [];
  const smaller = isNext ? [...found(() => fewerPods(free)), ...found(() => smallerPods(free, shortages))] : [];
  const changes = [
    ...(isNext && !isHopeless ? found(() => shorterLimit(refusal)) : []),
    ...(smaller.length > 0 ? [`ask for at most ${smaller.join(', or ')}`] : []),
    ...(isNext ? found(() => tolerations(free, shortages)) : []),
    ...found(() => otherQueues(free, eqClass)),
    ...(isNext && !isHopeless ? found(() => higherPriority(refusal)) : []),
  ];
  const lead = isHopeless ? 'It could run if you' : 'It could start now if you';
  const beyond = shortages.quota.filter(({ isBeyondReach }) => isBeyondReach);
  const ofNodes = shortages.misses.flatMap((miss) => miss.objections.map((it) => obstacleOn(miss, it).remedy ?? []));
  return [
    ...new Set(shortages.nodes.flatMap(({ outages = [] }) => outages.flatMap(outageRemedy))),
    ...(isHopeless
      ? new Set(ofNodes.flat())
      : isNext
        ? found(() => endings.enoughOnceGone(free, shortages.competitors))
        : []),
    ...headroomRemedies(shortages.headroom, attempt.now),
    ...changes.map((change, index) => `${index === 0 ? lead : 'or if you'} ${change}`),
    ...beyond
      .slice(0, 1)
      .map(({ flavor, resource, needs }) => `It needs a quota of ${needs} ${resource} in flavor ${flavor}`),
  ];
}

function runs(attempt: AdmissionAttempt): boolean {
  return searchFlavors(attempt).kind === 'assigned';
}

/** The largest whole number below `tooLarge` that passes, or 0. */
function largest(tooLarge: number, passes: (value: number) => boolean): number {
  if (tooLarge <= 1 || !passes(1)) return 0;
  let [low, high] = [1, tooLarge];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (passes(middle)) low = middle;
    else high = middle;
  }
  return low;
}

function replacing(
  attempt: AdmissionAttempt,
  old: PodSetResources,
  changes: Partial<PodSetResources>,
): AdmissionAttempt {
  return { ...attempt, podSets: attempt.podSets.map((podSet) => (podSet === old ? { ...old, ...changes } : podSet)) };
}

function inPodSet({ podSets }: AdmissionAttempt, { name }: PodSetResources): string {
  return podSets.length > 1 ? ` in ${name}` : '';
}

function shorterLimit({ attempt, eqClass }: Refusal): string[] {
  const seconds = backfillLimit(attempt, eqClass);
  if (seconds === undefined) return [];
  // The label is read from jobs. A bare Workload has only the field that the label sets.
  const isBare = !eqClass.head.workload.metadata.ownerReferences?.length;
  const setting = isBare ? 'spec.maximumExecutionTimeSeconds' : `the label ${MAX_EXEC_TIME}`;
  return [`give it a time limit of at most ${formatDuration(1000 * seconds)}, with ${setting}=${seconds}`];
}

function fewerPods(attempt: AdmissionAttempt): string[] {
  const [podSet] = attempt.podSets.toSorted((a, b) => b.count - a.count);
  // Slices must be whole, so the counts that pass are not a range.
  if (!podSet || podSet.topologyRequest?.podSetSliceSize) return [];
  const most = largest(podSet.count, (count) => runs(replacing(attempt, podSet, { count })));
  return most > 0 ? [counted(most, 'pod') + inPodSet(attempt, podSet)] : [];
}

function smallerPods(attempt: AdmissionAttempt, { quota, misses }: Shortages): string[] {
  const short = new Set([...quota, ...misses.flatMap(({ lacks }) => lacks)].map(({ resource }) => resource));
  short.delete('pods');
  return [...short].slice(0, MAX_TRIED).flatMap((resource) => {
    const amountIn = ({ pod }: PodSetResources): number => shapeOf('', {}, pod).requests.get(resource) ?? 0;
    const [podSet] = attempt.podSets.toSorted((a, b) => amountIn(b) * b.count - amountIn(a) * a.count);
    if (!podSet) return [];
    const step = stepOf(resource, amountIn(podSet));
    const passes = (steps: number): boolean =>
      runs(replacing(attempt, podSet, resized(podSet, resource, steps * step)));
    const most = step * largest(Math.ceil(amountIn(podSet) / step), passes);
    return most > 0 ? `${formatAmount(resource, most)} ${resource} a pod${inPodSet(attempt, podSet)}` : [];
  });
}

function stepOf(resource: string, amount: number): number {
  if (resource === 'cpu') return amount > 2000 ? 1000 : 100;
  return amount > 2 * GIB ? GIB : amount > 2 ** 26 ? 2 ** 20 : 1;
}

/** The pod as one container that asks for all that it did, but for this much of one resource. */
function resized({ pod, perPod }: PodSetResources, resource: string, amount: number): Partial<PodSetResources> {
  const requests = shapeOf('', {}, pod).requests.set(resource, amount);
  requests.delete('pods');
  const ports = pod.containers.flatMap((container) => container.ports ?? []);
  const containers = [{ name: '', ports, resources: { requests: formatAmounts(requests) } }];
  return {
    pod: { ...pod, containers, initContainers: undefined, overhead: undefined, resources: undefined },
    perPod: perPod.has(resource) ? new Map(perPod).set(resource, amount) : perPod,
    onFlavors: new Map(),
  };
}

/** The taints of one flavor, or that of a nearest miss. */
function tolerations(attempt: AdmissionAttempt, { misses }: Shortages): string[] {
  const { flavors } = attempt.state.catalog;
  const ofFlavors = flavorNamesOf(attempt.queue.spec).map((name) => flavors.get(name)?.spec?.nodeTaints ?? []);
  const ofNodes = misses.map((miss) => miss.objections.flatMap((objection) => obstacleOn(miss, objection).taint ?? []));
  const tolerating = (taints: readonly Taint[]): PodSetResources[] =>
    attempt.podSets.map(({ pod, ...podSet }) => ({
      ...podSet,
      pod: { ...pod, tolerations: mergeTolerations(pod.tolerations, taints) },
      onFlavors: new Map(),
    }));
  const enough = [...ofFlavors, ...ofNodes]
    .filter((taints) => taints.length > 0)
    .slice(0, MAX_TRIED)
    .find((taints) => runs({ ...attempt, podSets: tolerating(taints) }));
  return enough ? [`tolerate the taint ${some(enough.map(taintText))}`] : [];
}

function otherQueues({ state, info, queue, now, countsOn }: AdmissionAttempt, eqClass: EquivalenceClass): string[] {
  const { namespace } = info.workload.metadata;
  const open = [...state.queues.localQueues.values()]
    .filter(
      (localQueue) =>
        localQueue.object?.metadata.namespace === namespace && localQueue.queue !== queue && !localQueue.obstacle,
    )
    .slice(0, MAX_TRIED)
    .filter(({ queue: other }) => {
      const attempt =
        other && (countsOn === 'ever' || !blockerIn(other)) ? attemptFor(state, other, eqClass, now) : undefined;
      return attempt && 'info' in attempt && runs({ ...attempt, countsOn });
    });
  return open.slice(0, 1).map(({ object }) => `submit it to LocalQueue ${object?.metadata.name}`);
}

function higherPriority({ attempt, priorityClasses }: Refusal): string[] {
  const { info, queue } = attempt;
  const higher = priorityClasses.filter(({ value }) => preempts(queue) && value > info.priority);
  for (const { metadata, value } of higher.sort((a, b) => a.value - b.value).slice(0, MAX_TRIED)) {
    const result = searchFlavors({ ...attempt, info: { ...info, priority: value }, countsOn: 'victims' });
    const victims = (result.kind === 'assigned' && result.victims) || [];
    const names = victims.map((victim) => label(jobOf(victim.info.workload), info.workload.metadata.namespace));
    if (names.length > 0) return [`give it the priority class ${metadata.name}, which preempts ${some(names)}`];
  }
  return [];
}
