import type { FieldError, KubeObject, Resource } from '../api/meta.ts';
import type { LabelSelector } from '../api/selectors.ts';

export type Operation = 'CREATE' | 'UPDATE';

/** One write that the API server asks about. A hook must not change the objects. */
export interface Review<T> {
  operation: Operation;
  object: T;
  oldObject: T | undefined;
  namespace: string | undefined;
  subResource: string | undefined;
  dryRun: boolean;
}

export interface Answer<T> {
  /** Any error refuses the write. */
  errors?: FieldError[];
  warnings?: string[];
  /** A changed copy, which the server turns into a JSON patch. Mutating hooks only. */
  object?: T;
}

/** The writes that reach a hook. The API server filters them, so the others pass even while Berth is down. */
export interface Scope {
  /** Unique within its hook. */
  name: string;
  objectSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
  matchConditions?: { name: string; expression: string }[];
  /** By default, the hook's. */
  failurePolicy?: Hook['failurePolicy'];
}

export interface Hook<T extends KubeObject = KubeObject> {
  type: 'mutating' | 'validating';
  resource: Resource<T>;
  /** Reviewed as well as the main resource. */
  subresources?: string[];
  operations: Operation[];
  failurePolicy: 'Fail' | 'Ignore';
  /** One registered webhook each, all to the same path. */
  scopes(): Scope[];
  /** By default, Kueue's path for the kind. */
  path?: string;
  review(review: Review<T>): Answer<T> | Promise<Answer<T>>;
}

export function pathOf({ path, type, resource: { group, version, kind } }: Hook): string {
  const verb = type === 'mutating' ? 'mutate' : 'validate';
  return path ?? `/${verb}-${group.replaceAll('.', '-')}-${version}-${kind.toLowerCase()}`;
}
