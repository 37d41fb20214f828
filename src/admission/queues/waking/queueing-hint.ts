import type { PodSpec } from '../../../api/core.ts';
import { own } from '../../../api/meta.ts';
import type { Amounts } from '../../../api/quantity.ts';
import { type LabelSelector, matchesSelector } from '../../../api/selectors.ts';
import type { RefusedGang } from '../../../fit/engine/changes.ts';
import type { Engine } from '../../../fit/engine/engine.ts';
import type { View } from '../../../fit/filters/filter.ts';
import { selectorOf, termsOf } from '../../../fit/filters/predicates/pod-terms.ts';
import type { NodeInfo, Occupant } from '../../../fit/ledger/ledger.ts';
import { RoomScan } from '../../../fit/ledger/room-scan.ts';
import { Budget, OutOfWork, WORK_PER_MS } from '../../../fit/model/budget.ts';
import type { PodShape } from '../../../fit/model/shape.ts';
import { isImpossible } from '../../../fit/placement/gang.ts';
import { type NodeEvents, type Opening, roomOn } from './node-events.ts';
import { TEST_WORK, type UpperBounds } from './upper-bounds.ts';

/** What a look at a gang outside its turn may cost. One that needs more gets a turn. */
const SECOND_LOOK_WORK = WORK_PER_MS / 4;

/** The filters whose answer for a node depends on that node alone. */
const LOCAL_PREDICATES = new Set([
  'NodeUnschedulable',
  'NodeName',
  'TaintToleration',
  'NodeAffinity',
  'NodePorts',
  'NodeResourcesFit',
  'Topology',
]);

/** With more, the gang is judged without a look at each. */
const MAX_VACATED = 16;

/** A node's domain by a topology key, from which a pod has gone that may have kept out one of a gang's pod sets. */
export interface VacatedDomain {
  readonly shape: PodShape;
  readonly node: NodeInfo;
  readonly key: string;
}

/** Says which events could cure one refused gang, as kube-scheduler's queueing hints do for a pod. Every test errs towards a cure. */
export class QueueingHint {
  readonly gang: RefusedGang;
  /** The selectors of its affinity terms and spread constraints. Such a pod can help by coming, and by leaving. */
  readonly attracting: readonly LabelSelector[];
  /** Those of its anti-affinity terms. Such a pod can help only by leaving. */
  readonly avoiding: readonly LabelSelector[];
  readonly spreads: boolean;
  readonly hasVolumes: boolean;
  readonly selectsNamespaces: boolean;
  /** Whether another pod's anti-affinity may have played a part in the refusal. */
  readonly mayBeRepelled: boolean;
  /** By pod set, at least so many of its pods have no room, by resources alone. 0 or less says nothing. */
  readonly #missing: number[];

  /** With `mayEvict` it could make room on full nodes, where the refusal does not say what else would keep it off. */
  constructor(gang: RefusedGang, mayEvict: boolean) {
    const { shapes, topologies, verdict } = gang;
    const selectors = (kind: 'podAffinity' | 'podAntiAffinity'): LabelSelector[] =>
      shapes.flatMap((shape) => termsOf(shape, kind).flatMap(({ selector }) => selector ?? []));
    const spreading = shapes.flatMap((shape) => hardSpreadsOf(shape.spec).map((each) => selectorOf(each, shape)));
    this.gang = gang;
    this.attracting = [...selectors('podAffinity'), ...spreading.filter((selector) => selector !== undefined)];
    this.avoiding = selectors('podAntiAffinity');
    this.spreads = spreading.length > 0;
    this.hasVolumes = shapes.some(({ spec }) => spec.volumes?.length);
    this.selectsNamespaces = shapes.some(({ spec: { affinity } }) =>
      [affinity?.podAffinity, affinity?.podAntiAffinity].some((rules) =>
        rules?.requiredDuringSchedulingIgnoredDuringExecution?.some(({ namespaceSelector }) => namespaceSelector),
      ),
    );
    this.mayBeRepelled =
      mayEvict ||
      shapes.length > 1 ||
      topologies.some(Boolean) ||
      this.attracting.length + this.avoiding.length > 0 ||
      verdict.refusal.tallies.some(({ predicate }) => !LOCAL_PREDICATES.has(predicate));
    this.#missing = shapes.map(() => 0);
  }

