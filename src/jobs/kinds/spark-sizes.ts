/** What Spark makes of an application's fields and its `sparkConf`. The operator passes the fields last, so they win. */
import type { FieldError } from '../../api/meta.ts';
import { parseNanos, type ResourceList } from '../../api/quantity.ts';

export type Side = 'driver' | 'executor';

export interface SideSizes {
  instances?: number;
  cores?: number;
  coreRequest?: string;
  memory?: string;
  memoryOverhead?: string;
}

export interface Sizes extends Partial<Record<Side, SideSizes>> {
  type?: string;
  memoryOverheadFactor?: string;
  sparkConf?: Record<string, string>;
}

const MIB = 2 ** 20;
const UNITS = 'bkmgtp';

export function executorCount(spec: Sizes): number {
  return spec.executor?.instances ?? Number(setting(spec, 'spark.executor.instances') ?? 1);
}

/** The requests of the container that runs Spark. An amount that Spark cannot read is left out. */
export function sparkRequests(spec: Sizes, side: Side): ResourceList {
  const { coreRequest, cores } = spec[side] ?? {};
  const cpu =
    coreRequest ??
    setting(spec, `spark.kubernetes.${side}.request.cores`) ??
    String(cores ?? setting(spec, `spark.${side}.cores`) ?? 1);
  const amounts = Object.entries({ cpu, memory: `${memoryMib(spec, side)}Mi`, ...devices(spec, side) });
  return Object.fromEntries(amounts.filter(([, amount]) => (parseNanos(amount) ?? -1n) >= 0n));
}

export function sizeErrors(spec: Sizes): FieldError[] {
  return (['driver', 'executor'] as const).flatMap((side) =>
    ['cpu', 'memory']
      .filter((resource) => sparkRequests(spec, side)[resource] === undefined)
      .map((resource) => ({
        path: `spec.${side}`,
        message: `its ${resource}, set here or in sparkConf, is not an amount that Spark can read`,
      })),
  );
}

function memoryMib(spec: Sizes, side: Side): number {
  const { memory, memoryOverhead } = spec[side] ?? {};
  const heap = mebibytes(memory ?? setting(spec, `spark.${side}.memory`) ?? '1g');
  const factor =
    setting(spec, `spark.${side}.memoryOverheadFactor`) ??
    setting(spec, 'spark.kubernetes.memoryOverheadFactor') ??
    (spec.memoryOverheadFactor || (spec.type === 'Python' || spec.type === 'R' ? 0.4 : 0.1));
  const least = mebibytes(setting(spec, `spark.${side}.minMemoryOverhead`) ?? '384m');
  const given = memoryOverhead ?? setting(spec, `spark.${side}.memoryOverhead`);
  const jvm = heap + (given === undefined ? Math.max(least, Math.floor(heap * Number(factor))) : mebibytes(given));
  if (side === 'driver') return jvm;
  const python = spec.type === 'Python' ? setting(spec, 'spark.executor.pyspark.memory') : undefined;
  const isOffHeap = setting(spec, 'spark.memory.offHeap.enabled')?.toLowerCase() === 'true';
  const offHeap = isOffHeap ? setting(spec, 'spark.memory.offHeap.size') : undefined;
  return jvm + mebibytes(python ?? '0') + mebibytes(offHeap ?? '0', 'b');
}

/** `spark.executor.resource.gpu.amount` and `….vendor` make a limit of `<vendor>/gpu`. */
function devices(spec: Sizes, side: Side): Record<string, string> {
  const prefix = `spark.${side}.resource.`;
  return Object.fromEntries(
    Object.keys(spec.sparkConf ?? {}).flatMap((key) => {
      const name = key.startsWith(prefix) && /^([^.]+)\.amount$/.exec(key.slice(prefix.length))?.[1];
      const vendor = name && setting(spec, `${prefix}${name}.vendor`);
      return vendor ? [[`${vendor}/${name}`, setting(spec, key) ?? '0']] : [];
    }),
  );
}

function setting({ sparkConf }: Sizes, key: string): string | undefined {
  return sparkConf?.[key]?.trim() || undefined;
}

/** The JVM's units are binary, so `512m` is 512 MiB. NaN for what is no size. */
function mebibytes(size: string, bareUnit = 'm'): number {
  const [, amount, unit = bareUnit] = /^(\d+)(?:([kmgtp]|b$)i?b?)?$/.exec(size.trim().toLowerCase()) ?? [];
  return Math.floor((Number(amount) * 1024 ** UNITS.indexOf(unit)) / MIB);
}
