import { afterEach, expect, test, vi } from 'vitest';
import { DECISION_WORK, UNDECIDED } from '../../../src/admission/flavors/assessment.ts';
import { STATE } from '../../../src/admission/state/state.ts';
import { Budget } from '../../../src/fit/model/budget.ts';
import { WorkloadExplainer } from '../../../src/reports/explain/workload-explainer.ts';
import { pod } from '../../harness/builders.ts';
import { World } from '../../model/world.ts';
import { accessOf, coreOf } from './reading.ts';

const { spend } = Budget.prototype;

afterEach(() => vi.restoreAllMocks());

/** A gang that waits for room, so that explaining it takes a near miss and several searches for advice. */
function crowded() {
  const world = new World().nodes(2, { gpu: 8 }).queue({ gpu: 99 });
  return world.put(pod({ name: 'notebook', node: 'node-0', gpu: 4 })).submit('mine', { pods: 2, gpu: 8 });
}

function explainerIn(world) {
  const core = coreOf(world);
  const explainer = new WorkloadExplainer(core, accessOf(), [], world.now);
  return { core, explain: () => explainer.explain(world.workload('mine')) };
}

/** From now on, all but the first few budgets are used up by their first step. */
function exhaustAfter(spared) {
  const budgets = new Set();
  vi.spyOn(Budget.prototype, 'spend').mockImplementation(function (work) {
    budgets.add(this);
    spend.call(this, [...budgets].indexOf(this) < spared ? work : DECISION_WORK + 1);
  });
}

test('every search of an explanation draws on one of two budgets that have a limit', () => {
  const { core, explain } = explainerIn(crowded());
  const unlimited = core[STATE].budget;
  const spent = vi.spyOn(Budget.prototype, 'spend');
  expect(explain().remedies).toEqual([
    'There is enough for it once pod/notebook ends',
    'It could start now if you ask for at most 1 pod, or 4 example.com/gpu a pod',
  ]);
  const budgets = new Set(spent.mock.contexts);
  expect([budgets.size, budgets.has(unlimited)]).toEqual([2, false]);
});

test('advice that takes too long is left out, and the cause is still given', () => {
  const { explain } = explainerIn(crowded());
  exhaustAfter(1);
  expect(explain()).toMatchObject({
    outlook: 'Waits',
    summary: 'waits for room on the nodes',
    nodes: [{ verdict: 'NotNow', placed: 1 }],
    details: ['The search for further causes and for advice reached its limit'],
    remedies: [],
  });
});

test.for(['the scheduler', 'the explanation'])('a job for which %s runs out of work is not called hopeless', (who) => {
  const world = crowded();
  if (who === 'the scheduler') exhaustAfter(0);
  const { explain } = explainerIn(world);
  exhaustAfter(0);
  expect(explain()).toMatchObject({
    outlook: 'Waits',
    summary: 'waits: no way to admit it has been found',
    details: [UNDECIDED.message],
    place: { position: 1 },
  });
});
