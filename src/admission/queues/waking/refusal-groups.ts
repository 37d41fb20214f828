import type { PodSpec } from '../../../api/core.ts';
import { followsOtherPods } from '../../../fit/engine/changes.ts';
import type { Ledger } from '../../../fit/ledger/ledger.ts';
import { Heap } from '../heap.ts';
import type { EquivalenceClass } from '../pending-queue.ts';
import { isRefusedByPods, type Wait } from '../wait.ts';
import { byQueueOrder, type Ranked } from '../workload-info.ts';
import type { Candidates, Steps, WakeTest } from './candidates.ts';
import { digestOf } from './digests.ts';
import type { NodeEvents, Opening } from './node-events.ts';
import { isBarred, podsIn, QueueingHint, type VacatedDomain } from './queueing-hint.ts';
import { type Bucket, RefusalIndex } from './refusal-index.ts';
import { SWEEP_SIZE, type Sweep } from './sweep.ts';

/** All members of a group of up to this many become candidates, so that the usual order alone decides among them. */
const SMALL = 32;
/** Of a larger one, this many are awake at a time. */
const WINDOW = 4;

/** Classes, of any queues, whose pods the nodes refused alike. */
interface RefusalGroup {
  readonly key: string | EquivalenceClass;
  /** Its members, but for those that have been woken from the front. */
  readonly members: Heap<Member>;
  readonly preempts: boolean;
  /** One for each combination of flavors that the nodes refused. */
  hints: readonly QueueingHint[];
  /** How often the nodes had changed when it was last refused. */
  nodeChanges: NodeChangeCounts;
}

interface NodeChangeCounts {
  readonly all: number;
  readonly lasting: number;
}

/** Stands for the counts once something else has changed on which a refusal rested. */
const OUTDATED: NodeChangeCounts = { all: -1, lasting: -1 };

interface Member {
  readonly group: RefusalGroup;
  readonly eqClass: EquivalenceClass;
  readonly head: Ranked;
  readonly level: number;
  position: number;
}

/** Where a class goes that an event may have helped, most urgent first. */
export interface WakeUps {
  readonly candidates: Candidates;
  /** It may be able to start, but probably not. */
  readonly unlikely: Sweep;
  /** It is judged again mainly to keep its reason true. */
  readonly reviews: Sweep;
}

/**
 * The classes whose last refusal came from the nodes. When one node frees up, those of thousands of queues may want
 * it. So a large group is woken from the front, one more for each that leaves it, until one of them is refused again.
 */
export class RefusalGroups {
  readonly #wakeUps: WakeUps;
  readonly #ledger: Ledger;
  readonly #isOrderFixed: boolean;
  readonly #byKey = new Map<string | EquivalenceClass, RefusalGroup>();
  readonly #members = new Map<EquivalenceClass, Member>();
  readonly #index = new RefusalIndex<RefusalGroup>();
  /** Large groups for which there may still be room. */
  readonly #open = new Set<RefusalGroup>();
  #nodeChanges: NodeChangeCounts = { all: 0, lasting: 0 };

  /** `isOrderFixed` is false where the order among queues changes with every admission. */
  constructor(wakeUps: WakeUps, ledger: Ledger, isOrderFixed: boolean) {
    this.#ledger = ledger;
    this.#wakeUps = wakeUps;
    this.#isOrderFixed = isOrderFixed;
  }

  get classes(): IteratorObject<EquivalenceClass> {
    return this.#members.keys();
  }

  get size(): number {
    return this.#members.size;
  }

  /** Whether the arrival of a pod could help any of them. */
  get awaitsArrivals(): boolean {
    return this.#index.attracted.size > 0;
  }

