/** The fewest victims that will do: candidates are taken in order until there is enough, and then spared in reverse. */
import type { Load } from '../../fit/engine/what-if.ts';
import { WORK_PER_MS } from '../../fit/model/budget.ts';
import type { ReservingWorkload } from './candidates.ts';
import type { Trial } from './trial.ts';

/** Where asking the nodes takes a search, they are asked after each of this many victims, and then ever more rarely. */
const EXACT_VICTIMS = 64;
/** Past this much work on sparing, the remaining victims that are in the way of the last placement found all go. */
const SPARING_WORK = 200 * WORK_PER_MS;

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
    const { budget, nodes } = trial;
    const notes = budget.notes(() => ({
      kept: new Set(taken),
      untried: [...taken],
      searchesEnd: budget.spent + SPARING_WORK,
      load: undefined as Load | undefined,
    }));
    const { kept, untried } = notes;
    trial.liftOnly([...kept]);
    // The placement that these victims make room for is not kept from an earlier step.
    if (notes.load) nodes.load = notes.load;
    else if (!nodes.isCheap) trial.fits();
    notes.load = nodes.load;
    const isRoomy = (): boolean => {
      const fits = nodes.stands() || ((nodes.isCheap || budget.spent < notes.searchesEnd) && trial.fits());
      notes.load = nodes.load;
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

/** Puts a victim back if there is still enough with it. */
function mayStay(trial: Trial, { info }: Taken, isEnough: () => boolean): boolean {
  if (!trial.isLifted(info)) return true;
  trial.restore(info);
  if (isEnough()) return true;
  trial.lift(info);
  return false;
}
