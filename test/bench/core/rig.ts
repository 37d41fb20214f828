/** The core with as little as possible around it. Objects reach it as they would from a watch: parsed and projected. */

import { Core, type Decision } from '../../../src/admission/index.ts';
import { STATE } from '../../../src/admission/state/state.ts';
import { defaultConfiguration } from '../../../src/api/configuration/index.ts';
import { keyOf, timestamp } from '../../../src/api/meta.ts';
import { runSlice } from '../../../src/controllers/slice.ts';
import { Interner } from '../../../src/watch/interner.ts';
import { projectNode, projectPod, projectWorkload } from '../../../src/watch/projections.ts';
import type { Json } from '../../harness/api.ts';
import { type ClusterQueueOptions, clusterQueue, flavor, localQueue, namespace } from '../../harness/builders.ts';

export class Rig {
  readonly core = new Core({
    config: defaultConfiguration(),
    fit: 'enforce',
    assumesExtendedTolerations: true,
    minValuesPolicy: 'strict',
    holdAfterMs: 600_000,
    holdExpiryMs: 3_600_000,
    slotLapseMs: Infinity,
    autoscalerTimeoutMs: 600_000,
    stockOutBackoffMs: 60_000,
  });
  readonly state = this.core[STATE];
  readonly counts: Record<Decision['kind'], number> = {
    admitted: 0,
    waits: 0,
    preempts: 0,
    holds: 0,
    lapsed: 0,
    failed: 0,
  };
  now = Date.parse('2030-01-01T00:00:00Z');
  readonly #shared = new Interner();
  #serial = 0;

  constructor() {
    this.put(flavor());
  }

  put(object: Json, kind = object.kind): void {
    this.core.apply({ kind, key: keyOf(object.metadata), object }, this.now);
  }

  remove(kind: 'Pod' | 'Workload', key: string): void {
    this.core.apply({ kind, key, object: undefined }, this.now);
  }

  get decisions(): number {
    return this.counts.admitted + this.counts.waits + this.counts.preempts;
  }

  queue(options: ClusterQueueOptions & { name: string }): void {
    const local = localQueue({ name: options.name, namespace: options.namespace });
    for (const object of [namespace(local.metadata.namespace), clusterQueue(options), local]) this.put(object);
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
    this.put(projectNode(node), 'Node');
  }

  addPod(pod: Json): void {
    this.put(projectPod(pod, this.#shared), 'Pod');
  }

  /** Returns what a cache would keep. */
  addWorkload(workload: Json): Json {
    const kept = projectWorkload(workload, this.#shared);
    this.put(kept, 'Workload');
    return kept;
  }

  /** One slice of the scheduling loop. Returns whether anything is left to decide. */
  slice(onDecision?: (decision: Decision) => void): boolean {
    this.core.takeDirty();
    return !runSlice(this.core.decide(this.now), (decision) => {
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
