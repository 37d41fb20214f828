/** The labels and annotations of queued pods, and of their Workloads. */
export { IS_GROUP_WORKLOAD, POD_GROUP_NAME as GROUP_NAME } from '../../api/keys.ts';

export const GROUP_TOTAL = 'kueue.x-k8s.io/pod-group-total-count';
export const FAST_ADMISSION = 'kueue.x-k8s.io/pod-group-fast-admission';
export const SERVING = 'kueue.x-k8s.io/pod-group-serving';
export const RETRIABLE = 'kueue.x-k8s.io/retriable-in-group';
export const ROLE_HASH = 'kueue.x-k8s.io/role-hash';
export const SUSPENDING_PARENT = 'kueue.x-k8s.io/pod-suspending-parent';
export const POD_INDEX = 'kueue.x-k8s.io/pod-group-pod-index';
/** Annotation: the label from which {@link POD_INDEX} is copied. */
export const POD_INDEX_SOURCE = 'kueue.x-k8s.io/pod-group-pod-index-label';
/** Pod annotation. Writing it makes the API server refuse a start that is still on its way. */
export const START_CALLED_OFF = 'berth.dev/start-called-off';
/** StatefulSet annotation: the Workload of the pods that an earlier StatefulSet of its name has left to it. */
export const INHERITED_WORKLOAD = 'berth.dev/inherited-workload';

export const OWNER_GVK = 'kueue.x-k8s.io/job-owner-gvk';
export const OWNER_NAME = 'kueue.x-k8s.io/job-owner-name';
export const COMPONENT_INDEX = 'kueue.x-k8s.io/component-workload-index';

/** The pod condition that says why Berth deletes a pod. */
export const TERMINATION_TARGET = 'TerminationTarget';
