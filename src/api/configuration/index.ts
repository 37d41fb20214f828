import type { z } from 'zod';
import { readDocuments } from '../documents.ts';
import { type FieldError, isJsonObject, own } from '../meta.ts';
import { type LabelSelector, matchesSelector } from '../selectors.ts';
import { sound } from './fields.ts';
import { CONFIG_API_VERSION, configurationSchema } from './schema.ts';

export const DEFAULT_NAMESPACE = 'kueue-system';
/** What Berth runs on when it is given no file. */
export const EMPTY_CONFIGURATION = `apiVersion: ${CONFIG_API_VERSION}\nkind: Configuration\n`;

const NAMESPACE_LABEL = 'kubernetes.io/metadata.name';

type Parsed = z.output<typeof configurationSchema>;

/** Kueue's Configuration under its own field names, with every default filled in and durations in milliseconds. */
export interface Configuration extends Omit<Parsed, 'managedJobsNamespaceSelector'> {
  namespace: string;
  managedJobsNamespaceSelector: LabelSelector;
}

/** The file as it was written, without its nulls: it tells a default from a choice. */
export type Written = Readonly<Record<string, unknown>>;

export type ConfigurationResult =
  | { kind: 'valid'; config: Configuration; written: Written }
  | { kind: 'invalid'; errors: FieldError[]; written: Written };

/** Reads YAML or JSON. `defaultNamespace` is Berth's own unless the file names another. */
export function parseConfiguration(text: string, defaultNamespace = DEFAULT_NAMESPACE): ConfigurationResult {
  const written = readDocument(text);
  if (Array.isArray(written)) return { kind: 'invalid', errors: written, written: {} };
  if (written.apiVersion === 'config.kueue.x-k8s.io/v1beta1') {
    const message = `v1beta1 is not supported, and some of its fields mean something else; convert the file to ${CONFIG_API_VERSION}`;
    return { kind: 'invalid', errors: [{ path: 'apiVersion', message }], written: {} };
  }
  const result = configurationSchema
    .refine((parsed) => sparesSystemNamespaces(parsed, defaultNamespace), {
      path: ['managedJobsNamespaceSelector'],
      error: "must match neither kube-system nor Berth's own namespace",
      when: sound('managedJobsNamespaceSelector'),
    })
    .safeParse(written, { error: describeIssue });
  if (!result.success) return { kind: 'invalid', errors: result.error.issues.flatMap(errorsOf), written };
  return { kind: 'valid', config: inNamespace(result.data, defaultNamespace), written };
}

export function defaultConfiguration(namespace = DEFAULT_NAMESPACE): Configuration {
  return inNamespace(configurationSchema.parse({ apiVersion: CONFIG_API_VERSION, kind: 'Configuration' }), namespace);
}

/** What the file says at a dotted path, if anything. */
export function writtenAt(written: Written, path: string): unknown {
  return path.split('.').reduce<unknown>((value, key) => (isJsonObject(value) ? own(value, key) : undefined), written);
}

function readDocument(text: string): Record<string, unknown> | FieldError[] {
  const read = readDocuments(text, { isStrict: true });
  if ('error' in read) return [ofFile(read.error)];
  const [value, ...more] = read.documents;
  if (value === undefined)
    return [ofFile(`is empty; it needs apiVersion: ${CONFIG_API_VERSION} and kind: Configuration`)];
  if (more.length > 0) return [ofFile(`holds ${more.length + 1} documents, but must hold one Configuration`)];
  return isJsonObject(value) ? value : [ofFile('must be a map of settings')];
}

function ofFile(message: string): FieldError {
  return { path: '(file)', message };
}

function sparesSystemNamespaces(
  { managedJobsNamespaceSelector, namespace }: Parsed,
  defaultNamespace: string,
): boolean {
  return ['kube-system', namespace ?? defaultNamespace].every(
    (name) => !matchesSelector(managedJobsNamespaceSelector, { [NAMESPACE_LABEL]: name }),
  );
}

function inNamespace(parsed: Parsed, defaultNamespace: string): Configuration {
  const namespace = parsed.namespace ?? defaultNamespace;
  const values = [...new Set(['kube-system', namespace])];
  return {
    ...parsed,
    namespace,
    managedJobsNamespaceSelector: parsed.managedJobsNamespaceSelector ?? {
      matchExpressions: [{ key: NAMESPACE_LABEL, operator: 'NotIn', values }],
    },
    leaderElection: {
      ...parsed.leaderElection,
      resourceNamespace: parsed.leaderElection.resourceNamespace || namespace,
    },
  };
}

const TYPE_NAMES: Record<string, string> = {
  array: 'a list',
  boolean: 'true or false',
  int: 'a whole number',
  object: 'a map',
  record: 'a map',
};

export function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  const got = typeof issue.input === 'object' ? '' : `, not ${JSON.stringify(issue.input)}`;
  if (issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_type') return `must be ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}${got}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}${got}`;
  return undefined;
}

export function errorsOf(issue: z.core.$ZodIssue): FieldError[] {
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ path: formatPath([...issue.path, key]), message: 'is not a known field' }));
  }
  const message = issue.code === 'invalid_key' ? `the key ${issue.issues[0]?.message}` : issue.message;
  return [{ path: formatPath(issue.path), message }];
}

/** `a.b[0]["example.com/gpu"]`. */
export function formatPath(path: readonly PropertyKey[]): string {
  const step = (key: PropertyKey): string =>
    typeof key === 'string' && /^[A-Za-z]\w*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(step).join('').replace(/^\./, '');
}
