import type { PodSpec } from '../../api/core.ts';
import { BoundedCache } from '../ledger/bounded-cache.ts';
import type { Ledger, NodeInfo } from '../ledger/ledger.ts';
import { Pass } from '../ledger/pass.ts';
import type { Predicate, Tally } from '../model/verdict.ts';
import { SITE_FILTERS } from './predicates/index.ts';

/** A site takes a byte for each node, a few for each character of its rules, and some of its own. */
const CACHE_BYTES = 48 * 2 ** 20;
const BYTES_PER_CHARACTER = 4;
const BYTES_PER_SITE = 2048;
/** A list of eligible nodes takes four bytes for each, and is quick to make again, so few sites keep theirs. */
const MAX_LISTS = 256;

/** Judging a node takes this much work, and one more for so many characters of the selectors. */
const JUDGE_WORK = 4;
const CHARACTERS_PER_WORK = 32;
/** And this much for each pair of a taint and a toleration. */
const TOLERATION_WORK = 0.5;
/** Making a site's key takes one for so many characters of its rules. */
const CHARACTERS_PER_KEY_WORK = 4;

/** A node's outcome is one of the first two, or FAILS plus the position of the first site filter that fails. */
const ABSENT = 0;
const PASSES = 1;
const FAILS = 2;

/** The nodes that a pod could use if they were empty and large enough, for all pods with the same site rules. */
export class Site {
  readonly #rules: PodSpec;
  readonly #workPerNode: number;
  readonly #onListed: (site: Site) => void;
  /** By node index. */
  #outcomes = new Uint8Array();
  /** By outcome, how many nodes have it. Absent ones are not counted. */
  readonly #counts = new Array<number>(FAILS + SITE_FILTERS.length).fill(0);
  /** The ledger's `nodesVersion` that the outcomes are of, once the pass has finished. */
  #version = -Infinity;
  #pass: Pass<NodeInfo> | undefined;
  #eligible: Int32Array | undefined;
  #tallies: Tally[] | undefined;

  constructor(rules: PodSpec, onListed: (site: Site) => void) {
    this.#rules = rules;
    const selectors = JSON.stringify([rules.nodeSelector, rules.affinity]);
    this.#workPerNode = JUDGE_WORK + Math.floor(selectors.length / CHARACTERS_PER_WORK);
    this.#onListed = onListed;
  }

  /** The indexes of the nodes that pass, in rising order. The list is never changed. */
  get eligible(): Int32Array {
    if (this.#eligible) return this.#eligible;
    const [outcomes, eligible] = [this.#outcomes, new Int32Array(this.#counts[PASSES] as number)];
    for (let index = 0, length = 0; index < outcomes.length; index++)
      if (outcomes[index] === PASSES) eligible[length++] = index;
    this.#onListed(this);
    this.#eligible = eligible;
    return eligible;
  }

  /** The nodes that each site filter refuses. */
  get tallies(): readonly Tally[] {
    this.#tallies ??= SITE_FILTERS.map(({ predicate }, position) => ({
      predicate,
      causes: [],
      nodes: this.#counts[FAILS + position] as number,
    })).filter(({ nodes }) => nodes > 0);
    return this.#tallies;
  }

  admits(node: NodeInfo): boolean {
    return this.#outcomes[node.index] === PASSES;
  }

  objection(node: NodeInfo): Predicate | undefined {
    const outcome = this.#outcomes[node.index] ?? ABSENT;
    return outcome >= FAILS ? SITE_FILTERS[outcome - FAILS]?.predicate : undefined;
  }

  /** Judges the nodes that changed since the last time. The ledger's budget may stop it if that takes long. */
  refresh(ledger: Ledger): this {
    while (this.#pass || this.#version !== ledger.nodesVersion) {
      this.#pass ??= this.#passOverChanges(ledger);
      this.#pass.finish(ledger.budget);
      this.#pass = undefined;
    }
    return this;
  }

  dropList(): void {
    this.#eligible = undefined;
  }

  #passOverChanges(ledger: Ledger): Pass<NodeInfo> {
    if (this.#outcomes.length < ledger.nodes.length) {
      const longer = new Uint8Array(ledger.nodes.length);
      longer.set(this.#outcomes);
      this.#outcomes = longer;
    }
    const changed = ledger.changedSince(this.#version);
    this.#version = ledger.nodesVersion;
    return new Pass(changed, (node) => {
      this.#note(node.index, node.present ? this.#judge(node) : ABSENT);
      const pairs = (node.taints.length + Number(node.unschedulable)) * (this.#rules.tolerations?.length ?? 0);
      return this.#workPerNode + Math.floor(TOLERATION_WORK * pairs);
    });
  }

  #judge(node: NodeInfo): number {
    const position = SITE_FILTERS.findIndex((filter) => !filter.passes(this.#rules, node));
    return position < 0 ? PASSES : FAILS + position;
  }

  #note(index: number, outcome: number): void {
    const old = this.#outcomes[index] as number;
    if (old === outcome) return;
    this.#outcomes[index] = outcome;
    if (old !== ABSENT) this.#counts[old] = (this.#counts[old] as number) - 1;
    if (outcome !== ABSENT) this.#counts[outcome] = (this.#counts[outcome] as number) + 1;
    if (old === PASSES || outcome === PASSES) this.#eligible = undefined;
    this.#tallies = undefined;
  }
}

/** Sites by their rules. Most pods of a cluster share a handful, but a tenant may give each Workload its own. */
export class Sites {
  readonly #ledger: Ledger;
  readonly #byRules = new BoundedCache<Site>(CACHE_BYTES);
  readonly #keyOf = new WeakMap<PodSpec, string>();
  /** The sites that may have a list, the one with the oldest first. */
  readonly #listed = new Set<Site>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  of(spec: PodSpec): Site {
    const key = this.#keyOf.get(spec) ?? this.#remember(spec);
    return (this.#byRules.get(key) ?? this.#create(key, spec)).refresh(this.#ledger);
  }

  #remember(spec: PodSpec): string {
    const key = JSON.stringify(siteRulesOf(spec));
    this.#ledger.budget.count(Math.floor(key.length / CHARACTERS_PER_KEY_WORK));
    this.#keyOf.set(spec, key);
    return key;
  }

  #create(key: string, spec: PodSpec): Site {
    const bytes = BYTES_PER_SITE + BYTES_PER_CHARACTER * key.length + this.#ledger.nodes.length;
    return this.#byRules.add(key, new Site(siteRulesOf(spec), (site) => this.#noteList(site)), bytes);
  }

  #noteList(site: Site): void {
    this.#ledger.budget.count(this.#ledger.nodes.length >> 3);
    this.#listed.delete(site);
    const [oldest] = this.#listed.add(site);
    if (oldest && this.#listed.size > MAX_LISTS && this.#listed.delete(oldest)) oldest.dropList();
  }
}

/** All that the site filters read of a pod. */
function siteRulesOf({ nodeName, nodeSelector, tolerations, affinity }: PodSpec): PodSpec {
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    containers: [],
    nodeName,
    nodeSelector,
    tolerations,
    affinity: required && { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
  };
}
