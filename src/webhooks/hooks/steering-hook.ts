import { PODS, type Pod } from '../../api/core.ts';
import { POD_SET, STEER, STEERING_GATE } from '../../api/keys.ts';
import type { Hook } from '../hook.ts';
import type { Standby } from '../standby.ts';

/**
 * Holds back each pod of an admitted Workload until the leader has pointed it at its node. It needs no state, so any
 * replica can answer, and it fails open: a pod that slips through is charged where it lands.
 */
export function steeringHook(isStandby: Standby): Hook<Pod> {
  return {
    type: 'mutating',
    resource: PODS,
    path: '/steer--v1-pod',
    operations: ['CREATE'],
    failurePolicy: 'Ignore',
    scopes: () => [
      {
        name: 'steering',
        objectSelector: {
          matchExpressions: [
            { key: POD_SET, operator: 'Exists' },
            { key: STEER, operator: 'NotIn', values: ['false'] },
          ],
        },
      },
    ],
    async review({ object: pod }) {
      const gates = pod.spec.schedulingGates ?? [];
      // The API server refuses a gate on a pod that already names its node.
      if (pod.spec.nodeName || gates.some(({ name }) => name === STEERING_GATE) || (await isStandby())) return {};
      return { object: { ...pod, spec: { ...pod.spec, schedulingGates: [...gates, { name: STEERING_GATE }] } } };
    },
  };
}
