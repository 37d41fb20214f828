/** Puts a Workload's pods to the fit engine, and says what follows from its verdict. */

import { ELASTIC, NODE_GROUPS } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { mayGetNodes } from '../../api/phrases.ts';
import { assignedLevels } from '../../api/topology.ts';
import { nodeGroupsListedBy } from '../../api/validation/resource-flavor.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import { describeRefusal, describeVerdict } from '../../fit/model/describe.ts';
import type { Placement } from '../../fit/model/shape.ts';
import type { Never, NotNow, Verdict } from '../../fit/model/verdict.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import type { Occupancy, PodSetSlots } from '../../fit/slots/occupancy.ts';
import { needsRoom } from '../catalog/flavor-policy.ts';
import type { Demand } from '../headroom/source.ts';
import { countsOnHeadroom, type FitContext, type PodSetFit } from './pod-set-fits.ts';

export type NodeAnswer =
  | {
      readonly kind: 'go';
      readonly verdict: Verdict | undefined;
      readonly slots: readonly PodSetSlots[];
      /** The pod sets that are to be placed by topology later. */
      readonly delayed?: readonly string[];
      /** The pods that count on new nodes. */
      readonly awaited?: readonly Demand[];
    }
  | NodeRefusal;

export interface NodeRefusal extends RefusedGang {
  readonly kind: 'refused';
  readonly message: string;
  /** Set if more headroom could help: when that may come although nothing happens, or else Infinity. */
  readonly headroomAt: number | undefined;
  /** Whether it rests on a guess that another gang's nodes will settle. */
  readonly isInDoubt: boolean;
  /** Why new nodes cannot take the pod set that was refused. The message starts with it. */
  readonly shortfall: string | undefined;
}

/**
 * The pods that can hold a Workload back: those that must find room on the nodes that exist. With `lasting`, those that
 * must however much the autoscalers add.
 */
export function partNeedingRoom(gang: readonly PodSetFit[], which: 'pods' | 'lasting' = 'pods'): PodSetFit[] {
  return gang.flatMap((set) => {
    const count = needsRoom(set) ? set.count : (set.shortfall?.[which] ?? 0);
    if (count === set.count) return set;
    return count > 0 ? { ...set, count, topology: undefined } : [];
  });
}

/** The other pods, as far as they count on headroom. */
export function partAwaitingNodes(gang: readonly PodSetFit[]): Demand[] {
  return gang.filter(countsOnHeadroom).flatMap(({ name, shape, flavors, count, shortfall }) => {
    const pods = count - (shortfall?.pods ?? 0);
    return pods > 0 ? { name, shape, flavors, count: pods } : [];
  });
}

/** The verdict speaks of all the pods, though only the part that needs room can be refused. */
export function checkNodes(context: FitContext, gang: readonly PodSetFit[]): NodeAnswer {
  if (gang.length === 0) return { kind: 'go', verdict: undefined, slots: [] };
  const { occupancy } = context;
  const { engine } = occupancy;
  const awaited = gang.find(({ awaits }) => awaits)?.awaits;
  const whole: Verdict = awaited
    ? { kind: 'Unknown', reason: `AdmissionCheck ${awaited} asks an autoscaler for the nodes` }
    : engine.check(gang);
  if (!awaited && (whole.kind === 'Fits' || whole.kind === 'Unknown')) {
    return { kind: 'go', verdict: whole, slots: slotsFor(occupancy, gang, whole.placement, true) };
  }
  const needingRoom = partNeedingRoom(gang);
  const part = isSame(needingRoom, gang) ? whole : engine.check(needingRoom);
  if (part.kind === 'NotNow' || part.kind === 'Never') {
    if (part.kind === 'NotNow' || isSame(partNeedingRoom(gang, 'lasting'), needingRoom))
      return refusal(context, gang, needingRoom, part);
    // It needs nodes that may yet come. As when nodes are out of service, the end of other pods cannot help.
    const later: NotNow = { kind: 'NotNow', refusal: { ...part.refusal, outages: [] } };
    return checkNever(context, gang) ?? refusal(context, gang, needingRoom, later);
  }
  // A pod that waits for a new node has first call on it.
  const owed = gang.filter((podSetFit) => needsRoom(podSetFit) || (podSetFit.mode === 'enforce' && !podSetFit.awaits));
  const placement = owed.map(({ name }) => part.placement?.[needingRoom.findIndex((each) => each.name === name)] ?? []);
  const delayed = gang.filter(({ isDelayed }) => isDelayed).map(({ name }) => name);
  return {
    kind: 'go',
    verdict: allowingForAutoscaler(gang, whole),
    slots: slotsFor(occupancy, owed, placement),
    delayed,
    awaited: partAwaitingNodes(gang),
  };
}

function isSame(part: readonly PodSetFit[], gang: readonly PodSetFit[]): boolean {
  return part.length === gang.length && part.every(({ count }, index) => count === gang[index]?.count);
}

