import type { PodSpec } from '../../api/core.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { onlyFlavorsOf, templateView } from '../../api/pod-set-notes.ts';
import type { Amounts } from '../../api/quantity.ts';
import type { TopologyRequest } from '../../api/topology.ts';
import { type NamedPodSet, podSetsOf, podsNeeded } from '../../api/workload-state.ts';
import { followsOtherPods } from '../../fit/engine/changes.ts';
import { futurePod, type PodDefaults, rejectionOf } from '../../fit/model/future-pod.ts';
import type { PodShape } from '../../fit/model/shape.ts';
import type { Catalog, Policy } from '../catalog/catalog.ts';
import { flawOf } from './flaws.ts';
import { limitViolations } from './limit-ranges.ts';
import { isCopiedFromPods, isOfQueuedPods } from './queued-pods.ts';
import { quotaRequests } from './quota-requests.ts';

const MAX_SHARED = 20_000;
const MAX_KEY_LENGTH = 8192;

export interface PodSetResources {
  readonly name: string;
  /** Pods that still need quota. */
  readonly count: number;
  readonly minCount: number | undefined;
  /** Pod sets of one group get the same flavors. */
  readonly group: string | undefined;
  readonly topologyRequest: TopologyRequest | undefined;
  /** Set for pods that join others, whose flavors they must have. */
  readonly onlyFlavors: readonly string[] | undefined;
  readonly perPod: Amounts;
  /** The pod that will exist, before any flavor's injections. */
  readonly pod: PodSpec;
  /** That pod with what only the scopes of ResourceQuotas look at. */
  readonly scoped: PodSpec;
  /** That pod on each combination of flavors that has been tried. */
  readonly onFlavors: Map<string, PodShape | { conflict: string }>;
}

/** What a Workload asks for. It is the same for all Workloads that wait in one equivalence class. */
export type WorkloadRequests =
  | { readonly kind: 'valid'; readonly podSets: readonly PodSetResources[] }
  | { readonly kind: 'invalid'; readonly reason: 'Inadmissible' | 'Pending'; readonly message: string };

/** One thing that Workloads ask for. It is worked out once, however many of them ask for it. */
export interface SharedRequests {
  readonly id: number;
  requests?: WorkloadRequests | undefined;
  /** The objects of the catalog from which `requests` was worked out. */
  sources?: readonly unknown[];
}

export class RequestsCache {
  readonly #byKey = new Map<string, SharedRequests>();
  readonly #byPodSets = new WeakMap<object, { origin: string; shared: SharedRequests }>();
  #serial = 0;
  #flavorsVersion = 0;

  /** Workloads often share one list of pod sets, which spares working out the key. */
  sharedBy(workload: Workload): SharedRequests {
    const {
      spec: { podSets = [] },
      status,
    } = workload;
    const origin = originOf(workload);
    const known = status?.reclaimablePods ? undefined : this.#byPodSets.get(podSets);
    if (known?.origin === origin) return known.shared;
    const { key, isShared } = requestsKey(workload);
    const shared = this.#intern(key);
    if (isShared && !status?.reclaimablePods) this.#byPodSets.set(podSets, { origin, shared });
    return shared;
  }

