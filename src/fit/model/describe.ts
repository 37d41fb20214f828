import { needsNodesInService } from '../../api/phrases.ts';
import type { Outage, Refusal, Tally, Verdict } from './verdict.ts';

const MAX_CAUSES = 3;

/** A verdict in one line, whose length does not depend on the size of the cluster. */
export function describeVerdict(verdict: Verdict): string {
  switch (verdict.kind) {
    case 'Fits':
      return 'Every pod has room on a node';
    case 'Unknown':
      return `Room cannot be judged: ${verdict.reason}`;
    case 'NotNow':
      return describeRefusal(verdict.refusal);
    case 'Never':
      return `${describeRefusal(verdict.refusal)}; ${whyNever(verdict.refusal)}`;
  }
}

export function describeRefusal(refusal: Refusal): string {
  const parts = refusal.confinement ? byTopology(refusal, refusal.confinement) : byNodes(refusal);
  if (refusal.gaveUp) parts.push('the search for a placement reached its limit');
  if (refusal.outages?.length) parts.push(describeOutages(refusal.outages));
  return parts.join('; ');
}

export function describeOutages(outages: readonly Outage[]): string {
  const states = outages.map(({ state, nodes }) => `${nodes} ${nodes === 1 ? 'is' : 'are'} ${state}`);
  return needsNodesInService(states.join(', '));
}

function byNodes({ podSet, placed, count, nodes, tallies }: Refusal): string[] {
  const head = `0/${nodes} nodes fit pod set ${JSON.stringify(podSet)}`;
  const parts = [tallies.length > 0 ? `${head}: ${tallies.map(describeTally).join(', ')}` : head];
  return placed > 0 ? [...parts, `there is room for only ${placed} of its ${count} pods`] : parts;
}

function byTopology(
  { podSet, placed, count }: Refusal,
  { level, slices }: NonNullable<Refusal['confinement']>,
): string[] {
  const subject = `the ${count} pods of pod set ${JSON.stringify(podSet)}`;
  const sliced = slices.map(({ level, size }) => ` in slices of ${size} to a ${level}`).join(' and');
  const head = level ? `no ${level} has room for ${subject}${sliced}` : `there is no room for ${subject}${sliced}`;
  if (placed >= count) return [`${head} along with the other pod sets and the rules between pods`];
  return [head, `${level ? 'the roomiest has' : 'there is'} room for ${placed}`];
}

function describeTally({ nodes, predicate, causes }: Tally): string {
  const shown = causes.length > MAX_CAUSES ? [...causes.slice(0, MAX_CAUSES), '…'] : causes;
  return shown.length > 0 ? `${nodes} ${predicate} (${shown.join(', ')})` : `${nodes} ${predicate}`;
}

function whyNever({ nodes, placed, tallies }: Refusal): string {
  if (nodes === 0) return 'the cluster has no nodes';
  const isTooLarge = placed === 0 && tallies.some(({ predicate }) => predicate === 'NodeResourcesFit');
  return isTooLarge ? 'no node is large enough, even when empty' : 'waiting for other pods to leave cannot help';
}
