/** Which AdmissionChecks a Workload must pass, and whether they can be run. */
import { findCondition } from '../../api/conditions.ts';
import { KUEUE_GROUP, PROVISIONING_CONTROLLER } from '../../api/keys.ts';
import type { Admission, AdmissionCheck, ClusterQueueSpec, ProvisioningRequestConfig } from '../../api/kueue/index.ts';
import { PROVISIONING_REQUEST_CONFIGS } from '../../api/kueue/index.ts';

import type { Catalog } from './catalog.ts';

export function checkNamesOf({ admissionChecksStrategy }: ClusterQueueSpec): string[] {
  return (admissionChecksStrategy?.admissionChecks ?? []).map(({ name }) => name);
}

export function flavorNamesOf({ resourceGroups = [] }: ClusterQueueSpec): string[] {
  return resourceGroups.flatMap(({ flavors }) => flavors.map(({ name }) => name));
}

/** The checks that cover any of these flavors. */
export function checksOn({ admissionChecksStrategy }: ClusterQueueSpec, flavors: readonly string[]): string[] {
  return (admissionChecksStrategy?.admissionChecks ?? [])
    .filter(({ onFlavors = [] }) => flavors.some((flavor) => onFlavors.length === 0 || onFlavors.includes(flavor)))
    .map(({ name }) => name);
}

/** By name: those of the assigned flavors or, before there are any, those that no flavor escapes. */
export function checksFor(spec: ClusterQueueSpec, admission: Admission | undefined): string[] {
  if (!spec.admissionChecksStrategy) return [];
  const assigned = admission?.podSetAssignments?.flatMap(({ flavors = {} }) => Object.values(flavors)) ?? [];
  const coversAll = (name: string): boolean => flavorNamesOf(spec).every((f) => checksOn(spec, [f]).includes(name));
  return [...new Set(admission ? checksOn(spec, assigned) : checkNamesOf(spec).filter(coversAll))].sort();
}

/** The first check that asks an autoscaler for nodes of one of these flavors. */
export function provisionerOf(
  catalog: Catalog,
  spec: ClusterQueueSpec,
  flavors: readonly string[],
): string | undefined {
  return checksOn(spec, flavors).find(
    (name) => catalog.admissionChecks.get(name)?.spec?.controllerName === PROVISIONING_CONTROLLER,
  );
}

/** The settings of a provisioning check, or why it cannot run. Undefined for another controller's check. */
export function provisioningOf(
  { spec }: AdmissionCheck,
  catalog: Catalog,
): { config: ProvisioningRequestConfig } | Inactivity | undefined {
  if (spec?.controllerName !== PROVISIONING_CONTROLLER) return undefined;
  const bad = (message: string): Inactivity => ({ reason: 'BadParametersRef', message });
  const { kind } = PROVISIONING_REQUEST_CONFIGS;
  const { parameters } = spec;
  if (parameters?.apiGroup !== KUEUE_GROUP || parameters.kind !== kind)
    return bad(`spec.parameters must name a ${kind} in the group ${KUEUE_GROUP}`);
  const config = catalog.provisioningConfigs.get(parameters.name);
  if (!config) return bad(`${kind} ${parameters.name} doesn't exist`);
  if (!config.spec?.provisioningClassName) return bad(`${kind} ${parameters.name} has no spec.provisioningClassName`);
  const [negative] = Object.entries(config.spec.retryStrategy ?? {}).find(([, value]) => Number(value) < 0) ?? [];
  if (negative) return bad(`${kind} ${parameters.name} has a negative spec.retryStrategy.${negative}`);
  if (catalog.servesProvisioningRequests) return { config };
  const message =
    "the cluster does not serve ProvisioningRequests in autoscaling.x-k8s.io/v1; install Cluster Autoscaler's CRD";
  return { reason: 'ProvisioningRequestsNotServed', message };
}

/** Why a check cannot run. Berth's own are judged directly, so that a queue never runs ahead of their status. */
export function whyInactive(check: AdmissionCheck, catalog: Catalog): string | undefined {
  const own = provisioningOf(check, catalog);
  if (own) return 'config' in own ? undefined : own.message;
  const active = findCondition(check.status?.conditions, 'Active');
  if (active?.status === 'True') return undefined;
  return active?.message || `its controller, ${check.spec?.controllerName}, has not marked it Active`;
}

/** Why a queue admits nothing, as its `Active` condition says it. */
export interface Inactivity {
  readonly reason: string;
  readonly message: string;
}
