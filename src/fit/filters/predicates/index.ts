import type { FilterFactory, SiteFilter } from '../filter.ts';
import { interPodAffinity } from './inter-pod-affinity.ts';
import { nodeAffinity } from './node-affinity.ts';
import { nodeName } from './node-name.ts';
import { nodePorts } from './node-ports.ts';
import { nodeUnschedulable } from './node-unschedulable.ts';
import { podTopologySpread } from './pod-topology-spread.ts';
import { taintToleration } from './taint-toleration.ts';
import { VOLUME_FILTERS } from './volumes.ts';

// The three lists, with NodeResourcesFit between the last two, are in kube-scheduler's order: a node is charged to
// the first filter that it fails.
export const SITE_FILTERS: readonly SiteFilter[] = [nodeUnschedulable, nodeName, taintToleration, nodeAffinity];
export const BEFORE_RESOURCES: readonly FilterFactory[] = [nodePorts];
export const AFTER_RESOURCES: readonly FilterFactory[] = [...VOLUME_FILTERS, podTopologySpread, interPodAffinity];

/** The filters that count pods across a topology domain, so that preparing one takes a look at the whole cluster. */
export const BETWEEN_PODS: readonly FilterFactory[] = [podTopologySpread, interPodAffinity];
