/** The queues, and what they refer to. */

import { type Catalog, CatalogStore, inactivitiesOf, MULTIKUEUE_CONTROLLER } from '../../../admission/index.ts';
import { type AutoscalerStatus, autoscalerStatusOf } from '../../../api/autoscaler-status.ts';
import { AUTOSCALER_STATUS, PROVISIONING_REQUESTS } from '../../../api/autoscaling.ts';
import { trueCondition } from '../../../api/conditions.ts';
import { CONFIG_MAPS } from '../../../api/core.ts';
import { NODE_POOLS, nodePoolView } from '../../../api/karpenter.ts';
import * as kueue from '../../../api/kueue/index.ts';
import type { KubeObject, Resource } from '../../../api/meta.ts';
import type { Reader } from '../reader.ts';
import { CRDS, crdName } from './crds.ts';
import { type Finding, finding } from './finding.ts';

export interface Setup {
  /** It does not say whether Cluster Autoscaler runs, which depends on the age of its status. */
  readonly catalog: Catalog;
  readonly autoscalerStatus: AutoscalerStatus | undefined;
  /** Whether an object that the catalog lacks is absent, rather than unseen. */
  readonly hasAllReferences: boolean;
  /** Whether all that makes a flavor elastic was seen. */
  readonly hasAllAutoscalers: boolean;
}

/** Kueue admits through a queue in spite of these. */
const OWN_REASONS = ['NotSupported', 'Invalid'];
/** These are the administrator's choice, whatever a stale status says. */
const CHOSEN_REASONS = ['Stopped', 'Terminating'];

export async function readSetup(reader: Reader): Promise<Setup> {
  const catalog = new CatalogStore();
  const file = async <T extends KubeObject>(
    resource: Resource<T>,
    map: Map<string, T>,
    view = (object: T): T => object,
  ): Promise<boolean> => {
    const objects = await reader.list(resource);
    for (const object of objects ?? []) map.set(object.metadata.name, view(object));
    return objects !== undefined;
  };
  const [status, requests, pools, queues, checks, ...others] = await Promise.all([
    reader.named(CONFIG_MAPS, [AUTOSCALER_STATUS]),
    reader.named(CRDS, [{ name: crdName(PROVISIONING_REQUESTS) }]),
    file(NODE_POOLS, catalog.nodePools, nodePoolView),
    file(kueue.CLUSTER_QUEUES, catalog.clusterQueues),
    file(kueue.ADMISSION_CHECKS, catalog.admissionChecks),
    file(kueue.RESOURCE_FLAVORS, catalog.flavors),
    file(kueue.TOPOLOGIES, catalog.topologies),
    file(kueue.PROVISIONING_REQUEST_CONFIGS, catalog.provisioningConfigs),
  ]);
  catalog.servesProvisioningRequests = Boolean(
    requests?.[0]?.spec.versions.some(({ name, served }) => served && name === PROVISIONING_REQUESTS.version),
  );
  return {
    catalog,
    autoscalerStatus: status?.map(autoscalerStatusOf)[0],
    hasAllReferences: [requests, checks, ...others].every(Boolean),
    hasAllAutoscalers: [status, pools, queues, checks].every(Boolean),
  };
}

/** A queue that is inactive under Kueue too is no concern of the swap. */
export function queueFindings({ catalog, hasAllReferences }: Setup): Finding[] {
  const subjects = [...catalog.clusterQueues].flatMap(([name, queue]) => {
    const isActive = hasAllReferences && trueCondition(queue.status?.conditions, 'Active') !== undefined;
    return inactivitiesOf(withoutMultiKueue(queue, catalog), catalog)
      .filter(({ reason }) => OWN_REASONS.includes(reason) || (isActive && !CHOSEN_REASONS.includes(reason)))
      .map(({ message }) => `ClusterQueue ${name}: ${message}`);
  });
  return finding('queue-unsupported', 'blocker', subjects, {
    message: 'ClusterQueues would admit nothing under Berth',
    remedy: 'Change what is named, or move their LocalQueues to other queues and delete them.',
  });
}

/** Those checks have a finding of their own. */
function withoutMultiKueue(queue: kueue.ClusterQueue, catalog: Catalog): kueue.ClusterQueue {
  const all = queue.spec?.admissionChecksStrategy?.admissionChecks ?? [];
  const admissionChecks = all.filter(
    ({ name }) => catalog.admissionChecks.get(name)?.spec?.controllerName !== MULTIKUEUE_CONTROLLER,
  );
  if (admissionChecks.length === all.length) return queue;
  return { ...queue, spec: { ...queue.spec, admissionChecksStrategy: { admissionChecks } } };
}
