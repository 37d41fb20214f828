import type { Refusal, Tally, Verdict } from './verdict.ts';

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

export function describeRefusal({ podSet, placed, count, nodes, tallies, gaveUp }: Refusal): string {
  const head = `0/${nodes} nodes fit pod set ${JSON.stringify(podSet)}`;
  const parts = [tallies.length > 0 ? `${head}: ${tallies.map(describeTally).join(', ')}` : head];
  if (placed > 0) parts.push(`there is room for only ${placed} of its ${count} pods`);
  if (gaveUp) parts.push('the search for a placement reached its limit');
  return parts.join('; ');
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
