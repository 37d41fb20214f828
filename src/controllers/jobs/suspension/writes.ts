/** The writes that can be made to a job. Each is refused unless the job is still the version that was seen. */
import type { KubeObject } from '../../../api/meta.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { isNotFound } from '../../../kube/errors.ts';
import type { Informer } from '../../../kube/informers/informer.ts';
import { diff } from '../../../kube/json-patch.ts';
import { patchObserved } from '../../patching.ts';

/**
 * Sends only the difference, so that fields which Berth does not know are left alone. It is a JSON patch because
 * templates sit in lists, which a merge patch would send whole, with every integer above 2^53 rounded.
 */
export async function patchJob<J extends KubeObject>(
  client: KubeClient,
  informer: Informer<J>,
  job: J,
  next: J,
): Promise<void> {
  const observed = { op: 'replace', path: '/metadata/resourceVersion', value: job.metadata.resourceVersion };
  const patch = [observed, ...diff(job, next)];
  try {
    informer.observe(await client.patch(informer.resource, job.metadata, patch, { type: 'json' }));
  } catch (error) {
    if (!isNotFound(error)) throw error;
  }
}

/**
 * Lets a suspended job's templates be changed, and returns whether that took a write. Apply cannot remove a field of
 * another manager, so it is a patch.
 */
export async function unlock<J extends KubeObject>(
  client: KubeClient,
  informer: Informer<J>,
  kind: JobKind<J>,
  job: J,
): Promise<boolean> {
  const status = kind.unlock?.(job);
  if (status) await patchObserved(client, informer, job, { status }, 'status');
  return status !== undefined;
}
