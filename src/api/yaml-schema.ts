/**
 * What an unquoted word means to Kubernetes, which is neither version of YAML: `yes` and `off` are booleans and `0755`
 * is octal, as in 1.1, but `0o755` and `1e3` are numbers and `12:30:00` and dates are strings, as in 1.2.
 */
import { FAILSAFE_SCHEMA, type Schema, Type } from 'js-yaml';

const NULL = /^(|~|null|Null|NULL)$/;
const TRUE = /^(y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^[-+]?(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const INFINITY = /^[-+]?\.(inf|Inf|INF)$/;
const NAN = /^\.(nan|NaN|NAN)$/;

/** `read` gives undefined for a word that is not of the type. */
function scalar(name: string, read: (word: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (word) => read(word ?? '') !== undefined,
    construct: (word) => read(word ?? ''),
  });
}

/** A number may have underscores anywhere after its sign or first digit. */
function digitsOf(word: string): string {
  return /^[-+\d]/.test(word) ? word.replaceAll('_', '') : word;
}

function integer(word: string): number | undefined {
  const digits = digitsOf(word);
  if (!INTEGER.test(digits)) return undefined;
  const size = Number(digits.replace(/^[-+]/, '').replace(/^0(?=\d)/, '0o'));
  // Beyond 64 bits, a hash such as 0x… is a string.
  return size > 2 ** 64 ? undefined : digits.startsWith('-') ? 0 - size : size;
}

function float(word: string): number | undefined {
  if (NAN.test(word)) return Number.NaN;
  if (INFINITY.test(word)) return word.startsWith('-') ? -Infinity : Infinity;
  const digits = digitsOf(word);
  // So is a commit such as 12e4567, which overflows.
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

/** Any other tag is passed over. */
const UNKNOWN_TAGS = (['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('!', { kind, multi: true }));

export const KUBERNETES_SCHEMA: Schema = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', (word) => (NULL.test(word) ? null : undefined)),
    scalar('bool', (word) => (TRUE.test(word) ? true : FALSE.test(word) ? false : undefined)),
    scalar('int', integer),
    scalar('float', float),
    scalar('merge', (word) => (word === '<<' ? word : undefined)),
  ],
  explicit: [
    scalar('binary', (word) => Buffer.from(word, 'base64').toString()),
    scalar('timestamp', String),
    ...UNKNOWN_TAGS,
  ],
});
