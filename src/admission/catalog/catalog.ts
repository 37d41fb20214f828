import type { Configuration } from '../../api/configuration/index.ts';
import type { LimitRange, LimitRangeItem, Namespace, PodSpec, PriorityClass, RuntimeClass } from '../../api/core.ts';
import { globalDefault } from '../../api/core.ts';
import type { MinValuesPolicy, NodePool } from '../../api/karpenter.ts';
import type {
  AdmissionCheck,
  ClusterQueue,
  Cohort,
  LocalQueue,
  ProvisioningRequestConfig,
  ResourceFlavor,
  Topology,
} from '../../api/kueue/index.ts';
import type { PodDefaults } from '../../fit/model/future-pod.ts';

export type FitMode = 'enforce' | 'advise' | 'off';

/** The settings that bear on who is admitted. */
export interface Policy {
  readonly config: Configuration;
  readonly fit: FitMode;
  /** How long a Workload that has quota waits for room before it holds nodes. */
  readonly holdAfterMs: number;
  /** How long a hold lasts without progress, and how long its Workload then goes without one. */
  readonly holdExpiryMs: number;
  /** Whether the cluster gives pods a toleration for each extended resource that they request. */
  readonly assumesExtendedTolerations: boolean;
  /** Karpenter's own setting, which no object shows. */
  readonly minValuesPolicy: MinValuesPolicy;
}

/** The objects that change seldom and that decisions look up, by key. */
export class Catalog {
  readonly clusterQueues = new Map<string, ClusterQueue>();
  readonly localQueues = new Map<string, LocalQueue>();
  readonly cohorts = new Map<string, Cohort>();
  readonly flavors = new Map<string, ResourceFlavor>();
  readonly admissionChecks = new Map<string, AdmissionCheck>();
  readonly provisioningConfigs = new Map<string, ProvisioningRequestConfig>();
  readonly topologies = new Map<string, Topology>();
  readonly nodePools = new Map<string, NodePool>();
  readonly namespaces: Map<string, Namespace>;
  readonly limitRanges = new Map<string, LimitRange>();
  readonly runtimeClasses = new Map<string, RuntimeClass>();
  readonly priorityClasses = new Map<string, PriorityClass>();
  /** Whether Cluster Autoscaler's status ConfigMap exists. */
  hasAutoscaler = false;
  servesProvisioningRequests = false;

  #limits = new Map<string | undefined, LimitRange[]>();
  #defaultPriority: PriorityClass | undefined;

  /** The namespaces are shared with the fit engine, which matches them against pods' affinity terms. */
  constructor(namespaces: Map<string, Namespace>) {
    this.namespaces = namespaces;
  }

  /** Rebuilds the look-ups, after the maps have changed. */
  reindex(): void {
    const byName = [...this.limitRanges.values()].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    this.#limits = Map.groupBy(byName, ({ metadata }) => metadata.namespace);
    this.#defaultPriority = globalDefault(this.priorityClasses.values());
  }

  get defaultPriority(): PriorityClass | undefined {
    return this.#defaultPriority;
  }

  limitsIn(namespace: string): LimitRangeItem[] {
    return (this.#limits.get(namespace) ?? []).flatMap(({ spec }) => spec?.limits ?? []);
  }

  defaultsFor(namespace: string, { runtimeClassName, priorityClassName }: PodSpec): PodDefaults {
    return {
      limits: this.limitsIn(namespace),
      runtimeClass: runtimeClassName ? this.runtimeClasses.get(runtimeClassName) : undefined,
      priorityClass: priorityClassName ? this.priorityClasses.get(priorityClassName) : this.#defaultPriority,
    };
  }
}
