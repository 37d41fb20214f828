/** The rules that a CRD schema cannot state. Each function takes any JSON, and reports instead of throwing. */
export { validateAdmissionGates } from './admission-gates.ts';
export { isDnsLabel, isDnsSubdomain, isLabelKey, isLabelValue } from './names.ts';
export { validatePodTemplate } from './pod-template.ts';
export { validateClusterQueue, validateCohort } from './quotas.ts';
export { validateResourceFlavor } from './resource-flavor.ts';
export { validateWorkload } from './workload.ts';
