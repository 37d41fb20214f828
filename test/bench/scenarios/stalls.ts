/** One tenant submits the worst that it can, and another starts small Jobs on the same nodes. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { MAX_PODS } from '../../../src/admission/requests/flaws.ts';
import { BERTH_NAMESPACE, eventually, ignore, type Json, job, KUEUE, namespace } from '../../harness/index.ts';
import { type Input, NAMED } from '../../worst/inputs.ts';
import * as objects from '../../worst/objects.ts';
import { holds } from '../observer.ts';
import type { Case } from '../options.ts';
import { createAll, inParallel, type Rig } from '../rig.ts';
import type { Measurement, Scenario } from '../scenario.ts';
import { percentile } from '../statistics.ts';
import { Vitals } from '../vitals.ts';
import { names } from './fleet.ts';

const WARM_UP_JOBS = 10;
const JOBS = 9;
const PAUSE_MS = 150;
/** Between two Workloads of a stream, two flaps of a node, or two edits. */
const BEAT_MS = 250;
/** A Job that has not started by then counts as Infinity. A case also starts no more Jobs after this long. */
const PATIENCE_MS = 20_000;
const VERDICTS_MS = 180_000;

const TITLES: Record<Case | 'flapping' | 'edits', string> = {
  apart: '8 pod sets of 8,100 that avoid each other',
  nearly: '7 such of 9,140, which lack one node',
  huge: '100,000 spread pods that fit',
  combined: '18 uneven pod sets with all rules',
  stream: '40 hard Workloads in the same ClusterQueue',
  preempting: 'a gang that preempts on every node',
  resources: '18 pod sets of 125 resources each, which may preempt',
  shapes: '5,000 shapes wait for 200 full nodes',
  flapping: 'the same, while a node flaps',
  edits: 'the same, while a LimitRange is edited',
};

const FIGURES: Scenario['figures'] = {
  stall: { label: 'longest stall, ms', targets: [{ is: '<=', bound: 100 }] },
  leases: { label: 'leases lost', targets: [{ is: '<=', bound: 0 }] },
  cpu: { label: 'CPU with no Job coming, % of a core' },
  idle: { label: "other tenant's start when idle, ms" },
  slowdown: { label: 'its start over that, median', targets: [{ is: '<=', bound: 3 }] },
  least: { label: '  least' },
  most: { label: '  most' },
};

class Run {
  readonly figures: Record<string, number> = {};
  jobs = 0;
  unanswered = 0;
  readonly #rig: Rig;
  readonly #vitals: Vitals;
  readonly #startedAt = new Map<string, number>();
  #nodes: Json[] = [];
  #idleMs = Number.NaN;
  #isStuck = false;

  constructor(rig: Rig) {
    this.#rig = rig;
    this.#vitals = new Vitals(rig);
  }

