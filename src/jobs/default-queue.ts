import type { Configuration } from '../api/configuration/index.ts';
import { QUEUE_NAME } from '../api/keys.ts';
import type { KubeObject } from '../api/meta.ts';
import { hasQueueableOwner } from './parents.ts';
import { queueOf } from './settings.ts';

export const DEFAULT_QUEUE = 'default';

/** A new job as a namespace with a default LocalQueue takes it: labelled, unless it names a queue or has a queued parent. */
export function inDefaultQueue<T extends KubeObject>(config: Configuration, job: T): T {
  if (queueOf(job) || hasQueueableOwner(config, job)) return job;
  return { ...job, metadata: { ...job.metadata, labels: { ...job.metadata.labels, [QUEUE_NAME]: DEFAULT_QUEUE } } };
}
