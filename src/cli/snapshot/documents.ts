/** A live cluster as manifests, cut down to what decides who runs. A job is saved as its Workload. */
import type { Core } from '../../admission/index.ts';
import type { Pod, PodSpec } from '../../api/core.ts';
import { JOB_UID, MANAGED, POD_GROUP_NAME, POD_SET, QUEUE_NAME } from '../../api/keys.ts';
import type { Workload } from '../../api/kueue/index.ts';
import { apiVersionOf, type KubeObject, keyOf, type Labels } from '../../api/meta.ts';
import { schedulingView } from '../../api/scheduling-view.ts';
import { is, podSetsOf } from '../../api/workload-state.ts';
import { filtered } from '../../jobs/workload.ts';
import { some } from '../../reports/job-ref.ts';
import { policyOf } from '../cluster/policy.ts';
import { readCluster } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { Failure } from '../failure.ts';
import type { Document } from '../files.ts';
import type { Tuning } from '../settings/flags.ts';
import { CLUSTER_RESOURCES, noNewNodes, objectOf } from '../simulate/objects.ts';
import { allowedFields, kept } from './allowed-fields.ts';
import { configurationDocument, headerDocument } from './header.ts';

const OWN_LABELS = [
  JOB_UID,
  MANAGED,
  POD_GROUP_NAME,
  POD_SET,
  QUEUE_NAME,
  'leaderworkerset.sigs.k8s.io/name',
  'pod-template-hash',
];

export interface KindedObject {
  readonly kind: string;
  readonly object: KubeObject;
}

export async function takeSnapshot(session: Session): Promise<{ documents: Document[]; notes: string[] }> {
  const policy = await policyOf(session);
  const { core, caches, access } = await readCluster(session, policy, true);
  const unseen = `for lack of permission: ${some([...session.unseen].sort(), 8)}`;
  if (!access.queues || !access.workloads || !access.nodes)
    throw new Failure('it takes the right to list all queues, Workloads, nodes and pods', [`not seen, ${unseen}`]);
  const live = core
    .snapshot()
    .events.flatMap((event) => ('key' in event && event.object ? event : [])) as KindedObject[];
  const isLive = new Set(live.map(({ object }) => object.metadata.uid));
  const { documents, invalid } = documentsOf([
    ...live,
    ...caches.workloadPriorityClasses.values().map((object) => ({ kind: 'WorkloadPriorityClass', object })),
    ...caches.workloads
      .values()
      .filter(({ metadata }) => !isLive.has(metadata.uid))
      .map((object) => ({ kind: 'Workload', object })),
  ]);
  const notes = [
    ...(session.unseen.size > 0 ? [`Not seen, ${unseen}`] : []),
    ...(policy.assumedBecause ? [`The default settings stand in, as ${policy.assumedBecause}`] : []),
    ...session.notes,
    ...autoscalersOf(core).map(noNewNodes),
    ...(invalid.length > 0 ? [`Left out, as invalid: ${some(invalid)}`] : []),
  ];
  const header = headerDocument({ takenAt: Date.now(), tuning: policy as unknown as Tuning, notes });
  return { documents: [header, configurationDocument(policy.config), ...documents].map(plain), notes };
}

/** The allowed fields of the objects, by kind and name. An object that could not be read back is named in `invalid`. */
export function documentsOf(objects: readonly KindedObject[]): { documents: Document[]; invalid: string[] } {
  const words = new Set([...OWN_LABELS, ...objects.flatMap(wordsOfRules)]);
  const fields = allowedFields((labels: Labels) => filtered(labels, (key) => words.has(key)));
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  const documents: Document[] = [];
  const invalid: string[] = [];
  for (const resource of CLUSTER_RESOURCES) {
    const { kind } = resource;
    const allowed = fields[kind];
    const byKey = new Map(byKind.get(kind)?.map(({ object }) => [keyOf(object.metadata), object]));
    for (const key of allowed ? [...byKey.keys()].sort() : []) {
      try {
        const whole = byKey.get(key) as KubeObject;
        const object = kept(kind === 'Workload' ? withoutIdleVolumes(whole as Workload) : whole, allowed ?? {});
        const document = plain({ apiVersion: apiVersionOf(resource), kind, ...Object(object) });
        objectOf({ file: '', document }, 0);
        documents.push(document);
      } catch {
        invalid.push(`${kind} ${key}`);
      }
    }
  }
  return { documents, invalid };
}

/** A volume that has no bearing on placement is often named after the Secret that it mounts. */
function withoutIdleVolumes(workload: Workload): Workload {
  const podSets = podSetsOf(workload).map(({ template, ...podSet }) => ({
    ...podSet,
    template: { ...template, spec: { ...template.spec, volumes: schedulingView(template.spec).volumes } },
  }));
  return { ...workload, spec: { ...workload.spec, podSets } };
}

/** Among these are the keys of all the labels by which pods select pods, or have their ranks. */
function wordsOfRules({ kind, object }: KindedObject): string[] {
  const rulesOf = (spec: PodSpec | undefined): unknown => [spec?.affinity, spec?.topologySpreadConstraints];
  const podSets = kind === 'Workload' && !is(object as Workload, 'Finished') ? podSetsOf(object as Workload) : [];
  const rules = [
    kind === 'Pod' && rulesOf((object as Pod).spec),
    podSets.map(({ template, topologyRequest }) => [rulesOf(template?.spec), topologyRequest]),
  ];
  return JSON.stringify(rules).split('"');
}

function autoscalersOf({ catalog }: Core): string[] {
  return [catalog.hasAutoscaler ? 'Cluster Autoscaler' : [], catalog.nodePools.size > 0 ? 'Karpenter' : []].flat();
}

/** As it reads back from a file. */
function plain(document: Document): Document {
  return JSON.parse(JSON.stringify(document));
}
