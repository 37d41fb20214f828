/** CEL that lets the API server skip a hook for writes that the hook would let through unchanged. */
import type { Scope } from '../hook.ts';

type MatchConditions = NonNullable<Scope['matchConditions']>;

/** For fields one level below a parent that is known to exist. */
function same(path: string): string {
  const [next, old] = [`object.${path}`, `oldObject.${path}`];
  return `(has(${next}) ? has(${old}) && ${next} == ${old} : !has(${old}))`;
}

function isReserved(root: 'object' | 'oldObject'): string {
  const conditions = `${root}.status.conditions`;
  return `(has(${conditions}) && ${conditions}.exists(c, c.type == "QuotaReserved" && c.status == "True"))`;
}

/**
 * A status write leaves the spec and the metadata alone. `validateWorkload` then objects only to a change of these
 * fields, to an admission that is set or changed, and to a new reservation: giving quota back is always allowed.
 */
const HARMLESS_STATUS_WRITE = [
  'has(request.subResource) && request.subResource == "status"',
  'has(object.status) && has(oldObject.status)',
  ...['reclaimablePods', 'admissionChecks', 'clusterName'].map((field) => same(`status.${field}`)),
  `(${isReserved('object')} ? ${isReserved('oldObject')} && ${same('status.admission')}` +
    ` : !has(object.status.admission) || ${same('status.admission')})`,
].join(' && ');

export const WORKLOAD_NEEDS_REVIEW: MatchConditions = [
  { name: 'berth.dev/validated-fields-change', expression: `!(${HARMLESS_STATUS_WRITE})` },
];

/** Matches creates, and the updates that change one of `paths`. */
export function changesAnyOf(...paths: string[]): MatchConditions {
  return [
    { name: 'berth.dev/reviewed-fields-change', expression: `oldObject == null || !(${paths.map(same).join(' && ')})` },
  ];
}