  /** Files a class under its latest refusal. `isSure` is false if a hold may have played a part in it. */
  add(eqClass: EquivalenceClass, wait: Wait, preempts: boolean, isSure: boolean): void {
    const { refused = [], missingRoom } = wait;
    const key = refused.length > 0 ? keyOf(eqClass, wait, preempts) : undefined;
    const hints = refused.map((gang) => new QueueingHint(gang, preempts || this.#ledger.placeholders.size > 0));
    const old = this.#members.get(eqClass)?.group;
    // The group closes on the word of one member, although another may have victims or be allowed on held nodes.
    if (old && old.key === key && this.#open.delete(old) && (preempts || !isSure)) {
      const test: WakeTest = (other, bounds) => !isSure || bounds.mayHaveVictims(other);
      this.#wakeUps.unlikely.add(old, () => classesOf([old]), test);
    }
    this.delete(eqClass);
    if (key === undefined) return;
    const nodeChanges = this.#nodeChanges;
    const known = this.#byKey.get(key);
    const group = known ?? { key, members: new Heap<Member>(byMemberOrder), preempts, hints, nodeChanges };
    this.#byKey.set(key, Object.assign(group, { hints, nodeChanges }));
    if (!known) this.#index.set(group, hints, preempts);
    const { priority, queuedAt, uid } = eqClass.head;
    const member = { group, eqClass, head: { priority, queuedAt, uid }, level: missingRoom?.level ?? 0, position: -1 };
    group.members.set(member);
    this.#members.set(eqClass, member);
  }

  delete(eqClass: EquivalenceClass): void {
    const member = this.#members.get(eqClass);
    if (!member) return;
    const { group } = member;
    this.#members.delete(eqClass);
    group.members.delete(member);
    if (this.#open.has(group)) this.#wakeFront(group, 1);
    if (group.members.first || this.#byKey.get(group.key) !== group) return;
    this.#byKey.delete(group.key);
    this.#index.delete(group);
    this.#open.delete(group);
  }

  /** Passes on the classes that the events may have helped. */
  *findHelped(events: NodeEvents): Steps {
    const changed = [...events.nodes.values()];
    const { all, lasting } = this.#nodeChanges;
    if (changed.length > 0)
      this.#nodeChanges = { all: all + 1, lasting: lasting + Number(changed.some(({ isLasting }) => isLasting)) };
    const openings = [...events.openings.values()];
    const concerned: Iterable<RefusalGroup>[] = this.#index.concernedBy(events);
    for (const bucket of openings.length + changed.length > 0 ? this.#index.buckets : []) {
      const bounds = yield 1 + openings.length;
      const { spec, least, isPreemptor, members } = bucket;
      if (
        openings.some(({ node }) => podsIn(bounds.mostOn(node, isPreemptor), least) >= 1 && bounds.mayRunOn(spec, node))
      )
        concerned.push(members);
      if (changed.some(({ versions }) => versions.some((node) => bounds.mayRunOn(spec, node))))
        this.#reviewBucket(bucket);
    }
    const seen = new Set<RefusalGroup>();
    for (const groups of concerned) {
      for (const group of groups) {
        if (seen.has(group)) continue;
        seen.add(group);
        const mayHelp = yield* this.#wakeTestFor(group, events, openings);
        if (mayHelp) yield* this.#passOn(group, mayHelp, openings);
      }
    }
  }

  /** Those that were woken may never get a turn, behind a StrictFIFO head. Returns whether it woke any others. */
  resume(): boolean {
    const open = [...this.#open];
    for (const group of open) this.#wakeFront(group, WINDOW);
    return open.length > 0;
  }

  /** Undefined if the events can help no member. */
  *#wakeTestFor(group: RefusalGroup, events: NodeEvents, openings: readonly Opening[]): Steps<WakeTest | undefined> {
    const leads: { hint: QueueingHint; usable: readonly Opening[]; domains: readonly VacatedDomain[] | 'anywhere' }[] =
      [];
    for (const hint of group.hints) {
      const bounds = yield 4 + hint.gang.shapes.length * (openings.length + events.came.size + events.left.size);
      const usable = hint.usable(openings, bounds, group.preempts);
      const isAltered = hint.isAlteredBy(events);
      const domains = isAltered
        ? 'anywhere'
        : hint.vacatedDomainsIn(events, bounds.engine.now, typeof group.key === 'string');
      const isVacated = domains === 'anywhere' || domains.length > 0;
      // A DaemonSet's pod or a relabelled node can make an anti-affinity impossible, or possible.
      if (isAltered || (isVacated && events.nodes.size > 0)) this.#reviewGroup(group);
      if (isAltered) group.nodeChanges = OUTDATED;
      if (this.#needsOtherNodes(group, hint)) continue;
      if ((isVacated || usable.length > 0) && (group.preempts || !hint.isShort(bounds)))
        leads.push({ hint, usable, domains });
    }
    if (leads.length === 0) return undefined;
    return (eqClass, later) => {
      const [isPreemptor, view] = [later.mayHaveVictims(eqClass), later.engine.now];
      return leads.some(({ hint, usable, domains }) => {
        const isOpen =
          domains === 'anywhere' ||
          domains.some((domain) => isPreemptor || !isBarred(domain, view)) ||
          usable.some(({ node }) => hint.fitsOn(node, later.roomFor(eqClass, node, isPreemptor), view, isPreemptor));
        return isOpen && (isPreemptor || !hint.isShort(later));
      });
    };
  }

  /** Whether the gang would not fit the nodes if all Workloads left, and nothing has changed that since. */
  #needsOtherNodes({ nodeChanges }: RefusalGroup, { gang: { verdict } }: QueueingHint): boolean {
    if (verdict.kind === 'Never') return nodeChanges.lasting === this.#nodeChanges.lasting;
    return verdict.refusal.outages !== undefined && nodeChanges.all === this.#nodeChanges.all;
  }

  *#passOn(group: RefusalGroup, mayHelp: WakeTest, openings: readonly Opening[]): Steps {
    const { items } = group.members;
    if (items.length > SMALL && (this.#isOrderFixed || group.preempts)) {
      this.#open.add(group);
      this.#wakeFront(group, WINDOW);
      return;
    }
    for (const { eqClass } of [...items]) {
      const bounds = yield 2;
      if (!eqClass.pendingQueue.parked.has(eqClass)) continue;
      if (mayHelp(eqClass, bounds)) this.#wakeUps.candidates.add(eqClass, mayHelp);
      // It may have to be told that the room is on hold.
      else if (!eqClass.wait?.holdNote && openings.some(({ node }) => bounds.isHeld(node))) this.#reviewGroup(group);
    }
  }

  #reviewGroup(group: RefusalGroup): void {
    this.#wakeUps.reviews.add(group, () => classesOf([group]));
  }

  /** A change to a node that a gang may use can make it impossible or possible, or leave it waiting for an outage. */
  #reviewBucket(bucket: Bucket<RefusalGroup>): void {
    const list = (): EquivalenceClass[] => classesOf(bucket.members);
    this.#wakeUps.reviews.add(bucket, list, (eqClass, bounds) => {
      const group = this.#members.get(eqClass)?.group;
      if (!group || group.nodeChanges === this.#nodeChanges) return false;
      if (group.hints.every((each) => each.gang.verdict.kind === 'Never' && this.#needsOtherNodes(group, each)))
        return false;
      // Among many, new counts of nodes are not worth a judgement and a write each.
      const isAmongMany = eqClass.pendingQueue.parked.size > SWEEP_SIZE;
      return isAmongMany && group.hints.every((hint) => hint.stillLacksOnlyRoom(bounds.engine)) ? 'costly' : true;
    });
  }

  #wakeFront(group: RefusalGroup, count: number): void {
    const { members } = group;
    for (let left = count; left > 0 && members.first; left--) {
      const { eqClass } = members.first;
      members.delete(members.first);
      eqClass.pendingQueue.wake(eqClass);
    }
    if (!members.first) this.#open.delete(group);
  }
}

function classesOf(groups: Iterable<RefusalGroup>): EquivalenceClass[] {
  const classes: EquivalenceClass[] = [];
  for (const { members } of groups) for (const { eqClass } of members.items) classes.push(eqClass);
  return classes;
}

function byMemberOrder(a: Member, b: Member): number {
  return a.level - b.level || byQueueOrder(a.head, b.head);
}

/** Equal for classes that the nodes would answer alike. Rules between pods go by labels, so those stand alone. */
function keyOf(eqClass: EquivalenceClass, wait: Wait, preempts: boolean): string | EquivalenceClass {
  if (isRefusedByPods(wait)) return eqClass;
  let key = String(preempts);
  for (const { shapes, counts, topologies, verdict } of wait.refused ?? []) {
    if (shapes.some(followsOtherPods)) return eqClass;
    const kind = verdict.refusal.outages ? 'outage' : verdict.kind;
    key += `|${kind}${counts}${topologies.some(Boolean) ? JSON.stringify(topologies) : ''}`;
    for (const { spec, requests, namespace } of shapes)
      key += `${digestOf(spec, () => placementRulesOf(spec))}${[...requests]}${spec.volumes ? namespace : ''}`;
  }
  return key;
}

function placementRulesOf({ containers, initContainers = [], affinity, ...rest }: PodSpec): unknown[] {
  return [
    rest,
    digestOf(affinity?.nodeAffinity),
    [...initContainers, ...containers].flatMap(({ ports }) => ports ?? []),
  ];
}
