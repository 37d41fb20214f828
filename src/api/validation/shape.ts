/** Checks on untrusted JSON that build no path and no list of errors until something is wrong. */
import { type FieldError, isJsonObject } from '../meta.ts';
import { parseNanos } from '../quantity.ts';
import { keyStep } from './errors.ts';

/** Returns what is wrong with a value, at paths relative to it, or undefined if nothing is. */
export type Shape = (value: unknown) => FieldError[] | undefined;

type RequiredKeys<T> = { [K in keyof T]-?: undefined extends T[K] ? never : K }[keyof T];
type Fields = Record<string, Shape>;

export function wrong(message: string): FieldError[] {
  return [{ path: '', message }];
}

export function where(test: (value: unknown) => boolean, message: string): Shape {
  return (value) => (test(value) ? undefined : wrong(message));
}

export const text = where((value) => typeof value === 'string', 'must be a string');
export const integer = where(Number.isInteger, 'must be an integer');
export const boolean = where((value) => typeof value === 'boolean', 'must be true or false');

/** A quantity that is not negative. */
export const amount: Shape = (value) => {
  const nanos = typeof value === 'string' || typeof value === 'number' ? parseNanos(value) : undefined;
  if (nanos === undefined) return wrong('must be a quantity, such as 2, 500m or 1.5Gi');
  return nanos < 0n ? wrong('must not be negative') : undefined;
};

export function listOf(item: Shape): Shape {
  return (value) => {
    if (!Array.isArray(value)) return wrong('must be a list');
    let errors: FieldError[] | undefined;
    for (let i = 0; i < value.length; i++) {
      const found = item(value[i]);
      if (found) errors = under(`[${i}]`, found, errors);
    }
    return errors;
  };
}

export function mapOf(key: Shape, item: Shape): Shape {
  return (value) => {
    if (!isJsonObject(value)) return wrong('must be a map');
    let errors: FieldError[] | undefined;
    for (const name of Object.keys(value)) {
      const found = key(name) ?? item(value[name]);
      if (found) errors = under(keyStep(name), found, errors);
    }
    return errors;
  };
}

/** An object with these fields. Others are let through unchecked. */
export function object(required: Fields, optional: Fields = {}): Shape {
  const fields = Object.entries({ ...required, ...optional }).map(([name, shape]) => ({
    name,
    shape,
    needed: name in required,
  }));
  return (value) => {
    if (!isJsonObject(value)) return wrong('must be an object');
    let errors: FieldError[] | undefined;
    for (const { name, shape, needed } of fields) {
      if (value[name] === undefined && !needed) continue;
      const found = value[name] === undefined ? wrong('is required') : shape(value[name]);
      if (found) errors = under(`.${name}`, found, errors);
    }
    return errors;
  };
}

/** As {@link object}, but it compiles only while it names every field of `T`. */
export function everyField<T>(
  required: Record<RequiredKeys<T>, Shape>,
  optional: Record<Exclude<keyof T, RequiredKeys<T>>, Shape>,
): Shape {
  return object(required, optional);
}

export function check(shape: Shape, value: unknown, path = ''): FieldError[] {
  return (shape(value) ?? []).map((error) => ({ ...error, path: (path + error.path).replace(/^\./, '') }));
}

function under(step: string, found: FieldError[], errors: FieldError[] = []): FieldError[] {
  for (const { path, message } of found) errors.push({ path: step + path, message });
  return errors;
}
