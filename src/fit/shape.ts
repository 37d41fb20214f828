import type { Container, PodSpec, PodStatus } from '../api/core.ts';
import type { Labels } from '../api/meta.ts';
import { isSidecar, type Nanos, nanosIn, podRequests, raiseTo, rounded } from '../api/pod-requests.ts';
import type { Amounts } from '../api/quantity.ts';
import type { Address } from './topology/domains.ts';

/** A pod as the filters see it. Pods of one pod set share a shape. */
export interface PodShape {
  readonly namespace: string;
  readonly labels: Labels;
  readonly spec: PodSpec;
  /** Every non-zero request, and one of `pods`. */
  readonly requests: Amounts;
  /** Set for a pod that exists, as opposed to one that a template will become. */
  readonly podName?: string;
}

/** Alike pods that must all have a node. */
export interface PodSetRequest {
  readonly name: string;
  readonly shape: PodShape;
  readonly count: number;
  readonly topology?: TopologyRule | undefined;
  /** The only domain that they may use. With a topology, it has the same levels. */
  readonly within?: Address | undefined;
}

/** How close together pods must be. A depth is the number of levels that name a domain, so 0 is the whole Topology. */
export interface TopologyRule {
  /** Node labels, widest first. */
  readonly levels: readonly string[];
  readonly mode: 'required' | 'preferred' | 'unconstrained';
  readonly depth: number;
  /** Widest first. Each size divides the one before. */
  readonly slices: readonly { readonly depth: number; readonly size: number }[];
  /** Pod sets of one group share a domain. */
  readonly group?: string | undefined;
}

/** For each pod set of a gang, in order, the node of each of its pods. */
export type Placement = string[][];

export function shapeOf(namespace: string, labels: Labels, spec: PodSpec, status?: PodStatus): PodShape {
  const requests = rounded(podRequests(spec, status && ((container) => heldBy(container, spec, status))));
  for (const [resource, amount] of requests) {
    if (amount <= 0) requests.delete(resource);
  }
  return { namespace, labels, spec, requests: requests.set('pods', 1) };
}

/** A container that is being resized holds the larger of what it has and what it asks for. */
function heldBy(container: Container, spec: PodSpec, status: PodStatus): Nanos {
  const asked = nanosIn(container.resources?.requests);
  const isInit = spec.initContainers?.includes(container);
  if (isInit && !isSidecar(container)) return asked;
  const statuses = isInit ? status.initContainerStatuses : status.containerStatuses;
  const actual = statuses?.find(({ name }) => name === container.name);
  if (!actual?.resources) return asked;
  const held = raiseTo(nanosIn(actual.resources.requests), nanosIn(actual.allocatedResources));
  const isInfeasible = status.conditions?.some((c) => c.type === 'PodResizePending' && c.reason === 'Infeasible');
  return isInfeasible ? held : raiseTo(held, asked);
}
