/** Where one provisioning check of a Workload stands. The status and the requests both follow from this one reading. */

import { provisioningOf } from '../../admission/index.ts';
import type { ProvisioningRequest } from '../../api/autoscaling.ts';
import type { AdmissionCheckState, Workload } from '../../api/kueue/index.ts';
import { keyOf } from '../../api/meta.ts';
import { is } from '../../api/workload-state.ts';
import { isCurrent, requestName, reservationOf } from './identity.ts';
import { type ConfigSpec, type Need, needOf, type Surroundings } from './order.ts';

/** A request, or a template of one, that could not be created. It is kept in memory alone, since a new leader would be refused as well. */
export interface Refusal {
  readonly request: string;
  readonly reservation: string;
  readonly message: string;
}

export interface ProvisioningFacts extends Surroundings {
  /** By the request's key. */
  readonly requests: { get(key: string): ProvisioningRequest | undefined };
  /** By the Workload's key. */
  readonly refusals: ReadonlyMap<string, readonly Refusal[]>;
}

export interface CheckProgress {
  readonly check: AdmissionCheckState;
  /** What this attempt's request is called, whether or not it exists. */
  readonly name: string;
  /** Undefined while the check is inactive. */
  readonly config: ConfigSpec | undefined;
  /** Present only while the check is Pending, or is inactive and has lost its request: once it is answered, nothing more is asked. */
  readonly need: Need | { readonly kind: 'inactive'; readonly message: string } | undefined;
  readonly request: ProvisioningRequest | undefined;
  readonly refusal: string | undefined;
}

/** Undefined for another controller's check. The Workload must hold quota. */
export function progressOf(
  workload: Workload,
  check: AdmissionCheckState,
  facts: ProvisioningFacts,
): CheckProgress | undefined {
  const object = facts.catalog.admissionChecks.get(check.name);
  const setup = object && provisioningOf(object, facts.catalog);
  if (!setup) return undefined;
  const config = 'config' in setup ? setup.config.spec : undefined;
  const message = 'message' in setup ? setup.message : 'Its ProvisioningRequestConfig has no spec';
  let need: CheckProgress['need'];
  if (check.state === 'Pending') need = config ? needOf(workload, config, facts) : { kind: 'inactive', message };
  const name = requestName(workload, check);
  const found = facts.requests.get(keyOf({ namespace: workload.metadata.namespace, name }));
  const request =
    found && isCurrent(found, workload, need?.kind === 'order' ? need.digest : undefined) ? found : undefined;
  // The check was added to the queue while the job ran, on nodes that it has already.
  if (need && !request && is(workload, 'Admitted')) need = { kind: 'nothing' };
  // Requests go with their CRD, which is no fault of the Workload's.
  if (!config && !request && check.state === 'Ready' && check.podSetUpdates && !is(workload, 'Admitted'))
    need = { kind: 'inactive', message };
  const refusal = facts.refusals
    .get(keyOf(workload.metadata))
    ?.find((each) => each.request === name && each.reservation === reservationOf(workload))?.message;
  return { check, name, config, need, request, refusal };
}
