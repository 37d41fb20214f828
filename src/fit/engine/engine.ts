import type { Namespace } from '../../api/core.ts';
import type { View } from '../filters/filter.ts';
import type { FilterMaker } from '../filters/filters.ts';
import { BETWEEN_PODS } from '../filters/predicates/index.ts';
import { COMPLETION_INDEX, isUnforeseeable, rulesOf } from '../filters/predicates/pod-terms.ts';
import { unjudgedIn } from '../filters/predicates/unjudged.ts';
import { preparedProbe } from '../filters/probe.ts';
import { Sites } from '../filters/sites.ts';
import { TopologyKeys } from '../filters/topology-keys.ts';
import { Domains } from '../ledger/domains.ts';
import { Ledger, type Occupant } from '../ledger/ledger.ts';
import { Storage } from '../ledger/storage.ts';
import type { Placement, PodSetRequest, PodShape } from '../model/shape.ts';
import type { Outcome } from '../model/task.ts';
import type { Never, NotNow, Objection, Verdict } from '../model/verdict.ts';
import { explainGang } from '../placement/explanation.ts';
import { isImpossible, MOST_TESTS, placeGang, placeGreedily } from '../placement/gang.ts';
import { ByClaims, hasOwnClaims, shapesByClaims } from '../placement/own-claims.ts';
import { displaceable, displacing } from '../placement/placeholders.ts';
import { type Plan, placementOf, type SearchResult } from '../placement/plan.ts';
import { canBind, gangOf, repair } from '../placement/recheck.ts';
import { Outages } from './outages.ts';

const DEFAULT_SCHEDULER = 'default-scheduler';
/** A what-if asks many times, so it backtracks for only this many tests of a node each time. */
const WHAT_IF_TESTS = 5000;
/** The work of reading which labels a rule between pods names. */
const RULE_WORK = 15;

/** Answers every question about room, on the ledger's budget. It leaves the ledger as it was, even if that runs out. */
export class Engine {
  readonly ledger = new Ledger();
  readonly #sites = new Sites(this.ledger);
  readonly storage = new Storage();
  readonly namespaces = new Map<string, Namespace>();
  readonly now: View = {
    ledger: this.ledger,
    sites: this.#sites,
    domains: new Domains(this.ledger),
    topologyKeys: new TopologyKeys(this.ledger),
    room: this.ledger.room,
    storage: this.storage,
    namespaces: this.namespaces,
    emptied: false,
  };
  readonly emptied: View = { ...this.now, room: this.ledger.floor, emptied: true };
  readonly outages = new Outages(this.emptied);
  readonly #recheck: View = { ...this.now, rechecks: true };
  /** The plans of earlier slices that the cluster has since changed under, beyond repair. */
  readonly #lost = new WeakSet<Plan>();

  /** A placement is valid now, even if the search began in an earlier slice. A refusal may be as old as the decision. */
  check(gang: readonly PodSetRequest[]): Verdict {
    const split = this.#split(gang);
    const attempt = this.#attempt(split.parts);
    if (attempt.kind !== 'placed') {
      const refusal = this.#refusalOf(split.parts, attempt.kind === 'gaveUp');
      if (!refusal && !this.ledger.budget.isResumed) throw new Error('a gang that fits has been refused');
      return refusal ?? this.check(gang);
    }
    let reason: string | undefined;
    for (const part of split.parts) reason ??= this.#doubtOfPart(part);
    const placement = split.joined(placementOf(this.now, split.parts, attempt.plan));
    return reason ? { kind: 'Unknown', reason, placement } : { kind: 'Fits', placement };
  }

  /** A placement on the nodes as they are, without the cost of explaining a failure. */
  place(gang: readonly PodSetRequest[]): Placement | undefined {
    const split = this.#split(gang);
    const attempt = this.#attempt(split.parts);
    return attempt.kind === 'placed' ? split.joined(placementOf(this.now, split.parts, attempt.plan)) : undefined;
  }

  /** For a what-if: a search with little backtracking, whose answer may be from an earlier slice. */
  sketch(gang: readonly PodSetRequest[]): Placement | undefined {
    const split = this.#split(gang);
    const { value: attempt } = this.#search(split.parts, WHAT_IF_TESTS);
    return attempt.kind === 'placed' ? split.joined(placementOf(this.now, split.parts, attempt.plan)) : undefined;
  }

  /** Nodes for the whole gang if it can be placed, and otherwise for as many of its pods as there is room for. */
  placeMost(gang: readonly PodSetRequest[]): Placement {
    const whole = this.place(gang);
    if (whole) return whole;
    const split = this.#split(gang);
    const most = (make?: FilterMaker): Placement => {
      const { value, isFresh } = placeGreedily(this.now, split.parts, make);
      const plan = isFresh ? value : (repair(this.now, split.parts, value, make) ?? { ...value, moves: [] });
      return placementOf(this.now, split.parts, plan);
    };
    const podsOf = (placement: Placement): number => placement.reduce((sum, { length }) => sum + length, 0);
    const some = most();
    const more = displacing(this.now, split.parts, most);
    return split.joined(more && podsOf(more) > podsOf(some) ? more : some);
  }

