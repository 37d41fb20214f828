/** What a job of any kind wants of its Workload. */
import { ownerReferenceTo } from '../api/core.ts';
import { forecastAnnotations } from '../api/expected-duration.ts';
import { IN_USE_FINALIZER, JOB_UID } from '../api/keys.ts';
import type { Workload } from '../api/kueue/index.ts';
import type { KubeObject, OwnerReference, Resource } from '../api/meta.ts';

export type Desired =
  /** The job has none, and this one is to be created. The reconciler adds the priority. */
  | { readonly kind: 'new'; readonly workload: Workload }
  /** The job has none, and is to become the controller of the one with this name. */
  | { readonly kind: 'prebuilt'; readonly name: string }
  /** The job has none, and cannot have one as things are. */
  | { readonly kind: 'blocked'; readonly message: string }
  /** The job has none, and the one with this key has the name that it needs. */
  | { readonly kind: 'nameTaken'; readonly key: string }
  /** The job's Workload as it should be. Unless it is prebuilt, the reconciler adds the priority and admission gates. */
  | { readonly kind: 'kept'; readonly workload: Workload; readonly isPrebuilt?: boolean }
  /** The job's Workload is to be deleted. With `why`, an Event says so. */
  | { readonly kind: 'deleted'; readonly why?: string }
  /** The job's Workload is prebuilt, so it cannot be replaced, and it does not cover the job. */
  | { readonly kind: 'outOfSync'; readonly message: string };

/** The Workload with this annotation, or without it. */
export function annotated(workload: Workload, key: string, value: string | undefined): Workload {
  const { metadata } = workload;
  if (metadata.annotations?.[key] === value) return workload;
  const { [key]: _, ...others } = metadata.annotations ?? {};
  const annotations = value === undefined ? others : { ...others, [key]: value };
  return { ...workload, metadata: { ...metadata, annotations } };
}

/** The Workload with what its job tells forecasts. A prebuilt one keeps its own word where the job has none. */
export function withForecastAnnotations(workload: Workload, job: KubeObject, isPrebuilt = false): Workload {
  const told = forecastAnnotations(job).filter(([, value]) => !isPrebuilt || value !== undefined);
  return told.reduce((next, [key, value]) => annotated(next, key, value), workload);
}

/** The Workload with these owners, and with the finalizer that keeps its quota while they may run. */
export function ownedBy(workload: Workload, ownerReferences: OwnerReference[]): Workload {
  const finalizers = [...new Set([...(workload.metadata.finalizers ?? []), IN_USE_FINALIZER])];
  return { ...workload, metadata: { ...workload.metadata, ownerReferences, finalizers } };
}

export function labelledFor(workload: Workload, { metadata: { uid = '' } }: KubeObject): Workload {
  return { ...workload, metadata: { ...workload.metadata, labels: { ...workload.metadata.labels, [JOB_UID]: uid } } };
}

/** A prebuilt Workload with the job as its controller. */
export function adopted(workload: Workload, resource: Resource, job: KubeObject): Workload {
  const owners = [...(workload.metadata.ownerReferences ?? []), ownerReferenceTo(resource, job.metadata)];
  return labelledFor(ownedBy(workload, owners), job);
}
