/** A YAML or JSON file, read as Kubernetes reads it. Manifests, Configurations and kubeconfigs all come through here. */
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { loadAll, YAMLException } from 'js-yaml';
import { isJsonObject } from './meta.ts';
import { KUBERNETES_SCHEMA } from './yaml-schema.ts';

/** With its aliases written out, a file may come to this many characters. Each value counts for a few more. */
const MAX_EXPANDED = 2 ** 26;
const VALUE_COST = 8;
const MAX_DEPTH = 200;

export interface ReadOptions {
  /** kubectl takes a key's last value. A component's Configuration is read strictly. */
  readonly isStrict?: boolean;
}

/** UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it. */
export function textOf(bytes: Uint8Array<ArrayBuffer>): string {
  return legacyHookDecode(bytes, 'utf-8');
}

/** The documents that are not empty, without their nulls. An error gives the place, but no line: it may hold a secret. */
export function readDocuments(
  text: string,
  { isStrict }: ReadOptions = {},
): { documents: unknown[] } | { error: string } {
  // js-yaml 4 takes unindented lines within brackets and quotes, as Kubernetes does. YAML 1.2 and js-yaml 5 do not.
  const options = { schema: KUBERNETES_SCHEMA, json: !isStrict, maxTotalMergeKeys: MAX_EXPANDED / 64 };
  try {
    return { documents: asJson(loadAll(text, undefined, options).filter((document) => document != null)) };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { reason, mark } = error;
    return { error: mark ? `${reason} at line ${mark.line + 1}, column ${mark.column + 1}` : reason };
  }
}

/** Writes the aliases out. In Kubernetes a null field is an absent one. */
function asJson(documents: readonly unknown[]): unknown[] {
  let size = 0;
  const copy = (value: unknown, key: string, depth: number): unknown => {
    size += VALUE_COST + key.length + (typeof value === 'string' ? value.length : 0);
    if (size > MAX_EXPANDED || depth > MAX_DEPTH)
      throw new YAMLException('has an alias that contains itself, or aliases that make it too large');
    if (typeof value === 'number' && !Number.isFinite(value))
      throw new YAMLException(`${key || 'a value'} is ${value}, which JSON cannot hold; quote it if it is text`);
    if (Array.isArray(value)) return value.map((item) => copy(item, '', depth + 1));
    if (!isJsonObject(value)) return value;
    const entries = Object.entries(value).map(([name, item]) => [name, copy(item, name, depth + 1)]);
    return Object.fromEntries(entries.filter(([, item]) => item !== null));
  };
  return documents.map((document) => copy(document, '', 0));
}
