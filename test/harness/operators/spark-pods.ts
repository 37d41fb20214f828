/** The pods that Spark makes of a SparkApplication, as the operator's webhook leaves them. */
import type { Json } from '../api.ts';
import { merge } from '../builders.ts';
import { podFrom } from './templates.ts';

type Side = 'driver' | 'executor';

export const APP_NAME = 'sparkoperator.k8s.io/app-name';
export const SUBMISSION_ID = 'sparkoperator.k8s.io/submission-id';
const MEBIBYTES: Record<string, number> = { k: 1 / 1024, m: 1, g: 1024, t: 1024 ** 2 };

export function executorCount({ spec }: Json): number {
  return Number(spec.executor?.instances ?? spec.sparkConf?.['spark.executor.instances'] ?? 1);
}

/** Spark knows the application as it was submitted. The webhook adds its part from the application as it is now. */
export function sparkPod({ metadata, spec, status }: Json, now: Json, side: Side, name: string): Json {
  const { template = {}, labels, annotations } = spec[side];
  const { nodeSelector, tolerations = [], sidecars = [], gpu, ...added } = now.spec[side];
  const { affinity, priorityClassName, schedulerName, initContainers } = added;
  const inherited = Object.entries(metadata.labels ?? {}).filter(([key]) => !key.startsWith('kueue.x-k8s.io/'));
  const own = {
    [APP_NAME]: metadata.name,
    'sparkoperator.k8s.io/launched-by-spark-operator': 'true',
    [SUBMISSION_ID]: status.submissionID,
    'spark-role': side,
  };
  const main = {
    name: `spark-kubernetes-${side}`,
    image: spec.image ?? 'spark',
    resources: resourcesOf(spec, side, gpu),
  };
  const others = template.spec?.containers?.filter((each: Json) => each.name !== main.name) ?? [];
  return podFrom(template, name, {
    metadata: { labels: { ...Object.fromEntries(inherited), ...labels, ...own }, annotations },
    spec: {
      restartPolicy: 'Never',
      containers: [main, ...others, ...sidecars],
      nodeSelector: merge(spec.nodeSelector, nodeSelector),
      tolerations: [...(template.spec?.tolerations ?? []), ...tolerations],
      affinity,
      priorityClassName,
      schedulerName,
      initContainers,
    },
  });
}

/** A field of the application outranks the same setting in `sparkConf`, but for the overhead factor. */
function resourcesOf(spec: Json, side: Side, gpu: Json): Json {
  const { coreRequest, cores, coreLimit } = spec[side];
  const conf = spec.sparkConf ?? {};
  const cpu =
    coreRequest ?? conf[`spark.kubernetes.${side}.request.cores`] ?? cores ?? conf[`spark.${side}.cores`] ?? 1;
  const memory = `${memoryOf(spec, side)}Mi`;
  const devices = gpu && { [gpu.name]: String(gpu.quantity) };
  return { requests: { cpu: String(cpu), memory }, limits: { cpu: coreLimit, memory, ...devices } };
}

function memoryOf(spec: Json, side: Side): number {
  const conf = spec.sparkConf ?? {};
  const setting = (name: string): string | undefined => spec[side][name] ?? conf[`spark.${side}.${name}`];
  const heap = mebibytes(setting('memory') ?? '1g');
  const factor =
    conf[`spark.${side}.memoryOverheadFactor`] ??
    conf['spark.kubernetes.memoryOverheadFactor'] ??
    spec.memoryOverheadFactor ??
    (['Python', 'R'].includes(spec.type) ? 0.4 : 0.1);
  const overhead = mebibytes(setting('memoryOverhead') ?? String(Math.max(384, Math.floor(heap * Number(factor)))));
  if (side === 'driver') return heap + overhead;
  const python = spec.type === 'Python' ? conf['spark.executor.pyspark.memory'] : undefined;
  const offHeap = conf['spark.memory.offHeap.enabled'] === 'true' ? conf['spark.memory.offHeap.size'] : undefined;
  return heap + overhead + mebibytes(python ?? '0') + mebibytes(offHeap ?? '0');
}

function mebibytes(size: string): number {
  const [, amount, unit = 'm'] = /^(\d+)([kmgt])?b?$/.exec(size.toLowerCase()) ?? [];
  return Math.floor(Number(amount) * (MEBIBYTES[unit] ?? 1));
}
