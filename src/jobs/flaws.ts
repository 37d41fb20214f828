/** What keeps a job from having a Workload. The webhook refuses these, and the reconciler reports any that got past. */
import type { FieldError, KubeObject } from '../api/meta.ts';
import { isDnsLabel } from '../api/validation/index.ts';
import type { JobKind, Role } from './kind.ts';
import { topologyErrors } from './topology.ts';

const MAX_POD_SETS = 18;

export function podSetErrors<J extends KubeObject>(kind: JobKind<J>, job: J): FieldError[] {
  if (kind.blueprints?.missing(job) !== undefined) return [];
  const roles = kind.roles(job);
  if (roles.length === 0 || roles.length > MAX_POD_SETS)
    return [{ path: 'spec', message: `must make from 1 to ${MAX_POD_SETS} pod sets, and makes ${roles.length}` }];
  const errors = roles.flatMap((role) =>
    [...faultsOf(role, roles)].map((message) => ({ path: `spec: pod set ${role.name}`, message })),
  );
  return errors.length > 0 ? errors : topologyErrors(roles);
}

function* faultsOf(role: Role, all: readonly Role[]): Generator<string> {
  const { name, count, template } = role;
  if (!isDnsLabel(name)) yield "needs a name of at most 63 letters, digits and '-'";
  if (all.find((each) => each.name === name) !== role) yield 'has the name of another, case aside';
  if (!Number.isInteger(count) || count < 0) yield 'needs a whole number of pods';
  if (template.spec.containers.length === 0) yield 'needs a well-formed pod template with a container';
}
