import { expect, test } from 'vitest';
import { PendingReservations, podsIn, roomOf } from '../../../src/admission/queues/pending-reservations.ts';
import { free, podSet, scene } from '../fit/scene.ts';

function reserved(...kinds) {
  const occupancy = scene({ a: 1000, b: 1000 });
  const { ledger } = occupancy.engine;
  const reservations = new PendingReservations(ledger, () => {});
  const all = kinds.map(([kind, pods]) => {
    const room = roomOf([podSet(pods, { cpu: 1 })], [Array(pods).fill('a')]);
    return { kind, eqClass: {}, queue: {}, room };
  });
  for (const reservation of all) reservations.set(reservation as never);
  return { ledger, reservations, all: all as never[], taken: () => 1000 - free(occupancy).a };
}

test('room has one occupant for a pod set on a node, and gives the pods back in order', () => {
  const gang = [podSet(3, { cpu: 1 }), podSet(2, { cpu: 2 }, 'other')];
  const room = roomOf(gang, [[...'aba'], [...'bb']]);
  expect(room.map(({ node, pods }) => `${pods} on ${node}`)).toEqual(['2 on a', '1 on b', '2 on b']);
  expect(podsIn(room).map(({ node, shape }) => `${node} ${shape.requests.get('cpu')}`)).toEqual([
    'a 1000',
    'b 1000',
    'a 1000',
    'b 2000',
    'b 2000',
  ]);
});

test('reservations take room only while enabled, and not within a question without them, even one that throws', () => {
  const { reservations, all, taken } = reserved(['nomination', 1], ['nomination', 2], ['hold', 4], ['hold', 8]);
  const some = (bits) => all.filter((_, i) => bits & (1 << i));
  expect([taken(), reservations.without(all, taken), taken()]).toEqual([0, 0, 0]);
  reservations.enable();
  for (let outer = 0; outer < 16; outer++) {
    for (let inner = 0; inner < 16; inner++) {
      const ask = () => [taken(), reservations.enabledNominations];
      const left = 15 & ~(outer | inner);
      const answers = reservations.without(some(outer), () => [reservations.without(some(inner), ask), taken()]);
      expect(answers).toEqual([[left, some(left & 3)], 15 - outer]);
    }
    const fail = () => {
      throw new Error('out of work');
    };
    expect(() => reservations.without(some(outer), fail)).toThrow('out of work');
    expect(taken()).toBe(15);
  }
  reservations.disable();
  expect(taken()).toBe(0);
});

test('enabling and disabling take the same work however many reservations and pods a node has', () => {
  const work = (count, pods) => {
    const { ledger, reservations, all } = reserved(...Array(count).fill(['hold', pods]));
    const before = ledger.budget.spent;
    reservations.enable();
    reservations.without(all.slice(0, 1), () => {});
    reservations.disable();
    return ledger.budget.spent - before;
  };
  expect([work(1, 1), work(32, 1000)]).toEqual([12, 12]);
});
