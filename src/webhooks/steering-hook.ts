import { PODS, type Pod } from '../api/core.ts';
import { POD_SET, STEER, STEERING_GATE } from '../api/keys.ts';
import type { Hook } from './hook.ts';

/**
 * Holds back each pod of an admitted Workload until the leader has pointed it at its node. It needs no state, so any
 * replica can answer, and it fails open: a pod that slips through is charged where it lands.
 */
export const steeringHook: Hook<Pod> = {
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
  review({ object: pod }) {
    const gates = pod.spec.schedulingGates ?? [];
    // The API server refuses a gate on a pod that already names its node.
    if (pod.spec.nodeName || gates.some(({ name }) => name === STEERING_GATE)) return {};
    return { object: { ...pod, spec: { ...pod.spec, schedulingGates: [...gates, { name: STEERING_GATE }] } } };
  },
};
