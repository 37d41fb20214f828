/** The pure core with a cluster in memory around it: every write lands, and every steered pod binds. */

import { Core, type Decision, type Policy } from '../../src/admission/index.ts';
import { STATE, type State } from '../../src/admission/state/state.ts';
import { EMPTY_CONFIGURATION, parseConfiguration } from '../../src/api/configuration/index.ts';
import { checkInjections } from '../../src/api/injection.ts';
import { keyOf, timestamp } from '../../src/api/meta.ts';
import { conditionOf, holdsQuota, is, isReserved } from '../../src/api/workload-state.ts';
import { futurePod } from '../../src/fit/model/future-pod.ts';
import { nextStatus } from '../../src/lifecycle/status.ts';
import type { Json } from '../harness/api.ts';
import * as build from '../harness/builders.ts';

const START = Date.parse('2030-01-01T00:00:00Z');
const MAX_STEPS = 2000;

export interface WorldOptions extends Partial<Omit<Policy, 'config'>> {
  /** YAML to append to an empty Configuration. */
  config?: string;
  /** Evicted Workloads keep running until `stop` is called. */
  slowStops?: boolean;
}

export class World {
  readonly policy: Policy;
  readonly options: WorldOptions;
  /** Every object in the cluster, by kind and key. */
  readonly objects = new Map<string, Json>();
  readonly decisions: Decision[] = [];
  /** The name of each Workload as it was evicted. */
  readonly evictions: string[] = [];
  readonly #dirty = new Set<string>();
  readonly #stopped = new Set<string>();
  core!: Core;
  now = START;
  /** Runs right after each decision, with the claims still raised. */
  onDecision: ((decision: Decision) => void) | undefined;
  #serial = 0;
  #replanned = new Set<string>();

  constructor(options: WorldOptions = {}) {
    const { config = '', slowStops: _, ...policy } = options;
    const parsed = parseConfiguration(EMPTY_CONFIGURATION + config);
    if (parsed.kind === 'invalid') throw new Error(JSON.stringify(parsed.errors));
    this.options = options;
    this.policy = {
      fit: 'enforce',
      assumesExtendedTolerations: true,
      minValuesPolicy: 'strict',
      holdAfterMs: 600_000,
      holdExpiryMs: 3_600_000,
      slotLapseMs: Infinity,
      autoscalerTimeoutMs: 600_000,
      stockOutBackoffMs: 60_000,
      ...policy,
      config: parsed.config,
    };
    this.restart();
    this.put(build.namespace('default'), build.flavor());
  }

  /** For tests that look inside the core. */
  get state(): State {
    return this.core[STATE];
  }

  /** Goes on with a fork of the core, made from a copy of its snapshot. */
  fork(): this {
    this.#takeDirty();
    this.core = Core.from(structuredClone(this.core.snapshot()));
    return this;
  }

  /** Throws the core away and builds it again from the objects, as a new leader does. */
  restart(): this {
    this.core = new Core(this.policy);
    this.#replanned = new Set(this.running.filter((name) => this.podsOf(name).length === 0));
    const rank = (object: Json): number => ['Node', 'Pod', 'Workload'].indexOf(object.kind);
    for (const object of [...this.objects.values()].sort((a, b) => rank(a) - rank(b))) this.#feed(object, object);
    return this;
  }

  put(...objects: Json[]): this {
    for (const object of objects) {
      const id = `${object.kind}/${keyOf(object.metadata)}`;
      const old = this.objects.get(id);
      const uid = old?.metadata.uid ?? `uid-${String(++this.#serial).padStart(6, '0')}`;
      const generation = (old?.metadata.generation ?? 0) + Number(old?.spec !== object.spec);
      const metadata = { creationTimestamp: timestamp(this.now), ...object.metadata, uid, generation };
      this.objects.set(id, { ...object, metadata });
      this.#feed(object, this.objects.get(id));
    }
    return this;
  }

  remove(kind: string, key: string): this {
    const object = this.objects.get(`${kind}/${key}`);
    if (!object) return this;
    this.objects.delete(`${kind}/${key}`);
    this.#feed(object, undefined);
    if (kind === 'Workload') this.#removePods(object.metadata.name);
    return this;
  }

  nodes(count: number, options: build.NodeOptions): this {
    const prefix = options.name ?? 'node';
    for (let i = 0; i < count; i++) this.put(build.node({ ...options, name: `${prefix}-${i}` }));
    return this;
  }

  /** A ClusterQueue and a LocalQueue of the same name. */
  queue(options: build.ClusterQueueOptions): this {
    return this.put(build.clusterQueue(options), build.localQueue({ name: options.name }));
  }

  /** Submits a Workload a second after the last, and lets everything settle. */
  submit(name: string, options: build.WorkloadOptions = {}): this {
    this.now += 1000;
    return this.put(build.workload({ ...options, name })).settle();
  }

  finish(name: string): this {
    return this.remove('Workload', `default/${name}`).settle();
  }

  /** Lets an evicted Workload's pods end. */
  stop(name: string): this {
    this.#stopped.add(name);
    this.#dirty.add(`default/${name}`);
    return this.settle();
  }

  /** Decides until nothing is left to decide, without writing anything. */
  decide(): this {
    let steps = 0;
    do {
      for (const decision of this.core.decide(this.now)) {
        if (!decision) continue;
        if (decision.kind === 'failed') throw decision.error;
        this.decisions.push(decision);
        this.onDecision?.(decision);
        if (++steps > MAX_STEPS) break;
      }
      if (++steps > MAX_STEPS) throw new Error('the scheduler does not come to rest');
    } while (this.core.dueAt <= this.now);
    this.#takeDirty();
    return this;
  }

