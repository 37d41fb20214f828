/** All the sources of nodes, worked out anew whenever the autoscalers or the nodes have changed. */
import type { ScaleUpAnswer } from '../../api/autoscaler-events.ts';
import type { Node, PodSpec } from '../../api/core.ts';
import type { NodeClaim } from '../../api/karpenter.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import { NODE_POOL_LABEL } from '../../fit/pools/label-keys.ts';
import { judgingWork } from '../../fit/pools/node-pool.ts';
import type { Catalog, Policy } from '../catalog/catalog.ts';
import { type AutoscalerMemory, ClusterAutoscaler } from './cluster-autoscaler.ts';
import { GroupMembers } from './group-members.ts';
import { NodeGroup, nodeGroupsOf, unknownGroups } from './node-groups.ts';
import { PoolSource, titleOfPool } from './node-pools.ts';
import type { Member, Sibling } from './siblings.ts';
import type { Demand, NodeSource, Offer, Unsuited } from './source.ts';

/** Karpenter names a NodeClaim after its pool, with a hyphen and five characters more. */
const CLAIM_SUFFIX = /-[^-]*$/;

/** An answer that takes less work than this is not worth ending a slice for. */
const MIN_STEP_WORK = 1000;

const OFFER_WORK = 100;
const MAX_CLAIMS_SEEN = 10_000;

export interface Answer<T = Offer | Unsuited> {
  readonly source: NodeSource;
  readonly offer: T;
}

export interface SourcesMemory {
  readonly autoscaler: AutoscalerMemory;
  readonly outOfStock: ReadonlyMap<string, ScaleUpAnswer>;
  readonly siblings: ReadonlyMap<string, readonly Sibling[]>;
}

export interface SourcesContext {
  readonly catalog: Catalog;
  readonly policy: Policy;
  readonly ledger: Ledger;
  nodeNamed(name: string): Node | undefined;
}

export class Sources {
  readonly autoscaler: ClusterAutoscaler;
  /** As of the last `refresh`. */
  all: readonly NodeSource[] = [];
  readonly #context: SourcesContext;
  readonly #members = new GroupMembers();
  /** Those that are not initialized yet, by name. */
  readonly #claims = new Map<string, NodeClaim>();
  /** The names of the latest NodeClaims, also of those that have gone. */
  readonly #claimsSeen = new Set<string>();
  /** By NodePool. */
  #outOfStock = new Map<string, ScaleUpAnswer>();
  /** By title, what the nodes of each source were like when it last had any. */
  #siblings = new Map<string, readonly Sibling[]>();
  #answers = new WeakMap<PodSpec, Map<string, Answer[]>>();
  #fingerprint = '';
  #isStale = false;

  constructor(context: SourcesContext) {
    this.#context = context;
    this.autoscaler = new ClusterAutoscaler(context.policy.autoscalerTimeoutMs);
  }

