/** Tries the queues, cohorts and flavors in files on a reading of the cluster. Nothing is sent to the cluster. */
import { Core } from '../../admission/index.ts';
import { isWhole } from '../../reports/access.ts';
import type { Timing } from '../../reports/explain/estimator.ts';
import { type QueueChange, queueChangeOf } from '../../reports/explain/queue-change.ts';
import { some } from '../../reports/job-ref.ts';
import type { ClusterReading } from '../cluster/reading.ts';
import type { Session } from '../cluster/session.ts';
import { Failure } from '../failure.ts';
import { type FiledDocument, unreadable } from '../files.ts';
import { applyObjects } from '../simulate/changes.ts';
import { objectsOf } from '../simulate/objects.ts';

export interface QueueTrial {
  /** `objects` has the kind and name of each. */
  readonly change: QueueChange & { readonly objects: readonly string[] };
  /** The cluster as it would then be. */
  readonly reading: ClusterReading;
}

export async function tryQueues(
  session: Session,
  documents: readonly FiledDocument[],
  reading: ClusterReading,
  timing: Timing,
): Promise<QueueTrial> {
  const objects = objectsOf(
    documents.map((filed) => inNamespace(session, filed)),
    session.notes,
  );
  if (!isWhole(reading.access)) {
    throw new Failure(
      'to judge a change of queues takes the right to see the whole cluster, as with the role berth-viewer:',
      [`you may not read ${some([...session.unseen].sort(), 5)}`],
    );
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
