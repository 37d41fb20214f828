import type { PodSpec } from '../../api/core.ts';
import type { Ledger, NodeInfo } from '../ledger/ledger.ts';
import type { Predicate, Tally } from '../model/verdict.ts';
import { SITE_FILTERS } from './predicates/index.ts';

const MAX_CACHED = 1024;
const ABSENT = -2;
const PASSES = -1;

/** The nodes that a pod could use if they were empty and large enough, for all pods with the same site rules. */
export class Site {
  readonly #spec: PodSpec;
  /** By node index: the position of the first site filter that fails, PASSES or ABSENT. */
  readonly #outcomes: number[] = [];
  #version = -1;
  #eligible = new Int32Array();
  #tallies: Tally[] | undefined;

  constructor(spec: PodSpec) {
    this.#spec = spec;
  }

  /** The indexes of the nodes that pass. */
  get eligible(): Int32Array {
    return this.#eligible;
  }

  /** The nodes that each site filter refuses. */
  get tallies(): readonly Tally[] {
    this.#tallies ??= SITE_FILTERS.map(({ predicate }, position) => ({
      predicate,
      causes: [],
      nodes: this.#outcomes.reduce((sum, outcome) => sum + Number(outcome === position), 0),
    })).filter(({ nodes }) => nodes > 0);
    return this.#tallies;
  }

  admits(node: NodeInfo): boolean {
    return this.#outcomes[node.index] === PASSES;
  }

  objection(node: NodeInfo): Predicate | undefined {
    return SITE_FILTERS[this.#outcomes[node.index] ?? ABSENT]?.predicate;
  }

  /** Judges the nodes that changed since the last time. */
  refresh({ nodes, nodesVersion }: Ledger): this {
    if (this.#version === nodesVersion) return this;
    const eligible: number[] = [];
    for (const node of nodes) {
      if (!node.present) this.#outcomes[node.index] = ABSENT;
      else if (node.version > this.#version) {
        this.#outcomes[node.index] = SITE_FILTERS.findIndex((filter) => !filter.passes(this.#spec, node));
      }
      if (this.admits(node)) eligible.push(node.index);
    }
    this.#eligible = Int32Array.from(eligible);
    this.#tallies = undefined;
    this.#version = nodesVersion;
    return this;
  }
}

/** Sites by their rules. Most pods of a cluster share a handful. */
export class Sites {
  readonly #ledger: Ledger;
  readonly #byRules = new Map<string, Site>();
  readonly #rulesOf = new WeakMap<PodSpec, string>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  of(spec: PodSpec): Site {
    const rules = this.#rulesOf.get(spec) ?? this.#remember(spec);
    let site = this.#byRules.get(rules);
    if (!site) {
      if (this.#byRules.size >= MAX_CACHED) this.#byRules.clear();
      site = new Site(spec);
      this.#byRules.set(rules, site);
    }
    return site.refresh(this.#ledger);
  }

  #remember(spec: PodSpec): string {
    const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    const rules = JSON.stringify([spec.nodeName, spec.nodeSelector, spec.tolerations, required]);
    this.#rulesOf.set(spec, rules);
    return rules;
  }
}
