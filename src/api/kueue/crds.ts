import { z } from 'zod';
import { admissionCheckDefinition } from './admission-check.ts';
import { clusterQueueDefinition } from './cluster-queue.ts';
import { cohortDefinition } from './cohort.ts';
import type { KindDefinition } from './definition.ts';
import { localQueueDefinition } from './local-queue.ts';
import { provisioningRequestConfigDefinition } from './provisioning-request-config.ts';
import { resourceFlavorDefinition } from './resource-flavor.ts';
import { topologyDefinition } from './topology.ts';
import { workloadDefinition } from './workload.ts';
import { workloadPriorityClassDefinition } from './workload-priority-class.ts';

export interface CustomResourceDefinition {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: object;
}

export const DEFINITIONS: readonly KindDefinition[] = [
  admissionCheckDefinition,
  clusterQueueDefinition,
  cohortDefinition,
  localQueueDefinition,
  provisioningRequestConfigDefinition,
  resourceFlavorDefinition,
  topologyDefinition,
  workloadDefinition,
  workloadPriorityClassDefinition,
];

/** The API server allows nothing more to be said of `metadata`, not even a description. */
const TYPE_AND_METADATA = {
  apiVersion: { type: 'string', description: 'The API group and version.' },
  kind: { type: 'string', description: 'The kind of object.' },
  metadata: { type: 'object' },
};

export function customResourceDefinitions(): CustomResourceDefinition[] {
  return DEFINITIONS.map(crdOf);
}

function crdOf({ resource, shortNames, schema, columns, selectableFields }: KindDefinition): CustomResourceDefinition {
  const { group, version, kind, plural, namespaced } = resource;
  const { properties, ...root } = z.toJSONSchema(schema, {
    target: 'openapi-3.0',
    io: 'input',
    override: ({ jsonSchema }) => makeStructural(jsonSchema),
  });
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames },
      scope: namespaced ? 'Namespaced' : 'Cluster',
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: 'status' in schema.shape ? { status: {} } : undefined,
          additionalPrinterColumns: columns,
          selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
          schema: { openAPIV3Schema: { ...root, properties: { ...TYPE_AND_METADATA, ...properties } } },
        },
      ],
    },
  };
}

/** Brings one node of zod's output into the subset of OpenAPI that the API server takes. */
function makeStructural(node: z.core.JSONSchema.BaseSchema): void {
  if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
  if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
  if (node['x-kubernetes-int-or-string']) node.anyOf = [{ type: 'integer' }, { type: 'string' }];
  if (node['x-kubernetes-preserve-unknown-fields']) {
    delete node.properties;
    delete node.additionalProperties;
  }
}