  /** Whether the events bear on what the nodes could ever hold of it, other than through the nodes that it may use. */
  isAlteredBy(events: NodeEvents): boolean {
    return (
      (events.storage && this.hasVolumes) ||
      (events.namespaces && this.selectsNamespaces) ||
      (events.nodes.size > 0 && this.spreads) ||
      selectsAny(this.attracting, events.came, events) ||
      selectsAny(this.attracting, events.left, events)
    );
  }

  /**
   * The topology domains from which a pod has gone that may have kept it out, or 'anywhere'. With `isShared` it stands
   * for gangs with any labels.
   */
  vacatedDomainsIn(events: NodeEvents, view: View, isShared: boolean): VacatedDomain[] | 'anywhere' {
    if (events.isAnyPod) return this.mayBeRepelled || this.hasVolumes ? 'anywhere' : [];
    const domains: VacatedDomain[] = [];
    for (const [pod, nodes] of events.vacated) {
      if (this.hasVolumes && pod.spec.volumes?.length) return 'anywhere';
      if (!this.mayBeRepelled) continue;
      if (isShared && termsOf(pod, 'podAntiAffinity').length > 0) return 'anywhere';
      for (const shape of isShared ? [] : this.gang.shapes) {
        for (const key of keysBetween(shape, pod, view)) {
          if (nodes.has(undefined) || nodes.size > MAX_VACATED) return 'anywhere';
          for (const node of nodes) domains.push({ shape, node: node as NodeInfo, key });
        }
      }
    }
    return domains.length > MAX_VACATED ? 'anywhere' : domains;
  }

