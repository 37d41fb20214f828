/**
 * A simulated Karpenter. Each NodePool has one instance type, and its limits are read from the object in each loop.
 * It leaves out requirements, weights, drift, and the consolidation of nodes that are not empty.
 *
 *   const { cluster } = useCluster({ definitions: karpenterCrds() });
 *   const karpenter = await startKarpenter(cluster, [{ name: 'gpu', node: { gpu: 8 }, limits: { [GPU]: '32' } }]);
 *   onTestFinished(() => karpenter.stop());
 */
import { join } from 'node:path';
import { ignore, type Json } from '../api.ts';
import { node, nodePool } from '../builders.ts';
import type { Cluster } from '../cluster.ts';
import { looseCrd } from '../loose-crd.ts';
import { readManifests } from '../manifests.ts';
import { randomSuffix } from '../operators/templates.ts';
import { condition } from '../queues.ts';
import { Cloud, type Machine, type Scan, type Template } from './cloud.ts';
import { misfit, parse, pinsOf, place, type Resources, sum } from './packing.ts';

export interface Pool extends Template {
  /** At the start. To change them, patch the NodePool. */
  limits?: Record<string, string>;
  /** The nodes that it has at the start. */
  size?: number;
  /** While this is set, a NodeClaim is deleted with an InsufficientCapacityError that has this message. */
  stockOut?: string;
  /** How long the instance type is then left alone; for ever by default. */
  unavailableMs?: number;
  /** While this is set, a NodeClaim stays with `Launched` Unknown and this message. */
  launchError?: string;
  /** A NodeClaim that has not registered after this long is deleted. Two in a row make the pool unhealthy. */
  registrationMs?: number;
}

interface Claim {
  object: Json;
  isLaunched: boolean;
  /** What was written last. */
  state?: string;
}

const GROUP = 'karpenter.sh';
const REMOVAL = { draining: `${GROUP}/disrupted`, optOut: `${GROUP}/do-not-disrupt` };
/** `status.resources` lags behind the NodeClaims: by up to five seconds in the real one. */
const COUNT_MS = 1000;

/** The CRDs of NodePools and NodeClaims. The first is Karpenter's own if $BERTH_UPSTREAM is set; the rest are stand-ins. */
export function karpenterCrds(): Json[] {
  const upstream = process.env.BERTH_UPSTREAM;
  const loose = (kind: string): Json =>
    looseCrd({ group: GROUP, version: 'v1', kind, plural: `${kind.toLowerCase()}s`, namespaced: false });
  const [pools] = upstream ? readManifests(join(upstream, 'crds/autoscaling', `${GROUP}_nodepools.yaml`)) : [];
  return [pools ?? loose('NodePool'), loose('NodeClaim')];
}

function capacityOf(pool: Pool): Resources {
  return { ...parse(node(pool.node).status.capacity), nodes: 1 };
}

function stated(type: string, status: string, reason = type, message = ''): Json {
  return { type, status, reason, message, lastTransitionTime: `${new Date().toISOString().slice(0, 19)}Z` };
}

export class Karpenter {
  readonly cloud: Cloud<Pool>;
  readonly #cluster: Cluster;
  readonly #pools: Pool[];
  readonly #claims = new Map<Machine<Pool>, Claim>();
  readonly #unavailableSince = new Map<Pool, number>();
  readonly #timeouts = new Map<Pool, number>();
  readonly #generations = new Map<string, number>();
  #countedAt = 0;

  constructor(cluster: Cluster, pools: Pool[]) {
    this.cloud = new Cloud(cluster, 'karpenter', REMOVAL);
    this.#cluster = cluster;
    this.#pools = pools;
  }

