/** Single decisions that are as large as users make them. Each returns the milliseconds from arrival to decision. */
import assert from 'node:assert/strict';
import type { Decision } from '../../../src/admission/scheduler/decision.ts';
import { node, pod, type WorkloadOptions, workload } from '../../harness/builders.ts';
import { Rig, timed } from './rig.ts';

const APART = {
  podLabels: { app: 'train' },
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'train' } } },
      ],
    },
  },
};

export const GANGS: Record<string, WorkloadOptions> = {
  'alike pods': { pods: 1000, cpu: 8, gpu: 4 },
  'a leader and workers': { podSets: [{ cpu: 4 }, { pods: 999, cpu: 8, gpu: 4 }] },
  'one pod a node by anti-affinity': { pods: 1000, cpu: 8, gpu: 4, ...APART },
};

function decided(rig: Rig, options: WorkloadOptions): { ms: number; decision: Decision | undefined } {
  rig.decide();
  const arrival = rig.stored(workload({ ...options, name: 'large' }));
  const decisions: Decision[] = [];
  const ms = timed(() => {
    rig.addWorkload(arrival);
    rig.decide((decision) => decisions.push(decision));
  });
  return { ms, decision: decisions[0] };
}

/** 1,000 pods on 5,000 nodes that are unevenly in use. */
export function gang(options: WorkloadOptions): number {
  const rig = new Rig();
  rig.queue({ name: 'main', cpu: '1M', gpu: '1M' });
  for (let i = 0; i < 5000; i++) {
    rig.addNode(node({ name: `n${i}`, cpu: 96, gpu: 8 }));
    rig.addPod(rig.stored(pod({ name: `p${i}`, node: `n${i}`, cpu: 1 + ((i * 31) % 64), gpu: (i * 7) % 9 })));
  }
  const { ms, decision } = decided(rig, options);
  assert.equal(decision?.kind, 'admitted');
  return ms;
}

/** 2,000 nodes run 8,000 jobs of mixed priority, four each. The preemptor needs 175 whole nodes, and so 700 victims. */
export function preemption(): number {
  const rig = new Rig();
  rig.queue({ name: 'main', cpu: '1M', gpu: 16_000, preemption: { withinClusterQueue: 'LowerPriority' } });
  for (let i = 0; i < 2000; i++) rig.addNode(node({ name: `n${i}`, cpu: 96, gpu: 8 }));
  for (let i = 0; i < 8000; i++) {
    rig.addWorkload(rig.stored(workload({ name: `w${i}`, cpu: 4, gpu: 2, priority: (i * 7919) % 97 })));
    rig.decide();
  }
  const { ms, decision } = decided(rig, { pods: 175, cpu: 16, gpu: 8, priority: 1000 });
  assert.equal(decision?.kind === 'preempts' && decision.victims.length, 700);
  return ms;
}
