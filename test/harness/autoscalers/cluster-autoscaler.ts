/**
 * A simulated Cluster Autoscaler. It grows the first group that suits a pending pod, and names nodes `GROUP-N`.
 * It leaves out expanders, balancing, and the removal of nodes that are not empty.
 *
 *   const gpu = { name: 'gpu', max: 4, node: { gpu: 8 } };
 *   const autoscaler = await startClusterAutoscaler(cluster, { groups: [gpu] });
 *   onTestFinished(() => autoscaler.stop());
 *   gpu.max = 8;                                    // groups are read afresh in each loop
 */
import { ignore, type Json } from '../api.ts';
import type { Cluster } from '../cluster.ts';
import { Cloud, type Machine, type Scan, type Stage, type Template } from './cloud.ts';
import { type Bin, misfit, place } from './packing.ts';
import { type GroupStatus, type NodeCounts, STATUS, type StatusFormat, statusConfigMap } from './status-config-map.ts';

export interface NodeGroup extends Template {
  max: number;
  min?: number;
  /** The nodes that it has at the start; `min` by default. */
  size?: number;
  /** In place of the group's name in its nodes' names. */
  nodePrefix?: string;
  /** While this is set, machines fail with this message a loop after their launch, and the group backs off. */
  stockOut?: string;
  /** How long a back-off lasts; for ever by default. */
  backoffMs?: number;
  /** Machines that have not registered after this long are `longUnregistered`, and the group backs off. */
  provisionMs?: number;
  /** A reason not to grow that the status does not show, such as `max cluster gpu limit reached`. */
  refusal?: string;
  isUnhealthy?: boolean;
}

export interface ClusterAutoscalerOptions {
  groups: NodeGroup[];
  format?: StatusFormat;
}

const REMOVAL = {
  candidate: 'DeletionCandidateOfClusterAutoscaler',
  draining: 'ToBeDeletedByClusterAutoscaler',
  cordons: true,
  optOut: 'cluster-autoscaler.kubernetes.io/scale-down-disabled',
};
const PRIORITY_CUTOFF = -10;

function isOverdue({ stage, launchedAt, template }: Machine<NodeGroup>): boolean {
  return stage === 'launched' && Date.now() - launchedAt > (template.provisionMs ?? Number.POSITIVE_INFINITY);
}

function countsOf(machines: Machine<NodeGroup>[]): NodeCounts {
  const at = (stage: Stage): number => machines.filter((machine) => machine.stage === stage).length;
  const longUnregistered = machines.filter(isOverdue).length;
  return {
    ready: at('initialized'),
    notStarted: at('registered') + at('ready'),
    resourceUnready: 0,
    unregistered: at('launched') - longUnregistered,
    longUnregistered,
  };
}

export class ClusterAutoscaler {
  readonly cloud: Cloud<NodeGroup>;
  /** Halts all scaling, as too many unready nodes would. */
  isUnhealthy = false;
  readonly #cluster: Cluster;
  readonly #groups: NodeGroup[];
  readonly #format: StatusFormat | undefined;
  readonly #backoffs = new Map<NodeGroup, { since: number; errorCode: string; errorMessage: string }>();

  constructor(cluster: Cluster, { groups, format }: ClusterAutoscalerOptions) {
    this.cloud = new Cloud(cluster, 'cluster-autoscaler', REMOVAL);
    this.#cluster = cluster;
    this.#groups = groups;
    this.#format = format;
  }

