/** Tries the queues, cohorts and flavors in files on a reading of the cluster. Nothing is sent to the cluster. */
import { Core } from '../../admission/index.ts';
import { KUEUE_GROUP } from '../../api/keys.ts';
import { isWhole } from '../../reports/access.ts';
import { type QueueChange, queueChangeOf } from '../../reports/explain/queue-change.ts';
import { some } from '../../reports/job-ref.ts';
import type { ClusterReading } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { Failure } from '../failure.ts';
import { type FiledDocument, unreadable } from '../files.ts';
import { applyObjects } from '../simulate/changes.ts';
import { objectsOf } from '../simulate/objects.ts';

const KINDS: readonly unknown[] = ['ClusterQueue', 'LocalQueue', 'Cohort', 'ResourceFlavor', 'Topology'];

export interface QueueTrial {
  /** `objects` has the kind and name of each. */
  readonly change: QueueChange & { readonly objects: readonly string[] };
  /** The cluster as it would then be. */
  readonly reading: ClusterReading;
}

export function isQueueObject({ document: { apiVersion, kind } }: FiledDocument): boolean {
  return String(apiVersion).startsWith(`${KUEUE_GROUP}/`) && KINDS.includes(kind);
}

export async function tryQueues(
  session: Session,
  documents: readonly FiledDocument[],
  reading: ClusterReading,
  timing: Omit<Parameters<typeof queueChangeOf>[3], 'now'>,
): Promise<QueueTrial> {
  const objects = objectsOf(
    documents.map((filed) => inNamespace(session, filed)),
    session.notes,
  );
  if (!isWhole(reading.access)) {
    throw new Failure('a change of queues can be judged only by a user who may see the whole cluster:', [
      `you may not read ${some([...session.unseen].sort(), 5)}, as the role berth-viewer allows`,
    ]);
  }
  const now = Date.now();
  const before = reading.core.snapshot();
  const changed = Core.from(before);
  await applyObjects(changed, objects, now, session.notes);
  const { change, core } = queueChangeOf(before, changed.snapshot(), reading.access, { ...timing, now });
  return {
    change: { objects: objects.map(({ resource, key }) => `${resource.kind} ${key}`), ...change },
    reading: { ...reading, core },
  };
}

/** As kubectl would place it. */
function inNamespace(session: Session, filed: FiledDocument): FiledDocument {
  const { file, document } = filed;
  if (document.kind !== 'LocalQueue') return filed;
  const metadata = Object(document.metadata);
  const namespace = metadata.namespace || session.namespace;
  if (session.flags.namespace !== undefined && namespace !== session.namespace)
    throw unreadable(
      file,
      `LocalQueue ${metadata.name} is for namespace ${namespace}, but -n names ${session.namespace}`,
    );
  return { file, document: { ...document, metadata: { ...metadata, namespace } } };
}
