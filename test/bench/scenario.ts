import type { Profile } from './profile.ts';
import type { Rig } from './rig.ts';

/** A bound on a figure of Berth's, as a ratio to the same figure of a yardstick or else as it is. */
export interface Target {
  against?: 'kueue' | 'ceiling';
  is: '>=' | '<=';
  bound: number;
}

export interface Measurement {
  figures: Record<string, number>;
  profile: Profile;
}

export interface Scenario {
  title: string;
  hasCeiling?: boolean;
  /** Kueue is left out, so the controller can have its default lease. */
  isBerthOnly?: boolean;
  runsPods?: boolean;
  figures: Record<string, { label: string; targets?: Target[] }>;
  run(rig: Rig): Promise<Measurement>;
}
