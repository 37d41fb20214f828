/** Suspended jobs that Berth leaves in a state from which Kueue would not go on. */
import { WORKLOADS } from '../../../api/kueue/index.ts';
import { controllerOf, type KubeObject } from '../../../api/meta.ts';
import type { JobKind } from '../../../jobs/kind.ts';
import { rayService } from '../../../jobs/kinds/ray-service.ts';
import { sparkApplication } from '../../../jobs/kinds/spark-application.ts';
import { isStopping, restored } from '../../../jobs/transitions.ts';
import { messageOf } from '../../../kube/errors.ts';
import { diff } from '../../../kube/json-patch.ts';
import { titleOf } from '../kubectl.ts';
import type { FailedWrite } from '../lifting.ts';
import type { Reader } from '../reader.ts';

/** Returns the titles of the jobs that it changed. */
export async function handBack(reader: Reader, dryRun: boolean, mishaps: FailedWrite[]): Promise<string[]> {
  const titles: string[] = [];
  const mend = async <J extends KubeObject>(
    { resource }: JobKind<J>,
    needsIt: (job: J) => unknown,
    mended: (job: J) => J | Promise<J>,
  ): Promise<void> => {
    for (const object of (await reader.gather(resource, (job) => (needsIt(job) ? [job] : []))) ?? []) {
      const title = titleOf({ resource, object });
      try {
        const patch = diff(object, await mended(object));
        if (!dryRun) await reader.session.client.patch(resource, object.metadata, patch, { type: 'json' });
        titles.push(title);
      } catch (error) {
        mishaps.push({ object: title, message: messageOf(error) });
      }
    }
  };
  // Berth suspends a RayService with two fields, and Kueue resumes it with one.
  await mend(
    rayService,
    ({ spec }) => spec?.suspend && spec.rayClusterConfig?.suspend,
    (job) => ({ ...job, spec: { ...job.spec, suspend: undefined } }),
  );
  // Berth restores a SparkApplication once it has stopped, and Kueue only as it suspends one.
  await mend(
    sparkApplication,
    (job) => sparkApplication.isSuspended(job) && isStopping(job),
    async (job) => {
      const { namespace, uid } = job.metadata;
      const workloads = await reader.list(WORKLOADS, { namespace });
      const own = workloads?.find(({ metadata }) => controllerOf(metadata)?.uid === uid);
      return restored(sparkApplication, job, own);
    },
  );
  return titles;
}
