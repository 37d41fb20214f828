import type { Json } from '../harness/api.ts';

// Few names, so that randomly drawn objects often meet.
export const HOST = 'kubernetes.io/hostname';
export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
export const GPU = 'example.com/gpu';
export const ZONES = ['z1', 'z2', 'z3'];
export const APPS = ['web', 'db', 'cache'];
export const TAINT_KEYS = ['dedicated', 'spot', GPU, 'node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];
export const DRIVERS = ['a.csi.example.com', 'b.csi.example.com'];
export const NAMESPACES = ['red', 'blue', 'limited'];

/** What admission reads. It is the same for all scenarios, so the API server's caches of it are never behind. */
export const FIXTURES: Json[] = [
  ...NAMESPACES.map((name) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels: { team: name === 'blue' ? 'y' : 'x' } },
  })),
  {
    apiVersion: 'v1',
    kind: 'LimitRange',
    metadata: { name: 'defaults', namespace: 'limited' },
    spec: { limits: [{ type: 'Container', default: { memory: '1Gi' }, defaultRequest: { cpu: '500m' } }] },
  },
  {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'heavy' },
    handler: 'heavy',
    overhead: { podFixed: { cpu: '500m', memory: '512Mi' } },
  },
  {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'placed' },
    handler: 'placed',
    scheduling: { nodeSelector: { disk: 'ssd' }, tolerations: [{ key: 'dedicated', operator: 'Exists' }] },
  },
];
