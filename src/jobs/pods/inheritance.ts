/**
 * A StatefulSet is deleted with `--cascade=orphan` and made again to change a field that cannot be edited. It adopts the
 * running pods, and so has to take over their Workload.
 */
import type { Workload } from '../../api/kueue/index.ts';
import { is, podSetsOf } from '../../api/workload-state.ts';
import { labelledFor } from '../desired.ts';
import { queueOf } from '../settings.ts';
import { filtered } from '../workload.ts';
import { sharedOwnership } from './composition.ts';
import { INHERITED_WORKLOAD, OWNER_NAME } from './keys.ts';
import { PODS, STATEFUL_SETS } from './resources.ts';
import { roleHash } from './role-hash.ts';
import type { Serving } from './serving.ts';
import { raisedRequests } from './validation.ts';

/** Whether a namesake has left the Workload to its pods, and its quota would do for this StatefulSet's. */
export function mayInherit(parent: Serving, workload: Workload): boolean {
  const { annotations, ownerReferences = [], deletionTimestamp } = workload.metadata;
  const [spec, held] = [parent.spec?.template?.spec, podSetsOf(workload)[0]?.template.spec];
  const isLeft =
    annotations?.[OWNER_NAME] === parent.metadata.name && ownerReferences.every(({ kind }) => kind === PODS.kind);
  if (!isLeft || deletionTimestamp || is(workload, 'Finished') || !spec || !held) return false;
  const isAlike = roleHash(spec) === roleHash(held) && raisedRequests(spec, held).length === 0;
  return isAlike && queueOf(parent) === workload.spec.queueName;
}

/** The Workload with the StatefulSet as its first owner. */
export function inherited(parent: Serving, workload: Workload): Workload {
  const ownerReferences = [sharedOwnership(STATEFUL_SETS, parent), ...(workload.metadata.ownerReferences ?? [])];
  return labelledFor({ ...workload, metadata: { ...workload.metadata, ownerReferences } }, parent);
}

export function inheriting(parent: Serving, workload: string | undefined): Serving {
  const others = filtered(parent.metadata.annotations, (key) => key !== INHERITED_WORKLOAD);
  const annotations = workload === undefined ? others : { ...others, [INHERITED_WORKLOAD]: workload };
  return { ...parent, metadata: { ...parent.metadata, annotations } };
}
