/** The `fairSharing` part of the status of queues and cohorts. */

import type { Configuration } from '../../api/configuration/index.ts';
import type { LocalQueue, LocalQueueStatus } from '../../api/kueue/index.ts';
import { timestamp } from '../../api/meta.ts';
import { formatAmount } from '../../api/quantity.ts';
import type { LocalQueueView } from '../../reports/view/queues.ts';

export interface Share {
  weightedShare: number;
}

const MAX_INT64 = '9223372036854775807';
/** What the largest int64 is parsed as. It is one too large to be sent back. */
const MAX_SHARE = Number(MAX_INT64);

const { rawJSON } = JSON as JSON & { rawJSON(text: string): object };

export function shareStatus({ fairSharing }: Configuration, owner: { share: number } | undefined): Share | undefined {
  return fairSharing && owner && { weightedShare: Math.min(Math.ceil(owner.share), MAX_SHARE) };
}

/** A share as it must be serialised. Compare the plain one with what the server returns. */
export function onTheWire(share: Share | undefined): object | undefined {
  return share?.weightedShare === MAX_SHARE ? { ...share, weightedShare: rawJSON(MAX_INT64) } : share;
}

export function consumptionStatus(
  config: Configuration,
  object: LocalQueue,
  { consumption, clusterQueue }: LocalQueueView,
): LocalQueueStatus['fairSharing'] {
  // The status is the only copy of the history until the meter has read it.
  if (!consumption) return config.admissionFairSharing && object.status?.fairSharing;
  const covered = clusterQueue?.object?.spec?.resourceGroups?.flatMap(({ coveredResources }) => coveredResources) ?? [];
  const idle = covered.map((name): [string, number] => [name, 0]);
  const amounts = [...idle, ...consumption.amounts].map(([name, amount]) => [name, formatAverage(name, amount)]);
  return {
    // The schema requires a share, though a LocalQueue borrows nothing.
    weightedShare: 0,
    admissionFairSharingStatus: {
      consumedResources: Object.fromEntries(amounts),
      lastUpdate: timestamp(consumption.at),
    },
  };
}

/** To a thousandth of a core or of a unit, where a number is that precise. */
function formatAverage(resource: string, amount: number): string {
  const thousandths = Math.round(amount * 1000);
  const isWhole = resource === 'cpu' || thousandths % 1000 === 0 || !Number.isSafeInteger(thousandths);
  return isWhole ? formatAmount(resource, Math.round(amount)) : `${thousandths}m`;
}
