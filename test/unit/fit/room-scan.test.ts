import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Ledger } from '../../../src/fit/ledger/ledger.ts';
import { RoomScan } from '../../../src/fit/ledger/room-scan.ts';
import { GPU, node } from '../../harness/builders.ts';
import { shape } from './scene.ts';

const upTo = (max) => fc.integer({ min: 0, max });
const size = fc.record({ cpu: upTo(6), gpu: upTo(2) });
const scanOf = (ledger, pod, nodes) =>
  new RoomScan({ ledger, room: ledger.room }, pod.requests, Int32Array.from(nodes));

test('a scan answers as a look at every node does', async () => {
  // Nodes come in alike groups, so that whole blocks are ruled out.
  const groups = fc.array(fc.tuple(upTo(60), size), { maxLength: 4 });
  const pods = fc.array(fc.tuple(upTo(200), size), { maxLength: 8 });
  const choice = fc.record({ skips: upTo(5), isReversed: fc.boolean(), enough: upTo(30) });
  const property = fc.property(groups, pods, size, choice, (groups, pods, asked, { skips, isReversed, enough }) => {
    const [ledger, pod] = [new Ledger(), shape(asked)];
    for (const [i, { cpu, gpu }] of groups.flatMap(([count, each]) => Array(count).fill(each)).entries())
      ledger.setNode(node({ name: `n${i}`, cpu: 2 * cpu, gpu: 2 * gpu || undefined }));
    const nodes = ledger.nodes.map(({ index }) => index).filter((index) => index % 40 >= 8 * skips - 4);
    if (isReversed) nodes.reverse();
    const free = (index, resource) => ledger.room.column(resource)?.[index] ?? 0;
    const capacity = (index) =>
      Math.max(0, Math.min(...pod.requests.entries().map(([r, amount]) => Math.floor(free(index, r) / amount))));
    for (const [where, each] of pods) {
      ledger.add({ node: `n${where}`, shape: shape(each) });
      const scan = scanOf(ledger, pod, nodes);
      const total = nodes.reduce((sum, index) => sum + capacity(index), 0);
      expect([scan.total(), Math.min(scan.total(enough), enough)]).toEqual([total, Math.min(total, enough)]);
      const [first = -1, second = -1] = nodes
        .filter(capacity)
        .sort((a, b) => ledger.room.slack[a] - ledger.room.slack[b] || (`n${a}` < `n${b}` ? -1 : 1));
      expect([scan.tightest([]), scan.tightest([first])]).toEqual([first, second]);
      const short = [...pod.requests].filter(([r, amount]) =>
        nodes.some((i) => free(i, r) - capacity(i) * amount < amount),
      );
      expect(scan.exhausted().sort()).toEqual(short.map(([resource]) => resource).sort());
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a refusal by full nodes looks at blocks of them', () => {
  const ledger = new Ledger();
  for (let i = 0; i < 640; i++) {
    ledger.setNode(node({ name: `n${i}`, cpu: 64, gpu: 8 }));
    ledger.add({ node: `n${i}`, shape: shape({ cpu: 4, gpu: 5 + (i % 4) }) });
  }
  const scan = scanOf(ledger, shape({ cpu: 4, gpu: 4 }), ledger.ranks.keys());
  const before = ledger.budget.spent;
  expect([scan.total(), scan.tightest([]), scan.exhausted()]).toEqual([0, -1, [GPU]]);
  expect(ledger.budget.spent - before).toBeLessThan(100);
});
