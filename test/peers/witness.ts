import { expect } from 'vitest';
import { type Api, condition, eventually, GPU, type Json } from '../harness/index.ts';
import { hasEnded } from '../harness/operators/status.ts';

const PATIENCE = 60_000;

function holdsRoom(pod: Json): boolean {
  return Boolean(pod.spec.nodeName) && !hasEnded(pod) && !pod.metadata.deletionTimestamp;
}

function gpusOf({ spec }: Json): number {
  return spec.containers.reduce((sum: number, { resources }: Json) => sum + Number(resources.requests?.[GPU] ?? 0), 0);
}

function named(prefix: string): (object: Json) => boolean {
  return ({ metadata }) => metadata.name.startsWith(prefix);
}

/** Follows every pod and Workload, so that a scenario is judged by what ran, and at every moment. */
export class Witness {
  /** The most GPUs that were bound at once, to pods that had not ended and were not being deleted. */
  peak = 0;
  /** `<job>: <reason>`, for each eviction. */
  readonly evictions: string[] = [];
  /** The last state of every pod, by uid, whether it still exists or not. */
  readonly #seen = new Map<string, Json>();
  readonly #pods = new Map<string, Json>();
  readonly #workloads = new Map<string, Json>();

  async start(api: Api): Promise<void> {
    await api.watch('Pod', (type, pod) => {
      this.#seen.set(pod.metadata.uid, pod);
      if (type === 'DELETED') this.#pods.delete(pod.metadata.uid);
      else this.#pods.set(pod.metadata.uid, pod);
      const bound = this.pods().filter(holdsRoom);
      this.peak = Math.max(
        this.peak,
        bound.map(gpusOf).reduce((sum, gpus) => sum + gpus, 0),
      );
    });
    await api.watch('Workload', (type, workload) => {
      const { uid, name, ownerReferences } = workload.metadata;
      const [before, now] = [this.#workloads.get(uid), workload].map((each) => condition(each, 'Evicted'));
      if (now?.status === 'True' && before?.status !== 'True') {
        this.evictions.push(`${ownerReferences?.[0]?.name ?? name}: ${now.reason}`);
      }
      if (type === 'DELETED') this.#workloads.delete(uid);
      else this.#workloads.set(uid, workload);
    });
  }

  reset(): void {
    this.peak = 0;
    this.evictions.length = 0;
    this.#seen.clear();
  }

  /** The pods that exist now and whose names start with `prefix`, in the order of their names. */
  pods(prefix = ''): Json[] {
    const found = [...this.#pods.values()].filter(named(prefix));
    return found.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  }

  /** Those that exist or have existed in this test. */
  everCreated(prefix = ''): Json[] {
    return [...this.#seen.values()].filter(named(prefix));
  }

  /** Waits until exactly `count` such pods run, and returns them. */
  runs(prefix: string, count: number, check: (pod: Json) => unknown = () => true): Promise<Json[]> {
    const running = (): Json[] => {
      const found = this.pods(prefix).filter((pod) => holdsRoom(pod) && pod.status.phase === 'Running' && check(pod));
      expect(found.length, `running pods of ${prefix}`).toBe(count);
      return found;
    };
    return eventually(running, { timeout: PATIENCE });
  }

  /** For a failed test. */
  describe(): string {
    const pods = this.pods().map((pod) => {
      const { metadata, spec, status } = pod;
      const place = spec.nodeName ?? JSON.stringify(spec.schedulingGates ?? condition(pod, 'PodScheduled')?.message);
      return `Pod ${metadata.name}: ${status.phase}${metadata.deletionTimestamp ? ', ending' : ''}, ${place}`;
    });
    const workloads = [...this.#workloads.values()].map(({ metadata, status }) => {
      const conditions = status?.conditions?.map(
        (each: Json) => `${each.type}=${each.status} ${each.reason}: ${each.message}`,
      );
      return [`Workload ${metadata.name}:`, ...(conditions ?? [])].join('\n  ');
    });
    return [...pods, ...workloads, `Evictions: ${this.evictions.join(', ') || 'none'}`].join('\n');
  }
}
