/**
 * The futures that a forecast tries. Over all of them, each job takes one run time from each ninth of its distribution.
 * Jobs tend to be long or short together, since what misleads about one often misleads about the next.
 */

/** From the future in which jobs end soonest to the one in which they end last. */
export const SCENARIOS = 9;
export const MIDDLE = 4;
export const SOONEST = 0;
export const SLOWEST = SCENARIOS - 1;
/** The middle and both ends come first, so that any three give a range. */
export const ORDER: readonly number[] = [MIDDLE, SOONEST, SLOWEST, 2, 6, 1, 7, 3, 5];

/** By how many places a job's own luck may move it among the scenarios. */
const LUCK = 14;

/** The quantile of its run time that a job takes in a scenario. It depends on nothing else, so forecasts are steady. */
export function shareIn(scenario: number, key: string): number {
  const seed = hash(key);
  const score = (each: number): number => each + LUCK * uniform(seed, each);
  const own = score(scenario);
  let rank = 0;
  for (let other = 0; other < SCENARIOS; other++) if (score(other) < own) rank++;
  const share = (rank + uniform(seed, SCENARIOS + rank)) / SCENARIOS;
  // History leans to short jobs, since the long ones have yet to finish. The slowest future allows for that.
  return scenario === SLOWEST ? (1 + share) / 2 : share;
}

/** How fast the past's submissions come again in a scenario, and how many of the last minutes are left out. */
export function paceOf(scenario: number): { speed: number; skipMs: number } {
  const speed = scenario === SOONEST ? 0 : 2 ** ((scenario - MIDDLE) / 4);
  return { speed, skipMs: ((5 * scenario + 7) % SCENARIOS) * 300_000 };
}

/** FNV-1a. */
function hash(text: string): number {
  let value = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return value;
}

/** The n-th number of a seed, between 0 and 1. */
function uniform(seed: number, n: number): number {
  let value = seed + Math.imul(n + 1, 0x9e3779b9);
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return (((value ^ (value >>> 16)) >>> 0) + 0.5) / 2 ** 32;
}
