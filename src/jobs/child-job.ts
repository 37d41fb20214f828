import type { Job, PodTemplate } from '../api/core.ts';
import { STEER, TOPOLOGY_GATE } from '../api/keys.ts';
import { nonEmpty, overwrite } from './templates.ts';
import { filtered } from './workload.ts';

/** The domain of the selector and the toleration that JobSet adds for exclusive placement. */
const JOBSET_KEY = /(^|\.)jobset\.sigs\.k8s\.io\//;
const PROVISIONING_KEY = 'autoscaling.x-k8s.io/';

/**
 * A suspended Job of a JobSet or an MPIJob, placed as its parent's `original` template says. Those operators resume a
 * Job by merging the parent's template into it, so whatever one start added would otherwise outlast the next.
 */
export function withoutEarlierStart(child: Job, original: PodTemplate): Job {
  const draft = structuredClone(child);
  const { metadata, spec } = child.spec.template;
  const nodeSelector = { ...original.spec.nodeSelector, ...filtered(spec.nodeSelector, (key) => JOBSET_KEY.test(key)) };
  const isOriginal = (key: string | undefined): boolean =>
    JOBSET_KEY.test(key ?? '') || original.spec.tolerations?.some((own) => own.key === key) === true;
  overwrite(draft.spec.template, {
    metadata: {
      labels: filtered(metadata?.labels, (key) => key !== STEER),
      annotations: filtered(metadata?.annotations, (key) => !key.startsWith(PROVISIONING_KEY)),
    },
    spec: {
      ...spec,
      nodeSelector: filtered(nodeSelector, () => true),
      tolerations: nonEmpty(spec.tolerations?.filter(({ key }) => isOriginal(key))),
      schedulingGates: nonEmpty(spec.schedulingGates?.filter(({ name }) => name !== TOPOLOGY_GATE)),
    },
  });
  return draft;
}
