/** The last resort: room that kube-scheduler would make by preempting placeholders. */
import { keyOf } from '../../api/meta.ts';
import type { NodeFilter, View } from '../filters/filter.ts';
import { BETWEEN_PODS } from '../filters/predicates/index.ts';
import { Probe } from '../filters/probe.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { PodSetRequest, PodShape } from '../model/shape.ts';

/** The placeholders that kube-scheduler would preempt for any of these pods. */
export function displaceable(occupants: readonly Occupant[], shapes: readonly PodShape[]): Occupant[] {
  const yields = (priority: number): boolean =>
    shapes.every(({ spec }) => spec.preemptionPolicy !== 'Never' && priority < (spec.priority ?? 0));
  return occupants.filter(({ placeholder, shape }) => placeholder && yields(shape.spec.priority ?? 0));
}

/**
 * Asks with the placeholders out of the way, unless there are none to move. kube-scheduler preempts only on the node
 * that it is trying, so the probes still count the placeholders of every other node.
 */
export function displacing<T>(view: View, gang: readonly PodSetRequest[], ask: (probes: Probe[]) => T): T | undefined {
  if (view.ledger.placeholders.size === 0) return undefined;
  const shapes = gang.map(({ shape }) => shape);
  // Such a claim bars every node while its placeholder runs.
  const wanted = new Set(shapes.flatMap((shape) => exclusiveClaims(view, shape)));
  const displaced = displaceable([...view.ledger.placeholders], shapes).filter(
    ({ shape }) => !exclusiveClaims(view, shape).some((claim) => wanted.has(claim)),
  );
  if (displaced.length === 0) return undefined;
  const byNode = Map.groupBy(displaced, ({ node }) => node);
  const probes = gang.map((request) => {
    const standing = new Map(BETWEEN_PODS.map((factory) => [factory, factory(request.shape, view, shapes)]));
    return (): Probe =>
      new Probe(view, request, shapes, (factory) => {
        const rule = standing.get(factory);
        return rule ? nodeByNode(rule, byNode) : factory(request.shape, view, shapes);
      });
  });
  return view.ledger.without(displaced, () => ask(probes.map((prepare) => prepare())));
}

/** A rule that has counted every placeholder, made to overlook those of the node that it tests. */
function nodeByNode(rule: NodeFilter, displaced: ReadonlyMap<string, readonly Occupant[]>): NodeFilter {
  const shift = (node: NodeInfo, change: 1 | -1): void => {
    for (const { shape, terminating } of displaced.get(node.name) ?? []) {
      // Spread never counted a terminating pod.
      if (!terminating || rule.predicate !== 'PodTopologySpread') rule.track?.(shape, node, change);
    }
  };
  return {
    predicate: rule.predicate,
    test(node) {
      shift(node, -1);
      const causes = rule.test(node);
      shift(node, 1);
      return causes;
    },
    track: rule.track?.bind(rule),
    dependsOn: rule.dependsOn?.bind(rule),
    // Spread's bound rests on counts that preemption may lower.
    limit: rule.predicate === 'PodTopologySpread' ? undefined : rule.limit?.bind(rule),
  };
}

function exclusiveClaims({ storage }: View, { namespace, spec }: PodShape): string[] {
  return (spec.volumes ?? [])
    .flatMap(({ persistentVolumeClaim: use }) => (use ? keyOf({ namespace, name: use.claimName }) : []))
    .filter((key) => storage.get('PersistentVolumeClaim', key)?.spec?.accessModes?.includes('ReadWriteOncePod'));
}
