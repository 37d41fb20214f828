/** The jobs in files, as the API server would store them. Nothing is stored. */
import { randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import { KUEUE_GROUP } from '../../api/keys.ts';
import { isJsonObject, type KubeObject, type Resource } from '../../api/meta.ts';
import { ApiError, hasStatus, isAlreadyExists } from '../../kube/errors.ts';
import { collectionPath, isAddressable } from '../../kube/paths.ts';
import { type JobRef, some } from '../../reports/job-ref.ts';
import type { Session } from '../cluster/session.ts';
import { resourceOf } from '../cluster/subject.ts';
import { Failure } from '../failure.ts';
import { type Document, type FiledDocument, readFiles } from '../files.ts';

const MAX_BYTES = 8 * 2 ** 20;
export const MAX_JOBS = 1000;
const QUEUE_KINDS = ['ClusterQueue', 'LocalQueue', 'Cohort', 'ResourceFlavor', 'Topology'];

export interface Manifest {
  readonly resource: Resource;
  readonly job: JobRef;
  readonly object: KubeObject;
  /** Why the API server would not take it. */
  readonly refusal?: string;
}

/** The files must have jobs, or else queues. */
export async function readManifests(
  session: Session,
  files: readonly string[],
): Promise<{ manifests: Manifest[]; queues: FiledDocument[] }> {
  const filed = await readFiles(files, MAX_BYTES);
  const queues = filed.filter(isQueueObject);
  const documents = filed.filter((each) => !isQueueObject(each)).map(({ document }) => document);
  const manifests = documents.flatMap((document) => manifestOf(session, document) ?? []);
  const others = documents
    .filter((document) => !resourceOf(asJob(document)))
    .map((it) => `${it.kind} (${it.apiVersion})`);
  const kinds = some([...new Set(others)], 5);
  if (manifests.length + queues.length === 0)
    throw new Failure(`there is no job in ${files.join(', ')}${kinds && `, only ${kinds}`}`);
  if (manifests.length > MAX_JOBS) throw new Failure(`${manifests.length} jobs are more than the limit of ${MAX_JOBS}`);
  if (kinds) session.notes.add(`Not jobs, and so left out of the answer: ${kinds}`);
  const tries = manifests.map((manifest) => () => tried(session, manifest));
  return { manifests: await new PQueue({ concurrency: 8 }).addAll(tries), queues };
}

function isQueueObject({ document: { apiVersion, kind } }: FiledDocument): boolean {
  return String(apiVersion).startsWith(`${KUEUE_GROUP}/`) && QUEUE_KINDS.includes(String(kind));
}

/** A CronJob stands for the Job that it would make. */
export function asJob(document: Document): KubeObject {
  const { apiVersion, kind, metadata, spec } = document;
  const template = apiVersion === 'batch/v1' && kind === 'CronJob' && isJsonObject(spec) ? spec.jobTemplate : undefined;
  if (!isJsonObject(template)) return document as unknown as KubeObject;
  const { name, namespace } = Object(metadata);
  return {
    ...template,
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { ...Object(template.metadata), name, namespace },
  };
}

function manifestOf(session: Session, document: Document): Manifest | undefined {
  const object = asJob(document);
  const resource = resourceOf(object);
  if (!resource) return undefined;
  const { name, generateName, namespace: written = '' } = Object(object.metadata);
  const namespace = written === '' ? session.namespace : written;
  const job = { kind: `${document.kind}`, namespace: `${namespace}`, name: `${name || generateName || ''}` };
  if (!isAddressable(job.namespace)) throw new Failure(`${job.kind} ${job.name} has an invalid namespace`);
  if (session.flags.namespace !== undefined && job.namespace !== session.namespace)
    throw new Failure(`${job.kind} ${job.name} is for namespace ${job.namespace}, but -n names ${session.namespace}`);
  const metadata = { ...object.metadata, namespace, uid: undefined, resourceVersion: undefined };
  return { resource, job, object: { ...object, metadata } };
}

/** A dry run brings the cluster's defaults, its other webhooks' changes and its validation. */
async function tried(session: Session, manifest: Manifest): Promise<Manifest> {
  const { resource, job, object } = manifest;
  if (!(await session.discovery).serves(resource))
    return { ...manifest, refusal: `the cluster does not serve ${job.kind}s` };
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  try {
    const path = collectionPath(resource, job.namespace);
    return { ...manifest, object: await session.client.request({ method: 'POST', path, query, body: object }) };
  } catch (error) {
    if (!(error instanceof ApiError) || hasStatus(error, 401)) throw error;
    const isDenied = hasStatus(error, 403) && error.message.includes('cannot create resource');
    // A taken name is found last, once all else has passed.
    if (isAlreadyExists(error))
      session.notes.add(`${job.kind} ${job.name} exists already, so this would be a second one`);
    else if (isDenied)
      session.notes.add(`Judged as written, since you may not create ${resource.plural} in ${job.namespace}`);
    else if (error.status >= 500) session.notes.add(`Judged as written, since a dry run failed: ${error.message}`);
    else return { ...manifest, refusal: error.message };
    return { ...manifest, object: { ...object, metadata: { ...object.metadata, name: job.name, uid: randomUUID() } } };
  }
}
