/** What both simulated autoscalers stand on: machines that boot into nodes, a loop, and Events. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ignore, type Json } from '../api.ts';
import { type Amounts, type NodeOptions, node, pod } from '../builders.ts';
import type { Cluster } from '../cluster.ts';
import { until } from '../eventually.ts';
import { condition } from '../queues.ts';
import { type Bin, parse, take } from './packing.ts';

/** A node registers NotReady, turns Ready, and only then shows its extended resources. Each step takes a loop. */
const STAGES = ['launched', 'registered', 'ready', 'initialized'] as const;
export type Stage = (typeof STAGES)[number];

/** What a node group or a NodePool launches. A test may change it at any time. */
export interface Template {
  name: string;
  node: NodeOptions;
  /** The requests of a DaemonSet's pod on each node. */
  daemon?: Amounts;
  /** From launch to registration. */
  bootMs?: number;
  /** Machines get no further than this, for as long as it is set. */
  stallAt?: Stage;
  /** Removes a node that has been empty for this long. Without it, none is removed. */
  unneededMs?: number;
}

export interface Machine<T extends Template = Template> {
  name: string;
  template: T;
  labels: Record<string, string>;
  stage: Stage;
  launchedAt: number;
  emptySince?: number;
  isDraining?: boolean;
}

/** The cluster as one loop sees it. */
export interface Scan {
  nodes: Map<string, Json>;
  /** Those that have not ended. */
  pods: Json[];
  /** Those that kube-scheduler has found no node for, oldest first, but for those of DaemonSets. */
  pending: Json[];
}

/** How an autoscaler marks the nodes that it removes, and the annotation that forbids it. */
export interface Removal {
  candidate?: string;
  draining: string;
  cordons?: boolean;
  optOut: string;
}

const LOOP_MS = 200;
const NOT_READY = 'node.kubernetes.io/not-ready';
/** The label by which a template's DaemonSet finds its nodes. */
const DAEMON = 'sim.berth.dev/daemon';

const isDaemon = ({ metadata }: Json): boolean => metadata.ownerReferences?.[0]?.kind === 'DaemonSet';

