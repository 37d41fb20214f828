/** Karpenter's NodePools as sources of nodes. */
import type { ScaleUpAnswer } from '../../api/autoscaler-events.ts';
import {
  launchError,
  type MinValuesPolicy,
  type NodeClaim,
  type NodePool,
  readyCondition,
  registrationFailure,
} from '../../api/karpenter.ts';
import { isExtendedResource } from '../../api/pod-requests.ts';
import { type Amounts, amountsOf, formatAmount } from '../../api/quantity.ts';
import { nodeAffinity } from '../../fit/filters/predicates/node-affinity.ts';
import type { Ledger } from '../../fit/ledger/ledger.ts';
import type { PodShape } from '../../fit/model/shape.ts';
import { canLaunch, describePoolRefutation, judgePool } from '../../fit/pools/node-pool.ts';
import { type PoolLimit, templateOf } from '../../fit/pools/node-template.ts';
import {
  capacityOf,
  fingerprintOf,
  holds,
  isInService,
  isLeaving,
  lacksDevices,
  type Member,
  type Sibling,
  sibling,
  siblingsOf,
} from './siblings.ts';
import {
  addTo,
  type Demand,
  LONG_SHOT_AFTER_MS,
  NODES,
  type NodeSource,
  type Offer,
  type Outlook,
  timesIn,
  type Unsuited,
} from './source.ts';

const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';
/** Karpenter gives a node this long to register. */
const REGISTRATION_MS = 15 * 60_000;
/** The providers pass over an offering for about this long once it has been out of stock. */
const OUT_OF_STOCK_MS = 3 * 60_000;
const ACCELERATOR = /gpu|tpu|neuron|gaudi/;
const USUAL_MAX_PODS = 110;
const NOT_REGISTERING = 'its nodes do not register';

export interface PoolFacts {
  readonly pool: NodePool;
  readonly members: readonly Member[];
  /** Those that are not initialized yet. Undefined if NodeClaims cannot be seen. */
  readonly claims: readonly NodeClaim[] | undefined;
  /** The last launch for which the provider had no instance. */
  readonly outOfStock: ScaleUpAnswer | undefined;
  readonly remembered: readonly Sibling[];
  readonly minValuesPolicy: MinValuesPolicy;
  readonly ledger: Ledger;
}

export class PoolSource implements NodeSource {
  readonly autoscaler = 'karpenter';
  readonly name: string;
  readonly title: string;
  readonly spare: Amounts = new Map();
  readonly coming: Amounts = new Map();
  readonly standing: string;
  readonly halt: NodeSource['halt'];
  readonly siblings: readonly Sibling[];
  readonly fingerprint: string;
  readonly #facts: PoolFacts;
  readonly #limits: readonly PoolLimit[];
  /** The nodes that have been launched and are not initialized. */
  readonly #launched: readonly Sibling[];
  readonly #arrived: readonly Member[];

