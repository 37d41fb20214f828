/** A world in which pods that are not steered wait for a node, and a test plays the autoscaler. */
import { autoscalerEventView } from '../../src/api/autoscaler-events.ts';
import { autoscalerStatusOf } from '../../src/api/autoscaler-status.ts';
import { nodeClaimView } from '../../src/api/karpenter.ts';
import { timestamp } from '../../src/api/meta.ts';
import { shapeOfPod } from '../../src/fit/ledger/occupant.ts';
import type { Json } from '../harness/api.ts';
import { type GroupStatus, type StatusFormat, statusConfigMap } from '../harness/autoscalers/status-config-map.ts';
import { GPU } from '../harness/builders.ts';
import { World } from './world.ts';

const UNSCHEDULABLE = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable' };

export interface Group extends Partial<Pick<GroupStatus, 'name' | 'target' | 'scaleUp' | 'backoffInfo'>> {
  max: number;
  /** By default, all that it has asked for. */
  ready?: number;
  longUnregistered?: number;
}

export class AutoscaledWorld extends World {
  /** Writes Cluster Autoscaler's status. */
  groups(groups: Group[], format: StatusFormat = 'yaml', isHealthy = true): this {
    const counts = (ready: number, longUnregistered = 0): Json => ({
      ...{ ready, longUnregistered },
      ...{ notStarted: 0, resourceUnready: 0, unregistered: 0 },
    });
    const listed = groups.map(({ name = 'gpu', max, target = 0, ready = target, longUnregistered, ...rest }) => ({
      ...{ name, min: 0, max, target, counts: counts(ready, longUnregistered), isHealthy: true, candidates: 0 },
      scaleUp: ready < target ? 'InProgress' : 'NoActivity',
      ...rest,
    }));
    const status = { isHealthy, counts: counts(this.all('Node').length), groups: listed as GroupStatus[] };
    return this.status(statusConfigMap(status, format, new Date(this.now)));
  }

  status(configMap: Json): this {
    return this.put({ ...autoscalerStatusOf(configMap), kind: 'AutoscalerStatus' }).settle();
  }

  deleteStatus(): this {
    return this.remove('AutoscalerStatus', 'kube-system/cluster-autoscaler-status').settle();
  }

  /** From now on, Karpenter's NodeClaims are watched. */
  seeClaims(): this {
    this.core.apply({ kind: 'autoscaling', seesNodeClaims: true, servesProvisioningRequests: false }, this.now);
    return this;
  }

  /** A NodeClaim of the pool `default`. With GPUs it has been launched. */
  claim(name: string, { gpu, cpu = 64, conditions = [], nodeName }: Json = {}): this {
    const capacity = gpu && { [GPU]: String(gpu), cpu: String(cpu), memory: '256Gi' };
    const metadata = { name, creationTimestamp: timestamp(this.now), labels: { 'karpenter.sh/nodepool': 'default' } };
    const claim = nodeClaimView({
      metadata,
      status: { capacity, allocatable: capacity, providerID: name, conditions, nodeName },
    });
    return this.put({ ...claim, kind: 'NodeClaim' }).settle();
  }

  /** An Event on the first pending pod of a Workload, or on another object. */
  event(about: string | Json, reason: string, message: string, namespace = 'default'): this {
    const involvedObject = typeof about === 'string' ? { kind: 'Pod', ...this.pending(about)[0].metadata } : about;
    const metadata = { name: `event-${this.objects.size}`, namespace };
    const event = { metadata, involvedObject, reason, message, lastTimestamp: timestamp(this.now) };
    return this.put({ ...autoscalerEventView(event), kind: 'AutoscalerEvent' }).settle();
  }

  pending(name: string): Json[] {
    return this.podsOf(name).filter(({ spec }) => !spec.nodeName);
  }

  isSteered(name: string): boolean | undefined {
    return this.core.factsOf(`default/${name}`).pods.areSteered('main');
  }

  override settle(): this {
    do super.settle();
    while (this.#bind());
    return this;
  }

  override moreFacts(name: string, { job }: Json): Json {
    const isReady = job.isReady && this.pending(name).length === 0;
    return { job: { ...job, isReady }, roomGraceMs: 60_000, scaleUpGraceMs: 20_000 };
  }

  /** As kube-scheduler does: one pod at a time, on the emptiest node, whatever Berth has planned. */
  #bind(): boolean {
    const pods = this.all('Pod');
    const freeOn = ({ metadata, status }: Json, resource: string): number =>
      pods
        .filter(({ spec }) => spec.nodeName === metadata.name)
        .reduce(
          (free, pod) => free - (shapeOfPod(pod).requests.get(resource) ?? 0),
          Number(status.allocatable[resource] ?? 0),
        );
    for (const pod of pods.filter(({ spec }) => !spec.nodeName)) {
      const needed = shapeOfPod(pod).requests.get(GPU) ?? 0;
      const selector = Object.entries(pod.spec.nodeSelector ?? {});
      const [node] = this.all('Node')
        .filter((node) => selector.every(([key, value]) => node.metadata.labels[key] === value))
        .filter((node) => !node.spec?.taints?.length && freeOn(node, GPU) >= needed)
        .sort((a, b) => freeOn(b, GPU) - freeOn(a, GPU));
      if (node)
        return Boolean(this.put({ ...pod, spec: { ...pod.spec, nodeName: node.metadata.name }, status: undefined }));
      if (!pod.status && !pod.spec.schedulerName) this.put({ ...pod, status: { conditions: [UNSCHEDULABLE] } });
    }
    return false;
  }
}
