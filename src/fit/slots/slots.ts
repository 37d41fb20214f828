import { type Changes, followsOtherPods } from '../engine/changes.ts';
import type { Engine } from '../engine/engine.ts';
import type { NodeInfo, Occupant } from '../ledger/ledger.ts';
import type { Address, Placement, PodSetRequest, PodShape } from '../model/shape.ts';
import { Assurance } from './assurance.ts';
import type { DomainAssignment } from './domain-assignment.ts';

/** Placing gangs jointly takes a pass over the nodes for each, all at once. */
const MAX_JOINT_GANGS = 64;

/** The room promised to one pod set of a Workload. */
export interface SlotSet {
  readonly workload: string;
  readonly name: string;
  /** The pod that the template and the flavors led Berth to expect. */
  readonly expected: PodShape;
  /** What room is reserved for: the expected pod, and what the real ones have shown to be true of them all. */
  shape: PodShape;
  /** The rules of its real pods so far and two of those pods, or `mixed` once they are known to differ. */
  sample?: { readonly rules: string; readonly pods: Set<string> } | 'mixed';
  count: number;
  /** Whether its pods are pointed at their slots. */
  readonly steered: boolean;
  readonly slots: Set<Slot>;
  /** The slots that no pod has taken. */
  readonly open: Set<Slot>;
  /** Its topology assignment, if it has one. Each slot then stays in its domain. */
  readonly domainAssignment: DomainAssignment | undefined;
  readonly byDomain: Map<Address, Set<Slot>>;
  /** Every pod set of the Workload, this one included. */
  readonly gang: readonly SlotSet[];
}

/** Room for one pod. It is filled by a bound pod, held in the ledger, or homeless. */
export interface Slot {
  readonly set: SlotSet;
  /** When it was promised, or the last pod of its gang left the nodes. */
  since: number;
  readonly domain: Address | undefined;
  hold: Occupant | undefined;
  /** What its room is for instead, while its taker is unbound and has rules that the pod set lacks. */
  ownShape?: PodShape | undefined;
  /** The pod that fills it or is on its way to it. */
  taker: { slot: Slot | undefined; readonly occupant: Occupant | undefined } | undefined;
  /** Whether its taker can run on no other node. */
  isPinned?: boolean;
  /** Whether a pod has ever filled it. */
  used: boolean;
}

/** Keeps the ledger in step with slots, and finds a home for those that lose theirs. */
export class Slots {
  readonly assurance: Assurance;
  readonly #engine: Engine;
  readonly #changes: () => Changes;
  readonly #byHold = new WeakMap<Occupant, Slot>();
  readonly #homeless = new Map<readonly SlotSet[], Set<Slot>>();
  /** The gangs that have lost a home, or were given slots without one, since they were last housed. */
  readonly #unsettled = new Set<readonly SlotSet[]>();

  constructor(engine: Engine, changes: () => Changes) {
    this.assurance = new Assurance(engine.ledger);
    this.#engine = engine;
    this.#changes = changes;
  }

  get isUnsettled(): boolean {
    return this.#unsettled.size > 0;
  }

  /** A new slot, homeless until it is held or filled. */
  add(set: SlotSet, since: number, used: boolean, domain?: Address): Slot {
    const slot: Slot = { set, since, domain, hold: undefined, taker: undefined, used };
    set.slots.add(slot);
    if (domain) set.byDomain.set(domain, (set.byDomain.get(domain) ?? new Set<Slot>()).add(slot));
    set.open.add(slot);
    this.unhouse(slot);
    return slot;
  }

  drop(slot: Slot): void {
    this.#lift(slot, undefined);
    this.leave(slot);
    slot.set.slots.delete(slot);
    if (slot.domain) slot.set.byDomain.get(slot.domain)?.delete(slot);
    slot.set.open.delete(slot);
  }

  hold(slot: Slot, node: string, shape: PodShape): void {
    this.#lift(slot, slot.hold?.shape === shape ? node : undefined);
    slot.hold = { node, shape, workload: slot.set.workload, promised: true };
    // Any other shape is that of one real pod.
    if (shape === slot.set.shape) this.assurance.planned(slot.hold);
    else this.assurance.disturb();
    this.#byHold.set(slot.hold, slot);
    this.#engine.ledger.add(slot.hold);
    this.#changes().occupantCame(slot.hold);
  }

