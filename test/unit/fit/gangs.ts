/** Clusters and gangs for the tests of large and sliced searches. */
import { Engine } from '../../../src/fit/engine/engine.ts';
import { type Budget, OutOfWork } from '../../../src/fit/model/budget.ts';
import { shapeOf } from '../../../src/fit/model/shape.ts';
import { node, pod } from '../../harness/builders.ts';

export const HOST = 'kubernetes.io/hostname';
export const LEVELS = ['zone', 'rack', HOST];

/** Neighbours by name share a rack and a zone, which is the worst order for a spread. */
export function nodeAt(index, total, cpu, perRack = 10) {
  const rack = Math.floor(index / perRack);
  const labels = { rack: `r${rack}`, zone: `z${Math.floor((4 * rack * perRack) / total)}` };
  return node({ name: `n${String(index).padStart(4, '0')}`, cpu, memory: '1Ti', pods: 250, labels });
}

export function cluster(nodes, cpu, perRack) {
  const engine = new Engine();
  for (let index = 0; index < nodes; index++) engine.ledger.setNode(nodeAt(index, nodes, cpu, perRack));
  return engine;
}

const term = (topologyKey, labelSelector) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector }],
});
const own = (set) => ({ matchLabels: { set } });
const spread = (topologyKey, set) => ({
  topologyKey,
  maxSkew: 1,
  whenUnsatisfiable: 'DoNotSchedule',
  labelSelector: own(set),
});
const spreading = (...constraints) => ({ podSpec: { topologySpreadConstraints: constraints } });

export const RULES = {
  none: () => ({}),
  alone: (set) => ({ affinity: { podAntiAffinity: term(HOST, own(set)) } }),
  apart: (set) => {
    const matchExpressions = [
      { key: 'set', operator: 'Exists' },
      { key: 'set', operator: 'NotIn', values: [set] },
    ];
    return { affinity: { podAntiAffinity: term(HOST, { matchExpressions }) } };
  },
  together: (set) => ({ affinity: { podAffinity: term('zone', own(set)) } }),
  port: () => ({ container: { ports: [{ containerPort: 80, hostPort: 80 }] } }),
  hostSpread: (set) => spreading(spread(HOST, set)),
  zoneSpread: (set) => spreading(spread('zone', set)),
  bothSpreads: (set) => spreading(spread(HOST, set), spread('zone', set)),
};

const topologyOf = (mode, depth, slices = []) => ({ levels: LEVELS, mode, depth, slices });
export const TOPOLOGIES = {
  none: undefined,
  unconstrained: topologyOf('unconstrained', 0),
  preferred: topologyOf('preferred', 2),
  required: topologyOf('required', 1),
  sliced: topologyOf('preferred', 1, [{ depth: 2, size: 2 }]),
};

export function shapeFor({ set, cpu = 1, rule = 'none', priority }) {
  const { metadata, spec } = pod({ cpu, podLabels: set && { set }, ...RULES[rule](set) });
  return shapeOf('default', metadata.labels ?? {}, { ...spec, priority });
}

export function gangOf(sets) {
  return sets.map(({ count, topology = 'none', ...rest }, index) => ({
    name: `s${index}`,
    count,
    shape: shapeFor({ set: `s${index}`, ...rest }),
    topology: TOPOLOGIES[topology],
  }));
}

/** Asks again until there is an answer, as the scheduler does. Returns it with the work of each slice. */
export function inSlices(engine, budget: Budget, ask, between = () => {}) {
  const slices = [];
  for (;;) {
    const before = budget.spent;
    try {
      const answer = engine.ledger.within(budget, ask);
      return { answer, slices: [...slices, budget.spent - before] };
    } catch (error) {
      if (!(error instanceof OutOfWork) || budget.isExhausted) throw error;
    }
    slices.push(budget.spent - before);
    between(slices.length);
    budget.resume();
  }
}
