/** What the API server and Berth's webhooks would refuse, as far as a simulation reads an object. */
import { describeIssue, errorsOf, formatPath } from '../../api/configuration/index.ts';
import type { Pod } from '../../api/core.ts';
import { DEFINITIONS } from '../../api/kueue/crds.ts';
import { type FieldError, isJsonObject, type KubeObject, type Resource } from '../../api/meta.ts';
import {
  isDnsLabel,
  isDnsSubdomain,
  validateClusterQueue,
  validateCohort,
  validatePodTemplate,
  validateResourceFlavor,
  validateWorkload,
} from '../../api/validation/index.ts';
import { labels, tolerationKeys } from '../../api/validation/labels.ts';
import {
  amount,
  boolean,
  check,
  integer,
  listOf,
  mapOf,
  object,
  type Shape,
  text,
  where,
} from '../../api/validation/shape.ts';

const time = where((value) => typeof value === 'string' && Date.parse(value) >= 0, 'must be an RFC 3339 time');
const amounts = mapOf(text, amount);
const conditions = listOf(object({ type: text, status: text }));

const metadata = object({
  metadata: object(
    { name: where(isDnsSubdomain, 'must be up to 253 lower-case letters, digits, - and .') },
    {
      namespace: where(isDnsLabel, "must be a namespace's name"),
      uid: text,
      creationTimestamp: time,
      deletionTimestamp: time,
      labels,
      annotations: mapOf(text, text),
      finalizers: listOf(text),
      ownerReferences: listOf(object({ apiVersion: text, kind: text, name: text }, { uid: text })),
    },
  ),
});

const limits = { min: amounts, max: amounts, default: amounts, defaultRequest: amounts, maxLimitRequestRatio: amounts };

/** Of the kinds that have no schema here. */
const SHAPES: Record<string, Shape> = {
  Node: object(
    {},
    {
      spec: object(
        {},
        { unschedulable: boolean, taints: listOf(object({ key: text, effect: text }, { value: text })) },
      ),
      status: object({}, { capacity: amounts, allocatable: amounts, conditions }),
    },
  ),
  Pod: object({}, { status: object({}, { phase: text, conditions }) }),
  LimitRange: object({}, { spec: object({}, { limits: listOf(object({ type: text }, limits)) }) }),
  ResourceQuota: object({}, { spec: object({}, { hard: amounts, scopes: listOf(text) }) }),
  PriorityClass: object({ value: integer }, { globalDefault: boolean }),
  RuntimeClass: object(
    {},
    {
      overhead: object({}, { podFixed: amounts }),
      scheduling: object({}, { nodeSelector: labels, tolerations: tolerationKeys }),
    },
  ),
  StorageClass: object({ provisioner: text }),
  VolumeAttachment: object({ spec: object({ attacher: text, nodeName: text, source: object({}) }) }),
};

const RULES: Record<string, (object: never) => FieldError[]> = {
  ClusterQueue: validateClusterQueue,
  Cohort: validateCohort,
  ResourceFlavor: validateResourceFlavor,
  Workload: validateWorkload,
  Pod: ({ spec }: Pod) => validatePodTemplate({ spec }, ''),
};

export function metadataErrors(object: unknown): FieldError[] {
  return check(metadata, object);
}

/** The object with its CRD's defaults, or else what is wrong with it. Its metadata must be valid. */
export function checked({ kind }: Resource, written: KubeObject): KubeObject | FieldError[] {
  const parsed = DEFINITIONS.find(({ resource }) => resource.kind === kind)?.schema.safeParse(written, {
    error: describeIssue,
  });
  if (parsed?.error) return parsed.error.issues.flatMap(errorsOf);
  const { apiVersion, metadata } = written;
  const object = parsed ? { apiVersion, kind, metadata, ...parsed.data } : written;
  // A cluster of another version may have stored more. Nobody edits a status, or a Workload that a controller made.
  const isStrict = parsed && !(kind === 'Workload' && metadata.uid);
  const unknown = isStrict ? unknownFields({ ...written, status: undefined }, object, []) : [];
  const shape = SHAPES[kind];
  const errors = [...unknown, ...(shape ? check(shape, object) : []), ...(RULES[kind]?.(object as never) ?? [])];
  return errors.length > 0 ? errors : object;
}

/** A schema drops the fields that it does not know, where kubectl refuses them. */
function unknownFields(written: unknown, parsed: unknown, path: readonly PropertyKey[]): FieldError[] {
  if (written === parsed || written === undefined) return [];
  if (parsed === undefined) return [{ path: formatPath(path), message: 'is not a known field' }];
  const entries = Array.isArray(written)
    ? [...written.entries()]
    : isJsonObject(written)
      ? Object.entries(written)
      : [];
  return entries.flatMap(([key, value]) => unknownFields(value, Object(parsed)[key], [...path, key]));
}