  /** Lets time pass. */
  wait(seconds: number): this {
    this.now += seconds * 1000;
    for (const { metadata } of this.all('Workload')) this.#dirty.add(keyOf(metadata));
    return this.settle();
  }

  settle(): this {
    for (let rounds = 0; rounds < MAX_STEPS; rounds++) {
      this.decide();
      if (this.#dirty.size === 0) return this;
      for (const key of [...this.#dirty]) this.reconcile(key);
    }
    throw new Error('the Workloads do not come to rest');
  }

  /** The Workloads that have a write, or a job's reaction to one, still to come. */
  get unreconciled(): string[] {
    this.#takeDirty();
    return [...this.#dirty];
  }

  /** Writes one Workload's status, and has its job follow. */
  reconcile(key: string): void {
    this.#takeDirty();
    this.#dirty.delete(key);
    const seen = this.objects.get(`Workload/${key}`);
    if (!seen) return;
    const { name } = seen.metadata;
    const mayRun = holdsQuota(seen) && !!is(seen, 'Admitted') && !is(seen, 'Evicted');
    if (!mayRun && (!this.options.slowStops || this.#stopped.delete(name))) this.#removePods(name);
    else if (mayRun && this.podsOf(name).length === 0) this.#startPods(seen);
    const reclaimable = seen.status?.reclaimablePods ?? [];
    const job = { end: undefined, isStopped: this.podsOf(name).length === 0, isReady: mayRun, reclaimable };
    const { core, now, policy } = this;
    const known = { ...core.factsOf(key), now, config: policy.config, raceTimeoutMs: 30_000, job };
    const facts = { ...known, ...this.moreFacts(name, known) };
    const status = JSON.parse(JSON.stringify(nextStatus(seen, facts).status));
    if (JSON.stringify(status) === JSON.stringify(seen.status)) return;
    const next = { ...seen, status };
    if (is(next, 'Evicted') && !is(seen, 'Evicted')) this.evictions.push(name);
    this.put(next);
  }

  /** Here every pod that is meant to run is taken to be ready, and to have its room. */
  moreFacts(_name: string, _known: Json): Json {
    return { pods: undefined };
  }

  all(kind: string): Json[] {
    return [...this.objects.values()].filter((object) => object.kind === kind);
  }

  workload(name: string): Json {
    return this.objects.get(`Workload/default/${name}`);
  }

  /** The names of the Workloads that hold quota and are not being evicted, sorted. */
  get running(): string[] {
    const runs = (workload: Json): boolean => isReserved(workload) && !is(workload, 'Evicted');
    return this.all('Workload')
      .filter(runs)
      .map(({ metadata }) => metadata.name)
      .sort();
  }

  why(name: string, type = 'QuotaReserved'): string | undefined {
    return conditionOf(this.workload(name), type)?.message;
  }

  reason(name: string, type: string): string | undefined {
    return conditionOf(this.workload(name), type)?.reason;
  }

  assignments(name: string): Json[] {
    return this.workload(name).status?.admission?.podSetAssignments ?? [];
  }

  podsOf(name: string): Json[] {
    return this.all('Pod').filter(({ metadata }) => metadata.annotations?.['kueue.x-k8s.io/workload'] === name);
  }

  #startPods(workload: Json): void {
    const { name, namespace } = workload.metadata;
    for (const { name: podSet, count, flavors = {} } of workload.status.admission.podSetAssignments) {
      const { template } = workload.spec.podSets.find((each: Json) => each.name === podSet);
      const chosen = Object.values(flavors).map((flavor) => this.objects.get(`ResourceFlavor/${flavor}`)?.spec);
      const spec = futurePod(template.spec, this.core.catalog.defaultsFor(namespace, template.spec));
      spec.nodeSelector = Object.assign({}, spec.nodeSelector, ...chosen.map((flavor) => flavor?.nodeLabels));
      spec.tolerations = [...(spec.tolerations ?? []), ...chosen.flatMap((flavor) => flavor?.tolerations ?? [])];
      const updates = checkInjections(workload.status.admissionChecks ?? [], podSet);
      Object.assign(spec.nodeSelector, ...updates.map(({ nodeSelector }) => nodeSelector));
      for (let i = 0; i < count; i++) {
        const metadata = {
          name: `${name}-${podSet}-${i}`,
          namespace,
          labels: { ...template.metadata?.labels, 'kueue.x-k8s.io/podset': podSet, index: String(i) },
          annotations: { 'kueue.x-k8s.io/workload': name },
        };
        this.put({ kind: 'Pod', metadata, spec });
        const to = this.core.steer(keyOf(metadata), this.now);
        if ('node' in to) this.put({ kind: 'Pod', metadata, spec: { ...spec, nodeName: to.node } });
        // A new leader plans afresh for gangs that have no pods yet, and may not find the old plan again.
        else if (to.kind === 'wait' && this.#replanned.has(name))
          this.state.evict(keyOf(workload.metadata), { reason: 'NodeFailures', message: 'no room' });
      }
    }
  }

  #removePods(name: string): void {
    for (const { metadata } of this.podsOf(name)) this.remove('Pod', keyOf(metadata));
  }

  #feed({ kind, metadata }: Json, object: Json): void {
    const key = keyOf(metadata);
    if (kind !== 'WorkloadPriorityClass') this.core.apply({ kind, key, object }, this.now);
    if (kind === 'Workload') this.#dirty.add(key);
  }

  #takeDirty(): void {
    const { decided, changed, explained } = this.core.takeDirty();
    for (const key of [...decided, ...changed, ...explained]) this.#dirty.add(key);
  }
}