  /** Creates the NodePools and their first nodes, and returns once their status counts those. */
  async start(): Promise<void> {
    const { api } = this.#cluster;
    for (const pool of this.#pools) {
      const { name, limits, size = 0, node: options } = pool;
      const { status, ...object } = nodePool({ name, limits, labels: options.labels, taints: options.taints });
      const created = await api.patchStatus(await api.create(object), { status });
      for (let count = 0; count < size; count++) await this.cloud.boot(await this.#claim(pool, created));
    }
    await this.cloud.start((scan) => this.#loop(scan));
  }

  stop(): Promise<void> {
    return this.cloud.stop();
  }

  async #loop(scan: Scan): Promise<void> {
    const objects = new Map((await this.#cluster.api.list('NodePool')).map((it) => [it.metadata.name, it]));
    await Promise.all([...this.#claims].map(([machine, claim]) => this.#reconcile(machine, claim)));
    // One NodeClaim that is not launched holds up every pool.
    if (this.#claims.values().every(({ isLaunched }) => isLaunched)) {
      await this.cloud.scaleDown(scan, await this.#provision(scan, objects), () => 0);
    }
    for (const object of objects.values()) await this.#revalidate(object);
    await this.cloud.advance(scan, (machine) => !this.#claims.get(machine)?.isLaunched);
    if (Date.now() - this.#countedAt < COUNT_MS) return;
    this.#countedAt = Date.now();
    for (const pool of this.#pools) if (objects.has(pool.name)) await this.#count(pool, objects.get(pool.name));
  }

  /** Returns the names of the nodes that pending pods will take. */
  async #provision(scan: Scan, objects: Map<string, Json>): Promise<Set<string>> {
    const bins = this.cloud.bins(scan);
    const needed = new Set<string>();
    const pools = this.#pools.filter(({ name }) => condition(objects.get(name), 'Ready')?.status === 'True');
    for (const pod of scan.pending.filter((each) => !pinsOf(each))) {
      let bin = place(bins, pod);
      const refusals = pools.map((pool) => this.#refusal(pool, objects.get(pool.name), pod));
      const pool = bin ? undefined : pools[refusals.indexOf(undefined)];
      if (pool) {
        const { name, labels } = await this.#claim(pool, objects.get(pool.name));
        bins.push(this.cloud.emptyBin(pool, name, labels));
        bin = place(bins, pod);
      }
      if (bin) {
        needed.add(bin.name);
        await this.cloud.record(pod, 'Normal', 'Nominated', `Pod should schedule on: nodeclaim/${bin.name}`);
      } else if (pools.length > 0) {
        await this.cloud.record(pod, 'Warning', 'FailedScheduling', `Failed to schedule pod, ${refusals.join('; ')}`);
      }
    }
    return needed;
  }

  #refusal(pool: Pool, { spec }: Json, pod: Json): string | undefined {
    const unavailableFor = Date.now() - (this.#unavailableSince.get(pool) ?? Number.NaN);
    if (unavailableFor < (pool.unavailableMs ?? Number.POSITIVE_INFINITY)) {
      return 'nodepool requirements filtered out all available instance types';
    }
    const after = sum([pool, ...this.cloud.of(pool).map(() => pool)].map(capacityOf));
    if (Object.entries(parse(spec.limits)).some(([name, limit]) => (after[name] ?? 0) > limit)) {
      return `all available instance types exceed limits for nodepool (NodePool=${pool.name})`;
    }
    const labels = { ...pool.node.labels, [`${GROUP}/nodepool`]: pool.name };
    const reason = misfit(this.cloud.emptyBin(pool, '', labels), pod);
    return (
      reason &&
      (reason.startsWith('Insufficient') ? 'no instance type has enough resources' : 'incompatible requirements')
    );
  }

  async #claim(pool: Pool, { apiVersion, kind, metadata, spec }: Json): Promise<Machine<Pool>> {
    const name = `${pool.name}-${randomSuffix()}`;
    const machine = this.cloud.launch(pool, name, { [`${GROUP}/nodepool`]: pool.name });
    const ownerReferences = [{ apiVersion, kind, name: pool.name, uid: metadata.uid }];
    const object = await this.#cluster.api.create({
      ...{ apiVersion, kind: 'NodeClaim', spec: spec.template.spec },
      metadata: { name, labels: machine.labels, ownerReferences },
    });
    this.#claims.set(machine, { object, isLaunched: false });
    const conditions = [stated('Launched', 'Unknown', 'AwaitingReconciliation', 'object is awaiting reconciliation')];
    await this.#cluster.api.patchStatus(object, { status: { conditions } });
    return machine;
  }

  /** Launches a NodeClaim, gives it up, or brings its status in line with its machine. */
  async #reconcile(machine: Machine<Pool>, claim: Claim): Promise<void> {
    const { api } = this.#cluster;
    const { name, stage, launchedAt, template: pool } = machine;
    if (stage === 'launched' && !claim.isLaunched && pool.stockOut !== undefined) {
      const message = `NodeClaim ${name} event: insufficient capacity, ${pool.stockOut}`;
      await this.cloud.record(claim.object, 'Warning', 'InsufficientCapacityError', message);
      this.#unavailableSince.set(pool, Date.now());
      this.cloud.machines.delete(machine);
    } else if (stage === 'launched' && Date.now() - launchedAt > (pool.registrationMs ?? Number.POSITIVE_INFINITY)) {
      this.#timeouts.set(pool, (this.#timeouts.get(pool) ?? 0) + 1);
      this.cloud.machines.delete(machine);
    }
    if (!this.cloud.machines.has(machine)) {
      this.#claims.delete(machine);
      return void (await api.delete(claim.object).catch(ignore(404)));
    }
    claim.isLaunched ||= stage !== 'launched' || pool.launchError === undefined;
    const state = `${claim.isLaunched} ${stage}`;
    if (state === claim.state) return;
    claim.state = state;
    if (stage === 'registered') this.#timeouts.set(pool, 0);
    const step = (type: string, isDone: boolean, reason: string, message?: string): Json =>
      isDone ? stated(type, 'True') : stated(type, 'Unknown', reason, message);
    const conditions = [
      step('Launched', claim.isLaunched, 'LaunchFailed', pool.launchError),
      step('Registered', stage !== 'launched', 'NodeNotFound', 'Node not registered with cluster'),
      step('Initialized', stage === 'initialized', 'NodeNotReady', 'Node status is NotReady'),
      step('Ready', stage === 'initialized', 'ReconcilingDependents'),
    ];
    const { capacity, allocatable } = node(pool.node).status;
    const launched = claim.isLaunched && { providerID: `sim:///${name}`, capacity, allocatable };
    const status = { conditions, ...launched, nodeName: stage === 'launched' ? undefined : name };
    await api.patchStatus(claim.object, { status }).catch(ignore(404));
  }

  /** An edit of a pool's spec leaves `Ready` Unknown for a moment. */
  async #revalidate(object: Json): Promise<void> {
    const { uid, generation } = object.metadata;
    if ((this.#generations.get(uid) ?? 1) === generation) return;
    this.#generations.set(uid, generation);
    const others = object.status.conditions.filter(({ type }: Json) => type !== 'Ready');
    for (const ready of [stated('Ready', 'Unknown', 'ReconcilingDependents'), condition(object, 'Ready')]) {
      await this.#cluster.api.patchStatus(object, { status: { conditions: [ready, ...others] } }).catch(ignore(404));
    }
  }

  /** The status is written only when it changes. */
  async #count(pool: Pool, object: Json): Promise<void> {
    const launched = this.cloud.of(pool).filter((it) => this.#claims.get(it)?.isLaunched && !it.isDraining);
    const total = sum([{ cpu: 0, memory: 0, pods: 0, nodes: 0 }, ...launched.map(() => capacityOf(pool))]);
    const type = 'NodeRegistrationHealthy';
    const timeouts = this.#timeouts.get(pool);
    let health = condition(object, type) ?? stated(type, 'Unknown', 'AwaitingReconciliation');
    if (timeouts === 0) health = stated(type, 'True');
    else if (timeouts && timeouts >= 2) health = stated(type, 'False', 'RegistrationFailed', 'Failed to register node');
    const { resources: before = {}, conditions } = object.status;
    if (before.nodes === String(total.nodes) && condition(object, type)?.status === health.status) return;
    const names = Object.keys({ ...before, ...total });
    const status = {
      resources: Object.fromEntries(names.map((name) => [name, total[name]?.toString() ?? null])),
      conditions: [...conditions.filter((it: Json) => it.type !== type), health],
    };
    const metadata = { resourceVersion: object.metadata.resourceVersion };
    await this.#cluster.api.patchStatus(object, { metadata, status }).catch(ignore(404, 409));
  }
}

export async function startKarpenter(cluster: Cluster, pools: Pool[]): Promise<Karpenter> {
  const karpenter = new Karpenter(cluster, pools);
  await karpenter.start();
  return karpenter;
}