  /** Only a finished search proves that a gang can never fit. */
  never(gang: readonly PodSetRequest[]): Never | undefined {
    const { parts } = this.#split(gang);
    return isImpossible(this.emptied, parts) ? this.#despiteOutages(parts) : undefined;
  }

  /** Why passing every filter does not settle where this pod runs, if it does not. */
  doubt(shape: PodShape): string | undefined {
    const { spec } = shape;
    if (spec.schedulerName && spec.schedulerName !== DEFAULT_SCHEDULER) {
      return `the pods are placed by scheduler ${JSON.stringify(spec.schedulerName)}`;
    }
    const rules = rulesOf(shape);
    this.ledger.budget.count(RULE_WORK * rules.length);
    if (rules.some((rule) => isUnforeseeable(rule, shape))) {
      return `a rule between pods names the label ${COMPLETION_INDEX}, which differs from pod to pod`;
    }
    const unjudged = unjudgedIn(spec);
    if (unjudged) return unjudged;
    const pods = shapesByClaims(this.now, shape);
    return 'doubt' in pods ? pods.doubt : pods.map((pod) => this.storage.doubt(pod)).find(Boolean);
  }

  /** What kube-scheduler's filters say of one pod on one node that is in the ledger. */
  objection(shape: PodShape, node: string): Objection | undefined {
    const info = this.ledger.node(node);
    if (!info) throw new Error(`node ${node} is not in the ledger`);
    return preparedProbe(this.now, { name: '', shape, count: 1 }).objection(info);
  }

  /**
   * Whether a slot's pod could run on this node, if need be in place of placeholders. Other slots do not count against
   * its spread. `rulesStand` vouches for the rules between pods, which are the costly ones.
   */
  takes(node: string, shape: PodShape, rulesStand = false): boolean {
    const info = this.ledger.node(node);
    if (!info) return false;
    const make: FilterMaker = (factory, _, gang) =>
      rulesStand && BETWEEN_PODS.includes(factory) ? undefined : factory(shape, this.#recheck, gang);
    const passes = (): boolean => !preparedProbe(this.#recheck, { name: '', shape, count: 1 }, make).objection(info);
    if (passes()) return true;
    const displaced = displaceable([...info.occupants], [shape]);
    return displaced.length > 0 && this.ledger.without(displaced, passes);
  }

  /** Whether all these pods could run where they are put, together. */
  takesAll(room: readonly Occupant[]): boolean {
    this.ledger.budget.spend(0);
    const view = this.#recheck;
    return canBind(view, room) || (displacing(view, gangOf(room), (make) => canBind(view, room, make)) ?? false);
  }

  /** Every question about a gang begins here, so a decision can stop between any two. */
  #split(gang: readonly PodSetRequest[]): ByClaims {
    this.ledger.budget.spend(gang.length);
    return new ByClaims(this.now, gang);
  }

  #doubtOfPart({ shape, topology }: PodSetRequest): string | undefined {
    return topology && hasOwnClaims(shape) ? 'the topology is chosen without regard to the claims' : this.doubt(shape);
  }

  /** Undefined if room has come free since the search. */
  #refusalOf(gang: readonly PodSetRequest[], gaveUp: boolean): NotNow | Never | undefined {
    const needsOtherNodes = isImpossible(this.emptied, gang);
    const never = needsOtherNodes ? this.#despiteOutages(gang) : undefined;
    if (never) return never;
    const refusal = explainGang(this.now, gang, gaveUp);
    if (!refusal) return undefined;
    return {
      kind: 'NotNow',
      refusal: needsOtherNodes ? { ...refusal, outages: this.outages.affecting(gang) } : refusal,
    };
  }

  /** For a gang that does not fit the emptied nodes: whether it would not with all of them in service either. */
  #despiteOutages(gang: readonly PodSetRequest[]): Never | undefined {
    const { outages } = this;
    const refusal = outages.exist
      ? outages.withAllDevices(() => {
          const tolerant = outages.overlooking(gang);
          return isImpossible(outages.view, tolerant) ? explainGang(outages.view, tolerant, false) : undefined;
        })
      : explainGang(this.emptied, gang, false);
    return refusal && { kind: 'Never', refusal };
  }

  /** What earlier slices have found is repaired, or else sought anew for as long as the budget lasts. */
  #attempt(gang: readonly PodSetRequest[]): SearchResult {
    for (;;) {
      const { value: attempt, isFresh, displaces } = this.#search(gang, MOST_TESTS);
      if (attempt.kind !== 'placed' || isFresh) return attempt;
      if (this.#lost.has(attempt.plan)) continue;
      this.ledger.budget.spend(0);
      const repaired = (make?: FilterMaker): Plan | undefined => repair(this.now, gang, attempt.plan, make);
      const plan = displaces ? displacing(this.now, gang, repaired) : repaired();
      if (plan?.isComplete) return { kind: 'placed', plan };
      this.#lost.add(attempt.plan);
    }
  }

  #search(gang: readonly PodSetRequest[], mostTests: number): Outcome<SearchResult> & { displaces?: boolean } {
    const plain = placeGang(this.now, gang, mostTests);
    if (plain.value.kind === 'placed') return plain;
    const lastResort = displacing(this.now, gang, (make) => placeGang(this.now, gang, mostTests, make));
    return lastResort?.value.kind === 'placed' ? { ...lastResort, displaces: true } : plain;
  }
}
