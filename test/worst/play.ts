/** Plays an input through a core in memory, from the tenant's first Workload to its last deletion. */
import { Core, type Decision } from '../../src/admission/index.ts';
import { EMPTY_CONFIGURATION, parseConfiguration } from '../../src/api/configuration/index.ts';
import { keyOf, timestamp } from '../../src/api/meta.ts';
import { conditionOf, holdsQuota, is } from '../../src/api/workload-state.ts';
import { nextStatus } from '../../src/lifecycle/status.ts';
import type { Json } from '../harness/api.ts';
import { namespace, workload } from '../harness/builders.ts';
import type { Input } from './inputs.ts';
import * as objects from './objects.ts';

const QUEUE = 'main';
const HOLD_AFTER_MS = 600_000;
/** So many pods are made for each pod set of an admitted gang. */
const STEERED_PODS = 12;

/** Whoever plays an input measures each call of the core. */
export interface Meter {
  /** `what` is the call, and `phase` the part of the play. */
  call<T>(what: string, phase: string, call: () => T): T;
  /** Runs a scheduling pass for one slice, and returns whether the pass came to its end. */
  slice(core: Core, now: number, onDecision: (decision: Decision) => void): boolean;
  /** All the time or work so far. */
  readonly total: number;
  /** The play is cut short once the total has passed this. */
  readonly limit: number;
}

export interface Outcome {
  /** Of the heavy tenant's Workloads, when the core first came to rest: `admitted`, or why it waits. */
  readonly verdicts: (string | undefined)[];
  /** By phase, what the core spent between the arrival of the light tenant's Workload and its admission. */
  readonly lightWaits: Record<string, number>;
  /** By phase, what the core spent until it came to rest. */
  readonly costs: Record<string, number>;
  /** The phase in which the meter's limit was passed. Its wait and its cost are then lower bounds. */
  cutShortIn?: string;
}

export function play(input: Input, meter: Meter): Outcome {
  return new Play(input, meter).run();
}

class Play {
  readonly #input: Input;
  readonly #meter: Meter;
  readonly #stored = new Map<string, Json>();
  readonly #pods = new Map<string, Json[]>();
  readonly #dirty = new Set<string>();
  readonly #outcome: Outcome = { verdicts: [], lightWaits: {}, costs: {} };
  #core: Core;
  #now = Date.parse('2030-01-01T00:00:00Z');
  #serial = 0;
  #phase = 'set-up';

