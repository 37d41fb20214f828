import type { Pod } from '../../api/core.ts';
import type { Never, NotNow } from '../model/verdict.ts';
import type { Occupancy, Resident } from './occupancy.ts';
import { alike, requestFor } from './slots.ts';

/** Room that a gang was promised and no longer has. */
export interface Loss {
  readonly verdict: NotNow | Never;
  /** A pod that waits for it. There is none until the job has made a replacement. */
  readonly pod: Pod | undefined;
}

/** Room that terminating pods are about to free is not lost: slots without a node have the first call on it. */
export function lossOf(occupancy: Occupancy, workload: string): Loss | undefined {
  const { engine, slots } = occupancy;
  const homeless = [...slots.homelessOf(occupancy.setsOf(workload))].filter(({ set }) => set.steered);
  if (homeless.length === 0) return undefined;
  const verdict = engine.ledger.without(engine.ledger.terminating, () => engine.check(alike(homeless).map(requestFor)));
  if (verdict.kind !== 'NotNow' && verdict.kind !== 'Never') return undefined;
  const full = new Set(homeless.map(({ set }) => set));
  for (const set of full) if (set.open.values().some(({ hold }) => hold)) full.delete(set);
  const waits = (resident: Resident): boolean => {
    const set = occupancy.setOf(resident);
    return !resident.occupant && set?.steered === true && (resident.slot ? !resident.slot.hold : full.has(set));
  };
  return { verdict, pod: occupancy.podsOf(workload).find(waits)?.pod };
}
