import type { PodAffinityTerm } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import type { LabelSelector } from '../../api/selectors.ts';
import type { Budget } from '../model/budget.ts';
import type { PodShape } from '../model/shape.ts';
import { LabelIndex, requiredLabelsOf } from './label-index.ts';
import type { Occupant } from './ledger.ts';
import { MultiMap } from './multi-map.ts';
import type { LedgerNode } from './node-info.ts';
import { Pass } from './pass.ts';

const ANY_NAMESPACE = '*';
/** Stands for a label in the target of a term that requires no particular one. */
const ANY_LABELS = '*';
/** Stands for a label in the target that every term has. */
const SOME_LABELS = '?';
/** An anti-affinity term that names more namespaces or values than this is filed as if it named all. */
const MAX_NAMED = 8;

/** The work of filing an occupant or a target, and of handing an occupant to a filter. */
const FILE_WORK = 10;
const RESULT_WORK = 2;

/** What a directory needs of its ledger. */
export interface Listing {
  readonly nodes: readonly LedgerNode[];
  budget(): Budget;
  isHidden(occupant: Occupant): boolean;
}

interface Repellers {
  /** Each target is a namespace and a label. A pod that one of their terms covers has both of some target. */
  readonly targets: readonly string[];
  /** The targets as one string. */
  readonly key: string;
  readonly occupants: Set<Occupant>;
}

/** Finds the occupants that a rule between pods is about, without going through them all. */
export class Directory {
  readonly #listing: Listing;
  /** Each is made when a selector first needs it, so a cluster without such rules pays for neither. */
  #byNamespace: Map<string, LabelIndex> | undefined;
  #everywhere: LabelIndex | undefined;
  /** Files the occupants that were there before the latest of those was made. */
  #filing: Pass<LedgerNode> | undefined;
  /** The occupants that have required anti-affinity, together if their terms have the same targets. */
  readonly #repellers = new Map<string, Repellers>();
  readonly #byTarget = new MultiMap<string, Repellers>();
  /** The targets of the shapes that have been in the ledger, as a key of `#repellers`. */
  readonly #keys = new WeakMap<PodShape, string>();

  constructor(listing: Listing) {
    this.#listing = listing;
  }

  add(occupant: Occupant): void {
    const { shape } = occupant;
    this.#file(occupant);
    if (!antiAffinityOf(shape)?.length) return;
    const repellers = this.#repellers.get(this.#keys.get(shape) ?? '') ?? this.#repellersFor(shape);
    repellers.occupants.add(occupant);
    this.#keys.set(shape, repellers.key);
  }

  delete(occupant: Occupant): void {
    const { shape } = occupant;
    this.#everywhere?.delete(occupant);
    const index = this.#byNamespace?.get(shape.namespace);
    index?.delete(occupant);
    if (index?.isEmpty) this.#byNamespace?.delete(shape.namespace);
    const repellers = antiAffinityOf(shape) && this.#repellers.get(this.#keys.get(shape) ?? '');
    if (!repellers?.occupants.delete(occupant) || repellers.occupants.size > 0) return;
    this.#repellers.delete(repellers.key);
    for (const target of repellers.targets) this.#byTarget.delete(target, repellers);
  }

  /** The occupants that the selector matches, in these namespaces if they are given. The budget may stop the first call. */
  candidates(selector: LabelSelector | undefined, namespaces?: readonly string[]): Occupant[] {
    if (!selector) return [];
    const budget = this.#listing.budget();
    budget.count(namespaces?.length ?? 0);
    return this.#shownIn(this.#indexesOf(namespaces).map((index) => index.matching(selector, budget)));
  }

  /** Every occupant whose anti-affinity covers a pod in this namespace, with these labels if given, and perhaps others. */
  repelling(namespace: string, labels?: Labels): Occupant[] {
    if (this.#repellers.size === 0) return [];
    const pairs = Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);
    const found = new Set<Repellers>();
    for (const scope of [namespace, ANY_NAMESPACE])
      for (const label of [labels ? ANY_LABELS : SOME_LABELS, ...pairs])
        for (const repellers of this.#byTarget.get(`${scope} ${label}`)) found.add(repellers);
    this.#listing.budget().count(FILE_WORK * (pairs.length + found.size));
    return this.#shownIn([...found].map(({ occupants }) => occupants));
  }

  #indexesOf(namespaces: readonly string[] | undefined): LabelIndex[] {
    if (!(namespaces ? this.#byNamespace : this.#everywhere)) {
      if (namespaces) this.#byNamespace = new Map();
      else this.#everywhere = new LabelIndex();
      this.#filing = new Pass(this.#listing.nodes, (node) => this.#fileAllOn(node));
    }
    this.#filing?.finish(this.#listing.budget());
    this.#filing = undefined;
    if (!namespaces) return [this.#everywhere as LabelIndex];
    return [...new Set(namespaces)].flatMap((namespace) => this.#byNamespace?.get(namespace) ?? []);
  }

  /** Returns the work that it took. */
  #fileAllOn({ contents }: LedgerNode): number {
    const occupants = [...contents.all];
    for (const occupant of occupants) this.#file(occupant);
    return FILE_WORK * occupants.length;
  }

  /** Filing an occupant again changes nothing. */
  #file(occupant: Occupant): void {
    this.#everywhere?.add(occupant);
    if (!this.#byNamespace) return;
    const { namespace } = occupant.shape;
    if (!this.#byNamespace.has(namespace)) this.#byNamespace.set(namespace, new LabelIndex());
    this.#byNamespace.get(namespace)?.add(occupant);
  }

  #shownIn(groups: readonly Iterable<Occupant>[]): Occupant[] {
    const shown: Occupant[] = [];
    for (const group of groups)
      for (const occupant of group) if (!this.#listing.isHidden(occupant)) shown.push(occupant);
    this.#listing.budget().count(RESULT_WORK * shown.length);
    return shown;
  }

  #repellersFor(shape: PodShape): Repellers {
    const targets = (antiAffinityOf(shape) ?? []).flatMap((term) => {
      const labels = [SOME_LABELS, ...labelsOf(term)];
      return namespacesOf(term, shape).flatMap((namespace) => labels.map((label) => `${namespace} ${label}`));
    });
    this.#listing.budget().count(FILE_WORK * targets.length);
    const key = JSON.stringify(targets);
    const known = this.#repellers.get(key);
    if (known) return known;
    const repellers = { targets, key, occupants: new Set<Occupant>() };
    this.#repellers.set(key, repellers);
    for (const target of targets) this.#byTarget.add(target, repellers);
    return repellers;
  }
}

function antiAffinityOf({ spec }: PodShape): readonly PodAffinityTerm[] | undefined {
  return spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
}

function namespacesOf({ namespaces, namespaceSelector }: PodAffinityTerm, owner: PodShape): readonly string[] {
  if (namespaceSelector || (namespaces?.length ?? 0) > MAX_NAMED) return [ANY_NAMESPACE];
  return namespaces?.length ? namespaces : [owner.namespace];
}

/** Every pod that the term covers has one of these. */
function labelsOf({ labelSelector }: PodAffinityTerm): string[] {
  const required = requiredLabelsOf(labelSelector ?? {}).find(({ values }) => values.length <= MAX_NAMED);
  return required?.values.map((value) => `${required.key}=${value}`) ?? [ANY_LABELS];
}
