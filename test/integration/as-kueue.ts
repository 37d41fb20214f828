/** Writes as Kueue v0.19 makes them, under its field managers and with its operations. */
import { createHash } from 'node:crypto';
import { BERTH_NAMESPACE, KUEUE, merge } from '../harness/index.ts';
import { IN_USE } from './observations.ts';

export const K = 'kueue.x-k8s.io';

export const holds = (type, reason = type, status = 'True') => ({
  type,
  status,
  reason,
  message: '',
  lastTransitionTime: new Date().toISOString().replace(/\.\d+/, ''),
});

export const RUNNING = ['QuotaReserved', 'Admitted'];

/** The status of a Workload that holds CPUs of the queue `main`, with these conditions True. */
export const holding = (cpu, conditions, assignment = {}) => ({
  admission: {
    clusterQueue: 'main',
    podSetAssignments: [
      { name: 'main', count: cpu, flavors: { cpu: 'default-flavor' }, resourceUsage: { cpu: `${cpu}` }, ...assignment },
    ],
  },
  conditions: conditions.map((each) => holds(...each.split('/'))),
});

export function workloadName({ apiVersion, kind, metadata }, uid = metadata.uid) {
  const hash = createHash('sha1').update([kind, apiVersion.split('/')[0], metadata.name, uid].join('\n'));
  return `${kind.toLowerCase()}-${metadata.name}-${hash.digest('hex').slice(0, 5)}`;
}

export function asKueue(api) {
  const patch = async (object, body, subresource = '') =>
    api.request('PATCH', (await api.path(object)) + subresource, {
      body,
      query: { fieldManager: 'kueue' },
      headers: { 'content-type': 'application/merge-patch+json' },
    });

  return {
    /** Takes the Lease for longer than any test lasts, or gives it up. */
    lease: (holderIdentity) =>
      api.apply({
        apiVersion: 'coordination.k8s.io/v1',
        kind: 'Lease',
        metadata: { name: `c1f6bfd2.${K}`, namespace: BERTH_NAMESPACE },
        spec: { holderIdentity, leaseDurationSeconds: 3600 },
      }),

    /** How Kueue writes the status of queues, the entries of checks, and under a feature gate all Workload status. */
    update: (object, status) => patch(object, { status }, '/status'),

    apply: ({ apiVersion, kind, metadata: { name, namespace } }, status, fieldManager = 'kueue-admission') =>
      api.apply({ apiVersion, kind, metadata: { name, namespace }, status }, { fieldManager, subresource: 'status' }),

    workloadFor(owner, over = {}) {
      const { apiVersion, kind, metadata, spec } = owner;
      const { name, namespace, uid } = metadata;
      const isJob = kind === 'Job';
      const labels = isJob ? { 'batch.kubernetes.io/job-name': name } : undefined;
      const template = {
        metadata: { labels, annotations: isJob ? spec.template.metadata.annotations : undefined },
        spec: spec.template.spec,
      };
      const made = {
        apiVersion: KUEUE,
        kind: 'Workload',
        metadata: {
          name: workloadName(owner),
          namespace,
          labels: { [`${K}/job-uid`]: uid },
          annotations: isJob ? undefined : { [`${K}/is-group-workload`]: 'true' },
          finalizers: [IN_USE],
          ownerReferences: [{ apiVersion, kind, name, uid, controller: isJob || undefined }],
        },
        spec: {
          queueName: 'main',
          priority: 0,
          podSets: [{ name: 'main', count: spec.parallelism ?? spec.replicas, template }],
        },
      };
      return api.create(merge(made, over), { fieldManager: 'kueue' });
    },

    start(job, spec = {}) {
      const metadata = { labels: { [`${K}/podset`]: 'main' }, annotations: { [`${K}/workload`]: workloadName(job) } };
      return patch(job, { spec: { suspend: false, template: { metadata, spec } } });
    },

    /** The first of the three writes that stop a Job. */
    suspend: (job) => patch(job, { metadata: { annotations: { [`${K}/stopping`]: 'true' } }, spec: { suspend: true } }),
  };
}
