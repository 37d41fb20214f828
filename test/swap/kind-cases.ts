/** Each kind of another project: running, half evicted, behind a check, and waiting. The case plays its operator. */
import { expect } from 'vitest';
import { eventually, type Json, merge } from '../harness/index.ts';
import { RUNTIME, SPECIMENS, type Specimen } from '../harness/kinds/specimens.ts';
import { CHECKED } from './job-cases.ts';
import { type Case, PATIENCE } from './scene.ts';

const ENV = [{ name: 'MODE', value: 'fast' }];
const VOLUMES = [{ name: 'data', emptyDir: {} }];
const MOUNTS = [{ name: 'data', mountPath: '/data' }];
const SPARK_POD = { memory: '512m', env: ENV, volumeMounts: MOUNTS, sidecars: [{ name: 'logs', image: 'busybox' }] };
const PATCHED = {
  containers: [
    { name: 'node', volumeMounts: [{ name: 'data', mountPath: '/out' }], securityContext: { runAsUser: 1 } },
  ],
  initContainers: [{ name: 'fetch', env: ENV }],
};
const PATCH = { name: 'node', template: { spec: { template: { spec: PATCHED } } } };
const EXTRAS: Record<string, Json> = {
  SparkApplication: { mode: 'cluster', volumes: VOLUMES, driver: SPARK_POD, executor: SPARK_POD },
  TrainJob: {
    trainer: { image: 'torch:2', command: ['train'], args: ['--fast'], env: ENV },
    initializer: { dataset: { storageUri: 's3://data', env: ENV, secretRef: { name: 'keys' } } },
    runtimePatches: [
      { manager: 'example.com/me', trainingRuntimeSpec: { template: { spec: { replicatedJobs: [PATCH] } } } },
    ],
  },
};

/** A specimen with what real jobs have, since Kueue compares whole containers, and with what its webhooks insist on. */
function lifelike(kind: string, spec: Json): Json {
  const enrich = (key: string, value: Json): Json => {
    if (key === 'headGroupSpec' || value?.groupName) return { ...value, rayStartParams: {} };
    if (!value?.containers) return value;
    const more = { command: ['run'], env: ENV, ports: [{ containerPort: 80 }], volumeMounts: MOUNTS };
    const initContainers = [{ name: 'fetch', image: 'example.com:5000/fetch:1' }];
    return { ...value, volumes: VOLUMES, initContainers, containers: [{ ...value.containers[0], ...more }] };
  };
  return merge(JSON.parse(JSON.stringify(spec), enrich), EXTRAS[kind]);
}

/** The specimen's runtime with a policy, and with an initializer for its second Job. */
export function lifelikeRuntime(): Json {
  const runtime = merge(lifelike(RUNTIME.kind, RUNTIME), { spec: { mlPolicy: { torch: {} } } });
  const { template } = runtime.spec.template.spec.replicatedJobs[1];
  template.metadata = { labels: { 'trainer.kubeflow.org/trainjob-ancestor-step': 'dataset-initializer' } };
  template.spec.template.spec.containers[0].name = 'dataset-initializer';
  return runtime;
}

function caseOf({
  apiVersion,
  kind,
  spec,
  podSets,
  running,
  stopped,
  isSuspended = (it) => it.suspend,
}: Specimen): Case {
  return async (s) => {
    // A RayJob's submitter asks for half a CPU and for memory.
    const cpu = Object.values(podSets).reduce((sum, count) => sum + count);
    await s.open(3 * cpu, { ...CHECKED, flavor: 'spot', memory: '100Gi' });
    const submit = (name: string): Promise<Json> =>
      s.submit(apiVersion, kind, name, lifelike(kind, spec), name === 'leaves' ? undefined : 'high');
    const suspension = (job: Json, wanted: boolean): Promise<void> =>
      eventually(async () => {
        expect(isSuspended((await s.api.get(job)).spec) ?? false, `suspension of ${job.metadata.name}`).toBe(wanted);
      }, PATIENCE);
    const start = async (job: Json): Promise<void> => {
      await s.answer(job, 'Ready');
      await suspension(job, false);
      expect((await s.api.get(job)).spec.suspend ?? false, `spec.suspend of ${job.metadata.name}`).toBe(false);
      await s.api.patchStatus(job, { status: running });
      await s.shows(job, { PodsReady: 'True' });
    };
    const stop = async (job: Json): Promise<void> => {
      await suspension(job, true);
      await s.api.patchStatus(job, { status: stopped });
      await s.shows(job, { QuotaReserved: 'False' }, (status) => expect(status.admission).toBeUndefined());
      await eventually(
        async () => expect(JSON.stringify((await s.api.get(job)).spec)).not.toMatch(/spot|podset"/),
        PATIENCE,
      );
    };
    const [runs, leaves, checked] = await Promise.all(['runs', 'leaves', 'checked'].map((name) => submit(name)));
    await Promise.all([start(runs), start(leaves), s.shows(checked, { QuotaReserved: 'True' })]);
    const waits = await submit('waits');
    await suspension(leaves, true);
    await s.shows(leaves, { Evicted: 'True/Preempted', QuotaReserved: 'True' });
    return async () => {
      await s.shows(leaves, { QuotaReserved: 'True' });
      await stop(leaves);
      await Promise.all([start(checked), start(waits)]);
      await s.evict(runs);
      await stop(runs);
    };
  };
}

export const KIND_CASES: Record<string, Case> = Object.fromEntries(
  SPECIMENS.map((specimen) => [specimen.kind.toLowerCase(), caseOf(specimen)]),
);