  /** Forgetting costs only a second equivalence class for the same thing. */
  #intern(key: string): SharedRequests {
    let shared = this.#byKey.get(key);
    if (!shared) {
      if (this.#byKey.size >= MAX_SHARED) this.#byKey.clear();
      shared = { id: ++this.#serial };
      if (key.length <= MAX_KEY_LENGTH) this.#byKey.set(key, shared);
    }
    return shared;
  }

  of(shared: SharedRequests, workload: Workload, catalog: Catalog, policy: Policy): WorkloadRequests {
    const sources = this.#sourcesOf(workload, catalog);
    if (!shared.requests || sources.some((source, index) => source !== shared.sources?.[index])) {
      shared.requests = requestsOf(workload, catalog, policy);
      shared.sources = sources;
    }
    return shared.requests;
  }

  /** Call after a ResourceFlavor changed: the requests keep the pods as they are on each flavor. */
  flavorsChanged(): void {
    this.#flavorsVersion++;
  }

  /** The API server will apply these LimitRanges, RuntimeClasses and PriorityClasses to the Workload's pods. */
  #sourcesOf(workload: Workload, catalog: Catalog): unknown[] {
    const sources: unknown[] = [this.#flavorsVersion];
    for (const spec of podSpecsOf(workload)) {
      const { limits, runtimeClass, priorityClass } = defaultsOf(workload, spec, catalog) ?? {};
      sources.push(limits, runtimeClass, priorityClass);
    }
    return sources;
  }
}

/** Those that are there. The Workload need not be well formed. */
export function podSpecsOf(workload: Workload): PodSpec[] {
  return (workload.spec.podSets ?? []).flatMap(({ template }) => template?.spec ?? []);
}

/** What the requests depend on besides the pod sets. */
function originOf(workload: Workload): string {
  return `${workload.metadata.namespace} ${isOfQueuedPods(workload)} ${isCopiedFromPods(workload)}`;
}

/** Equal for Workloads that ask for the same thing. */
function requestsKey(workload: Workload): { key: string; isShared: boolean } {
  const { uid, generation } = workload.metadata;
  if (flawOf(workload)) return { key: JSON.stringify([uid, generation]), isShared: false };
  // Rules about other pods can tell two jobs apart by their own labels.
  const isShared = !podSetsOf(workload).some(({ template }) => followsOtherPods(template));
  const podSets = podSetsOf(workload).map((podSet) => {
    const { name, minCount, topologyRequest, template } = podSet;
    const hasDeadline = template.spec.activeDeadlineSeconds !== undefined;
    return [
      name,
      podsNeeded(workload, podSet),
      minCount,
      topologyRequest,
      templateView(template),
      onlyFlavorsOf(template),
      hasDeadline,
    ];
  });
  return { key: JSON.stringify([originOf(workload), podSets, isShared || uid]), isShared };
}

function requestsOf(workload: Workload, catalog: Catalog, policy: Policy): WorkloadRequests {
  const flaw = flawOf(workload);
  if (flaw) return { kind: 'invalid', reason: 'Inadmissible', message: flaw };
  const podSets: PodSetResources[] = [];
  for (const podSet of podSetsOf(workload)) {
    const resources = podSetResources(workload, podSet, catalog, policy);
    const view = templateView(podSet.template);
    const defaults = defaultsOf(workload, view, catalog);
    const violations = limitViolations(resources.pod, defaults?.limits ?? []);
    const rejection = defaults && policy.fit === 'enforce' ? rejectionOf(view, defaults) : undefined;
    if (rejection) violations.push(rejection);
    if (violations.length > 0) {
      return { kind: 'invalid', reason: 'Pending', message: `pod set ${podSet.name}: ${violations.join(', ')}` };
    }
    const huge = resources.perPod.entries().find(([, amount]) => amount * resources.count > Number.MAX_SAFE_INTEGER);
    if (huge) {
      const message = `pod set ${podSet.name} asks for more ${huge[0]} than Berth can count (2^53 units)`;
      return { kind: 'invalid', reason: 'Inadmissible', message };
    }
    podSets.push(resources);
  }
  return { kind: 'valid', podSets };
}

/** The template must be well formed. */
export function podSetResources(
  workload: Workload,
  podSet: NamedPodSet,
  catalog: Catalog,
  policy: Policy,
): PodSetResources {
  const view = templateView(podSet.template);
  const defaults = defaultsOf(workload, view, catalog);
  const pod = futurePod(view, { ...defaults, toleratesExtendedResources: policy.assumesExtendedTolerations });
  const { activeDeadlineSeconds } = podSet.template.spec;
  const priorityClassName = view.priorityClassName || (defaults && catalog.defaultPriority?.metadata.name);
  return {
    name: podSet.name,
    count: podsNeeded(workload, podSet),
    minCount: podSet.minCount,
    group: podSet.topologyRequest?.podSetGroupName,
    topologyRequest: podSet.topologyRequest,
    onlyFlavors: onlyFlavorsOf(podSet.template),
    perPod: quotaRequests(pod, policy.config.resources),
    pod,
    scoped: { ...pod, activeDeadlineSeconds, priorityClassName },
    onFlavors: new Map(),
  };
}

/** A pod that exists is not touched by the LimitRanges and classes that have come or changed since. */
function defaultsOf(workload: Workload, spec: PodSpec, catalog: Catalog): PodDefaults | undefined {
  return isCopiedFromPods(workload) ? undefined : catalog.defaultsFor(workload.metadata.namespace ?? '', spec);
}