  constructor(input: Input, meter: Meter) {
    const fairSharing = 'fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}\n';
    const parsed = parseConfiguration(EMPTY_CONFIGURATION + (input.preemption === 'fair' ? fairSharing : ''));
    if (parsed.kind === 'invalid') throw new Error(JSON.stringify(parsed.errors));
    this.#input = input;
    this.#meter = meter;
    this.#core = new Core({
      config: parsed.config,
      fit: 'enforce',
      assumesExtendedTolerations: true,
      minValuesPolicy: 'strict',
      holdAfterMs: HOLD_AFTER_MS,
      holdExpiryMs: 3_600_000,
      slotLapseMs: Infinity,
      autoscalerTimeoutMs: 600_000,
      stockOutBackoffMs: 60_000,
    });
  }

  run(): Outcome {
    const input = this.#input;
    const nodes = objects.nodesOf(input);
    const heavy = Array.from({ length: input.workloads ?? 1 }, (_, index) =>
      objects.heavyWorkload(input, QUEUE, index),
    );
    this.#during('set-up', () => {
      for (const name of [objects.HEAVY, objects.LIGHT, objects.EARLIER]) this.#put(namespace(name));
      for (const object of [...objects.queuesOf(input, QUEUE), ...nodes]) this.#put(object);
      for (const { pod, workload } of objects.fillOf(input, QUEUE)) {
        this.#put(pod);
        this.#pods.set(keyOf(pod.metadata), [pod]);
        if (workload) this.#put(workload);
      }
    });
    this.#during('arrival', () => {
      for (const each of heavy) this.#put(each);
    });
    for (const { metadata } of this.#outcome.cutShortIn ? [] : heavy) {
      const seen = this.#stored.get(`Workload/${keyOf(metadata)}`);
      this.#outcome.verdicts.push(is(seen, 'Admitted') ? 'admitted' : conditionOf(seen, 'QuotaReserved')?.message);
    }
    if (input.holds) this.#during('holds', () => (this.#now += HOLD_AFTER_MS));
    this.#during('cordon', () => this.#put({ ...nodes[0], spec: { unschedulable: true } }));
    this.#during('uncordon', () => this.#put(nodes[0]));
    this.#during('limit-range', () => this.#put(objects.limitRange(0)));
    this.#during('node-loss', () => this.#remove(nodes[0]));
    this.#during('restart', () => this.#restart());
    this.#during('deletion', () => {
      for (const each of heavy) this.#remove(each);
      for (const { metadata } of heavy) this.#stop(keyOf(metadata));
    });
    return this.#outcome;
  }

  /** Makes a change, lets the light tenant submit once the core is at work on it, and goes on until all is at rest. */
  #during(phase: string, change: () => void): void {
    if (this.#outcome.cutShortIn) return;
    const meter = this.#meter;
    const start = meter.total;
    this.#phase = phase;
    this.#now += 2000;
    change();
    this.#slice();
    this.#now += 1000;
    const light = workload(objects.lightOptions(QUEUE, phase));
    const arrival = meter.total;
    this.#outcome.lightWaits[phase] = Infinity;
    this.#put(light);
    const onDecision = ({ kind, workload }: Decision): void => {
      if (kind === 'admitted' && workload === keyOf(light.metadata))
        this.#outcome.lightWaits[phase] = meter.total - arrival;
    };
    for (let isBusy = true; isBusy; ) {
      isBusy = !this.#slice(onDecision) || this.#core.dueAt <= this.#now;
      const { decided, changed, explained } = this.#core.takeDirty();
      for (const key of [...decided, ...changed, ...explained]) this.#dirty.add(key);
      isBusy ||= this.#dirty.size > 0;
      for (const key of [...this.#dirty]) this.#reconcile(key);
      if (isBusy && meter.total > meter.limit) {
        this.#outcome.cutShortIn = phase;
        this.#outcome.lightWaits[phase] = Math.min(this.#outcome.lightWaits[phase], meter.total - arrival);
        break;
      }
    }
    this.#outcome.costs[phase] = meter.total - start;
  }

  #slice(onDecision?: (decision: Decision) => void): boolean {
    return this.#call('decide', () =>
      this.#meter.slice(this.#core, this.#now, (decision) => {
        if (decision.kind === 'failed') throw decision.error;
        onDecision?.(decision);
      }),
    );
  }

  /** Writes a Workload's status, and starts or stops its pods. */
  #reconcile(key: string): void {
    this.#dirty.delete(key);
    const seen = this.#stored.get(`Workload/${key}`);
    if (!seen) return;
    const mayRun = holdsQuota(seen) && !!is(seen, 'Admitted') && !is(seen, 'Evicted');
    if (!mayRun) this.#stop(key);
    else if (!this.#pods.has(key)) this.#start(seen);
    const facts = this.#call('factsOf', () => {
      const { pods, ...facts } = this.#core.factsOf(key);
      if (mayRun && pods.lackNodes()) pods.loss();
      return facts;
    });
    const job = { end: undefined, isStopped: !mayRun, isReady: mayRun, reclaimable: [] };
    const context = { ...facts, now: this.#now, config: this.#core.policy.config, raceTimeoutMs: 30_000, job };
    const status = JSON.stringify(nextStatus(seen, context).status);
    if (status !== JSON.stringify(seen.status)) this.#put({ ...seen, status: JSON.parse(status) });
  }

  #start({ metadata: owner, spec, status }: Json): void {
    const pods: Json[] = [];
    this.#pods.set(keyOf(owner), pods);
    for (const { name: podSet, count, flavors } of status.admission.podSetAssignments) {
      const { template } = spec.podSets.find(({ name }: Json) => name === podSet);
      const labels = Object.values(flavors).map((name) => this.#stored.get(`ResourceFlavor/${name}`).spec.nodeLabels);
      const podSpec = { ...template.spec, nodeSelector: Object.assign({}, template.spec.nodeSelector, ...labels) };
      for (let index = 0; index < Math.min(count, STEERED_PODS); index++) {
        const metadata = {
          name: `${owner.name}-${podSet}-${index}`,
          namespace: owner.namespace,
          labels: { ...template.metadata?.labels, 'kueue.x-k8s.io/podset': podSet },
          annotations: { 'kueue.x-k8s.io/workload': owner.name },
        };
        const pod = { kind: 'Pod', metadata, spec: podSpec };
        pods.push(pod);
        this.#put(pod);
        const to = this.#call('steer', () => this.#core.steer(keyOf(metadata), this.#now));
        if ('node' in to) this.#put({ ...pod, spec: { ...podSpec, nodeName: to.node } });
      }
    }
  }

  #stop(key: string): void {
    for (const pod of this.#pods.get(key) ?? []) this.#remove(pod);
    this.#pods.delete(key);
  }

  #restart(): void {
    this.#core = new Core(this.#core.policy);
    const rank = ({ kind }: Json): number => ['Node', 'Pod', 'Workload'].indexOf(kind);
    for (const object of [...this.#stored.values()].sort((a, b) => rank(a) - rank(b))) this.#apply(object, object);
  }

  #put(object: Json): void {
    const id = `${object.kind}/${keyOf(object.metadata)}`;
    const { uid = `uid-${++this.#serial}`, creationTimestamp = timestamp(this.#now) } =
      this.#stored.get(id)?.metadata ?? {};
    const stored = { ...object, metadata: { ...object.metadata, uid, creationTimestamp, generation: 1 } };
    this.#stored.set(id, stored);
    this.#apply(object, stored);
  }

  #remove(object: Json): void {
    this.#stored.delete(`${object.kind}/${keyOf(object.metadata)}`);
    this.#apply(object, undefined);
  }

  #apply({ kind, metadata }: Json, object: Json): void {
    const key = keyOf(metadata);
    this.#call(`apply ${kind}`, () => this.#core.apply({ kind, key, object }, this.#now));
    if (kind === 'Workload') this.#dirty.add(key);
  }

  #call<T>(what: string, call: () => T): T {
    return this.#meter.call(what, this.#phase, call);
  }
}
