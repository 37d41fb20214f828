/** What a job says of itself to forecasts. */
import { parseDuration } from './duration.ts';
import { EXPECTED_DURATION, USER } from './keys.ts';
import type { FieldError, KubeObject } from './meta.ts';

const YEAR_MS = 365 * 24 * 3_600_000;

/** Undefined also for a value that is not valid. */
export function expectedDurationMs({ metadata }: KubeObject): number | undefined {
  const text = metadata.annotations?.[EXPECTED_DURATION];
  const ms = text === undefined ? 0 : (parseDuration(text) ?? 0);
  return ms >= 1000 && ms <= YEAR_MS ? ms : undefined;
}

/** The annotations that a Workload takes from its job. A bad value is left behind, since the Workload would be refused. */
export function forecastAnnotations(job: KubeObject): [key: string, value: string | undefined][] {
  const { annotations } = job.metadata;
  return [
    [EXPECTED_DURATION, expectedDurationMs(job) === undefined ? undefined : annotations?.[EXPECTED_DURATION]],
    [USER, annotations?.[USER]],
  ];
}

/** An object that had a bad value before Berth could refuse it can still be edited. */
export function expectedDurationErrors(object: KubeObject, old?: KubeObject): FieldError[] {
  const text = object.metadata.annotations?.[EXPECTED_DURATION];
  if (text === undefined || text === old?.metadata.annotations?.[EXPECTED_DURATION]) return [];
  if (expectedDurationMs(object) !== undefined) return [];
  const message = 'must be a duration from 1s to 8760h, in the units h, m and s, such as 90m, 1h30m or 48h';
  return [{ path: `metadata.annotations[${EXPECTED_DURATION}]`, message }];
}