/** A lack of room that new nodes may cure is no refusal. */
function allowingForAutoscaler(gang: readonly PodSetFit[], verdict: Verdict): Verdict {
  if (verdict.kind === 'Fits' || verdict.kind === 'Unknown') return verdict;
  const mayGrow = gang.some(
    ({ elasticity, shortfall, count }) => elasticity.kind !== 'fixed' && shortfall?.pods !== count,
  );
  const reason = mayGetNodes(describeRefusal(verdict.refusal));
  return mayGrow ? { kind: 'Unknown', reason } : verdict;
}

/** For a Workload that lacks quota anyway: whether the nodes could never hold it. */
export function checkNever(context: FitContext, gang: readonly PodSetFit[]): NodeRefusal | undefined {
  const needingRoom = partNeedingRoom(gang, 'lasting');
  const never = needingRoom.length > 0 ? context.occupancy.engine.never(needingRoom) : undefined;
  return never && refusal(context, gang, needingRoom, never);
}

/** Without a placement, the slots are given nodes afresh. `isWhole` says that the gang counts on no new node. */
export function slotsFor(
  { engine }: Occupancy,
  gang: readonly PodSetFit[],
  placement?: Placement,
  isWhole = false,
): PodSetSlots[] {
  const isFixed = (set: PodSetFit): boolean =>
    needsRoom(set) || set.shortfall?.pods === set.count || (isWhole && set.isContested);
  return gang.map((podSetFit, index) => ({
    name: podSetFit.name,
    count: podSetFit.count,
    shape: podSetFit.expected,
    steered: isFixed(podSetFit) && (podSetFit.topology !== undefined || engine.doubt(podSetFit.shape) === undefined),
    nodes: placement?.[index],
    assignDomains: placement && domainAssignerOf(engine.ledger, podSetFit),
  }));
}

function domainAssignerOf(ledger: Ledger, { topology, topologyRequest }: PodSetFit): PodSetSlots['assignDomains'] {
  return topology && ((nodes) => DomainAssignment.of(ledger, assignedLevels(topology.levels), nodes, topologyRequest));
}

function refusal(
  { occupancy, catalog }: FitContext,
  whole: readonly PodSetFit[],
  gang: readonly PodSetFit[],
  verdict: NotNow | Never,
): NodeRefusal {
  const shortfalls = whole.flatMap(({ shortfall }) => shortfall ?? []);
  const stuck = gang.find(({ name }) => name === verdict.refusal.podSet);
  const isPart = stuck !== undefined && stuck.count !== whole.find(({ name }) => name === stuck.name)?.count;
  const notes = [describeVerdict(verdict).replace(/of its (?=\d+ pods)/, isPart ? 'of the other ' : '$&')];
  if (stuck && stuck.shape !== stuck.expected)
    notes.push('its real pods differed from the template when it last started');
  if (stuck?.shortfall?.why) notes.unshift(stuck.shortfall.why);
  const bare =
    verdict.kind === 'Never' &&
    !stuck?.shortfall?.why &&
    stuck?.flavors.find((flavor) => hasNoNodes(occupancy, flavor));
  if (bare && stuck?.topology)
    notes.push(`flavor ${bare.metadata.name} has no nodes, and only a provisioning check adds them for a topology`);
  else if (bare && nodeGroupsListedBy(bare) && catalog.hasAutoscaler)
    notes.push(
      `flavor ${bare.metadata.name} has no nodes, and no node group that its ${NODE_GROUPS} lists can add one`,
    );
  else if (bare) {
    const sources = [catalog.hasAutoscaler && 'node group', catalog.nodePools.size > 0 && 'NodePool'].filter(Boolean);
    const pools = sources.length > 0 ? `, and no ${sources.join(' or ')} can launch one with its labels` : '';
    notes.push(
      `flavor ${bare.metadata.name} has no nodes${pools}: if ${pools ? 'another' : 'an'} autoscaler adds them, annotate it ${ELASTIC}: "true"`,
    );
  }
  return {
    kind: 'refused',
    verdict,
    names: gang.map(({ name }) => name),
    shapes: gang.map(({ shape }) => shape),
    counts: gang.map(({ count }) => count),
    topologies: gang.map(({ topology }) => topology),
    message: notes.join('; '),
    shortfall: stuck?.shortfall?.why || undefined,
    isInDoubt: shortfalls.some(({ isInDoubt }) => isInDoubt),
    headroomAt: shortfalls.length > 0 ? Math.min(...shortfalls.map(({ retryAt }) => retryAt)) : undefined,
  };
}

function hasNoNodes({ engine }: Occupancy, flavor: ResourceFlavor): boolean {
  const anyPod = { containers: [], nodeSelector: flavor.spec?.nodeLabels, tolerations: [{ operator: 'Exists' }] };
  return engine.now.sites.of(anyPod).eligible.length === 0;
}
