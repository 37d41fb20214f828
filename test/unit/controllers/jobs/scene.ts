/** The job reconcilers on real caches and an API server in memory. The test plays the writer of Workloads' status. */
import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import { onTestFinished, vi } from 'vitest';
import { Core } from '../../../../src/admission/index.ts';
import { defaultConfiguration } from '../../../../src/api/configuration/index.ts';
import { keyOf, timestamp } from '../../../../src/api/meta.ts';
import { Jobs } from '../../../../src/controllers/jobs/index.ts';
import { held } from '../../../../src/jobs/pods/pod.ts';
import { enrolled, marked, statefulSet } from '../../../../src/jobs/pods/serving.ts';
import { Workers } from '../../../../src/kube/workers/work-queue.ts';
import { Caches } from '../../../../src/watch/caches.ts';
import { feed } from '../../../../src/watch/feed.ts';
import type { Json } from '../../../harness/api.ts';
import * as build from '../../../harness/builders.ts';
import { World } from '../../../model/world.ts';
import { MemoryApi } from '../memory-api.ts';

export const K = 'kueue.x-k8s.io';
const QUIET_TURNS = 12;

export function queuedPod(options: build.PodOptions = {}): Json {
  return held(build.pod({ queue: 'main', cpu: 1, ...options }), { finalizer: true });
}

export function groupMember(name: string, total: number, options: build.PodOptions = {}): Json {
  const labels = { [`${K}/pod-group-name`]: 'group', ...options.labels };
  const annotations = { [`${K}/pod-group-total-count`]: `${total}`, ...options.annotations };
  return queuedPod({ ...options, name, labels, annotations });
}

export function statefulSetOf(replicas: number): { set: Json; pods: Json[] } {
  const identity = { apiVersion: 'apps/v1', kind: 'StatefulSet' };
  const spec = { replicas, template: { spec: build.pod({ cpu: 1 }).spec } };
  const metadata = { name: 'set', namespace: 'default', uid: 'set', labels: { [`${K}/queue-name`]: 'main' } };
  const set: Json = marked(statefulSet, { ...identity, metadata, spec });
  const ownerReferences = [{ ...identity, name: 'set', uid: 'set', controller: true }];
  const pods = Array.from({ length: replicas }, (_, index) => {
    const made = build.pod({ name: `set-${index}`, cpu: 1, annotations: set.spec.template.metadata.annotations });
    const owned = build.merge(made, { metadata: { ownerReferences } });
    return held(enrolled(statefulSet, set, owned, undefined) as Json, { finalizer: false });
  });
  return { set, pods };
}

export function condition(type: string, reason = type, message = ''): Json {
  return { type, status: 'True', reason, message, lastTransitionTime: timestamp(Date.now()) };
}

export async function scene(...objects: Json[]) {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', 'Date'] });
  const stopped = new AbortController();
  const { signal } = stopped;
  setMaxListeners(0, signal);
  onTestFinished(() => {
    stopped.abort();
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
  const api = new MemoryApi();
  for (const object of [build.namespace('default'), build.flavor({ nodeLabels: { pool: 'a' } }), ...objects])
    api.put(object);
  const config = defaultConfiguration();
  const integrations = { ...config.integrations, frameworks: ['batch/job', 'pod', 'statefulset'] };
  const settings = { ...new World().policy, config: { ...config, integrations } };
  const log = pino({ level: 'silent' });
  const core = new Core(settings);
  const caches = new Caches(api as Json, settings.config, log);
  const events: string[] = [];
  const context: Json = {
    client: api,
    caches,
    core,
    workers: new Workers({ concurrency: 4, log, signal }),
    recorder: { record: (...[, , type, reason, message]: Json[]) => events.push(`${type} ${reason}: ${message}`) },
    metrics: { workloadCreated() {}, gateRemoved() {} },
    settings,
    log,
    now: () => Date.now(),
    apply: (event: Json) => core.apply(event, Date.now()),
  };
  const jobs = new Jobs(context, () => {});
  await caches.start(signal);
  await feed(caches, context.apply, log);
  await jobs.start();

  /** Lets this much time pass, and then waits until nothing more is written. */
  const settle = async (ms = 0): Promise<void> => {
    vi.advanceTimersByTime(ms);
    for (let quiet = 0; quiet < QUIET_TURNS; quiet++) {
      const before = api.writes.length;
      await new Promise(setImmediate);
      if (api.writes.length !== before) quiet = 0;
    }
  };
  const workload = (): Json => api.all('Workload')[0];
  const edit = async (object: Json, patch: Json): Promise<void> => {
    api.edit(object, patch);
    await settle();
  };
  await settle();
  return {
    api,
    core,
    events,
    settle,
    edit,
    workload,
    async put(...added: Json[]): Promise<void> {
      for (const object of added) api.put(object);
      await settle();
    },
    admit(flavor = build.FLAVOR): Promise<void> {
      const podSetAssignments = workload().spec.podSets.map(({ name, count }: Json) => ({
        name,
        count,
        flavors: { cpu: flavor },
        resourceUsage: { cpu: `${count}` },
      }));
      const conditions = [condition('QuotaReserved'), condition('Admitted')];
      return edit(workload(), { status: { admission: { clusterQueue: 'main', podSetAssignments }, conditions } });
    },
    show: (...args: Parameters<typeof condition>): Promise<void> =>
      edit(workload(), { status: { conditions: [...workload().status.conditions, condition(...args)] } }),
    report: (): Promise<Json> => jobs.reportOn(caches.workloads.get(keyOf(workload().metadata)) as Json),
  };
}
