/** The core with as little as possible around it. Objects reach it as they would from a watch: parsed and projected. */

import { type Decision, Scheduler } from '../../../src/admission/scheduler/scheduler.ts';
import { State } from '../../../src/admission/state/state.ts';
import { defaultConfiguration } from '../../../src/api/configuration/index.ts';
import { keyOf, timestamp } from '../../../src/api/meta.ts';
import { runSlice } from '../../../src/controllers/slice.ts';
import { Interner } from '../../../src/watch/interner.ts';
import { projectNode, projectPod, projectWorkload } from '../../../src/watch/projections.ts';
import type { Json } from '../../harness/api.ts';
import { type ClusterQueueOptions, clusterQueue, flavor, localQueue, namespace } from '../../harness/builders.ts';

const ignore = (): void => {};

export class Rig {
  readonly state = new State(
    {
      config: defaultConfiguration(),
      fit: 'enforce',
      assumesExtendedTolerations: true,
      minValuesPolicy: 'strict',
      holdAfterMs: 600_000,
      holdExpiryMs: 3_600_000,
    },
    { decided: ignore, explained: ignore, queueChanged: ignore, localChanged: ignore, roomChanged: ignore },
  );
  readonly scheduler = new Scheduler(this.state);
  readonly counts: Record<Decision['kind'], number> = { admitted: 0, waits: 0, preempts: 0, holds: 0, failed: 0 };
  now = Date.parse('2030-01-01T00:00:00Z');
  readonly #shared = new Interner();
  #serial = 0;

  constructor() {
    this.state.catalog.flavors.set('default-flavor', flavor());
  }

  get decisions(): number {
    return this.counts.admitted + this.counts.waits + this.counts.preempts;
  }

  queue(options: ClusterQueueOptions & { name: string }): void {
    const { catalog } = this.state;
    const local = localQueue({ name: options.name, namespace: options.namespace });
    catalog.namespaces.set(local.metadata.namespace, namespace(local.metadata.namespace));
    catalog.clusterQueues.set(options.name, clusterQueue(options));
    catalog.localQueues.set(keyOf(local.metadata), local);
    this.state.reconfigured();
  }

  /** The object as the API server would store it. */
  stored(object: Json): Json {
    const uid = `00000000-0000-4000-8000-${String(++this.#serial).padStart(12, '0')}`;
    Object.assign(object.metadata, {
      uid,
      resourceVersion: String(this.#serial),
      generation: 1,
      creationTimestamp: timestamp(this.now),
    });
    return JSON.parse(JSON.stringify(object));
  }

  addNode(node: Json): void {
    this.state.occupancy.setNode(projectNode(node));
  }

  addPod(pod: Json): void {
    this.state.occupancy.setPod(projectPod(pod, this.#shared));
  }

  /** Returns what a cache would keep. */
  addWorkload(workload: Json): Json {
    const kept = projectWorkload(workload, this.#shared);
    this.state.setWorkload(kept);
    return kept;
  }

  /** One slice of the scheduling loop. Returns whether anything is left to decide. */
  slice(onDecision?: (decision: Decision) => void): boolean {
    return !runSlice(this.scheduler.pass(this.now), (decision) => {
      if (decision.kind === 'failed') throw decision.error;
      this.counts[decision.kind]++;
      onDecision?.(decision);
    });
  }

  decide(onDecision?: (decision: Decision) => void): void {
    while (this.slice(onDecision));
  }
}

export function timed(work: () => void): number {
  const began = performance.now();
  work();
  return performance.now() - began;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}
