/** Puts a Workload's pods to the fit engine, and says what follows from its verdict. */

import { ELASTIC } from '../../api/keys.ts';
import type { ResourceFlavor } from '../../api/kueue/index.ts';
import { assignedLevels } from '../../api/topology.ts';
import type { RefusedGang } from '../../fit/engine/changes.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import { describeRefusal, describeVerdict } from '../../fit/model/describe.ts';
import type { Placement } from '../../fit/model/shape.ts';
import type { Never, NotNow, Verdict } from '../../fit/model/verdict.ts';
import { DomainAssignment } from '../../fit/slots/domain-assignment.ts';
import type { Occupancy, PodSetSlots } from '../../fit/slots/occupancy.ts';
import { needsRoom } from '../catalog/flavor-policy.ts';
import type { FitContext, PodSetFit } from './pod-set-fits.ts';

export type NodeAnswer =
  | {
      readonly kind: 'go';
      readonly verdict: Verdict | undefined;
      readonly slots: readonly PodSetSlots[];
      /** The pod sets that are to be placed by topology later. */
      readonly delayed?: readonly string[];
    }
  | NodeRefusal;

export type NodeRefusal = { readonly kind: 'refused'; readonly message: string } & RefusedGang;

/** The pods that can hold a Workload back: those that must find room on the nodes that exist. */
export function partNeedingRoom(gang: readonly PodSetFit[]): PodSetFit[] {
  return gang.flatMap((podSetFit) => {
    if (needsRoom(podSetFit)) return podSetFit;
    return podSetFit.mode === 'enforce' && podSetFit.shortfall ? { ...podSetFit, count: podSetFit.shortfall.pods } : [];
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
    return { kind: 'go', verdict: whole, slots: slotsFor(occupancy, gang, whole.placement) };
  }
  const needingRoom = partNeedingRoom(gang);
  const isAll =
    needingRoom.length === gang.length && needingRoom.every(({ count }, index) => count === gang[index]?.count);
  const part = isAll ? whole : engine.check(needingRoom);
  if (part.kind === 'NotNow' || part.kind === 'Never') return refusal(context, needingRoom, part);
  // A pod that waits for a new node has first call on it.
  const owed = gang.filter((podSetFit) => needsRoom(podSetFit) || (podSetFit.mode === 'enforce' && !podSetFit.awaits));
  const placement = owed.map(({ name }) => part.placement?.[needingRoom.findIndex((each) => each.name === name)] ?? []);
  const delayed = gang.filter(({ isDelayed }) => isDelayed).map(({ name }) => name);
  return {
    kind: 'go',
    verdict: allowingForAutoscaler(gang, whole),
    slots: slotsFor(occupancy, owed, placement),
    delayed,
  };
}

/** A lack of room that new nodes may cure is no refusal. */
function allowingForAutoscaler(gang: readonly PodSetFit[], verdict: Verdict): Verdict {
  if (verdict.kind === 'Fits' || verdict.kind === 'Unknown') return verdict;
  const mayGrow = gang.some(
    ({ elasticity, shortfall, count }) => elasticity.kind !== 'fixed' && shortfall?.pods !== count,
  );
  const reason = `an autoscaler may add nodes; for now ${describeRefusal(verdict.refusal)}`;
  return mayGrow ? { kind: 'Unknown', reason } : verdict;
}

/** For a Workload that lacks quota anyway: whether the nodes could never hold it. */
export function checkNever(context: FitContext, gang: readonly PodSetFit[]): NodeRefusal | undefined {
  const needingRoom = partNeedingRoom(gang);
  const never = needingRoom.length > 0 ? context.occupancy.engine.never(needingRoom) : undefined;
  return never && refusal(context, needingRoom, never);
}

/** Without a placement, the slots are given nodes afresh. */
export function slotsFor({ engine }: Occupancy, gang: readonly PodSetFit[], placement?: Placement): PodSetSlots[] {
  return gang.map((podSetFit, index) => ({
    name: podSetFit.name,
    count: podSetFit.count,
    shape: podSetFit.expected,
    steered: needsRoom(podSetFit) && (podSetFit.topology !== undefined || engine.doubt(podSetFit.shape) === undefined),
    nodes: placement?.[index],
    assignDomains: placement && domainAssignerOf(engine.ledger, podSetFit),
  }));
}

function domainAssignerOf(ledger: Ledger, { topology, topologyRequest }: PodSetFit): PodSetSlots['assignDomains'] {
  return topology && ((nodes) => DomainAssignment.of(ledger, assignedLevels(topology.levels), nodes, topologyRequest));
}

function refusal({ occupancy, catalog }: FitContext, gang: readonly PodSetFit[], verdict: NotNow | Never): NodeRefusal {
  const stuck = gang.find(({ name }) => name === verdict.refusal.podSet);
  const notes = [describeVerdict(verdict)];
  if (stuck && stuck.shape !== stuck.expected)
    notes.push('its real pods differed from the template when it last started');
  if (stuck?.shortfall) notes.unshift(stuck.shortfall.why);
  const bare =
    verdict.kind === 'Never' && !stuck?.shortfall && stuck?.flavors.find((flavor) => hasNoNodes(occupancy, flavor));
  if (bare && stuck?.topology)
    notes.push(`flavor ${bare.metadata.name} has no nodes, and only a provisioning check adds them for a topology`);
  else if (bare) {
    const pools = catalog.nodePools.size > 0 ? ', and no NodePool can launch one with its labels' : '';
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
  };
}

function hasNoNodes({ engine }: Occupancy, flavor: ResourceFlavor): boolean {
  const anyPod = { containers: [], nodeSelector: flavor.spec?.nodeLabels, tolerations: [{ operator: 'Exists' }] };
  return engine.now.sites.of(anyPod).eligible.length === 0;
}
