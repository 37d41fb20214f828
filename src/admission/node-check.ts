/** Puts a Workload's pods, as they will be on the chosen flavors, to the fit engine. */
import { flavorInjection, identityInjection, inject, jobControllerLabels } from '../api/injection.ts';
import { ELASTIC } from '../api/keys.ts';
import type { ResourceFlavor, Workload } from '../api/kueue/index.ts';
import { controllerOf, keyOf, type Labels } from '../api/meta.ts';
import { podSetsOf } from '../api/workload-state.ts';
import type { RefusedGang } from '../fit/changes.ts';
import { describeRefusal, describeVerdict } from '../fit/describe.ts';
import type { Occupancy, SetReservation } from '../fit/occupancy.ts';
import { type Placement, type PodSetRequest, type PodShape, shapeOf } from '../fit/shape.ts';
import type { Never, NotNow, Verdict } from '../fit/verdict.ts';
import type { Catalog, Policy } from './catalog.ts';
import type { PodSetDemand } from './demand.ts';
import { type FitPolicy, fitPolicy, isBinding } from './flavor-policy.ts';

/** A pod set with its flavors. */
export interface Choice {
  readonly demand: PodSetDemand;
  readonly flavors: readonly ResourceFlavor[];
}

export interface Member extends PodSetRequest, FitPolicy {
  /** The shape before anything learnt from a real pod. */
  readonly expected: PodShape;
  readonly flavors: readonly ResourceFlavor[];
}

export type NodeAnswer =
  | { readonly kind: 'go'; readonly verdict: Verdict | undefined; readonly reservations: readonly SetReservation[] }
  | ({ readonly kind: 'refused'; readonly message: string } & RefusedGang);

export interface Surroundings {
  readonly catalog: Catalog;
  readonly policy: Policy;
  readonly occupancy: Occupancy;
}

/** The pod sets whose nodes are checked, or a key on which two of a pod set's flavors disagree. */
export function gangOf(
  { catalog, policy, occupancy }: Surroundings,
  workload: Workload,
  clusterQueue: string,
  choices: readonly Choice[],
): Member[] | { conflict: string } {
  const gang: Member[] = [];
  for (const { demand, flavors } of choices) {
    const base = shapeOn(demand, flavors);
    if ('conflict' in base) return base;
    const { mode, elastic } = fitPolicy(flavors, catalog, policy);
    if (mode === 'off' || demand.count === 0) continue;
    const { name, count } = demand;
    const labels = labelsOf(workload, name, clusterQueue);
    const expected = { ...base, namespace: workload.metadata.namespace ?? '', labels };
    const shape = occupancy.lessons.informed(keyOf(workload.metadata), name, expected);
    gang.push({ name, count, shape, expected, flavors, mode, elastic });
  }
  return gang;
}

/** Only pod sets on fixed, enforced capacity can hold the Workload back. The verdict speaks of them all. */
export function checkNodes({ occupancy }: Surroundings, gang: readonly Member[]): NodeAnswer {
  if (gang.length === 0) return { kind: 'go', verdict: undefined, reservations: [] };
  const { engine } = occupancy;
  const whole = engine.check(gang);
  if (whole.kind === 'Fits' || whole.kind === 'Unknown') {
    return { kind: 'go', verdict: whole, reservations: reservationsFor(occupancy, gang, whole.placement) };
  }
  const binding = gang.filter(isBinding);
  const part = binding.length === gang.length ? whole : engine.check(binding);
  if (part.kind === 'NotNow' || part.kind === 'Never') return refusal(occupancy, binding, part);
  const reason = `an autoscaler may add nodes; for now ${describeRefusal(whole.refusal)}`;
  const verdict: Verdict = gang.some(({ elastic }) => elastic) ? { kind: 'Unknown', reason } : whole;
  return { kind: 'go', verdict, reservations: reservationsFor(occupancy, binding, part.placement) };
}

/** For a Workload that lacks quota anyway: whether the nodes could never hold it. */
export function checkNever({ occupancy }: Surroundings, gang: readonly Member[]): NodeAnswer | undefined {
  const binding = gang.filter(isBinding);
  const never = binding.length > 0 ? occupancy.engine.never(binding) : undefined;
  return never && refusal(occupancy, binding, never);
}

/** Without a placement, the slots are housed afresh. */
export function reservationsFor(
  { engine }: Occupancy,
  gang: readonly Member[],
  placement?: Placement,
): SetReservation[] {
  return gang.map((member, index) => ({
    name: member.name,
    count: member.count,
    shape: member.expected,
    steered: isBinding(member) && engine.doubt(member.shape) === undefined,
    nodes: placement?.[index],
  }));
}

function refusal(occupancy: Occupancy, gang: readonly Member[], verdict: NotNow | Never): NodeAnswer {
  const stuck = gang.find(({ name }) => name === verdict.refusal.podSet);
  const notes = [describeVerdict(verdict)];
  if (stuck && stuck.shape !== stuck.expected)
    notes.push('its real pods differed from the template when it last started');
  const bare = verdict.kind === 'Never' && stuck?.flavors.find((flavor) => hasNoNodes(occupancy, flavor));
  if (bare) {
    notes.push(`flavor ${bare.metadata.name} has no nodes: if an autoscaler adds them, annotate it ${ELASTIC}: "true"`);
  }
  return {
    kind: 'refused',
    verdict,
    shapes: gang.map(({ shape }) => shape),
    counts: gang.map(({ count }) => count),
    message: notes.join('; '),
  };
}

function hasNoNodes({ engine }: Occupancy, flavor: ResourceFlavor): boolean {
  const anyPod = { containers: [], nodeSelector: flavor.spec?.nodeLabels, tolerations: [{ operator: 'Exists' }] };
  return engine.now.sites.of(anyPod).eligible.length === 0;
}

function shapeOn(demand: PodSetDemand, flavors: readonly ResourceFlavor[]): PodShape | { conflict: string } {
  const key = flavors.map(({ metadata }) => metadata.name).join();
  let shape = demand.onFlavors.get(key);
  if (!shape) {
    const pod = inject({ spec: demand.pod }, flavors.map(flavorInjection));
    shape = 'conflict' in pod ? pod : shapeOf('', {}, pod.spec);
    demand.onFlavors.set(key, shape);
  }
  return shape;
}

function labelsOf(workload: Workload, podSet: string, clusterQueue: string): Labels {
  const owner = controllerOf(workload.metadata);
  const isJob = owner?.apiVersion === 'batch/v1' && owner.kind === 'Job';
  return {
    ...(isJob && jobControllerLabels(owner.name, owner.uid)),
    ...podSetsOf(workload).find(({ name }) => name === podSet)?.template.metadata?.labels,
    ...identityInjection(workload, podSet, clusterQueue).labels,
  };
}
