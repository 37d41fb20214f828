/** The labels, annotations, finalizers and gates that Berth reads and writes. */
export const KUEUE_GROUP = 'kueue.x-k8s.io';

export const QUEUE_NAME = 'kueue.x-k8s.io/queue-name';
export const PRIORITY_CLASS = 'kueue.x-k8s.io/priority-class';
export const MAX_EXEC_TIME = 'kueue.x-k8s.io/max-exec-time-seconds';
export const PREBUILT_WORKLOAD = 'kueue.x-k8s.io/prebuilt-workload-name';
export const ADMISSION_GATED_BY = 'kueue.x-k8s.io/admission-gated-by';
export const ELASTIC_JOB = 'kueue.x-k8s.io/elastic-job';
export const JOB_MIN_PARALLELISM = 'kueue.x-k8s.io/job-min-parallelism';
export const JOB_COMPLETIONS_EQUAL_PARALLELISM = 'kueue.x-k8s.io/job-completions-equal-parallelism';
export const JOB_UID = 'kueue.x-k8s.io/job-uid';
export const STOPPING = 'kueue.x-k8s.io/stopping';
export const POD_SET = 'kueue.x-k8s.io/podset';
export const WORKLOAD = 'kueue.x-k8s.io/workload';
export const POD_GROUP_NAME = 'kueue.x-k8s.io/pod-group-name';
export const IS_GROUP_WORKLOAD = 'kueue.x-k8s.io/is-group-workload';
export const LOCAL_QUEUE_NAME = 'kueue.x-k8s.io/local-queue-name';
export const CLUSTER_QUEUE_NAME = 'kueue.x-k8s.io/cluster-queue-name';
export const IN_USE_FINALIZER = 'kueue.x-k8s.io/resource-in-use';
export const ADMISSION_GATE = 'kueue.x-k8s.io/admission';
export const TOPOLOGY_GATE = 'kueue.x-k8s.io/topology';
export const POD_INDEX_OFFSET = 'kueue.x-k8s.io/pod-index-offset';
export const MANAGED = 'kueue.x-k8s.io/managed';
export const PROVISIONING_CONTROLLER = 'kueue.x-k8s.io/provisioning-request';
export const PROVISIONING_PREFIX = 'provreq.kueue.x-k8s.io/';

/** On a ResourceFlavor: `enforce`, `advise` or `off`, overriding `--fit`. */
export const FIT_MODE = 'berth.dev/fit';
/** On a ResourceFlavor: `"true"` or `"false"`, overriding what Berth detects. */
export const ELASTIC = 'berth.dev/elastic';
/** On a ResourceFlavor: the names of Cluster Autoscaler's groups that add its nodes, with commas between and `*` for any text. */
export const NODE_GROUPS = 'berth.dev/node-groups';
/** Pod label: `"false"` keeps a pod of an admitted Workload away from the steering webhook. */
export const STEER = 'berth.dev/steer';
/** The scheduling gate that holds a pod until it has been pointed at its node. */
export const STEERING_GATE = 'berth.dev/placement';
/** Pod annotation: the node that the pod was pointed at, from which a new leader rebuilds the plan. */
export const STEERED_TO = 'berth.dev/node';

/** Workload annotation: the seconds after its start at which the job is ended, such as a Job's `activeDeadlineSeconds`. */
export const TIME_LIMIT = 'berth.dev/time-limit-seconds';
/** On a job and its Workload: how long it is expected to run, such as `90m`. Only forecasts read it. */
export const EXPECTED_DURATION = 'berth.dev/expected-duration';
/** On a job and its Workload: whose it is, in any words. Forecasts take the jobs of one user to be alike. */
export const USER = 'berth.dev/user';

/** Field managers. Status is cleared by omission, so Workload status is applied under Kueue's names. */
export const MANAGER = {
  berth: 'berth',
  admission: 'kueue-admission',
  podsReady: 'kueue-job-controller-PodsReady',
  reclaimablePods: 'kueue-reclaimable-pods',
  podGroup: 'kueue-pod-controller',
  podStatus: 'kueue',
} as const;
