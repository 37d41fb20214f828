import type { FieldError } from '../meta.ts';

const MAX_QUOTED = 80;

/** A user's text, made safe and short enough for a message. */
export function quoted(text: string): string {
  const json = JSON.stringify(text.length > MAX_QUOTED ? `${text.slice(0, MAX_QUOTED)}…` : text);
  return json.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}

/** The step of a path that leads to a map's key. */
export function keyStep(key: string): string {
  return /^[-\w./]{1,317}$/.test(key) ? `[${key}]` : `[${quoted(key)}]`;
}

/**
 * The errors that a write brings in. Those that the stored object already has are let through, since an object that
 * got in unchecked must still be able to take a condition that says so, and to lose its finalizer.
 */
export function introduced<T>(errorsOf: (object: T) => Iterable<FieldError>, next: T, old?: T): FieldError[] {
  const errors = [...errorsOf(next)];
  if (errors.length === 0 || !old) return errors;
  const known = new Set([...errorsOf(old)].map(({ path, message }) => `${path} ${message}`));
  return errors.filter(({ path, message }) => !known.has(`${path} ${message}`));
}
