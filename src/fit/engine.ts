import type { Namespace } from '../api/core.ts';
import type { View } from './filter.ts';
import { type Attempt, explainGang, placeGang } from './gang.ts';
import { Ledger, type Occupant } from './ledger.ts';
import { Probe } from './probe.ts';
import type { Placement, PodSetRequest, PodShape } from './shape.ts';
import { Sites } from './sites.ts';
import { Storage } from './storage.ts';
import type { Never, Objection, Verdict } from './verdict.ts';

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
    room: this.ledger.room,
    storage: this.storage,
    namespaces: this.namespaces,
    emptied: false,
  };
  readonly emptied: View = { ...this.now, room: this.ledger.floor, emptied: true };

  check(gang: readonly PodSetRequest[]): Verdict {
    const attempt = this.#attempt(gang);
    if (attempt.kind !== 'placed') {
      return this.never(gang) ?? { kind: 'NotNow', refusal: explainGang(this.now, gang, attempt.kind === 'gaveUp') };
    }
    const reason = gang.map(({ shape }) => this.doubt(shape)).find((doubt) => doubt !== undefined);
    const { placement } = attempt;
    return reason ? { kind: 'Unknown', reason, placement } : { kind: 'Fits', placement };
  }

  /** A placement on the nodes as they are, without the cost of explaining a failure. */
  place(gang: readonly PodSetRequest[], budget?: number): Placement | undefined {
    const attempt = this.#attempt(gang, budget);
    return attempt.kind === 'placed' ? attempt.placement : undefined;
  }

  /** Only a finished search proves that a gang can never fit. */
  never(gang: readonly PodSetRequest[]): Never | undefined {
    if (placeGang(this.emptied, gang).kind !== 'impossible') return undefined;
    return { kind: 'Never', refusal: explainGang(this.emptied, gang, false) };
  }

  /** Why passing every filter does not settle where this pod runs, if it does not. */
  doubt(shape: PodShape): string | undefined {
    const { spec } = shape;
    if (spec.schedulerName && spec.schedulerName !== DEFAULT_SCHEDULER) {
      return `the pods are placed by scheduler ${JSON.stringify(spec.schedulerName)}`;
    }
    return spec.resourceClaims?.length ? 'the pods claim devices' : this.storage.doubt(shape);
  }

  /** What kube-scheduler's filters say of one pod on one node that is in the ledger. */
  objection(shape: PodShape, node: string): Objection | undefined {
    const info = this.ledger.node(node);
    if (!info) throw new Error(`node ${node} is not in the ledger`);
    return new Probe(this.now, { name: '', shape, count: 1 }, [shape]).objection(info);
  }

  /** Whether the pod could run on this node, if need be in place of placeholders. */
  takes(node: string, shape: PodShape): boolean {
    const info = this.ledger.node(node);
    if (!info) return false;
    if (!this.objection(shape, node)) return true;
    const displaced = displaceable([...info.occupants], [shape]);
    return displaced.length > 0 && this.ledger.without(displaced, () => !this.objection(shape, node));
  }

  #attempt(gang: readonly PodSetRequest[], budget?: number): Attempt {
    const attempt = placeGang(this.now, gang, budget);
    if (attempt.kind === 'placed' || this.ledger.placeholders.size === 0) return attempt;
    const shapes = gang.map(({ shape }) => shape);
    const displaced = displaceable([...this.ledger.placeholders], shapes);
    const lastResort = displaced.length > 0 && this.ledger.without(displaced, () => placeGang(this.now, gang, budget));
    return lastResort && lastResort.kind === 'placed' ? lastResort : attempt;
  }
}

/** The placeholders that kube-scheduler would preempt for any of these pods. */
function displaceable(occupants: readonly Occupant[], shapes: readonly PodShape[]): Occupant[] {
  const yields = (priority: number): boolean =>
    shapes.every(({ spec }) => spec.preemptionPolicy !== 'Never' && priority < (spec.priority ?? 0));
  return occupants.filter(({ placeholder, shape }) => placeholder && yields(shape.spec.priority ?? 0));
}