  constructor(facts: PoolFacts) {
    const { pool, members, claims, ledger, remembered, outOfStock } = facts;
    this.#facts = facts;
    this.name = pool.metadata.name;
    this.title = titleOfPool(this.name);
    // A node registers before its NodeClaim names it.
    const byProviderID = new Map(members.map(({ node, info }) => [node.spec?.providerID, info.name]));
    const nodeOf = ({ status }: NodeClaim): string =>
      status?.nodeName || (status?.providerID && byProviderID.get(status.providerID)) || '';
    const starting = new Map(claims?.map((claim) => [nodeOf(claim), amountsOf(claim.status?.allocatable)]));
    const staying = members.filter((member) => !isLeaving(member));
    const launched = claims?.filter(({ status }) => status?.allocatable) ?? [];
    this.#arrived = staying.filter((member) => {
      const promised = starting.get(member.info.name);
      return !promised || (isInService(member) && !lacksDevices(member, promised));
    });
    this.#launched = launched.map(nodeToCome);
    const isThere = new Set(this.#arrived.map(({ info }) => info.name));
    const [arrived, coming]: [Amounts, Amounts] = [new Map(), new Map()];
    for (const { info } of this.#arrived) addTo(arrived, capacityOf(info));
    for (const claim of launched) if (!isThere.has(nodeOf(claim))) addTo(coming, nodeToCome(claim).capacity);
    // The pool's status follows its nodes and NodeClaims, and is all there is to go by where those cannot be seen.
    this.#limits = (templateOf(pool)?.limits ?? []).map(({ resource, limit, used: reported }) => {
      const here = arrived.get(resource) ?? 0;
      const used = Math.max(reported, here + (coming.get(resource) ?? 0));
      this.spare.set(resource, limit - used);
      this.coming.set(resource, claims ? (coming.get(resource) ?? 0) : used - here);
      return { resource, limit, used };
    });
    this.standing = this.#limits.map(describeLimit).join('; ') || 'it has no limits';
    const { status = 'True', reason } = readyCondition(pool.status) ?? {};
    this.halt =
      status === 'True' ? undefined : { why: `it is not ready${reason ? ` (${reason})` : ''}`, isStockOut: false };
    const initialized = members.filter(({ info }) => !starting.has(info.name));
    const seen = [...siblingsOf(initialized, ledger)];
    const types = new Set(seen.map(({ labels }) => labels[INSTANCE_TYPE]));
    const others = Map.groupBy(this.#launched, ({ labels }) => labels[INSTANCE_TYPE]);
    for (const [type, [first]] of others) if (first && !types.has(type)) seen.push(first);
    this.siblings = seen.length > 0 ? seen : remembered;
    const launches = [claims?.map(launchError), launched.length, outOfStock?.at, registrationFailure(pool.status)];
    this.fingerprint =
      JSON.stringify([
        this.title,
        pool.spec,
        this.#arrived.length,
        this.#limits,
        [...this.coming],
        this.halt,
        launches,
      ]) + fingerprintOf(this.siblings);
  }

  offerTo({ shape, flavors }: Omit<Demand, 'count'>): Offer | Unsuited {
    const { pool, claims, minValuesPolicy } = this.#facts;
    if (!canLaunch(pool, Object.assign({}, ...flavors.map(({ spec }) => spec?.nodeLabels))))
      return { kind: 'unsuited' };
    const verdict = judgePool(pool, shape, minValuesPolicy);
    if (verdict.kind === 'refuted' && verdict.cause.kind !== 'limit' && verdict.cause.kind !== 'not-ready')
      return { kind: 'unsuited', why: describePoolRefutation(this.name, verdict.cause) };
    // Karpenter launches no accelerators for a pod that asks for none, if it has any other choice.
    const asksForNone = !shape.requests.keys().some(isExtendedResource);
    const isNeedless = (resource: string): boolean =>
      isExtendedResource(resource) &&
      !shape.requests.has(resource) &&
      (this.spare.has(resource) || (asksForNone && ACCELERATOR.test(resource)));
    const isLikeFor = ({ capacity }: Sibling): boolean =>
      !capacity.entries().some(([name, amount]) => amount > 0 && isNeedless(name));
    const sizes = this.siblings.filter((each) => holds({ ...each, taints: [] }, shape) && isLikeFor(each));
    const offer = { kind: 'offer', sizes, isLikely: true, ever: this.#everFor(shape) } as const;
    if (registrationFailure(pool.status))
      return { ...offer, isLikely: false, tryAfterMs: REGISTRATION_MS, doubt: NOT_REGISTERING };
    if (sizes.length > 0 && this.#hasNoOtherTypes) return { ...offer, tryAfterMs: Infinity };
    if (sizes.length > 0) return { ...offer, tryAfterMs: LONG_SHOT_AFTER_MS };
    // Under a limit on CPU, say, requests for GPUs tell nothing. The first NodeClaim shows the size within seconds.
    const devices = [...shape.requests.keys()].filter(isExtendedResource);
    const isOpaque = devices.length > 0 && ![NODES, ...devices].some((resource) => this.spare.has(resource));
    const isLikely = !(claims && this.#limits.length > 0 && isOpaque);
    const isSized = isLikely && !this.spare.has(NODES);
    return {
      ...offer,
      isLikely,
      tryAfterMs: 0,
      doubt: isSized ? undefined : 'the size of its nodes is not known until one is launched',
    };
  }

  outlook({ shape }: Demand, _: Offer, startedAt: number, now: number): Outlook {
    const { pool, claims, outOfStock } = this.#facts;
    const unhealthy = registrationFailure(pool.status);
    // A gang that started later is a deliberate try, and its nodes get their full time.
    const isTry = startedAt > Date.parse(unhealthy?.lastTransitionTime ?? '') && now < startedAt + REGISTRATION_MS;
    if (unhealthy && !isTry) return { arriving: 0, failure: NOT_REGISTERING };
    const isSinceStart = ({ metadata }: NodeClaim): boolean =>
      Date.parse(metadata.creationTimestamp ?? '') + 1000 > startedAt;
    const isRecent = outOfStock && outOfStock.at + 1000 > startedAt && now < outOfStock.at + OUT_OF_STOCK_MS;
    const failure =
      claims?.filter(isSinceStart).map(launchError).find(Boolean) ?? (isRecent ? outOfStock.message : undefined);
    if (!claims) return { arriving: this.coming.values().some((amount) => amount > 0) ? Infinity : 0, failure };
    const arriving = this.#launched.reduce((pods, { room }) => pods + timesIn(room, shape.requests, 0), 0);
    const isLaunching = claims.some((claim) => !claim.status?.allocatable && !launchError(claim));
    return { arriving: isLaunching && !failure ? Infinity : arriving, failure };
  }

  /** Whether it is limited to the instance types of its siblings. */
  get #hasNoOtherTypes(): boolean {
    const allowed = templateOf(this.#facts.pool)?.requirements.get(INSTANCE_TYPE);
    const known = new Set(this.siblings.map(({ labels }) => labels[INSTANCE_TYPE]));
    return allowed !== undefined && !allowed.complement && allowed.values.isSubsetOf(known);
  }

  /** Nodes that are of no use to the pod may be removed in time, and leave their share of the limits to others. */
  #everFor({ requests, spec }: PodShape): Amounts {
    const ever: Amounts = new Map(this.#limits.map(({ resource, limit }) => [resource, limit]));
    for (const { info } of ever.size > 0 ? this.#arrived : []) {
      if (timesIn(info.allocatable, requests, 0) < 1 || !nodeAffinity.passes(spec, info)) continue;
      for (const [resource, left] of ever) {
        const amount = resource === NODES ? 1 : (info.capacity.get(resource) ?? info.allocatable.get(resource) ?? 0);
        ever.set(resource, left - amount);
      }
    }
    return ever;
  }
}

export function titleOfPool(name: string): string {
  return `NodePool ${name}`;
}

function nodeToCome({ metadata, status }: NodeClaim): Sibling {
  const allocatable = new Map([['pods', USUAL_MAX_PODS], ...amountsOf(status?.allocatable)]);
  return sibling(
    metadata.labels ?? {},
    allocatable,
    capacityOf({ allocatable, capacity: amountsOf(status?.capacity) }),
  );
}

function describeLimit({ resource, limit, used }: PoolLimit): string {
  return `${resource} is limited to ${formatAmount(resource, limit)}, with ${formatAmount(resource, used)} in use`;
}
