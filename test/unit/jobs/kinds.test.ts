import { expect, test } from 'vitest';
import { JOB_KINDS } from '../../../src/jobs/index.ts';
import { flawsOf } from '../../../src/jobs/settings.ts';
import { isAtRest, restored, started, suspended } from '../../../src/jobs/transitions.ts';
import { podSetsFor, workloadFor } from '../../../src/jobs/workload.ts';
import { RUNTIME, SPECIMENS } from '../../harness/kinds/specimens.ts';

const GATE = { name: 'kueue.x-k8s.io/topology' };
const metadata = { name: 'job', namespace: 'default' };
const sent = (value) => JSON.parse(JSON.stringify(value));

function kindOf(name) {
  const kind = JOB_KINDS.find(({ resource }) => resource.kind === name);
  return kind.blueprints?.bind(() => RUNTIME) ?? kind;
}

test.for(SPECIMENS)('$kind carries a gate to every pod set, and loses it on stop', ({ kind: name, spec, podSets }) => {
  const kind = kindOf(name);
  const job = sent({ metadata, spec });
  kind.setSuspended(job, true);
  const injections = [{ schedulingGates: [GATE], annotations: { 'kueue.x-k8s.io/workload': 'w' } }];
  const launches = new Map(Object.keys(podSets).map((set) => [set, { injections }]));
  const running = sent(started(kind, job, launches).job);
  expect(kind.roles(running).map(({ template }) => template.spec.schedulingGates)).toEqual(
    [...launches].map(() => [GATE]),
  );
  for (const workload of [workloadFor(kind, job, {}, []), undefined]) {
    const stopped = sent(restored(kind, suspended(kind, running), workload));
    expect(stopped).toEqual(sent(job));
    expect(isAtRest(kind, stopped)).toBe(true);
  }
});

test.for(SPECIMENS)('$kind without a spec is flawed, and can be suspended', ({ kind: name }) => {
  const kind = kindOf(name);
  if (!kind.blueprints) expect(flawsOf(kind, { metadata })).not.toEqual([]);
  expect(isAtRest(kind, restored(kind, suspended(kind, { metadata }), undefined))).toBe(true);
});

test('MPI workers are numbered from 1 when the launcher works', () => {
  const { spec } = SPECIMENS.find(({ kind }) => kind === 'MPIJob');
  const podSets = podSetsFor(kindOf('MPIJob'), { metadata, spec: { ...spec, runLauncherAsWorker: true } });
  const offsets = podSets.map(({ template }) => template.metadata.annotations?.['kueue.x-k8s.io/pod-index-offset']);
  expect(offsets).toEqual([undefined, '1']);
});

test("an MPIJob's workers lose their rank offset on stop", () => {
  const kind = kindOf('MPIJob');
  const { spec, podSets } = SPECIMENS.find((each) => each.kind === 'MPIJob');
  const job = sent({ metadata, spec: { ...spec, runLauncherAsWorker: true } });
  kind.setSuspended(job, true);
  const running = sent(started(kind, job, new Map(Object.keys(podSets).map((set) => [set, { injections: [] }]))).job);
  expect(JSON.stringify(running)).toContain('pod-index-offset');
  expect(sent(restored(kind, suspended(kind, running), workloadFor(kind, job, {}, [])))).toEqual(sent(job));
});

test("Spark's dynamic allocation is refused in sparkConf too", () => {
  const spec = { sparkConf: { 'spark.dynamicAllocation.enabled': 'true' } };
  expect(kindOf('SparkApplication').validate({ metadata, spec })).toMatchObject([
    { path: 'spec.sparkConf[spark.dynamicAllocation.enabled]' },
  ]);
});
