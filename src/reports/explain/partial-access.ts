/** What to say when the cluster is seen only in part. A Workload's status then counts for more than the judgement. */

import { lacksHeadroom } from '../../api/phrases.ts';
import { type Access, isWhole } from '../access.ts';
import type { Explanation, Summary } from '../explanation.ts';
import { UNTOLD } from '../status/summary.ts';

export type Findings = Omit<Explanation, 'job'>;

const UNJUDGED: Summary = { outlook: 'Unknown', summary: 'would be queued; its quota and nodes cannot be judged' };

export function ofDraft(judged: Findings | undefined, access: Access): Findings {
  if (!judged || isWhole(access)) return judged ?? UNJUDGED;
  if (judged.outlook !== 'Never') return { ...judged, summary: `${judged.summary}, as far as can be seen` };
  if (isProof(judged, access)) return judged;
  return { ...judged, outlook: 'Unknown', summary: judged.summary.replace('cannot start', 'seems unable to start') };
}

/** `isAvoiding` is whether its status names a source of nodes that is still avoided. */
export function ofSubmitted(
  judged: Findings | undefined,
  told: Summary,
  access: Access,
  isAvoiding: boolean,
): Findings {
  if (!judged) return told;
  // A status names only the first few sources, so the core may not have learnt of all that are avoided.
  if (isAvoiding && (judged.outlook === 'Starts' || judged.outlook === 'Preempts')) return told;
  if (!access.autoscalers && !judged.quota?.length && told.details?.some(lacksHeadroom)) return told;
  const said = (told.details ?? []).map((detail) => `The controller says: ${detail}`);
  const withTold = { ...judged, details: [...(judged.details ?? []), ...said] };
  // The defaults may charge a job more, or let it preempt where the controller's settings do not.
  if (access.assumesSettings && told.outlook === 'Waits' && told.summary !== UNTOLD) {
    if (judged.outlook === 'Never' && !judged.nodes?.length) return told;
    if (judged.outlook === 'Preempts' && isWhole(access)) return withTold;
  }
  if (isWhole(access)) return judged.outlook === 'Starts' ? withTold : judged;
  if (judged.outlook === 'Never') return told.outlook === 'Never' || isProof(judged, access) ? judged : told;
  return told.outlook === 'Never' || !(judged.quota?.length || judged.nodes?.length) ? told : withTold;
}

/** Unseen settings may charge a job less, and an unseen autoscaler may bring it nodes. */
function isProof({ nodes = [] }: Findings, access: Access): boolean {
  return access.settings && (access.autoscalers || nodes.length === 0);
}
