import { rayService } from '../../jobs/kinds/ray-service.ts';
import { messageOf } from '../../kube/errors.ts';
import { titleOf } from './kubectl.ts';
import type { Mishap } from './lifting.ts';
import type { Reader } from './reader.ts';

/**
 * Berth suspends a RayService with two fields, and Kueue resumes it with one. This clears the other, so that Kueue can
 * start those that wait. Returns their titles.
 */
export async function handBackRayServices(reader: Reader, dryRun: boolean, mishaps: Mishap[]): Promise<string[]> {
  const { resource } = rayService;
  const held = await reader.gather(resource, (object) =>
    object.spec?.suspend && object.spec.rayClusterConfig?.suspend ? [object] : [],
  );
  const titles: string[] = [];
  for (const object of held ?? []) {
    const title = titleOf({ resource, object });
    try {
      if (!dryRun) await reader.session.client.patch(resource, object.metadata, { spec: { suspend: null } });
      titles.push(title);
    } catch (error) {
      mishaps.push({ object: title, message: messageOf(error) });
    }
  }
  return titles;
}
