/** What a user sees of jobs and Workloads, for the tests of the controllers. */
import { expect } from 'vitest';
import { condition, eventually, podsOf, workloadOf } from '../harness/index.ts';

export const IN_USE = 'kueue.x-k8s.io/resource-in-use';
export const QUEUE_LABEL = 'kueue.x-k8s.io/queue-name';
const LACKS_QUOTA = / pod set \S+: insufficient (unused )?quota for /;
export const LACKS_NODES = /0\/\d+ nodes fit pod set /;

export function observe(cluster) {
  const matches = (object, expected) =>
    eventually(async () => {
      const current = await cluster.api.get(object);
      expect(current).toMatchObject(expected);
      return current;
    });

  /** Waits for a condition of the object or, if that is a Job, of its Workload. Returns what carries it. */
  const shows = (object, type, status, reason?, message?) =>
    eventually(async () => {
      const current = await (object.kind === 'Job' ? workloadOf(cluster, object) : cluster.api.get(object));
      expect(condition(current, type), `${type} of ${object.metadata.name}`).toMatchObject({
        status,
        ...(reason && { reason }),
        ...(message && { message: expect.stringMatching(message) }),
      });
      return current;
    });

  return {
    matches,
    shows,
    admitted: (object) => shows(object, 'Admitted', 'True', 'Admitted'),
    waits: (object, message = LACKS_QUOTA) => shows(object, 'QuotaReserved', 'False', 'Pending', message),
    gone: (object) => eventually(async () => expect(await cluster.api.find(object)).toBeUndefined()),
    runs: (job, count = 1) =>
      eventually(async () => {
        const live = (await podsOf(cluster, job)).filter(
          ({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp,
        );
        expect(live).toHaveLength(count);
        return live;
      }),
    announced: ({ metadata }, ...reasons) =>
      eventually(async () => {
        const events = await cluster.api.list('Event', { fieldSelector: `involvedObject.uid=${metadata.uid}` });
        expect(events.map(({ type, reason }) => `${type} ${reason}`)).toEqual(expect.arrayContaining(reasons));
      }),
  };
}
