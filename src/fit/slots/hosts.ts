import { HOSTNAME } from '../../api/topology.ts';
import type { NodeInfo } from '../ledger/ledger.ts';

/** Which Workloads are assigned to which hosts, so that a change to one node is looked into for those alone. */
export class Hosts {
  /** Workloads of which a node may have failed. Whoever looks into one takes it out. */
  readonly suspects = new Set<string>();
  readonly #workloads = new Map<string, Set<string>>();
  readonly #hosts = new Map<string, readonly string[]>();

  assign(workload: string, hosts: readonly string[]): void {
    if (hosts.length === 0) return;
    this.#hosts.set(workload, hosts);
    for (const host of hosts) this.#workloads.set(host, (this.#workloads.get(host) ?? new Set<string>()).add(workload));
  }

  release(workload: string): void {
    for (const host of this.#hosts.get(workload) ?? []) {
      const others = this.#workloads.get(host);
      if (others?.delete(workload) && others.size === 0) this.#workloads.delete(host);
    }
    this.#hosts.delete(workload);
    this.suspects.delete(workload);
  }

  suspect(workload: string): void {
    if (this.#hosts.has(workload)) this.suspects.add(workload);
  }

  disturbed({ labels }: Pick<NodeInfo, 'labels'>): void {
    for (const workload of this.#workloads.get(labels[HOSTNAME] ?? '') ?? []) this.suspects.add(workload);
  }
}
