/** The holds that a leader has published, for a core that has only the objects to go on. */
import type { NodeHold } from '../../../api/outlook.ts';
import type { Occupant } from '../../../fit/ledger/ledger.ts';
import { Budget, OutOfWork } from '../../../fit/model/budget.ts';
import type { Placement, PodSetRequest, PodShape } from '../../../fit/model/shape.ts';
import { DECISION_WORK } from '../../flavors/assessment.ts';
import type { State } from '../../state/state.ts';
import { planHold } from './plan.ts';

/** Leaves no room for another pod on its node. */
const FENCE: PodShape = { namespace: '', labels: {}, spec: { containers: [] }, requests: new Map([['pods', 2 ** 30]]) };

/** Where the gang goes on the nodes that are named. If those will not do, as when some are left out, it is planned anew. */
export function planPublishedHold(state: State, gang: readonly PodSetRequest[], hold: NodeHold): Placement | undefined {
  const { engine } = state.occupancy;
  const { ledger } = engine;
  const named = new Set(hold.nodes.flatMap((name) => ledger.node(name) ?? []));
  const fences = ledger.nodes.flatMap((node): Occupant[] =>
    node && !named.has(node) ? [{ node: node.name, shape: FENCE, isPending: true }] : [],
  );
  const within = (plan: () => Placement | undefined): Placement | undefined =>
    state.within(new Budget(DECISION_WORK), plan);
  try {
    return (
      ledger.with(fences, () => within(() => ledger.withEmptied([...named], () => engine.place(gang)))) ??
      within(() => planHold(state, gang))
    );
  } catch (error) {
    if (error instanceof OutOfWork) return undefined;
    throw error;
  }
}
