/** A SparkApplication describes its pods in fields of its own, laid over an optional template. */
import { isDeepStrictEqual } from 'node:util';
import type { Container, PodSpec, PodTemplate, Volume } from '../../api/core.ts';
import type { Labels } from '../../api/meta.ts';
import { containerPeak, type Nanos } from '../../api/pod-requests.ts';
import { formatAmount, parseNanos, type ResourceList, roundUp } from '../../api/quantity.ts';
import type { Role } from '../kind.ts';
import { additions, nonEmpty, type Overlay, overlaid, overlayOf, uncheckedTemplate } from '../templates.ts';
import { executorCount, type Side, type SideSizes, type Sizes, sparkRequests } from './spark-sizes.ts';

interface SparkPod
  extends SideSizes,
    Omit<Overlay, 'schedulingGates'>,
    Pick<PodSpec, 'affinity' | 'priorityClassName' | 'schedulerName' | 'initContainers'> {
  coreLimit?: string;
  memoryLimit?: string;
  gpu?: { name: string; quantity: number };
  sidecars?: Container[];
  volumeMounts?: { name: string }[];
  template?: Partial<PodTemplate>;
}

export interface SparkSpec extends Omit<Sizes, Side>, Partial<Record<Side, SparkPod>> {
  nodeSelector?: Labels;
  volumes?: Volume[];
}

export function sparkRole(spec: SparkSpec, side: Side): Role {
  const pod = spec[side] ?? {};
  const bare = { spec: { containers: [{ name: `spark-kubernetes-${side}` }] } };
  const given = uncheckedTemplate({ spec: {}, ...pod.template });
  // Spark mounts its local directories itself.
  const mounts = pod.volumeMounts?.filter(
    ({ name }) => !name.startsWith('spark-local-dir-') && spec.volumes?.some((volume) => volume.name === name),
  );
  const main = { name: `spark-kubernetes-${side}`, resources: resourcesOf(pod), volumeMounts: nonEmpty(mounts) };
  const containers: Container[] = [main, ...(pod.sidecars ?? [])];
  const { resources, devices } = shortfall(spec, side, given.spec, { containers, initContainers: pod.initContainers });
  const sized = { ...main, resources: { ...main.resources, limits: { ...main.resources?.limits, ...devices } } };
  const base: PodTemplate = {
    metadata: given.metadata,
    spec: {
      ...given.spec,
      containers: containers.with(0, sized),
      resources,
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
  return {
    name: side,
    count: side === 'driver' ? 1 : executorCount(spec),
    nominal: { count: side === 'driver' ? 1 : (pod.instances ?? 0), containers },
    template: overlaid(shared, { labels, annotations, nodeSelector, tolerations }),
    write,
  };
}

/**
 * What the real pod needs and the `nominal` containers, which are Kueue's, do not show. Kueue stops a job whose Workload
 * has other containers, so the real cpu and memory are stated for the pod as a whole. Devices cannot be.
 */
function shortfall(
  spec: SparkSpec,
  side: Side,
  given: PodSpec,
  nominal: PodSpec,
): { resources: PodSpec['resources']; devices: ResourceList } {
  // Spark runs in the template's container of this name, or else in its first.
  const named = spec.sparkConf?.[`spark.kubernetes.${side}.podTemplateContainerName`];
  const own = given.containers.find(({ name }) => name === named) ?? given.containers[0];
  const [main, ...sidecars] = nominal.containers;
  const { cpu, memory, ...others } = sparkRequests(spec, side);
  const { requests, limits } = own?.resources ?? {};
  const amounts = { ...limits, ...requests, ...others, ...main?.resources?.limits, cpu: cpu ?? 0, memory: memory ?? 0 };
  const real = peak({
    containers: [
      { name: side, resources: { requests: amounts } },
      ...given.containers.filter((container) => container !== own),
      ...sidecars,
    ],
    initContainers: [...(given.initContainers ?? []), ...(nominal.initContainers ?? [])],
  });
  const [shown, inMain] = [peak(nominal), readable(main?.resources?.limits)];
  const spelt = (resource: string, nanos = 0n): string => formatAmount(resource, roundUp(resource, nanos));
  const whole = Object.fromEntries(['cpu', 'memory'].map((name) => [name, spelt(name, real.get(name))]));
  const lacking = [...real].flatMap(([name, nanos]) => {
    const missing = nanos - (shown.get(name) ?? 0n);
    return name in whole || missing <= 0n ? [] : [[name, spelt(name, missing + (inMain.get(name) ?? 0n))]];
  });
  return {
    resources: { ...given.resources, requests: { ...whole, ...given.resources?.requests } },
    devices: Object.fromEntries(lacking),
  };
}

/** A limit stands in for an absent request. */
function peak(spec: PodSpec): Nanos {
  return containerPeak(spec, ({ resources }) => readable({ ...resources?.limits, ...resources?.requests }));
}

/** The CRD takes any text for an amount. */
function readable(amounts: ResourceList = {}): Nanos {
  return new Map(Object.entries(amounts).map(([resource, amount]) => [resource, parseNanos(amount) ?? 0n]));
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