  async start(): Promise<void> {
    const { api, controller, observer } = this.#rig;
    await createAll(
      api,
      [objects.HEAVY, objects.LIGHT, objects.EARLIER].map((name) => namespace(name)),
    );
    await api.watch('Job', (_, { metadata: { name }, spec }) => {
      if (!spec.suspend && !this.#startedAt.has(name)) this.#startedAt.set(name, performance.now());
    });
    await Promise.all([observer.start(api), this.#vitals.start()]);
    await controller.start();
  }

  async measure(name: Case, isLast: boolean): Promise<void> {
    const input = this.#scaled(NAMED[name]);
    await this.#prepare(name, input);
    if (name === 'shapes') await this.#shapes(input);
    else this.#record(name, await (input.workloads ? this.#stream(name, input) : this.#oneAtATime(name, input)));
    if (!isLast) await this.#clear();
  }

  #scaled(input: Input): Input {
    const { scaled } = this.#rig;
    const nodes = scaled(input.nodes, 2);
    const pods = Math.min(Math.ceil((input.pods * nodes) / input.nodes), Math.floor(MAX_PODS / input.podSets));
    return { ...input, nodes, pods, workloads: input.workloads && scaled(input.workloads, 2) };
  }

  /** Makes the case's nodes and queues and what runs already, and times the other tenant's Jobs beside nothing else. */
  async #prepare(name: Case, input: Input): Promise<void> {
    const { api, observer } = this.#rig;
    const nodes = objects.nodesOf(input);
    if (!isDeepStrictEqual(nodes, this.#nodes)) {
      await inParallel(this.#nodes, 32, (node) => api.delete(node));
      await createAll(api, nodes);
      this.#nodes = nodes;
    }
    await createAll(api, objects.queuesOf(input, name));
    await eventually(async () => (await api.list('ClusterQueue')).every((queue) => holds(queue, 'Active')));
    const fill = objects.fillOf(input, name);
    await createAll(
      api,
      fill.map(({ pod, workload }) => workload ?? pod),
    );
    for (const { workload } of fill) if (workload) await observer.admission(workload.metadata.name);
    await observer.quiet(1000);
    if (this.jobs === 0) await this.#startJobs(name, WARM_UP_JOBS);
    this.#idleMs = percentile(await this.#startJobs(name, JOBS), 50);
    await this.#vitals.longestStall();
  }

  /** Each Job comes right behind a new Workload of the heavy tenant, which is deleted once it has its verdict. */
  async #oneAtATime(name: Case, input: Input): Promise<Record<string, number>> {
    const { api } = this.#rig;
    let heavy: Json;
    const times = await this.#repeat(JOBS, async (round) => {
      if (heavy) await api.delete(heavy);
      await sleep(PAUSE_MS);
      heavy = await api.create(objects.heavyWorkload(input, name, round));
      const ms = await this.#startJob(name);
      await this.#verdicts([heavy], PATIENCE_MS);
      return ms;
    });
    return this.#figuresOf(times);
  }

