import type { Session } from '../cluster/session.ts';
import { takeSnapshot } from '../snapshot/documents.ts';
import { clusterOf, type StartingCluster } from './cluster-files.ts';

const SOURCE = 'the cluster';

/** It goes by way of a snapshot, so a simulation from a saved one cannot differ. */
export async function readLiveCluster(session: Session): Promise<StartingCluster> {
  const { documents } = await takeSnapshot(session);
  const filed = documents.map((document) => ({ file: SOURCE, document }));
  return clusterOf(filed, { fit: session.flags.fit }, SOURCE);
}
