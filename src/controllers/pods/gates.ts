/** The writes that steering makes to a pod. */
import { PODS, type Pod } from '../../api/core.ts';
import { ADMISSION_GATE, STEERED_TO, STEERING_GATE, TOPOLOGY_GATE } from '../../api/keys.ts';
import { type Labels, timestamp } from '../../api/meta.ts';
import { workloadOf } from '../../fit/ledger/occupant.ts';
import { isIrreplaceable, steeredAffinity } from '../../fit/slots/pins.ts';
import type { Steering } from '../../fit/slots/steering.ts';
import { isRefusal, messageOf } from '../../kube/errors.ts';
import type { Context } from '../context.ts';
import { patchObserved } from '../patching.ts';

/** Whether it waits to be steered. A queued Pod has the topology gate long before that. */
export function isGated(pod: Pod): boolean {
  const has = (gate: string): boolean => pod.spec.schedulingGates?.some(({ name }) => name === gate) === true;
  return !has(ADMISSION_GATE) && (has(STEERING_GATE) || (has(TOPOLOGY_GATE) && workloadOf(pod) !== undefined));
}

/** A gated pod can be narrowed only up to the patch that lifts its last gate, so one patch does both. */
export async function ungate(
  context: Context,
  pod: Pod,
  steering: Exclude<Steering, { kind: 'wait' }>,
  nodeSelector?: Labels,
): Promise<void> {
  const { client, caches, recorder } = context;
  const schedulingGates = pod.spec.schedulingGates?.filter(
    ({ name }) => name !== STEERING_GATE && name !== TOPOLOGY_GATE,
  );
  if (steering.kind === 'free') {
    await patchObserved(client, caches.pods, pod, { spec: { schedulingGates, nodeSelector } });
    return;
  }
  try {
    const current =
      steering.kind === 'prefer' && isIrreplaceable(pod) ? await nominate(context, pod, steering.node) : pod;
    if (!current) return;
    await patchObserved(client, caches.pods, current, {
      metadata: { annotations: { [STEERED_TO]: steering.node } },
      spec: { schedulingGates, nodeSelector, affinity: { nodeAffinity: steeredAffinity(pod.spec, steering) } },
    });
  } catch (error) {
    if (!isRefusal(error)) throw error;
    // A policy that forbids the affinity will forbid it again, and an unsteered pod is better than a gated one.
    recorder.record(
      PODS,
      pod,
      'Warning',
      'SteeringRefused',
      `Not steered to node ${steering.node}: ${messageOf(error)}`,
    );
    await ungate(context, pod, { kind: 'free' }, nodeSelector);
  }
}

/**
 * In a large cluster kube-scheduler scores only a sample of the nodes, which may lack a preferred one. It tries a
 * nominated node first, and goes on to the others if that one fails.
 */
async function nominate({ client, caches }: Context, pod: Pod, nominatedNodeName: string): Promise<Pod | undefined> {
  return patchObserved(client, caches.pods, pod, { status: { nominatedNodeName } }, 'status');
}

/** A node selector cannot be changed, so the pod is ended for its controller to replace. The condition is Kueue's. */
export async function failStranded({ client, recorder, now }: Context, pod: Pod): Promise<void> {
  const message = 'The node that the pod was assigned to has failed, and has been replaced';
  const condition = {
    type: 'TerminatedByKueue',
    status: 'True',
    reason: 'UnschedulableOnAssignedNode',
    message,
    lastTransitionTime: timestamp(now()),
  };
  const patch = {
    metadata: { resourceVersion: pod.metadata.resourceVersion },
    status: { phase: 'Failed', conditions: [condition] },
  };
  await client.patch(PODS, pod.metadata, patch, { type: 'strategic', subresource: 'status' });
  recorder.record(PODS, pod, 'Normal', 'PodTerminatedByKueue', message);
}