function daemonSet(name: string, requests: Amounts): Json {
  const labels = { [DAEMON]: name };
  const tolerations = [{ operator: 'Exists' }];
  const { spec } = pod({ ...requests, nodeSelector: labels, tolerations, spec: { restartPolicy: 'Always' } });
  return {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name, namespace: 'kube-system' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

export class Cloud<T extends Template> {
  readonly machines = new Set<Machine<T>>();
  /** Every machine that was ever launched. */
  readonly launches: Machine<T>[] = [];
  readonly #cluster: Cluster;
  readonly #component: string;
  readonly #removal: Removal;
  readonly #told = new Set<string>();
  #running: { stop: AbortController; done: Promise<void> } | undefined;

  constructor(cluster: Cluster, component: string, removal: Removal) {
    this.#cluster = cluster;
    this.#component = component;
    this.#removal = removal;
  }

  /** Runs `step` once, and then again and again until `stop`, which throws what it threw. */
  async start(step: (scan: Scan) => Promise<void>): Promise<void> {
    const stop = new AbortController();
    const loop = async (): Promise<void> => {
      for (await sleep(LOOP_MS); !stop.signal.aborted; await sleep(LOOP_MS)) await step(await this.#scan());
    };
    await step(await this.#scan());
    this.#running = { stop, done: loop() };
    this.#running.done.catch((error) => console.error(`The simulated ${this.#component} stopped:`, error));
  }

  async stop(): Promise<void> {
    const running = this.#running;
    this.#running = undefined;
    running?.stop.abort();
    await running?.done;
  }

  of(template: T): Machine<T>[] {
    return [...this.machines].filter((machine) => machine.template === template);
  }

  launch(template: T, name: string, labels: Record<string, string> = {}): Machine<T> {
    const all = { ...template.node.labels, ...labels, ...(template.daemon && { [DAEMON]: `for-${template.name}` }) };
    const machine: Machine<T> = { name, template, labels: all, stage: 'launched', launchedAt: Date.now() };
    this.machines.add(machine);
    this.launches.push(machine);
    return machine;
  }

  /** Takes a machine through every stage at once, and waits for its DaemonSet's pod. */
  async boot(machine: Machine<T>): Promise<void> {
    while (machine.stage !== 'initialized') await this.#advance(machine);
    const fieldSelector = `spec.nodeName=${machine.name}`;
    if (machine.template.daemon)
      await until(async () => (await this.#cluster.api.list('Pod', { fieldSelector })).some(isDaemon));
  }

  /** Moves each machine on by a stage if that is due, and forgets those whose node is gone. It outdates the scan. */
  async advance({ nodes }: Scan, isHeld: (machine: Machine<T>) => boolean): Promise<void> {
    const steps = [...this.machines].map(async (machine) => {
      const { stage, name, launchedAt, template } = machine;
      if (stage !== 'launched' && !nodes.has(name)) return void this.machines.delete(machine);
      if (stage === 'initialized' || stage === template.stallAt || isHeld(machine)) return;
      if (Date.now() >= launchedAt + (template.bootMs ?? 0)) await this.#advance(machine).catch(ignore(404));
    });
    await Promise.all(steps);
  }

  /** An empty node of the template, but for its DaemonSet's pod. */
  emptyBin({ node: options, daemon }: T, name: string, labels = options.labels ?? {}): Bin {
    const bin = { name, labels, taints: options.taints ?? [], free: parse(node(options).status.allocatable) };
    if (daemon) take(bin, pod(daemon));
    return bin;
  }

  /** The room on the nodes that are usable, and on those that are on their way. */
  bins({ nodes, pods }: Scan): Bin[] {
    const coming = [...this.machines].filter(({ stage }) => stage !== 'initialized');
    const bins = new Map<string, Bin>();
    for (const [name, { metadata, spec, status }] of nodes) {
      if (spec.unschedulable) continue;
      bins.set(name, { name, labels: metadata.labels, taints: spec.taints ?? [], free: parse(status.allocatable) });
    }
    for (const { name, template, labels } of coming) bins.set(name, this.emptyBin(template, name, labels));
    for (const each of pods) {
      const bin = bins.get(each.spec.nodeName);
      if (bin && !(isDaemon(each) && coming.some(({ name }) => name === bin.name))) take(bin, each);
    }
    return [...bins.values()];
  }

  /** Marks and then removes empty nodes, other than `needed` ones, down to `minOf` nodes of each template. */
  async scaleDown(scan: Scan, needed: Set<string>, minOf: (template: T) => number): Promise<void> {
    const { candidate, draining, cordons, optOut } = this.#removal;
    for (const machine of this.machines) {
      const { name, template } = machine;
      const current = scan.nodes.get(name);
      if (!current || template.unneededMs === undefined || machine.stage !== 'initialized') continue;
      const isUsed = scan.pods.some((each) => each.spec.nodeName === name && !isDaemon(each));
      if (machine.isDraining && !isUsed) {
        await this.terminate(machine);
        continue;
      }
      const others = this.of(template).filter((each) => each !== machine && !each.isDraining).length;
      const isKept = isUsed || needed.has(name) || current.metadata.annotations?.[optOut] === 'true';
      machine.emptySince = isKept || others < minOf(template) ? undefined : (machine.emptySince ?? Date.now());
      const isDue = Date.now() - (machine.emptySince ?? Number.NaN) >= template.unneededMs;
      const before: Json[] = current.spec.taints ?? [];
      const taints = before.filter(({ key }) => key !== candidate && key !== draining);
      if (candidate && machine.emptySince) taints.push({ key: candidate, effect: 'PreferNoSchedule' });
      if (isDue) taints.push({ key: draining, effect: 'NoSchedule' });
      if (taints.length === before.length) continue;
      const spec = { taints, unschedulable: cordons && isDue };
      const patch = { metadata: { resourceVersion: current.metadata.resourceVersion }, spec };
      if (await this.#cluster.api.patch(current, patch).catch(ignore(404, 409))) machine.isDraining = isDue;
    }
  }

  /** Takes a machine away, with its node and the pods on it. */
  async terminate(machine: Machine<T>): Promise<void> {
    const { api } = this.#cluster;
    this.machines.delete(machine);
    await api.delete('Node', machine.name).catch(ignore(404));
    const pods = await api.list('Pod', { fieldSelector: `spec.nodeName=${machine.name}` });
    await Promise.all(pods.map((each) => api.delete(each).catch(ignore(404))));
  }

  /** Both autoscalers repeat a reason for an object only after minutes, so here each is given once. */
  async record({ apiVersion, kind, metadata }: Json, type: string, reason: string, message: string): Promise<void> {
    const { name, namespace, uid } = metadata;
    if (this.#told.has(`${uid} ${reason}`)) return;
    this.#told.add(`${uid} ${reason}`);
    const now = new Date().toISOString();
    await this.#cluster.api.create({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { generateName: `${name}.`, namespace },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      source: { component: this.#component },
      reportingComponent: this.#component,
      ...{ type, reason, message, count: 1, firstTimestamp: now, lastTimestamp: now },
    });
  }

  async #scan(): Promise<Scan> {
    const [nodes, all] = await Promise.all([this.#cluster.api.list('Node'), this.#cluster.api.list('Pod')]);
    const pods = all.filter(({ status }) => status.phase !== 'Succeeded' && status.phase !== 'Failed');
    const pending = pods
      .filter((each) => !each.spec.nodeName && !each.metadata.deletionTimestamp && !isDaemon(each))
      .filter((each) => condition(each, 'PodScheduled')?.reason === 'Unschedulable')
      .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
    return { nodes: new Map(nodes.map((each) => [each.metadata.name, each])), pods, pending };
  }

  async #advance(machine: Machine<T>): Promise<void> {
    const { api } = this.#cluster;
    const { name, template, labels } = machine;
    const whole = node({ ...template.node, name, labels });
    const { allocatable, conditions } = whole.status;
    const taints = template.node.taints ?? [];
    if (machine.stage === 'launched') {
      const native = Object.fromEntries(Object.entries(allocatable).filter(([key]) => !key.includes('/')));
      if (template.daemon) await api.apply(daemonSet(`for-${template.name}`, template.daemon));
      await api.create({
        ...whole,
        spec: { providerID: `sim:///${name}`, taints: [...taints, { key: NOT_READY, effect: 'NoSchedule' }] },
        status: {
          capacity: native,
          allocatable: native,
          conditions: [{ type: 'Ready', status: 'False', reason: 'KubeletNotReady' }],
        },
      });
    } else if (machine.stage === 'registered') {
      await api.patchStatus(whole, { status: { conditions } });
      await api.patch(whole, { spec: { taints } });
    } else {
      await api.patchStatus(whole, { status: { capacity: allocatable, allocatable } });
    }
    machine.stage = STAGES[STAGES.indexOf(machine.stage) + 1] ?? 'initialized';
  }
}
