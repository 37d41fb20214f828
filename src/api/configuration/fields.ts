/** The kinds of value that the configuration file is made of. */
import { z } from 'zod';
import { parseDuration } from '../duration.ts';
import { parseNanos } from '../quantity.ts';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const DNS_SUBDOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
const LABEL_VALUE = /^([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?$/;
const HOST = /^([-\w.]*|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*)$/;
const HOST_PORT = /^(?:\[([\da-fA-F:.]+)\]|([-\w.]*)):(\d{1,5})$/;
/** Node's timers fire at once when given more than this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export const dnsLabel = z.string().regex(DNS_LABEL, 'must be at most 63 lower-case letters, digits or "-"');
export const objectName = z.string().regex(DNS_SUBDOMAIN, 'must be at most 253 lower-case letters, digits, "-" or "."');
export const labelValue = z.string().regex(LABEL_VALUE, 'must be at most 63 letters, digits, "-", "_" or "."');
export const qualifiedName = z.string().refine(isQualifiedName, 'must be a name such as "cpu" or "example.com/gpu"');
export const count = z
  .int()
  .min(0, 'must not be negative')
  .max(2 ** 31 - 1);
export const port = z.int().refine(isPort, 'must be a port from 1 to 65535');
export const host = z.string().regex(HOST, 'must be an IP address or a host name, with no port');

export const quantity = z.custom<string | number>(
  (value) => (typeof value === 'string' || typeof value === 'number') && parseNanos(value) !== undefined,
  { error: 'must be a quantity such as 4, 500m or 5Gi', abort: false },
);

const NO_DURATION = 'must be a duration such as 30s, 5m or 1h30m';

/** Read as milliseconds. */
export const duration = z
  .string(NO_DURATION)
  .transform((text) => parseDuration(text))
  .pipe(z.number(NO_DURATION).min(0, 'must not be negative'));

/** A duration that a timer will wait for. */
export const delay = duration.refine((ms) => ms <= MAX_TIMER_MS, 'must be at most 596h');

export const bindAddress = z
  .preprocess((value) => (value === 0 ? '0' : value), z.string('must be a string such as ":8080"'))
  .refine((text) => text === '0' || parseAddress(text) !== undefined, 'must be "host:port", ":port", or "0" for off');

export const labelSelector = z.strictObject({
  matchLabels: z.record(qualifiedName, labelValue).optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: qualifiedName,
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(labelValue).optional(),
        })
        .refine(({ operator, values = [] }) => values.length > 0 === (operator === 'In' || operator === 'NotIn'), {
          path: ['values'],
          error: 'must be given for In and NotIn, and only for them',
          when: sound('operator', 'values'),
        }),
    )
    .optional(),
});

export interface Address {
  /** Empty for all addresses. */
  host: string;
  port: number;
}

/** Undefined for anything but `host:port`, and so for the `"0"` that turns a server off. */
export function parseAddress(text: string): Address | undefined {
  const [, ipv6, name, digits] = HOST_PORT.exec(text) ?? [];
  return digits && Number(digits) <= 65535 ? { host: ipv6 ?? name ?? '', port: Number(digits) } : undefined;
}

/** Kueue reads an empty string as an absent one. */
export function text(schema: z.ZodType<string>, fallback: string): z.ZodPrefault<z.ZodType<string>> {
  return z.preprocess((value) => (value === '' ? undefined : value), schema.default(fallback)).prefault(fallback);
}

/** Kueue reads some zero durations as absent ones. */
export function nonZero(schema: z.ZodType<number>, fallback: number): z.ZodDefault<z.ZodType<number>> {
  return schema.transform((ms) => ms || fallback).default(fallback);
}

/** Runs a rule as soon as the fields that it reads are valid, so that one mistake does not hide another. */
export function sound(...fields: string[]): (payload: z.core.ParsePayload) => boolean {
  return ({ issues }) =>
    issues.every(({ code, path = [] }) =>
      path.length === 0 ? code !== 'invalid_type' : !fields.includes(String(path[0])),
    );
}

function isPort(value: number): boolean {
  return value >= 1 && value <= 65535;
}

function isQualifiedName(value: string): boolean {
  const [name = '', prefix, ...rest] = value.split('/').reverse();
  return (
    name !== '' && LABEL_VALUE.test(name) && rest.length === 0 && (prefix === undefined || DNS_SUBDOMAIN.test(prefix))
  );
}
