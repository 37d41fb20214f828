/** Between a pod set's topology request, its flavors' Topology and the assignment in its status. */
import type { Admission, ClusterQueueSpec, ResourceFlavor, ResourceGroup } from '../../api/kueue/index.ts';
import { podRequests } from '../../api/pod-requests.ts';
import { asksForTopology, assignmentOf, slicesOf, type TopologyRequest } from '../../api/topology.ts';
import type { TopologyRule } from '../../fit/model/shape.ts';
import type { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import type { Catalog } from '../catalog/catalog.ts';
import { flavorNamesOf } from '../catalog/checks.ts';
import type { PodSetResources } from './pod-set-requests.ts';

/** Why a pod set cannot use a flavor, as far as topology goes. */
export function topologyMismatch(
  { topologyRequest: request, pod }: PodSetResources,
  { coveredResources }: ResourceGroup,
  flavor: ResourceFlavor,
  queue: ClusterQueueSpec,
  catalog: Catalog,
): string | undefined {
  const { name } = flavor.metadata;
  const levels = levelsOf(flavor, catalog);
  if (asksForTopology(request)) {
    // A group that covers nothing the pod requests, such as credits, stands for no nodes.
    if (
      !levels &&
      !podRequests(pod)
        .keys()
        .some((resource) => coveredResources.includes(resource))
    )
      return undefined;
    const rule = levels ? ruleOf(request, levels) : 'it has no Topology';
    return typeof rule === 'string' ? `flavor ${name} cannot place the pods by topology: ${rule}` : undefined;
  }
  const hasChoice = levels && flavorNamesOf(queue).some((each) => !catalog.flavors.get(each)?.spec?.topologyName);
  return hasChoice ? `flavor ${name} is only for pods that ask for a topology` : undefined;
}

/** How a pod set is placed on its flavors, or why it cannot be. Undefined if they have no Topology. */
export function ruleOn(
  request: TopologyRequest | undefined,
  flavors: readonly ResourceFlavor[],
  catalog: Catalog,
): TopologyRule | { conflict: string } | undefined {
  const [flavor, ...others] = flavors.filter(({ spec }) => spec?.topologyName);
  const levels = flavor && levelsOf(flavor, catalog);
  if (!levels) {
    if (flavor || !asksForTopology(request)) return undefined;
    const why = flavors.length === 0 ? 'for no resource, so it gets no flavor' : 'none of its flavors has a Topology';
    return { conflict: `it asks for a topology, but ${why}` };
  }
  const other = others.find(({ spec }) => spec?.topologyName !== flavor.spec?.topologyName);
  const rule = other
    ? `${flavor.metadata.name} and ${other.metadata.name} have different Topologies`
    : ruleOf(request, levels);
  return typeof rule === 'string' ? { conflict: rule } : rule;
}

function levelsOf({ spec }: ResourceFlavor, { topologies }: Catalog): string[] | undefined {
  const topology = spec?.topologyName === undefined ? undefined : topologies.get(spec.topologyName);
  return topology?.spec?.levels?.map(({ nodeLabel }) => nodeLabel);
}

function ruleOf(request: TopologyRequest | undefined, levels: readonly string[]): TopologyRule | string {
  const { required, preferred, podSetGroupName } = request ?? {};
  const level = required ?? preferred;
  const named = [...(level === undefined ? [] : [level]), ...slicesOf(request).map(({ topology }) => topology)];
  const missing = named.find((each) => !levels.includes(each));
  if (missing !== undefined) return `its Topology has no level ${missing}, only ${levels.join(', ')}`;
  const above = named.findIndex((each, index) => levels.indexOf(each) < levels.indexOf(named[index - 1] ?? each));
  if (above >= 0) return `slices at ${named[above]} cannot lie within ${named[above - 1]}, which is narrower`;
  const slices = slicesOf(request).map(({ topology, size }) => ({ depth: levels.indexOf(topology) + 1, size }));
  if (slices.some(({ size }, index) => !(size >= 1) || (slices[index - 1]?.size ?? size) % size !== 0))
    return "each slice's size must divide that of the slice around it";
  if (slices.length > 0 && podSetGroupName !== undefined) return 'a group of pod sets cannot have slices';
  const mode = required !== undefined ? 'required' : preferred !== undefined ? 'preferred' : 'unconstrained';
  const group =
    level === undefined || podSetGroupName === undefined ? undefined : `${podSetGroupName} ${mode} ${level}`;
  return { levels, mode, depth: level === undefined ? 0 : levels.indexOf(level) + 1, slices, group };
}

/** The admission with these pod sets' assignments, and those that wait for their nodes marked so. */
export function withDomainAssignments(
  admission: Admission,
  domainAssignments: ReadonlyMap<string, DomainAssignment>,
  delayed: readonly string[] = [],
): Admission {
  if (domainAssignments.size + delayed.length === 0) return admission;
  const podSetAssignments = admission.podSetAssignments?.map((assignment) => {
    const { name = 'main', delayedTopologyRequest } = assignment;
    const domainAssignment = domainAssignments.get(name);
    if (!domainAssignment)
      return delayed.includes(name) ? { ...assignment, delayedTopologyRequest: 'Pending' as const } : assignment;
    const topologyAssignment = assignmentOf(domainAssignment.levels, domainAssignment.allotments);
    return { ...assignment, topologyAssignment, delayedTopologyRequest: delayedTopologyRequest && ('Ready' as const) };
  });
  return { ...admission, podSetAssignments };
}

export function isDelayed({ podSetAssignments = [] }: Admission): boolean {
  return podSetAssignments.some(({ delayedTopologyRequest }) => delayedTopologyRequest === 'Pending');
}
