import type { PodSpec, PodStatus } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import { podRequests, rounded } from '../../api/pod-requests.ts';
import type { Amounts } from '../../api/quantity.ts';

/** A pod as the filters see it. Pods of one pod set share a shape. */
export interface PodShape {
  readonly namespace: string;
  readonly labels: Labels;
  readonly spec: PodSpec;
  /** Every non-zero request, and one of `pods`. For a pod that is resized in place, what it holds meanwhile. */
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
  const requests = rounded(podRequests(spec, status));
  for (const [resource, amount] of requests) {
    if (amount <= 0) requests.delete(resource);
  }
  return { namespace, labels, spec, requests: requests.set('pods', 1) };
}

/** Names a domain by the values of its first levels. With no values it is the whole Topology. */
export interface Address {
  /** Node labels, widest first. */
  readonly levels: readonly string[];
  readonly values: readonly string[];
}
