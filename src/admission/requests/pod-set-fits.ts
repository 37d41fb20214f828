/** A Workload's pods as they will be on the chosen flavors, and how each pod set's nodes are to be judged. */
import {
  checkInjections,
  flavorInjection,
  identityInjection,
  inject,
  jobControllerLabels,
} from '../../api/injection.ts';
import type { ResourceFlavor, Workload } from '../../api/kueue/index.ts';
import { controllerOf, keyOf, type Labels } from '../../api/meta.ts';
import { asksForTopology, type TopologyRequest } from '../../api/topology.ts';
import { is, isReserved, podSetsOf } from '../../api/workload-state.ts';
import { type PodSetRequest, type PodShape, shapeOf, type TopologyRule } from '../../fit/model/shape.ts';
import type { Occupancy } from '../../fit/slots/occupancy.ts';
import type { Catalog, Policy } from '../catalog/catalog.ts';
import { type FitPolicy, fitPolicy } from '../catalog/flavor-policy.ts';
import type { Shortfall } from '../headroom/shortfall.ts';
import type { PodSetResources } from './pod-set-requests.ts';
import { ruleOn } from './topology.ts';

/** A pod set with its flavors. */
export interface PodSetFlavors {
  readonly resources: PodSetResources;
  readonly flavors: readonly ResourceFlavor[];
}

export interface PodSetFit extends PodSetRequest, FitPolicy {
  /** The shape that the template gives, whatever its real pods turned out to be. */
  readonly expected: PodShape;
  readonly flavors: readonly ResourceFlavor[];
  /** Set by `withShortfall` where an autoscaler's headroom is too little for its pods. */
  readonly shortfall: Shortfall | undefined;
  /** Whether it is steered, as on a fixed flavor, if the whole gang has room on the nodes that exist. */
  readonly isContested: boolean;
  /** The topology that it did not ask for, and gets only if no new node can take any of its pods. */
  readonly topologyIfFixed: TopologyRule | undefined;
  /** The check that has yet to get it nodes. Until then it takes no room, or its booking would count twice. */
  readonly awaits: string | undefined;
  /** It is to be placed by topology once it has them. */
  readonly isDelayed: boolean;
  readonly topologyRequest: TopologyRequest | undefined;
}

export interface FitContext {
  readonly catalog: Catalog;
  readonly policy: Policy;
  readonly occupancy: Occupancy;
}

type Conflict = { conflict: string };

/** Whatever the mode and the autoscaler, pods are placed by topology only where there is room for them. */
const BY_TOPOLOGY: FitPolicy = { mode: 'enforce', elasticity: { kind: 'fixed', by: 'topology' } };

/** The pod sets whose nodes are checked, or why one of them cannot have its flavors together. */
export function gangOf(
  context: FitContext,
  workload: Workload,
  clusterQueue: string,
  choices: readonly PodSetFlavors[],
): PodSetFit[] | Conflict {
  const gang: PodSetFit[] = [];
  for (const choice of choices) {
    const podSetFit = podSetFitOf(context, workload, clusterQueue, choice);
    if (podSetFit && 'conflict' in podSetFit) return podSetFit;
    if (podSetFit) gang.push(podSetFit);
  }
  return gang;
}

export function countsOnHeadroom({ mode, elasticity }: FitPolicy): boolean {
  return mode === 'enforce' && elasticity.kind === 'headroom';
}

export function withShortfall(set: PodSetFit, shortfall: Shortfall | undefined, isContested: boolean): PodSetFit {
  const topology = shortfall?.pods === set.count ? set.topologyIfFixed : undefined;
  return { ...set, shortfall, isContested, topology };
}

function podSetFitOf(
  { catalog, policy, occupancy }: FitContext,
  workload: Workload,
  clusterQueue: string,
  { resources, flavors }: PodSetFlavors,
): PodSetFit | Conflict | undefined {
  const { name, count, topologyRequest } = resources;
  const base = shapeOn(resources, flavors);
  if ('conflict' in base) return { conflict: `its flavors disagree: ${base.conflict}` };
  if (count === 0) return undefined;
  const rule = ruleOn(topologyRequest, flavors, catalog);
  if (rule && 'conflict' in rule) return rule;
  const usual = fitPolicy(flavors, clusterQueue, catalog, policy);
  if (usual.mode === 'off' && !rule) return undefined;

  const checks = isReserved(workload) ? (workload.status?.admissionChecks ?? []) : [];
  const template = { metadata: { labels: labelsOf(workload, name, clusterQueue) }, spec: base.spec };
  const pod = checks.length > 0 ? inject(template, checkInjections(checks, name)) : template;
  if ('conflict' in pod) return pod;
  const namespace = workload.metadata.namespace ?? '';
  const expected = { ...base, namespace, labels: pod.metadata?.labels ?? {}, spec: pod.spec };
  const shape = occupancy.observedPods.informed(keyOf(workload.metadata), name, expected);

  const provisioner = usual.elasticity.kind === 'open' ? usual.elasticity.provisioner : undefined;
  const isPassed =
    is(workload, 'Admitted') || checks.some((check) => check.name === provisioner && check.state === 'Ready');
  const awaits = isPassed ? undefined : provisioner;
  // A pod set that did not ask for a topology is left unplaced where that lets an autoscaler see its pods.
  const isPlaced =
    rule !== undefined &&
    (asksForTopology(topologyRequest) || usual.elasticity.kind === 'fixed' || provisioner !== undefined);
  const topology = isPlaced && !awaits ? rule : undefined;
  const { mode, elasticity } = topology ? BY_TOPOLOGY : usual;
  const isDelayed = isPlaced && !topology;
  if (mode === 'off' && !isDelayed) return undefined;
  return {
    name,
    count,
    shape,
    topology,
    expected,
    flavors,
    mode,
    elasticity,
    shortfall: undefined,
    isContested: false,
    topologyIfFixed: isPlaced ? undefined : rule,
    awaits,
    isDelayed,
    topologyRequest,
  };
}

function shapeOn(resources: PodSetResources, flavors: readonly ResourceFlavor[]): PodShape | { conflict: string } {
  const key = flavors.map(({ metadata }) => metadata.name).join();
  let shape = resources.onFlavors.get(key);
  if (!shape) {
    const pod = inject({ spec: resources.pod }, flavors.map(flavorInjection));
    shape = 'conflict' in pod ? pod : shapeOf('', {}, pod.spec);
    resources.onFlavors.set(key, shape);
  }
  return shape;
}

function labelsOf(workload: Workload, podSet: string, clusterQueue: string): Labels {
  const owner = controllerOf(workload.metadata);
  const isJob = owner?.apiVersion === 'batch/v1' && owner.kind === 'Job';
  return {
    ...(isJob && jobControllerLabels(owner.name, owner.uid)),
    ...podSetsOf(workload).find(({ name }) => name === podSet)?.template.metadata?.labels,
    ...identityInjection(workload, podSet, clusterQueue).labels,
  };
}
