/** What the user may read. */
export interface Access {
  /** ClusterQueues, cohorts and flavors. */
  readonly queues: boolean;
  /** The Workloads and LocalQueues of every namespace. */
  readonly workloads: boolean;
  /** The one whose LocalQueues were seen, failing that. */
  readonly namespace: string | undefined;
  /** Nodes, and the pods on them. */
  readonly nodes: boolean;
  readonly namespaces: boolean;
  readonly checks: boolean;
  readonly topologies: boolean;
  readonly priorities: boolean;
  readonly runtimes: boolean;
  readonly storage: boolean;
  /** LimitRanges, and ResourceQuotas. */
  readonly limits: boolean;
  readonly autoscalers: boolean;
  /** The controller's Configuration. */
  readonly settings: boolean;
  /** Set if the user may look for it, but none that can be used was found. */
  readonly assumesSettings?: boolean;
}

/** Whether a decision would be the controller's own. */
export function isWhole({ namespace: _, assumesSettings: __, ...parts }: Access): boolean {
  return Object.values(parts).every(Boolean);
}

export function seesLocalQueuesIn(access: Access, namespace: string | undefined): boolean {
  return access.workloads || access.namespace === namespace;
}
