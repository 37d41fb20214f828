import type { Logger } from 'pino';
import { type KubeObject, keyOf } from '../api/meta.ts';
import type { Informer } from '../kube/informers/informer.ts';
import { TimeSlice } from '../kube/pacing.ts';

/** One for all calls, since dozens of them follow each other without a pause when a term begins. */
const slice = new TimeSlice();

/** Runs a handler for every object that is cached, as if it had just been added, and for every later change. */
export async function follow<T extends KubeObject>(
  informer: Informer<T>,
  log: Logger,
  handler: (key: string, next: T | undefined, old: T | undefined) => void,
): Promise<void> {
  informer.onChange((next, old) => handler(keyOf(((next ?? old) as T).metadata), next, old));
  for (const object of informer.values()) {
    const key = keyOf(object.metadata);
    try {
      handler(key, object, undefined);
    } catch (err) {
      log.error({ err, kind: informer.resource.kind, key }, 'cannot take in an object; going on without it');
    }
    if (slice.spent) await slice.next();
  }
}
