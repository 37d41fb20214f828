/** Why flavors were passed over, and how that reads. */
import { noFlavorFor, QUOTA_WITHHELD, quotaInUse, quotaTooSmall } from '../../api/phrases.ts';
import { formatAmount } from '../../api/quantity.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import type { MissingRoom, NodesFit, Wait } from '../queues/wait.ts';
import { type FlavorResource, type QuotaCell, splitFlavorResource } from '../quota/quota-tree.ts';
import type { QuotaViolation } from '../state/resource-quotas/check.ts';

const MAX_NODE_CAUSES = 3;
const MAX_CAUSES = 8;

export type Cause = {
  readonly podSet: string;
} /** The pod set cannot use the flavor, whatever changes in the cluster. */ & (
  | { readonly kind: 'mismatch'; readonly text: string }
  | {
      readonly kind: 'quota';
      readonly text: string;
      readonly short?: { flavorResource: FlavorResource; amount: number };
      /** It asks for more than the queue could have with its whole cohort tree idle. */
      readonly isBeyondReach?: boolean;
      readonly preemptible?: Wait['preemptible'];
    }
  | QuotaViolation
  | {
      readonly kind: 'nodes';
      readonly text: string;
      readonly flavor: string | undefined;
      readonly gang: RefusedGang & {
        readonly headroomAt?: number | undefined;
        readonly isInDoubt?: boolean;
        readonly shortfall?: string | undefined;
      };
      readonly missingRoom: MissingRoom | undefined;
    }
);

export function quotaCause(podSet: string, cell: QuotaCell, amount: number, preemptible: Wait['preemptible']): Cause {
  const [flavor, resource] = splitFlavorResource(cell.flavorResource);
  const show = (value: number): string => formatAmount(resource, value);
  const isBeyondReach = amount > cell.ceiling;
  const text = isBeyondReach
    ? quotaTooSmall(resource, flavor, show(amount), show(cell.ceiling))
    : quotaInUse(resource, flavor, show(amount - Math.max(0, cell.available)));
  return {
    kind: 'quota',
    podSet,
    text,
    short: { flavorResource: cell.flavorResource, amount },
    isBeyondReach,
    preemptible,
  };
}

export function withheldCause(podSet: string): Cause {
  return { kind: 'quota', podSet, text: QUOTA_WITHHELD };
}

export function waitFor(causes: readonly Cause[]): Wait {
  const violation = causes.find((cause) => cause.kind === 'resourceQuota');
  if (!violation) return waitForFlavors(causes);
  const others = causes.filter(({ kind }) => kind !== 'resourceQuota');
  const wait = others.length > 0 ? waitForFlavors(others) : undefined;
  // One namespace's limit lays no claim to what all share, and by itself keeps nobody behind it waiting.
  return {
    ...wait,
    reason: 'Pending',
    message: wait ? `${violation.text}; ${wait.message}` : violation.text,
    isHopeless: violation.isBeyondReach || wait?.isHopeless === true,
    overResourceQuota: violation.podSets,
    preemptible: undefined,
    missingRoom: undefined,
  };
}

function waitForFlavors(causes: readonly Cause[]): Wait {
  const ofNodes = causes.filter((cause) => cause.kind === 'nodes');
  const ofQuota = causes.filter((cause) => cause.kind === 'quota');
  const shortOf = ofQuota.flatMap(({ short }) => short ?? []);
  const lacksQuota = ofQuota.length > 0;
  const lacksRoom = ofNodes.some(({ gang }) => gang.verdict.kind === 'NotNow');
  const isNever = ofNodes.length > 0 && !lacksQuota && !lacksRoom;
  const texts = causes.map((cause) => (cause.kind === 'nodes' ? labelled(cause) : cause.text));
  const [only] = ofNodes;
  const headroomAt = ofNodes.flatMap(({ gang }) => gang.headroomAt ?? []);
  const nodesFit: NodesFit | undefined =
    only && (isNever || lacksRoom)
      ? {
          kind: isNever ? 'Never' : 'NotNow',
          message: ofNodes.length === 1 ? only.text : listed(ofNodes.map(labelled), MAX_NODE_CAUSES),
        }
      : undefined;
  return {
    reason: 'Pending',
    message: noFlavorFor(causes[0]?.podSet ?? '', listed(texts, MAX_CAUSES)),
    nodesFit,
    blocks: !isNever,
    isHopeless: !lacksRoom && ofQuota.every(({ isBeyondReach }) => isBeyondReach),
    lacksQuota,
    shortOf: shortOf.length === ofQuota.length ? shortOf : undefined,
    preemptible: ofQuota.find(({ preemptible }) => preemptible)?.preemptible,
    refused: ofNodes.map(({ gang }) => gang),
    headroomAt: headroomAt.length > 0 ? Math.min(...headroomAt) : undefined,
    missingRoom: ofNodes.find(({ missingRoom }) => missingRoom)?.missingRoom,
  };
}

function labelled({ flavor, text }: { flavor: string | undefined; text: string }): string {
  return flavor === undefined ? text : `flavor ${flavor}: ${text}`;
}

function listed(texts: readonly string[], most: number): string {
  const distinct = [...new Set(texts)].sort();
  const more = distinct.length > most ? [`and ${distinct.length - most} more`] : [];
  return [...distinct.slice(0, most), ...more].join(', ');
}