  /** Adds nodes that are usable at once. */
  async resize(group: NodeGroup, size: number): Promise<void> {
    const missing = Array.from({ length: size - this.cloud.of(group).length }, () => this.#launch(group));
    await Promise.all(missing.map((machine) => this.cloud.boot(machine)));
  }

  /** Says Initializing, runs `meanwhile`, and goes on with no memory of back-offs. */
  async start(meanwhile?: () => Promise<unknown>): Promise<void> {
    this.#backoffs.clear();
    await this.#cluster.api.apply(statusConfigMap(undefined, this.#format));
    await meanwhile?.();
    await this.cloud.start((scan) => this.#loop(scan));
  }

  /** As on SIGTERM: the ConfigMap is deleted. */
  async stop(): Promise<void> {
    await this.cloud.stop();
    await this.#cluster.api.delete(STATUS).catch(ignore(404));
  }

  /** As on SIGKILL: the ConfigMap stays. */
  kill(): Promise<void> {
    return this.cloud.stop();
  }

  /** The status is written last, so it shows a scale-up only after its Events. */
  async #loop(scan: Scan): Promise<void> {
    for (const group of this.#groups) this.#noteFailures(group);
    if (!this.isUnhealthy) {
      const needed = await this.#scaleUp(scan);
      await this.cloud.scaleDown(scan, needed, ({ min = 0 }) => min);
    }
    await this.cloud.advance(scan, ({ stage, template }) => stage === 'launched' && template.stockOut !== undefined);
    const groups = this.#groups.map((group) => this.#statusOf(group));
    const status = { isHealthy: !this.isUnhealthy, counts: countsOf([...this.cloud.machines]), groups };
    await this.#cluster.api.apply(statusConfigMap(status, this.#format));
  }

  #noteFailures(group: NodeGroup): void {
    const since = Date.now();
    const lasted = since - (this.#backoffs.get(group)?.since ?? since);
    if (lasted > (group.backoffMs ?? Number.POSITIVE_INFINITY)) this.#backoffs.delete(group);
    for (const machine of this.cloud.of(group)) {
      if (group.stockOut !== undefined && machine.stage === 'launched') {
        this.cloud.machines.delete(machine);
        this.#backoffs.set(group, { since, errorCode: 'RESOURCE_POOL_EXHAUSTED', errorMessage: group.stockOut });
      } else if (isOverdue(machine) && !this.#backoffs.has(group)) {
        const errorMessage = `Scale-up timed out for node group ${group.name}`;
        this.#backoffs.set(group, { since, errorCode: 'timeout', errorMessage });
      }
    }
  }

  /** Returns the names of the nodes that pending pods will take. */
  async #scaleUp(scan: Scan): Promise<Set<string>> {
    const overdue = [...this.cloud.machines].filter(isOverdue).map(({ name }) => name);
    const bins = this.cloud.bins(scan).filter(({ name }) => !overdue.includes(name));
    const sizes = new Map(this.#groups.map((group) => [group, this.cloud.of(group).length]));
    const added = new Map<Bin, NodeGroup>();
    const taken = new Map<Json, Bin | undefined>();
    for (const pod of scan.pending.filter(({ spec }) => (spec.priority ?? 0) >= PRIORITY_CUTOFF)) {
      let bin = place(bins, pod);
      const group = bin ? undefined : this.#groups.find((each) => !this.#refusal(each, pod));
      if (group) {
        const fresh = this.cloud.emptyBin(group, this.#launch(group).name);
        bins.push(fresh);
        added.set(fresh, group);
        bin = place([fresh], pod);
      }
      taken.set(pod, bin);
    }
    const events = [...taken].map(([pod, bin]) => {
      const group = bin && added.get(bin);
      if (group) {
        const change = `${group.name} ${sizes.get(group)}->${this.cloud.of(group).length} (max: ${group.max})`;
        return this.cloud.record(pod, 'Normal', 'TriggeredScaleUp', `pod triggered scale-up: [{${change}}]`);
      }
      // A loop that scales up refuses nobody.
      if (bin || added.size > 0) return undefined;
      const reasons = Map.groupBy(this.#groups, (each) => this.#refusal(each, pod));
      const counted = [...reasons].map(([reason, { length }]) => `${length} ${reason}`).join(', ');
      return this.cloud.record(pod, 'Normal', 'NotTriggerScaleUp', `pod didn't trigger scale-up: ${counted}`);
    });
    await Promise.all(events);
    return new Set(taken.values().flatMap((bin) => (bin ? [bin.name] : [])));
  }

  #refusal(group: NodeGroup, pod: Json): string | undefined {
    if (group.isUnhealthy) return 'not ready for scale-up';
    if (this.#backoffs.has(group)) return 'in backoff after failed scale-up';
    if (this.cloud.of(group).length >= group.max) return 'max node group size reached';
    return group.refusal ?? misfit(this.cloud.emptyBin(group, ''), pod);
  }

  #launch(group: NodeGroup): Machine<NodeGroup> {
    return this.cloud.launch(group, `${group.nodePrefix ?? group.name}-${this.cloud.launches.length + 1}`);
  }

  #statusOf(group: NodeGroup): GroupStatus {
    const { name, min = 0, max, isUnhealthy } = group;
    const machines = this.cloud.of(group);
    const counts = countsOf(machines);
    const candidates = machines.filter(({ emptySince }) => emptySince).length;
    const common = { name, min, max, target: machines.length, counts, isHealthy: !isUnhealthy, candidates };
    const backoff = this.#backoffs.get(group);
    if (counts.ready + counts.longUnregistered < machines.length) return { ...common, scaleUp: 'InProgress' };
    if (isUnhealthy) return { ...common, scaleUp: 'Unhealthy' };
    if (!backoff) return { ...common, scaleUp: 'NoActivity' };
    const { errorCode, errorMessage } = backoff;
    return { ...common, scaleUp: 'Backoff', backoffInfo: { errorCode, errorMessage } };
  }
}

/** Returns once the groups have their first nodes and the status lists them. */
export async function startClusterAutoscaler(
  cluster: Cluster,
  options: ClusterAutoscalerOptions,
): Promise<ClusterAutoscaler> {
  const autoscaler = new ClusterAutoscaler(cluster, options);
  for (const group of options.groups) await autoscaler.resize(group, group.size ?? group.min ?? 0);
  await autoscaler.start();
  return autoscaler;
}