  /** Holds a node for a slot's own shape. The open slots of its gang that are in the way there lose their home. */
  move(slot: Slot, node: string): void {
    const shape = shapeFor(slot);
    this.hold(slot, node, shape);
    for (const occupant of [...(this.#engine.ledger.node(node)?.occupants ?? [])]) {
      const other = this.#byHold.get(occupant);
      if (other?.set.gang !== slot.set.gang || other.taker) continue;
      if (this.honours(slot.hold as Occupant, shape)) return;
      this.unhouse(other);
    }
  }

  /** A bound pod now takes the room itself, so the slot takes none. */
  fill(slot: Slot, node: string): void {
    this.#lift(slot, node);
    slot.used = true;
    slot.ownShape = undefined;
  }

  unhouse(slot: Slot): void {
    this.#lift(slot, undefined);
    const { gang } = slot.set;
    this.#homeless.set(gang, (this.#homeless.get(gang) ?? new Set<Slot>()).add(slot));
    this.#unsettled.add(gang);
  }

  take(slot: Slot, taker: NonNullable<Slot['taker']>): void {
    if (slot.taker !== taker) this.leave(slot);
    slot.set.open.delete(slot);
    slot.taker = taker;
    taker.slot = slot;
  }

  leave(slot: Slot): void {
    if (slot.taker) slot.taker.slot = undefined;
    slot.taker = undefined;
    slot.isPinned = false;
    slot.set.open.add(slot);
    if (slot.ownShape && !slot.hold) this.#unsettled.add(slot.set.gang);
    slot.ownShape = undefined;
  }

  /** The open slot that a pod on this node should take: one that is there, else one that is nowhere, else any. */
  openSlotFor(set: SlotSet, node: string, domain: Address | undefined): Slot | undefined {
    const isOpen = (slot: Slot | undefined): boolean =>
      slot !== undefined && slot.domain === domain && set.open.has(slot);
    const all = (domain && set.byDomain.get(domain)) ?? set.open;
    const here = this.#engine.ledger
      .node(node)
      ?.occupants.values()
      .map((occupant) => this.#byHold.get(occupant));
    return (
      here?.find(isOpen) ??
      (domain ? all.values().filter(({ hold }) => !hold) : this.homelessOf(set.gang)).find(isOpen) ??
      all.values().find(isOpen)
    );
  }

  homelessOf(gang: readonly SlotSet[]): IteratorObject<Slot> {
    return (this.#homeless.get(gang) ?? new Set<Slot>()).values();
  }

  /** A rebuilt assignment holds room for its finished ranks too, which others may have taken since. */
  *overbooked({ domainAssignment, open }: SlotSet): Generator<Slot> {
    if (domainAssignment)
      for (const slot of open) if (slot.hold && !this.honours(slot.hold, slot.hold.shape)) yield slot;
  }

  /** Whether a hold's node would take this pod in its place. */
  honours(hold: Occupant, shape: PodShape): boolean {
    const rulesStand = this.assurance.covers(hold, shape);
    return this.#engine.ledger.without([hold], () => this.#engine.takes(hold.node, shape, rulesStand));
  }

  /** Moves out the slots that a node can no longer honour. One whose pod is pinned to it has to stay. */
  review(node: NodeInfo): void {
    for (const occupant of [...node.occupants].reverse()) {
      const slot = this.#byHold.get(occupant);
      if (!slot || slot.isPinned) continue;
      if (!this.honours(occupant, occupant.shape)) this.unhouse(slot);
    }
  }

  /** Homeless slots were promised room before any waiting gang, so they get the first call on it. */
  settle(): void {
    const fresh = [...this.#unsettled].filter((gang) => this.#homeless.has(gang));
    this.#unsettled.clear();
    if (this.#homeless.size === 0) return;
    const changes = this.#changes();
    const mayHelp = (gang: readonly SlotSet[]): boolean =>
      !changes.isArrivalOnly || gang.some(({ shape }) => followsOtherPods(shape));
    const gangs = [...new Set([...(changes.isEmpty ? [] : this.#homeless.keys().filter(mayHelp)), ...fresh])];
    // An earlier leader found room for them all, which taking them one by one may not find again.
    const isJoint = fresh.length > 0 && gangs.length > 1 && gangs.length <= MAX_JOINT_GANGS;
    if (isJoint) this.#house(gangs, (request) => this.#engine.place(request));
    for (const gang of gangs) if (this.#homeless.has(gang)) this.house(gang);
  }

  /** Houses a gang's homeless slots together if it can, and otherwise as many as there is room for. */
  house(gang: readonly SlotSet[]): void {
    this.#house([gang], (request) => this.#engine.placeMost(request));
  }

  #house(gangs: readonly (readonly SlotSet[])[], place: (request: PodSetRequest[]) => Placement | undefined): void {
    const groups = alike(gangs.flatMap((gang) => [...this.homelessOf(gang)]));
    const placement = place(groups.map(requestFor));
    for (const [position, slots] of groups.entries()) {
      for (const [index, slot] of slots.entries()) {
        const node = placement?.[position]?.[index];
        if (node === undefined) break;
        this.hold(slot, node, shapeFor(slot));
      }
    }
  }

  /** Room that stays taken on the same node is not reported as freed. */
  #lift(slot: Slot, staysOn: string | undefined): void {
    const homeless = this.#homeless.get(slot.set.gang);
    if (homeless?.delete(slot) && homeless.size === 0) this.#homeless.delete(slot.set.gang);
    if (!slot.hold) return;
    this.#engine.ledger.remove(slot.hold);
    if (slot.hold.node !== staysOn) {
      this.#changes().occupantLeft(slot.hold);
      this.assurance.disturb();
    }
    slot.hold = undefined;
  }
}

/** Slots that could stand in for each other. */
export function alike(slots: readonly Slot[]): [Slot, ...Slot[]][] {
  return [...Map.groupBy(slots, ({ ownShape, domain, set }) => ownShape ?? domain ?? set).values()] as [Slot][];
}

export function requestFor(slots: readonly [Slot, ...Slot[]]): PodSetRequest {
  const [slot] = slots;
  return { name: slot.set.name, shape: shapeFor(slot), count: slots.length, within: slot.domain };
}

function shapeFor({ ownShape, set }: Slot): PodShape {
  return ownShape ?? set.shape;
}
