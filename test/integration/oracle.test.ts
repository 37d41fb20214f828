import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { nodeAffinity } from '../../src/fit/filters/predicates/node-affinity.ts';
import { NodeResources } from '../../src/fit/filters/predicates/node-resources.ts';
import { taintToleration } from '../../src/fit/filters/predicates/taint-toleration.ts';
import { compare } from '../oracle/comparison.ts';
import { coverage } from '../oracle/coverage.ts';
import { type Observation, Oracle } from '../oracle/oracle.ts';
import { PROBES_PER_SCENARIO, randomScenario } from '../oracle/scenario.ts';

function setting(name: string, fallback: number): number {
  const text = process.env[name] || String(fallback);
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${name} must be a positive whole number, not "${text}".`);
  return Number(text);
}

const FIRST_SEED = setting('BERTH_ORACLE_SEED', 1);
const CASES = setting('BERTH_ORACLE_CASES', 300);
// A replay of one scenario is too small to meet every filter.
const isReplay = CASES <= PROBES_PER_SCENARIO;

const observations: Observation[] = [];
const cases = () => observations.flatMap((observation) => observation.cases);
let oracle: Oracle;

beforeAll(
  async () => {
    oracle = await Oracle.start();
    for (let seed = FIRST_SEED; cases().length < CASES; seed++) {
      observations.push(await oracle.observe(randomScenario(seed)));
    }
  },
  240_000 + 500 * CASES,
);
afterAll(() => oracle?.stop());
afterEach(() => vi.restoreAllMocks());

test('Berth agrees with kube-scheduler on every node, for pods and for their templates', () => {
  const disagreements = observations.flatMap(compare);
  const seeds = `seeds ${FIRST_SEED} to ${observations.at(-1)?.seed}`;
  const rows = [...coverage(cases())].map(([outcome, count]) => `${String(count).padStart(6)} ${outcome}`);
  process.stdout.write(
    `${cases().length} cases, ${seeds}, ${disagreements.length} disagreements\n${rows.join('\n')}\n`,
  );
  const [first] = disagreements;
  const failed = observations.find(({ seed }) => seed === first?.seed);
  const pod = failed?.cases.find((each) => each.pod.metadata.name === first.probe)?.template;
  expect(disagreements.slice(0, 10), `the first is about ${JSON.stringify(pod)}`).toEqual([]);
});

test.skipIf(isReplay)('the cases exercise acceptance and every filter', () => {
  expect([...coverage(cases())].filter(([, count]) => count === 0)).toEqual([]);
  expect(cases().length).toBeGreaterThan(0.9 * PROBES_PER_SCENARIO * observations.length);
});

test.skipIf(isReplay).each([
  {
    fault: 'accepts too much',
    sabotage: () => vi.spyOn(taintToleration, 'passes').mockReturnValue(true),
    problem: /^kube-scheduler accepts/,
  },
  {
    fault: 'takes Gt for Lt',
    sabotage: () => {
      const { passes } = nodeAffinity;
      const misread = (spec) => JSON.parse(JSON.stringify(spec).replaceAll('"Gt"', '"Lt"'));
      vi.spyOn(nodeAffinity, 'passes').mockImplementation((spec, node) => passes(misread(spec), node));
    },
    problem: /^kube-scheduler accepts/,
  },
  {
    fault: 'refuses the right nodes under the wrong name',
    sabotage: () => vi.spyOn(taintToleration, 'predicate', 'get').mockReturnValue('NodeAffinity'),
    problem: /^Berth charges 0 nodes to TaintToleration/,
  },
  {
    fault: 'reports only the first shortage',
    sabotage: () => {
      const { test: original } = NodeResources.prototype;
      vi.spyOn(NodeResources.prototype, 'test').mockImplementation(function (node) {
        return original.call(this, node)?.slice(0, 1);
      });
    },
    problem: /^the shortages differ/,
  },
])('the comparison catches a predicate that $fault', ({ sabotage, problem }) => {
  sabotage();
  expect(observations.flatMap(compare).map((each) => each.problem)).toContainEqual(expect.stringMatching(problem));
});
