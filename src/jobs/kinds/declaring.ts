/** What the declarations of several kinds have in common. */
import { trueCondition } from '../../api/conditions.ts';
import type { StatusCondition } from '../../api/core.ts';
import type { KubeObject, Resource } from '../../api/meta.ts';
import { equivalent } from '../../api/validation/equivalence.ts';
import type { Outcome } from '../kind.ts';

export interface Conditions {
  conditions?: (StatusCondition & { message?: string })[];
}

interface Suspendable {
  spec?: { suspend?: boolean };
}

export function customResource<T extends KubeObject>(apiVersion: string, kind: string, namespaced = true): Resource<T> {
  const [group = '', version = ''] = apiVersion.split('/');
  return { group, version, kind, plural: `${kind.toLowerCase()}s`, namespaced };
}

export const bySpecSuspend = {
  isSuspended: ({ spec }: Suspendable): boolean => spec?.suspend === true,
  setSuspended(draft: Suspendable, suspended: boolean): void {
    draft.spec ??= {};
    draft.spec.suspend = suspended;
  },
};

export function holds(status: Conditions | undefined, type: string): boolean {
  return trueCondition(status?.conditions, type) !== undefined;
}

/** Whether two specs differ in more than the fields of these names, at any depth. */
export function differsBeyond(fields: readonly string[], a: object = {}, b: object = {}): boolean {
  const rest = (spec: object): unknown =>
    JSON.parse(JSON.stringify(spec, (key, value: unknown) => (fields.includes(key) ? undefined : value)));
  return !equivalent(rest(a), rest(b));
}

/** For a kind that ends with the condition `success`, or with `Failed`. */
export function endsWith(success: string): (job: { status?: Conditions }) => Outcome | undefined {
  return ({ status }) => {
    const end = trueCondition(status?.conditions, success) ?? trueCondition(status?.conditions, 'Failed');
    return end && { succeeded: end.type === success, message: end.message ?? '' };
  };
}
