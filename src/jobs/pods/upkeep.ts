/** What a Pod or a pod group wants of its Workload. */
import { PODS, type Pod } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
import type { PodSet, Workload } from '../../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../../api/meta.ts';
import { CLAIM_TEMPLATES } from '../../api/pod-set-notes.ts';
import { isReserved, podSetsOf } from '../../api/workload-state.ts';
import { annotated, type Desired, ownedBy } from '../desired.ts';
import { maxExecutionSeconds, prebuiltWorkloadOf, queueOf } from '../settings.ts';
import { compose, sharedOwnership, workloadOfPods } from './composition.ts';
import type { PodGroup } from './group.ts';
import { IS_GROUP_WORKLOAD } from './keys.ts';
import { isLive } from './pod.ts';
import { roleFields } from './role-hash.ts';
import { frameworkOf } from './serving.ts';

/** For gated pods that have no Workload. */
export function firstWorkloadOfPods(group: PodGroup, labelKeysToCopy: readonly string[]): Desired | undefined {
  const [first] = group.pods;
  const prebuilt = first && prebuiltWorkloadOf(first);
  if (prebuilt && !frameworkOf(first))
    return { kind: 'blocked', message: `Prebuilt Workload ${prebuilt} doesn't exist` };
  // A StatefulSet's pods wait for it to make their Workload, unless it has left them behind.
  if (prebuilt && controllerOf(first.metadata)) return undefined;
  const made = compose(group, labelKeysToCopy);
  if (made.kind === 'empty') return undefined;
  if (made.kind !== 'complete') return { kind: 'blocked', message: made.message };
  return { kind: 'new', workload: workloadOfPods(group, made, labelKeysToCopy) };
}

export function ownersAmong(pods: readonly Pod[], { metadata }: Workload): Pod[] {
  const owners = new Set(metadata.ownerReferences?.map(({ uid }) => uid));
  return pods.filter((pod) => owners.has(pod.metadata.uid ?? ''));
}

/** The Workload with every live pod that has a place as an owner. Pods that have gone are dropped along the way. */
export function ownedByPods(workload: Workload, pods: readonly Pod[], surplus: readonly Pod[]): Workload {
  const skipped = new Set([...ownersAmong(pods, workload), ...surplus]);
  const added = pods.filter((pod) => isLive(pod) && !skipped.has(pod)).map((pod) => sharedOwnership(PODS, pod));
  if (added.length === 0) return workload;
  const present = new Set(pods.map(({ metadata }) => metadata.uid));
  const kept = workload.metadata.ownerReferences?.filter(({ kind, uid }) => kind !== PODS.kind || present.has(uid));
  // By the annotation a prebuilt Workload is still known for a group's once its pods have gone.
  return annotated(ownedBy(workload, [...(kept ?? []), ...added]), IS_GROUP_WORKLOAD, 'true');
}

/** The Workload with these pod sets, and with the queue and time limit of `source`. It changes only without quota. */
export function reshapedTo(workload: Workload, source: KubeObject, podSets: readonly PodSet[]): Workload {
  if (isReserved(workload)) return workload;
  const spec = {
    ...workload.spec,
    queueName: queueOf(source),
    maximumExecutionTimeSeconds: maxExecutionSeconds(source),
  };
  const isAlike = sameJson(podSets.map(essence), podSetsOf(workload).map(essence));
  return { ...workload, spec: isAlike ? spec : { ...spec, podSets: [...podSets] } };
}

function essence({ name, count, template: { metadata, spec }, topologyRequest }: PodSet): unknown {
  const shape = Array.isArray(spec?.containers) && [
    roleFields(spec),
    spec.containers.map((it) => it.resources?.limits ?? {}),
  ];
  return [name, count, shape, metadata?.annotations?.[CLAIM_TEMPLATES] ?? '', topologyRequest ?? {}];
}
