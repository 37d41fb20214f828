import type { Logger } from 'pino';
import {
  AUTOSCALER_EVENT_SELECTOR,
  AUTOSCALER_EVENTS,
  type AutoscalerEvent,
  autoscalerEventView,
} from '../api/autoscaler-events.ts';
import { type AutoscalerStatus, autoscalerStatusOf } from '../api/autoscaler-status.ts';
import {
  AUTOSCALER_STATUS,
  POD_TEMPLATES,
  type PodTemplateObject,
  PROVISIONING_REQUESTS,
  type ProvisioningRequest,
} from '../api/autoscaling.ts';
import type { Configuration } from '../api/configuration/index.ts';
import {
  CONFIG_MAPS,
  JOBS,
  LIMIT_RANGES,
  type LimitRange,
  NAMESPACES,
  type Namespace,
  NODES,
  type Node,
  PODS,
  type Pod,
  PRIORITY_CLASSES,
  type PriorityClass,
  RUNTIME_CLASSES,
  type RuntimeClass,
} from '../api/core.ts';
import {
  NODE_CLAIMS,
  NODE_POOLS,
  type NodeClaim,
  type NodePool,
  nodeClaimView,
  nodePoolView,
} from '../api/karpenter.ts';
import { MANAGED } from '../api/keys.ts';
import {
  ADMISSION_CHECKS,
  type AdmissionCheck,
  CLUSTER_QUEUES,
  type ClusterQueue,
  COHORTS,
  type Cohort,
  LOCAL_QUEUES,
  type LocalQueue,
  PROVISIONING_REQUEST_CONFIGS,
  type ProvisioningRequestConfig,
  RESOURCE_FLAVORS,
  type ResourceFlavor,
  TOPOLOGIES,
  type Topology,
  WORKLOAD_PRIORITY_CLASSES,
  WORKLOADS,
  type Workload,
  type WorkloadPriorityClass,
} from '../api/kueue/index.ts';
import { type KubeObject, keyOf, type Resource } from '../api/meta.ts';
import { RESOURCE_QUOTAS, type ResourceQuota } from '../api/resource-quota.ts';
import { STORAGE_RESOURCES, type StorageKind } from '../api/storage.ts';
import { enabledKinds } from '../jobs/index.ts';
import type { Find, JobKind } from '../jobs/kind.ts';
import { queuesPods } from '../jobs/pods/serving.ts';
import type { KubeClient } from '../kube/client.ts';
import { Definitions, onceAnyExists } from '../kube/informers/definitions.ts';
import { type Cache, Informer, type InformerOptions } from '../kube/informers/informer.ts';
import { GatedCaches } from './gated-caches.ts';
import { Interner } from './interner.ts';
import { byOwner, byOwningWorkload, ownerKey } from './owner-keys.ts';
import { metadataOnly, projectJob, projectNode, projectPod, projectStorage, projectWorkload } from './projections.ts';
import { Staleness } from './staleness.ts';

/** Room changes by the second, so a silent watch of nodes or pods is found out sooner than others. */
const ROOM_WATCH_SECONDS = 8;

/** Everything that the leader watches. */
export class Caches {
  readonly workloads: Informer<Workload>;
  readonly clusterQueues: Informer<ClusterQueue>;
  readonly localQueues: Informer<LocalQueue>;
  readonly cohorts: Informer<Cohort>;
  readonly flavors: Informer<ResourceFlavor>;
  readonly admissionChecks: Informer<AdmissionCheck>;
  readonly provisioningConfigs: Informer<ProvisioningRequestConfig>;
  readonly provisioningRequests: Informer<ProvisioningRequest>;
  /** Only the metadata, of those made for ProvisioningRequests. */
  readonly podTemplates: Informer<PodTemplateObject>;
  readonly topologies: Informer<Topology>;
  readonly nodePools: Informer<NodePool>;
  readonly workloadPriorityClasses: Informer<WorkloadPriorityClass>;
  readonly priorityClasses: Informer<PriorityClass>;
  readonly runtimeClasses: Informer<RuntimeClass>;
  readonly limitRanges: Informer<LimitRange>;
  /** Empty while Berth's role does not let it watch them. */
  readonly resourceQuotas: Informer<ResourceQuota>;
  readonly namespaces: Informer<Namespace>;
  readonly nodes: Informer<Node>;
  readonly pods: Informer<Pod>;
  readonly gated: GatedCaches | undefined;
  readonly autoscalerStatus: Informer<AutoscalerStatus>;
  /** These two are empty while Berth's role does not let it watch them. Events are watched only once there is an autoscaler. */
  readonly nodeClaims: Informer<NodeClaim>;
  readonly autoscalerEvents: Informer<AutoscalerEvent>;
  readonly storage: ReadonlyMap<StorageKind, Informer<KubeObject>>;
  readonly jobs: ReadonlyMap<JobKind, Informer<KubeObject>>;
  /** What jobs take their pods from, such as training runtimes. */
  readonly blueprints: ReadonlyMap<Resource, Informer<KubeObject>>;
  /** The Workloads whose controller has this {@link ownerKey}. */
  readonly workloadsOwnedBy: (owner: string) => Workload[];
  /** What a Workload, by its key, is the controller of. */
  readonly requestsOf: (workload: string) => ProvisioningRequest[];
  readonly templatesOf: (workload: string) => PodTemplateObject[];
  readonly staleness: Staleness;
  readonly #definitions: Definitions;
  readonly #optional: Cache[] = [];
  readonly #required: Cache[] = [];

