import { expect, test } from 'vitest';
import { PENDING } from '../../../src/admission/index.ts';
import {
  SCALE_DOWN_DISABLED as CA,
  DO_NOT_DISRUPT as KARPENTER,
  PROTECTED_BY as MARK,
  protectionPatch,
} from '../../../src/api/scale-down.ts';
import { LINGER_MS, ProtectedNodes, UNFILLED_MS } from '../../../src/controllers/nodes/protected-nodes.ts';

const OWN = { [CA]: 'true', [MARK]: CA };

test.each([
  ['a bare node that is promised', undefined, CA, OWN],
  ['a bare node that is not', undefined, undefined, undefined],
  ['a node that is protected already', OWN, CA, undefined],
  ['a node that is promised no more', OWN, undefined, { [CA]: null, [MARK]: null }],
  ["a user's annotation on a promised node", { [CA]: 'true' }, CA, undefined],
  ["a user's annotation on another", { [CA]: 'true' }, undefined, undefined],
  ["a user's choice to let the node go", { [CA]: 'false' }, CA, undefined],
  ['a value that a user has changed', { ...OWN, [CA]: 'false' }, CA, { [MARK]: null }],
  ['an annotation that was removed too soon', { [MARK]: CA }, CA, OWN],
  ["a user's annotation beside Berth's", { ...OWN, [KARPENTER]: 'true' }, undefined, { [CA]: null, [MARK]: null }],
  ['a change of autoscaler', OWN, KARPENTER, { [CA]: null, [KARPENTER]: 'true', [MARK]: KARPENTER }],
  ['a mark that names some other annotation', { other: 'true', [MARK]: 'other' }, undefined, { [MARK]: null }],
])('the patch for %s', (_, annotations, wanted, patch) => {
  expect(protectionPatch({ metadata: { name: 'a', annotations } }, wanted)).toEqual(patch);
});

function watcher() {
  const nodes = new ProtectedNodes();
  return { nodes, look: (now, promised = {}) => nodes.update(new Map(Object.entries(promised)), now) };
}

test('slots are protected once they have gone unfilled, and nominations and holds at once', () => {
  const { nodes, look } = watcher();
  const promised = { a: 1, held: PENDING };
  expect([look(0, promised), nodes.dueAt]).toEqual([['held'], UNFILLED_MS]);
  expect(look(UNFILLED_MS - 1, promised)).toEqual([]);
  expect([look(UNFILLED_MS, promised), nodes.dueAt]).toEqual([['a'], Infinity]);
});

test('a stream of jobs whose pods come at once protects nothing', () => {
  const { nodes, look } = watcher();
  for (let job = 1; job < 20; job++) expect(look(job * 1000, { a: job })).toEqual([]);
  expect([look(20_000), nodes.isEmpty]).toEqual([[], true]);
});

test('protection passes from one promise to the next, and ends a while after the last', () => {
  const { nodes, look } = watcher();
  look(0, { a: PENDING });
  expect([look(1000), look(2000, { a: 7 }), look(60_000)]).toEqual([[], [], []]);
  expect([look(60_001), nodes.dueAt]).toEqual([[], 60_000 + LINGER_MS]);
  expect([look(nodes.dueAt), nodes.isEmpty]).toEqual([['a'], true]);
});

test("a new leader keeps its predecessor's protection where there is still a promise", () => {
  const { nodes, look } = watcher();
  for (const node of ['kept', 'stale']) nodes.adopt(node);
  expect([look(0), look(LINGER_MS, { kept: 1 })]).toEqual([[], ['stale']]);
});
