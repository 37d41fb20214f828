import type { ClusterQueue, LocalQueue } from '../../api/kueue/index.ts';
import type { FieldError } from '../../api/meta.ts';
import { validateClusterQueue } from '../../api/validation/index.ts';
import type { Catalog } from './catalog.ts';
import type { Inactivity } from './checks.ts';
import { checkNamesOf, flavorNamesOf, whyInactive } from './checks.ts';
import { annotationErrors } from './flavor-policy.ts';

export const MULTIKUEUE_CONTROLLER = 'kueue.x-k8s.io/multikueue';

/** A queue is judged again whenever anything that it names changes, and seldom has changed itself. */
const errorsOf = new WeakMap<ClusterQueue, FieldError[]>();

export function firstErrorOf(object: ClusterQueue): FieldError | undefined {
  const errors = errorsOf.get(object) ?? validateClusterQueue(object).slice(0, 1);
  errorsOf.set(object, errors);
  return errors[0];
}

/** Why a ClusterQueue admits nothing. The reason is that of the first cause, and the message lists them all. */
export function inactivityOf(
  object: ClusterQueue,
  catalog: Catalog,
  cycle: string[] | undefined,
): Inactivity | undefined {
  const causes = inactivitiesOf(object, catalog, cycle);
  const [first] = causes;
  const message = (): string => `Admits no Workloads: ${causes.map((cause) => cause.message).join('; ')}`;
  return first && { reason: first.reason, message: message() };
}

/** Each cause by itself. */
export function inactivitiesOf(object: ClusterQueue, catalog: Catalog, cycle?: string[]): Inactivity[] {
  const { spec = {} } = object;
  const { stopPolicy = 'None', concurrentAdmissionPolicy } = spec;
  const names = flavorNamesOf(spec);
  const checks = checkNamesOf(spec).flatMap((name) => catalog.admissionChecks.get(name) ?? []);
  const absent = checkNamesOf(spec).filter((name) => !catalog.admissionChecks.has(name));
  const multiCluster = checks.find((check) => check.spec?.controllerName === MULTIKUEUE_CONTROLLER);
  const idle = checks.flatMap((check) => {
    const why = check === multiCluster ? undefined : whyInactive(check, catalog);
    return why ? `${check.metadata.name} (${why})` : [];
  });
  const flavors = names.flatMap((name) => catalog.flavors.get(name) ?? []);
  const missing = names.filter((name) => !catalog.flavors.has(name));
  const unknown = flavors
    .flatMap(({ spec }) => spec?.topologyName ?? [])
    .filter((name) => !catalog.topologies.has(name));
  const invalid = firstErrorOf(object);
  const [misannotated] = flavors.flatMap((flavor) =>
    annotationErrors(flavor).map(({ path, message }) => `flavor ${flavor.metadata.name}: ${path} ${message}`),
  );
  const causes: [reason: string, text: string | false | undefined][] = [
    ['Terminating', object.metadata.deletionTimestamp && 'is terminating'],
    ['Stopped', stopPolicy !== 'None' && 'is stopped'],
    ['FlavorNotFound', missing.length > 0 && `lists ResourceFlavors that don't exist: ${missing.join(', ')}`],
    ['AdmissionCheckNotFound', absent.length > 0 && `lists AdmissionChecks that don't exist: ${absent.join(', ')}`],
    ['AdmissionCheckInactive', idle.length > 0 && `lists AdmissionChecks that are inactive: ${idle.join(', ')}`],
    [
      'NotSupported',
      multiCluster && `AdmissionCheck ${multiCluster.metadata.name} needs MultiKueue, which is not supported`,
    ],
    [
      'TopologyNotFound',
      unknown.length > 0 && `needs Topologies that don't exist: ${[...new Set(unknown)].join(', ')}`,
    ],
    ['NotSupported', concurrentAdmissionPolicy && 'concurrent admission is not supported'],
    ['CohortCycle', cycle && `its cohorts form a cycle: ${cycle.join(' -> ')}`],
    ['Invalid', invalid && `${invalid.path}: ${invalid.message}`],
    ['Invalid', misannotated],
  ];
  return causes.flatMap(([reason, message]) => (message ? { reason, message } : []));
}

/** A missing or terminating queue acts like `Hold`. */
export function stopPolicyOf(queue: ClusterQueue | LocalQueue | undefined): 'None' | 'Hold' | 'HoldAndDrain' {
  const policy = queue?.spec?.stopPolicy ?? 'None';
  return policy === 'None' && (!queue || queue.metadata.deletionTimestamp) ? 'Hold' : policy;
}
