/** Which edits to the catalog can change a decision, and in which ClusterQueues. */
import { ELASTIC, FIT_MODE, NODE_GROUPS } from '../../api/keys.ts';
import type { ClusterQueueSpec } from '../../api/kueue/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import type { Catalog, CatalogKind } from './catalog.ts';
import { checkNamesOf, flavorNamesOf } from './checks.ts';

/** An object without what no decision reads, such as most of its metadata and what its controller writes. */
export function relevantPartOf(kind: CatalogKind, object: KubeObject | undefined): unknown {
  if (!object) return undefined;
  const { labels, annotations, deletionTimestamp } = object.metadata;
  if (kind === 'Namespace') return { labels };
  return {
    ...object,
    metadata: {
      deletionTimestamp,
      annotations:
        kind === 'ResourceFlavor' ? [ELASTIC, FIT_MODE, NODE_GROUPS].map((key) => annotations?.[key]) : undefined,
    },
    // An AdmissionCheck's status says whether its queues may admit.
    status: kind === 'AdmissionCheck' ? statusOf(object) : undefined,
  };
}

function statusOf(object: object | undefined): unknown {
  return object && 'status' in object ? object.status : undefined;
}

/** Whether a ClusterQueue names this object, directly or through a flavor or a check. A NodePool may serve any. */
export function dependsOn(spec: ClusterQueueSpec, kind: CatalogKind, name: string, catalog: Catalog): boolean {
  switch (kind) {
    case 'ResourceFlavor':
      return flavorNamesOf(spec).includes(name);
    case 'Topology':
      return flavorNamesOf(spec).some((flavor) => catalog.flavors.get(flavor)?.spec?.topologyName === name);
    case 'AdmissionCheck':
      return checkNamesOf(spec).includes(name);
    case 'ProvisioningRequestConfig':
      return checkNamesOf(spec).some((check) => catalog.admissionChecks.get(check)?.spec?.parameters?.name === name);
    default:
      return true;
  }
}