  async #stream(name: Case, input: Input): Promise<Record<string, number>> {
    const heavy: Json[] = [];
    const submit = async (index: number): Promise<void> => {
      if (index >= (input.workloads ?? 1)) return;
      // While the controller is stuck, its webhook refuses everything.
      const created = await this.#rig.api.create(objects.heavyWorkload(input, name, index)).catch(ignore(500));
      if (created) heavy.push(created);
    };
    const pauseMs = ((input.workloads ?? 1) * BEAT_MS) / JOBS;
    const times = await this.#during(submit, () => this.#startJobs(name, JOBS, pauseMs));
    await this.#verdicts(heavy, VERDICTS_MS);
    return this.#figuresOf(times);
  }

  /** The first stall includes the arrival of the Workloads. */
  async #shapes(input: Input): Promise<void> {
    const { api } = this.#rig;
    const heavy = names('', input.workloads ?? 1).map((_, index) => objects.heavyWorkload(input, 'shapes', index));
    await createAll(api, heavy);
    await this.#verdicts(heavy, VERDICTS_MS);
    await api.apply(objects.limitRange(0));
    const disturbances = {
      shapes: async () => {},
      flapping: (beat: number) => api.patch(this.#nodes[0], { spec: { unschedulable: beat % 2 === 0 } }),
      edits: (beat: number) => api.apply(objects.limitRange(beat + 1)),
    };
    for (const [name, disturb] of Object.entries(disturbances)) {
      this.#isStuck = false;
      await api.patch(this.#nodes[0], { spec: { unschedulable: false } });
      await sleep(1000);
      this.#record(
        name,
        await this.#during(disturb, async () => this.#figuresOf(await this.#startJobs('shapes', JOBS))),
      );
    }
  }

  async #figuresOf(times: number[]): Promise<Record<string, number>> {
    const over = (percent: number): number => percentile(times, percent) / this.#idleMs;
    await sleep(500);
    const cpu = await this.#vitals.cpuPercent();
    const stall = await this.#vitals.longestStall();
    const leases = this.#vitals.leasesLost();
    return { stall, leases, cpu, idle: this.#idleMs, slowdown: over(50), least: over(1), most: over(100) };
  }

  #record(name: string, figures: Record<string, number>): void {
    for (const [figure, value] of Object.entries(figures)) this.figures[`${name}.${figure}`] = value;
  }

  /** Removes the case's jobs. A controller that is stuck is replaced, so that the next case starts afresh. */
  async #clear(): Promise<void> {
    const { api, controller } = this.#rig;
    const deleteAll = (group: string, within: string, plural: string): Promise<Json> =>
      api.request('DELETE', `/apis/${group}/namespaces/${within}/${plural}`, {
        body: { propagationPolicy: 'Background' },
      });
    if (this.#isStuck) await controller.stop('SIGKILL');
    await deleteAll(KUEUE, objects.HEAVY, 'workloads');
    if (this.#isStuck) {
      await deleteAll('coordination.k8s.io/v1', BERTH_NAMESPACE, 'leases');
      await controller.start();
      this.#isStuck = false;
    }
    await deleteAll('batch/v1', objects.LIGHT, 'jobs');
    for (const within of [objects.LIGHT, objects.EARLIER]) await deleteAll(KUEUE, within, 'workloads');
    await eventually(async () => (await api.list('Workload')).length === 0, { what: 'no Workloads', interval: 200 });
  }

  /** Milliseconds from the creation of the light tenant's Job until it is unsuspended. */
  async #startJob(queue: string): Promise<number> {
    const name = `job-${this.jobs++}`;
    const start = performance.now();
    const isOver = (): boolean => performance.now() - start > PATIENCE_MS;
    const create = (): Promise<Json> => this.#rig.api.create(job(objects.lightOptions(queue, name))).catch(ignore(500));
    let created = await create();
    while (!created && !isOver()) created = await sleep(PAUSE_MS).then(create);
    if (created && !created.spec.suspend) throw new Error(`no webhook suspended Job ${name}`);
    await this.#rig.observer.until(`Job ${name} to start`, () => this.#startedAt.has(name) || isOver());
    this.#isStuck ||= !this.#startedAt.has(name);
    return (this.#startedAt.get(name) ?? Infinity) - start;
  }

  #startJobs(queue: string, count: number, pauseMs = PAUSE_MS): Promise<number[]> {
    return this.#repeat(count, () => sleep(pauseMs).then(() => this.#startJob(queue)));
  }

  async #repeat(count: number, measure: (round: number) => Promise<number>): Promise<number[]> {
    const end = performance.now() + PATIENCE_MS;
    const times: number[] = [];
    while (times.length < count && !this.#isStuck && performance.now() < end) times.push(await measure(times.length));
    return times;
  }

  async #verdicts(workloads: Json[], patienceMs: number): Promise<void> {
    const { observer } = this.#rig;
    const end = performance.now() + patienceMs;
    const haveVerdicts = (): boolean =>
      workloads.every(({ metadata }) => {
        const seen = observer.sightings.get(metadata.name);
        return seen?.explainedAt ?? seen?.admittedAt;
      });
    while (!this.#isStuck && !haveVerdicts() && performance.now() < end) await sleep(50);
    this.#isStuck ||= !haveVerdicts();
    this.unanswered += Number(!haveVerdicts());
  }

  /** Does something at every beat for as long as `measure` runs. */
  async #during<T>(act: (beat: number) => Promise<unknown>, measure: () => Promise<T>): Promise<T> {
    let isOver = false;
    const beating = (async () => {
      for (let beat = 0; !isOver; beat++) await Promise.all([act(beat), sleep(BEAT_MS)]);
    })().catch(this.#rig.fail);
    try {
      return await measure();
    } finally {
      isOver = true;
      await beating;
    }
  }
}

async function run(rig: Rig): Promise<Measurement> {
  const run = new Run(rig);
  await run.start();
  const stop = await rig.profile();
  for (const name of rig.cases) await run.measure(name, name === rig.cases.at(-1));
  return { figures: { ...run.figures, unanswered: run.unanswered }, profile: await stop(run.jobs) };
}

export const stalls: Scenario = {
  title: `one tenant's worst beside another's Jobs, on 1,000 nodes of 64 CPUs\n${Object.entries(TITLES)
    .map(([name, title]) => `  ${name}: ${title}`)
    .join('\n')}`,
  isBerthOnly: true,
  figures: {
    ...Object.fromEntries(
      Object.keys(TITLES).flatMap((name) =>
        Object.entries(FIGURES).map(([figure, { label, targets }], index) => [
          `${name}.${figure}`,
          { label: index === 0 ? `${name}: ${label}` : `  ${label}`, targets },
        ]),
      ),
    ),
    unanswered: { label: 'cases in which a verdict did not come', targets: [{ is: '<=', bound: 0 }] },
  },
  run,
};
