import type { Configuration } from '../../api/configuration/index.ts';
import type { LimitRange, LimitRangeItem, Namespace, PodSpec, PriorityClass, RuntimeClass } from '../../api/core.ts';
import { globalDefault } from '../../api/core.ts';
import { sameJson } from '../../api/json.ts';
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
  /** How long room stays reserved for a gang that has no pod on a node. */
  readonly slotLapseMs: number;
  /** How old Cluster Autoscaler's last status may be before it is taken to be gone. */
  readonly autoscalerTimeoutMs: number;
  /** How long a source of nodes is avoided after its first refusal. */
  readonly stockOutBackoffMs: number;
  /** Whether the cluster gives pods a toleration for each extended resource that they request. */
  readonly assumesExtendedTolerations: boolean;
  /** Karpenter's own setting, which no object shows. */
  readonly minValuesPolicy: MinValuesPolicy;
}

/** The kinds of object that change seldom, and that decisions look up. */
export interface CatalogObjects {
  ResourceFlavor: ResourceFlavor;
  Topology: Topology;
  Cohort: Cohort;
  ClusterQueue: ClusterQueue;
  LocalQueue: LocalQueue;
  ProvisioningRequestConfig: ProvisioningRequestConfig;
  AdmissionCheck: AdmissionCheck;
  NodePool: NodePool;
  LimitRange: LimitRange;
  RuntimeClass: RuntimeClass;
  PriorityClass: PriorityClass;
  Namespace: Namespace;
}

export type CatalogKind = keyof CatalogObjects;

/** Which of the autoscalers' optional kinds there are. */
export interface Autoscaling {
  readonly seesNodeClaims: boolean;
  readonly servesProvisioningRequests: boolean;
}

/** Those objects by key, to read. */
export interface Catalog extends Autoscaling {
  /** Whether Cluster Autoscaler has written its status lately. */
  readonly hasAutoscaler: boolean;
  readonly flavors: ReadonlyMap<string, ResourceFlavor>;
  readonly topologies: ReadonlyMap<string, Topology>;
  readonly cohorts: ReadonlyMap<string, Cohort>;
  readonly clusterQueues: ReadonlyMap<string, ClusterQueue>;
  readonly localQueues: ReadonlyMap<string, LocalQueue>;
  readonly provisioningConfigs: ReadonlyMap<string, ProvisioningRequestConfig>;
  readonly admissionChecks: ReadonlyMap<string, AdmissionCheck>;
  readonly nodePools: ReadonlyMap<string, NodePool>;
  readonly namespaces: ReadonlyMap<string, Namespace>;
  readonly defaultPriority: PriorityClass | undefined;
  /** What the API server will give a pod of this namespace when it is created. */
  defaultsFor(namespace: string, spec: PodSpec): PodDefaults;
}

export class CatalogStore implements Catalog {
  readonly flavors = new Map<string, ResourceFlavor>();
  readonly topologies = new Map<string, Topology>();
  readonly cohorts = new Map<string, Cohort>();
  readonly clusterQueues = new Map<string, ClusterQueue>();
  readonly localQueues = new Map<string, LocalQueue>();
  readonly provisioningConfigs = new Map<string, ProvisioningRequestConfig>();
  readonly admissionChecks = new Map<string, AdmissionCheck>();
  readonly nodePools = new Map<string, NodePool>();
  readonly namespaces: Map<string, Namespace>;
  readonly byKind: { readonly [K in CatalogKind]: Map<string, CatalogObjects[K]> };
  hasAutoscaler = false;
  seesNodeClaims = false;
  servesProvisioningRequests = false;

  /** By namespace. The list of items stays the same object until one of the namespace's LimitRanges changes. */
  readonly #limits = new Map<string, { ranges: readonly LimitRange[]; items: readonly LimitRangeItem[] }>();
  /** It is worked out when it is next needed. */
  #defaultPriority: [PriorityClass | undefined] | undefined;

  /** The namespaces are shared with the fit engine, which matches them against pods' affinity terms. */
  constructor(namespaces = new Map<string, Namespace>()) {
    this.namespaces = namespaces;
    this.byKind = {
      ResourceFlavor: this.flavors,
      Topology: this.topologies,
      Cohort: this.cohorts,
      ClusterQueue: this.clusterQueues,
      LocalQueue: this.localQueues,
      ProvisioningRequestConfig: this.provisioningConfigs,
      AdmissionCheck: this.admissionChecks,
      NodePool: this.nodePools,
      LimitRange: new Map(),
      RuntimeClass: new Map(),
      PriorityClass: new Map(),
      Namespace: namespaces,
    };
  }

  /** Stores an object, or forgets it. Returns the version that it replaces. */
  set<K extends CatalogKind>(
    kind: K,
    key: string,
    object: CatalogObjects[K] | undefined,
  ): CatalogObjects[K] | undefined {
    const objects = this.byKind[kind];
    const old = objects.get(key);
    if (object) objects.set(key, object);
    else objects.delete(key);
    if (kind === 'LimitRange') this.#setLimitRange(old as LimitRange | undefined, object as LimitRange | undefined);
    if (kind === 'PriorityClass') this.#defaultPriority = undefined;
    return old;
  }

  get defaultPriority(): PriorityClass | undefined {
    this.#defaultPriority ??= [globalDefault(this.byKind.PriorityClass.values())];
    return this.#defaultPriority[0];
  }

  defaultsFor(namespace: string, { runtimeClassName, priorityClassName }: PodSpec): PodDefaults {
    return {
      limits: this.#limits.get(namespace)?.items,
      runtimeClass: runtimeClassName ? this.byKind.RuntimeClass.get(runtimeClassName) : undefined,
      priorityClass: priorityClassName ? this.byKind.PriorityClass.get(priorityClassName) : this.defaultPriority,
    };
  }

  #setLimitRange(old: LimitRange | undefined, next: LimitRange | undefined): void {
    const { namespace = '', name } = (next ?? old)?.metadata ?? {};
    if (old && next && sameJson(old.spec, next.spec)) return;
    const others = this.#limits.get(namespace)?.ranges.filter(({ metadata }) => metadata.name !== name) ?? [];
    const ranges = [...others, ...(next ? [next] : [])].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    if (ranges.length === 0) this.#limits.delete(namespace);
    else this.#limits.set(namespace, { ranges, items: ranges.flatMap(({ spec }) => spec?.limits ?? []) });
  }
}
