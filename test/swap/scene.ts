/** One namespace with a ClusterQueue of its name, in which a case plays. */
import { expect } from 'vitest';
import {
  type Cluster,
  clusterQueue,
  condition,
  eventually,
  type Json,
  job,
  localQueue,
  namespace,
  pod,
  workloadOf,
} from '../harness/index.ts';
import type { Rival } from './rivals.ts';

export const K = 'kueue.x-k8s.io';
export const PATIENCE = { timeout: 90_000, interval: 1000 };

/** Brings a scene into a state under one controller, and returns what must then work under the other. */
export type Case = (scene: Scene) => Promise<(next: Rival) => Promise<unknown>>;

export class Scene {
  readonly cluster: Cluster;
  readonly namespace: string;

  constructor(cluster: Cluster, name: string) {
    this.cluster = cluster;
    this.namespace = name;
  }

  get api() {
    return this.cluster.api;
  }

  async open(cpu: number, options: Json = {}): Promise<Json> {
    const name = this.namespace;
    await this.api.create(namespace(name));
    await this.api.create(localQueue({ namespace: name, clusterQueue: name }));
    return this.api.create(
      clusterQueue({ name, cpu, preemption: { withinClusterQueue: 'LowerPriority' }, ...options }),
    );
  }

  job(name: string, options: Json = {}): Promise<Json> {
    return this.api.create(job({ name, namespace: this.namespace, cpu: 1, ...options }));
  }

  pod(name: string, options: Json = {}): Promise<Json> {
    return this.api.create(pod({ name, namespace: this.namespace, queue: 'main', cpu: 1, ...options }));
  }

  submit(apiVersion: string, kind: string, name: string, spec: Json, priority?: string): Promise<Json> {
    const metadata = {
      name,
      namespace: this.namespace,
      labels: { [`${K}/queue-name`]: 'main', [`${K}/priority-class`]: priority },
    };
    return this.api.create({ apiVersion, kind, metadata, spec });
  }

  list(kind: string): Promise<Json[]> {
    return this.api.list(kind, this.namespace);
  }

  /** Waits until the Workload of `owner` has these conditions, each `Status` or `Status/Reason`, and this status. */
  shows(owner: Json, conditions: Record<string, string>, check?: (status: Json) => void): Promise<Json> {
    return eventually(async () => {
      const workload = await (owner.kind === 'Workload' ? this.api.get(owner) : workloadOf(this.cluster, owner));
      for (const [type, wanted] of Object.entries(conditions)) {
        const { status, reason, message } = condition(workload, type) ?? {};
        expect(`${status}/${reason}`, `${type} of ${owner.metadata.name} (${message})`).toMatch(wanted);
      }
      check?.(workload.status);
      return workload;
    }, PATIENCE);
  }

  /** Waits until the pods whose names start so are in these states, and returns them in that order. */
  pods(prefix: string, ...states: string[]): Promise<Json[]> {
    return eventually(async () => {
      const pods = (await this.list('Pod')).filter(({ metadata }) => metadata.name.startsWith(prefix));
      expect(pods.map(stateOf).sort(), `pods of ${prefix}`).toEqual(states.toSorted());
      return pods.sort((a, b) => stateOf(a).localeCompare(stateOf(b)));
    }, PATIENCE);
  }

  async evict(owner: Json): Promise<Json> {
    return this.api.patch(await this.shows(owner, {}), { spec: { active: false } });
  }

  /** Answers for a check as its controller might: by a patch, which makes it the owner of what it changes. */
  async answer(owner: Json, state: string, more: Json = {}): Promise<void> {
    await eventually(async () => {
      const { status, ...workload } = await this.shows(owner, { QuotaReserved: 'True' });
      const check = { ...status.admissionChecks[0], state, lastTransitionTime: new Date().toISOString(), ...more };
      await this.api.patchStatus(workload, [{ op: 'replace', path: '/status/admissionChecks/0', value: check }]);
    }, PATIENCE);
  }

  /** Every count and total in the queues' status must be the sum over the Workloads. */
  async audit(): Promise<void> {
    await eventually(async () => {
      const isTrue = (workload: Json, type: string): boolean => condition(workload, type)?.status === 'True';
      const live = (await this.list('Workload')).filter((it) => it.spec.active !== false && !isTrue(it, 'Finished'));
      const holders = live.filter((it) => isTrue(it, 'QuotaReserved'));
      const admitted = holders.filter((it) => isTrue(it, 'Admitted'));
      const sum = (workloads: Json[]): number => workloads.reduce((total, it) => total + cpuOf(it), 0);
      const total = (flavors: Json[]): number => cores(flavors[0].resources[0].total);
      for (const queue of [['ClusterQueue', this.namespace] as const, ['LocalQueue', 'main'] as const]) {
        const { status } = await this.api.get(...queue, this.namespace);
        expect(
          [
            status.reservingWorkloads,
            status.admittedWorkloads,
            total(status.flavorsReservation),
            total(status.flavorsUsage),
          ],
          `the Workloads that reserve and are admitted in the ${queue[0]}, and their CPUs`,
        ).toEqual([holders.length, admitted.length, sum(holders), sum(admitted)]);
      }
    }, PATIENCE);
  }
}

export function stateOf({ metadata, spec, status }: Json): string {
  if (metadata.deletionTimestamp) return 'Ending';
  return spec.schedulingGates?.length ? 'Gated' : status.phase;
}

function cores(cpu: string): number {
  return Number.parseInt(cpu, 10) / (cpu.endsWith('m') ? 1000 : 1);
}

function cpuOf({ spec, status }: Json): number {
  return status.admission.podSetAssignments.reduce((sum: number, { name, count, resourceUsage }: Json) => {
    const isIt = (each: Json): boolean => each.name === name;
    const needed = spec.podSets.find(isIt).count - (status.reclaimablePods?.find(isIt)?.count ?? 0);
    return sum + (cores(resourceUsage.cpu) * Math.min(count, needed)) / count;
  }, 0);
}