  /**
   * The openings that may take more of its pods than they did. It must be shown every opening that has room for one
   * of its pods, since it counts them against what is missing.
   */
  usable(openings: Iterable<Opening>, bounds: UpperBounds, isPreemptor: boolean): Opening[] {
    const usable: Opening[] = [];
    for (const opening of openings) {
      const { node } = opening;
      let isUsable = false;
      for (const [index, { spec, requests }] of this.gang.shapes.entries()) {
        if (podsIn(bounds.mostOn(node, isPreemptor), requests) < 1 || !bounds.mayRunOn(spec, node)) continue;
        (this.#missing[index] as number) -= podsIn(bounds.mostOn(node, false), requests);
        isUsable = true;
      }
      if (isUsable && !this.#wasAmple(opening, bounds.engine.now)) usable.push(opening);
    }
    return usable;
  }

  /** Whether one of its pods could go on the node, given this much room. A preemptor may evict the pods that it avoids. */
  fitsOn(node: NodeInfo, room: Amounts, view: View, isPreemptor: boolean): boolean {
    const isKeptOff = (shape: PodShape): boolean =>
      termsOf(shape, 'podAntiAffinity').some(({ topologyKey: key }) => isBarred({ shape, node, key }, view));
    return this.gang.shapes.some((shape) => podsIn(room, shape.requests) >= 1 && (isPreemptor || !isKeptOff(shape)));
  }

  /** Whether the free resources are too little for some pod set, so that nothing but more of them can help. */
  isShort(bounds: UpperBounds): boolean {
    if (this.#missing.some((pods) => pods > 0)) return true;
    const view = bounds.engine.now;
    return this.gang.shapes.some((shape, index) => {
      const count = this.gang.counts[index] as number;
      const site = view.sites.of(shape.spec);
      let pods = new RoomScan(view, shape.requests, site.eligible).total(count);
      for (const node of pods < count ? bounds.placeholderNodes : []) {
        view.ledger.budget.count(TEST_WORK);
        if (!site.admits(node)) continue;
        pods += podsIn(bounds.mostOn(node, false), shape.requests) - podsIn(roomOn(view.ledger, node), shape.requests);
      }
      this.#missing[index] = count - pods;
      return pods < count;
    });
  }

  /** True only if it would still fit the nodes that are in service, once other Workloads left. */
  stillLacksOnlyRoom({ ledger, emptied }: Engine): boolean {
    const { names, shapes, counts, topologies, verdict } = this.gang;
    if (verdict.kind === 'Never' || verdict.refusal.outages || this.hasVolumes) return false;
    const gang = shapes.map((shape, i) => ({
      name: names[i] as string,
      shape,
      count: counts[i] as number,
      topology: topologies[i],
    }));
    try {
      return !ledger.within(new Budget(SECOND_LOOK_WORK), () => isImpossible(emptied, gang));
    } catch (error) {
      if (error instanceof OutOfWork) return false;
      throw error;
    }
  }

  /** Whether the node already had the resources for as much of the gang as could ever go there. */
  #wasAmple({ node, before }: Opening, view: View): boolean {
    if (!before) return false;
    const needs: Amounts = new Map();
    for (const [index, shape] of this.gang.shapes.entries()) {
      const isAlone = termsOf(shape, 'podAntiAffinity').some(
        (term) => own(node.labels, term.topologyKey) !== undefined && term.covers(shape, view),
      );
      const pods = isAlone ? 1 : (this.gang.counts[index] as number);
      for (const [resource, amount] of shape.requests) needs.set(resource, (needs.get(resource) ?? 0) + pods * amount);
    }
    return podsIn(before, needs) >= 1;
  }
}

/** True only if an anti-affinity by that key keeps the pod out of the whole domain. */
export function isBarred({ shape, node, key }: VacatedDomain, view: View): boolean {
  const { ledger } = view;
  const domain = node.present ? own(node.labels, key) : undefined;
  if (domain === undefined) return false;
  const bars = (other: Occupant): boolean => {
    ledger.budget.count(TEST_WORK);
    const isInDomain = other.node === node.name || own(ledger.node(other.node)?.labels, key) === domain;
    return isInDomain && !other.placeholder && keysBetween(shape, other.shape, view).includes(key);
  };
  if (node.occupants.values().some(bars)) return true;
  return termsOf(shape, 'podAntiAffinity').some(
    ({ topologyKey, selector, namespaces }) =>
      topologyKey === key && ledger.directory.candidates(selector, namespaces).some(bars),
  );
}

/** The topology keys by which either pod's anti-affinity keeps the two apart. */
function keysBetween(a: PodShape, b: PodShape, view: View): string[] {
  const keys: string[] = [];
  for (const term of termsOf(a, 'podAntiAffinity')) if (term.covers(b, view)) keys.push(term.topologyKey);
  for (const term of termsOf(b, 'podAntiAffinity')) if (term.covers(a, view)) keys.push(term.topologyKey);
  return keys;
}

/** How many pods with these requests fit in this room. */
export function podsIn(room: Amounts, requests: Amounts): number {
  let pods = Infinity;
  for (const [resource, amount] of requests) {
    pods = Math.min(pods, Math.floor((room.get(resource) ?? 0) / amount));
    if (pods < 1) return 0;
  }
  return pods;
}

function hardSpreadsOf(spec: PodSpec): NonNullable<PodSpec['topologySpreadConstraints']> {
  return spec.topologySpreadConstraints?.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule') ?? [];
}

function selectsAny(selectors: readonly LabelSelector[], pods: ReadonlySet<PodShape>, events: NodeEvents): boolean {
  if (selectors.length === 0) return false;
  if (events.isAnyPod) return true;
  for (const { labels } of pods) if (selectors.some((selector) => matchesSelector(selector, labels))) return true;
  return false;
}
