/** What a swap must leave as it is. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api, Json } from '../harness/index.ts';
import { stateOf } from './scene.ts';

const QUIET_MS = 4000;
const STANDING = ['QuotaReserved', 'Admitted', 'Evicted', 'Preempted', 'Requeued', 'Finished'];

/**
 * A line for each pod, job and Workload of a namespace. UIDs tell a namesake from the original, and a generation
 * counts each suspension, so two equal portraits prove that nothing happened in between.
 */
export async function portrait(api: Api, namespace: string): Promise<string[]> {
  const workloads = await api.list('Workload', namespace);
  const owners = workloads
    .flatMap(({ metadata }) => metadata.ownerReferences ?? [])
    .filter(({ kind }) => kind !== 'Pod');
  const jobs = await Promise.all(
    owners.map(({ apiVersion, kind, name }) => api.get({ apiVersion, kind, metadata: { name, namespace } })),
  );
  const line = ({ kind, metadata }: Json, ...facts: unknown[]): string =>
    `${kind} ${metadata.name} ${metadata.uid} ${JSON.stringify(facts)}`;
  const standing = ({ status }: Json): string[] =>
    status.conditions
      .filter(({ type, status }: Json) => status === 'True' && STANDING.includes(type))
      .map(({ type, lastTransitionTime }: Json) => `${type} ${lastTransitionTime}`)
      .sort();
  return [
    ...(await api.list('Pod', namespace)).map((pod) => line(pod, stateOf(pod), pod.spec.nodeName)),
    ...jobs.map((job) => line(job, versionOf(job))),
    ...workloads.map((it) =>
      line(it, it.metadata.deletionTimestamp, standing(it), it.status.admission, it.status.reclaimablePods),
    ),
  ];
}

/**
 * A suspended RayService gains `spec.suspend` under Berth and loses it at a release; all else in its spec must stay. A
 * SparkApplication that Berth is stopping is owed exactly one write, which restores its templates.
 */
function versionOf({ kind, metadata, spec }: Json): unknown {
  if (kind === 'RayService' && spec.rayClusterConfig.suspend) return { ...spec, suspend: undefined };
  const isOwedWrite = kind === 'SparkApplication' && metadata.annotations?.['kueue.x-k8s.io/stopping'] !== undefined;
  return metadata.generation + Number(isOwedWrite);
}

/** Resolves once no Workload or ClusterQueue has been written for a while. Two writers that fight never get there. */
export async function quiet(api: Api): Promise<void> {
  const versions = async (): Promise<string[]> =>
    (await Promise.all([api.list('Workload'), api.list('ClusterQueue')]))
      .flat()
      .map(({ metadata }) => `${metadata.namespace ?? ''}/${metadata.name}@${metadata.resourceVersion}`);
  let moved: string[] = [];
  for (let round = 0, before = new Set(await versions()); round < 30; round++) {
    await sleep(QUIET_MS);
    const now = await versions();
    moved = now.filter((version) => !before.has(version));
    if (moved.length === 0) return;
    before = new Set(now);
  }
  throw new Error(`still being written: ${moved.join(' ')}`);
}
