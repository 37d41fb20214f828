/** When a Workload should start. Times are milliseconds since the epoch. */

/** What an estimate rests on, the strongest first. `now` means that no job has to end. */
export const BASES = ['now', 'expected-duration', 'history', 'limit'] as const;
export type Basis = (typeof BASES)[number];

export type Estimate =
  | {
      readonly kind: 'starts';
      readonly start: number;
      readonly earliest: number;
      /** Undefined if it is past the horizon, or further than the budget of work reached. */
      readonly latest: number | undefined;
      /** The weakest that it rests on. */
      readonly basis: Basis;
      /** The keys of a few Workloads whose ends let it start, the last first. */
      readonly waitsFor: readonly string[];
    }
  /** Past the horizon, or further than the budget of work reached. */
  | { readonly kind: 'later'; readonly after: number; readonly basis: Basis }
  | {
      readonly kind: 'unknown';
      /** The keys of a few Workloads that are in its way, and have no run time to go on. */
      readonly lacking: readonly string[];
      /** A clause that names no other Workload. */
      readonly why: string;
      /** When it should get its quota, if what it waits for after that is not Berth's to tell. */
      readonly reservedAt?: number;
    };

export function weakest(bases: Iterable<Basis>): Basis {
  let worst: Basis = 'now';
  for (const basis of bases) if (BASES.indexOf(basis) > BASES.indexOf(worst)) worst = basis;
  return worst;
}