  get memory(): SourcesMemory {
    return { autoscaler: this.autoscaler.memory, outOfStock: new Map(this.#outOfStock), siblings: this.#siblings };
  }

  restore({ autoscaler, outOfStock, siblings }: SourcesMemory): void {
    this.autoscaler.memory = autoscaler;
    this.#outOfStock = new Map(outOfStock);
    this.#siblings = new Map(siblings);
    this.#isStale = true;
  }

  /** Call when the nodes, a NodePool or Cluster Autoscaler's status may have changed. */
  outdated(): void {
    this.#isStale = true;
  }

  /** Groups are tied to flavors, so an edit to any flavor can change any answer. */
  flavorsChanged(): void {
    if (this.all.length > 0) this.#fingerprint = '?';
    this.#isStale = true;
  }

  setClaim(name: string, claim: NodeClaim | undefined): void {
    const [oldest] = this.#claimsSeen.add(name);
    if (oldest && this.#claimsSeen.size > MAX_CLAIMS_SEEN) this.#claimsSeen.delete(oldest);
    if (claim?.status) this.#claims.set(name, claim);
    else if (!this.#claims.delete(name)) return;
    this.#isStale = true;
  }

  /** Others may write Events where Karpenter does, so where NodeClaims are seen, it has to be about one of those. */
  noteOutOfStock(answer: ScaleUpAnswer): void {
    if (this.#claimsSeen.size > 0 && !this.#claimsSeen.has(answer.subject)) return;
    const pool = answer.subject.replace(CLAIM_SUFFIX, '');
    if (!this.#context.catalog.nodePools.has(pool) || answer.at < (this.#outOfStock.get(pool)?.at ?? 0)) return;
    this.#outOfStock.set(pool, answer);
    this.#isStale = true;
  }

  /** Returns whether any answer may now be another. If none can, `all` stays the same objects. */
  refresh(): boolean {
    if (!this.#isStale) return false;
    this.#isStale = false;
    const all = this.autoscaler.status || this.#context.catalog.nodePools.size > 0 ? this.#survey() : [];
    const fingerprint = all.map((source) => source.fingerprint).join();
    if (fingerprint === this.#fingerprint) return false;
    const hasOwn = (source: NodeSource): boolean => !(source instanceof NodeGroup) || source.basis === 'members';
    this.#siblings = new Map(
      all.map((source) => [source.title, hasOwn(source) ? source.siblings : (this.#siblings.get(source.title) ?? [])]),
    );
    this.#fingerprint = fingerprint;
    this.#answers = new WeakMap();
    this.all = all;
    return true;
  }

  /** What each source says to such pods. The ledger's budget may stop it, and the next call then goes on from there. */
  answersTo(demand: Omit<Demand, 'count'>): readonly Answer[] {
    const { spec } = demand.shape;
    const byFlavors = this.#answers.get(spec) ?? new Map<string, Answer[]>();
    const key = demand.flavors.map(({ metadata }) => metadata.name).join();
    const answers = byFlavors.get(key) ?? [];
    this.#answers.set(spec, byFlavors.set(key, answers));
    const { budget } = this.#context.ledger;
    for (const source of answers.length < this.all.length ? this.all.slice(answers.length) : []) {
      answers.push({ source, offer: source.offerTo(demand) });
      const work = judgingWork(demand.shape) * (1 + source.siblings.length / 4);
      if (work >= MIN_STEP_WORK) budget.progressed();
      budget.spend(work);
    }
    return answers;
  }

  /** It counts the work of going through the offers too. */
  offersTo(demand: Omit<Demand, 'count'>): Answer<Offer>[] {
    const offers = this.answersTo(demand).filter((answer): answer is Answer<Offer> => answer.offer.kind === 'offer');
    this.#context.ledger.budget.count(this.all.length + OFFER_WORK * (1 + offers.length));
    return offers;
  }

  #survey(): NodeSource[] {
    const { catalog, policy, ledger, nodeNamed } = this.#context;
    const nodes: Member[] = [];
    for (const info of ledger.nodes) {
      const node = info.present ? nodeNamed(info.name) : undefined;
      if (node) nodes.push({ node, info });
    }
    const byPool = Map.groupBy(nodes, ({ info }) => info.labels[NODE_POOL_LABEL]);
    const claims = Map.groupBy(this.#claims.values(), ({ metadata }) => metadata.labels?.[NODE_POOL_LABEL]);
    const pools = [...catalog.nodePools]
      .sort(([a, x], [b, y]) => (y.spec?.weight ?? 0) - (x.spec?.weight ?? 0) || (a < b ? -1 : 1))
      .map(
        ([name, pool]) =>
          new PoolSource({
            pool,
            members: byPool.get(name) ?? [],
            claims: catalog.seesNodeClaims ? (claims.get(name) ?? []) : undefined,
            outOfStock: this.#outOfStock.get(name),
            remembered: this.#siblings.get(titleOfPool(name)) ?? [],
            minValuesPolicy: policy.minValuesPolicy,
            ledger,
          }),
      );
    return [...this.#nodeGroups(byPool.get(undefined) ?? []), ...pools];
  }

  #nodeGroups(nodes: readonly Member[]): NodeSource[] {
    const { catalog, ledger } = this.#context;
    const { report, updatedAt: reportedAt = Infinity } = this.autoscaler.status ?? {};
    if (!report) return [];
    if (report === 'initializing') return [unknownGroups('it is starting, and has not listed its groups yet')];
    if (report === 'unreadable') return [unknownGroups('its status cannot be read')];
    const membership = this.#members.of(report, reportedAt, nodes);
    const flavors = [...catalog.flavors.values()];
    return nodeGroupsOf({ report, reportedAt, membership, flavors, ledger, remembered: this.#siblings });
  }
}
