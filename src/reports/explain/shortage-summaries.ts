/** A refusal in a few words. */
import type { ClusterQueueInfo } from '../../admission/queues/queue-info.ts';
import type { NodeShortage } from '../explanation.ts';
import { some } from '../job-ref.ts';
import { NODES_IN_SERVICE, ROOM_OR_NEW_NODES } from '../status/summary.ts';
import type { Shortages } from './shortages.ts';

const UNWELL = ['not ready', 'unreachable', 'under pressure'];

/** Follows "waits for". */
export function lacked({ quota, nodes, headroom, needsNewNodes, resourceQuota }: Shortages): string {
  const curable = nodes.filter(({ verdict }) => verdict === 'NotNow');
  const lacksQuota = quota.some(({ isBeyondReach }) => !isBeyondReach);
  const mayGrow = headroom.some(({ sources }) => sources.length > 0);
  const onNodes = needsNewNodes ? 'new nodes' : mayGrow ? ROOM_OR_NEW_NODES : 'room on the nodes';
  const room = curable.every(({ outages }) => outages?.length) ? inService(curable) : onNodes;
  // With none of these, it is free quota that is kept for another job.
  const [first = 'quota', ...more] = [resourceQuota?.name, lacksQuota && 'quota', curable.length > 0 && room].filter(
    (part) => typeof part === 'string',
  );
  return some([first, ...more.map((part) => `for ${part}`)]);
}

function inService(shortages: readonly NodeShortage[]): string {
  const [only, ...more] = shortages.flatMap(({ outages = [] }) => outages);
  const isOneUnwell = only?.nodes === 1 && more.length === 0 && UNWELL.includes(only.state);
  return isOneUnwell ? `node ${only.names[0]} to recover` : NODES_IN_SERVICE;
}

export function whyNever({ name }: ClusterQueueInfo, { quota, nodes, headroom, resourceQuota }: Shortages): string {
  if (resourceQuota?.isBeyondReach) return `cannot start: ${resourceQuota.name} would refuse its pods`;
  if (headroom.some(({ sources }) => sources.some(({ avoided }) => avoided?.isPassing !== false)))
    return 'cannot start: the nodes could never hold all its pods, even with all that can be added';
  if (nodes.some(({ placed }) => placed > 0)) return 'cannot start: the nodes could never hold all its pods';
  if (nodes.length > 0) return 'cannot start: it fits no node';
  if (quota.length > 0) return `cannot start: it asks for more than ClusterQueue ${name} could ever grant`;
  return `cannot start: no flavor of ClusterQueue ${name} suits it`;
}
