import { EMPTY_CONFIGURATION, parseConfiguration } from '../../../src/api/configuration/index.ts';
import { conditionOf, isReserved } from '../../../src/api/workload-state.ts';
import { expiryOf } from '../../../src/controllers/workloads/retention.ts';
import { nextStatus } from '../../../src/lifecycle/status.ts';
import { clusterQueue, FLAVOR, localQueue, workload } from '../../harness/builders.ts';

const START = Date.parse('2030-01-01T00:00:00Z');

const ADMISSION = { clusterQueue: 'main', podSetAssignments: [{ name: 'main', flavors: { cpu: FLAVOR } }] };

/** One Workload, its queues, its job and a clock. Times are seconds from the start. */
export class Subject {
  workload;
  config;
  queues = { ClusterQueue: clusterQueue({ cpu: 1 }), LocalQueue: localQueue() };
  job = { end: undefined, isStopped: true, isReady: false, reclaimable: [] };
  now = START;
  draft;

  constructor(config = {}, spec = {}) {
    const yaml = Object.entries(config).map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`);
    const parsed = parseConfiguration(EMPTY_CONFIGURATION + yaml.join(''));
    if (parsed.kind === 'invalid') throw new Error(JSON.stringify(parsed.errors));
    this.config = parsed.config;
    this.workload = workload({ spec });
  }

  get status() {
    return this.workload.status;
  }

  get wakesAt() {
    return (this.draft.wakeAt - START) / 1000;
  }

  get expiry() {
    const expiry = expiryOf(this.workload, this.job, this.config);
    return expiry && [expiry.of, (expiry.at - START) / 1000];
  }

  /** Gives the queue these checks, and the Workload these answers from them. */
  checkedBy(admissionChecks) {
    this.queues.ClusterQueue.spec.admissionChecksStrategy = {
      admissionChecks: admissionChecks.map(({ name }) => ({ name })),
    };
    this.workload.status = { ...this.workload.status, admissionChecks };
    return this;
  }

  shows(type) {
    const condition = conditionOf(this.workload, type);
    return condition && `${condition.status} ${condition.reason}`;
  }

  facts({ assumed, eviction, ...more } = {}) {
    const clusterQueue = { name: 'main', object: this.queues.ClusterQueue };
    const queues = { clusterQueue, localQueue: { name: this.workload.spec.queueName, object: this.queues.LocalQueue } };
    const reservation =
      assumed || isReserved(this.workload) ? { clusterQueue, admission: ADMISSION, assumed } : undefined;
    return {
      now: this.now,
      config: this.config,
      raceTimeoutMs: 30_000,
      ...(this.workload.spec.active !== false && { queues, reservation, eviction }),
      job: this.job,
      ...more,
    };
  }

  step(news = {}) {
    this.draft = nextStatus(this.workload, this.facts(news));
    this.workload = JSON.parse(JSON.stringify(this.draft.workload));
    return this;
  }

  at(seconds, job = {}) {
    this.now = START + seconds * 1000;
    Object.assign(this.job, job);
    return this.step();
  }

  admit() {
    this.step({ assumed: {} });
    this.job.isStopped = false;
    return this;
  }

  stop() {
    Object.assign(this.job, { isStopped: true, isReady: false });
    return this.step();
  }

  setActive(active) {
    this.workload.spec.active = active;
    return this.step();
  }
}
