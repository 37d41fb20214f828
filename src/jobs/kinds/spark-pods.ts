/** A SparkApplication describes its pods in fields of its own, laid over an optional template. */
import { isDeepStrictEqual } from 'node:util';
import type { Container, PodSpec, PodTemplate, Volume } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import type { Role } from '../kind.ts';
import { additions, nonEmpty, type Overlay, overlaid, overlayOf, uncheckedTemplate } from '../templates.ts';

type Side = 'driver' | 'executor';

interface SparkPod
  extends Omit<Overlay, 'schedulingGates'>,
    Pick<PodSpec, 'affinity' | 'priorityClassName' | 'schedulerName' | 'initContainers'> {
  instances?: number;
  coreRequest?: string;
  coreLimit?: string;
  memory?: string;
  memoryLimit?: string;
  gpu?: { name: string; quantity: number };
  sidecars?: Container[];
  volumeMounts?: { name: string }[];
  template?: Partial<PodTemplate>;
}

export interface SparkSpec extends Partial<Record<Side, SparkPod>> {
  nodeSelector?: Labels;
  volumes?: Volume[];
}

export function sparkRole(spec: SparkSpec, side: Side, count: number): Role {
  const pod = spec[side] ?? {};
  const bare = { spec: { containers: [{ name: `spark-kubernetes-${side}` }] } };
  const given = uncheckedTemplate({ spec: {}, ...pod.template });
  // Spark mounts its local directories itself.
  const mounts = pod.volumeMounts?.filter(
    ({ name }) => !name.startsWith('spark-local-dir-') && spec.volumes?.some((volume) => volume.name === name),
  );
  const main = { name: `spark-kubernetes-${side}`, resources: resourcesOf(pod), volumeMounts: nonEmpty(mounts) };
  const base: PodTemplate = {
    metadata: given.metadata,
    spec: {
      ...given.spec,
      containers: [main, ...(pod.sidecars ?? [])],
      initContainers: pod.initContainers,
      volumes: nonEmpty(spec.volumes?.filter(({ name }) => pod.volumeMounts?.some((mount) => mount.name === name))),
      affinity: pod.affinity ?? given.spec.affinity,
      priorityClassName: pod.priorityClassName ?? given.spec.priorityClassName,
      schedulerName: pod.schedulerName ?? given.spec.schedulerName,
    },
  };
  const { labels, annotations, nodeSelector, tolerations } = pod;
  const write = (next: PodTemplate): void => {
    const { schedulingGates: _, ...fields } = additions(overlayOf(given), overlayOf(next));
    spec[side] = Object.assign(pod, fields);
    // The operator refuses a selector for the whole application beside one for a side. Each side now has its keys.
    spec.nodeSelector = undefined;
    // Gates have no field but the template's.
    const { schedulingGates } = next.spec;
    const { schedulingGates: held, ...rest } = pod.template?.spec ?? (bare.spec as PodSpec);
    if (schedulingGates) pod.template = { ...pod.template, spec: { ...rest, schedulingGates } };
    else if (held) pod.template = { ...pod.template, spec: rest };
    if (held && isDeepStrictEqual(pod.template, bare)) pod.template = undefined;
  };
  const shared = overlaid(base, { nodeSelector: spec.nodeSelector });
  return { name: side, count, template: overlaid(shared, { labels, annotations, nodeSelector, tolerations }), write };
}

function resourcesOf({ coreRequest, coreLimit, memory, memoryLimit, gpu }: SparkPod): Container['resources'] {
  const present = (amounts: Record<string, string | undefined>): Record<string, string> =>
    Object.fromEntries(Object.entries(amounts).filter((entry): entry is [string, string] => entry[1] !== undefined));
  const devices = gpu?.name && gpu.quantity > 0 ? { [gpu.name]: String(gpu.quantity) } : {};
  return {
    requests: present({ cpu: coreRequest, memory: fromJavaSize(memory) }),
    limits: present({ cpu: coreLimit, memory: fromJavaSize(memoryLimit), ...devices }),
  };
}

/** The JVM's units are binary: `512m` is 512Mi. Spark reads a bare number as MiB. */
function fromJavaSize(size: string | undefined): string | undefined {
  const [, amount, unit] = /^(\d+)(?:([kmgtp])b?)?$/i.exec(size ?? '') ?? [];
  return amount ? `${amount}${unit?.toUpperCase() ?? 'M'}i` : size;
}
