import { checkNamesOf, flavorNamesOf } from '../../admission/index.ts';
import type { KubeObject } from '../../api/meta.ts';
import type { Informer } from '../../kube/informers/informer.ts';
import { WritePriority } from '../../kube/workers/work-queue.ts';
import { follow } from '../../watch/follow.ts';
import type { Context } from '../context.ts';
import { setFinalizer } from '../patching.ts';

/** Keeps an object that is being deleted for as long as another names it. */
export async function guardInUse(context: Context): Promise<void> {
  const { flavors, topologies, admissionChecks, clusterQueues } = context.caches;
  await guard(context, flavors, clusterQueues, ({ spec = {} }) => flavorNamesOf(spec));
  await guard(context, topologies, flavors, ({ spec }) => (spec?.topologyName ? [spec.topologyName] : []));
  await guard(context, admissionChecks, clusterQueues, ({ spec = {} }) => checkNamesOf(spec));
}

function guard<T extends KubeObject, User extends KubeObject>(
  { client, workers, log }: Context,
  guarded: Informer<T>,
  users: Informer<User>,
  namesIn: (user: User) => readonly string[],
): Promise<void> {
  const queue = workers.queue(`${guarded.resource.plural}-finalizer`, async (name) => {
    const object = guarded.get(name);
    if (!object) return;
    const isInUse = !object.metadata.deletionTimestamp || users.values().some((user) => namesIn(user).includes(name));
    await setFinalizer(client, guarded, object, isInUse);
  });
  users.onChange((_, old) => {
    for (const name of old ? namesIn(old) : []) {
      if (guarded.get(name)?.metadata.deletionTimestamp) queue.add(name, WritePriority.start);
    }
  });
  return follow(guarded, log, (name) => queue.add(name, WritePriority.start));
}
