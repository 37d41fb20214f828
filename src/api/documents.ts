/** A YAML or JSON file, read as Kubernetes reads it. */
import { parseAllDocuments } from 'yaml';
import { isJsonObject } from './meta.ts';

/** The documents that are not empty, without their nulls. */
export function readDocuments(text: string): { documents: unknown[] } | { errors: string[] } {
  // Kubernetes reads YAML 1.1, in which `yes` and `off` are booleans.
  const documents = parseAllDocuments(text, { version: '1.1', logLevel: 'silent' });
  const syntax = documents.flatMap((document) => document.errors);
  if (syntax.length > 0) return { errors: syntax.map(({ message }) => message.replace(/:?\n[\s\S]*/, '')) };
  try {
    return { documents: documents.map((document) => withoutNulls(document.toJS())).filter((value) => value !== null) };
  } catch (error) {
    return { errors: [`has an alias that cannot be resolved: ${(error as Error).message}`] };
  }
}

/** In Kubernetes a null field is an absent one. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (value instanceof Date) return value.toISOString().replace('T00:00:00.000Z', '');
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)]));
}
