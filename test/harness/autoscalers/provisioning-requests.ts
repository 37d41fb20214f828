import { join } from 'node:path';
import { ignore, type Json } from '../api.ts';
import type { NodeOptions } from '../builders.ts';
import type { Cluster } from '../cluster.ts';
import { until } from '../eventually.ts';
import { looseCrd } from '../loose-crd.ts';
import { readManifests } from '../manifests.ts';
import { STATUS } from './status-config-map.ts';

/** Cluster Autoscaler's own CRD if $BERTH_UPSTREAM is set, and else a stand-in. */
export function provisioningRequestCrd(): Json {
  const group = 'autoscaling.x-k8s.io';
  const plural = 'provisioningrequests';
  const upstream = process.env.BERTH_UPSTREAM;
  if (upstream) return readManifests(join(upstream, 'crds/autoscaling', `${group}_${plural}.yaml`))[0];
  return looseCrd({ group, version: 'v1', kind: 'ProvisioningRequest', plural, namespaced: true });
}

function needsNode({ metadata, spec, status }: Json): boolean {
  const isStuck = !spec.nodeName && status.conditions?.some(({ reason }: Json) => reason === 'Unschedulable');
  return isStuck && !metadata.annotations?.['autoscaling.x-k8s.io/consume-provisioning-request'];
}

export interface Provision {
  /** Added before the answer. Without them the answer comes first, as it does from an atomic scale-up. */
  nodes?: NodeOptions[];
  details?: Record<string, string>;
}

/** Plays Cluster Autoscaler. It answers a ProvisioningRequest only when, and as, a test tells it to. */
export class Autoscaler {
  readonly #cluster: Cluster;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  requests(): Promise<Json[]> {
    return this.#cluster.api.list('ProvisioningRequest');
  }

  /** Waits for the request that a Workload makes at this attempt. */
  requestOf({ metadata }: Json, attempt = 1): Promise<Json> {
    const isIt = ({ metadata: { name, ownerReferences } }: Json): boolean =>
      ownerReferences?.[0]?.uid === metadata.uid && name.endsWith(`-${attempt}`);
    return until(async () => (await this.requests()).find(isIt), { what: `request ${attempt} of ${metadata.name}` });
  }

  /** Takes the request up, and says why it is not provisioned yet. */
  accept(request: Json, message: string): Promise<Json> {
    return this.#answer(request, { type: 'Provisioned', status: 'False', reason: 'CapacityIsNotFound', message });
  }

  async provision(request: Json, { nodes = [], details }: Provision = {}): Promise<Json> {
    await this.addNodes(nodes);
    return this.#answer(
      request,
      { type: 'Provisioned', reason: 'CapacityIsProvisioned', message: 'Scaled up' },
      details,
    );
  }

  fail(request: Json, message: string): Promise<Json> {
    return this.#answer(request, { type: 'Failed', reason: 'ProvisioningFailed', message });
  }

  expire(request: Json, message: string): Promise<Json> {
    return this.#answer(request, { type: 'BookingExpired', reason: 'BookingExpired', message });
  }

  revoke(request: Json, message: string): Promise<Json> {
    return this.#answer(request, { type: 'CapacityRevoked', reason: 'CapacityRevoked', message });
  }

  addNodes(nodes: NodeOptions[]): Promise<Json[]> {
    return Promise.all(nodes.map((node) => this.#cluster.addNode(node)));
  }

  /**
   * Acts as a plain autoscaler: it makes itself known, and keeps one empty node of this kind for each pod that
   * kube-scheduler marks Unschedulable, unless the pod consumes a request. It counts afresh at every change, because
   * any pod may take the node that was added for another. Stopping it returns the nodes, or throws what went wrong.
   */
  async scaleOnDemand(node: NodeOptions): Promise<{ stop(): Promise<Json[]> }> {
    const { api } = this.#cluster;
    await api.apply(STATUS);
    const pods = new Map<string, Json>();
    const launches = new Map<string, Promise<Json>>();
    const missingNodes = (): number => {
      const taken = new Set(pods.values().map(({ spec }) => spec.nodeName));
      return [...pods.values()].filter(needsNode).length - new Set(launches.keys()).difference(taken).size;
    };
    const watch = await api.watch('Pod', (type, pod) => {
      if (type === 'DELETED') pods.delete(pod.metadata.uid);
      else pods.set(pod.metadata.uid, pod);
      while (missingNodes() > 0) {
        const name = `${node.name ?? 'scaled'}-${launches.size + 1}`;
        const launch = this.#cluster.addNode({ ...node, name });
        launch.catch(() => undefined);
        launches.set(name, launch);
      }
    });
    const stop = async (): Promise<Json[]> => {
      watch.stop();
      await api.delete(STATUS).catch(ignore(404));
      return Promise.all(launches.values());
    };
    return { stop };
  }

  /** Sets one condition, by default to True, and `Accepted` beside it. */
  async #answer(request: Json, change: Json, provisioningClassDetails?: Record<string, string>): Promise<Json> {
    const { api } = this.#cluster;
    const current = await api.get(request);
    const lastTransitionTime = `${new Date().toISOString().slice(0, 19)}Z`;
    const changes = [{ type: 'Accepted', reason: 'Accepted', message: '' }, change];
    const conditions = [
      ...(current.status?.conditions ?? []).filter(({ type }: Json) => !changes.some((each) => each.type === type)),
      ...changes.map((each) => ({ status: 'True', lastTransitionTime, ...each })),
    ];
    return api.patchStatus(request, { status: { conditions, provisioningClassDetails } });
  }
}
