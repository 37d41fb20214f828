import { expect, test } from 'vitest';
import { node, workload } from '../../../harness/builders.ts';
import { AutoscaledWorld } from '../../../model/autoscaled.ts';

test('a label that differs on every node does not make each a kind of its own', () => {
  const it = new AutoscaledWorld().queue({ gpu: 1 });
  for (let i = 0; i < 200; i++)
    it.put(node({ name: `gpu-${i}`, gpu: 8, labels: { serial: String(i), zone: i === 123 ? 'rare' : 'usual' } }));
  const [{ siblings }] = it.groups([{ max: 300, target: 200 }]).state.scaleUps.sources.all;
  expect(siblings.length).toBeLessThan(8);
  expect(new Set(siblings.map(({ labels }) => labels.zone))).toEqual(new Set(['rare', 'usual']));
});

test('many bookings are counted again over several steps, and meanwhile none is lost', () => {
  const groups = (more) =>
    Array.from({ length: 40 }, (_, i) => ({ name: `g${i}`, max: 6 + (i === 0 ? more : 0), target: 1 }));
  const it = new AutoscaledWorld().queue({ gpu: 1e6, memory: '100Ti' });
  for (let i = 0; i < 40; i++) it.put(node({ name: `g${i}-0`, gpu: 8 }));
  it.groups(groups(0));
  for (let i = 0; i < 250; i++) it.put(workload({ name: `w${i}`, gpu: 8, memory: `${100 + i}Mi` }));
  const admitted = () => it.decisions.filter(({ kind }) => kind === 'admitted').length;
  it.decide();
  expect(admitted()).toBe(240);
  it.settle = () => it;
  it.groups(groups(3)).state.scaleUps.refresh(it.now);
  expect(it.state.scaleUps.hasWork).toBe(true);
  it.decide();
  expect([admitted(), it.state.scaleUps.hasWork]).toEqual([243, false]);
});