  constructor(client: KubeClient, config: Configuration, log: Logger, workloadsSince?: string) {
    const watch = <T extends KubeObject>(resource: Resource<T>, options?: Partial<InformerOptions<T>>): Informer<T> => {
      const informer = new Informer(client, resource, { log, isPatient: true, ...options });
      (options?.definition ? this.#optional : this.#required).push(informer);
      return informer;
    };
    this.#definitions = new Definitions(client, log);
    const watchIfServed: typeof watch = (resource, options) =>
      watch(resource, { ...options, definition: this.#definitions.of(resource) });
    const shared = new Interner();
    this.workloads = watch(WORKLOADS, {
      project: (workload) => projectWorkload(workload, shared),
      notOlderThan: workloadsSince,
    });
    this.clusterQueues = watch(CLUSTER_QUEUES);
    this.localQueues = watch(LOCAL_QUEUES);
    this.cohorts = watch(COHORTS);
    this.flavors = watch(RESOURCE_FLAVORS);
    this.topologies = watch(TOPOLOGIES);
    this.admissionChecks = watch(ADMISSION_CHECKS);
    this.provisioningConfigs = watch(PROVISIONING_REQUEST_CONFIGS);
    this.provisioningRequests = watchIfServed(PROVISIONING_REQUESTS);
    this.podTemplates = watch(POD_TEMPLATES, { labelSelector: `${MANAGED}=true`, metadataOnly: true });
    this.nodePools = watchIfServed(NODE_POOLS, { project: nodePoolView });
    this.requestsOf = this.provisioningRequests.index(byOwningWorkload);
    this.templatesOf = this.podTemplates.index(byOwningWorkload);
    this.workloadPriorityClasses = watch(WORKLOAD_PRIORITY_CLASSES);
    this.priorityClasses = watch(PRIORITY_CLASSES);
    this.runtimeClasses = watch(RUNTIME_CLASSES);
    this.limitRanges = watch(LIMIT_RANGES);
    this.resourceQuotas = watch(RESOURCE_QUOTAS, {
      ifForbidden: 'ResourceQuotas are not checked; grant list and watch on resourcequotas',
    });
    this.namespaces = watch(NAMESPACES, { project: metadataOnly });
    this.nodes = watch(NODES, { project: projectNode, watchSeconds: ROOM_WATCH_SECONDS });
    this.pods = watch(PODS, {
      project: (pod) => projectPod(pod, shared),
      fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed',
      watchSeconds: ROOM_WATCH_SECONDS,
    });
    this.gated = queuesPods(config) ? new GatedCaches(config, watch, watchIfServed) : undefined;
    this.autoscalerStatus = watch(CONFIG_MAPS as Resource<AutoscalerStatus>, {
      project: autoscalerStatusOf,
      namespace: AUTOSCALER_STATUS.namespace,
      fieldSelector: `metadata.name=${AUTOSCALER_STATUS.name}`,
    });
    this.nodeClaims = watchIfServed(NODE_CLAIMS, {
      project: nodeClaimView,
      ifForbidden: "Karpenter's launches are not followed; grant list and watch on nodeclaims",
    });
    this.autoscalerEvents = watch(AUTOSCALER_EVENTS, {
      project: autoscalerEventView,
      fieldSelector: AUTOSCALER_EVENT_SELECTOR,
      definition: onceAnyExists([this.autoscalerStatus, this.nodePools]),
      ifForbidden: "autoscalers' refusals of single pods are not seen; grant list and watch on events",
    });
    this.storage = new Map(
      STORAGE_RESOURCES.map((resource) => [
        resource.kind,
        watch(resource, { project: (object) => projectStorage(resource.kind, object) }),
      ]),
    );
    const kinds = enabledKinds(config);
    const blueprints = kinds.flatMap((kind) => kind.blueprints?.resources ?? []);
    this.blueprints = new Map(blueprints.map((resource) => [resource, watchIfServed(resource)]));
    const find = ((resource, ref) => this.blueprints.get(resource)?.get(keyOf(ref))) as Find;
    this.jobs = new Map(
      kinds.map((kind) => [
        kind.blueprints?.bind(find) ?? kind,
        (kind.resource === JOBS ? watch : watchIfServed)(kind.resource, {
          project: (job) => projectJob(kind, job, shared),
        }),
      ]),
    );
    this.workloadsOwnedBy = this.workloads.index(byOwner);
    // No admission rests on these. One kind's broken conversion webhook must not stop the other kinds' jobs.
    const peripheral = new Set<Cache>([
      ...[this.#definitions.cache, this.podTemplates, this.provisioningRequests, this.autoscalerEvents],
      ...[...this.jobs.values(), ...this.blueprints.values(), ...(this.gated?.parents.values() ?? [])],
    ]);
    const essential = this.all.filter((cache) => !peripheral.has(cache));
    this.staleness = new Staleness(this.all, essential);
  }

  get all(): Cache[] {
    return [this.#definitions.cache, ...this.#required, ...this.#optional];
  }

  async start(signal: AbortSignal): Promise<void> {
    const start = (informers: Cache[]): Promise<unknown> =>
      Promise.all(informers.map((informer) => informer.start(signal)));
    await Promise.all([start(this.#required), start([this.#definitions.cache]).then(() => start(this.#optional))]);
  }
}
