/** The last resort: room that kube-scheduler would make by preempting placeholders. */
import { keyOf } from '../../api/meta.ts';
import type { NodeFilter, Tracker, View } from '../filters/filter.ts';
import type { FilterMaker } from '../filters/filters.ts';
import { BETWEEN_PODS } from '../filters/predicates/index.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';
import { Pace } from '../model/task.ts';

/** The work of judging one placeholder. */
const PLACEHOLDER_WORK = 10;

/** The placeholders that kube-scheduler would preempt for any of these pods. */
export function displaceable(occupants: readonly Occupant[], shapes: readonly PodShape[]): Occupant[] {
  const yields = (priority: number): boolean =>
    shapes.every(({ spec }) => spec.preemptionPolicy !== 'Never' && priority < (spec.priority ?? 0));
  return occupants.filter(({ placeholder, shape }) => placeholder && yields(shape.spec.priority ?? 0));
}

/**
 * Asks with the placeholders out of the way, unless there are none to move. kube-scheduler preempts only on the node
 * that it is trying, so filters that are made with `make` still count the placeholders of every other node.
 */
export function displacing<T>(
  view: View,
  gang: readonly PodSetRequest[],
  ask: (make: FilterMaker) => T,
): T | undefined {
  const { ledger } = view;
  if (ledger.placeholders.size === 0) return undefined;
  const shapes = [...new Set(gang.map(({ shape }) => shape))];
  ledger.budget.count(ledger.placeholders.size * (PLACEHOLDER_WORK + shapes.length));
  // Such a claim bars every node while its placeholder runs.
  const wanted = new Set(shapes.flatMap((shape) => exclusiveClaims(view, shape)));
  const displaced = displaceable([...ledger.placeholders], shapes).filter(
    ({ shape }) => wanted.size === 0 || !exclusiveClaims(view, shape).some((claim) => wanted.has(claim)),
  );
  if (displaced.length === 0) return undefined;
  const repelling = displaced.map(({ shape }) => shape).filter(({ spec }) => spec.affinity?.podAntiAffinity);
  const make: FilterMaker = (factory, shape, others) => {
    if (!BETWEEN_PODS.includes(factory)) return factory(shape, view, others);
    // A rule that would have nothing to check without the placeholders is still needed if one of them repels the pod.
    const rule = factory(shape, view, others) ?? factory(shape, view, repelling);
    return rule && nodeByNode(view, rule, displaced);
  };
  return ledger.without(displaced, () => ask(make));
}

/** A rule that is told of the lifted placeholders, and made to overlook those of the node that it tests. */
function nodeByNode({ ledger }: View, rule: NodeFilter, displaced: readonly Occupant[]): NodeFilter {
  const isSpread = rule.predicate === 'PodTopologySpread';
  const byNode = new Map<NodeInfo, { track: Tracker; pods: number }[]>();
  const overlooking = <T>(node: NodeInfo, ask: () => T): T => {
    const own = byNode.get(node) ?? [];
    ledger.budget.count(1 + 2 * own.length);
    for (const { track, pods } of own) track(node, -pods);
    const answer = ask();
    for (const { track, pods } of own) track(node, pods);
    return answer;
  };
  return {
    predicate: rule.predicate,
    *prepare() {
      if (rule.prepare) yield* rule.prepare();
      const pace = new Pace(ledger.budget);
      for (const { node: name, shape, terminating, pods = 1 } of displaced) {
        if (pace.after(PLACEHOLDER_WORK)) yield;
        const node = ledger.node(name);
        // Spread never counts a terminating pod.
        const track = terminating && isSpread ? undefined : rule.tracker?.(shape);
        if (!node || !track) continue;
        track(node, pods);
        byNode.set(node, [...(byNode.get(node) ?? []), { track, pods }]);
      }
    },
    test: (node) => overlooking(node, () => rule.test(node)),
    inARow: (node) => overlooking(node, () => rule.inARow?.(node) ?? Infinity),
    tracker: rule.tracker?.bind(rule),
    dependsOn: rule.dependsOn?.bind(rule),
    // Spread's bound rests on counts that preemption may lower.
    limit: isSpread ? undefined : rule.limit?.bind(rule),
  };
}

function exclusiveClaims({ storage }: View, { namespace, spec }: PodShape): string[] {
  return (spec.volumes ?? [])
    .flatMap(({ persistentVolumeClaim: use }) => (use ? keyOf({ namespace, name: use.claimName }) : []))
    .filter((key) => storage.get('PersistentVolumeClaim', key)?.spec?.accessModes?.includes('ReadWriteOncePod'));
}
