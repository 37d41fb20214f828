/** The objects of a cluster that is given in files. */
import { createHash } from 'node:crypto';
import { AUTOSCALER_STATUS } from '../../api/autoscaling.ts';
import { LIMIT_RANGES, NAMESPACES, NODES, PODS, PRIORITY_CLASSES, RUNTIME_CLASSES } from '../../api/core.ts';
import { NODE_POOLS } from '../../api/karpenter.ts';
import { KUEUE_GROUP } from '../../api/keys.ts';
import { KUEUE_RESOURCES, WORKLOADS } from '../../api/kueue/index.ts';
import { apiVersionOf, type FieldError, type KubeObject, keyOf, type Resource } from '../../api/meta.ts';
import { RESOURCE_QUOTAS } from '../../api/resource-quota.ts';
import { STORAGE_RESOURCES } from '../../api/storage.ts';
import { JOB_KINDS } from '../../jobs/index.ts';
import { REPLICA_SETS } from '../../jobs/pods/resources.ts';
import { some } from '../../reports/job-ref.ts';
import { QUEUED_RESOURCES } from '../cluster/subject.ts';
import { asJob } from '../explain/manifests.ts';
import type { Failure } from '../failure.ts';
import { type Document, type FiledDocument, readFiles, unreadable } from '../files.ts';
import { checked, metadataErrors } from './object-checks.ts';

export const MAX_BYTES = 64 * 2 ** 20;
const MAX_OBJECTS = 200_000;
const SHOWN_ERRORS = 10;

/** The kinds that make up a cluster, in the order in which a core takes them. */
export const CLUSTER_RESOURCES: readonly Resource[] = [
  ...KUEUE_RESOURCES.filter((resource) => resource !== WORKLOADS),
  ...[LIMIT_RANGES, RUNTIME_CLASSES, PRIORITY_CLASSES, NAMESPACES, ...STORAGE_RESOURCES],
  ...[NODES, RESOURCE_QUOTAS, PODS, WORKLOADS],
];

const RESOURCES = new Map(
  [
    ...CLUSTER_RESOURCES,
    ...QUEUED_RESOURCES,
    ...JOB_KINDS.flatMap(({ blueprints }) => blueprints?.resources ?? []),
    REPLICA_SETS,
  ].map((resource) => [`${resource.kind} (${apiVersionOf(resource)})`, resource]),
);

export interface FiledObject<T extends KubeObject = KubeObject> {
  readonly file: string;
  readonly resource: Resource;
  readonly key: string;
  /** Valid, and with a UID. */
  readonly object: T;
  /** Whether it came with a UID, and so from an API server, which has given it its defaults. */
  readonly isStored: boolean;
  /** Whether it says `$patch: delete`. It then has only its metadata. */
  readonly isRemoval: boolean;
}

export async function readObjects(files: readonly string[], notes: Set<string>): Promise<FiledObject[]> {
  return objectsOf(await readFiles(files, MAX_BYTES), notes);
}

/** As with `kubectl apply`, the last of several versions of an object counts. */
export function objectsOf(documents: readonly FiledDocument[], notes: Set<string>): FiledObject[] {
  const beyond = documents[MAX_OBJECTS];
  if (beyond) throw unreadable(beyond.file, `there are more objects than the limit of ${MAX_OBJECTS}`);
  const objects = new Map<string, FiledObject>();
  const [unknown, repeated] = [new Set<string>(), new Set<string>()];
  for (const [index, filed] of documents.entries()) {
    const { file, document } = filed;
    const object = objectOf(filed, index);
    const autoscaler = autoscalerIn(document);
    if (object) {
      const id = `${object.resource.kind} ${object.key}`;
      if (objects.has(id)) repeated.add(id);
      objects.set(id, object);
    } else if (autoscaler) notes.add(noNewNodes(autoscaler));
    else if (document.kind === 'Configuration')
      throw unreadable(file, 'a Configuration is no change to a cluster; to try one, run again with --config');
    else unknown.add(`${document.kind} (${document.apiVersion})`);
  }
  if (unknown.size > 0) notes.add(`Left out, as kinds that play no part: ${some([...unknown], 5)}`);
  if (repeated.size > 0) notes.add(`Given more than once, so the last counts: ${some([...repeated])}`);
  return [...objects.values()];
}

/** Undefined for a kind that is not read. `index` is its place among the documents. */
export function objectOf({ file, document }: FiledDocument, index: number): FiledObject | undefined {
  const written = asJob(document);
  const resource = RESOURCES.get(`${written.kind} (${written.apiVersion})`);
  const { name, generateName, namespace, uid } = Object(written.metadata);
  const refuse = (errors: readonly FieldError[]): Failure => {
    const what = `${document.kind} ${typeof name === 'string' ? keyOf({ namespace, name }) : 'without a name'}`;
    return unreadable(
      file,
      ...errors.slice(0, SHOWN_ERRORS).map(({ path, message }) => `${what}: ${path}: ${message}`),
    );
  };
  if (!resource) {
    const isOurs =
      written.apiVersion?.startsWith(KUEUE_GROUP) && KUEUE_RESOURCES.some((it) => it.kind === written.kind);
    if (isOurs) throw refuse([{ path: 'apiVersion', message: `must be ${apiVersionOf(WORKLOADS)}` }]);
    return undefined;
  }
  const metadata = {
    ...Object(written.metadata),
    name: name ?? (typeof generateName === 'string' ? `${generateName}${index + 1}` : undefined),
    namespace: resource.namespaced ? namespace || 'default' : undefined,
    managedFields: undefined,
  };
  const errors = metadataErrors({ metadata });
  if (errors.length > 0) throw refuse(errors);
  const isRemoval = document.$patch === 'delete';
  const object = isRemoval ? { metadata } : checked(resource, { ...written, metadata });
  if (Array.isArray(object)) throw refuse(object);
  const key = keyOf(metadata);
  metadata.uid ||= uidOf(index, `${resource.kind} ${key}`);
  return { file, resource, key, object, isStored: Boolean(uid), isRemoval };
}

/** Workloads of the same second queue by UID, and so by this index. */
export function uidOf(index: number, seed: string): string {
  const hash = createHash('sha1').update(seed).digest('hex');
  return `${index.toString(16).padStart(8, '0')}-0000-0000-0000-${hash.slice(0, 12)}`;
}

export function noNewNodes(source: string): string {
  return `A simulation adds and removes no nodes, so ${source} plays no part`;
}

function autoscalerIn({ kind, metadata }: Document): string | undefined {
  if (kind === NODE_POOLS.kind) return 'Karpenter';
  return kind === 'ConfigMap' && Object(metadata).name === AUTOSCALER_STATUS.name ? 'Cluster Autoscaler' : undefined;
}
