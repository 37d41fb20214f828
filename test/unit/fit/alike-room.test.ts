import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { WhatIf } from '../../../src/fit/engine/what-if.ts';
import { podSet, scene, shape } from './scene.ts';

const upTo = (max) => fc.integer({ min: 0, max });
const size = fc.record({ cpu: upTo(4), gpu: upTo(2) });

test('a what-if for alike pods agrees with a search on a ledger without what it has lifted', async () => {
  const running = fc.array(fc.tuple(fc.constantFrom(...'abcd'), size, upTo(1)), { minLength: 4, maxLength: 10 });
  const toggles = fc.array(upTo(9), { maxLength: 20, size: 'max' });
  const property = fc.property(running, size, upTo(5), toggles, (running, asked, more, toggles) => {
    const { engine } = scene({ a: { cpu: 8, gpu: 4 }, b: { cpu: 5, gpu: 2 }, c: { cpu: 8, unschedulable: true } });
    const occupants = running.map(([node, each, extra]) => ({ node, shape: shape(each), pods: 1 + extra }));
    // The first is not in the ledger, so lifting it frees nothing.
    for (const occupant of occupants.slice(1)) engine.ledger.add(occupant);
    const gang = [podSet(1 + more, asked)];
    const [whatIf, before] = [new WhatIf(engine, gang), [...engine.ledger.room.slack]];
    for (const occupant of toggles.flatMap((index) => occupants[index] ?? [])) {
      if (whatIf.lift([occupant]).length === 0) whatIf.restore([occupant]);
      expect([whatIf.isCheap, whatIf.fits()]).toEqual([true, whatIf.onLedger(() => engine.place(gang) !== undefined)]);
    }
    whatIf.close();
    expect([...engine.ledger.room.slack]).toEqual(before);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
