import type { Namespace } from '../../api/core.ts';
import type { View } from '../filters/filter.ts';
import { BETWEEN_PODS } from '../filters/predicates/index.ts';
import { COMPLETION_INDEX, isUnforeseeable, rulesOf } from '../filters/predicates/pod-terms.ts';
import { unjudgedIn } from '../filters/predicates/unjudged.ts';
import { type Preparer, Probe, probesFor } from '../filters/probe.ts';
import { Sites } from '../filters/sites.ts';
import { Domains } from '../ledger/domains.ts';
import { Ledger, type Occupant } from '../ledger/ledger.ts';
import { Storage } from '../ledger/storage.ts';
import type { Placement, PodSetRequest, PodShape } from '../model/shape.ts';
import type { Never, NotNow, Objection, Verdict } from '../model/verdict.ts';
import { type Attempt, explainGang, isImpossible, placeGang, placeGreedily, search } from '../placement/gang.ts';
import { ByClaims, hasOwnClaims, shapesByClaims } from '../placement/own-claims.ts';
import { displaceable, displacing } from '../placement/placeholders.ts';
import { Outages } from './outages.ts';

const DEFAULT_SCHEDULER = 'default-scheduler';

/** Answers every question about room. It reads the ledger, and leaves it as it was. */
export class Engine {
  readonly ledger = new Ledger();
  readonly #sites = new Sites(this.ledger);
  readonly storage = new Storage();
  readonly namespaces = new Map<string, Namespace>();
  readonly now: View = {
    ledger: this.ledger,
    sites: this.#sites,
    domains: new Domains(this.ledger),
    room: this.ledger.room,
    storage: this.storage,
    namespaces: this.namespaces,
    emptied: false,
  };
  readonly emptied: View = { ...this.now, room: this.ledger.floor, emptied: true };
  readonly outages = new Outages(this.emptied);
  readonly #recheck: View = { ...this.now, rechecks: true };

  check(gang: readonly PodSetRequest[]): Verdict {
    const split = new ByClaims(this.storage, gang);
    const attempt = this.#attempt(split.parts);
    if (attempt.kind !== 'placed') return this.#refusalOf(split.parts, attempt.kind === 'gaveUp');
    const reason = split.parts.map((part) => this.#doubtOfPart(part)).find((doubt) => doubt !== undefined);
    const placement = split.joined(attempt.placement);
    return reason ? { kind: 'Unknown', reason, placement } : { kind: 'Fits', placement };
  }

  /** A placement on the nodes as they are, without the cost of explaining a failure. */
  place(gang: readonly PodSetRequest[], budget?: number): Placement | undefined {
    const split = new ByClaims(this.storage, gang);
    const attempt = this.#attempt(split.parts, budget);
    return attempt.kind === 'placed' ? split.joined(attempt.placement) : undefined;
  }

  /** Nodes for the whole gang if it can be placed, and otherwise for as many of its pods as there is room for. */
  placeMost(gang: readonly PodSetRequest[]): Placement {
    const whole = this.place(gang);
    if (whole) return whole;
    const split = new ByClaims(this.storage, gang);
    const some = placeGreedily(this.now, probesFor(this.now, split.parts));
    const more = displacing(this.now, split.parts, (probes) => placeGreedily(this.now, probes));
    return split.joined(more && more.flat().length > some.flat().length ? more : some);
  }

  /** Only a finished search proves that a gang can never fit. */
  never(gang: readonly PodSetRequest[]): Never | undefined {
    const { parts } = new ByClaims(this.storage, gang);
    return isImpossible(this.emptied, parts) ? this.#despiteOutages(parts) : undefined;
  }

  /** Why passing every filter does not settle where this pod runs, if it does not. */
  doubt(shape: PodShape): string | undefined {
    const { spec } = shape;
    if (spec.schedulerName && spec.schedulerName !== DEFAULT_SCHEDULER) {
      return `the pods are placed by scheduler ${JSON.stringify(spec.schedulerName)}`;
    }
    if (rulesOf(shape).some((rule) => isUnforeseeable(rule, shape))) {
      return `a rule between pods names the label ${COMPLETION_INDEX}, which differs from pod to pod`;
    }
    const unjudged = unjudgedIn(spec);
    if (unjudged) return unjudged;
    const pods = shapesByClaims(this.storage, shape);
    return 'doubt' in pods ? pods.doubt : pods.map((pod) => this.storage.doubt(pod)).find(Boolean);
  }

  /** What kube-scheduler's filters say of one pod on one node that is in the ledger. */
  objection(shape: PodShape, node: string): Objection | undefined {
    const info = this.ledger.node(node);
    if (!info) throw new Error(`node ${node} is not in the ledger`);
    return new Probe(this.now, { name: '', shape, count: 1 }, [shape]).objection(info);
  }

  /**
   * Whether a slot's pod could run on this node, if need be in place of placeholders. Other slots do not count against
   * its spread. `rulesStand` vouches for the rules between pods, which are the costly ones.
   */
  takes(node: string, shape: PodShape, rulesStand = false): boolean {
    const info = this.ledger.node(node);
    if (!info) return false;
    const prepare: Preparer = (factory) =>
      rulesStand && BETWEEN_PODS.includes(factory) ? undefined : factory(shape, this.#recheck, [shape]);
    const passes = (): boolean =>
      !new Probe(this.#recheck, { name: '', shape, count: 1 }, [shape], prepare).objection(info);
    if (passes()) return true;
    const displaced = displaceable([...info.occupants], [shape]);
    return displaced.length > 0 && this.ledger.without(displaced, passes);
  }

  /** Whether all these pods could run where they are put, together. */
  takesAll(room: readonly Occupant[]): boolean {
    const taken = room.filter((occupant) => {
      const fits = this.takes(occupant.node, occupant.shape);
      if (fits) this.ledger.add(occupant);
      return fits;
    });
    for (const occupant of taken) this.ledger.remove(occupant);
    return taken.length === room.length;
  }

  #doubtOfPart({ shape, topology }: PodSetRequest): string | undefined {
    return topology && hasOwnClaims(shape) ? 'the topology is chosen without regard to the claims' : this.doubt(shape);
  }

  #refusalOf(gang: readonly PodSetRequest[], gaveUp: boolean): NotNow | Never {
    if (!isImpossible(this.emptied, gang)) return { kind: 'NotNow', refusal: explainGang(this.now, gang, gaveUp) };
    return (
      this.#despiteOutages(gang) ?? {
        kind: 'NotNow',
        refusal: { ...explainGang(this.now, gang, gaveUp), outages: this.outages.affecting(gang) },
      }
    );
  }

  /** For a gang that does not fit the emptied nodes: whether it would not with all of them in service either. */
  #despiteOutages(gang: readonly PodSetRequest[]): Never | undefined {
    if (!this.outages.exist) return { kind: 'Never', refusal: explainGang(this.emptied, gang, false) };
    const [view, tolerant] = [this.outages.view, this.outages.overlooking(gang)];
    return this.outages.withAllDevices(() =>
      isImpossible(view, tolerant) ? { kind: 'Never', refusal: explainGang(view, tolerant, false) } : undefined,
    );
  }

  #attempt(gang: readonly PodSetRequest[], budget?: number): Attempt {
    const attempt = placeGang(this.now, gang, budget);
    if (attempt.kind === 'placed') return attempt;
    const lastResort = displacing(this.now, gang, (probes) => search(this.now, probes, budget));
    return lastResort?.kind === 'placed' ? lastResort : attempt;
  }
}
