import { Dice } from '../oracle/dice.ts';
import { reactivate, tidy, turnOf } from './actions.ts';
import type { Calm } from './calm.ts';
import { leftoversOf, type Unrest } from './rest.ts';
import type { Users } from './users.ts';
import { hasTimeLimit, holdsQuota, isInactive, isRunning, type World } from './world.ts';

/**
 * A job that is over or scaled to nothing needs no turn. A time limit can end one before a pod has started, and after a
 * failure the Job controller backs off for up to minutes.
 */
function hasHadItsTurn({ unlucky }: Users, world: World, id: string): boolean {
  const job = world.job(id);
  if (!job || job.spec.replicas === 0 || hasTimeLimit(job)) return true;
  return world.podsOf(id).some(isRunning) || (unlucky.has(id) && world.all('Workload', id).some(holdsQuota));
}

function overlooked(users: Users, world: World): Unrest[] {
  const ids = [...users.submissions.keys()];
  if (ids.some((id) => hasHadItsTurn(users, world, id) || world.all('Workload', id).some(isInactive))) return [];
  return ids.map((id) => ({ rule: 'stranded', jobs: [id], detail: `${id}: it never starts` }));
}

/** With nothing in the way, every job that is left must start as those ahead of it are deleted, and nothing be left. */
export async function empty(users: Users, calm: Calm): Promise<void> {
  const dice = new Dice('ending');
  while (users.submissions.size > 0) {
    const turn = { users, world: users.world, dice };
    await tidy(turn);
    for (const each of users.submissions.values())
      await (hasHadItsTurn(users, turn.world, each.id) ? users.delete(each) : reactivate(turnOf(turn, each)));
    await calm.reach((world) => overlooked(users, world));
  }
  await tidy({ users, world: users.world, dice });
  await calm.reach(leftoversOf);
}
