/** The fewest victims that will do: candidates are taken in order until there is enough, and then spared in reverse. */
import type { ReservingWorkload } from './candidates.ts';
import type { Trial } from './trial.ts';

/** Where asking the nodes takes a search, they are asked after each of this many victims, and then ever more rarely. */
const EXACT_VICTIMS = 64;
/** Searches that sparing may spend. Past them, the remaining victims on the chosen nodes all go. */
const MAX_SPARING_SEARCHES = 128;

type Taken = { readonly info: ReservingWorkload };
/** Yields those of the candidates that may go, in order. */
type Order<V> = (candidates: readonly ReservingWorkload[]) => Iterable<V>;

/** Those that it returns stay lifted. */
export function fewest<V extends Taken>(
  trial: Trial,
  candidates: readonly ReservingWorkload[],
  order: Order<V>,
  hasQuota: () => boolean,
): V[] | undefined {
  return trial.step('fewest', () => {
    const taken = trial.budget.step('enough', () => takeEnough(trial, candidates, order, hasQuota));
    return taken && spare(trial, taken, hasQuota);
  });
}

function takeEnough<V extends Taken>(
  trial: Trial,
  candidates: readonly ReservingWorkload[],
  order: Order<V>,
  hasQuota: () => boolean,
): V[] | undefined {
  const notes = trial.budget.notes(() => ({ taken: [] as V[], askedAt: 0 }));
  notes.taken = trial.liftOnly(notes.taken);
  const { taken } = notes;
  const isEnough = (isLast: boolean): boolean => {
    if (notes.askedAt === taken.length || !hasQuota()) return false;
    const isTooSoon = !trial.nodes.isCheap && taken.length > EXACT_VICTIMS && taken.length < notes.askedAt * 1.25;
    if (isTooSoon && !isLast) return false;
    const fits = trial.fits();
    notes.askedAt = taken.length;
    return fits;
  };
  if (isEnough(false)) return taken;
  for (const victim of order(candidates.filter((info) => !trial.isLifted(info)))) {
    trial.lift(victim.info);
    taken.push(victim);
    if (isEnough(false)) return taken;
    trial.mayPause();
  }
  return isEnough(true) ? taken : undefined;
}

/** Lets each victim stay that can, from the last to the first. Those that it returns stay lifted. */
export function spare<V extends Taken>(trial: Trial, taken: readonly V[], hasQuota: () => boolean): V[] | undefined {
  return trial.step('spare', () => {
    const needed = trial.budget.step('away', () => withoutThoseAway(trial, taken, hasQuota));
    const notes = trial.budget.notes(() => ({ kept: new Set(needed), untried: [...needed], searches: 0 }));
    const { kept, untried } = notes;
    trial.liftOnly([...kept]);
    const isRoomy = (): boolean => {
      if (!trial.nodes.isCheap && notes.searches >= MAX_SPARING_SEARCHES) return false;
      const fits = trial.fits();
      notes.searches++;
      return fits;
    };
    for (let victim = untried.at(-1); victim; victim = untried.at(-1)) {
      if (mayStay(trial, victim, () => hasQuota() && isRoomy())) kept.delete(victim);
      untried.pop();
      trial.mayPause();
    }
    return [...kept];
  });
}

/** Those away from the gang's placement can almost surely stay as far as the nodes go, which one search confirms. */
function withoutThoseAway<V extends Taken>(trial: Trial, taken: readonly V[], hasQuota: () => boolean): readonly V[] {
  const { nodes, budget } = trial;
  if (nodes.isCheap || taken.length <= EXACT_VICTIMS) return taken;
  const near = budget.step('near', () => {
    trial.liftOnly(taken);
    // The placement of an earlier slice is not kept.
    if (nodes.nodesUsed.size === 0) nodes.fits();
    const used = nodes.nodesUsed;
    const isAway = ({ info }: V): boolean => !trial.occupantsOf(info).some(({ node }) => used.has(node));
    return taken.toReversed().filter((victim) => !(isAway(victim) && mayStay(trial, victim, hasQuota)));
  });
  trial.liftOnly(near);
  return nodes.fits() ? near.toReversed() : taken;
}

/** Puts a victim back if there is still enough with it. */
function mayStay(trial: Trial, { info }: Taken, isEnough: () => boolean): boolean {
  if (!trial.isLifted(info)) return true;
  trial.restore(info);
  if (isEnough()) return true;
  trial.lift(info);
  return false;
}
