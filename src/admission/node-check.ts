/** Puts a Workload's pods, as they will be on the chosen flavors, to the fit engine. */

import { checkInjections, flavorInjection, identityInjection, inject, jobControllerLabels } from '../api/injection.ts';
import { ELASTIC } from '../api/keys.ts';
import type { ResourceFlavor, Workload } from '../api/kueue/index.ts';
import { controllerOf, keyOf, type Labels } from '../api/meta.ts';
import { is, isReserved, podSetsOf } from '../api/workload-state.ts';
import type { RefusedGang } from '../fit/changes.ts';
import { describeRefusal, describeVerdict } from '../fit/describe.ts';
import type { Occupancy, SetReservation } from '../fit/occupancy.ts';
import { type Placement, type PodSetRequest, type PodShape, shapeOf } from '../fit/shape.ts';
import type { Never, NotNow, Verdict } from '../fit/verdict.ts';
import type { Catalog, Policy } from './catalog.ts';

import type { PodSetDemand } from './demand.ts';
import { type FitPolicy, fitPolicy, isBinding } from './flavor-policy.ts';
import { type Shortfall, shortfallOf } from './shortfall.ts';

/** A pod set with its flavors. */
export interface Choice {
  readonly demand: PodSetDemand;
  readonly flavors: readonly ResourceFlavor[];
}

export interface Member extends PodSetRequest, FitPolicy {
  /** The shape before anything learnt from a real pod. */
  readonly expected: PodShape;
  readonly flavors: readonly ResourceFlavor[];
  /** Set where NodePools could add nodes, but not for all of its pods. */
  readonly shortfall: Shortfall | undefined;
  /** The check that has yet to get it nodes. Until then it takes no room, or its booking would count twice. */
  readonly awaits: string | undefined;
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
  const checks = isReserved(workload) ? (workload.status?.admissionChecks ?? []) : [];
  const isPassed = (check: string | undefined): boolean =>
    is(workload, 'Admitted') !== undefined || checks.some(({ name, state }) => name === check && state === 'Ready');
  const gang: Member[] = [];
  for (const { demand, flavors } of choices) {
    const { name, count } = demand;
    const base = shapeOn(demand, flavors);
    if ('conflict' in base) return base;
    const { mode, elasticity } = fitPolicy(flavors, clusterQueue, catalog, policy);
    if (mode === 'off' || count === 0) continue;
    const template = { metadata: { labels: labelsOf(workload, name, clusterQueue) }, spec: base.spec };
    const pod = checks.length > 0 ? inject(template, checkInjections(checks, name)) : template;
    if ('conflict' in pod) return pod;
    const namespace = workload.metadata.namespace ?? '';
    const expected = { ...base, namespace, labels: pod.metadata?.labels ?? {}, spec: pod.spec };
    const shape = occupancy.lessons.informed(keyOf(workload.metadata), name, expected);

    const provisioner = elasticity.kind === 'open' ? elasticity.provisioner : undefined;
    const awaits = isPassed(provisioner) ? undefined : provisioner;
    gang.push({ name, count, shape, expected, flavors, mode, elasticity, shortfall: undefined, awaits });
  }
  if (catalog.nodePools.size === 0) return gang;
  return gang.map((member) => ({ ...member, shortfall: shortfallOf(member, gang, occupancy.engine, policy) }));
}

/** The pods that can hold a Workload back: those that must find room on the nodes that exist. */
export function bindingPart(gang: readonly Member[]): Member[] {
  return gang.flatMap((member) => {
    if (isBinding(member)) return member;
    return member.mode === 'enforce' && member.shortfall ? { ...member, count: member.shortfall.pods } : [];
  });
}

/** The verdict speaks of all the pods, though only the binding part can be refused. */
export function checkNodes(around: Surroundings, gang: readonly Member[]): NodeAnswer {
  if (gang.length === 0) return { kind: 'go', verdict: undefined, reservations: [] };
  const { occupancy } = around;
  const { engine } = occupancy;
  const awaited = gang.find(({ awaits }) => awaits)?.awaits;
  const whole: Verdict = awaited
    ? { kind: 'Unknown', reason: `AdmissionCheck ${awaited} asks an autoscaler for the nodes` }
    : engine.check(gang);
  if (!awaited && (whole.kind === 'Fits' || whole.kind === 'Unknown')) {
    return { kind: 'go', verdict: whole, reservations: reservationsFor(occupancy, gang, whole.placement) };
  }
  const binding = bindingPart(gang);
  const isAll = binding.length === gang.length && binding.every(({ count }, index) => count === gang[index]?.count);
  const part = isAll ? whole : engine.check(binding);
  if (part.kind === 'NotNow' || part.kind === 'Never') return refusal(around, binding, part);
  // A pod that waits for a new node has first call on it.
  const owed = gang.filter((member) => isBinding(member) || (member.mode === 'enforce' && !member.awaits));
  const placement = owed.map(({ name }) => part.placement?.[binding.findIndex((each) => each.name === name)] ?? []);
  return { kind: 'go', verdict: hedged(gang, whole), reservations: reservationsFor(occupancy, owed, placement) };
}

/** A lack of room that new nodes may cure is no refusal. */
function hedged(gang: readonly Member[], verdict: Verdict): Verdict {
  if (verdict.kind === 'Fits' || verdict.kind === 'Unknown') return verdict;
  const mayGrow = gang.some(
    ({ elasticity, shortfall, count }) => elasticity.kind !== 'fixed' && shortfall?.pods !== count,
  );
  const reason = `an autoscaler may add nodes; for now ${describeRefusal(verdict.refusal)}`;
  return mayGrow ? { kind: 'Unknown', reason } : verdict;
}

/** For a Workload that lacks quota anyway: whether the nodes could never hold it. */
export function checkNever(around: Surroundings, gang: readonly Member[]): NodeAnswer | undefined {
  const binding = bindingPart(gang);
  const never = binding.length > 0 ? around.occupancy.engine.never(binding) : undefined;
  return never && refusal(around, binding, never);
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

function refusal({ occupancy, catalog }: Surroundings, gang: readonly Member[], verdict: NotNow | Never): NodeAnswer {
  const stuck = gang.find(({ name }) => name === verdict.refusal.podSet);
  const notes = [describeVerdict(verdict)];
  if (stuck && stuck.shape !== stuck.expected)
    notes.push('its real pods differed from the template when it last started');
  if (stuck?.shortfall) notes.unshift(stuck.shortfall.why);
  const bare =
    verdict.kind === 'Never' && !stuck?.shortfall && stuck?.flavors.find((flavor) => hasNoNodes(occupancy, flavor));
  if (bare) {
    const pools = catalog.nodePools.size > 0 ? ', and no NodePool can launch one with its labels' : '';
    notes.push(
      `flavor ${bare.metadata.name} has no nodes${pools}: if ${pools ? 'another' : 'an'} autoscaler adds them, annotate it ${ELASTIC}: "true"`,
    );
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
