import type { Logger } from 'pino';
import { LOCAL_QUEUES } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { DEFAULT_QUEUE } from '../../jobs/default-queue.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type Cache, Informer } from '../../kube/informers/informer.ts';

/** The namespaces that have a default LocalQueue. */
export interface DefaultQueues {
  readonly cache: Cache;
  namespaces(): string[];
  has(namespace: string | undefined): boolean;
}

/** Resolves once this replica knows them. A change alters the hooks' scopes, which must then be registered again. */
export async function watchDefaultQueues(
  { client, log, signal }: { client: KubeClient; log: Logger; signal: AbortSignal },
  onChange: () => void,
): Promise<DefaultQueues> {
  const queues = new Informer(client, LOCAL_QUEUES, { log, fieldSelector: `metadata.name=${DEFAULT_QUEUE}` });
  queues.onChange((next, old) => {
    if (!next || !old) onChange();
  });
  await queues.start(signal);
  return {
    cache: queues,
    namespaces: () => [...queues.values()].flatMap(({ metadata }) => metadata.namespace ?? []),
    has: (namespace) => queues.get(keyOf({ namespace, name: DEFAULT_QUEUE })) !== undefined,
  };
}
