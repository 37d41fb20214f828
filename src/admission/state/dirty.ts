/** What has to be looked at again outside the core, by key. */
export class Dirty {
  /** Workloads for which an admission, an eviction or new nodes have been decided. */
  readonly decided = new Set<string>();
  /** Workloads whose queue has been stopped, restarted or given other checks, or whose new nodes have been refused. */
  readonly changed = new Set<string>();
  /** Workloads for which only the reason for waiting, the hold, or the list of checks, is new. */
  readonly explained = new Set<string>();
  /** Queues whose counts, usage or activity may be new. */
  readonly clusterQueues = new Set<string>();
  readonly localQueues = new Set<string>();
  /** Whether room was given back on some node, or the nodes changed. */
  hasNewRoom = false;
  /** Whether Cluster Autoscaler's status has just become too old to count. */
  hasLostAutoscaler = false;
}
