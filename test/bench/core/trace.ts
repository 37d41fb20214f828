/** A production GPU cluster's trace (Weng et al., "Beware of Fragmentation", USENIX ATC 2023), through the core. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Json } from '../../harness/api.ts';
import { GPU, node, workload } from '../../harness/builders.ts';
import { median, Rig, timed } from './rig.ts';

export interface Replay {
  decisions: number;
  /** Counting the time to take in and to remove each Workload. */
  perSecond: number;
  admitted: number;
  gpus: { total: number; free: number; unusable: number };
}

function rows(directory: string, file: string): Json[] {
  const [header = '', ...lines] = readFileSync(join(directory, file), 'utf8').trim().split(/\r?\n/);
  const columns = header.split(',');
  return lines.map((line) => Object.fromEntries(line.split(',').map((value, i) => [columns[i], value])));
}

function task({ name, cpu_milli, memory_mib, num_gpu, gpu_spec }: Json): Json {
  const models = { key: 'model', operator: 'In', values: gpu_spec.split('|') };
  const required = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [models] }] },
  };
  // A task that shares a GPU has num_gpu 1, which rounds its share up.
  const amounts = { cpu: `${cpu_milli}m`, memory: `${memory_mib}Mi`, gpu: Number(num_gpu) || undefined };
  return workload({ name, ...amounts, affinity: gpu_spec ? { nodeAffinity: required } : undefined });
}

/** Free GPUs are unusable on a node that lacks the CPU or the memory for the trace's median one-GPU task. */
function gpusOf({ state }: Rig, tasks: Json[]): Replay['gpus'] {
  const single = tasks.filter(({ num_gpu }) => num_gpu === '1');
  const cpu = median(single.map(({ cpu_milli }) => Number(cpu_milli)));
  const memory = median(single.map(({ memory_mib }) => Number(memory_mib))) * 2 ** 20;
  const { nodes, room } = state.occupancy.engine.ledger;
  const gpus = { total: 0, free: 0, unusable: 0 };
  for (const { index, allocatable } of nodes) {
    const free = (resource: string): number => room.column(resource)?.[index] ?? 0;
    gpus.total += allocatable.get(GPU) ?? 0;
    gpus.free += free(GPU);
    if (free('cpu') < cpu || free('memory') < memory) gpus.unusable += free(GPU);
  }
  return gpus;
}

export function replay(directory: string, file: string, order: 'in time order' | 'all at once'): Replay {
  const rig = new Rig();
  rig.queue({ name: 'main', cpu: '1M', memory: '1Pi', gpu: '1M' });
  for (const { sn, cpu_milli, memory_mib, gpu, model } of rows(directory, 'openb_node_list_all_node.csv')) {
    rig.addNode(
      node({ name: sn, cpu: `${cpu_milli}m`, memory: `${memory_mib}Mi`, gpu, labels: model ? { model } : {} }),
    );
  }
  const tasks = rows(directory, file);
  const workloads = tasks.map((row) => rig.stored(task(row)));
  if (order === 'all at once') {
    const ms = timed(() => {
      for (const each of workloads) rig.addWorkload(each);
      rig.decide();
    });
    return {
      decisions: rig.decisions,
      perSecond: (1000 * rig.decisions) / ms,
      admitted: rig.counts.admitted,
      gpus: gpusOf(rig, tasks),
    };
  }
  const events = tasks
    .flatMap((row, i) => [
      { at: Number(row.creation_time), run: () => rig.addWorkload(workloads[i]) },
      { at: Number(row.deletion_time), run: () => rig.state.deleteWorkload(`default/${row.name}`) },
    ])
    .sort((a, b) => a.at - b.at);
  let [ms, busiest, gpus] = [0, 0, gpusOf(rig, tasks)];
  for (const { run } of events) {
    ms += timed(() => {
      run();
      rig.decide();
    });
    const used = rig.state.queues.queue('main').usage.reserved.get(`default-flavor/${GPU}`) ?? 0;
    if (used > busiest) [busiest, gpus] = [used, gpusOf(rig, tasks)];
  }
  return { decisions: rig.decisions, perSecond: (1000 * rig.decisions) / ms, admitted: rig.counts.admitted, gpus };
}
