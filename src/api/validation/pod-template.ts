import type {
  Affinity,
  ClaimSpec,
  Container,
  ContainerPort,
  NodeSelectorTerm,
  OrdinalRange,
  PodAffinityTerm,
  PodSpec,
  PodTemplate,
  ResourceRequirements,
  SpreadConstraint,
  Toleration,
  Volume,
} from '../core.ts';
import type { FieldError } from '../meta.ts';
import { CLAIM_TEMPLATES, type ClaimTemplates } from '../pod-set-notes.ts';
import type { LabelSelector, Requirement } from '../selectors.ts';
import { annotations, labels } from './labels.ts';
import {
  amount,
  boolean,
  check,
  everyField,
  integer,
  listOf,
  mapOf,
  object,
  type Shape,
  text,
  where,
  wrong,
} from './shape.ts';

const texts = listOf(text);
const textMap = mapOf(text, text);
const named = object({ name: text });
const resourceList = mapOf(
  where((name) => name !== 'pods', 'cannot be requested: every pod counts as one of pods'),
  amount,
);
const resources = everyField<ResourceRequirements>({}, { requests: resourceList, limits: resourceList });
const requirements = listOf(everyField<Requirement>({ key: text, operator: text }, { values: texts }));
const selector = everyField<LabelSelector>({}, { matchLabels: textMap, matchExpressions: requirements });

const container = everyField<Container>(
  { name: text },
  {
    image: text,
    env: listOf(object({ name: text }, { value: text })),
    resources,
    ports: listOf(
      everyField<ContainerPort>({ containerPort: integer }, { hostPort: integer, hostIP: text, protocol: text }),
    ),
    restartPolicy: text,
    restartPolicyRules: listOf(object({ action: text })),
  },
);

const nodeTerm = everyField<NodeSelectorTerm>({}, { matchExpressions: requirements, matchFields: requirements });

const podTerm = everyField<PodAffinityTerm>(
  { topologyKey: text },
  {
    labelSelector: selector,
    namespaces: texts,
    namespaceSelector: selector,
    matchLabelKeys: texts,
    mismatchLabelKeys: texts,
  },
);

const podAffinity = everyField<NonNullable<Affinity['podAffinity']>>(
  {},
  { requiredDuringSchedulingIgnoredDuringExecution: listOf(podTerm) },
);

const nodeAffinity = everyField<NonNullable<Affinity['nodeAffinity']>>(
  {},
  {
    requiredDuringSchedulingIgnoredDuringExecution: object({ nodeSelectorTerms: listOf(nodeTerm) }),
    preferredDuringSchedulingIgnoredDuringExecution: listOf(object({ weight: integer, preference: nodeTerm })),
  },
);

const toleration = everyField<Toleration>(
  {},
  { key: text, operator: text, value: text, effect: text, tolerationSeconds: integer },
);

const spreadConstraint = everyField<SpreadConstraint>(
  { topologyKey: text, maxSkew: integer, whenUnsatisfiable: text },
  {
    labelSelector: selector,
    matchLabelKeys: texts,
    minDomains: integer,
    nodeAffinityPolicy: text,
    nodeTaintsPolicy: text,
  },
);

const claimSpec = everyField<ClaimSpec>(
  {},
  { accessModes: texts, storageClassName: text, volumeName: text, volumeMode: text, selector, resources },
);

const volume = everyField<Volume>(
  { name: text },
  {
    persistentVolumeClaim: object({ claimName: text }),
    ephemeral: object({}, { volumeClaimTemplate: object({ spec: claimSpec }) }),
    gcePersistentDisk: object({ pdName: text }, { readOnly: boolean }),
    awsElasticBlockStore: object({ volumeID: text }),
    iscsi: object({ iqn: text }, { readOnly: boolean }),
    rbd: object({ monitors: texts, image: text }, { pool: text, readOnly: boolean }),
    perPod: () => wrong('is not a field of a volume'),
  },
);

const podSpec = everyField<PodSpec>(
  { containers: listOf(container) },
  {
    initContainers: listOf(container),
    resources,
    overhead: resourceList,
    runtimeClassName: text,
    nodeName: text,
    nodeSelector: textMap,
    affinity: everyField<Affinity>({}, { nodeAffinity, podAffinity, podAntiAffinity: podAffinity }),
    tolerations: listOf(toleration),
    topologySpreadConstraints: listOf(spreadConstraint),
    hostNetwork: boolean,
    hostUsers: boolean,
    volumes: listOf(volume),
    resourceClaims: listOf(named),
    priority: integer,
    priorityClassName: text,
    preemptionPolicy: text,
    schedulerName: text,
    workloadRef: object({}),
    schedulingGroup: object({}),
    schedulingGates: listOf(named),
    activeDeadlineSeconds: integer,
    restartPolicy: text,
  },
);

/** As many as a pod set may have of other volumes. */
const MAX_CLAIM_TEMPLATES = 256;
const natural = where((value) => Number.isSafeInteger(value) && Number(value) >= 0, 'must be 0 or more');
const claimTemplates = everyField<ClaimTemplates>(
  {
    templates: (value) =>
      Array.isArray(value) && value.length > MAX_CLAIM_TEMPLATES
        ? wrong(`must be at most ${MAX_CLAIM_TEMPLATES}`)
        : listOf(object({ name: text, spec: claimSpec }))(value),
    pods: listOf(everyField<OrdinalRange>({ set: text, first: natural, count: natural }, {})),
  },
  {},
);

const claimTemplatesText: Shape = (value) => {
  try {
    return claimTemplates(JSON.parse(value as string));
  } catch {
    return wrong('must be JSON');
  }
};

const notes = object({}, { [CLAIM_TEMPLATES]: claimTemplatesText });
const metadata = object({}, { labels, annotations: (value) => annotations(value) ?? notes(value) });
const podTemplate = everyField<PodTemplate>({ spec: podSpec }, { metadata });

/**
 * A template without errors is a `PodTemplate` with valid labels and annotations, whose quantities parse, are not
 * negative and do not name `pods`. Fields that Berth does not read are left for the API server to judge in the pod.
 */
export function validatePodTemplate(template: unknown, path: string): FieldError[] {
  return check(podTemplate, template, path);
}
