/** What it costs to copy a core. */
import assert from 'node:assert/strict';
import { Core } from '../../../src/admission/index.ts';
import { STATE } from '../../../src/admission/state/state.ts';
import { POD_SET, WORKLOAD } from '../../../src/api/keys.ts';
import { node, pod, workload } from '../../harness/builders.ts';
import { Rig, timed } from './rig.ts';

const [NODES, QUEUES, WORKLOADS, RUNNING] = [2000, 100, 10_000, 8000];

/** 2,000 nodes and 10,000 Workloads in 100 queues. 8,000 of them run, with a bound pod each, and the rest wait. */
export function busyCore(): Core {
  const rig = new Rig();
  for (let i = 0; i < QUEUES; i++) rig.queue({ name: `team-${i}`, namespace: `team-${i}`, cpu: '1M', gpu: 200 });
  for (let i = 0; i < NODES; i++) rig.addNode(node({ name: `n${i}`, cpu: 96, gpu: 8 }));
  for (let i = 0; i < WORKLOADS; i++) {
    const [name, namespace, size] = [`job-${i}`, `team-${i % QUEUES}`, { cpu: 1 + (i % 7), gpu: 2 }];
    rig.addWorkload(rig.stored(workload({ name, namespace, queue: namespace, ...size })));
    rig.decide();
    const [planned] = rig.state.occupancy.plannedNodesOf(`${namespace}/${name}`).get('main') ?? [];
    const own = { labels: { [POD_SET]: 'main' }, podAnnotations: { [WORKLOAD]: name } };
    if (planned) rig.addPod(rig.stored(pod({ name, namespace, node: planned, ...size, ...own })));
  }
  rig.decide();
  assert.equal(rig.counts.admitted, RUNNING);
  return rig.core;
}

export function fork(core: Core): { snapshotMs: number; fromMs: number } {
  let [snapshot, copy] = [core.snapshot(), core];
  const snapshotMs = timed(() => {
    snapshot = core.snapshot();
  });
  const fromMs = timed(() => {
    copy = Core.from(snapshot);
  });
  assert.equal([...copy[STATE].workloads.values()].filter(({ reservation }) => reservation).length, RUNNING);
  return { snapshotMs, fromMs };
}
