import { diagnose, PREDICATES } from './diagnosis.ts';
import type { Case } from './oracle.ts';

/** In how many cases kube-scheduler accepted some node, refused all, and refused some node by each filter. */
export function coverage(cases: Case[]): Map<string, number> {
  const counts = new Map(['accepted', 'refused', ...PREDICATES].map((outcome) => [outcome, 0]));
  for (const { feasible, message } of cases) {
    const { rejectedBy, reasons } = diagnose(message);
    const outcomes = [feasible.length > 0 ? 'accepted' : 'refused', ...(rejectedBy ? [rejectedBy] : reasons.keys())];
    for (const outcome of outcomes) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  }
  return counts;
}
